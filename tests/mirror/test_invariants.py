"""A test for each invariant in docs/buckets.md; names and refreshes have files of their own."""

import gzip
import io
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from tests.harness import BUCKETS, on

FILES = {"orders.csv": b"id\n1\n", "eu/de/stock.bin": bytes(range(256)) * 2000, "eu/empty.txt": b""}


def writes(world):
    return [
        (bucket, name) for action, bucket, name, _ in world.storage.history if not name.startswith("state/")
    ]


def test_a_folder_is_mirrored_into_both_buckets_with_a_record(world):
    folder = world.folder("day", FILES)
    reply = world.extract("day")

    assert (reply["http"], reply["status"], reply["folder"]) == (200, "success", "day")
    assert (reply["counts"]["files"], reply["counts"]["new"], reply["counts"]["bytes"]) == (3, 3, 512_005)
    assert [world.contents(bucket, "raw/day/") for bucket in BUCKETS] == [FILES, FILES]
    manifest = world.committed("day")
    assert manifest == world.manifest(reply)
    assert uuid.UUID(manifest["execution_id"]) == uuid.UUID(reply["execution_id"])
    assert (manifest["format_version"], manifest["folder_id"]) == (3, folder.id)
    assert manifest["previous_execution_id"] is None
    assert [each["drive_path"] for each in manifest["subfolders"]] == ["eu", "eu/de"]
    metadata = world.storage.get("archival", "raw/day/orders.csv").metadata
    assert (metadata["drive_id"], metadata["drive_version"]) == (world.child(folder, "orders.csv").id, "1")
    assert world.storage.read("archival", f"folders/{folder.id}") == b"day"
    assert world.marker("day").size == 0
    assert world.storage.names("pipeline", "state/") == []


def test_order_is_binding_files_manifest_marker(world):
    folder = world.folder("day", FILES)
    reply = world.extract("day")

    first, *files, manifest, marker = (name for _, name in writes(world))
    assert first == f"folders/{folder.id}"
    assert sorted(files) == sorted(f"raw/day/{path}" for path in [*FILES, *FILES])
    assert (manifest, marker) == (f"manifests/day/{reply['execution_id']}.json", "status/day/.success")


def test_bytes_cross_the_function_once(world):
    world.folder("day", FILES)
    world.extract("day")

    assert {call.bucket for call in world.calls("upload") if call.name.startswith("raw/")} == {"archival"}
    assert len(world.calls("download")) == len(FILES)


@pytest.mark.parametrize("name", ["Día 1 [a]*", "DÍA 1 [A]*", "di\u0301a 1 [a]*"])
def test_once_by_name_makes_no_drive_call_and_writes_nothing(world, name):
    world.folder("Día 1 [a]*", FILES)
    first = world.extract("Día 1 [a]*")
    history, drive_calls = list(world.storage.history), len(world.calls(service="drive"))

    again = world.extract(name)

    assert (again["http"], again["status"], again["manifest"]) == (200, "skipped", first["manifest"])
    assert "Drive was not asked" in again["message"]
    assert (world.storage.history, len(world.calls(service="drive"))) == (history, drive_calls)


def test_a_similar_name_is_not_taken_for_a_committed_one(world):
    for name in ("day-1", "day_1", "day-10", "day"):
        world.folder(name, {"a.csv": name.encode()})
        assert world.extract(name)["status"] == "success"


def test_once_however_the_folder_is_addressed(world):
    folder = world.folder("Day", FILES)
    assert world.extract("dAY")["folder"] == "Day"
    history = list(world.storage.history)

    links = [
        f"https://drive.google.com/drive/u/0/folders/{folder.id}?usp=sharing",
        f"https://drive.google.com/open?id={folder.id}",
    ]
    assert [world.extract(target)["status"] for target in (folder.id, *links)] == ["skipped"] * 3
    assert world.storage.history == history


def test_of_simultaneous_runs_one_works(world):
    world.folder("day", FILES)
    instances = [world.function("extract") for _ in range(6)]
    others_done = threading.Semaphore(0)
    world.faults.before(on("download"), lambda _: [others_done.acquire(timeout=20) for _ in range(5)])

    def run(instance):
        reply = instance("day")
        others_done.release()
        return reply["status"], reply["http"]

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(run, instances)) == [("in_progress", 409)] * 5 + [("success", 200)]
    assert len(world.calls("download")) == len(FILES)


def test_the_marker_is_read_again_under_the_lease(world):
    world.folder("day", FILES)
    late, early = world.function("extract"), world.function("extract")
    world.faults.before(on("upload", "state/leases/"), lambda _: early("day"))

    assert late("day")["status"] == "skipped"
    assert len(world.storage.names("archival", "manifests/")) == 1


def test_nothing_outside_the_child_folders_is_read(world):
    drive = world.drive
    inside = world.folder("day", {"sub/a.csv": b"a"})
    outside = drive.add_folder("secret", drive.root)
    secret = drive.add_file(outside, "salaries.csv", b"s")
    targets = [outside.id, "secret", f"https://drive.google.com/drive/folders/{outside.id}", drive.parent.id]
    targets += [world.child(inside, "sub").id, "day/sub", "../secret", "x' or name = 'secret"]

    for target in targets:
        reply = world.extract(target)
        assert (reply["http"], reply["error"]["code"]) == (404, "folder_not_found"), target
    assert writes(world) == []
    assert not [call for call in world.calls() if outside.id in f"{call.name} {call.query.get('q')}"]

    drive.add_shortcut(inside, "to folder", outside)
    drive.add_shortcut(inside, "to file.csv", secret)
    reply = world.extract("day")
    assert world.mirrored("day") == {"sub/a.csv": b"a"}
    assert [warning.split('"')[1] for warning in reply["warnings"]] == ["to file.csv", "to folder"]
    assert {call.method for call in world.calls(service="drive")} == {"GET"}


@pytest.mark.parametrize("size", [1_000, 2**20, 17 * 2**20])
@pytest.mark.parametrize("fault", ["flip_byte", "cut_body"])
def test_a_download_that_never_matches_stores_nothing(world, size, fault):
    world.folder("day", {"a.bin": b"x" * size})
    world.faults.inject(fault, on("download"), times=None)

    reply = world.extract("day", RETRY_SECONDS=0.2, DEADLINE_SECONDS=5)

    if reply["status"] == "success":  # A big file gets further with each cut download.
        assert (fault, world.mirrored("day")) == ("cut_body", {"a.bin": b"x" * size})
    else:
        assert reply["http"] >= 500
        assert world.storage.names("archival", "raw/") == world.storage.names("archival", "status/") == []


@pytest.mark.parametrize("size", [1_000, 2**20, 17 * 2**20])
@pytest.mark.parametrize("where", ["download", "upload"])
def test_a_flipped_byte_is_caught_and_fetched_again(world, size, where):
    world.folder("day", {"a.bin": b"x" * size})
    fault = world.faults.inject(
        "flip_byte",
        lambda call: (
            call.operation.startswith(where) and "state/" not in call.name and "folders/" not in call.name
        ),
    )

    assert world.extract("day")["status"] == "success"
    assert (fault.fired, world.mirrored("day")) == (1, {"a.bin": b"x" * size})


def test_a_sheet_is_exported_with_every_tab(world):
    world.drive.add_sheet(world.folder("day"), "Budget", {"Q1": [["a"], [1]], "Q2": [["b"], [2]]})
    world.extract("day")

    workbook = openpyxl.load_workbook(io.BytesIO(world.mirrored("day")["Budget.xlsx"]))
    assert workbook.sheetnames == ["Q1", "Q2"]


def test_a_sheet_over_the_export_limit_comes_through_its_link(world):
    big = bytes(range(256)) * 45_000
    xlsx = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    world.drive.add_native(world.folder("day"), "Big", exports={xlsx: big})
    world.extract("day")

    assert world.mirrored("day") == {"Big.xlsx": big}
    assert len(world.calls("export_link")) == 1


def test_a_sign_in_page_is_not_stored_as_the_sheet(world):
    world.drive.add_sheet(world.folder("day"), "Big", {"A": [[1]]})
    world.drive.export_limit, world.drive.export_link_sign_in = 10, True

    reply = world.extract("day")

    assert (reply["http"], reply["error"]["code"]) == (502, "bad_export")
    assert world.storage.names("archival", "raw/") == []


def test_every_item_is_accounted_for(world):
    clutter = {
        ".success": "hidden",
        ".git": "hidden",
        "~$report.xlsx": "office_lock_file",
        ".~lock.report.ods#": "office_lock_file",
        "Thumbs.db": "system_file",
        ".DS_Store": "system_file",
        "big.csv.crdownload": "unfinished_download",
        "ready": "ready_file",
    }
    folder = world.folder(
        "day", {"a.csv": b"a", ".git/config": b"c"} | dict.fromkeys(set(clutter) - {".git"}, b"x")
    )
    world.drive.add_native(folder, "Notes", "document")
    world.drive.add_native(folder, "Survey", "form")
    world.drive.add_shortcut(folder, "Link", world.drive.root)
    world.drive.add_file(folder, "binned.csv", b"b", trashed=True)

    reply = world.extract("day", READY_FILE="READY")

    assert world.mirrored("day") == {"a.csv": b"a"}
    skipped = world.manifest(reply)["skipped"]
    others = {"Notes": "google_type", "Survey": "google_type", "Link": "shortcut"}
    assert {each["name"]: each["reason"] for each in skipped} == clutter | others
    assert all(each["drive_id"] == world.child(folder, each["name"]).id for each in skipped)


@pytest.mark.slow
def test_every_page_of_a_large_folder_is_read(world):
    files = {f"{number}.txt": str(number).encode() for number in range(2500)}
    world.folder("day", files)

    assert world.extract("day")["counts"]["files"] == 2500
    assert world.mirrored("day") == files


def test_short_and_empty_pages_do_not_end_a_listing(world):
    world.folder("day", {f"{number}.txt": b"" for number in range(100)})
    world.drive.max_page_size = 3

    # A dry run lists once, so no second listing can make up for the first.
    assert world.extract("day", dry_run=True)["counts"]["files"] == 100


def test_shared_drives_and_resource_keys(world):
    world.drive.update(world.drive.parent, drive_id="0AShared", resource_key="parent-key")
    folder = world.folder("day", resource_key="folder-key")
    world.drive.add_file(
        world.drive.add_folder("sub", folder, resource_key="k2"), "a.csv", b"a", resource_key="k3"
    )
    link = f"https://drive.google.com/drive/folders/{world.drive.parent.id}?resourcekey=parent-key"

    world.extract("day", PARENT_FOLDER=link)

    assert world.mirrored("day") == {"sub/a.csv": b"a"}
    assert world.committed("day")["shared_drive_id"] == "0AShared"


def test_one_restricted_file_fails_the_batch_until_it_is_put_right(world):
    folder = world.folder("day", FILES)
    locked = world.drive.add_file(folder, "locked.csv", b"l", can_download=False)

    reply = world.extract("day")

    assert (reply["http"], reply["status"], world.marker("day")) == (502, "failed", None)
    assert "locked.csv" in reply["error"]["message"] and "let viewers download" in reply["error"]["message"]
    manifest = world.manifest(reply)
    assert manifest["status"] == "failed"
    assert [(f["name"], f["error"]["code"]) for f in manifest["files"] if f["error"]] == [
        ("locked.csv", "cannotDownloadFile")
    ]

    world.drive.update(locked, can_download=True)
    world.drive.update(world.child(folder, "orders.csv"), content=b"corrected")
    world.box.requests.clear()
    assert world.extract("day")["status"] == "success"
    assert world.mirrored("day") == FILES | {"locked.csv": b"l", "orders.csv": b"corrected"}
    assert len(world.calls("download")) == 2


def test_a_subfolder_that_cannot_be_listed_fails_the_batch(world):
    folder = world.folder("day", FILES)
    world.drive.update(world.child(folder, "eu"), can_list_children=False)

    reply = world.extract("day")

    assert (reply["http"], reply["error"]["code"], world.marker("day")) == (502, "folder_unlistable", None)
    assert "share the folder with " in reply["error"]["message"] and "@" in reply["error"]["message"]
    assert world.manifest(reply)["status"] == "failed"


def test_an_incomplete_listing_fails_the_batch(world):
    world.folder("day", FILES)
    world.faults.before(on("download"), lambda _: setattr(world.drive, "incomplete_search", True))

    assert world.extract("day")["error"]["code"] == "incomplete_listing"
    assert world.marker("day") is None


def test_files_that_arrive_change_or_leave_in_mid_run_are_followed(world):
    folder = world.folder("day", {"stays.csv": b"s", "changes.csv": b"old", "leaves.csv": b"l"})
    landed = threading.Barrier(3)

    def meddle(_):
        if landed.wait(20) == 0:
            world.drive.update(world.child(folder, "changes.csv"), content=b"new")
            world.drive.update(world.child(folder, "leaves.csv"), trashed=True)
            world.drive.add_file(world.drive.add_folder("late", folder), "arrives.csv", b"a")

    world.faults.after(on("rewrite", "raw/"), meddle, times=3)
    world.extract("day")

    expected = {"stays.csv": b"s", "changes.csv": b"new", "late/arrives.csv": b"a"}
    assert world.mirrored("day") == world.contents("pipeline", "raw/day/") == expected
    assert world.storage.read("archival", "raw/day/leaves.csv") == b"l"


@pytest.mark.parametrize("size", [10, 2**20])
def test_a_file_that_changes_or_goes_before_its_download_does_not_fail_the_batch(world, size):
    folder = world.folder("day", {"a.bin": b"a" * size, "b.bin": b"b" * size})
    a, b = world.child(folder, "a.bin"), world.child(folder, "b.bin")
    world.faults.before(on("download", a.id), lambda _: world.drive.update(a, content=b"c" * (size + 1)))
    world.faults.before(on("download", b.id), lambda _: world.drive.delete(b))

    world.extract("day")

    assert world.mirrored("day") == {"a.bin": b"c" * (size + 1)}


def test_an_export_is_taken_once_and_recorded_at_its_own_version(world):
    sheet = world.drive.add_sheet(world.folder("day"), "Form", {"A": [[1]]})
    world.faults.after(on("export"), lambda _: world.drive.update(sheet, tabs={"A": [[2]]}), times=None)

    world.extract("day")

    assert len(world.calls("export")) == 1
    assert world.committed("day")["files"][0]["version"] == "1"
    assert world.extract("day", refresh=True)["counts"]["replaced"] == 1


def test_a_folder_that_never_holds_still_ends_incomplete(world):
    folder = world.folder("day", {"0.csv": b"0"})
    world.faults.after(
        on("download"), lambda _: world.drive.add_file(folder, str(uuid.uuid4()), b"x"), times=None
    )

    reply = world.extract("day")

    assert (reply["http"], reply["status"], reply["error"]["code"]) == (503, "incomplete", "still_changing")
    assert world.marker("day") is None


def test_a_stored_gzip_file_stays_gzipped(world):
    packed = gzip.compress(b"a,b\n" * 100_000)
    world.folder("day", {"a.csv.gz": packed})
    world.extract("day")

    assert world.mirrored("day") == {"a.csv.gz": packed}
    assert not any(world.storage.get(bucket, "raw/day/a.csv.gz").content_encoding for bucket in BUCKETS)


def test_extract_starts_nothing_downstream(world):
    world.folder("day", FILES)
    topics = {name: world.box.pubsub.create_topic(name.lower()) for name in ("EXTRACT_TOPIC", "PARSE_TOPIC")}
    watch = [{"process": "load", "topic": world.box.pubsub.create_topic("load")}]

    world.extract("day", **topics, WATCH=json.dumps(watch))

    assert world.committed("day")["watches"][0]["paths"] == sorted(FILES)
    assert world.calls(service="pubsub") == []
    assert {name.split("/")[0] for name in world.storage.names("pipeline")} == {"raw"}


def test_every_write_and_delete_is_conditional(world):
    folder = world.folder("day", FILES | {"big.bin": bytes(17 * 2**20)})
    world.storage.put("pipeline", "raw/day/leftover.csv", b"x")
    world.extract("day")
    world.drive.update(world.child(folder, "orders.csv"), content=b"new")
    world.extract("day", refresh=True)

    changes = world.calls("upload", "start_upload", "rewrite", "delete", "patch")
    assert {call.operation for call in changes} == {"upload", "start_upload", "rewrite", "delete"}
    assert [call.name for call in changes if "ifGenerationMatch" not in call.query] == []
