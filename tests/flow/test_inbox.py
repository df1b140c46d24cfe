"""Folders that people clear out, and files that take the place of others."""

import pytest

from tests.flow.rig import Flow, csv
from tests.flow.test_folders import KEEP, batches_of, check_made_from_the_archive


def deliver(flow, name, content, *, pause=False):
    """Clear the inbox and upload one file. With `pause`, it is mirrored while it is empty."""
    folder = flow.drive_folder("inbox")
    for item in folder.children.values() if folder else ():
        flow.world.drive.update(item, trashed=True)
    if folder and pause:
        flow.run("inbox")
    flow.run("inbox", {name: content})


@pytest.mark.slow
@pytest.mark.parametrize("pause", [False, True])
def test_an_inbox_that_reuses_one_name_keeps_every_day(world, glob_reader, pause):
    flow = Flow(world, KEEP)
    for day in (1, 2, 3):
        deliver(flow, "orders.csv", csv(day), pause=pause)
        assert flow.column("orders") == [*range(1, day + 1)]
    assert {row["_path"] for row in flow.rows("orders")} == {"orders.csv"} and flow.is_parsed("inbox")
    check_made_from_the_archive(flow)
    deliver(flow, "orders.csv", csv(4), pause=pause)
    assert flow.column("orders") == [1, 2, 3, 4]
    assert world.command("batches", "inbox").stdout.count("orders.csv (removed in Drive)") == 3


@pytest.mark.slow
def test_a_rule_that_comes_later_brings_every_day_back(flow, world):
    for day in range(20):
        deliver(flow, "orders.csv", csv(day))
    assert flow.column("orders") == [19]
    flow = Flow(world, KEEP)
    flow.sweep()
    assert flow.column("orders") == [*range(20)]


@pytest.mark.slow
def test_days_that_the_tables_have_missed_are_kept_too(world):
    flow = Flow(world, KEEP)
    flow.run("inbox", {"orders.csv": csv(1)})
    for files in ({"orders.csv": None}, {"orders.csv": csv(2)}, {"orders.csv": None}, {"orders.csv": csv(3)}):
        flow.commit("inbox", files)
    flow.sweep()
    assert flow.column("orders") == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("days_between", [0, 2])
def test_an_upload_with_a_date_in_its_name_replaces_the_kept_file_for_good(world, days_between):
    flow, name = Flow(world, KEEP), "orders 2026-03-01.csv"
    deliver(flow, name, csv(1))
    others = [*range(10, 10 + days_between)]
    for day in others:
        deliver(flow, f"orders 2026-03-{day}.csv", csv(day))
    deliver(flow, name, csv(2))
    assert flow.column("orders") == [2, *others]
    world.drive.update(flow.item("inbox", name), name="orders 2026-03-02.csv")
    flow.run("inbox")
    assert flow.column("orders") == [2, *others]
    check_made_from_the_archive(flow)


def test_a_copy_that_was_cleared_away_does_not_outlive_a_correction(world):
    flow = Flow(world, KEEP)
    flow.run("inbox", {"orders 2026-03-01.csv": csv(1), "orders 2026-03-01 (1).csv": csv(1)})
    deliver(flow, "orders 2026-03-01.csv", csv(2), pause=True)
    assert flow.column("orders") == [2]
    check_made_from_the_archive(flow)


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_file_that_is_alive_elsewhere_is_not_replaced(world, rules):
    flow = Flow(world, rules)
    flow.run("inbox", {"orders.csv": csv(1)})
    world.drive.update(flow.item("inbox", "orders.csv"), parent=world.folder("done"))
    flow.run("inbox", {"orders.csv": csv(2)})
    flow.run("done")
    assert batches_of(flow, "orders") == [("done", 1), ("inbox", 2)]
    check_made_from_the_archive(flow)


def test_a_file_that_is_hidden_gives_way_to_an_upload_of_its_old_name(flow, world):
    flow.run("inbox", {"orders.csv": csv(1)})
    world.drive.update(flow.item("inbox", "orders.csv"), name=".orders.csv")
    flow.run("inbox", {"orders.csv": csv(1, 2)})
    assert flow.column("orders") == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_manifest_and_the_reading_of_manifests_do_not_grow_with_the_days(world, rules):
    flow, costs = Flow(world, rules), []
    for day in range(10, 22):
        world.box.requests.clear()
        deliver(flow, f"orders 2026-03-{day}.csv", csv(day))
        batch = world.marker("inbox").metadata["execution_id"]
        size = len(world.storage.read("archival", f"manifests/inbox/{batch}.json"))
        costs.append((size, sum(call.name.startswith("manifests/") for call in world.box.requests)))
    assert costs[-1] == pytest.approx(costs[2], rel=0.02)
