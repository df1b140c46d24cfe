"""Which files are live: removals, renames and moves, by `extract --refresh` and by the monitor alike."""

import json
from datetime import UTC, datetime

import pytest

from tests.harness import on
from tests.monitor.ticks import MEMORY, Monitor, commits

FILES = {"a.csv": b"a", "b.csv": b"b", "sub/c.csv": b"c", "sub/deep/d.csv": b"d"}
AT_FIRST = {path: path for path in FILES}
WATCH = json.dumps([{"process": "billing"}])


@pytest.fixture
def folder(world):
    folder = world.folder("day", FILES)
    assert world.extract("day")["status"] == "success"
    world.box.requests.clear()
    return folder


@pytest.fixture(params=["extract", "monitor"])
def catch_up(request, world):
    """Takes whatever has changed, and returns how many batches that made."""
    monitor = Monitor(world, WATCH=WATCH)

    def catch_up(**settings):
        before = commits(world, "day")
        if request.param == "extract":
            assert world.extract("day", refresh=True, WATCH=WATCH, **settings)["http"] == 200
        else:
            monitor.restart(**settings)
            assert [each["state"] for each in monitor.settle().values()] in ([], ["mirrored"])
        return commits(world, "day") - before

    return catch_up


def live(world):
    """What each live file is called now, by its stored path."""
    files = [file for file in world.committed("day")["files"] if file["status"] != "removed"]
    assert all(file["drive_path"].rpartition("/")[2] == file["name"] for file in files)
    return {file["path"]: file["drive_path"] for file in files}


def without(*paths):
    return {path: path for path in FILES if path not in paths}


def at(world, folder, path):
    for name in path.split("/"):
        folder = world.child(folder, name)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("way", ["trashed", "deleted", "unshared", "moved out", "moved next door"])
def test_a_removal_is_a_batch_that_downloads_nothing_and_tells_no_watch(world, folder, catch_up, way):
    file, drive = at(world, folder, "a.csv"), world.drive
    {
        "trashed": lambda: drive.update(file, trashed=True),
        "deleted": lambda: drive.delete(file),
        "unshared": lambda: drive.update(file, shared=False),
        "moved out": lambda: drive.update(file, parent=drive.root),
        "moved next door": lambda: drive.update(file, parent=drive.add_folder(".old", world.folder("x"))),
    }[way]()
    if way == "moved next door":
        drive.add_file(file.parent.parent, "x.csv", b"x")
        world.extract("x")
        world.box.requests.clear()

    assert (catch_up(), live(world)) == (1, without("a.csv"))
    assert (world.mirrored("day"), world.committed("day")["watches"]) == (FILES, [])
    assert (world.calls("download"), catch_up()) == ([], 0)


def test_renames_and_moves_change_the_names_and_no_stored_path(world, folder, catch_up):
    world.drive.update(at(world, folder, "a.csv"), name="b.csv", parent=at(world, folder, "sub/deep"))
    assert (catch_up(), live(world)) == (1, AT_FIRST | {"a.csv": "sub/deep/b.csv"})

    world.drive.update(at(world, folder, "sub"), name="eu")
    moved = {"a.csv": "eu/deep/b.csv", "sub/c.csv": "eu/c.csv", "sub/deep/d.csv": "eu/deep/d.csv"}
    assert (catch_up(), live(world)) == (1, AT_FIRST | moved)
    assert (world.mirrored("day"), world.committed("day")["watches"]) == (FILES, [])
    assert (world.calls("download"), catch_up()) == ([], 0)


def test_the_command_tells_of_a_move_in_its_own_batch_only(world, folder):
    world.drive.update(at(world, folder, "a.csv"), name="z.csv")
    assert "unchanged, now called z.csv" in world.command("extract", "day", "--refresh", "--dry-run").stdout
    assert world.extract("day", refresh=True)["counts"]["moved"] == 1
    assert world.committed("day")["files"][0]["moved_from"] == "a.csv"

    world.drive.update(at(world, folder, "z.csv"), trashed=True)
    counts = world.extract("day", refresh=True)["counts"]
    assert (counts["moved"], counts["removed"]) == (0, 1)


def test_a_folder_may_be_emptied_and_its_files_come_back(world, folder, catch_up):
    for trashed, expected in ((True, {}), (False, AT_FIRST)):
        for item in folder.children.values():
            world.drive.update(item, trashed=trashed)
        assert (catch_up(), live(world), catch_up()) == (1, expected, 0)
    assert world.calls("download") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"MODIFIED_END": "2001-01-01"},
        {"EXCLUDE_FILES": "c.csv"},
        {"INCLUDE_FILES": "a.csv"},
        {"INCLUDE_SUBFOLDERS": "false"},
        {"EXCLUDE_FILES": "sub/"},
        {"DRIVE_QUERY": "name = 'a.csv'"},
        {"FILE_TYPES": "spreadsheets"},
    ],
    ids=str,
)
def test_a_file_that_a_filter_passes_over_stays_live_and_is_still_followed(world, folder, catch_up, settings):
    assert catch_up(**settings) == 0
    world.drive.update(at(world, folder, "b.csv"), trashed=True)
    assert (catch_up(**settings), live(world)) == (1, without("b.csv"))

    deep = at(world, folder, "sub/deep/d.csv")
    world.drive.update(at(world, folder, "sub/c.csv"), parent=deep.parent)
    world.drive.update(deep, trashed=True)
    assert (catch_up(**settings), live(world)) == (1, {"a.csv": "a.csv", "sub/c.csv": "sub/deep/c.csv"})

    world.drive.update(deep, trashed=False)
    assert (catch_up(**settings), "sub/deep/d.csv" in live(world)) == (1, True)


@pytest.mark.parametrize("path", ["a.csv", "sub"])
def test_what_a_listing_omits_is_neither_removed_nor_corrected(world, folder, catch_up, path):
    omitted = at(world, folder, path)
    omitted.listed = False
    assert catch_up() == 0

    namesake = world.drive.add_file(folder, "a.csv", b"other")
    assert (catch_up(), live(world)) == (1, AT_FIRST | {f"a~{namesake.id}.csv": "a.csv"})

    world.drive.delete(omitted)
    assert (catch_up(), {"a.csv", "sub/c.csv"} <= live(world).keys()) == (1, False)


def test_a_removed_file_is_looked_up_once_and_never_again(world, folder):
    world.drive.delete(file := at(world, folder, "a.csv"))
    assert [world.extract("day", refresh=True)["status"] for _ in range(2)] == ["success", "skipped"]
    assert [call.name for call in world.calls("get")].count(file.id) == 1


def test_no_file_is_removed_while_drive_cannot_confirm_it(world, folder):
    world.drive.update(file := at(world, folder, "a.csv"), trashed=True)
    world.faults.inject("forbidden", on("get", file.id))
    assert (world.extract("day", refresh=True)["status"], live(world)) == ("failed", AT_FIRST)


@pytest.mark.parametrize("change", [{"trashed": True}, {"shared": False}])
def test_a_folder_that_goes_during_a_run_keeps_its_files(world, folder, change):
    def leave(call):
        if on("list", folder.id)(call):
            world.drive.update(folder, **change)
        return False

    world.faults.inject("forbidden", leave)
    assert world.extract("day", refresh=True)["error"]["code"] == "folder_not_found"
    assert live(world) == AT_FIRST


def test_an_empty_folder_of_a_departed_ones_name_removes_nothing(world, folder):
    world.drive.update(folder, parent=world.drive.root)
    world.folder("day")
    assert world.extract("day", refresh=True)["error"]["code"] == "no_data_files"
    assert (Monitor(world).settle()["day"]["state"], live(world)) == ("waiting", AT_FIRST)


@pytest.mark.parametrize("is_still_visible", [False, True])
def test_a_namesake_replaces_nothing_in_a_folder_that_was_filed_away(
    world, folder, catch_up, is_still_visible
):
    world.drive.update(folder, parent=world.drive.root, granted=is_still_visible)
    newcomer = world.child(world.folder("day", {"a.csv": b"next year"}), "a.csv")
    assert (catch_up(), live(world)) == (1, AT_FIRST | {f"a~{newcomer.id}.csv": "a.csv"})
    assert (world.mirrored("day")["a.csv"], catch_up()) == (b"a", 0)


def test_a_folder_that_was_seen_in_the_trash_is_replaced_even_once_that_is_emptied(world, folder):
    monitor = Monitor(world)
    world.drive.update(folder, trashed=True)
    monitor.tick()
    world.drive.delete(folder)
    world.folder("day", {"a.csv": b"again"})
    monitor.settle()
    assert (world.mirrored("day")["a.csv"], live(world)) == (b"again", AT_FIRST)


@pytest.mark.slow
@pytest.mark.parametrize("name", [".a.csv", "~$a.csv", "a.csv.part", ".old/a.csv"])
def test_a_file_that_becomes_clutter_is_removed_until_it_is_data_again(world, folder, catch_up, name):
    file, (*directory, name) = at(world, folder, "a.csv"), name.split("/")
    parent = world.drive.add_folder(directory[0], folder) if directory else folder
    world.drive.update(file, name=name, parent=parent)
    assert (catch_up(), live(world), catch_up()) == (1, without("a.csv"), 0)
    world.drive.update(file, name="a.csv", parent=folder)
    assert (catch_up(), live(world)) == (1, AT_FIRST)


def test_a_removed_file_is_listed_once_stays_stored_and_comes_back_without_a_download(
    world, folder, catch_up
):
    file = at(world, folder, "a.csv")
    for item in (file, at(world, folder, "b.csv")):
        world.drive.update(item, trashed=True)
        catch_up()
    manifest = world.committed("day")
    assert (world.mirrored("day").keys(), [*manifest["departures"]]) == (without("a.csv").keys(), [item.id])
    assert [world.storage.read(each, "raw/day/a.csv") for each in ("archival", "pipeline")] == [b"a", b"a"]

    world.drive.update(file, trashed=False, name="z.csv")
    assert (catch_up(), live(world)) == (1, without("b.csv") | {"a.csv": "z.csv"})
    assert (world.calls("download"), world.committed("day")["watches"], catch_up()) == ([], [], 0)


def test_files_moved_into_a_folder_made_again_are_followed_there(world, folder, catch_up):
    again = world.folder("day")
    for item in list(folder.children.values()):
        world.drive.update(item, parent=again)
    world.drive.delete(folder)
    assert (catch_up(), world.committed("day")["folder_id"], live(world)) == (1, again.id, AT_FIRST)


def test_a_new_file_does_not_correct_one_that_had_another_name_when_it_left(world, folder, catch_up):
    for change in ({"name": "january.csv"}, {"trashed": True}):
        world.drive.update(next(iter(folder.children.values())), **change)
        catch_up()
    newcomer = world.drive.add_file(folder, "a.csv", b"february")
    catch_up()
    assert world.mirrored("day")[f"a~{newcomer.id}.csv"] == b"february"


def test_a_sheet_is_replaced_for_an_edit_only(world, folder, catch_up):
    sheet = world.drive.add_sheet(folder, "stock", {"All": [["sku"], ["a"]]})
    catch_up()
    before = world.mirrored("day")
    world.drive.update(sheet, description="Moves the version, as sharing does.")
    assert catch_up() == 0
    world.drive.update(sheet, name="inventory")
    assert (catch_up(), live(world)["stock.xlsx"], world.mirrored("day")) == (1, "inventory", before)
    world.box.requests.clear()
    world.drive.update(sheet, tabs={"All": [["sku"], ["b"]]})
    assert (catch_up(), len(world.calls("export"))) == (1, 1)


def test_a_new_version_or_time_alone_starts_no_batch_for_an_upload(world, folder, catch_up):
    world.drive.update(at(world, folder, "a.csv"), modified_time=datetime(2020, 1, 1, tzinfo=UTC))
    assert catch_up() == 0


def rewrite(world, bucket, name, change):
    stored = json.loads(world.storage.read(bucket, name)) | {"format_version": 1}
    change(stored)
    world.storage.put(bucket, name, json.dumps(stored).encode())


def test_a_version_1_manifest_is_believed_only_where_drive_agrees(world, folder, catch_up):
    def as_version_1_wrote_it(manifest):
        for file in manifest["files"][1:]:
            file["status"] = "removed"

    rewrite(world, "archival", world.storage.names("archival", "manifests/")[0], as_version_1_wrote_it)
    world.drive.delete(at(world, folder, "b.csv"))
    world.drive.update(at(world, folder, "sub"), name="old")

    assert catch_up(INCLUDE_SUBFOLDERS="false") == 1
    assert live(world) == {"a.csv": "a.csv", "sub/c.csv": "old/c.csv", "sub/deep/d.csv": "old/deep/d.csv"}


def test_a_removal_that_a_version_1_memory_had_seen_and_ignored_is_taken(world, folder):
    world.drive.update(at(world, folder, "a.csv"), trashed=True)
    monitor = Monitor(world)
    monitor.tick()
    at_rest = {"state": "mirrored", "changes": 0, "changed_paths": [], "due_at": None}
    rewrite(world, "pipeline", MEMORY, lambda memory: memory["folders"][folder.id].update(at_rest))

    monitor.settle()
    assert live(world) == without("a.csv")
    assert json.loads(world.storage.read("pipeline", MEMORY))["format_version"] == 3


@pytest.mark.parametrize(
    ("name", "email", "uploader"),
    [
        ("Shop 7", "shop7@example.com", "Shop 7 <shop7@example.com>"),
        ("Shop 7", None, "Shop 7"),
        ("robot@example.com", "robot@example.com", "robot@example.com"),
        (None, None, None),
    ],
)
def test_the_uploader_is_recorded(world, name, email, uploader):
    world.drive.add_file(world.folder("day"), "a.csv", b"a", modifier_name=name, modifier_email=email)
    world.extract("day")
    assert world.committed("day")["files"][0]["uploader"] == uploader
