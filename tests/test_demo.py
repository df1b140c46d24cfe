import re
import subprocess

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND


@pytest.mark.slow
def test_the_demo_goes_from_drive_to_a_sql_answer_and_leaves_nothing(tmp_path):
    env = isolated_environment({"COLUMNS": "120"})
    shown = subprocess.run(
        [COMMAND, "demo"], env=env, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout

    assert shown.index("200 success") < shown.index("/.success") < shown.index("200 skipped")
    assert re.search(r"1001 +00042 +DE +2026-03-13 +1249.90? +true", shown)
    assert re.findall(r"(\w+): [\d,]+ rows", shown) == [
        "orders",
        "scans",
        "warehouse_sites",
        "warehouse_stock",
        "orders",
    ]
    corrected, answer, count = shown.partition("5. Order 1002")[2].split("$ drive-extractor query")
    assert "orders: 4 rows" in corrected and "119.9" in corrected and " 19.99" not in corrected
    assert re.search(r"DE +2 +1559.90*\s+FR +1 +75.50*\s+NA +2 +139.90*\s", answer)
    assert "Most of its rows are already in" in " ".join(answer.split()) and "ignored " in answer
    assert "20000" in count and "Nothing needs a person" in count
    assert list(tmp_path.iterdir()) == []
