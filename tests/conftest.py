import os
import time

# google-auth reads this when it is imported.
os.environ["NO_GCE_CHECK"] = "true"

import pytest

from extractor.base.deadline import Deadline
from extractor.sandbox import Sandbox
from tests.harness import World


@pytest.fixture
def box():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def world(box, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Away from a developer's .env and extractor.toml.
    return World(box, tmp_path)


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the clock of this process's deadlines on by some seconds. A call on the wire is not cut short."""
    passed = []
    monkeypatch.setattr(Deadline, "clock", staticmethod(lambda: time.monotonic() + sum(passed)))
    return passed.append
