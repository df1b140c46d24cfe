"""Simultaneous triggers, and runs that fall asleep past their lease."""

import itertools
import json
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests

from extractor.sandbox.functions import isolated_environment, serve_function
from tests.faults.scenarios import PAST_A_LEASE, first_run, refresh, staged
from tests.harness import BUCKETS, COMMAND, MAIN, on, push

FILES = {f"{number}.csv": str(number).encode() for number in range(20)}


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, pytest.param(25, marks=pytest.mark.soak)])
def test_twenty_triggers_on_four_processes_commit_once(world, rounds):
    world.box.network.storage_latency = 0.01
    with ExitStack() as stack, ThreadPoolExecutor(20) as pool:
        urls = [stack.enter_context(serve_function("extract", world.env(), MAIN)).url for _ in range(4)]
        for name in (f"day-{number}" for number in range(rounds)):
            folder = world.folder(name, FILES)
            targets = itertools.cycle([name, name.upper(), folder.id])
            bodies = [
                {"target_child_folder": next(targets), "refresh": number % 2 == 0} for number in range(20)
            ]
            replies = pool.map(
                lambda url, body: requests.post(url, json=body).json(), itertools.cycle(urls), bodies
            )

            statuses = Counter(reply["status"] for reply in replies)
            assert statuses["success"] == 1 and set(statuses) <= {"success", "in_progress", "skipped"}
            assert world.mirrored(name) == FILES
            assert len(world.storage.names("archival", f"manifests/{name}/")) == 1
    assert len(world.calls("download")) == rounds * len(FILES)
    print(f"{rounds} rounds of 20 triggers on 4 processes: one commit each")


def test_messages_that_come_twice_and_out_of_order_commit_once(world):
    folder, extract = world.folder("day", {"a.csv": b"1"}), world.function("extract")
    first, second = (
        push({"target_child_folder": "day"}),
        push({"target_child_folder": folder.id, "refresh": True, "hop": 1}),
    )

    assert [extract.post(json=each)["status"] for each in (second, first, second, first)] == [
        "success",
        *["skipped"] * 3,
    ]


def committed_objects(world):
    paths = [f"raw/day/{file['path']}" for file in world.committed("day")["files"]]
    generations = {
        (bucket, path): world.storage.get(bucket, path).generation for bucket in BUCKETS for path in paths
    }
    return generations, world.marker("day").generation


def stall_at(when, scenario, directory, revert):
    """Freeze a run with one write on the wire, let a successor commit, then let both go on.

    Only the server's clock moves, so the run wakes believing that its lease is fresh.
    """
    with staged(scenario, directory) as (world, folder, _, _):
        started, frozen, woken = threading.Event(), threading.Event(), threading.Event()

        def freeze(_):
            started.wait()
            sleeper.send_signal(signal.SIGSTOP)
            frozen.set()
            woken.wait(120)

        world.faults.before(when, freeze)
        env = isolated_environment(world.env())
        sleeper = subprocess.Popen(
            [COMMAND, "extract", "day", "--refresh", "--json"], env=env, cwd=directory, stdout=subprocess.PIPE
        )
        started.set()
        try:
            while not frozen.wait(0.05):
                if sleeper.poll() is not None:
                    return None
            world.storage.clock_offset += PAST_A_LEASE
            newest = b"a1" if revert else b"a3"
            world.drive.update(world.child(folder, "a.csv"), content=newest)
            world.drive.add_file(folder, "later.csv", b"l")
            assert world.extract("day", refresh=True)["status"] == "success"
            successors = committed_objects(world)

            woken.set()
            sleeper.send_signal(signal.SIGCONT)
            reply = json.loads(sleeper.communicate(timeout=120)[0])
        finally:
            woken.set()
            sleeper.kill()
        assert committed_objects(world) == successors
        assert world.mirrored("day")["a.csv"] == newest
        if reply["status"] == "success":  # Only if its commit stands in the chain.
            assert world.committed("day")["previous_execution_id"] == reply["execution_id"]
        return reply


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "when"),
    [
        (first_run, on("upload", "raw/day/a.csv")),
        (first_run, on("upload", "manifests/")),
        (first_run, on("upload", "status/")),
        (refresh, lambda call: on("rewrite", "raw/day/a.csv")(call) and call.bucket == "pipeline"),
    ],
)
def test_a_run_that_wakes_past_its_lease_changes_nothing(scenario, when, tmp_path):
    assert stall_at(when, scenario, tmp_path, revert=scenario is refresh)["status"] == "in_progress"


def test_a_run_asleep_before_its_marker_cannot_write_it_under_a_working_successor(world):
    folder = world.folder("day", {"a.csv": b"a1"})
    successor, seen = world.function("extract"), []

    def be_overtaken(_):
        world.storage.clock_offset += PAST_A_LEASE
        world.drive.add_file(folder, "locked.csv", b"l", can_download=False)
        world.drive.update(world.child(folder, "a.csv"), content=b"a2")
        seen.append(successor("day")["status"])

    world.faults.before(on("upload", "manifests/"), be_overtaken)

    assert (world.extract("day")["status"], seen) == ("in_progress", ["failed"])
    assert world.marker("day") is None


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("scenario", "revert"), [(first_run, False), (refresh, False), (refresh, True)])
def test_a_stall_at_every_write(scenario, revert, tmp_path):
    def nth_write(point):
        numbers = itertools.count(1)
        return lambda call: (
            call.method != "GET" and "state/leases/" not in call.name and next(numbers) == point
        )

    points = (
        next(
            point
            for point in itertools.count(1)
            if not stall_at(nth_write(point), scenario, tmp_path, revert)
        )
        - 1
    )
    print(f"{scenario.__name__}: stalled at each of {points} writes; the successor's commit stood")
    assert points > 10
