"""Buckets as release 0.2 wrote them. format_2.jsonl is never regenerated: later code reads it as it is.

In `monday`, one file of orders was removed and one renamed, the correction of stock.csv failed, counts c.csv
lost the vote on types, prices.csv has two versions in its history, and payroll.csv was erased. `rate=5` has
a file and its copy. Both lack an API page. The file of `tuesday` has been read, and is not committed yet.
"""

import gzip
import json

import pytest

from extractor.monitor.memory import Memory
from extractor.status.logbook import Logbook
from extractor.store.catalog import Catalog
from extractor.store.erasures import Erasure
from extractor.store.manifest import Manifest
from extractor.store.reports import BatchReport, Report
from extractor.store.views import View
from extractor.warehouse.progress import read_progress
from tests.flow.rig import Flow, csv, sheet
from tests.snapshot.buckets import bytes_of, lost_fields, read_snapshot, restore
from tests.warehouse.rig import connect

OBJECTS = read_snapshot("format_2.jsonl")
RULES = """
[[watch]]
files = "^orders"
process = "billing"
topic = "projects/sandbox/topics/billing"

[[expect]]
folder = "monday"
files = ["returns*"]
within = "0s"

[[dataset]]
pattern = "prices*"
history = true

[[dataset]]
pattern = "counts*"
name = "counts"

[[dataset]]
pattern = "customers*"
mode = "merge"
primary_key = ["n"]
max_rejected_rows = 1

[[dataset]]
pattern = "events*"
output_format = "jsonl"

[[dataset]]
pattern = "inbox*"
name = "inbox"
on_removed = "keep"

[[dataset]]
pattern = "page*"
name = "pages"
data_field = "rows"
total_count_field = "total"

[[dataset]]
pattern = "*.pdf"
name = "scans"
reader = "dump"
"""
TABLES = {
    "orders": [2, 3, 4, 5],
    "stock": [10],
    "counts": [30, 31],
    "prices": [20],
    "prices_history": [20, 20],
    "customers": [40, 41, 43, 44],
    "events": [50],
    "inbox": [60],
    "pages": [70, 71],
}
"""The values of `n` that an analyst sees."""


@pytest.fixture(autouse=True)
def restored(world):
    """The buckets, and Drive's live files, as they were when the snapshot was taken."""
    restore(world, OBJECTS)
    world.box.pubsub.create_topic("billing")
    for file in read_snapshot("format_2_drive.jsonl"):
        folder = world.drive.items.get(file["folder_id"])
        folder = folder or world.drive.add_folder(file["folder"], id=file["folder_id"])
        world.drive.add_file(folder, file["name"], bytes_of(file), id=file["id"])


def stored(prefix, suffix=""):
    found = [each for each in OBJECTS if each["name"].startswith(prefix) and each["name"].endswith(suffix)]
    assert found
    return found


def without_unused(value):
    """Give fields their present names, and leave out those with no meaning any more that said nothing."""
    if isinstance(value, list):
        return [without_unused(each) for each in value]
    if not isinstance(value, dict):
        return value
    unused = ("pinned", "modified_time", "in_transit")
    renamed = {"typing": "file_schema", "typings": "file_schemas"}
    kept = {key: each for key, each in value.items() if each or key not in unused}
    return {renamed.get(key, key): without_unused(each) for key, each in kept.items()}


def queried(world):
    sql = " UNION ALL ".join(
        f"SELECT '{name}' AS dataset, list(n ORDER BY n) AS ns FROM {name}" for name in TABLES
    )
    done = world.command("query", "--json", sql)
    assert done.returncode == 0, done.stderr
    return {row["dataset"]: row["ns"] for row in json.loads(done.stdout)}


@pytest.mark.parametrize(
    ("prefix", "suffix", "model"),
    [
        ("manifests/", "", Manifest),
        ("erasures/", "", Erasure),
        ("reports/", ".json", Report),
        ("reports/", ".batch", BatchReport),
        ("tables/", "", View),
        ("state/monitor/", "", Memory),
        ("state/notices/", "", Logbook),
    ],
)
def test_no_stored_field_is_dropped(prefix, suffix, model):
    for each in stored(prefix, suffix):
        read = model.from_bytes(bytes_of(each), each["name"]).model_dump(mode="json")
        assert lost_fields(without_unused(json.loads(bytes_of(each))), read) == []


def test_no_field_of_the_catalog_or_of_bigquerys_progress_is_dropped(world):
    cloud = connect(world.env())
    head, *folders = map(json.loads, gzip.decompress(bytes_of(*stored("catalog/catalog"))).splitlines())
    catalog = Catalog.read(cloud.pipeline)

    read, written = catalog.model_dump(mode="json"), without_unused(head | {"folders": dict(folders)})
    for name, folder in written["folders"].items():
        entries = read["folders"][name].pop("entries")
        for old in folder.pop("entries"):
            new = entries.pop(0)
            assert lost_fields({key: old[key] for key in ("file", "reading")}, new) == []
            assert lost_fields([old["error"]] if "error" in old else [], new["holds"]) == []
            assert old.get("not_counted") == (new["not_counted"] or {}).get("reason")
            if "last_good" in old:
                predecessor = entries.pop(0)
                modified_time = old["last_good"].pop("modified_time")
                assert lost_fields(old["last_good"], predecessor["reading"]) == []
                assert predecessor["file"]["modified_time"] == modified_time
                assert predecessor["file"]["md5"] == old["last_good"]["md5"]
        assert entries == []
    assert lost_fields(written, read) == []
    assert catalog.events and catalog.folders["monday"].receipts.arrivals
    progress = read_progress(cloud)
    for each in stored("warehouse/progress/"):
        read = progress[each["name"].rpartition("/")[2]].model_dump(mode="json")
        assert lost_fields(json.loads(each["properties"]["metadata"]["progress"]), read) == []


def test_the_commands_read_it_as_it_is(world):
    assert queried(world) == TABLES
    assert world.command("verify", "monday", "--read").returncode == 0
    problems = json.loads(world.command("status", "--json").stdout)["problems"]
    assert {each["path"] for each in problems if each["kind"] == "file_failed"} == {
        "stock.csv",
        "counts c.csv",
    }
    assert {each["kind"] for each in problems} >= {"batch_incomplete", "missing"}
    assert world.storage.history == []


@pytest.mark.slow
def test_a_sweep_commits_what_was_pending_and_repeats_nothing(world):
    flow = Flow(world, RULES, BIGQUERY_DATASET="sandbox.drive", NOTIFY_URL=world.box.webhook_url)

    flow.sweep()

    expected = TABLES | {"orders": [2, 3, 4, 5, 6]}
    assert queried(world) == expected and flow.is_parsed("tuesday")
    assert {name: sorted(row["n"] for row in world.box.bigquery.rows(name)) for name in TABLES} == expected
    assert flow.report("monday", "stock.csv")["is_stale"]
    assert [*world.contents("pipeline", "parsed/scans/").values()] == [b"%PDF"]
    assert not world.calls(service="drive")
    assert not world.box.pubsub.messages("projects/sandbox/topics/billing")
    assert not any("stock.csv" in text for text in world.box.webhook.texts)


def test_the_monitor_finds_everything_mirrored(world):
    assert world.function("monitor", SETTLE_SECONDS=0)()["started"] == 0
    assert not world.calls("download")


@pytest.mark.slow
def test_a_new_batch_builds_on_it(world):
    flow, earlier = Flow(world, RULES), world.committed("monday")
    corrections = {
        "stock.csv": csv(11),
        "counts c.csv": sheet("n,count", "32,3"),
        "prices.csv": sheet("n,price", "21,2.00"),
        "orders 2026-01-02.csv": None,
        "page 2.json": b'{"total":2,"rows":[{"n":72}]}',
    }

    flow.run("monday", corrections)
    flow.sweep()

    assert queried(world) == TABLES | {
        "stock": [11],
        "counts": [30, 31, 32],
        "prices": [21],
        "prices_history": [20, 20, 21],
        "orders": [3, 4, 5, 6],
        "pages": [70, 71, 72],
    }
    later = world.committed("monday")
    assert flow.is_parsed("monday") and later["previous_execution_id"] == earlier["execution_id"]
    assert [each["path"] for each in later["erased"]] == ["payroll.csv"]


@pytest.mark.slow
def test_a_file_that_it_kept_stays_kept_once_no_later_manifest_lists_it(world):
    flow = Flow(world, RULES)
    for number in (61, 62):
        flow.run("monday", {f"inbox {number}.csv": csv(number)})
    flow.sweep()
    assert all(file["status"] != "removed" for file in world.committed("monday")["files"])
    assert flow.column("inbox") == [60, 61, 62]

    flow.lose("")
    flow.sweep()
    assert flow.column("inbox") == [60, 61, 62]


def test_a_catalog_of_a_later_version_is_refused_by_name(world):
    (catalog,) = stored("catalog/catalog")
    head, rest = gzip.decompress(bytes_of(catalog)).split(b"\n", 1)
    head = json.dumps(json.loads(head) | {"format_version": 99}).encode()
    world.storage.put("pipeline", catalog["name"], gzip.compress(head + b"\n" + rest))

    done = world.command("process")

    assert done.returncode == 1 and "has format version 99" in done.stdout + done.stderr


@pytest.mark.slow
def test_a_failed_file_that_was_announced_is_not_announced_again(world):
    flow = Flow(world, RULES, NOTIFY_URL=world.box.webhook_url)
    flow.sweep()
    flow.sweep()

    still_open = [each["subject"] for each in flow.json("state/notices/ledger.json")["open"].values()]
    assert "monday/stock.csv" in still_open and world.box.webhook.texts
    assert not [text for text in world.box.webhook.texts if "`monday/stock.csv`" in text]
