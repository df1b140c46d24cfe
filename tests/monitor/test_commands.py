"""`drive-extractor monitor` and `drive-extractor batches`."""

import hashlib
import json
import re
import signal
import subprocess

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND, on
from tests.monitor.ticks import Monitor, hold_lease, register

FILES = {"orders.csv": b"id,name\n1,a\n"}
HOSTILE = "[red]x[/red] \x1b[2J\nforged"


def states(world, *arguments):
    return {folder["folder"]: folder["state"] for folder in register(world, *arguments)}


def test_monitor_once_mirrors_and_says_what_needs_attention(world):
    world.folder("day", FILES)
    world.drive.add_file(world.folder(HOSTILE), HOSTILE, b"1", can_download=False)
    world.drive.add_file(world.drive.parent, "loose.csv", b"1")
    results = [world.command("monitor", SETTLE_SECONDS=0), world.command("batches")]
    results.append(world.command("batches", HOSTILE))

    assert world.mirrored("day") == FILES
    for result in results:
        assert (result.returncode, result.stderr) == (0, "")
        assert r"[red]x[/red] \x1b[2J\nforged" in result.stdout and "\x1b" not in result.stdout
        assert "failed" in result.stdout and "are turned off" in result.stdout
    for result in results[:2]:
        assert "1 failed, 1 mirrored" in result.stdout and "parent folder: loose.csv" in result.stdout


@pytest.mark.slow
def test_monitor_every_settles_by_the_clock_and_outlives_a_failed_tick(world):
    world.folder("day", FILES)
    world.faults.inject("forbidden", on("list", "status/"))
    command = [COMMAND, "monitor", "--every", "0.1", "--json"]
    env = isolated_environment(world.env(SETTLE_SECONDS=0.5))
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        counts = [json.loads(process.stdout.readline())["counts"]]
        while counts[-1] == {"settling": 1}:
            counts.append(json.loads(process.stdout.readline())["counts"])
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read().decode()

    assert (counts[0], counts[-1], world.mirrored("day")) == ({"settling": 1}, {"mirrored": 1}, FILES)
    assert "Could not list" in errors and "Traceback" not in errors


def test_monitor_exits_with_1_when_the_tick_fails(world):
    result = world.command("monitor", PARENT_FOLDER="Nowhere")
    assert (result.returncode, "cannot be opened" in result.stderr) == (1, True)


def test_batches_shows_every_state_without_asking_drive(world):
    for name in ("mirrored", "parsed", "queued"):
        world.folder(name, FILES)
    world.folder("waiting")
    running = world.folder("running", FILES)
    world.drive.add_file(world.folder("failed"), "locked.csv", b"1", can_download=False)
    monitor = Monitor(world, queued=True)
    monitor.settle()
    world.folder("settling", FILES)
    monitor.tick()
    for name in ("mirrored", "parsed", "failed"):
        world.extract(name)
    assert world.function("preprocess")("parsed")["parsed"]
    hold_lease(world, running, 60)
    world.box.requests.clear()

    found = states(world)
    assert (list(found), len(found)) == (list(found.values()), 7)
    assert world.calls(service="drive") == []


def test_batches_needs_no_monitor(world):
    world.folder("good", FILES)
    world.drive.add_file(world.folder("bad"), "locked.csv", b"1", can_download=False)
    hold_lease(world, world.folder("died", FILES), -1)
    world.extract(file=world.child(world.folder("single", FILES), "orders.csv").id)
    world.extract("good")
    world.extract("bad")

    assert [
        (each["folder"], each["state"], (each["error"] or {}).get("code")) for each in register(world)
    ] == [
        ("bad", "failed", "cannotDownloadFile"),
        ("died", "failed", "abandoned"),
        ("good", "mirrored", None),
        ("single", "waiting", None),
    ]


def test_batches_lists_a_folders_batches_processes_and_files(world):
    (world.directory / "w.toml").write_text('[[watch]]\nprocess = "billing"\nfiles = "late"')
    folder = world.folder("day", FILES | {"~$orders.xlsx": b"1"})
    monitor = Monitor(world, SETTLE_SECONDS=0, EXTRACTOR_CONFIG=world.directory / "w.toml")
    monitor.tick()
    late = world.drive.add_file(folder, "late.csv", b"id\n2\n")
    world.drive.update(folder, name="renamed")
    monitor.tick()
    world.folder("other", FILES)
    monitor.tick()

    (found,) = register(world, "DAY")
    assert register(world, "renamed") == register(world, f"https://drive.google.com/open?id={folder.id}")
    first, second = found["batches"]
    assert (first["processes"], [each["path"] for each in first["files"]]) == ([], ["orders.csv"])
    assert second["execution_id"] == world.marker("day").metadata["execution_id"]
    assert second["processes"] == [{"process": "billing", "topic": None, "paths": ["late.csv"]}]
    (file,) = second["files"]
    assert (file["size"], file["md5"]) == (5, hashlib.md5(b"id\n2\n").hexdigest())
    assert file["created_time"][:19] == late.created_time.isoformat()[:19]
    shown = world.command("batches", "day").stdout
    for text in (
        file["md5"],
        "5 bytes",
        "billing",
        second["execution_id"],
        "office_lock_file",
        "day (renamed)",
    ):
        assert text in shown

    (searched,) = register(world, "--file", "LATE*")
    assert [each["path"] for each in searched["files"]] == ["late.csv"]


def test_a_failed_refresh_shows_until_there_is_nothing_left_to_take(world):
    folder, monitor = world.folder("day", FILES), Monitor(world, SETTLE_SECONDS=0)
    monitor.tick()
    locked = world.drive.add_file(folder, "locked.csv", b"1", can_download=False)
    monitor.tick()
    (found,) = register(world)
    assert (found["state"], len(found["batches"]), found["changed_paths"]) == ("failed", 1, ["locked.csv"])

    world.drive.delete(locked)
    monitor.tick()
    assert states(world) == {"day": "mirrored"}


def test_a_failed_parse_shows_with_its_reason_until_the_file_is_replaced(world):
    folder = world.folder("day", FILES | {"events.json": b'{"a": [1, 2'})
    world.extract("day")
    (failure,) = world.function("preprocess")("day")["failures"]

    (found,) = register(world)
    assert (found["state"], found["error"]["code"]) == ("failed", failure["code"])
    assert found["error"]["message"].startswith('"events.json" is held.')

    world.drive.update(world.child(folder, "events.json"), content=b'[{"a": 1}]')
    world.extract("day", refresh=True)
    assert states(world) == {"day": "mirrored"}
    world.function("preprocess")("day")
    assert states(world) == {"day": "parsed"}


def test_two_folders_of_one_name_are_two_rows(world):
    first = world.folder("day", FILES)
    world.extract("day")
    second = world.folder("day", FILES)
    Monitor(world).tick()

    rows = {each["folder_id"]: (each["state"], len(each["batches"])) for each in register(world, "day")}
    assert rows == {first.id: ("mirrored", 1), second.id: ("failed", 0)}


def test_a_damaged_manifest_fails_its_own_row_alone(world):
    for name in ("bad", "good"):
        world.folder(name, FILES)
        world.extract(name)
    world.storage.put("archival", world.storage.names("archival", "manifests/bad/")[0], b"{")
    assert states(world) == {"bad": "failed", "good": "mirrored"}


@pytest.mark.parametrize(
    ("arguments", "code", "text"), [((), 0, "No folders"), (("x",), 1, "No run or tick")]
)
def test_batches_with_nothing_to_show(world, arguments, code, text):
    result = world.command("batches", *arguments)
    assert (result.returncode, text in result.stdout + result.stderr) == (code, True)


def test_batches_shows_what_became_of_each_file(world):
    sales = b"id\n1\n2\n"
    files = {"sales.csv": sales, "sales (1).csv": sales, "menu.pdf": b"%PDF-1.4", "gone.csv": b"id\n3\n"}
    folder = world.folder("day", files | {"events.json": b'[{"a": 1}]'})
    world.extract("day")
    world.function("preprocess")("day")
    world.drive.update(world.child(folder, "events.json"), content=b"[{")
    world.drive.update(world.child(folder, "gone.csv"), trashed=True)
    world.extract("day", refresh=True)
    world.function("preprocess")("day")
    world.drive.add_file(folder, "late.csv", b"id\n4\n")
    world.extract("day", refresh=True)

    (found,) = register(world, "day")
    assert {
        each["path"]: (each["parse_status"], each["datasets"], each["is_stale"]) for each in found["files"]
    } == {
        "events.json": ("failed", {"events": 1}, True),
        "late.csv": ("pending", {}, False),
        "menu.pdf": ("passed_through", {}, False),
        "sales (1).csv": ("not_counted", {}, False),
        "sales.csv": ("success", {"sales": 2}, False),
    }
    assert (found["file_count"], found["rows"]) == (5, 3)
    assert re.search(r"sales\.csv +1 +7 bytes +parsed +sales +2 ", world.command("batches", "day").stdout)


@pytest.mark.slow
def test_batches_reads_the_latest_ten_unless_all_are_asked_for(world):
    folder, extract = world.folder("day"), world.function("extract")
    ids = []
    for number in range(12):
        world.drive.add_file(folder, f"{number}.csv", b"id\n1\n")
        ids.append(extract("day", refresh=True)["execution_id"])

    for arguments, shown in (((), ids[2:]), (("--all",), ids)):
        (found,) = register(world, *arguments)
        assert [each["execution_id"] for each in found["batches"]] == shown
        assert (found["has_earlier_batches"], len(found["files"])) == (not arguments, 12)
