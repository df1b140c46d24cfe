"""`accept` and its undoing, cut off at each request. Quick cases sample those marked `soak`."""

import itertools
import subprocess

import pytest

from extractor.sandbox.functions import isolated_environment
from tests.flow.rig import Flow
from tests.gate.crashes import Buckets
from tests.gate.sales import numbers, rebuilt, sales
from tests.harness import COMMAND


class Interruptions:
    """A decision that swaps a correction and the version before it, or swaps them back."""

    def __init__(self, world, glob_reader, *options):
        self.world, self.glob_reader = world, glob_reader
        self.arguments = ["accept", "march", "sales.csv", *options]
        flow = self.flow = Flow(world)
        flow.run("march", {"sales.csv": sales(1), "sales 2026-04.csv": sales(100)})
        flow.run("march", {"sales.csv": sales(50, 2)})
        if options:
            flow.decide("accept", "march", "sales.csv")
        self.start, self.before, self.decisions = Buckets(world), flow.outcome(), self.count_decisions()
        flow.decide(*self.arguments)
        assert flow.column("sales") == (numbers(1) if options else [50, 51]) + numbers(100)
        self.after = flow.outcome()

    def count_decisions(self):
        return len(self.world.storage.names("archival", "decisions/"))

    def fail(self, is_its_turn):
        """From that request on, none gets through."""
        turns = []
        rule = self.flow.faults.inject(
            "503", lambda call: turns.append(is_its_turn(call)) or any(turns), None
        )
        done = self.world.command(*self.arguments, RETRY_SECONDS=0)
        assert "Traceback" not in done.stderr
        assert done.returncode == 1 or self.flow.outcome() == self.after
        return rule.fired

    def kill(self, is_its_turn):
        """The process dies once that request has taken effect, before the reply."""
        rule = self.flow.faults.after(is_its_turn, lambda _: process.kill())
        env, directory = isolated_environment(self.world.env()), self.world.directory
        process = subprocess.Popen(
            [COMMAND, *self.arguments], env=env, cwd=directory, stdout=subprocess.DEVNULL
        )
        process.wait()
        return rule.fired

    def at(self, how, number):
        """Whether there was such a request. A decision that is recorded takes effect, and no other does."""
        flow, counter = self.flow, itertools.count(1)
        self.start.put_back()
        self.glob_reader.start_again()
        is_cut_off = getattr(self, how)(lambda _: next(counter) == number)
        flow.faults.clear()
        assert flow.outcome()["views"] in (self.before["views"], self.after["views"])
        is_recorded = self.count_decisions() > self.decisions

        crashed = Buckets(self.world)
        flow.lose("")
        flow.sweep()
        assert flow.outcome() == (self.after if is_recorded else self.before), f"rebuild, request {number}"
        crashed.put_back()
        self.glob_reader.start_again()

        again = self.world.command(*self.arguments)
        assert again.returncode == 0 or (is_recorded and "no `accept` to undo" in again.stderr), again.stderr
        assert flow.outcome() == self.after, f"request {number}"
        assert self.count_decisions() == self.decisions + 1
        rebuilt(flow)
        return is_cut_off


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "options", "numbers"), [("kill", [], [20]), ("fail", [], [8]), ("fail", ["--undo"], [14, 30])]
)
def test_a_decision_is_cut_off_at_some_requests(world, glob_reader, how, options, numbers):
    interruptions = Interruptions(world, glob_reader, *options)
    assert all(interruptions.at(how, number) for number in numbers)


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("how", ["kill", "fail"])
@pytest.mark.parametrize("options", [[], ["--undo"]], ids=["accept", "undo"])
def test_a_decision_is_cut_off_at_every_request(world, glob_reader, how, options):
    interruptions = Interruptions(world, glob_reader, *options)
    points = next(number for number in itertools.count(1) if not interruptions.at(how, number)) - 1
    print(f"{how}, {options}: cut off at each of {points} requests; a retry and a rebuild agreed each time")
    assert points > 8
