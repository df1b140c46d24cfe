"""Later batches: the archive loses nothing, and a commit is never spoilt."""

import pytest

from tests.harness import BUCKETS, on


@pytest.fixture
def folder(world):
    folder = world.folder("day", {"a.csv": b"a1", "b.csv": b"b1", "sub/c.csv": b"c1"})
    assert world.extract("day")["status"] == "success"
    world.box.requests.clear()
    return folder


def statuses(world):
    return {file["path"]: file["status"] for file in world.committed("day")["files"]}


def superseded(world):
    return sorted(world.contents("archival", "superseded/").values())


def test_only_the_difference_is_downloaded_and_replaced_bytes_are_kept(world, folder):
    before = world.committed("day")
    changed = world.child(folder, "a.csv")
    world.drive.update(changed, content=b"a2", modified_time=changed.modified_time)
    world.drive.add_file(world.child(folder, "sub"), "d.csv", b"d1")

    assert world.extract("day", refresh=True)["status"] == "success"

    after = world.committed("day")
    assert after["previous_execution_id"] == before["execution_id"]
    assert statuses(world) == {
        "a.csv": "replaced",
        "b.csv": "unchanged",
        "sub/c.csv": "unchanged",
        "sub/d.csv": "new",
    }
    assert len(world.calls("download")) == 2
    kept = f"superseded/day/{before['files'][0]['archival_generation']}/a.csv"
    assert world.contents("archival", "superseded/") == {kept.removeprefix("superseded/"): b"a1"}
    assert after["files"][0]["superseded_uri"] == f"gs://archival/{kept}"
    assert world.storage.names("pipeline", "state/") == []


@pytest.mark.parametrize("batch_between", [False, True])
def test_trashed_and_uploaded_again_is_a_correction(world, folder, batch_between):
    world.drive.update(world.child(folder, "a.csv"), trashed=True)
    if batch_between:
        world.drive.add_file(folder, "other.csv", b"o")
        world.extract("day", refresh=True)
    again = world.drive.add_file(folder, "a.csv", b"a2")
    world.extract("day", refresh=True)

    entry = world.committed("day")["files"][0]
    assert (entry["path"], entry["status"], entry["drive_id"]) == ("a.csv", "replaced", again.id)
    assert (world.mirrored("day")["a.csv"], superseded(world)) == (b"a2", [b"a1"])


def test_a_correction_of_a_namesake_replaces_that_namesake(world, folder):
    twin = world.drive.add_file(folder, "a.csv", b"twin1")
    world.extract("day", refresh=True)
    world.drive.update(twin, trashed=True)
    world.drive.add_file(folder, "a.csv", b"twin2")
    world.extract("day", refresh=True)

    assert [data for path, data in world.mirrored("day").items() if path.startswith("a")] == [b"a1", b"twin2"]


def test_a_new_file_in_the_place_of_one_that_only_moved_is_no_correction(world, folder):
    world.drive.update(world.child(folder, "a.csv"), parent=world.child(folder, "sub"))
    newcomer = world.drive.add_file(folder, "a.csv", b"other")
    world.extract("day", refresh=True)

    files = world.mirrored("day")
    assert (files["a.csv"], files[f"a~{newcomer.id}.csv"], superseded(world)) == (b"a1", b"other", [])


def test_a_failed_refresh_leaves_the_commit_as_it_was(world, folder):
    before = world.committed("day")
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    locked = world.drive.add_file(folder, "locked.csv", b"l", can_download=False)
    passing = world.drive.add_file(folder, "passing.csv", b"p")

    reply = world.extract("day", refresh=True)
    assert (reply["status"], reply["counts"]["pending"]) == ("failed", 1)
    assert (world.committed("day"), superseded(world)) == (before, [])

    world.drive.delete(locked)
    world.drive.delete(passing)
    world.box.requests.clear()
    world.extract("day", refresh=True)
    assert world.contents("pipeline", "raw/day/") == {"a.csv": b"a2", "b.csv": b"b1", "sub/c.csv": b"c1"}
    assert world.calls("download") == []


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [({}, b"a2"), ({"content": b"a1"}, b"a1"), ({"content": b"a3"}, b"a3"), ({"trashed": True}, b"a1")],
)
def test_an_interrupted_swap_is_finished_or_repaired(world, folder, meanwhile, expected):
    file = world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    world.faults.inject("forbidden", lambda call: on("rewrite", "raw/")(call) and call.bucket == "pipeline")
    assert world.extract("day", refresh=True)["status"] == "failed"
    assert [world.storage.read(bucket, "raw/day/a.csv") for bucket in BUCKETS] == [b"a2", b"a1"]

    world.drive.update(file, **meanwhile)

    assert world.extract("day", refresh=True)["status"] == "success"
    assert world.mirrored("day")["a.csv"] == expected
    assert b"a1" in superseded(world)
    assert world.extract("day", refresh=True)["status"] == "skipped"


@pytest.mark.parametrize("bucket", BUCKETS)
@pytest.mark.parametrize("in_drive", [True, False])
def test_a_deleted_or_overwritten_object_is_repaired(world, folder, bucket, in_drive):
    world.storage.delete(bucket, "raw/day/a.csv")
    world.storage.put(bucket, "raw/day/b.csv", b"tampered")
    for name in ("a.csv", "b.csv"):
        world.drive.update(world.child(folder, name), trashed=not in_drive)

    world.extract("day", refresh=True)

    assert world.mirrored("day") == {"a.csv": b"a1", "b.csv": b"b1", "sub/c.csv": b"c1"}


def test_a_file_erased_everywhere_leaves_the_manifest_with_a_warning(world, folder):
    world.drive.delete(world.child(folder, "a.csv"))
    for bucket in BUCKETS:
        world.storage.delete(bucket, "raw/day/a.csv")

    reply = world.extract("day", refresh=True)

    assert '"a.csv" is gone' in reply["warnings"][0]
    assert sorted(world.mirrored("day")) == ["b.csv", "sub/c.csv"]


def test_a_renamed_folder_keeps_its_stored_name(world, folder):
    world.drive.update(folder, name="renamed")
    assert [world.extract("renamed")[key] for key in ("status", "folder")] == ["skipped", "day"]

    for number, target in enumerate(("renamed", "day")):
        world.drive.add_file(folder, f"{number}.csv", b"x")
        assert [world.extract(target, refresh=True)[key] for key in ("status", "folder")] == [
            "success",
            "day",
        ]


def test_a_new_folder_continues_a_committed_name_only_if_the_old_one_is_gone(world, folder):
    world.drive.update(folder, name="day (old)")
    successor = world.folder("Day", {"a.csv": b"a2"})

    for options in ({"refresh": True}, {}):
        reply = world.extract(successor.id, **options)
        assert (reply["http"], reply["error"]["code"]) == (409, "duplicate_folder")
        assert folder.id in reply["error"]["message"] and successor.id in reply["error"]["message"]

    world.drive.update(folder, trashed=True)
    assert world.extract("Day", refresh=True)["folder"] == "day"
    assert statuses(world) == {"a.csv": "replaced", "b.csv": "unchanged", "sub/c.csv": "unchanged"}
    left_behind = [file.get("left_behind", {}).get("folder_id") for file in world.committed("day")["files"]]
    assert left_behind == [None, folder.id, folder.id]
    assert world.committed("day")["folder_id"] == successor.id


def test_a_folder_whose_stored_name_was_taken_before_it_committed_is_not_skipped(world):
    first = world.folder("day", {"a.csv": b"first"})
    world.faults.inject("forbidden", on("download"))
    assert world.extract("day")["status"] == "failed"
    world.drive.update(first, name="night")
    world.folder("day", {"a.csv": b"second"})

    assert [world.extract(name)["status"] for name in ("day", "night")] == ["success", "success"]
    assert (world.mirrored("day"), world.mirrored("night")) == ({"a.csv": b"second"}, {"a.csv": b"first"})


def test_one_file_gets_a_manifest_and_no_marker(world):
    folder = world.folder("day", {"a.csv": b"a", "sub/b.csv": b"b"})
    wanted = world.child(world.child(folder, "sub"), "b.csv")

    reply = world.extract(file=wanted.id)

    assert [file["path"] for file in world.manifest(reply)["files"]] == ["sub/b.csv"]
    assert [world.contents(bucket, "raw/") for bucket in BUCKETS] == [{"day/sub/b.csv": b"b"}] * 2
    assert world.marker("day") is None

    world.drive.update(wanted, content=b"b2")
    world.extract("day")
    assert superseded(world) == [b"b"]


def test_one_file_never_replaces_a_committed_object(world, folder):
    before, file = world.committed("day"), world.child(folder, "a.csv")
    assert world.extract(file=file.id)["status"] == "skipped"

    world.drive.update(file, content=b"a2")
    assert world.extract(file=file.id)["error"]["code"] == "committed_file"
    world.drive.update(file, trashed=True)
    assert world.extract(file=world.drive.add_file(folder, "a.csv", b"a3").id)["http"] == 409
    assert world.committed("day") == before


def test_a_dry_run_tells_the_plan_and_writes_nothing(world, folder):
    world.folder("other", {"x.csv": b"x", "Thumbs.db": b""})
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    history = list(world.storage.history)

    first, later = world.extract("other", dry_run=True), world.extract("day", dry_run=True, refresh=True)

    assert [(file["path"], file["status"]) for file in first["files"]] == [("x.csv", "new")]
    assert [each["name"] for each in first["skipped"]] == ["Thumbs.db"]
    assert (later["dry_run"], later["counts"]["replaced"], later["counts"]["unchanged"]) == (True, 1, 2)
    assert (world.storage.history, world.calls("download")) == (history, [])


def test_an_interrupted_swap_of_an_export_with_the_same_bytes_is_finished(world):
    sheet = world.drive.add_sheet(world.folder("day"), "stock", {"All": [["sku"], ["a"]]})
    extract = world.function("extract", SPREADSHEETS_FORMAT="csv")
    extract("day")
    world.drive.update(sheet, tabs={"All": [["sku"], ["a"]]})
    world.faults.inject("forbidden", lambda call: on("rewrite", "raw/")(call) and call.bucket == "pipeline")
    assert extract("day", refresh=True)["status"] == "failed"

    assert extract("day", refresh=True)["status"] == "success"
    assert superseded(world) == [world.mirrored("day")["stock.csv"]]


def test_under_a_customer_managed_key_nothing_is_taken_for_damaged(world, folder):
    world.storage.customer_managed_key = True
    assert world.extract("day", refresh=True)["status"] == "skipped"
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    world.drive.update(world.child(folder, "b.csv"), trashed=True)

    assert world.extract("day", refresh=True)["status"] == "success"
    assert statuses(world) == {"a.csv": "replaced", "b.csv": "removed", "sub/c.csv": "unchanged"}
    assert superseded(world) == [b"a1"]
