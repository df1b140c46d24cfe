"""Files that were replaced and moved, in any order, before they are erased."""

from itertools import pairwise

import pytest

from extractor.base.errors import ExtractorError
from extractor.erase import run
from tests.erase.rig import Site, slip
from tests.flow.rig import csv

BAD = b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n"


def move(site, here, there):
    site.world.drive.update(site.item(here, "orders.csv"), parent=site.world.folder(there))
    site.run(here)
    site.run(there)


def replace_and_move(site, *folders):
    """In each folder a bad upload replaces the file and moves to the next. Returns the original's ID."""
    site.run(folders[0], {"orders.csv": slip(1)})
    original = site.item(folders[0], "orders.csv")
    for here, there in pairwise(folders):
        site.trash(here, "orders.csv")
        site.run(here, {"orders.csv": BAD})
        move(site, here, there)
    assert [row["batch"] for row in site.rows("orders")] == [folders[-1]]
    return original.id


@pytest.mark.parametrize("folders", [("day", "next"), ("day", "next", "third", "fourth")])
def test_stale_rows_are_erased_however_far_they_have_been_handed_on(world, folders):
    site = Site(world)
    original = replace_and_move(site, *folders)

    site.erase("day", original)

    site.check_erased(*folders)


@pytest.mark.parametrize("named", ["day", "next", "third"])
def test_a_name_covers_the_uploads_that_it_replaced_in_other_folders(world, named):
    site = Site(world)
    original = replace_and_move(site, "day", "next", "third")
    error = run.erase(site.cloud(), named, "orders.csv").error
    assert error.code == "still_in_drive" and f"{original}  orders.csv" in error.message
    assert "UTC  in day, next" in error.message
    site.trash("third", "orders.csv")

    listing = site.erase(named, "orders.csv")

    assert len({each.drive_id for each in listing.files}) == 3
    site.check_erased("day", "next", "third")


def test_files_that_passed_through_one_inbox_are_not_one_file(world):
    site = Site(world)
    for day, content in {"monday": csv(1), "tuesday": slip(2), "wednesday": csv(3)}.items():
        site.run("inbox", {"orders.csv": content})
        move(site, "inbox", day)
    site.trash("tuesday", "orders.csv")

    site.erase("tuesday", "orders.csv")

    site.check_erased("inbox", "tuesday")
    assert site.column("orders") == [1, 3]


def test_a_folder_that_has_lost_its_marker_is_repaired_first(world):
    site = Site(world)
    site.commit("day", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    site.trash("day", "orders.csv")
    world.storage.delete("archival", "status/day/.success")
    with pytest.raises(ExtractorError, match="drive-extractor repair"):
        site.erase("day", "orders.csv")
    assert site.records() == []

    assert site.command("repair", "day").returncode == 0
    site.erase("day", "orders.csv")

    site.sweep()
    site.check_erased("day")


def test_an_erased_folder_starts_again(world):
    site = Site(world)
    site.run("day", {"orders.csv": slip(1)})
    world.drive.update(site.drive_folder("day"), trashed=True)
    site.erase("day")

    site.run("day", {"orders.csv": csv(2)})

    assert site.column("orders") == [2] and site.holding() == []
