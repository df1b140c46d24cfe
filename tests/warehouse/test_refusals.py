"""What Google's documentation says that BigQuery may refuse, and how a table gets past it."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from extractor.sandbox.calls import ApiError
from extractor.warehouse import script, update
from tests.warehouse.numbered import MERGE, PLAIN, held, numbers
from tests.warehouse.views import MONDAY, File, columns

NO_DATE = [
    datetime.fromisoformat(each) for each in ("9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+01:00")
]
MOMENTS = columns(n="INTEGER", at="TIMESTAMP", lines=[{"at": "TIMESTAMP"}])


def refuse(rig, words, reason="invalidQuery", times=None):
    """Fail the statements that hold these words. Returns the list of those that have failed."""
    refused = []

    def before(sql):
        if words in sql and len(refused) != times:
            refused.append(sql)
            raise ApiError(400, reason, "Refused")

    rig.box.bigquery.before_statement = before
    return refused


@pytest.mark.slow
def test_files_that_will_not_load_are_named_and_all_others_go_on(rig):
    good = [File(f"{n}.csv", [{"n": n, "at": MONDAY}]) for n in range(5)]
    bad = [
        File("late.csv", [{"n": 8, "at": NO_DATE[0]}]),
        File("early.json", [{"lines": [{"at": NO_DATE[1]}]}]),
    ]
    rig.commit("t", MOMENTS, [*good[:4], *bad])
    failure = rig.catch_up()["t"]
    assert (
        failure.code == "file_not_loaded" and "rows of march/early.json, march/late.csv. " in failure.message
    )
    assert "Invalid value" not in failure.message
    assert held(rig) == [0, 1, 2, 3] and rig.leftovers() == []

    rig.commit("t", MOMENTS, [*good[1:], bad[0]])
    assert "rows of march/late.csv. " in rig.catch_up()["t"].message and held(rig) == [1, 2, 3, 4]

    rig.deliver("t", MOMENTS, [*good[1:], File("late.csv", [{"n": 8}])])
    assert held(rig) == [1, 2, 3, 4, 8]


def test_a_snapshot_that_will_not_load_leaves_the_one_before(rig):
    first = File("s 2026-01-01.csv", [{"n": 1}])
    rig.deliver("t", MOMENTS, [first], mode="snapshot")
    rig.commit("t", MOMENTS, [first, File("s 2026-01-02.csv", [{"n": 2, "at": NO_DATE[0]}])], mode="snapshot")

    assert rig.catch_up()["t"].code == "file_not_loaded" and held(rig) == [1] and rig.leftovers() == []


@pytest.mark.parametrize("shape", [{}, {"mode": "snapshot"}, MERGE], ids=["append", "snapshot", "merge"])
def test_a_correction_that_will_not_load_leaves_the_rows_that_it_was_to_replace(rig, shape):
    older, path = File("s 2026-01-01.csv", [{"n": 1}]), "s 2026-01-02.csv"
    rig.deliver("t", PLAIN, [older, File(path, [{"n": 2}])], **shape)
    before = held(rig)
    files = [older, File(path, [{"n": 3, "at": NO_DATE[0]}])]

    rig.commit("t", MOMENTS, files, **shape)
    assert rig.catch_up()["t"].code == "file_not_loaded" and held(rig) == before
    rig.commit("t", MOMENTS, [*files, File("other.csv", [{"n": 9}])], **shape)
    assert rig.catch_up()["t"].code == "file_not_loaded" and held(rig) == [*before, 9]

    rig.deliver("t", MOMENTS, [older], **shape)
    assert held(rig) == [1] and rig.leftovers() == []


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
@pytest.mark.parametrize("value", ["x", Decimal("1.5")], ids=["rebuilt", "widened"])
def test_a_table_is_not_emptied_for_a_change_of_type_that_will_not_load(rig, shape, value):
    rig.deliver("t", PLAIN, numbers(1), **shape)
    schema = columns(n="STRING" if value == "x" else "NUMERIC", at="TIMESTAMP")
    rig.commit("t", schema, [File("1.csv", [{"n": value, "at": NO_DATE[0]}])], **shape)

    assert rig.catch_up()["t"] and held(rig) == [1]


def test_if_too_many_files_will_not_load_the_table_stays_as_it_is(rig, monkeypatch):
    monkeypatch.setattr(update, "MAX_REFUSED_SOURCES", 1)
    rig.deliver("t", MOMENTS, numbers(1))
    rig.commit(
        "t", MOMENTS, [File(f"{n}.csv", [{"n": n, "at": NO_DATE[0] - timedelta(seconds=n)}]) for n in (1, 2)]
    )

    assert rig.catch_up()["t"].code == "bigquery_job_failed" and held(rig) == [1]


def test_a_column_that_is_staged_in_another_type_never_reaches_the_table(rig, monkeypatch):
    writer = pq.ParquetWriter
    rig.commit("t", columns(shift={"start": "TIME"}), [File("a.json", [{"shift": {"start": time(9, 30)}}])])
    with monkeypatch.context() as patch:
        patch.setattr(pq, "ParquetWriter", lambda output, schema, **_: writer(output, schema))
        assert "shift.start of t as INT64, and not as TIME" in rig.catch_up()["t"].message
    assert rig.box.bigquery.table_names() == []

    assert rig.catch_up() == {}
    rig.expect("t", "shift", ({"start": time(9, 30)},))


def test_a_denied_look_at_an_unused_job_id_goes_on_to_the_insert(rig):
    rig.box.bigquery.hides_unused_job_ids = True
    rig.deliver("t", PLAIN, numbers(1))
    refuse(rig, "COMMIT", "jobBackendError", times=1)
    rig.commit("t", PLAIN, numbers(1, 2))

    assert rig.catch_up(RETRY_SECONDS=0) == {} and held(rig) == [1, 2]


@pytest.mark.parametrize("reason", ["jobBackendError", "jobInternalError", "jobRateLimitExceeded"])
@pytest.mark.parametrize("words", ["COMMIT", "SELECT * FROM"], ids=["job", "short query"])
def test_a_failure_that_is_bigquerys_own_is_tried_again(rig, reason, words):
    rig.commit("t", PLAIN, numbers(1))
    refused = refuse(rig, words, reason, times=1)

    assert rig.catch_up(RETRY_SECONDS=1) == {} and refused and held(rig) == [1]


def test_a_table_with_policy_tags_gains_a_described_column_but_no_field(rig):
    rig.deliver("t", columns(n="INTEGER", ship={"town": "STRING"}), numbers(1))
    table = rig.box.bigquery.table("sandbox.drive.t")
    table.fields[0]["policyTags"] = {"names": ["salaries"]}
    n, ship, note = columns(n="INTEGER", ship={"town": "STRING"}, note="STRING")
    heading = 'Note\'s "a";\n\\ €'
    rig.deliver("t", (replace(n, original="N"), ship, replace(note, original=heading)), numbers(1, 2))
    assert held(rig) == [1, 2] and rig.fields("t")["note"].description == heading

    rig.commit("t", columns(n="INTEGER", ship={"town": "STRING", "zip": "STRING"}), numbers(3))
    assert rig.catch_up()["t"].code == "table_protected"
    assert rig.box.bigquery.table("sandbox.drive.t").fields[0]["policyTags"] and held(rig) == [1, 2]


def test_a_table_with_row_policies_keeps_an_empty_column(rig):
    rig.deliver("t", columns(n="INTEGER", note="STRING"), [File("a.csv", [{"n": 1, "note": "x"}])])
    rig.box.bigquery.table("sandbox.drive.t").row_policies.append("north_only")
    rig.deliver("t", PLAIN, numbers(2))

    assert rig.in_bigquery("t", "n, note") == [{"n": 2, "note": None}]
    assert rig.box.bigquery.table("sandbox.drive.t").row_policies


@pytest.mark.parametrize("words", ["SET DATA TYPE", "ADD COLUMN"])
def test_a_change_of_columns_that_is_refused_becomes_a_rebuild(rig, words):
    stays = File("stays.csv", [{"id": "a"}], "april")
    rig.deliver("t", columns(id="STRING", n="INTEGER"), [stays, *numbers(1)])
    refused = refuse(rig, words)
    rig.deliver("t", columns(id="STRING", n="NUMERIC", seen="TIMESTAMP"), [stays, *numbers(Decimal("1.5"))])

    assert len(refused) == 1
    rig.expect("t", "id, n, seen", ("a", None, None), (None, Decimal("1.5"), None))


def test_a_table_that_takes_no_patch_still_follows_its_dataset(rig):
    rig.deliver("t", columns(n="INTEGER", ship={"town": "STRING"}), numbers(1))
    rig.box.bigquery.denied.add("patch_table")
    rig.deliver("t", columns(n="INTEGER", ship={"town": "STRING"}), numbers(1, 2), **MERGE)
    rig.deliver("t", columns(n="INTEGER", ship={"town": "STRING", "zip": "STRING"}), numbers(1, 3), **MERGE)

    assert held(rig) == [1, 3] and len(rig.fields("t")["ship"].fields) == 2


def test_a_script_that_is_too_long_is_refused_by_name_and_never_sent(rig):
    fields = {f"f{n}_{'x' * 280}": "DATETIME" for n in range(1200)}
    rig.commit("t", columns(**fields), [File("a.json", [{next(iter(fields)): None}])])
    failure = rig.catch_up()["t"]

    assert failure.code == "script_too_long" and failure.message.startswith("sandbox.drive.t has so many")
    assert not [name for name in rig.box.bigquery.jobs if "_script_" in name]
    with pytest.raises(ApiError, match="too large"):
        rig.box.bigquery.query("SELECT 1" + " " * script.LONGEST_SCRIPT)
