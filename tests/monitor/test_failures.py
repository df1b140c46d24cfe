"""Runs that fail, last long or go missing, and ticks that overlap, crash or run out of time."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise
from threading import Barrier, Event

import pytest
import requests

from extractor.sandbox.functions import serve_function
from tests.harness import on, push
from tests.monitor.ticks import HOUR, MEMORY, MINUTE, Monitor, commits, hold_lease

FILES = {"orders.csv": b"id\n1\n"}


def bad_folder(world):
    return world.drive.add_file(world.folder("bad"), "locked.csv", b"1", can_download=False)


def tick_and_deliver(monitor, after=5 * MINUTE):
    reply = monitor.tick(after)
    if monitor.topic and reply["started"]:
        monitor.deliver()
    return reply


@pytest.mark.slow
@pytest.mark.parametrize("queued", [False, True])
def test_a_failing_folder_is_retried_with_growing_pauses_and_blocks_no_other(world, queued):
    bad_folder(world)
    world.folder("good", FILES)
    monitor = Monitor(world, queued, SETTLE_SECONDS=0)
    replies = [tick_and_deliver(monitor) for _ in range(24)]

    tries = [number for number, reply in enumerate(replies) if reply["started"]]
    pauses = [later - earlier - queued for earlier, later in pairwise(tries)]
    assert pauses == [1, 2, 4, 8]
    (bad,) = replies[-1]["folders"]
    assert (bad["name"], bad["state"], bad["error"]["code"]) == ("bad", "failed", "cannotDownloadFile")
    assert (world.mirrored("good"), world.marker("bad")) == (FILES, None)


@pytest.mark.slow
def test_the_pause_stops_growing_at_six_hours(world):
    bad_folder(world)
    monitor = Monitor(world, SETTLE_SECONDS=0)
    assert [monitor.tick(after=6 * HOUR)["started"] for _ in range(12)] == [1] * 12


@pytest.mark.slow
@pytest.mark.parametrize("queued", [False, True])
def test_a_failing_folder_is_retried_as_soon_as_it_has_changed_and_settled(world, queued):
    locked, monitor = bad_folder(world), Monitor(world, queued)
    for _ in range(9):
        tick_and_deliver(monitor, after=6 * HOUR)
    assert [tick_and_deliver(monitor)["started"] for _ in range(3)] == [0, 0, 0]

    world.drive.update(locked, can_download=True)
    assert [tick_and_deliver(monitor)["started"] for _ in range(2)] == [0, 1]
    assert world.mirrored("bad") == {"locked.csv": b"1"}


def test_a_folder_that_cannot_be_listed_fails_alone_and_is_logged_once(world, capsys):
    world.drive.add_folder("private", world.folder("bad", FILES), can_list_children=False)
    world.folder("good", FILES)
    monitor = Monitor(world)
    capsys.readouterr()

    assert monitor.settle()["bad"]["error"]["code"] == "folder_unlistable"
    assert world.mirrored("good") == FILES
    assert capsys.readouterr().out.count('"severity": "ERROR"') == 1


def test_a_lost_message_is_noticed_and_sent_again(world):
    world.folder("day", FILES)
    monitor = Monitor(world, queued=True)
    monitor.settle()

    seen = [monitor.folders()["day"] for _ in range(5)]
    assert [each["state"] for each in seen] == ["queued"] * 3 + ["failed", "queued"]
    assert (seen[3]["error"]["code"], len(monitor.messages)) == ("no_batch", 2)
    assert [reply["status"] for reply in monitor.deliver()] == ["success", "skipped"]


@pytest.mark.slow
def test_runs_that_keep_answering_skipped_are_not_queued_at_full_speed(world):
    folder = world.folder("day", FILES)
    world.extract("day")
    world.drive.add_file(folder, "late.txt", b"1")
    monitor, answers = Monitor(world, queued=True, SETTLE_SECONDS=0), []
    for _ in range(36):
        if monitor.tick()["started"]:
            answers += [reply["status"] for reply in monitor.deliver(EXCLUDE_FILES="*.txt")]
    assert answers == ["skipped"] * 5

    tick_and_deliver(monitor, after=6 * HOUR)
    assert "late.txt" in world.mirrored("day")


@pytest.mark.slow
def test_a_message_that_waits_behind_other_runs_has_not_failed(world):
    world.folder("day", FILES)
    hold_lease(world, world.folder("other", FILES), 60)
    monitor = Monitor(world, queued=True, SETTLE_SECONDS=0)
    assert [monitor.states(after=HOUR)["day"] for _ in range(7)] == ["queued"] * 6 + ["failed"]


def outlast_the_deadline(world, pass_time, when):
    """Each call that `when` matches takes until the deadline, and then fails."""
    world.faults.before(when, lambda _: pass_time(510), times=None)
    world.faults.inject("503", when, times=None)


def test_a_long_run_with_continuations_is_not_a_failure(world, pass_time):
    folder, monitor = world.folder("day", FILES), Monitor(world, queued=True, SETTLE_SECONDS=0)
    monitor.tick()
    (message,) = monitor.messages
    outlast_the_deadline(world, pass_time, on("download"))
    extract = world.function("extract")
    for _ in range(2):
        assert extract.post(json=push(message))["status"] == "incomplete"
        assert [monitor.states()["day"] for _ in range(3)] == ["queued"] * 3
    hold_lease(world, folder, 60)
    assert monitor.states(after=9 * HOUR) == {"day": "running"}
    world.storage.delete("pipeline", "state/leases/day")

    assert (monitor.states(), len(monitor.messages)) == ({"day": "queued"}, 1)


def test_a_topic_that_refuses_fails_the_tick_and_loses_no_folder(world):
    world.folder("day", FILES)
    monitor = Monitor(world, queued=True)
    monitor.tick()
    world.faults.inject("forbidden", on("publish"))
    reply = monitor.tick()
    assert (reply["http"], reply["error"]["code"]) == (502, "pubsub_refused")

    assert monitor.states(after=1) == {"day": "queued"}
    assert [reply["status"] for reply in monitor.deliver()] == ["success"]


def test_a_parent_that_cannot_be_opened_fails_the_tick_and_keeps_the_memory(world):
    world.folder("day", FILES)
    monitor = Monitor(world)
    monitor.tick()
    world.drive.update(world.drive.parent, shared=False)
    assert monitor.tick()["error"]["code"] == "parent_not_found"
    world.drive.update(world.drive.parent, shared=True)
    assert monitor.states() == {"day": "mirrored"}


@pytest.mark.parametrize("queued", [False, True])
def test_overlapping_ticks_commit_each_folder_once(world, queued):
    for name in "abcd":
        world.folder(name, FILES)
    monitors = [Monitor(world, queued, SETTLE_SECONDS=0) for _ in range(3)]
    all_have_recalled = Barrier(3)
    world.faults.after(on("read", MEMORY), lambda _: all_have_recalled.wait(20), times=3)
    with ThreadPoolExecutor(3) as pool:
        assert [reply["http"] for reply in pool.map(Monitor.tick, monitors)] == [200] * 3
    if queued:
        monitors[0].deliver()

    assert monitors[0].tick()["counts"] == {"mirrored": 4}
    assert [commits(world, name) for name in "abcd"] == [1] * 4


def test_a_slow_tick_does_not_erase_what_a_later_one_saw(world):
    folder, slow, later = world.folder("day", FILES), Monitor(world), Monitor(world)

    def overtake(_):
        world.drive.add_file(folder, "second.csv", b"2")
        later.at(slow.time + timedelta(minutes=1))

    world.faults.before(on("upload", MEMORY), overtake)
    slow.tick()
    assert slow.states(after=6 * MINUTE) == {"day": "mirrored"}
    assert len(world.mirrored("day")) == 2


@pytest.mark.slow
def test_a_crash_between_queueing_and_recording_commits_once_and_takes_nothing_unsettled(world):
    folder, monitor = world.folder("day", FILES), Monitor(world, queued=True, SETTLE_SECONDS=0)
    with serve_function("monitor", world.env(**monitor.settings)) as function:
        world.faults.after(on("publish"), lambda _: function.kill())
        with pytest.raises(requests.ConnectionError):
            requests.post(function.url)
    assert (len(monitor.messages), world.storage.get("pipeline", MEMORY)) == (1, None)

    monitor.tick()
    world.faults.after(on("upload", "status/"), lambda _: world.drive.add_file(folder, "next.csv", b"2"))
    assert [reply["status"] for reply in monitor.deliver()] == ["success", "skipped"]
    assert (commits(world, "day"), world.mirrored("day")) == (1, FILES)


@pytest.mark.slow
def test_a_tick_that_is_killed_during_its_run_is_made_good(world):
    world.folder("day", FILES)
    with serve_function("monitor", world.env(SETTLE_SECONDS=0, LEASE_SECONDS=60)) as function:
        world.faults.before(on("download"), lambda _: function.kill())
        with pytest.raises(requests.ConnectionError):
            requests.post(function.url)
    world.storage.clock_offset = 2 * MINUTE

    assert Monitor(world, SETTLE_SECONDS=0).states() == {"day": "mirrored"}
    assert (commits(world, "day"), world.mirrored("day")) == (1, FILES)


def test_a_tick_that_runs_out_of_time_keeps_its_progress(world, pass_time):
    world.storage.awkward_pages = False  # So one look for manifests ends the quick folder's examination.
    stuck = world.folder("stuck", FILES)
    world.folder("quick", FILES)
    monitor = Monitor(world, queued=True, SETTLE_SECONDS=0)
    examined = Event()
    world.faults.after(on("list", "manifests/quick"), lambda _: examined.set())
    world.faults.before(on("list", stuck.id), lambda _: examined.wait(20))
    outlast_the_deadline(world, pass_time, on("list", stuck.id))
    reply = monitor.tick(after=1)
    world.faults.clear()

    assert (reply["status"], reply["http"], reply["counts"]) == ("incomplete", 202, {"queued": 1})
    assert monitor.states(after=1) == {"quick": "queued", "stuck": "queued"}
    assert len(monitor.messages) == 2


def test_a_run_that_outlasts_the_tick_goes_on_at_the_next(world, pass_time):
    world.folder("day", FILES)
    monitor = Monitor(world, SETTLE_SECONDS=0)
    outlast_the_deadline(world, pass_time, on("download"))
    reply = monitor.tick()
    assert (reply["status"], reply["counts"]) == ("incomplete", {"queued": 1})

    world.faults.clear()
    assert monitor.states(after=1) == {"day": "mirrored"}


@pytest.mark.slow
def test_the_memory_respects_one_write_a_second(world):
    world.storage.one_write_per_second = True
    world.folder("day", FILES)
    monitor = Monitor(world, SETTLE_SECONDS=0)
    assert (monitor.states(), monitor.tick()["started"]) == ({"day": "mirrored"}, 0)
