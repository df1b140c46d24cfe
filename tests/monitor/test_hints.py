"""The changes feed brings an old folder's listing forward, and nothing depends on it."""

import pytest

from benchmarks.monitor import commit_many
from extractor.monitor import hints, rota
from tests.harness import on
from tests.monitor.ticks import DAY, HOUR, MEMORY, Monitor


@pytest.fixture(autouse=True)
def only_the_round(monkeypatch):
    """No spare listings, so that a few folders are treated as a long history is."""
    monkeypatch.setattr(rota, "LISTINGS_PER_TICK", 0)


def old_folders(world):
    """A monitor at rest, and a folder whose turn in the round is hours away."""
    folders = commit_many(world.box, 12, subfolders=1)
    monitor = Monitor(world, queued=True, SETTLE_SECONDS=0)
    monitor.tick(after=30 * DAY)
    return monitor, folders[-1]


def queued(monitor, after=300):
    assert monitor.tick(after)["status"] == "success"
    return [message["target_child_folder"] for message in monitor.messages]


CHANGES = {
    "corrected": lambda drive, file: drive.update(file, content=b"2"),
    "renamed": lambda drive, file: drive.update(file, name="b.csv"),
    "trashed": lambda drive, file: drive.update(file, trashed=True),
    "deleted": lambda drive, file: drive.delete(file),
    "moved out": lambda drive, file: drive.update(file, parent=drive.root),
    "subfolder moved out": lambda drive, file: drive.update(file.parent, parent=drive.root),
    "added": lambda drive, file: drive.add_file(file.parent.parent, "b.csv", b"2"),
    "added deep": lambda drive, file: drive.add_file(drive.add_folder("new", file.parent), "b.csv", b"2"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_an_old_folder_is_seen_by_the_next_tick(world, change):
    monitor, folder = old_folders(world)
    CHANGES[change](world.drive, world.child(world.child(folder, "0"), "a.csv"))
    assert queued(monitor) == [folder.id]


@pytest.mark.parametrize("is_member", [True, False])
def test_in_a_shared_drive_the_feed_that_is_open_to_the_account_is_read(world, is_member):
    world.drive.parent.drive_id, world.drive.is_drive_member = "0AFinanceFinanceFin", is_member
    monitor, folder = old_folders(world)
    world.drive.add_file(folder, "b.csv", b"2")
    assert queued(monitor) == [folder.id]


@pytest.mark.parametrize("trouble", ["silent", "refused", "down"])
def test_without_the_feed_the_round_finds_the_change(world, monkeypatch, trouble):
    monkeypatch.setattr(hints, "FEED_SECONDS", 0.1)
    monitor, folder = old_folders(world)
    world.drive.reports_changes = trouble != "silent"
    if trouble != "silent":
        kind = "forbidden" if trouble == "refused" else "503"
        world.faults.inject(kind, lambda call: call.operation.startswith("changes"), times=None)
    world.drive.add_file(folder, "b.csv", b"2")

    assert queued(monitor) == []
    assert queued(monitor, after=23 * HOUR) == [folder.id]


def test_a_listing_that_lags_behind_the_feed_is_repeated_for_a_while(world):
    monitor, folder = old_folders(world)
    late = world.drive.add_file(folder, "b.csv", b"2", listed=False)
    assert queued(monitor) == queued(monitor) == []
    late.listed = True
    assert queued(monitor) == [folder.id]


@pytest.mark.parametrize("trouble", ["token refused", "backlog"])
def test_a_feed_that_cannot_be_caught_up_with_is_taken_up_at_its_end(world, monkeypatch, trouble):
    monitor, folder = old_folders(world)
    if trouble == "backlog":
        monkeypatch.setattr(hints, "MAX_PAGES", 1)
        world.drive.changed += [world.drive.root] * 5000
    else:
        world.faults.inject("forbidden", on("changes"))
    monitor.tick()
    world.drive.add_file(folder, "b.csv", b"2")
    assert queued(monitor) == [folder.id]


def test_changes_outside_the_parent_are_neither_looked_up_nor_stored(world):
    monitor, _ = old_folders(world)
    private = world.drive.add_folder("Personnel", world.drive.root)
    payroll = world.drive.add_file(private, "payroll.csv", b"1")
    world.box.requests.clear()

    assert monitor.tick()["listed"] == 1  # The round's share.
    assert not {private.id, payroll.id} & {call.name for call in world.calls()}
    memory = world.storage.read("pipeline", MEMORY).decode()
    assert not any(text in memory for text in (private.id, payroll.id, "Personnel", "payroll", "hinted_at"))
