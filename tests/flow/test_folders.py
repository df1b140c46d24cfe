"""People trash whole folders, make them again, and take files out of them."""

import pytest

from extractor.mirror.repair import repair
from tests.flow.rig import Flow, csv
from tests.warehouse.rig import connect

KEEP = '[[dataset]]\non_removed = "keep"'


def trash(flow, name):
    return flow.world.drive.update(flow.drive_folder(name), trashed=True)


def catch_up(flow, by="monitor"):
    if by == "monitor":
        flow.world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
    else:
        for folder in (each for each in flow.world.drive.parent.children.values() if not each.trashed):
            flow.extract(folder.name, refresh=True)
    flow.sweep()


def batches_of(flow, dataset):
    return sorted((row["batch"], row["n"]) for row in flow.rows(dataset))


def check_made_from_the_archive(flow):
    before = flow.outcome()
    flow.lose("")
    flow.sweep()
    assert flow.outcome() == before


@pytest.mark.slow
def test_a_folder_that_is_made_again_keeps_the_rows_of_the_files_that_it_lacks(flow, world, glob_reader):
    flow.run("day", {"orders.csv": csv(1), "eu/orders.csv": csv(2), "stock.csv": csv(3)})
    flow.run("day", {"stock.csv": None})
    trash(flow, "day")
    flow.run("day", {"orders.csv": csv(4)})
    assert (flow.column("orders"), flow.column("stock")) == ([2, 4], []) and flow.is_parsed("day")
    assert "made again without it" in flow.report("day", "eu/orders.csv")["notes"][0]

    assert flow.extract("day", refresh=True)["status"] == "skipped"
    flow.run("day", {"orders.csv": None})
    trash(flow, "day")
    flow.run("day", {"returns.csv": csv(5)})
    assert flow.column("orders") == [2]
    check_made_from_the_archive(flow)


@pytest.mark.parametrize("is_late", [False, True])
def test_a_file_that_is_sent_again_with_its_folder_counts_once(flow, glob_reader, is_late):
    flow.run("day", {"orders.csv": csv(1)})
    trash(flow, "day")
    if is_late:
        flow.run("day", {"stock.csv": csv(9)})
    flow.run("day", {"orders.csv": csv(1, 2)})
    assert flow.column("orders") == [1, 2]
    flow.run("day", {"orders.csv": None})
    assert flow.column("orders") == []


def test_no_rule_keeps_the_rows_of_a_file_that_was_sent_again(world):
    flow = Flow(world, KEEP)
    flow.run("day", {"orders.csv": csv(1)})
    trash(flow, "day")
    flow.run("day", {"orders.csv": csv(1, 2)})
    assert flow.column("orders") == [1, 2]

    world.storage.buckets["archival"].versioned = False
    world.storage.put("archival", f"manifests/day/{world.marker('day').metadata['execution_id']}.json", b"{")
    assert repair(connect(world.env()), "day").rebuilt
    flow.run("day", {"orders.csv": None})
    assert flow.column("orders") == [1, 2]
    check_made_from_the_archive(flow)


@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_file_that_is_sent_again_replaces_the_old_ones_copies_too(world, rules):
    flow = Flow(world, rules)
    flow.run("day", {"orders.csv": csv(1, 9), "orders (1).csv": csv(1, 9)})
    trash(flow, "day")
    flow.run("day", {"orders.csv": csv(1, 2)})
    assert flow.column("orders") == [1, 2]


@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_mistyped_file_replaces_the_old_one_once_it_is_renamed(world, rules):
    flow = Flow(world, rules)
    flow.run("day", {"orders.csv": csv(1)})
    trash(flow, "day")
    flow.run("day", {"ordres.csv": csv(1, 2)})
    world.drive.update(flow.item("day", "ordres.csv"), name="orders.csv")
    flow.run("day")
    assert flow.column("orders") == [1, 2]

    trash(flow, "day")
    flow.run("day", {"orders.csv": csv(1, 2, 3)})
    assert flow.column("orders") == [1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("orders.north.csv", "orders.south.csv"),
        ("Budget (2024).csv", "Budget (2026).csv"),
        ("orders.csv", "orders (1).csv"),
        ("orders.csv", "Orders.csv"),
        ("orders.csv", "orders.tsv"),
    ],
)
def test_a_new_file_replaces_no_old_one_that_is_only_named_like_it(flow, old, new):
    flow.run("day", {old: csv(1)})
    trash(flow, "day")
    flow.run("day", {new: csv(2)})
    rows = [row for name in flow.outcome()["parsed"] for row in flow.rows(name)]
    assert [row["n"] for row in rows if row["_path"] == old] == [1]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["extract", "monitor"])
def test_a_later_folder_replaces_no_row_of_one_that_was_filed_away(flow, world, by):
    old = world.folder("jan", {"orders.csv": csv(1)})
    catch_up(flow, by)
    world.drive.update(old, parent=world.drive.root)
    catch_up(flow, by)
    world.folder("jan", {"orders.csv": csv(2)})
    catch_up(flow, by)
    assert 1 in flow.column("orders")
    flow.run("jan", {"orders.csv": None})
    assert flow.column("orders") == [1]
    check_made_from_the_archive(flow)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["extract", "monitor"])
def test_a_folder_that_is_trashed_inside_another_and_put_back_has_its_rows_again(flow, world, by):
    jan, older = world.folder("jan", {"orders.csv": csv(1)}), world.folder("older", {"stock.csv": csv(2)})
    catch_up(flow, by)
    for change, expected in (
        ({"parent": older}, [("older", 1)]),
        ({"trashed": True}, []),
        ({"trashed": False, "parent": world.drive.parent}, [("jan", 1)]),
        ({"parent": world.drive.root}, [("jan", 1)]),
    ):
        world.drive.update(jan, **change)
        catch_up(flow, by)
        assert batches_of(flow, "orders") == expected
        check_made_from_the_archive(flow)


@pytest.mark.slow
def test_a_file_that_came_back_unnoticed_keeps_its_rows_when_its_folder_leaves(flow, world):
    jan, other = world.folder("jan", {"orders.csv": csv(1)}), world.folder("other")
    catch_up(flow)
    file = world.drive.update(flow.item("jan", "orders.csv"), parent=other)
    flow.run("other")
    flow.run("other", {"orders.csv": None})
    world.drive.update(file, trashed=False, parent=jan)
    for _ in range(2):
        catch_up(flow)
        assert batches_of(flow, "orders") == [("jan", 1)]
        world.drive.update(jan, parent=world.drive.root)


@pytest.mark.slow
def test_the_old_folder_can_be_restored_under_another_name(flow, world, glob_reader):
    flow.run("day", {"orders.csv": csv(1)})
    old = trash(flow, "day")
    flow.run("day", {"stock.csv": csv(2)})
    world.drive.update(old, trashed=False, name="old day")
    flow.run("old day")
    flow.run("day", {"stock.csv": csv(3)})
    assert [row["batch"] for row in flow.rows("orders")] == ["old day"]
    flow.run("old day", {"orders.csv": None})
    assert flow.rows("orders") == []


def test_the_old_folder_can_be_restored_in_place_of_the_new(flow, world):
    flow.run("day", {"orders.csv": csv(1), "stock.csv": csv(2)})
    stock, old = flow.item("day", "stock.csv"), trash(flow, "day")
    flow.run("day", {"returns.csv": csv(3)})
    trash(flow, "day")
    world.drive.update(old, trashed=False)
    world.drive.update(stock, trashed=True)
    flow.run("day")
    assert [flow.column(name) for name in ("orders", "stock", "returns")] == [[1], [], [3]]
    assert flow.report("day", "orders.csv")["notes"] == []


def test_a_file_that_was_saved_from_the_old_folder_counts_where_it_is(flow, world, glob_reader):
    flow.run("day", {"orders.csv": csv(1)})
    world.drive.update(flow.item("day", "orders.csv"), parent=world.folder("other"))
    trash(flow, "day")
    flow.run("other")
    flow.run("day", {"stock.csv": csv(2)})
    assert [row["batch"] for row in flow.rows("orders")] == ["other"]


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
@pytest.mark.parametrize("is_trashed_first", [True, False])
def test_a_file_that_leaves_the_parent_does_not_come_back_from_a_trashed_folder(
    world, rules, is_trashed_first
):
    flow = Flow(world, rules)
    flow.run("old", {"orders.csv": csv(1)})
    file = world.drive.update(flow.item("old", "orders.csv"), parent=world.folder("new"), content=csv(2))
    if is_trashed_first:
        trash(flow, "old")
    flow.run("new")
    world.drive.update(file, parent=world.drive.root)
    flow.run("new")
    if not is_trashed_first:
        trash(flow, "old")
    catch_up(flow)
    assert flow.column("orders") == ([2] if rules else [])
    check_made_from_the_archive(flow)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["extract", "monitor"])
def test_such_a_file_counts_again_once_it_is_back_in_its_restored_folder(flow, world, by):
    world.folder("old", {"orders.csv": csv(1)})
    catch_up(flow, by)
    file, new = flow.item("old", "orders.csv"), world.folder("new")
    for _ in range(2):
        old = trash(flow, "old")
        for parent in (new, world.drive.root):
            world.drive.update(file, parent=parent)
            catch_up(flow, by)
        assert flow.rows("orders") == []

        world.drive.update(file, parent=world.drive.update(old, trashed=False))
        catch_up(flow, by)
        assert [row["batch"] for row in flow.rows("orders")] == ["old"]
    assert flow.extract("old", refresh=True)["status"] == "skipped"


@pytest.mark.parametrize("by", ["extract", "monitor"])
def test_a_sheet_that_has_come_back_starts_no_further_batch(flow, world, by):
    folder = world.folder("day", {"orders.csv": csv(1)})
    stock = world.drive.add_sheet(folder, "stock", {"stock": [["n"], [9]]})
    flow.run("day")
    for parent in (world.drive.root, folder):
        world.drive.update(stock, parent=parent)
        flow.run("day")
    batch = world.marker("day").metadata["execution_id"]

    for _ in range(2):
        if by == "monitor":
            world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
        else:
            flow.extract("day", refresh=True)
        world.drive.update(stock, shared=True)
    assert (world.marker("day").metadata["execution_id"], flow.column("stock")) == (batch, [9])
