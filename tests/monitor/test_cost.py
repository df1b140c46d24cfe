"""Cost does not grow with history, and no folder is forgotten."""

from itertools import groupby, pairwise

import pytest

from benchmarks.monitor import commit_many
from extractor.monitor import sizes
from tests.monitor.ticks import DAY, HOUR, Monitor


def measured_tick(monitor, after=300):
    """The IDs that the tick listed, and how many calls it made to Drive and to Cloud Storage."""
    world = monitor.world
    world.box.requests.clear()
    assert monitor.tick(after)["status"] == "success"
    listed = {call.name for call in world.calls("list", service="drive")}
    return listed, len(world.calls(service="drive")), len(world.calls(service="storage"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("age", "subfolders"),
    [(0, 2), (3 * DAY, 0), pytest.param(3 * DAY, 8, marks=pytest.mark.soak)],
    ids=["after a backfill", "old", "old trees"],
)
def test_idle_ticks_over_1000_folders_stay_within_their_budget(world, age, subfolders):
    ids = {folder.id for folder in commit_many(world.box, 1000, subfolders)}
    monitor = Monitor(world, queued=True)
    assert monitor.tick(after=age)["counts"] == {"mirrored": 1000}

    seen = set()
    for listed, drive_calls, storage_calls in (measured_tick(monitor) for _ in range(3)):
        assert drive_calls <= 100 and storage_calls <= 20
        assert len(listed & ids - seen) >= 4  # 288 ticks a day get round 1,000.
        seen |= listed
    assert monitor.messages == []


@pytest.mark.slow
@pytest.mark.parametrize("hours", [3, 7, 11, 15, 24])
def test_each_folder_is_listed_daily_whatever_the_interval(world, hours):
    world.drive.awkward_pages = False
    ids = {folder.id for folder in commit_many(world.box, 130, subfolders=0)}
    monitor = Monitor(world, queued=True)
    monitor.tick(after=3 * DAY)
    ticks = [ids] + [measured_tick(monitor, hours * HOUR)[0] for _ in range(24 // hours * 2 + 1)] + [ids]

    for folder_id in ids:
        listed_at = [number for number, listed in enumerate(ticks) if folder_id in listed]
        assert max(later - earlier for earlier, later in pairwise(listed_at)) * hours <= 24


@pytest.mark.slow
def test_unfinished_and_recent_folders_are_listed_at_every_tick(world):
    commit_many(world.box, 120, subfolders=0)
    waiting = {world.folder(f"open {number}", {"a.csv": b"1"}).id for number in range(60)}
    recent = world.folder("recent", {"a.csv": b"1"})
    world.extract("recent")
    monitor = Monitor(world, queued=True, READY_FILE="_READY")
    monitor.tick()

    assert all(waiting | {recent.id} <= measured_tick(monitor)[0] for _ in range(3))


@pytest.mark.slow
def test_folders_that_were_abandoned_long_ago_join_the_rotation(world):
    for number in range(120):
        world.folder(f"day {number}", {"a.csv": b"1"} if number % 2 else {})
    monitor = Monitor(world, queued=True, READY_FILE="_READY")
    monitor.tick()
    monitor.tick(after=3 * DAY)

    _, drive_calls, storage_calls = measured_tick(monitor)
    assert drive_calls <= 100 and storage_calls <= 20


@pytest.mark.slow
def test_a_late_file_in_an_old_folder_is_found_within_a_day(world):
    world.drive.reports_changes = False
    folders = commit_many(world.box, 130, subfolders=0)
    monitor = Monitor(world, queued=True)
    monitor.tick(after=30 * DAY)
    world.drive.add_file(folders[-1], "late.csv", b"1")
    for _ in range(6):
        monitor.tick(after=4 * HOUR)

    assert {(each["target_child_folder"], each["refresh"]) for each in monitor.messages} == {
        (folders[-1].id, True)
    }


def test_large_folders_are_examined_one_at_a_time(world, monkeypatch):
    monkeypatch.setattr(sizes, "CLASSES", (sizes.SizeClass(3, folders_at_once=8, threads=2), sizes.LARGEST))
    world.drive.awkward_pages = False
    large = [folder.id for folder in commit_many(world.box, 3, subfolders=2)]
    world.folder("small", {"a.csv": b"1"})
    monitor = Monitor(world, queued=True)
    assert monitor.tick()["counts"] == {"mirrored": 3, "settling": 1}

    world.box.requests.clear()
    monitor.tick()
    listed = [world.drive.items[call.name] for call in world.calls("list", service="drive")]
    owners = [folder.id for item in listed for folder in item.lineage() if folder.id in large]
    assert [len(list(calls)) for _, calls in groupby(owners)] == [3, 3, 3]
