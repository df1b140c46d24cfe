"""What happens in Drive after a folder's first batch."""

from datetime import UTC, datetime

import pytest

from tests.harness import on
from tests.monitor.ticks import DAY, MEMORY, MINUTE, Monitor, commits, hold_lease

FILES = {"orders.csv": b"id\n1\n", "eu/de/stock.csv": b"sku\n7\n"}


@pytest.fixture
def folder(world):
    return world.folder("day", FILES)


@pytest.fixture
def monitor(world, folder):
    monitor = Monitor(world)
    monitor.settle()
    assert world.mirrored("day") == FILES
    world.box.requests.clear()
    return monitor


def statuses(world):
    return {file["path"]: file["status"] for file in world.committed("day")["files"]}


def test_an_old_file_dragged_in_deep_down_is_a_batch_of_the_difference(world, folder, monitor):
    first, long_ago = world.marker("day"), datetime(2015, 6, 1, tzinfo=UTC)
    old = world.drive.add_file(
        world.drive.root, "old.csv", b"1", created_time=long_ago, modified_time=long_ago
    )
    world.drive.update(old, parent=world.child(world.child(folder, "eu"), "de"))

    assert monitor.folders()["day"]["changed_paths"] == ["eu/de/old.csv"]
    assert monitor.states() == {"day": "mirrored"}
    assert statuses(world) == dict.fromkeys(FILES, "unchanged") | {"eu/de/old.csv": "new"}
    assert [call.name for call in world.calls("download")] == [old.id]
    assert world.marker("day").generation != first.generation
    assert world.committed("day")["previous_execution_id"] == first.metadata["execution_id"]


def test_content_that_changes_under_the_same_time_and_size_is_superseded(world, folder, monitor):
    orders = world.child(folder, "orders.csv")
    world.drive.update(orders, content=b"id\n2\n", modified_time=orders.modified_time)
    monitor.settle()

    assert world.mirrored("day")["orders.csv"] == b"id\n2\n"
    assert list(world.contents("archival", "superseded/").values()) == [b"id\n1\n"]


def test_a_file_trashed_and_uploaded_again_is_a_correction(world, folder, monitor):
    world.drive.update(world.child(folder, "orders.csv"), trashed=True)
    monitor.settle()
    assert statuses(world)["orders.csv"] == "removed"

    world.drive.add_file(folder, "orders.csv", b"id\n3\n")
    monitor.settle()
    assert statuses(world) == {"orders.csv": "replaced", "eu/de/stock.csv": "unchanged"}
    assert world.mirrored("day")["orders.csv"] == b"id\n3\n"
    assert list(world.contents("archival", "superseded/").values()) == [b"id\n1\n"]


def test_touching_files_starts_no_run(world, folder, monitor):
    orders = world.child(folder, "orders.csv")
    world.drive.update(orders, content=FILES["orders.csv"], modifier_name="Another")
    assert [monitor.tick()["started"] for _ in range(3)] == [0, 0, 0]


def test_a_renamed_folder_keeps_its_place(world, folder, monitor):
    world.drive.update(folder, name="done")
    assert (monitor.settle(), commits(world, "day")) == ({}, 1)

    world.drive.add_file(folder, "late.csv", b"1")
    assert monitor.settle()["done"]["state"] == "mirrored"
    assert world.mirrored("day") == FILES | {"late.csv": b"1"}
    assert world.marker("done") is None


def test_a_folder_made_again_continues_the_old_one(world, folder, monitor):
    world.drive.update(folder, trashed=True)
    again = world.folder("DAY", {"orders.csv": b"id\n9\n"})
    monitor.settle()

    assert statuses(world) == {"orders.csv": "replaced", "eu/de/stock.csv": "unchanged"}
    assert world.committed("day")["folder_id"] == again.id
    assert (monitor.tick()["counts"], commits(world, "day")) == ({"mirrored": 1}, 2)


@pytest.mark.parametrize("owner_name", ["day", "renamed"])
def test_a_second_folder_of_a_committed_name_fails_and_the_first_goes_on(world, folder, monitor, owner_name):
    world.drive.update(folder, name=owner_name)
    second = world.folder("Day", {"other.csv": b"2"})
    world.drive.add_file(folder, "late.csv", b"1")

    error = monitor.settle()["Day"]["error"]
    assert error["code"] == "duplicate_folder"
    assert all(
        f"https://drive.google.com/drive/folders/{each.id}" in error["message"] for each in (folder, second)
    )
    assert world.mirrored("day") == FILES | {"late.csv": b"1"}

    world.drive.update(second, name="day 2")
    monitor.settle()
    assert world.mirrored("day 2") == {"other.csv": b"2"}


def test_two_new_folders_of_one_name_both_fail(world):
    twins = [world.folder(name, FILES) for name in ("day", "DAY")]
    folders = Monitor(world).settle()

    assert [each["state"] for each in folders.values()] == ["failed"] * 2
    assert all(twin.id in each["error"]["message"] for twin in twins for each in folders.values())
    assert world.storage.names("archival") == []


def test_without_refresh_late_files_are_reported_once_and_not_taken(world, folder, monitor, capsys):
    monitor.restart(MONITOR_REFRESH="false")
    world.drive.add_file(folder, "late.csv", b"1")
    world.folder("next", FILES)
    monitor.settle()

    late = monitor.folders(after=DAY)["day"]
    assert (late["state"], late["changed_paths"]) == ("mirrored", ["late.csv"])
    assert (commits(world, "day"), commits(world, "next")) == (1, 1)
    assert capsys.readouterr().out.count("Late: late.csv") == 1

    monitor.restart(MONITOR_REFRESH="true")
    monitor.tick()
    assert "late.csv" in world.mirrored("day")


def test_without_refresh_a_folder_made_again_is_late_too(world, folder, monitor):
    monitor.restart(MONITOR_REFRESH="false")
    world.drive.update(folder, trashed=True)
    world.folder("day", {"orders.csv": b"id\n9\n"})
    assert (monitor.settle()["day"]["changed_paths"], world.mirrored("day")) == (sorted(FILES), FILES)


@pytest.mark.parametrize("memory", [None, b"{", b'{"format_version": 1, "folders": 3}'])
def test_nothing_is_committed_again_when_the_memory_is_lost(world, monitor, memory):
    world.folder("by hand", FILES)
    world.extract("by hand")
    world.storage.put("pipeline", MEMORY, memory) if memory else world.storage.delete("pipeline", MEMORY)

    replies = [monitor.tick() for _ in range(3)]
    assert [(each["started"], each["counts"]) for each in replies] == [(0, {"mirrored": 2})] * 3


def test_a_memory_of_a_later_release_is_left_alone(world, monitor):
    world.storage.put("pipeline", MEMORY, b'{"format_version": 99}')
    assert monitor.tick()["error"]["code"] == "unknown_format"
    assert world.storage.read("pipeline", MEMORY) == b'{"format_version": 99}'


def test_wider_filters_take_effect_on_an_unchanged_folder(world, folder):
    monitor = Monitor(world, INCLUDE_FILES="orders*")
    monitor.settle()
    assert list(world.mirrored("day")) == ["orders.csv"]

    monitor.restart(INCLUDE_FILES=None)
    monitor.settle()
    assert world.mirrored("day") == FILES


def test_a_folder_whose_marker_is_deleted_fails_until_it_is_repaired(world, monitor):
    world.storage.delete("archival", "status/day/.success")
    monitor.settle()
    assert monitor.states(after=MINUTE) == {"day": "failed"} and not world.marker("day")

    assert world.command("repair", "day").returncode == 0
    assert monitor.states() == {}
    assert world.mirrored("day") == FILES


@pytest.mark.slow
def test_an_interrupted_swap_is_repaired_though_drive_looks_like_the_manifest(world, folder, monitor):
    orders = world.child(folder, "orders.csv")
    world.drive.update(orders, content=b"id\n2\n")
    world.faults.inject("forbidden", lambda call: on("rewrite", "raw/")(call) and call.bucket == "pipeline")
    assert world.extract("day", refresh=True)["status"] == "failed"
    assert world.storage.read("archival", "raw/day/orders.csv") == b"id\n2\n"
    world.drive.update(orders, content=FILES["orders.csv"])

    monitor.settle()
    assert world.mirrored("day") == FILES
    assert world.storage.names("pipeline", "state/") == [MEMORY, "state/stops/folders/day"]
    assert monitor.tick()["started"] == 0


def test_an_expired_lease_gets_one_refresh(world, folder, monitor):
    hold_lease(world, folder, -1)
    assert [monitor.tick()["started"] for _ in range(3)] == [1, 0, 0]
    assert (world.storage.names("pipeline", "state/"), commits(world, "day")) == ([MEMORY], 1)
