"""How often a lease is written, and whose clock ends it."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.faults.scenarios import PAST_A_LEASE
from tests.harness import on

LEASE = "state/leases/day"
DEAD_RUN = {"execution_id": "dead", "folder_id": "its-folder", "started_at": "2026-01-01T00:00:00+00:00"}
DAY = 86_400


def test_a_batch_and_a_correction_each_write_the_lease_once(world):
    folder = world.folder("day", {"a.csv": b"a1"})
    world.storage.one_write_per_second = True
    assert world.extract("day")["status"] == "success"
    world.storage.clock_offset += 60
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    assert world.extract("day", refresh=True)["status"] == "success"

    assert [call.name for call in world.calls("upload")].count(LEASE) == 2
    assert 429 not in {call.status for call in world.calls()}


@pytest.mark.parametrize("server_ahead", [-DAY, 0, DAY])
def test_a_lease_lasts_its_length_whatever_the_runs_clocks_say(world, server_ahead):
    world.folder("day", {"a.csv": b"a"})
    world.storage.clock_offset = server_ahead
    rival, seen = world.function("extract"), []

    def stall(_):
        for seconds in (60, PAST_A_LEASE - 60):
            world.storage.clock_offset += seconds
            seen.append(rival("day")["status"])

    world.faults.before(on("download"), stall)

    assert (world.extract("day")["status"], seen) == ("in_progress", ["in_progress", "success"])


def test_a_lease_of_format_version_1_ends_at_the_time_that_it_names(world):
    world.folder("day", {"a.csv": b"a"})
    expires_at = datetime.now(UTC) + timedelta(seconds=600)
    world.storage.put("pipeline", LEASE, b"", DEAD_RUN | {"expires_at": expires_at.isoformat()})

    world.storage.clock_offset = 300
    assert world.extract("day")["status"] == "in_progress"
    world.storage.clock_offset = 602
    assert world.extract("day")["status"] == "success"


def test_the_heartbeat_keeps_a_slow_runs_lease(world):
    world.folder("day", {"a.csv": b"a"})
    rival, seen, renewed = world.function("extract"), [], threading.Event()

    def outlast_the_lease(_):
        with world.storage.lock:
            world.storage.clock_offset += DAY
            world.storage.observers.append(lambda _, stored: stored.name == LEASE and renewed.set())
        assert renewed.wait(30)
        world.storage.clock_offset -= 60  # So that the rival is in time, however slow the machine.
        seen.append(rival("day")["status"])

    world.faults.before(on("download"), outlast_the_lease)

    assert (world.extract("day", LEASE_SECONDS=1)["status"], seen) == ("success", ["in_progress"])


def test_a_run_that_was_replaced_touches_nothing_committed(world):
    folder = world.folder("day", {"a.csv": b"a1"})
    world.extract("day")
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    successor = DEAD_RUN | {"seconds": "120"}
    world.faults.before(on("download"), lambda _: world.storage.put("pipeline", LEASE, b"", successor))

    assert world.extract("day", refresh=True)["error"]["code"] == "lease_lost"
    assert world.mirrored("day") == {"a.csv": b"a1"}
    assert world.storage.get("pipeline", LEASE).metadata == successor
