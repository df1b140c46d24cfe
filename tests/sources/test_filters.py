"""What to pull, as `extract` and `monitor` both see it."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from extractor.config.formats import EXPORT_FORMATS
from tests.monitor.ticks import Monitor
from tests.sources.settings import refusal

TREE = dict.fromkeys(["a.csv", "B.CSV", "c.txt", "d [1].csv", "eu/e.csv", "eu/old/f.csv", "old/g.txt"], b"1")
KINDS = {
    "documents": "document",
    "spreadsheets": "spreadsheet",
    "drawings": "drawing",
    "presentations": "presentation",
    "apps_scripts": "script",
}


def pulled(world, **settings):
    """The paths that `extract` commits, after checking that the monitor foresaw just those."""
    monitor = world.function("monitor", **settings)
    (foreseen,) = monitor.post()["folders"]
    reply = world.extract("day", **settings)
    assert reply["status"] == "success", reply
    files = world.committed("day")["files"]
    assert foreseen["changed_paths"] == sorted(file["drive_path"] for file in files)
    assert monitor.post()["counts"] == {"mirrored": 1}
    return {file["path"] for file in files}


def reasons(world):
    return {each["drive_path"]: each["reason"] for each in world.committed("day")["skipped"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, set(TREE)),
        ({"INCLUDE_FILES": "*.csv"}, {"a.csv", "B.CSV", "d [1].csv", "eu/e.csv", "eu/old/f.csv"}),
        ({"INCLUDE_FILES": "a.*, g.txt"}, {"a.csv", "old/g.txt"}),
        ({"INCLUDE_FILES": '["eu/*"]'}, {"eu/e.csv", "eu/old/f.csv"}),
        ({"INCLUDE_FILES": "d [1].csv"}, {"d [1].csv"}),
        ({"INCLUDE_FILES": "[ab].csv"}, {"a.csv", "B.CSV"}),
        ({"INCLUDE_FILES": "*.txt", "EXCLUDE_FILES": "c*"}, {"old/g.txt"}),
        ({"EXCLUDE_FILES": "old,*.CSV"}, {"c.txt"}),
        ({"EXCLUDE_FILES": "old/,d [1].csv"}, {"a.csv", "B.CSV", "c.txt", "eu/e.csv"}),
        ({"EXCLUDE_FILES": "eu/old"}, set(TREE) - {"eu/old/f.csv"}),
        ({"EXCLUDE_FILES": "/old/"}, set(TREE) - {"old/g.txt"}),
        ({"INCLUDE_FILES": "eu/"}, {"eu/e.csv", "eu/old/f.csv"}),
        ({"INCLUDE_SUBFOLDERS": "false"}, {"a.csv", "B.CSV", "c.txt", "d [1].csv"}),
        ({"DRIVE_QUERY": "mimeType = 'text/plain'"}, {"c.txt", "old/g.txt"}),
        ({"DRIVE_QUERY": "name = 'f.csv' or name = 'it\\'s (x'"}, {"eu/old/f.csv"}),
    ],
)
def test_names_subfolders_and_queries(world, settings, expected):
    world.folder("day", TREE)
    assert pulled(world, **settings) == expected
    for path in set(TREE) - expected:
        assert any(path == skipped or path.startswith(f"{skipped}/") for skipped in reasons(world))


def test_a_query_cannot_widen_the_scope(world):
    outside = world.drive.add_folder("private", world.drive.root)
    world.drive.add_file(outside, "secret.csv", b"1")
    world.drive.add_file(world.folder("day", {"a.csv": b"1"}), "binned.csv", b"1", trashed=True)
    query = f"name = 'a.csv' or '{outside.id}' in parents or trashed = true"
    assert pulled(world, DRIVE_QUERY=query) == {"a.csv"}


def test_a_query_that_drive_refuses_is_named(world):
    world.folder("day", TREE)
    assert "DRIVE_QUERY" in world.extract("day", DRIVE_QUERY="colour = 'red'")["error"]["message"]
    assert world.marker("day") is None


def test_no_filter_hides_the_ready_file(world):
    world.folder("day", {"a.csv": b"1", ".done": b""})
    filters = {"INCLUDE_FILES": "*.csv", "EXCLUDE_FILES": ".*", "DRIVE_QUERY": "name = 'a.csv'"}
    assert pulled(world, READY_FILE=".done", **filters) == {"a.csv"}


# It is Sunday evening in New York, on the day that the clocks go forward, and Monday in UTC.
NOW = "2026-03-09T02:00:00Z"
PERIODS = {
    "today": ("2026-03-08", "2026-03-09"),
    "yesterday": ("2026-03-07", "2026-03-08"),
    "this_week_sun_today": ("2026-03-08", "2026-03-09"),
    "this_week_mon_today": ("2026-03-02", "2026-03-09"),
    "last_week_sun_sat": ("2026-03-01", "2026-03-08"),
    "last_week_mon_sun": ("2026-02-23", "2026-03-02"),
    "this_month": ("2026-03-01", "2026-03-09"),
    "last_month": ("2026-02-01", "2026-03-01"),
    "this_quarter": ("2026-01-01", "2026-03-09"),
    "last_3d": ("2026-03-05", "2026-03-09"),
    "last_7d": ("2026-03-01", "2026-03-09"),
    "last_14d": ("2026-02-22", "2026-03-09"),
    "last_28d": ("2026-02-08", "2026-03-09"),
    "last_30d": ("2026-02-06", "2026-03-09"),
    "last_90d": ("2025-12-08", "2026-03-09"),
    "this_year": ("2026-01-01", "2026-03-09"),
    "last_year": ("2025-01-01", "2026-01-01"),
}


def around(world, start, end):
    folder, instant = world.folder("day"), timedelta(milliseconds=1)
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    for name, time in {
        "before": start - instant,
        "first": start,
        "last": end - instant,
        "after": end,
    }.items():
        world.drive.add_file(folder, name, b"1", modified_time=time)


@pytest.mark.parametrize("period", PERIODS)
def test_each_range_runs_between_midnights_in_the_time_zone(world, period):
    zone = "America/New_York"
    around(world, *(datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)) for day in PERIODS[period]))
    extract = world.function("extract", MODIFIED_RANGE=period, TIMEZONE=zone)
    extract.post(json={"target_child_folder": "day"}, headers={"X-CloudScheduler-ScheduleTime": NOW})

    assert set(world.mirrored("day")) == {"first", "last"}
    assert reasons(world) == dict.fromkeys(["after", "before"], "outside_modified_range")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"MODIFIED_RANGE": "lifetime"}, {"before", "first", "last", "after"}),
        (
            {"MODIFIED_START": "2020-05-01T10:00:00", "MODIFIED_END": "2020-05-02T02:00:00+02:00"},
            {"first", "last"},
        ),
        ({"MODIFIED_START": "2020-05-01T10:00:00Z"}, {"first", "last", "after"}),
        ({"MODIFIED_END": "2020-05-02"}, {"before", "first", "last"}),
    ],
)
def test_a_start_and_an_end_are_utc_without_a_zone(world, settings, expected):
    around(world, datetime(2020, 5, 1, 10, tzinfo=UTC), datetime(2020, 5, 2, tzinfo=UTC))
    assert pulled(world, TIMEZONE="Asia/Tokyo", **settings) == expected


def test_a_toml_file_may_give_filters_in_its_own_types(world):
    (world.directory / "extractor.toml").write_text(
        'include_files = ["*st", "after"]\nmodified_start = 2020-05-01T10:00:00\nmodified_end = 2020-05-02'
    )
    around(world, datetime(2020, 5, 1, 10, tzinfo=UTC), datetime(2020, 5, 2, tzinfo=UTC))
    assert pulled(world) == {"first", "last"}


def test_a_file_that_comes_into_the_range_is_taken_and_one_that_leaves_it_is_kept(world):
    folder, now = world.folder("day"), datetime.now(UTC)
    monitor = Monitor(world, MODIFIED_RANGE="yesterday", SETTLE_SECONDS=0)
    for days in (1, 2):
        world.drive.add_file(folder, f"{days}.csv", b"1", modified_time=now + timedelta(days=days))
    for days, expected in ((2, ["1.csv"]), (3, ["1.csv", "2.csv"]), (4, ["1.csv", "2.csv"])):
        monitor.at(now + timedelta(days=days))
        assert list(world.mirrored("day")) == expected


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (None, {"a.csv", "spreadsheet.xlsx"}),
        ("binary", {"a.csv"}),
        (
            ",".join(KINDS),
            {"document.docx", "spreadsheet.xlsx", "drawing.png", "presentation.pptx", "script.json"},
        ),
    ],
)
def test_types(world, types, expected):
    folder = world.folder("day", {"a.csv": b"1"})
    for kind in (*KINDS.values(), "form"):
        world.drive.add_native(folder, kind, kind)
    assert pulled(world, FILE_TYPES=types) == expected
    assert len(reasons(world)) == 7 - len(expected)


@pytest.mark.parametrize(
    ("file_type", "extension"), [(name, each) for name, formats in EXPORT_FORMATS.items() for each in formats]
)
def test_each_format_that_settings_accept_is_one_that_drive_exports(world, file_type, extension):
    folder = world.folder("day")
    if file_type == "spreadsheets":
        world.drive.add_sheet(folder, "x", {"only": [["a"]]})
    else:
        world.drive.add_native(folder, "x", KINDS[file_type])
    world.extract("day", FILE_TYPES=file_type, **{f"{file_type.upper()}_FORMAT": extension})
    assert list(world.mirrored("day")) == [f"x.{extension}"]


@pytest.mark.parametrize(
    ("chosen", "path", "row"), [("text/csv", "one.csv", b"a,b"), (".TSV", "one.tsv", b"a\tb")]
)
def test_csv_and_tsv_never_drop_a_tab(world, chosen, path, row):
    folder = world.folder("day")
    sheet = world.drive.add_sheet(folder, "one", {"first": [["a", "b"]]})
    world.extract("day", SPREADSHEETS_FORMAT=chosen)
    assert world.mirrored("day")[path].strip() == row

    world.drive.update(sheet, tabs={"first": [["a", "b"]], "second": [["c"]]})
    (failed,) = world.function("monitor", SPREADSHEETS_FORMAT=chosen, SETTLE_SECONDS=0).post()["folders"]
    assert (failed["error"]["code"], "has 2 tabs" in failed["error"]["message"]) == ("several_tabs", True)

    assert world.mirrored("day")[path].strip() == row


@pytest.mark.slow
def test_a_sheet_that_csv_refused_is_taken_as_soon_as_the_format_is_changed(world):
    world.drive.add_sheet(world.folder("day"), "two", {"first": [["a"]], "second": [["b"]]})
    for chosen, state in (("csv", "failed"), ("xlsx", "mirrored")):
        monitor = world.function("monitor", SPREADSHEETS_FORMAT=chosen, SETTLE_SECONDS=0)
        assert monitor.post()["counts"] == {state: 1}
    assert list(world.mirrored("day")) == ["two.xlsx"]


def test_extra_fields_are_recorded_in_the_manifest(world):
    world.drive.add_file(world.folder("day"), "a.csv", b"1", description="final")
    fields = "description,owners(displayName,emailAddress),capabilities/canDownload,size"
    pulled(world, DRIVE_METADATA_FIELDS=fields)
    recorded = world.committed("day")["files"][0]["drive_metadata"]
    assert (recorded["description"], recorded["size"]) == ("final", "1")
    assert recorded["owners"] == [{"displayName": "Owner", "emailAddress": "owner@sandbox.example"}]
    assert recorded["capabilities"]["canDownload"] is True


def test_an_extra_field_that_drive_does_not_have_is_named(world):
    world.folder("day", TREE)
    assert "DRIVE_METADATA_FIELDS" in world.extract("day", DRIVE_METADATA_FIELDS="colour")["error"]["message"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"DRIVE_QUERY": "name = 'x') or (name != 'x'"}, "DRIVE_QUERY: its parentheses"),
        ({"DRIVE_QUERY": "name = 'x"}, "DRIVE_QUERY"),
        ({"MODIFIED_RANGE": "last_5d"}, "'last_7d'"),
        ({"MODIFIED_RANGE": "today", "MODIFIED_END": "2026-01-01"}, "but not both"),
        ({"MODIFIED_START": "2026-01-02", "MODIFIED_END": "2026-01-01"}, "must come before"),
        ({"MODIFIED_START": "01/02/2026"}, "MODIFIED_START"),
        ({"MODIFIED_START": "20260102"}, "MODIFIED_START"),
        ({"MODIFIED_END": "2026"}, "MODIFIED_END"),
        ({"TIMEZONE": "Mars/Olympus"}, "TIMEZONE"),
        ({"FILE_TYPES": "binary,forms"}, "FILE_TYPES #2"),
        ({"DOCUMENTS_FORMAT": "xlsx"}, "DOCUMENTS_FORMAT: Drive exports this type as docx"),
        ({"APPS_SCRIPTS_FORMAT": "pdf"}, "APPS_SCRIPTS_FORMAT"),
        ({"DRIVE_METADATA_FIELDS": "id)"}, "DRIVE_METADATA_FIELDS"),
        ({"INCLUDE_FILES": '["a"'}, "INCLUDE_FILES"),
        ({"SETTLE_SECONDS": "inf"}, "SETTLE_SECONDS"),
    ],
)
def test_a_wrong_filter_is_named_when_settings_load(world, settings, named):
    assert named in refusal(world, **settings)
