"""What an update is billed for, and that a merge which reads less still shows the right rows."""

import itertools
import random
from datetime import timedelta

import pytest

from extractor.store import layout
from extractor.warehouse.progress import read_progress
from extractor.warehouse.sync import catch_up
from tests.warehouse.numbered import PLAIN, held, numbers
from tests.warehouse.rig import connect
from tests.warehouse.test_refusals import refuse
from tests.warehouse.views import File, columns

SCHEMA = columns(id="INTEGER", seen="INTEGER", note="STRING")
MERGE = {"mode": "merge", "primary_key": ("id",), "order_by": "seen"}
ROW_BYTES = 1000


def day(number, ids, seen=1):
    rows = [{"id": id, "seen": seen, "note": "x" * ROW_BYTES} for id in ids]
    return File(f"d 2026-01-{number:02}.csv", rows, "inbox")


@pytest.mark.parametrize(
    ("shape", "change", "least", "most"),
    [
        ({}, day(7, range(70, 80), seen=2), 0.1, 0.15),
        (MERGE, day(7, range(70, 80), seen=2), 1.0, 1.3),
        (MERGE, day(21, range(195, 205)), 0.1, 0.25),
        (MERGE, day(21, range(10, 210, 20)), 0.9, 1.15),
    ],
    ids=["correction", "merged correction", "recent keys", "scattered keys"],
)
def test_a_change_to_a_twentieth_of_a_table_scans_this_share_of_it(rig, shape, change, least, most):
    files = {file.path: file for file in (day(n, range(n * 10, n * 10 + 10)) for n in range(1, 21))}
    rig.deliver("t", SCHEMA, [*files.values()], **shape)
    bigquery = rig.box.bigquery
    bigquery.jobs.clear()
    bigquery.measures_scans = True
    rig.deliver("t", SCHEMA, [*(files | {change.path: change}).values()], **shape)

    scans = [scan for job in bigquery.jobs.values() for scan in job.scans]
    assert (
        least < sum(size for table, size in scans if not table.endswith("_ledger")) / (200 * ROW_BYTES) < most
    )


def merged(files, shape):
    """The rows that the documentation promises, worked out one by one."""
    newest, keyless = {}, []
    for row in (row for file in sorted(files, key=lambda file: file.path) for row in file.rows):
        key = tuple(row[name] for name in shape["primary_key"])
        old = newest.get(key)
        if None in key:
            keyless.append(row)
            continue
        always_wins = not old or not shape["order_by"] or (row["op"] and not row["seen"])
        if always_wins or (row["seen"] or 0) >= (old["seen"] or 0):
            newest[key] = row
    return [(row["serial"],) for row in [*newest.values(), *keyless] if not row["op"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.soak) for n in range(2, 12))])
def test_a_merge_is_right_after_any_deltas_corrections_and_withdrawals(rig, seed):
    dice, serials, files = random.Random(seed), itertools.count(), {}
    schema = columns(id="INTEGER", shop="FLOAT", seen="INTEGER", op="STRING", serial="INTEGER")
    keys = [("id",), ("shop", "id"), ("shop",)][seed % 3]
    shape = {"mode": "merge", "primary_key": keys, "order_by": "seen", "delete_when": {"op": "D"}}

    def row():
        values = {"id": [1, 2, 3, 4, None], "shop": [0.5, 1.5], "seen": [1, 2, None], "op": ["D", None, None]}
        return {name: dice.choice(each) for name, each in values.items()} | {"serial": next(serials)}

    for step in range(1, 11):
        number = step if dice.random() < 0.6 else dice.randint(1, step)
        files[number] = File(f"d 2026-01-{number:02}.csv", [row() for _ in range(dice.randint(1, 4))])
        if dice.random() < 0.2:
            del files[dice.choice([*files])]
        if dice.random() < 0.1:
            shape["order_by"] = None if shape["order_by"] else "seen"
        rig.deliver("t", schema, [*files.values()], **shape)
        rig.expect("t", "serial", *merged(files.values(), shape))
    assert rig.leftovers() == []


@pytest.mark.slow
def test_a_lasting_failure_runs_once_a_try_and_ever_more_rarely_until_something_changes(rig):
    view = rig.commit("t", PLAIN, numbers(1))
    refused = refuse(rig, "COMMIT", "resourcesExceeded")

    def sweep(minutes_later=0, **settings):
        if noted := read_progress(rig.cloud).get("t"):
            noted.changed_at -= timedelta(minutes=minutes_later)
            noted.tried_at -= timedelta(minutes=minutes_later)
            rig.box.storage.put(
                "pipeline", layout.warehouse_progress("t"), b"", {"progress": noted.model_dump_json()}
            )
        before = len(refused)
        assert catch_up(connect(rig.env, **settings), {"t": view.version}, backs_off=True)["t"]
        return len(refused) - before

    assert [sweep(minutes) for minutes in (0, 60, 55, 10, 120, 10)] == [1, 1, 0, 1, 0, 1]
    assert sweep(10**5) == 1 and sweep(23 * 60) == 0 and sweep(61) == 1
    assert sweep(BIGQUERY_MAXIMUM_BYTES_BILLED=10**12) == 1
    assert (sweep(), sweep()) == (1, 0)
    view = rig.commit("t", PLAIN, numbers(2))
    assert (sweep(), sweep()) == (1, 0)

    rig.box.bigquery.before_statement = lambda _: None
    assert rig.catch_up() == {} and held(rig) == [2]


@pytest.mark.parametrize("limit", [1, 30 * 2**20], ids=["short query", "script"])
def test_an_update_over_the_limit_on_bytes_stops_and_names_the_setting(rig, limit):
    rig.deliver("t", PLAIN, numbers(1))
    rig.commit("t", PLAIN, numbers(2))
    failure = rig.catch_up(BIGQUERY_MAXIMUM_BYTES_BILLED=limit)["t"]

    assert failure.code == "bigquery_over_limit" and "Raise BIGQUERY_MAXIMUM_BYTES_BILLED" in failure.message
    assert (
        held(rig) == [1]
        and sum(bool(job.error and job.error.status == 500) for job in rig.box.bigquery.jobs.values()) == 1
    )
    assert rig.catch_up() == {} and held(rig) == [2]
