"""People trash whole folders, make them again, and take files out of them."""

import pytest

from extractor.config.formats import MIME_TYPES
from extractor.mirror.repair import repair
from tests.flow.rig import Flow, csv
from tests.unwrap.wrapping import zipped
from tests.warehouse.rig import connect

KEEP = '[[dataset]]\non_removed = "keep"'


def trash(flow, name):
    return flow.world.drive.update(flow.drive_folder(name), trashed=True)


def check_made_from_the_archive(flow):
    before = flow.outcome()
    flow.lose("")
    flow.sweep()
    assert flow.outcome() == before


@pytest.mark.parametrize("way", ["trashed", "deleted"])
def test_a_folder_that_is_made_again_keeps_the_rows_of_the_files_that_it_lacks(flow, world, glob_reader, way):
    flow.run("day", {"orders.csv": csv(1), "eu/orders.csv": csv(2), "stock.csv": csv(3)})
    flow.run("day", {"stock.csv": None})
    trash(flow, "day") if way == "trashed" else world.drive.delete(flow.drive_folder("day"))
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
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("orders.csv", csv(1, 2)),
        ("Orders (1).csv", csv(1, 2)),
        ("orders.zip", zipped(("orders.csv", csv(1, 2)))),
    ],
    ids=["its name", "a copy mark", "another extension"],
)
def test_a_file_that_is_sent_again_with_its_folder_counts_once(flow, glob_reader, name, content, is_late):
    flow.run("day", {"orders.csv": csv(1)})
    trash(flow, "day")
    if is_late:
        flow.run("day", {"stock.csv": csv(9)})
    flow.run("day", {name: content})
    assert flow.column("orders") == [1, 2]
    flow.run("day", {name: None})
    assert flow.column("orders") == []


@pytest.mark.parametrize("name", ["orders (1).csv", "orders.zip"])
def test_no_rule_keeps_the_rows_of_a_file_that_was_sent_again(world, name):
    flow = Flow(world, KEEP)
    flow.run("day", {"orders.csv": csv(1)})
    trash(flow, "day")
    flow.run("day", {name: zipped(("orders.csv", csv(1, 2))) if name == "orders.zip" else csv(1, 2)})
    assert flow.column("orders") == [1, 2]

    world.storage.buckets["archival"].versioned = False
    world.storage.put("archival", f"manifests/day/{world.marker('day').metadata['execution_id']}.json", b"{")
    assert repair(connect(world.env()), "day").rebuilt
    flow.run("day", {name: None})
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
        ("orders.csv", "orders.pdf"),
        ("orders.csv", "orders.pdf.zip"),
        ("orders.csv", "orders.log"),
        ("orders.csv", "orders"),
    ],
)
def test_a_new_file_replaces_no_old_one_that_only_begins_like_it(flow, old, new):
    flow.run("day", {old: csv(1)})
    trash(flow, "day")
    flow.commit("day", {new: csv(2)})
    assert {file["status"] for file in flow.world.committed("day")["files"]} == {"unchanged", "new"}


def test_a_sheet_replaces_a_table_of_its_name_and_a_doc_does_not(flow, world):
    flow.run("day", {"orders.csv": csv(1), "stock.csv": csv(2)})
    trash(flow, "day")
    folder = world.folder("day")
    world.drive.add_sheet(folder, "orders", {"orders": [["n"], [3]]})
    world.drive.add_native(folder, "stock", "document", exports={MIME_TYPES["docx"]: b"A letter"})
    flow.run("day")
    assert (flow.column("orders"), flow.column("stock")) == ([3], [2])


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
    assert flow.column("orders") == ([2] if rules else [])
    check_made_from_the_archive(flow)


@pytest.mark.parametrize("by", ["extract", "monitor"])
def test_such_a_file_counts_again_once_it_is_back_in_its_restored_folder(flow, world, by):
    def catch_up():
        if by == "monitor":
            world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
        else:
            for folder in (each for each in world.drive.parent.children.values() if not each.trashed):
                flow.commit(folder.name)
        flow.sweep()

    world.folder("old", {"orders.csv": csv(1)})
    catch_up()
    file, new = flow.item("old", "orders.csv"), world.folder("new")
    for _ in range(2):
        old = trash(flow, "old")
        for parent in (new, world.drive.root):
            world.drive.update(file, parent=parent)
            catch_up()
        assert flow.rows("orders") == []

        world.drive.update(file, parent=world.drive.update(old, trashed=False))
        catch_up()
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
