"""The library leaves the program that imports it as it was."""

import logging
import subprocess
import sys
from datetime import date, timedelta

import pytest
import requests

from extractor.sandbox.functions import isolated_environment
from tests.interface.orders import orders

DOCUMENTED_VARIABLE = "DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA"
UNGUARDED_SCRIPT = """
import gc, logging, os, signal, sys

def state():
    loggers = [logging.getLogger(name) for name in ("", "extractor", "urllib3")]
    return (
        [(each.level, each.handlers[:], each.filters[:], each.propagate) for each in loggers[:2]],
        loggers[2].level,
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
        gc.get_threshold(), gc.get_freeze_count(), sys.path[:], sys.stdout.errors,
    )

print("started")
before, modules, variables = state(), set(sys.modules), set(os.environ)
import extractor
added = set(sys.modules) - modules
print(sorted(name for name in added if name.partition(".")[0] not in sys.stdlib_module_names))

from extractor.flow import local_reading
local_reading.FILES_PER_PROCESS = 1  # So few files would make the command start further processes.

[table] = extractor.read("orders.csv")
pipeline = extractor.Pipeline()
pipeline.extract("day")
pipeline.process("day")
pipeline.sync()
print(table.arrow.to_pandas()["amount"].sum(), len(pipeline.query("FROM orders").to_pandas()))
print(state() == before, "typer" in sys.modules, *set(os.environ) - variables)
"""


@pytest.mark.slow
def test_an_unguarded_script_runs_once_and_keeps_its_logging_signals_and_pandas(world):
    days = (date(2020, 1, 1) + timedelta(number) for number in range(4))
    world.folder("day", {f"orders {day}.csv": orders(2 * number) for number, day in enumerate(days)})
    (world.directory / "orders.csv").write_bytes(orders(0))
    (world.directory / "script.py").write_text(UNGUARDED_SCRIPT)

    env = isolated_environment(world.env())
    done = subprocess.run([sys.executable, "script.py"], env=env, capture_output=True, text=True)

    assert (done.stdout.splitlines(), done.stderr) == (
        ["started", "['extractor']", "20 8", f"True False {DOCUMENTED_VARIABLE}"],
        "",
    )


def test_a_program_that_logs_everything_gets_its_own_addresses_and_none_of_ours(world, pipeline, caplog):
    world.folder("day", {"large.bin": bytes(2**20)})
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "urllib3")  # A function or command of an earlier test has turned it down.

    pipeline.extract("day")
    requests.get(f"{world.box.origin('storage')}/its-own-request")

    assert "its-own-request" in caplog.text
    assert "upload_id" not in caplog.text
