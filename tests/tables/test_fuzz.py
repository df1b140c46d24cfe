"""However awkward a small file is, it is read or refused in little time and memory, with no traceback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tables.fuzzing import SAMPLES

SEEDS = 40
SEEDS_OF_A_BINARY_FILE = 600
"""Its variants are small, and few of them hit a size or a place."""
MOST_CPU_SECONDS, MOST_MIB = 10, 1024


@pytest.mark.soak
@pytest.mark.parametrize("name", SAMPLES)
def test_awkward_files_cost_little(name):
    seeds = SEEDS_OF_A_BINARY_FILE if name == "binary.xls" else SEEDS
    command = [sys.executable, "-m", "tests.tables.fuzzing", name, "1", str(seeds)]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True, timeout=240)
    costs = [json.loads(line) for line in output.splitlines()]
    assert len(costs) == seeds
    assert [cost for cost in costs if cost["outcome"] not in ("read", "refused")] == []
    assert [cost for cost in costs if cost["seconds"] > MOST_CPU_SECONDS or cost["mib"] > MOST_MIB] == []
    assert any(cost["outcome"] == "read" for cost in costs)
