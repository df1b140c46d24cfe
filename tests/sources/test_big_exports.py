"""Sheets that are too much for Drive's export call."""

from threading import Event

import pytest

from extractor.cloud import drive
from extractor.sandbox.drive.formats import XLSX
from tests.harness import on, push


@pytest.fixture
def sheet(world):
    return world.drive.add_native(world.folder("day", {"a.csv": b"a"}), "Big", exports={XLSX: b"cells"})


@pytest.fixture
def silence(world, monkeypatch):
    """Makes one kind of call stay silent for longer than it is waited for."""
    released = Event()

    def silence(operation, wait):
        monkeypatch.setattr(drive, wait, 0.2)
        world.faults.before(on(operation), lambda _: released.wait(20), times=None)

    yield silence
    released.set()


@pytest.mark.parametrize("status", [403, 500, 503])
def test_the_link_is_taken_however_the_export_is_refused(world, sheet, status):
    world.drive.export_limit, world.drive.export_limit_status = 1, status
    world.extract("day")
    assert (world.mirrored("day")["Big.xlsx"], len(world.calls("export"))) == (b"cells", 1)


def test_the_link_is_taken_when_the_export_stays_silent(world, sheet, silence):
    silence("export", "EXPORT_SILENCE_SECONDS")
    world.extract("day")
    assert (world.mirrored("day")["Big.xlsx"], len(world.calls("export_link"))) == (b"cells", 1)


def test_a_rate_limit_is_waited_out_and_not_dodged(world, sheet):
    world.faults.inject("rate_limit", on("export"))
    assert (world.extract("day")["status"], world.calls("export_link")) == ("success", [])


def test_a_link_that_fails_once_is_tried_again(world, sheet):
    world.drive.export_limit = 1
    world.faults.inject("503", on("export_link"))
    assert world.extract("day")["status"] == "success"


@pytest.mark.parametrize("export_format", ["xlsx", "csv"])
@pytest.mark.parametrize("fault", ["503", "cut_body", "silence"])
def test_a_sheet_that_comes_neither_way_fails_by_name_and_alone(world, sheet, silence, fault, export_format):
    world.drive.export_limit, world.drive.export_limit_status = 1, 500
    if fault == "silence":
        silence("export_link", "EXPORT_LINK_SILENCE_SECONDS")
    else:
        world.faults.inject(fault, on("export_link"), times=None)
    extract = world.function("extract", RETRY_SECONDS=0.15, SPREADSHEETS_FORMAT=export_format)
    reply = extract.post(json=push({"target_child_folder": "day"}))

    assert (reply["http"], reply["error"]["code"]) == (200, "export_failed")
    assert f'"Big" (https://drive.google.com/file/d/{sheet.id})' in reply["error"]["message"]
    assert [file["status"] for file in world.manifest(reply)["files"]] == ["failed", "new"]
    assert fault != "silence" or len(world.calls("export_link")) == 1
