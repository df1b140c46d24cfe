"""What people have done to a file before they erase it, what they call it, and what they do next."""

import json

import pytest

from extractor.base.errors import ExtractorError
from extractor.erase import run
from tests.erase.rig import HISTORY, SECRET, Site, payroll, slip
from tests.flow.rig import csv
from tests.monitor.ticks import Monitor


@pytest.fixture
def site(world):
    return Site(world, HISTORY)


def refused(site, folder, path=None, **settings):
    """The error of an erasure that changes nothing but, for a moment, the lease."""
    changes = len(site.storage.history)
    try:
        error = run.erase(site.cloud(**settings), folder, path).error
    except ExtractorError as raised:
        error = raised
    assert all(each.name.startswith("state/leases/") for each in site.storage.history[changes:])
    return error


@pytest.mark.slow
def test_the_command_lists_refuses_and_erases(world):
    site = Site(world, HISTORY, bigquery=True)
    world.storage.buckets["archival"].soft_delete_seconds = 10 * 86400
    site.run("day", {"orders.csv": csv(1), "[b]pay.csv": payroll(2)})
    site.run("day", {"[b]pay.csv": payroll(2, 3)})

    done = site.command("erase", "day", "[b]pay.csv", "--yes")
    assert done.returncode == 1 and "Refused: This file is still in Drive" in done.stderr
    item, changes = site.trash("day", "[b]pay.csv"), len(site.storage.history)

    listing = json.loads(site.command("erase", "day", "[b]pay.csv", "--json").stdout)
    assert len(site.storage.history) == changes and listing["status"] == "listed"
    listed = {
        each["uri"].removeprefix("gs://")
        for key in ("copies", "derived", "leftovers")
        for each in listing[key]
    }
    assert {name.split("/")[1] for name in {*site.holding()} - listed} == {
        "schemas",  # The live one, which has its column names.
        *(each["bigquery_table"] for each in listing["rows"]),
    }
    assert [(each["dataset"], each["rows"]) for each in listing["rows"]] == [
        ("b_pay", 2),
        ("b_pay_history", 3),
    ]

    done = site.command("erase", "day", "[b]pay.csv", "--yes")
    assert done.returncode == 0 and SECRET not in done.stdout + done.stderr
    screen = " ".join(done.stdout.split())
    assert "gs://archival/raw/day/[b]pay.csv" in screen and "Soft delete in gs://archival 10 days" in screen
    assert "Drive's trash 30 days" in screen and "BigQuery's time travel up to 7 days" in screen
    assert site.holding() == [] and site.command("verify", "day").returncode == 0
    assert site.command("status").returncode == 0
    assert "and nothing is left" in site.command("erase", "day", "[b]pay.csv").stdout
    (record,) = site.records()
    assert record["files"] == [{"folder": "day", "path": "[b]pay.csv", "drive_id": item.id}]
    assert record["finished_at"] and record["operator"] and record["copies"] == len(listing["copies"])


@pytest.mark.slow
def test_a_renamed_file_is_found_by_any_name_that_it_had(world, site):
    site.run("Day", {"orders.csv": csv(1), "hr/pay.csv": payroll(2)})
    item = world.child(site.item("Day", "hr"), "pay.csv")
    for name in ("Löhne.csv", "oops.csv"):
        world.drive.update(item, name=name)
        site.run("Day")
    world.drive.delete(item)
    folder = world.drive.update(site.drive_folder("Day"), name="Monday")
    link = f"https://drive.google.com/file/d/{item.id}/view"

    for target, path in [
        ("day", "hr/pay.csv"),
        ("Monday", "hr/oops.csv"),
        (folder.id, "LO\u0308HNE.csv"),
        ("Day", link),
    ]:
        assert [each.drive_id for each in site.look(target, path).files] == [item.id]
    site.erase("Monday", "hr/")

    assert site.holding() == [] and site.column("orders") == [1]


@pytest.mark.slow
def test_a_sheet_goes_by_its_name_in_drive(world, site):
    sheet = world.drive.add_sheet(
        world.folder("day", {"orders.csv": csv(1)}), "Pay", {"A": [["n"], [SECRET]]}
    )
    site.run("day")
    world.drive.update(sheet, trashed=True)

    site.erase("day", "Pay")

    site.check_erased("day")


@pytest.mark.slow
def test_a_file_that_moved_is_erased_from_each_folder_once_it_has_left_them_all(world, site):
    site.run("north", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    site.run("south", {"a/orders.csv": csv(3)})
    item = world.drive.update(site.item("north", "orders.csv"), parent=site.drive_folder("south"))
    site.run("north")
    site.run("south")
    assert refused(site, "north", "orders.csv").code == "still_in_drive"
    world.drive.update(item, parent=world.drive.parent)
    assert refused(site, "north", "orders.csv").code == "still_in_drive"
    world.drive.update(item, parent=world.drive.add_folder("HR", world.drive.root))
    error = refused(site, "north", "orders.csv")
    assert error.code == "moved_on" and f"drive-extractor erase south {item.id}" in error.message

    site.erase("south", "orders.csv")

    site.check_erased("north", "south")
    assert site.column("orders") == site.history("orders") == [1, 3]


@pytest.mark.parametrize("has_customer_key", [False, True])
def test_other_deliveries_of_the_same_bytes_are_named_and_stay(world, site, has_customer_key):
    site.run("day", {"pay.csv": payroll(1), "pay (1).csv": payroll(1), "same size.csv": payroll(2)})
    site.run("other", {"renamed.csv": payroll(1)})
    site.trash("day", "pay.csv")
    world.storage.customer_managed_key = has_customer_key

    listing = site.erase("day", "pay.csv")

    assert [(each.folder, each.path) for each in listing.alike] == [
        ("day", "pay (1).csv"),
        ("other", "renamed.csv"),
    ]
    assert site.column("pay") == site.history("pay") == [1]


@pytest.mark.slow
def test_a_path_covers_the_uploads_that_corrected_one_another(world):
    site = Site(world, "[[dataset]]\nhistory = true")
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    first = site.trash("day", "orders.csv")
    site.run("day", {"orders.csv": slip(3)})
    error = refused(site, "day", "orders.csv")
    assert error.code == "still_in_drive" and f"as PATH:\n  {first.id}  orders.csv  20" in error.message
    site.trash("day", "orders.csv")

    site.erase("day", "orders.csv")

    site.check_erased("day")


def test_namesakes_are_told_apart_by_id(world, site):
    site.run("day", {"orders.csv": csv(1)})
    right, wrong = (
        site.item("day", "orders.csv"),
        world.drive.add_file(site.drive_folder("day"), "orders.csv", slip(2)),
    )
    site.run("day")
    world.drive.update(right, trashed=True)
    world.drive.update(wrong, trashed=True)
    error = refused(site, "day", "orders.csv")
    assert error.code == "ambiguous_path" and right.id in error.message and wrong.id in error.message

    site.erase("day", wrong.id)

    assert site.holding() == [] and site.column("orders") == [1]


@pytest.mark.slow
@pytest.mark.parametrize("is_restored", [True, False])
def test_the_same_file_is_a_new_delivery_when_it_comes_again(world, site, is_restored):
    site.run("day", {"orders.csv": csv(1), "pay.csv": payroll(2)})
    site.run("day", {"pay.csv": payroll(3)})
    item = site.trash("day", "pay.csv")
    site.erase("day", "pay.csv")

    world.drive.update(item, trashed=not is_restored)
    site.run("day", {} if is_restored else {"pay.csv": payroll(3)})
    assert site.column("pay") == site.history("pay") == [3]
    site.run("day", {"pay.csv": payroll(4)})
    assert site.history("pay") == [3, 4]

    site.trash("day", "pay.csv")
    site.erase("day", "pay.csv")
    site.erase("day", "pay.csv")
    site.check_erased("day")


@pytest.mark.slow
def test_a_whole_folder_goes_but_for_files_that_another_folder_has_taken(world, site):
    site.run("before", {"a/orders.csv": csv(1), "came.csv": payroll(2)})
    site.run("day", {"orders.csv": slip(3), "sub/pay.csv": payroll(4), "went.csv": csv(5)})
    world.drive.update(site.item("before", "came.csv"), parent=site.drive_folder("day"))
    world.drive.update(site.item("day", "went.csv"), parent=site.drive_folder("before"))
    site.run("before")
    site.run("day")
    assert "These 3 files are still in Drive" in refused(site, "day").message
    world.drive.update(site.drive_folder("day"), trashed=True)

    listing = site.erase("day")

    site.check_erased("day", "before")
    assert [(each.folder, each.path) for each in listing.alike] == [("before", "went.csv")]
    assert site.column("orders") == [1] and site.column("went") == [5]
    assert site.storage.versions("archival", "raw/day/") == []


@pytest.mark.slow
def test_mistakes_are_refused_before_anything_changes(world):
    site = Site(world, bigquery=True)
    site.run("day", {"orders.csv": csv(1), "pay.csv": payroll(2)})
    site.trash("day", "pay.csv")

    assert refused(site, "day", "").code == "bad_request"
    assert refused(site, "dya", "pay.csv").code == refused(site, "", "pay.csv").code == "not_mirrored"
    assert 'Did you mean "pay.csv"?' in refused(site, "day", "pya.csv").message
    assert refused(site, "day", "orders.csv", PARENT_FOLDER="1NotSharedNotShared").code == "parent_not_found"
    assert (
        "Set BIGQUERY_DATASET to sandbox.drive"
        in refused(site, "day", "pay.csv", BIGQUERY_DATASET=None).message
    )
    site.storage.put("pipeline", "state/leases/day", b"", {"seconds": "60", "execution_id": "another"})
    assert refused(site, "day", "pay.csv").code == "in_progress"


def test_the_monitor_goes_on_mirroring_a_folder_after_an_erasure(site, world):
    site.run("day", {"orders.csv": csv(1), "pay.csv": payroll(2)})
    site.trash("day", "pay.csv")
    site.erase("day", "pay.csv")

    world.drive.add_file(site.drive_folder("day"), "more.csv", csv(3))
    Monitor(world).settle()
    assert sorted(world.mirrored("day")) == ["more.csv", "orders.csv"]


@pytest.mark.slow
def test_an_erasure_leaves_no_finished_job_for_the_next_one_to_wait_for(site):
    for folder in ("north", "south"):
        site.run(folder, {"pay.csv": payroll(1)})
        site.trash(folder, "pay.csv")
    site.erase("north", "pay.csv")
    run.erase(site.cloud(), "south", "pay.csv", lambda _: pytest.fail("It waits for a job that has ended."))
