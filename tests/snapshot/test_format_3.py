"""Buckets as release 0.4 wrote them. format_3.jsonl is never regenerated: later code reads it as it is.

In `march`, a second file of sales was accepted as a repeat, and a third is held. A short correction of
stock.csv is held, and a short one of staff.csv was accepted. prices.csv has two versions in its history, and
had a held one between them. The rows of costs.csv were taken out. `inbox` has had two files of one name, and
`old` is in the trash.
"""

import gzip
import json

import pytest

from extractor.store.catalog import Catalog
from extractor.store.decisions import Decision
from extractor.store.manifest import Manifest
from extractor.store.reports import Report
from extractor.store.views import View
from tests.flow.rig import Flow
from tests.snapshot.buckets import bytes_of, lost_fields, read_snapshot, restore
from tests.warehouse.rig import connect

OBJECTS = read_snapshot("format_3.jsonl")
RULES = """
[[dataset]]
pattern = "prices*"
history = true

[[dataset]]
folder = "inbox"
on_removed = "keep"
"""
TABLES = {
    "sales": [1, 2],
    "stock": [*range(10, 20)],
    "staff": [30],
    "prices": [41],
    "prices_history": [40, 41],
    "costs": [],
    "orders": [60, 61],
    "returns": [70],
}
HELD = {"sales (2).csv": ["repeats"], "stock.csv": ["shrinks"]}


@pytest.fixture(autouse=True)
def restored(world):
    restore(world, OBJECTS)


def tables(flow):
    names = {name.removeprefix("tables/").removesuffix(".json") for name in flow.names("tables/")}
    return {
        name: sorted(row["n"] for row in flow.view_rows(name)) if name in names else [] for name in TABLES
    }


@pytest.mark.parametrize(
    ("prefix", "model"),
    [("manifests/", Manifest), ("decisions/", Decision), ("reports/", Report), ("tables/", View)],
)
def test_no_stored_field_is_dropped(prefix, model):
    stored = [each for each in OBJECTS if each["name"].startswith(prefix)]
    read = [model.from_bytes(bytes_of(each), each["name"]).model_dump(mode="json") for each in stored]
    assert stored and lost_fields([json.loads(bytes_of(each)) for each in stored], read) == []


def test_no_field_of_the_catalog_is_dropped(world):
    data = world.storage.read("pipeline", "catalog/catalog.jsonl.gz")
    head, *folders = map(json.loads, gzip.decompress(data).splitlines())
    read = Catalog.read(connect(world.env()).pipeline).model_dump(mode="json")
    assert lost_fields(head | {"folders": dict(folders)}, read) == []


@pytest.mark.slow
@pytest.mark.parametrize("is_lost", [False, True], ids=["as it is", "from the archive alone"])
def test_the_same_files_count_and_are_held_and_a_decision_can_be_undone(world, is_lost):
    flow = Flow(world, RULES)
    if is_lost:
        flow.lose("")
    flow.sweep()
    assert tables(flow) == TABLES and flow.holds("march") == HELD and not world.calls(service="drive")

    flow.decide("accept", "march", "staff.csv", "--undo")
    flow.decide("ignore", "march", "costs.csv", "--undo")
    assert tables(flow) == TABLES | {"staff": [*range(20, 30)], "costs": [50]}
