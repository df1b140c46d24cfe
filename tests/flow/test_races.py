"""Deliveries that overlap or come late. A hook holds one run at a request while others go by."""

import itertools
from decimal import Decimal

import pytest

from extractor.flow.run import start_publisher
from extractor.publish.survey import Survey
from extractor.store.jobs import Result
from tests.flow.rig import Flow, csv, notification, sheet
from tests.harness import on
from tests.unwrap.wrapping import zipped
from tests.warehouse.rig import connect


def at_request(flow, number, action):
    """Hold the storage request of this number, counted from now, while `action` runs."""
    counter = itertools.count(1)
    return flow.faults.before(
        lambda call: call.service == "storage" and next(counter) == number, lambda _: action()
    )


def at_each_request(flow, glob_reader, stalled, meanwhile, expected):
    """From one state again and again: stall a run at each request in turn, and let another overtake it."""
    storage, start = flow.storage, dict(flow.storage.buckets["pipeline"].objects)
    marker = flow.world.marker("day")
    for number in itertools.count(1):
        hook = at_request(flow, number, meanwhile)
        stalled()
        flow.faults.clear()
        if not hook.fired:
            break
        assert flow.outcome() == expected(), f"request {number}"
        flow.lose("")
        for stored in (*start.values(), marker):
            storage.restore(stored)
        glob_reader.start_again()
    assert number > 12


@pytest.mark.slow
@pytest.mark.parametrize("topic", [True, False], ids=["deployed", "in one process"])
def test_a_run_that_stalls_at_any_request_cannot_spoil_its_successor(world, glob_reader, topic):
    """The stalled run widens a column and brings a table, and its successor undoes both."""
    flow = Flow(world, rules := "[[dataset]]\nhold_if = []")
    flow.run("before", {"orders.csv": csv(1)})
    flow.commit("day", {"all.zip": zipped(("orders.csv", csv(2, 2.5)), ("gone.csv", csv(1)))})
    earlier, jobs = world.marker("day"), flow.queue("day")
    flow.commit("day", {"all.zip": zipped(("orders.csv", csv(2, 3)))})
    later = world.marker("day")
    start = dict(world.storage.buckets["pipeline"].objects)
    flow.deliver(*flow.queue("day"))
    expected = flow.outcome()
    flow.lose("")
    for stored in (*start.values(), earlier):
        world.storage.restore(stored)
    glob_reader.start_again()
    alone = Flow(world, rules, PARSE_TOPIC=None)

    def overtake():
        world.storage.restore(later)
        assert alone.preprocess.post(json=notification("day"))["parsed"]

    stalled = (lambda: flow.deliver(*jobs)) if topic else (lambda: alone.preprocess("day"))
    at_each_request(flow, glob_reader, stalled, overtake, lambda: expected)


@pytest.mark.slow
def test_a_twin_delivery_at_any_request_doubles_nothing(flow, glob_reader):
    flow.run("before", {"orders.csv": csv(1)})
    flow.commit("day", {"a/orders.csv": csv(2), "b/orders.csv": csv(3)})
    jobs = flow.queue("day")

    def expected():
        assert flow.column("orders") == [1, 2, 3] and flow.is_parsed("day")
        return flow.outcome()

    at_each_request(flow, glob_reader, lambda: flow.deliver(*jobs), lambda: flow.deliver(*jobs), expected)


@pytest.mark.slow
def test_another_folder_s_widening_at_any_request(flow, glob_reader):
    flow.run("before", {"orders.csv": csv(1)})
    flow.commit("day", {"orders.csv": csv(2)})
    flow.commit("wide", {"orders.csv": csv(19.99, extra="x")})
    narrow, wide = flow.queue("day"), flow.queue("wide")

    def expected():
        assert flow.column("orders") == [1, 2, Decimal("19.99")] and flow.outcome()["unparsed"] == []
        return flow.outcome()

    at_each_request(flow, glob_reader, lambda: flow.deliver(*narrow), lambda: flow.deliver(*wide), expected)


@pytest.mark.slow
def test_a_late_job_never_puts_older_rows_over_newer(flow):
    flow.commit("day", {"a.csv": csv(1), "c.csv": csv(1)})
    old = flow.queue("day")
    flow.run("day", {"a.csv": csv(2)})
    flow.deliver(*old)
    assert [flow.column(name) for name in "ac"] == [[2], [1]] and flow.is_parsed("day")


def test_an_earlier_batch_s_result_counts_for_the_current_one(flow, world):
    flow.commit("day", {"a.csv": csv(1)})
    old = flow.queue("day")
    flow.commit("day", {"b.csv": csv(2)})
    world.box.requests.clear()
    flow.deliver(*old)
    reads = [call.name for call in world.box.requests if on("read", "raw/")(call)]
    assert flow.is_parsed("day") and reads == ["raw/day/a.csv", "raw/day/b.csv"]


def test_a_dataset_that_waits_for_a_second_reading_holds_up_no_other(flow, glob_reader):
    flow.run("monday", {"orders.csv": csv(1)})
    flow.commit("tuesday", {"orders.csv": csv(1.5)})
    flow.parse.post(json=flow.queue("tuesday")[0].envelope())
    second_reading = flow.take_messages()
    flow.run("wednesday", {"stock.csv": csv(1)})
    assert flow.is_parsed("wednesday") and not flow.is_parsed("tuesday") and flow.column("orders") == [1]
    flow.deliver(*second_reading)
    assert flow.column("orders") == [1, Decimal("1.5")] and flow.is_parsed("tuesday")


@pytest.mark.slow
def test_members_of_one_archive_agree_on_their_types(flow, glob_reader):
    members = [(f"{n}/orders.csv", csv(n)) for n in range(20)] + [("orders.csv", csv(0.5, extra="x"))]
    flow.run("day", {"all.zip": zipped(*members)})
    assert flow.column("orders") == sorted([Decimal("0.5"), *range(20)])


def test_a_file_that_is_held_in_one_dataset_still_counts_in_another(flow):
    flow.run("monday", {"a/orders.csv": csv(1), "b/orders.csv": csv(2)})
    flow.run("tuesday", {"all.zip": zipped(("orders.csv", csv("TBD")), ("stock.csv", sheet("n,m", "1,2")))})
    assert flow.report("tuesday", "all.zip")["error"]["message"].startswith("orders.csv: Column n")
    assert flow.column("stock") == [1] and flow.column("orders") == [1, 2]


@pytest.mark.slow
def test_a_customer_managed_key_changes_nothing(flow, world, glob_reader):
    world.storage.customer_managed_key = True
    flow.run("monday", {"a/orders.csv": csv(1), "b/orders.csv": csv(2)})
    flow.run("tuesday", {"orders.csv": csv(19.99)})
    for number in range(20):
        flow.commit(f"day{number}", {"scan.pdf": b"%PDF"})
    flow.sweep()
    flow.sweep()  # It notes, for the alerts, that no reader knows the scans.
    world.storage.history.clear()
    flow.sweep()
    assert flow.column("orders") == [1, 2, Decimal("19.99")] and world.storage.history == []


@pytest.mark.slow
def test_folders_can_look_for_their_results_while_other_folders_add_theirs(flow, world):
    """The results of a big round take so long to look through that other threads get a turn meanwhile."""
    folders = [f"day {number}" for number in range(8)]
    for number, folder in enumerate(folders):
        flow.commit(folder, {"orders.csv": csv(number)})
    assert flow.preprocess(sweep=True)["queued"] == len(folders)
    flow.deliver(*flow.take_messages()[1:])
    publisher = start_publisher(connect(world.env(**flow.settings)), Survey.read_all_markers)
    publisher.survey.results |= dict.fromkeys((f"work/other/{number}" for number in range(300_000)), Result())

    assert [*publisher.plan().tasks] == folders[:1]
