"""A file that moves to another child folder, or comes back, is judged against its last admitted version."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from extractor.store.catalog import Catalog
from tests.erase.rig import Site
from tests.flow.rig import Flow, csv, sheet
from tests.gate.sales import SALES, numbers, rebuilt, sales
from tests.unwrap.wrapping import zipped
from tests.warehouse.rig import connect

pytestmark = pytest.mark.slow

WHOLE, CUT = sales(0, 40), sales(0, 1)
HELD = {"sales.csv": ["shrinks"]}


@pytest.fixture
def published(world):
    flow = Flow(world, SALES)
    flow.run("old", {"sales.csv": WHOLE})
    flow.run("new", {"notes.csv": csv(1)})
    return flow


def move(flow, source, target, name="sales.csv", **changes):
    return flow.world.drive.update(flow.item(source, name), parent=flow.drive_folder(target), **changes)


def valid_rows(flow):
    return [each["rows"] for each in flow.view("sales_history")["sources"] if not each["valid_to"]]


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
@pytest.mark.parametrize("is_held_already", [True, False])
def test_a_short_version_stays_held_and_keeps_its_stale_rows(published, order, is_held_already):
    if is_held_already:
        published.run("old", {"sales.csv": CUT})
    move(published, "old", "new", content=CUT)
    for folder in order:
        published.run(folder)
    assert (published.holds("new"), published.column("sales")) == (HELD, numbers(0, 40))
    rebuilt(published)
    published.decide("accept", "new")
    assert published.column("sales") == [0]
    rebuilt(published)


def test_a_rebuild_between_the_two_batches_forgets_nothing(published):
    move(published, "old", "new", content=CUT)
    published.run("old")
    for _ in range(2):
        rebuilt(published)
    published.run("new")
    assert (published.holds("new"), published.column("sales")) == (HELD, numbers(0, 40))


def test_a_held_file_that_is_moved_back_before_its_folder_has_missed_it_stays_held(published):
    published.run("old", {"sales.csv": CUT})
    for source, target in (("old", "new"), ("new", "old")):
        move(published, source, target)
        published.run("new")
        assert (published.holds(target), published.column("sales")) == (HELD, numbers(0, 40))


def test_a_zip_is_judged_as_a_whole_though_a_rule_kept_one_member_meanwhile(world):
    flow = Flow(world, '[[dataset]]\npattern = "orders*"\non_removed = "keep"')
    flow.run("old", {"all.zip": zipped(("orders.csv", WHOLE), ("sales.csv", WHOLE))})
    world.folder("new")
    move(flow, "old", "new", "all.zip", content=zipped(("orders.csv", CUT), ("sales.csv", CUT)))
    flow.run("old")
    assert (flow.column("orders"), flow.column("sales")) == (numbers(0, 40), [])
    flow.run("new")
    assert flow.column("orders") == flow.column("sales") == numbers(0, 40)


def test_a_healthy_move_holds_neither_the_file_nor_the_next_one_at_its_path(published):
    move(published, "old", "new")
    published.run("old")
    published.run("old", {"sales.csv": sales(100, 1)})
    assert published.is_parsed("old")
    published.run("new")
    assert published.column("sales") == [*numbers(0, 40), 100]
    assert published.world.command("status").returncode == 0


@pytest.mark.parametrize(("content", "codes"), [(WHOLE, ["repeats"]), (sales(100, 1), ["shrinks"])])
def test_rows_that_were_uploaded_again_during_their_move_count_once(world, content, codes):
    flow = Flow(world, SALES + "history = true")
    flow.run("old", {"sales.csv": WHOLE})
    world.folder("new")
    move(flow, "old", "new", content=content)
    flow.run("old")
    flow.run("old", {"sales.csv": WHOLE})
    flow.run("new")
    assert (flow.holds("new"), flow.column("sales")) == ({"sales.csv": codes}, numbers(0, 40))
    assert valid_rows(flow) == [40]
    rebuilt(flow)


def test_two_uploads_of_the_same_rows_count_once_if_they_end_their_moves_together(published):
    move(published, "old", "new")
    published.run("old")
    published.run("old", {"sales again.csv": WHOLE})
    move(published, "old", "new", "sales again.csv")
    published.run("old")
    published.run("new")
    assert published.holds("new") == {"sales again.csv": ["repeats"]}
    assert published.column("sales") == numbers(0, 40)


def test_a_move_costs_no_rows_of_a_file_that_lacks_a_later_column(world):
    flow = Flow(world, SALES)
    flow.run("old", {"sales.csv": sheet("n", *map(str, numbers(0)))})
    flow.run("new", {"sales later.csv": sales(100)})
    move(flow, "old", "new")
    flow.run("old")
    flow.run("new")
    assert (flow.holds("new"), flow.column("sales")) == ({}, numbers(0) + numbers(100))


@pytest.mark.parametrize(
    ("trashed_in", "restored_to", "is_held_already"),
    [("old", "old", True), ("old", "old", False), ("old", "new", True), ("new", "new", False)],
)
def test_a_short_version_that_comes_out_of_the_trash_waits_and_brings_no_rows_back(
    published, trashed_in, restored_to, is_held_already
):
    if is_held_already:
        published.run("old", {"sales.csv": CUT})
    item = move(published, "old", trashed_in)
    published.run("old")
    published.commit("new")
    published.run(trashed_in, {"sales.csv": None})
    assert published.is_parsed(trashed_in)
    rebuilt(published)
    published.world.drive.update(item, trashed=False, content=CUT, parent=published.drive_folder(restored_to))
    published.run(restored_to)
    assert (published.holds(restored_to), published.column("sales")) == (HELD, [])
    rebuilt(published)
    published.decide("accept", restored_to)
    assert published.column("sales") == [0]
    published.decide("accept", restored_to, "sales.csv", "--undo")
    assert (published.holds(restored_to), published.column("sales")) == (HELD, [])


def test_neither_a_restored_file_nor_a_new_one_in_its_place_waits_if_it_is_healthy(published):
    item = published.item("old", "sales.csv")
    published.run("old", {"sales.csv": None})
    published.world.drive.update(item, trashed=False, content=sales(0, 30))
    published.run("old")
    assert published.column("sales") == numbers(0, 30)
    published.run("old", {"sales.csv": None})
    published.run("old", {"sales.csv": CUT})
    assert published.column("sales") == [0] and published.is_parsed("old")


@pytest.mark.parametrize("decision", [["accept"], ["ignore", "--rows"]])
def test_an_undo_for_a_trashed_file_hands_its_rows_to_no_later_upload(published, decision):
    published.run("old", {"sales.csv": CUT})
    published.decide(*decision, "old", "sales.csv")
    published.run("old", {"sales.csv": None})
    published.decide(*decision, "old", "sales.csv", "--undo")
    published.run("old", {"sales.csv": sales(100, 2)})
    assert (published.holds("old"), published.column("sales")) == ({}, numbers(100, 2))
    rebuilt(published)


@pytest.mark.parametrize("way", ["the trash", "a move", "a finished move"])
def test_an_accept_that_is_undone_after_its_file_has_left_holds_it_wherever_it_turns_up(published, way):
    item = published.item("old", "sales.csv")
    published.run("old", {"sales.csv": CUT})
    published.decide("accept", "old")
    published.world.drive.update(item, parent=published.drive_folder("new"), trashed=way == "the trash")
    published.run("old")
    if way == "a finished move":
        published.run("new")
    published.decide("accept", "old", "sales.csv", "--undo")
    published.world.drive.update(item, trashed=False)
    published.run("new")
    stale_rows = [] if way == "the trash" else numbers(0, 40)
    assert (published.holds("new"), published.column("sales")) == (HELD, stale_rows)
    rebuilt(published)


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_a_history_keeps_the_stale_version_valid_until_the_held_one_is_accepted(world, order):
    flow = Flow(world, SALES + "history = true")
    flow.run("old", {"sales.csv": WHOLE})
    world.folder("new")
    move(flow, "old", "new", content=CUT)
    for folder in order:
        flow.run(folder)
    assert valid_rows(flow) == [40]
    flow.decide("accept", "new")
    assert valid_rows(flow) == [1]


def test_a_dry_run_lists_a_file_once_however_many_of_its_versions_it_reads(world):
    flow = Flow(world, SALES + "history = true")
    flow.run("old", {"sales.csv": WHOLE})
    world.folder("new")
    move(flow, "old", "new", content=CUT)
    flow.commit("new")
    done = world.command("process", "--dry-run", "--json", **flow.settings)
    assert json.loads(done.stdout)["files"] == [{"folder": "new", "path": "sales.csv", "why": "new"}]


def test_a_rebuild_remembers_the_same_removed_files_and_no_erased_one(world):
    site = Site(world, SALES)
    site.run("old", {"sales.csv": WHOLE, "sales b.csv": sales(100), "notes.csv": csv(1)})
    site.run("old", {"sales.csv": None, "sales b.csv": None})
    site.erase("old", "sales b.csv")
    remembered = Catalog.read(site.cloud().pipeline).passed_on
    assert [each.file.drive_path for each in remembered["old"].values()] == ["sales.csv"]
    site.lose("")
    site.sweep()
    assert Catalog.read(site.cloud().pipeline).passed_on == remembered


@pytest.mark.parametrize("end", ["it arrives", "it never arrives"])
def test_the_catalog_forgets_a_move(published, end):
    pipeline = connect(published.world.env()).pipeline
    move(published, "old", "new")
    published.run("old")
    catalog = Catalog.read(pipeline)
    ((key, admission),) = catalog.passed_on["old"].items()
    if end == "it arrives":
        published.run("new")
    else:
        catalog.passed_on["old"][key] = replace(admission, left_at=admission.left_at - timedelta(days=31))
        catalog.commit(pipeline, catalog)
        published.run("old", {"notes.csv": csv(2)})
    assert Catalog.read(pipeline).passed_on == {}
    rebuilt(published)
    assert Catalog.read(pipeline).passed_on == {}
