"""A Sheet whose `version` moves while its `modifiedTime` stands still: the cells decide."""

import io
import itertools
import json
import zipfile

import pytest

from extractor.base.deadline import Deadline
from extractor.sandbox.drive.formats import XLSX, sheet_exports
from tests.flow.rig import Flow
from tests.harness import on
from tests.monitor.ticks import DAY, HOUR, Monitor, commits

WATCH = '[[watch]]\nprocess = "billing"\ntopic = "projects/sandbox/topics/billing"'


def exports(*numbers):
    """Exports of one column. Each xlsx has other document properties, zip times and order of parts."""
    plain, serial = sheet_exports({"All": [["n"], *([n] for n in numbers)]}), itertools.count()

    def xlsx():
        count, saved = next(serial), io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(plain[XLSX]())) as parts, zipfile.ZipFile(saved, "w") as out:
            for name in sorted(parts.namelist(), reverse=count % 2 == 1):
                ending = b"\n" * count if name.startswith("docProps/") else b""
                out.writestr(zipfile.ZipInfo(name, (2000 + count, 1, 1, 0, 0, 0)), parts.read(name) + ending)
        return saved.getvalue()

    return {**plain, XLSX: xlsx}


@pytest.fixture
def sheet(world):
    return world.drive.add_native(world.folder("day"), "stock", exports=exports(1))


def share(world, sheet):
    world.drive.update(sheet, shared=True)


def recalculate(world, sheet, *numbers):
    world.drive.update(sheet, exports=exports(*numbers), modified_time=sheet.modified_time)


def exported(world):
    return len(world.calls("export"))


@pytest.mark.parametrize("export_format", ["xlsx", "csv"])
def test_the_table_and_the_watch_follow_the_cells(world, sheet, export_format):
    topic = world.box.pubsub.create_topic("billing")
    flow = Flow(world, WATCH, SPREADSHEETS_FORMAT=export_format)
    flow.run("day")

    share(world, sheet)
    assert flow.run("day") == []
    assert (commits(world, "day"), len(world.box.pubsub.messages(topic))) == (1, 1)
    before = exported(world)
    assert (flow.run("day"), exported(world)) == ([], before)

    recalculate(world, sheet, 1, 2)
    flow.run("day")
    (dataset,) = {name.split("/")[1] for name in flow.names("parsed/")}
    assert (flow.column(dataset), len(world.box.pubsub.messages(topic))) == ([1, 2], 2)


@pytest.mark.parametrize("queued", [False, True])
def test_the_monitor_compares_each_version_once_and_starts_a_run_for_other_cells(world, sheet, queued):
    world.extract("day")
    monitor = Monitor(world, queued)
    monitor.settle()

    share(world, sheet)
    assert [monitor.states(after) for after in (HOUR, HOUR, DAY)] == [{}, {}, {}]
    assert (commits(world, "day"), exported(world)) == (1, 2)

    recalculate(world, sheet, 2)
    assert monitor.tick()["started"] == 1
    if queued:
        monitor.deliver()
    assert (monitor.states(DAY), commits(world, "day"), exported(world)) == ({}, 2, 4)


def test_a_version_that_keeps_moving_is_compared_once_an_hour_and_ends_no_quiet(world, sheet):
    world.extract("day")
    monitor = Monitor(world)
    world.drive.add_file(sheet.parent, "late.csv", b"n\n1\n")
    for _ in range(5):
        share(world, sheet)
        monitor.tick()
    assert (commits(world, "day"), exported(world)) == (2, 3)  # The monitor's comparison, and the run's.

    recalculate(world, sheet, 2)
    monitor.tick()
    monitor.tick(HOUR)
    assert commits(world, "day") == 3


@pytest.mark.slow
def test_a_change_just_after_the_comparison_is_not_hidden_by_the_batch(world, sheet):
    world.extract("day")
    share(world, sheet)
    world.drive.add_file(sheet.parent, "late.csv", b"n\n1\n")
    world.faults.after(on("export"), lambda _: recalculate(world, sheet, 2))

    assert world.extract("day", refresh=True)["counts"]["replaced"] == 0
    assert world.extract("day", refresh=True)["counts"]["replaced"] == 1


def test_an_export_that_version_1_committed_is_compared_too(world, sheet):
    world.extract("day")
    (name,) = world.storage.names("archival", "manifests/")
    manifest = json.loads(world.storage.read("archival", name)) | {"format_version": 1}
    world.storage.put("archival", name, json.dumps(manifest).encode())

    share(world, sheet)
    assert world.extract("day", refresh=True)["status"] == "skipped"
    recalculate(world, sheet, 2)
    assert world.extract("day", refresh=True)["counts"]["replaced"] == 1


def test_a_dry_run_shows_the_change_and_writes_nothing(world, sheet):
    world.extract("day")
    recalculate(world, sheet, 2)
    before = len(world.storage.history)
    assert world.extract("day", refresh=True, dry_run=True)["counts"]["replaced"] == 1
    assert len(world.storage.history) == before


def test_a_sheet_that_cannot_be_compared_fails_by_its_name(world, sheet):
    world.extract("day")
    share(world, sheet)
    world.faults.inject("forbidden", on("export"), times=None)
    folder = Monitor(world).settle()["day"]
    assert folder["state"] == "failed" and '"stock"' in folder["error"]["message"]


def test_an_export_too_slow_for_a_tick_is_left_to_a_run_which_makes_no_batch(world, sheet, monkeypatch):
    world.extract("day")
    monitor = Monitor(world, queued=True)
    monitor.settle()
    share(world, sheet)
    later = lambda real=Deadline.clock: real() + 100  # noqa: E731
    world.faults.before(on("export"), lambda _: monkeypatch.setattr(Deadline, "clock", staticmethod(later)))

    assert monitor.states() == {"day": "queued"}
    assert [reply["status"] for reply in monitor.deliver()] == ["skipped"]
    assert (monitor.states(), commits(world, "day"), exported(world)) == ({}, 1, 3)
