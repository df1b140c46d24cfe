"""Files that were replaced and moved, in any order, before they are erased."""

from itertools import pairwise

import pytest

from extractor.base.errors import ExtractorError
from tests.erase.rig import HISTORY, Site, slip
from tests.flow.rig import csv

BAD = b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n"


def move(site, here, there):
    site.world.drive.update(site.item(here, "orders.csv"), parent=site.world.folder(there))
    site.run(there)
    site.run(here)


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


@pytest.mark.slow
@pytest.mark.parametrize("folders", [("day", "next"), ("day", "next", "third", "fourth")])
def test_stale_rows_are_erased_however_far_they_have_been_handed_on(world, folders):
    site = Site(world)
    original = replace_and_move(site, *folders)

    site.erase("day", original)

    site.check_erased(*folders)


@pytest.mark.slow
def test_a_name_reaches_no_upload_in_another_folder_and_shows_how_to_erase_those(world):
    site = Site(world)
    original = replace_and_move(site, "day", "next")
    site.trash("next", "orders.csv")

    listing = site.erase("next", "orders.csv")

    (kept,) = listing.alike
    assert len({each.drive_id for each in listing.files}) == 1 and site.holding()
    assert kept.command == f"drive-extractor erase day {original}"
    assert site.command(*kept.command.split()[1:], "--yes").returncode == 0
    site.check_erased("day", "next")


@pytest.mark.slow
@pytest.mark.parametrize("has_left_since", [False, True])
def test_a_file_that_left_the_inbox_by_way_of_my_drive_is_kept(world, has_left_since):
    site = Site(world)
    site.run("inbox", {"orders.csv": csv(1)})
    good = world.drive.update(site.item("inbox", "orders.csv"), parent=world.drive.root)
    site.run("inbox", {"orders.csv": slip(2)})
    world.drive.update(good, parent=world.folder("monday"))
    site.run("monday")
    if has_left_since:
        world.drive.update(good.parent, parent=world.drive.root)
    site.trash("inbox", "orders.csv")

    screen = site.command("erase", "inbox", "orders.csv", "--yes").stdout

    assert f"drive-extractor erase monday {good.id}" in screen
    site.check_erased("inbox")
    assert site.column("orders") == [1] and world.mirrored("monday") == {"orders.csv": csv(1)}


@pytest.mark.slow
def test_a_name_covers_every_upload_that_was_replaced_under_it(world):
    site = Site(world)
    site.run("day", {"orders.csv": slip(1), "stock.csv": csv(9)})
    for files in ({"orders.csv": None}, {"stock.csv": csv(8)}, {"orders.csv": slip(2)}):
        site.run("day", files)
    world.drive.update(site.drive_folder("day"), trashed=True)
    site.run("day", {"ordres.csv": slip(3), "orders (1).xml": b"<a/>"})
    world.drive.update(site.item("day", "ordres.csv"), name="orders.csv")
    site.run("day")
    site.trash("day", "orders.csv")

    listing = site.erase("day", "orders.csv")

    assert len({each.drive_id for each in listing.files}) == 3
    assert [(each.path, each.likeness) for each in listing.alike] == [("orders (1).xml", "similar_name")]
    site.check_erased("day")


@pytest.mark.slow
def test_a_file_that_lives_on_under_another_name_is_kept(world):
    site = Site(world)
    site.run("inbox", {"orders.csv": csv(1)})
    good = world.drive.update(site.item("inbox", "orders.csv"), name="monday.csv")
    site.run("inbox", {"orders.csv": slip(2)})
    site.trash("inbox", "orders.csv")

    assert [each.drive_id for each in site.erase("inbox", "orders.csv").alike] == [good.id]

    site.check_erased("inbox")
    assert site.column("monday") == [1]


@pytest.mark.slow
def test_the_days_that_an_inbox_keeps_under_one_name_are_erased_one_by_one(world):
    site, uploads = Site(world, HISTORY), []
    for content in (csv(1), slip(2), csv(3)):
        site.run("inbox", {"orders.csv": content})
        uploads.append(site.trash("inbox", "orders.csv").id)
    site.run("inbox")
    with pytest.raises(ExtractorError, match=f"Give the ID of one as PATH(?s:.*){uploads[1]}"):
        site.erase("inbox", "orders.csv")

    listing = site.erase("inbox", uploads[1])

    assert {each.drive_id for each in listing.alike} == {uploads[0], uploads[2]}
    site.check_erased("inbox")
    assert site.column("orders") == site.history("orders") == [1, 3]
    site.lose("")
    site.sweep()
    assert site.column("orders") == [1, 3] and site.holding() == []


@pytest.mark.slow
def test_files_that_passed_through_one_inbox_are_not_one_file(world):
    site = Site(world)
    for day, content in {"monday": csv(1), "tuesday": slip(2), "wednesday": csv(3)}.items():
        site.run("inbox", {"orders.csv": content})
        move(site, "inbox", day)
    site.trash("tuesday", "orders.csv")

    site.erase("tuesday", "orders.csv")

    site.check_erased("inbox", "tuesday")
    assert site.column("orders") == [1, 3]


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_erased_folder_starts_again(world):
    site = Site(world)
    site.run("day", {"orders.csv": slip(1)})
    world.drive.update(site.drive_folder("day"), trashed=True)
    site.erase("day")

    site.run("day", {"orders.csv": csv(2)})

    assert site.column("orders") == [2] and site.holding() == []
