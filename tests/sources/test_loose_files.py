"""LOOSE_FILES_FOLDER: the files directly in the parent, as one more folder."""

import json

import pytest

from extractor.sandbox import Sandbox
from tests.harness import World
from tests.monitor.ticks import MEMORY, Monitor, commits

ON = {"LOOSE_FILES_FOLDER": "inbox"}


@pytest.fixture
def loose(world):
    return world.drive.add_file(world.drive.parent, "orders.csv", b"loose")


def live(world, folder):
    return {file["drive_path"] for file in world.committed(folder)["files"] if file["status"] != "removed"}


def test_it_is_off_by_default(world, loose):
    assert [world.extract(target)["http"] for target in ("inbox", world.drive.parent.id)] == [404, 404]
    assert world.extract(file=loose.id)["http"] == 404


@pytest.mark.parametrize("target", ["inbox", "INBOX", "the parent's ID"])
def test_extract_takes_the_loose_files_and_enters_no_subfolder(world, loose, target):
    day = world.folder("day", {"a.csv": b"a"})
    reply = world.extract(world.drive.parent.id if "ID" in target else target, **ON)

    assert (world.mirrored("inbox"), world.manifest(reply)["skipped"]) == ({"orders.csv": b"loose"}, [])
    assert day.id not in {call.name for call in world.calls(service="drive")}


def test_one_loose_file_can_be_asked_for_and_verify_knows_the_folder(world, loose):
    assert world.extract(file=loose.id, **ON)["folder"] == "inbox"
    world.extract("inbox", **ON)
    assert world.command("verify", "inbox", "--read", **ON).returncode == 0
    world.storage.delete("pipeline", "raw/inbox/orders.csv")
    assert world.command("verify", world.drive.parent.id, **ON).returncode == 1


def test_the_monitor_takes_them_without_a_warning_and_new_folders_hold_nothing_up(world, loose):
    monitor = Monitor(world, **ON)
    assert monitor.tick()["loose_count"] == 0
    world.folder("day", {"a.csv": b"a"})
    assert monitor.states() == {"inbox": "mirrored", "day": "settling"}


def test_a_file_moved_between_the_parent_and_a_child_folder_is_a_plain_move(world, loose):
    day, monitor = world.folder("day", {"a.csv": b"a"}), Monitor(world, **ON)
    monitor.settle()

    world.drive.update(loose, parent=day)
    monitor.settle()
    assert (live(world, "inbox"), live(world, "day")) == (set(), {"a.csv", "orders.csv"})

    world.drive.update(loose, parent=world.drive.parent)
    monitor.settle()
    assert (live(world, "inbox"), live(world, "day")) == ({"orders.csv"}, {"a.csv"})


def test_a_clash_before_any_batch_is_refused_on_both_sides(world, loose):
    real = world.folder("Inbox", {"a.csv": b"a"})
    errors = [world.extract(target, **ON)["error"] for target in ("inbox", real.id, world.drive.parent.id)]
    errors += [folder["error"] for folder in Monitor(world, **ON).settle().values()]

    assert len(errors) == 5 and world.storage.names("archival") == []
    assert all("LOOSE_FILES_FOLDER" in each["message"] and real.id in each["message"] for each in errors)


@pytest.mark.parametrize("first", ["loose", "real", "real, which has left"])
def test_in_a_clash_the_side_that_has_committed_keeps_its_files(world, loose, first):
    if first == "loose":
        world.extract("inbox", **ON)
    real = world.folder("inbox", {"a.csv": b"a"})
    if first != "loose":
        world.extract("inbox")
    world.drive.update(real, trashed="left" in first)

    second = real if first == "loose" else world.drive.parent
    assert "LOOSE_FILES_FOLDER" in world.extract(second.id, refresh=True, **ON)["error"]["message"]
    failed = Monitor(world, **ON).settle()["inbox"]
    assert (failed["folder_id"], failed["error"]["code"]) == (second.id, "duplicate_folder")
    assert commits(world, "inbox") == 1


def test_turning_it_off_removes_nothing(world, loose):
    world.extract("inbox", **ON)
    Monitor(world).settle()
    (departed,) = json.loads(world.storage.read("pipeline", MEMORY))["departed"].values()
    assert (departed["reason"], live(world, "inbox")) == ("loose_files_off", {"orders.csv"})


@pytest.mark.slow
def test_the_sandbox_directory_serves_loose_files_and_their_moves(tmp_path):
    drive = tmp_path / "drive"
    (drive / "day").mkdir(parents=True)
    (drive / "orders.csv").write_bytes(b"loose")
    with Sandbox(drive) as box:
        world = World(box, tmp_path)
        assert world.command("monitor", SETTLE_SECONDS=0, **ON).returncode == 0
        assert live(world, "inbox") == {"orders.csv"}

        (drive / "orders.csv").rename(drive / "day" / "orders.csv")
        assert world.command("monitor", SETTLE_SECONDS=0, **ON).returncode == 0
        assert (live(world, "inbox"), live(world, "day")) == (set(), {"orders.csv"})
        assert len({world.committed(name)["files"][0]["drive_id"] for name in ("inbox", "day")}) == 1
