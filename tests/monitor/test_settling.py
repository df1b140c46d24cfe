"""When a folder is taken: never half-way, and never not at all."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import on
from tests.monitor.ticks import DAY, HOUR, MINUTE, Monitor, commits

FILES = {"orders.csv": b"id\n1\n", "eu/stock.csv": b"sku\n7\n"}


@pytest.mark.slow
def test_every_child_folder_is_taken_once_it_has_been_seen_quiet(world):
    world.folder("monday", FILES)
    world.folder("tuesday", FILES)
    monitor = Monitor(world)

    assert monitor.states() == {"monday": "settling", "tuesday": "settling"}
    assert monitor.states(after=299) == {"monday": "settling", "tuesday": "settling"}
    assert world.calls("download") == []
    assert monitor.states(after=1) == {"monday": "mirrored", "tuesday": "mirrored"}
    assert world.mirrored("monday") == world.mirrored("tuesday") == FILES
    assert monitor.tick()["counts"] == {"mirrored": 2}
    assert commits(world, "monday") == 1


def test_zero_seconds_means_at_once(world):
    world.folder("day", FILES)
    reply = world.function("monitor", SETTLE_SECONDS=0).post()
    assert (reply["http"], reply["started"], world.mirrored("day")) == (200, 1, FILES)


def test_with_a_topic_each_ready_folder_gets_one_message(world):
    folders = [world.folder(name, FILES) for name in ("monday", "tuesday")]
    monitor = Monitor(world, queued=True)
    monitor.settle()

    assert monitor.states() == {"monday": "queued", "tuesday": "queued"}
    assert sorted(each["target_child_folder"] for each in monitor.messages) == sorted(f.id for f in folders)
    assert world.calls("download") == []
    assert [reply["status"] for reply in monitor.deliver()] == ["success"] * 2
    assert (monitor.tick()["counts"], len(monitor.messages)) == ({"mirrored": 2}, 2)


@pytest.mark.slow
def test_200_files_that_appear_over_three_ticks_are_one_batch(world):
    folder, monitor = world.folder("day"), Monitor(world)
    for part in (range(70), range(70, 140), range(140, 200)):
        for number in part:
            world.drive.add_file(folder, f"{number}.csv", b"%d" % number)
        assert monitor.states() == {"day": "settling"}

    assert monitor.states() == {"day": "mirrored"}
    assert (len(world.mirrored("day")), commits(world, "day")) == (200, 1)


def test_old_times_do_not_make_a_folder_look_settled(world):
    long_ago = datetime(2019, 1, 1, tzinfo=UTC)
    folder = world.folder("day", created_time=long_ago, modified_time=long_ago)
    world.drive.add_file(folder, "a.csv", b"1", created_time=long_ago, modified_time=long_ago)
    assert Monitor(world).states() == {"day": "settling"}


@pytest.mark.parametrize("minutes", [(-10, -5, 0), (0, 5, 10)], ids=["late", "forced"])
def test_a_triggers_own_time_does_not_count_as_quiet(world, minutes):
    world.folder("day", FILES)
    monitor = world.function("monitor")
    for scheduled in (datetime.now(UTC) + timedelta(minutes=each) for each in minutes):
        reply = monitor.post(headers={"X-CloudScheduler-ScheduleTime": scheduled.isoformat()})
        assert reply["counts"] == {"settling": 1}


def test_a_tick_on_a_slow_clock_does_not_turn_time_back(world):
    monitor = Monitor(world)
    monitor.tick()
    world.folder("day", FILES)
    monitor.at(monitor.time - timedelta(minutes=5))

    assert monitor.states(after=0) == {"day": "settling"}
    assert monitor.states() == {"day": "mirrored"}


def test_a_tick_dated_years_ahead_does_not_stop_later_ones(world):
    world.folder("day", FILES)
    monitor = Monitor(world)
    monitor.at(monitor.time + timedelta(days=3650))

    assert monitor.states() == {"day": "settling"}
    assert monitor.states() == {"day": "mirrored"}


def test_a_growing_download_is_not_quiet_and_an_abandoned_one_is(world):
    folder, monitor = world.folder("day", FILES), Monitor(world)
    part = world.drive.add_file(folder, "big.csv.crdownload", b"")
    for size in (1, 2, 3):
        world.drive.update(part, content=b"x" * size)
        assert monitor.states() == {"day": "settling"}

    assert monitor.states() == {"day": "mirrored"}
    assert world.mirrored("day") == FILES


def test_edits_to_what_is_left_out_hold_nothing_up(world):
    folder, monitor = world.folder("day", FILES), Monitor(world)
    notes = world.drive.add_native(folder, "Notes", "document")
    monitor.tick()
    world.drive.update(notes, exports={"text/plain": b"more"})
    assert monitor.states() == {"day": "mirrored"}


def test_a_sheet_that_never_goes_quiet_is_taken_every_hour(world):
    sheet = world.drive.add_sheet(world.folder("form"), "Answers", {"a": [["n"]]})
    monitor, batches = Monitor(world), []
    for number in range(14):
        world.drive.update(sheet, tabs={"a": [["n"], [number]]})
        monitor.tick(after=10 * MINUTE)
        batches.append(commits(world, "form"))
    assert batches == [0] * 6 + [1] * 7 + [2]


def test_the_longest_wait_is_never_shorter_than_the_quiet_asked_for(world):
    world.folder("day", FILES)
    monitor = Monitor(world, SETTLE_SECONDS=2 * HOUR)
    monitor.tick()
    assert [monitor.states(after=HOUR)["day"] for _ in range(2)] == ["settling", "mirrored"]


def test_the_ready_file_is_waited_for_and_a_trashed_one_does_not_count(world):
    folder, monitor = world.folder("day", FILES), Monitor(world, READY_FILE="_READY")
    world.drive.add_file(folder, "_READY", b"", trashed=True)
    monitor.tick()
    waiting = monitor.folders(after=DAY)["day"]
    assert (waiting["state"], waiting["note"]) == ("waiting", 'It has no "_READY" yet.')

    ready = world.drive.add_file(folder, "_READY", b"")
    assert monitor.states() == {"day": "settling"}
    world.drive.update(ready, trashed=True)
    assert monitor.states() == {"day": "waiting"}
    assert world.storage.names("archival") == []

    world.drive.update(ready, trashed=False)
    monitor.settle()
    assert world.mirrored("day") == FILES


def test_a_ready_file_trashed_after_queueing_loses_nothing(world):
    folder = world.folder("day", FILES | {"_READY": b""})
    monitor, ready = Monitor(world, queued=True, READY_FILE="_READY"), world.child(folder, "_READY")
    monitor.settle()
    world.drive.update(ready, trashed=True)
    assert [reply["status"] for reply in monitor.deliver()] == ["not_ready"]
    assert monitor.states() == {"day": "waiting"}

    world.drive.update(ready, trashed=False)
    monitor.settle()
    monitor.deliver()
    assert world.mirrored("day") == FILES


def test_an_empty_folder_starts_no_run_until_it_is_filled(world):
    folder, monitor = world.folder("day", {".DS_Store": b"x"}), Monitor(world)
    assert monitor.settle()["day"]["note"] == "It has no data files (skipped: 1 system_file)."
    monitor.tick(after=30 * DAY)
    assert world.storage.names("archival") == []

    world.drive.add_file(folder, "a.csv", b"1")
    monitor.settle()
    assert world.mirrored("day") == {"a.csv": b"1"}


def test_a_listing_that_failed_was_not_seen_to_be_quiet(world):
    folder, monitor = world.folder("day", FILES), Monitor(world)
    monitor.tick()
    world.faults.inject("forbidden", on("list", folder.id))
    assert [monitor.states()["day"] for _ in range(3)] == ["failed", "settling", "mirrored"]


def test_files_in_the_parent_folder_are_reported_once_and_not_taken(world, capsys):
    loose = world.drive.add_file(world.drive.parent, "orders.csv", b"1")
    world.drive.add_file(world.drive.parent, "desktop.ini", b"1")
    elsewhere = world.drive.add_folder("elsewhere", world.drive.root)
    world.drive.add_shortcut(world.drive.parent, "link", elsewhere)
    monitor = Monitor(world, SETTLE_SECONDS=0)
    monitor.tick()

    reported = {each["name"]: each["drive_id"] for each in monitor.tick()["loose_files"]}
    assert (set(reported), reported["orders.csv"]) == ({"orders.csv", "link"}, loose.id)
    assert capsys.readouterr().out.count('"code": "loose_files"') == 1
    assert world.storage.names("archival") == []


@pytest.mark.parametrize("request_", [{"json": {"dry_run": True}}, {"data": b"not json"}])
def test_a_request_that_asks_for_something_else_starts_nothing(world, request_):
    world.folder("day", FILES)
    reply = world.function("monitor", SETTLE_SECONDS=0).post(**request_)
    assert (reply["http"], world.box.requests) == (400, [])


def test_a_tick_that_comes_a_moment_early_waits_for_the_folder(world):
    world.folder("day", FILES)
    monitor = Monitor(world)
    due_at = datetime.fromisoformat(monitor.folders()["day"]["due_at"])
    lead = due_at - timedelta(seconds=0.5) - datetime.now(UTC)
    monitor.function.app.config["CLOCK"] = lambda: datetime.now(UTC) + lead
    assert monitor.function.post()["counts"] == {"mirrored": 1}
