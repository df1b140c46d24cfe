"""Kill the process at each request of a batch in turn, after the request has had its effect."""

import itertools
import json
import subprocess
import threading

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.faults.scenarios import PAST_A_LEASE, fan_out, first_run, outcome, refresh, staged
from tests.harness import BUCKETS, COMMAND


def run_until(world, worker, settings, point):
    """Returns whether the run got as far as that request."""
    numbers, started = itertools.count(1), threading.Event()

    def kill(call):
        started.wait()
        if call.instance == "worker":
            subprocess.run(["pkill", "-KILL", "-P", str(worker.pid)], check=False)
        else:
            process.kill()

    rule = world.faults.after(lambda _: next(numbers) == point, kill)
    env = isolated_environment(world.env(**settings))
    process = subprocess.Popen(
        [COMMAND, "extract", "day", "--refresh"],
        env=env,
        cwd=world.directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    started.set()
    process.wait(120)
    world.faults.clear()
    return bool(rule.fired)


def require_whole_commit(world, earlier_marker):
    if not (marker := world.marker("day")):
        return
    if not earlier_marker or marker.generation != earlier_marker.generation:
        world.committed("day")
        return
    # In the middle of a swap, the earlier batch's files are whole in their old or their new version,
    # and the archive still has the old bytes.
    name = f"manifests/day/{marker.metadata['execution_id']}.json"
    archived = {world.storage.get("archival", each).md5 for each in world.storage.names("archival")}
    in_drive = {b"a2", b"g2", b"s2"}
    for file in json.loads(world.storage.read("archival", name))["files"]:
        assert file["md5"] in archived
        for bucket in BUCKETS:
            path = f"raw/day/{file['path']}"
            assert (
                world.storage.get(bucket, path).md5 == file["md5"]
                or world.storage.read(bucket, path) in in_drive
            )


def crash_at(points, scenario, directory):
    with staged(scenario, directory) as (world, _, _, settings):
        assert world.extract("day", refresh=True, **settings)["status"] == "success"
        clean = outcome(world)
    for count, point in enumerate(points):
        with staged(scenario, directory) as (world, _, worker, settings):
            earlier_marker = world.marker("day")
            if not run_until(world, worker, settings, point):
                return count
            require_whole_commit(world, earlier_marker)
            world.storage.clock_offset += PAST_A_LEASE
            # A second retry is for the dead run's last requests, or its workers, landing during the first.
            assert any(world.extract("day", refresh=True, **settings)["http"] == 200 for _ in range(2)), point
            assert outcome(world) == clean, point
    return len(points)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [first_run, refresh])
def test_a_crash_at_some_requests(scenario, tmp_path):
    assert crash_at(range(18, 100, 7), scenario, tmp_path) >= 3


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("scenario", [first_run, refresh, fan_out])
def test_a_crash_at_every_request(scenario, tmp_path):
    points = crash_at(range(1, 500), scenario, tmp_path)
    print(f"{scenario.__name__}: killed at each of {points} requests; every retry equals a clean run")
    assert 30 < points < 499
