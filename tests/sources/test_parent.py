"""Finding PARENT_FOLDER by its name."""

import pytest


def in_a_shared_drive(world, name):
    shared_drive = world.drive.add_folder("Finance", world.drive.root, drive_id="0AFinanceFinanceFin")
    parent = world.drive.add_folder(name, shared_drive)
    world.drive.add_file(world.drive.add_folder("day", parent), "a.csv", b"a")
    return parent


@pytest.mark.parametrize("is_member", [True, False])
def test_a_parent_in_a_shared_drive_is_found(world, is_member):
    in_a_shared_drive(world, "Uploads")
    world.drive.is_drive_member = is_member
    assert world.extract("day", PARENT_FOLDER="Uploads")["status"] == "success"


def test_a_namesake_in_a_shared_drive_makes_the_name_ambiguous(world):
    other = in_a_shared_drive(world, "Deliveries")
    error = world.extract("day", PARENT_FOLDER="Deliveries")["error"]
    assert error["code"] == "parent_ambiguous"
    assert other.id in error["message"] and world.drive.parent.id in error["message"]
