"""Markers and manifests get lost or damaged. `repair` is the way on, and loses no row."""

import json

import pytest

from tests.erase.rig import Site, slip
from tests.flow.rig import Flow, csv

HISTORY = "[[dataset]]\nhistory = true"
KEEP = '[[dataset]]\non_removed = "keep"'
MARKER = "status/day/.success"


def spoil(world, execution_id, how="missing", *, has_versions=False):
    world.storage.buckets["archival"].versioned = has_versions
    name = f"manifests/day/{execution_id}.json"
    world.storage.delete("archival", name) if how == "missing" else world.storage.put("archival", name, b"{")
    return f"gs://archival/{name}"


def repair(world):
    done = world.command("repair", "day", "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "has_versions"), [("missing", True), ("damaged", True), ("damaged", False)])
def test_a_folder_goes_on_after_its_latest_manifest_is_repaired(flow, world, glob_reader, how, has_versions):
    flow.run("day", {"orders.csv": csv(1), "a/orders.csv": csv(2), "b/orders.csv": csv(3)})
    world.drive.add_sheet(flow.drive_folder("day"), "stock", {"stock": [["n"], [9]]})
    uri = spoil(world, flow.commit("day", {"orders.csv": csv(4)}), how, has_versions=has_versions)
    for reply in (flow.extract("day", refresh=True), flow.preprocess("day")):
        assert (
            reply["error"]["code"] == f"{how}_manifest"
            and "drive-extractor repair" in reply["error"]["message"]
        )

    assert repair(world)["restored" if has_versions else "rebuilt"] == [uri]

    flow.sweep()
    assert (flow.column("orders"), flow.column("stock")) == ([2, 3, 4], [9])
    world.drive.update(flow.item("day", "stock"), tabs={"stock": [["n"], [10]]})
    flow.run("day", {"orders.csv": None})
    assert (flow.column("orders"), flow.column("stock")) == ([2, 3], [10]) and flow.is_parsed("day")
    assert world.command("verify", "day").returncode == 0
    assert "are whole" in world.command("repair", "day").stdout


@pytest.mark.slow
@pytest.mark.parametrize("has_catalog", [True, False])
def test_a_folder_that_has_left_drive_is_rebuilt_without_it(flow, world, has_catalog):
    first = flow.commit("day", {"orders.csv": csv(1), "a/orders.csv": csv(2)})
    last = flow.commit("day", {"orders.csv": None if has_catalog else csv(3)})
    flow.sweep()
    before = flow.outcome()
    world.drive.delete(flow.drive_folder("day"))
    for each in (first, last):
        spoil(world, each)
    if not has_catalog:
        flow.lose("catalog/")
        assert flow.preprocess(sweep=True)["error"]["code"] == "missing_manifest"

    repair(world)

    flow.lose("")
    flow.sweep()
    assert flow.outcome() == before


@pytest.mark.slow
@pytest.mark.parametrize("lost", [[1], [1, 2], [0, 1, 2, 3]])
def test_a_history_and_the_watches_go_on_past_a_gap(world, lost):
    flow, batches = Flow(world, HISTORY), []
    for n in range(4):
        batches.append(flow.commit("day", {"orders.csv": csv(n)}))
        if n < 2:
            flow.sweep()
    for n in lost:
        spoil(world, batches[n])

    repair(world)

    flow.sweep()
    ids = sorted(row["n"] for row in flow.view_rows("orders_history"))
    assert ids == ([0, 1, 3] if 2 in lost else [0, 1, 2, 3]) and flow.column("orders") == [3]
    assert flow.preprocess("day")["status"] == "skipped"
    assert world.command("batches", "day", "--all").returncode == 0


@pytest.mark.slow
def test_a_rebuilt_manifest_brings_no_erased_file_back(world):
    site = Site(world, HISTORY)
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    site.trash("day", "orders.csv")
    site.erase("day", "orders.csv")
    spoil(world, world.marker("day").metadata["execution_id"])
    site.lose("catalog/")

    repair(world)

    site.sweep()
    assert [file["path"] for file in world.committed("day")["files"]] == ["a/orders.csv"]
    assert site.history("orders") == [1] and len(world.committed("day")["erased"]) == 1


def test_a_lost_marker_loses_no_table_and_is_put_back(flow, world):
    flow.run("day", {"orders.csv": csv(1)})
    flow.run("day", {"orders.csv": csv(2)})
    batch = world.marker("day").metadata["execution_id"]
    world.storage.delete("archival", "status/day/.success")
    flow.lose("catalog/")
    flow.run("next", {"orders.csv": csv(3)})
    assert flow.column("orders") == [2, 3]

    assert repair(world)["restored"] == ["gs://archival/status/day/.success"]
    flow.sweep()
    assert world.marker("day").metadata["execution_id"] == batch and flow.is_parsed("day")


def trash_folder(flow, name):
    flow.world.drive.update(flow.drive_folder(name), trashed=True)


@pytest.mark.parametrize("trace", ["manifest", "marker", "catalog"])
def test_a_marker_that_is_lost_with_its_manifest_rolls_nothing_back(flow, world, trace):
    archive = world.storage.buckets["archival"]
    archive.versioned = False
    flow.run("day", {"orders.csv": csv(1)})
    last = flow.commit("day", {"orders.csv": csv(2), "stock.csv": csv(3)})
    if trace == "catalog":
        flow.sweep()
    trash_folder(flow, "day")
    archive.versioned = trace == "marker"
    world.storage.delete("archival", MARKER)
    spoil(world, last, has_versions=trace == "manifest")

    repair(world)

    flow.sweep()
    assert (flow.column("orders"), flow.column("stock")) == ([2], [3])
    marker = world.marker("day").metadata
    assert (marker["execution_id"], marker["folder_id"]) == (last, flow.drive_folder("day").id)


@pytest.mark.parametrize("trace", ["marker", "second manifest", "tables"])
def test_a_folder_that_has_lost_its_marker_does_not_start_over(world, trace):
    flow = Flow(world, KEEP)
    world.storage.buckets["archival"].versioned = trace == "marker"
    flow.commit("day", {"orders.csv": csv(1), "a/orders.csv": csv(2)})
    world.drive.update(flow.item("day", "orders.csv"), trashed=True)
    if trace == "second manifest":
        flow.commit("day")
    if trace == "tables":
        flow.sweep()
    world.storage.delete("archival", MARKER)

    for reply in (flow.extract("day"), flow.extract("day", dry_run=True)):
        assert reply["error"]["code"] == "missing_marker" and "repair" in reply["error"]["message"]

    assert repair(world)["restored"] == [f"gs://archival/{MARKER}"]
    flow.run("day")
    assert flow.column("orders") == [1, 2] and flow.is_parsed("day")


def test_a_folder_of_which_only_files_and_reports_are_left_is_rebuilt_from_them(flow, world):
    world.storage.buckets["archival"].versioned = False
    flow.run("day", {"orders.csv": csv(1)})
    spoil(world, world.marker("day").metadata["execution_id"])
    world.storage.delete("archival", MARKER)
    flow.lose("catalog/")
    assert flow.extract("day")["error"]["code"] == "missing_marker"

    repair(world)

    flow.run("day")
    assert flow.column("orders") == [1] and flow.is_parsed("day")


def test_a_first_run_that_could_not_write_its_marker_needs_no_repair(flow, world):
    world.folder("day", {"orders.csv": csv(1)})
    world.faults.inject("forbidden", lambda call: call.name == MARKER and call.method == "POST")
    assert flow.extract("day")["status"] == "failed" and not world.marker("day")
    world.faults.clear()

    assert flow.extract("day")["status"] == "success"


def test_a_marker_without_metadata_is_written_anew(flow, world):
    batch = flow.commit("day", {"orders.csv": csv(1)})
    world.storage.put("archival", MARKER, b"")
    assert "repair" in flow.extract("day", refresh=True)["error"]["message"]

    assert repair(world)["restored"] == [f"gs://archival/{MARKER}"]

    assert world.marker("day").metadata["execution_id"] == batch
    flow.run("day")
    assert flow.column("orders") == [1]


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["lost marker", "lost marker and manifest", "erasure"])
def test_a_folder_that_has_left_drive_does_not_reclaim_a_moved_file(world, mishap):
    site = Site(world)
    batch = site.commit("day", {"orders.csv": csv(1), "pay.csv": slip(9)})
    site.sweep()
    world.drive.update(site.item("day", "orders.csv"), parent=world.folder("next"), content=csv(2))
    trash_folder(site, "day")
    site.run("next")

    if mishap == "erasure":
        site.erase("day", "pay.csv")
    else:
        world.storage.delete("archival", MARKER)
        if "manifest" in mishap:
            spoil(world, batch)
        repair(world)

    for lost in ("tables/", "catalog/"):
        site.lose(lost)
        site.sweep()
        assert site.column("orders") == [2]


@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_rebuilt_batch_of_a_remade_folder_keeps_what_was_left_behind(world, rules):
    flow = Flow(world, rules)
    flow.run("day", {"orders.csv": csv(1), "sales.csv": csv(2)})
    trash_folder(flow, "day")
    spoil(world, flow.commit("day", {"stock.csv": csv(3), "sales.csv": csv(4)}))

    repair(world)

    flow.run("day")
    assert [flow.column(each) for each in ("orders", "stock", "sales")] == [[1], [3], [4]]


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
def test_a_rebuilt_batch_revives_no_file_that_was_removed_long_before(world, rules):
    flow = Flow(world, rules)
    for files in ({"orders.csv": csv(1), "sales.csv": csv(2)}, {"sales.csv": None}, {"stock.csv": csv(3)}):
        flow.run("day", files)
    spoil(world, flow.commit("day", {"stock.csv": csv(4)}))

    repair(world)

    live = {file["path"] for file in world.committed("day")["files"] if file["status"] != "removed"}
    assert live == {"orders.csv", "stock.csv"}
    flow.sweep()
    assert [flow.column(each) for each in ("stock", "sales")] == [[4], [2] if rules else []]
