"""What Cloud Storage and other writers do to the buckets, and what a sweep costs."""

import pytest

from tests.harness import on
from tests.status.desk import GOOD


@pytest.mark.slow
@pytest.mark.parametrize("has_own_key", [False, True])
@pytest.mark.parametrize("prefix", ["parsed/", "outputs/"])
def test_an_object_overwritten_with_the_same_length_is_shown_and_mended(desk, world, prefix, has_own_key):
    desk.run("day", {"sales.csv": GOOD})
    world.storage.customer_managed_key = has_own_key
    (name,) = desk.names(prefix)
    world.storage.put("pipeline", name, bytes(world.storage.get("pipeline", name).size))

    assert desk.problems() == [("objects_lost", "sales")]
    desk.sweep()
    assert desk.problems() == [] and desk.column("sales") == [1, 2]


def test_a_change_of_storage_class_is_not_a_commit(desk, world):
    with desk.hours_ago(30 * 24):
        desk.run("day", {"sales.csv": GOOD})
    before = desk.command("batches", "--json").stdout
    world.storage.change_class("archival", "NEARLINE")

    (marker,) = world.storage.versions("archival", "status/")
    assert marker.updated > marker.created and marker.created.strftime("%Y-%m-%dT%H:%M") in before
    assert marker.created.strftime("%Y-%m-%dT%H:%M") in desk.command("batches", "--json").stdout


@pytest.mark.slow
def test_a_patch_that_meets_another_is_made_again(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    conflict = world.faults.inject("conflict", on("patch"))
    desk.commit("day", {"sales.csv": GOOD + b"3,30\n"})
    desk.deliver(*desk.queue("day"))

    assert conflict.fired and [call.fault for call in world.calls("patch")] == ["conflict", None]
    assert desk.column("sales") == [1, 2, 3]


@pytest.mark.slow
def test_a_sweep_makes_as_many_listings_for_19_folders_as_for_2(desk, world):
    world.storage.awkward_pages = False  # Each further page is a request.

    def listings(folders):
        for number in folders:
            desk.commit(f"day {number}", {"sales.csv": b"n\n%d\n" % number})
        desk.sweep()
        world.box.requests.clear()
        desk.sweep()
        return len(world.calls("list", service="storage"))

    few, many = listings(range(2)), listings(range(2, 19))
    assert few == many < 30
