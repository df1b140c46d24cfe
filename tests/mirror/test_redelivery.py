"""Which Pub/Sub messages `extract` acknowledges, and which it has sent again."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import on, push

TARGET = {"target_child_folder": "day", "refresh": True}
DATED = {"target_child_folder": "day {date}"}


def add_sheet_of_two_tabs(world, folder):
    world.drive.add_sheet(folder, "two", {"a": [[1]], "b": [[2]]})


def add_file_with_a_wrong_md5(world, folder):
    world.drive.add_file(folder, "b.csv", b"b", extra={"md5Checksum": "0" * 32})


def replace_manifest(world, content):
    world.extract("day")
    (name,) = world.storage.names("archival", "manifests/")
    world.storage.put("archival", name, content) if content else world.storage.delete("archival", name)


NEEDS_A_PERSON = {
    "cannotDownloadFile": lambda w, folder: w.drive.add_file(folder, "b.csv", b"b", can_download=False),
    "cannotDownloadAbusiveFile": lambda w, folder: w.drive.add_file(folder, "b.exe", b"b", abusive=True),
    "folder_unlistable": lambda w, folder: w.drive.add_folder("private", folder, can_list_children=False),
    "several_tabs": add_sheet_of_two_tabs,
    "checksum": add_file_with_a_wrong_md5,
    "damaged_manifest": lambda w, _: replace_manifest(w, b"{"),
    "missing_manifest": lambda w, _: replace_manifest(w, None),
    "duplicate_folder": lambda w, _: w.folder("DAY"),
    "folder_not_found": lambda w, folder: w.drive.delete(folder),
}
PASSES_OR_CONCERNS_ALL = {
    "unavailable": lambda w: w.faults.inject("503", on("download"), times=None),
    "storage_refused": lambda w: w.faults.inject("forbidden", on("upload", "raw/")),
    "incomplete_listing": lambda w: setattr(w.drive, "incomplete_search", True),
    "accessNotConfigured": lambda w: setattr(w.drive, "api_enabled", False),
    "parent_not_found": lambda w: w.drive.update(w.drive.parent, shared=False),
    "unknown_format": lambda w: replace_manifest(w, b'{"format_version": 99}'),
}


@pytest.mark.parametrize("code", NEEDS_A_PERSON)
def test_what_a_retry_cannot_cure_is_acknowledged_and_logged(world, capsys, code):
    NEEDS_A_PERSON[code](world, world.folder("day", {"a.csv": b"a"}))
    reply = world.function("extract", SPREADSHEETS_FORMAT="csv").post(json=push(TARGET))

    assert (reply["http"], reply["status"], reply["error"]["code"]) == (200, "failed", code)
    assert "The message is dropped" in capsys.readouterr().out.splitlines()[-1]


def test_a_query_that_drive_refuses_is_acknowledged(world):
    world.folder("day", {"a.csv": b"a"})
    reply = world.function("extract", DRIVE_QUERY="colour = 'red'").post(json=push(TARGET))
    assert (reply["http"], reply["error"]["code"]) == (200, "bad_setting")


@pytest.mark.parametrize("code", PASSES_OR_CONCERNS_ALL)
def test_an_outage_or_a_fault_of_the_deployment_keeps_the_message(world, code):
    world.folder("day", {"a.csv": b"a"})
    PASSES_OR_CONCERNS_ALL[code](world)
    reply = world.function("extract", RETRY_SECONDS=0).post(json=push(TARGET))
    assert (reply["http"] >= 500, reply["error"]["code"]) == (True, code)


@pytest.mark.parametrize(("beside", "http"), [({}, 502), ({"can_download": False}, 200)])
def test_a_listed_file_that_is_gone_is_retried_unless_another_dooms_the_batch(world, beside, http):
    folder = world.folder("day", {"a.csv": b"a"})
    world.drive.add_file(folder, "b.csv", b"b", **beside)
    gone = world.child(folder, "a.csv")
    del world.drive.items[gone.id]  # Its folder's listing lags behind.
    assert world.function("extract").post(json=push(TARGET))["http"] == http


@pytest.mark.slow
def test_a_dated_folder_is_waited_for_until_it_has_files(world):
    extract, message = world.function("extract"), push(DATED, publish_time="2026-03-01T06:00:00Z")

    def answer():
        reply = extract.post(json=message)
        return reply["http"], reply["status"]

    assert answer() == (409, "not_ready")
    folder = world.folder("day 2026-03-01")
    assert answer() == (409, "not_ready")
    world.drive.add_file(folder, "a.csv", b"a")
    assert answer() == (200, "success")


@pytest.mark.parametrize("way", ["scheduler", "pubsub"])
def test_a_time_in_the_future_does_not_name_a_later_folder(world, way):
    now = datetime.now(UTC)
    ahead = now + timedelta(days=2)
    for days in range(3):  # Tomorrow's is there in case midnight passes meanwhile.
        world.folder(f"day {now + timedelta(days=days):%Y-%m-%d}", {"a.csv": b"a"})
    request = {
        "scheduler": {"json": DATED, "headers": {"X-CloudScheduler-ScheduleTime": ahead.isoformat()}},
        "pubsub": {"json": push(DATED, publish_time=ahead.isoformat())},
    }[way]

    folder = world.function("extract").post(**request)["folder"]
    assert folder in {f"day {moment:%Y-%m-%d}" for moment in (now, datetime.now(UTC))}
