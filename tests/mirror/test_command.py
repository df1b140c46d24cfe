"""`drive-extractor extract` and `verify`."""

import json
import os
import pty
import signal
import subprocess
import threading
from contextlib import suppress

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND, on

FILES = {"a.csv": b"a" * 1500, "sub/b.csv": b"b"}


def test_extract_reports_for_people_and_for_scripts(world):
    folder = world.folder("day", FILES | {"Thumbs.db": b""})

    plan = world.command("extract", "day", "--dry-run").stdout
    assert "sub/b.csv" in plan and "skipped: system_file" in plan and world.storage.history == []

    done = world.command("extract", "day")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("success  day  2 new, 1 skipped (1.5 kB) in ")

    again = world.command("extract", "--json", TARGET_CHILD_FOLDER="day")
    assert (again.returncode, json.loads(again.stdout)["status"]) == (0, "skipped")

    world.drive.add_file(folder, "locked.csv", b"l", can_download=False)
    failed = world.command("extract", "day", "--refresh", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["counts"]["failed"]) == (1, 1)


def test_settings_come_from_the_environment_then_dotenv_then_toml(world):
    for name in ("from-toml", "from-section", "from-dotenv", "from-environment"):
        world.folder(name, FILES)
    (world.directory / "extractor.toml").write_text(
        'target_child_folder = "from-toml"\n[env.dev]\ntarget_child_folder = "from-section"'
    )

    def chosen(**settings):
        return json.loads(world.command("extract", "--json", "--dry-run", **settings).stdout)["folder"]

    assert (chosen(), chosen(EXTRACTOR_ENV="dev")) == ("from-toml", "from-section")
    (world.directory / ".env").write_text("TARGET_CHILD_FOLDER=from-dotenv\n")
    assert (chosen(), chosen(TARGET_CHILD_FOLDER="from-environment")) == ("from-dotenv", "from-environment")


def test_a_terminal_gets_a_progress_bar(world):
    world.folder("day", FILES)
    shown, screen = threading.Event(), b""
    world.faults.before(on("download"), lambda _: shown.wait(20), times=None)
    ours, theirs = pty.openpty()
    env = isolated_environment(world.env(TERM="xterm"))
    with (
        subprocess.Popen([COMMAND, "extract", "day"], env=env, stdout=theirs, stderr=theirs),
        suppress(OSError),
    ):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            screen += chunk
            if b"0/2 files" in screen:
                shown.set()
    os.close(ours)

    assert shown.is_set() and b"success" in screen


@pytest.mark.slow
def test_ctrl_c_frees_the_folder_and_keeps_the_progress(world):
    world.folder("day", {"big.bin": bytes(30 * 2**20)})
    world.box.network.bytes_per_second, under_way = 5_000_000, threading.Event()
    world.faults.before(on("upload_chunk"), lambda _: under_way.set())
    process = subprocess.Popen(
        [COMMAND, "extract", "day"],
        env=isolated_environment(world.env()),
        # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert under_way.wait(30)

    process.send_signal(signal.SIGINT)

    assert process.wait(30) == 130
    assert (world.storage.names("pipeline", "state/leases/"), world.marker("day")) == ([], None)
    assert len(world.storage.names("pipeline", "state/sessions/")) == 1


def test_verify_finds_what_is_missing_or_changed_and_a_refresh_repairs_it(world):
    folder = world.folder("day", FILES)
    assert "extract" in world.command("verify", "day").stderr
    world.extract("day")
    assert world.command("verify", folder.id, "--read").stdout.startswith("success  day  2 files")

    world.storage.delete("pipeline", "raw/day/a.csv")
    world.storage.put("archival", "raw/day/sub/b.csv", b"X")
    done = world.command("verify", "DAY", "--json")

    assert done.returncode == 1
    assert json.loads(done.stdout)["problems"] == [
        {"uri": "gs://pipeline/raw/day/a.csv", "problem": "missing"},
        {"uri": "gs://archival/raw/day/sub/b.csv", "problem": "another MD5"},
    ]
    world.extract("day", refresh=True)
    assert world.command("verify", "day").returncode == 0
