"""A first backfill, against a model of Cloud Run and Pub/Sub with Terraform's numbers."""

import re
from dataclasses import dataclass
from datetime import timedelta

import pytest

from extractor.monitor.backlog import MIN_RUNS, room_for_runs
from tests.deploy.deployment import FUNCTIONS, ROOT
from tests.monitor.ticks import Monitor, commits

TICK_SECONDS = 300
INSTANCES = FUNCTIONS["extract"]["max_instances"]
SHORTEST_PAUSE, LONGEST_PAUSE, ATTEMPTS = (
    int(re.search(rf'{name} += "?(\d+)', (ROOT / "terraform/pubsub.tf").read_text())[1])
    for name in ("minimum_backoff", "maximum_backoff", "max_delivery_attempts")
)


@dataclass
class Message:
    seconds: int
    queued_at: int
    push_at: int
    refusals: int = 0


def backfill(run_seconds, room):
    """Count the dead letters. A push that finds every instance busy is a 429, and uses up an attempt."""
    folders, queued, running = list(run_seconds), [], []
    now = just_finished = dead_letters = 0
    while folders or queued:
        just_finished += sum(end <= now for end in running)
        running = [end for end in running if end > now]
        if now % TICK_SECONDS == 0:
            waits = [timedelta(seconds=now - each.queued_at) for each in queued] + [
                timedelta(0) for _ in running
            ]
            count, just_finished = room(waits, just_finished), 0
            queued += [Message(seconds, now, now) for seconds in folders[:count]]
            del folders[:count]
        for message in [each for each in queued if each.push_at <= now]:
            if len(running) < INSTANCES:
                running.append(now + message.seconds)
                queued.remove(message)
            elif message.refusals + 1 == ATTEMPTS:
                dead_letters += 1
                queued.remove(message)
            else:
                message.push_at = now + min(SHORTEST_PAUSE * 2**message.refusals, LONGEST_PAUSE)
                message.refusals += 1
        now += 30
    return dead_letters


@pytest.mark.parametrize(
    "run_seconds",
    [[30] * 400, [510] * 400, [30] * 200 + [510] * 200],
    ids=["quick", "slow", "quick, then slow"],
)
def test_hundreds_of_folders_leave_no_dead_letter_as_they_would_if_queued_at_once(run_seconds):
    assert backfill(run_seconds, room_for_runs) == 0
    assert backfill(run_seconds, lambda waits, just_finished: len(run_seconds)) > 0


@pytest.mark.slow
def test_the_monitor_queues_a_backfill_as_fast_as_it_is_worked_off(world):
    names = [f"day {number}" for number in range(MIN_RUNS + 12)]
    for name in names:
        world.folder(name, {"a.csv": b"a"})
    monitor = Monitor(world, queued=True, SETTLE_SECONDS=0)

    assert [monitor.tick()["started"] for _ in range(2)] == [MIN_RUNS, 0]
    assert monitor.tick()["counts"] == {"queued": MIN_RUNS, "settling": 12}
    monitor.deliver()
    assert monitor.tick()["started"] == 12
    monitor.deliver()
    assert [commits(world, name) for name in names] == [1] * len(names)
