"""`query`, `tables`, and what `doctor` says of BigQuery."""

import csv
import io
import json
import random
from datetime import date
from decimal import Decimal

import pytest

from extractor.base.errors import ExtractorError
from extractor.sandbox.bigquery.tables import TableResource
from extractor.warehouse.query import run_query
from tests.harness import on
from tests.warehouse.views import MONDAY, File, columns

ORDERS = columns(id="INTEGER", amount="NUMERIC", day="DATE", note="STRING", tags=["STRING"], seen="TIMESTAMP")
AMOUNT = Decimal("12345678901234567890.10")
ROW = {
    "id": 1,
    "amount": AMOUNT,
    "day": date(2026, 3, 2),
    "note": "[b]\x1b[2J,",
    "tags": ["a"],
    "seen": MONDAY,
}


@pytest.fixture
def orders(rig):
    files = [File("a.csv", [ROW]), File("b.csv", [{"id": 2}], "april", {"is_stale": True})]
    return rig.commit("orders", ORDERS, files)


def answer(rig, sql):
    with run_query(rig.cloud.pipeline, sql) as result:
        return [tuple(row.values()) for row in result.read_all().to_pylist()]


def fetched(rig):
    return [call for call in rig.box.requests if call.name.startswith("contract-rows/")]


def test_a_date_that_cannot_be_printed_is_explained(world):
    result = world.command("query", "SELECT DATE '9999-12-31' + 1")

    assert result.returncode and "outside the years 1 to 9999" in result.stderr


@pytest.mark.slow
def test_query_prints_a_table_json_or_csv_with_every_digit(world, orders):
    sql = "SELECT * FROM Orders ORDER BY id"
    as_json = world.command_in_subprocess("query", sql, "--json", TZ="Asia/Tokyo")
    moments = {"day": "2026-03-02", "seen": "2026-03-02T00:00:00+00:00"}
    loaded = {"_loaded_at": moments["seen"]}
    assert as_json.stderr == "" and json.loads(as_json.stdout, parse_float=Decimal) == [
        ROW | moments | {"batch": "march"} | loaded,
        dict.fromkeys(ROW) | {"id": 2, "batch": "april"} | loaded,
    ]
    assert world.command("query", sql, "--csv", "--exact").stdout.splitlines() == [
        "id,amount,day,note,tags,seen,batch,_loaded_at",
        '1,12345678901234567890.1,2026-03-02,"[b]\x1b[2J,","[""a""]",2026-03-02T00:00:00+00:00,march,2026-03-02T00:00:00+00:00',
        "2,,,,,,april,2026-03-02T00:00:00+00:00",
    ]
    shown = world.command("query", "SELECT note FROM orders, range(101) ORDER BY id").stdout
    assert "[b]\\x1b[2J" in shown and "The first 200 rows." in shown


def test_csv_keeps_rows_whole_and_text_inert_unless_it_is_asked_to_be_exact(world, rig):
    texts = ["a\rb", "a\nb", '=HYPERLINK("x")', " @SUM(A1)", "-2+3", "\x1b[2J", "-5.25", "plain"]
    rows = [{"n": -number, "text": text} for number, text in enumerate(texts)]
    rig.commit("t", columns(n="INTEGER", text="STRING"), [File("a.csv", rows)])

    def printed(*options):
        output = world.command("query", 'SELECT n, text AS "=t" FROM t', "--csv", *options).stdout
        return [list(column) for column in zip(*csv.reader(io.StringIO(output, newline="")), strict=True)]

    numbers = ["n", *(str(row["n"]) for row in rows)]
    assert printed("--exact") == [numbers, ["=t", *texts]]
    inert = ["'=t", "a\rb", "a\nb", '\'=HYPERLINK("x")', "' @SUM(A1)", "'-2+3", "\\x1b[2J", "-5.25", "plain"]
    assert printed() == [numbers, inert]


def test_a_wide_result_shows_its_outer_columns_with_each_number_whole(world):
    sql = "SELECT repeat('x', 50) AS note, " + ", ".join(f"{1234500 + n} AS c{n}" for n in range(28))
    lines = [line.split() for line in world.command("query", sql, COLUMNS="80").stdout.splitlines()]

    assert ["note", "c0", "c1", "…", "c25", "c26", "c27"] in lines
    assert ["x" * 19 + "…", "1234500", "1234501", "…", "1234525", "1234526", "1234527"] in lines
    assert lines[-1][:4] == ["6", "of", "29", "columns."]


def test_a_query_for_tables_only_reads_no_file_and_writes_nothing(rig, orders, tmp_path):
    (tmp_path / "local.csv").write_text("a\n1\n")
    rig.commit("lines", ORDERS, [File("a.csv", [ROW])], output_format="jsonl")

    def confined(sql):
        with run_query(rig.cloud.pipeline, sql, tables_only=True) as result:
            return result.read_all().to_pylist()

    assert confined("SELECT sum(id) AS n FROM orders JOIN lines USING (id)") == [{"n": 1}]
    assert len(confined("DESCRIBE orders")) > len(ORDERS)
    for sql in (
        f"FROM '{tmp_path}/local.csv'",
        f"FROM read_text('{tmp_path}/*')",
        f"FROM glob('{tmp_path}/*')",
    ):
        assert answer(rig, sql)
        with pytest.raises(ExtractorError, match="disabled by configuration"):
            confined(sql)
    for sql in (f"COPY orders TO '{tmp_path}/out.csv'", "SET enable_external_access = true; SELECT 1"):
        with pytest.raises(ExtractorError, match="Only SELECT"):
            confined(sql)
    assert not (tmp_path / "out.csv").exists()


def test_a_mistake_in_a_query_is_one_line_with_the_next_step(world, orders):
    done = world.command("query", "SELECT * FROM order_s")

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "order_s does not exist" in done.stderr and "drive-extractor tables" in done.stderr


def test_a_query_sees_the_datasets_and_may_save_its_result_but_installs_nothing(rig, orders, tmp_path):
    assert answer(rig, "SHOW TABLES") == [("orders",)]
    assert answer(rig, "SELECT current_setting('autoinstall_known_extensions')") == [(False,)]
    with run_query(rig.cloud.pipeline, f"COPY (SELECT id FROM orders ORDER BY id) TO '{tmp_path}/a.csv'"):
        assert (tmp_path / "a.csv").read_text() == "id\n1\n2\n"


def test_a_query_fetches_only_the_objects_and_columns_that_it_needs(rig):
    dice = random.Random(1)
    wide = [{"id": n, "note": dice.randbytes(100).hex()} for n in range(20_000)]
    rig.commit("unused", ORDERS, [File("a.csv", [{"id": -2}])])
    files = [
        File("small.csv", [{"id": -1}], "april"),
        File("big.csv", wide),
        File("c.csv", [{"id": -3}], "may"),
    ]
    _, big, may = rig.commit("orders", ORDERS, files).objects

    assert answer(rig, "SELECT max(id) FROM orders WHERE batch = 'march'") == [(19_999,)]
    assert {call.name for call in fetched(rig)} == {big.name}
    assert sum(call.bytes_sent for call in fetched(rig)) < big.size / 10
    rig.box.requests.clear()
    assert answer(rig, "SELECT id FROM orders WHERE batch = 'may'") == [(-3,)]
    assert [call.name for call in fetched(rig)] == [may.name]


def test_a_merge_that_cannot_be_done_fails_only_the_queries_that_use_it(world, rig, orders):
    files = [File("a.csv", [ROW])]
    rig.commit("note", ORDERS, files, mode="merge", primary_key=("idd",))
    rig.commit("parts", ORDERS, files, mode="merge", primary_key=("id",), delete_when={"opp": "D"})

    done = world.command("query", "SELECT count(note) AS n FROM parts", "--csv")
    assert done.stdout == "n\n1\n" and "No file of parts has the column opp" in done.stderr
    with pytest.raises(ExtractorError, match="names the column idd"):
        answer(rig, "FROM note")


def test_datasets_that_differ_only_in_letter_case_fail_only_the_queries_that_use_them(world, rig, orders):
    for name in ("Stock", "stock"):
        rig.commit(name, columns(n="INTEGER"), [File("a.csv", [{"n": 1}])])

    refused = world.command("query", "FROM stock")
    assert refused.returncode == 1 and "Stock and stock differ only in letter case" in refused.stderr
    assert world.command("query", "SELECT 1 AS stock FROM orders").returncode == 0


def test_a_query_outlasts_faults_and_never_answers_without_an_object(rig, orders):
    for kind in ("flip_byte", "cut_body", "503"):
        rig.box.faults.inject(kind, on("read", "contract-rows/"))
    assert answer(rig, "SELECT sum(id) FROM orders") == [(3,)]

    rig.box.storage.delete("pipeline", orders.objects[1].name)
    with pytest.raises(ExtractorError, match=r"has gone. Run `drive-extractor process`"):
        answer(rig, "SELECT id FROM orders")


def test_tables_lists_the_datasets_and_how_far_bigquery_has_come(world, rig, orders):
    rig.box.bigquery.tables["sandbox.drive.taken"] = TableResource([])
    rig.commit("taken", ORDERS, [File("a.csv", [ROW])])
    rig.commit("gone", (), [])
    rig.commit("stock", ORDERS, [File("a.csv", [ROW])])
    rig.catch_up()
    snapshots = [File("s 2026-01-01.csv", [ROW] * 5), File("s 2026-01-02.csv", [ROW] * 3)]
    rig.commit("stock", ORDERS, snapshots, mode="snapshot")

    lines = [" ".join(line.split()) for line in world.command("tables").stdout.splitlines()]
    assert lines[3:6] == [
        "orders append 2 2 1 8 2026-03-02 00:00 current",
        "stock snapshot 3 2 8 2026-03-02 00:00 behind",
        "taken append 1 1 8 2026-03-02 00:00 failed",
    ]
    assert lines[-1].startswith("taken: sandbox.drive.taken exists")
    detail = " ".join(world.command("tables", "orders").stdout.split())
    assert "tags list of STRING" in detail and "april b.csv 1 stale" in detail
    (listed,) = json.loads(world.command("tables", "orders", "--json").stdout)
    assert (listed["rows"], listed["bigquery"]["table"]) == (2, "sandbox.drive.orders")
    assert 'no dataset "order"' in world.command("tables", "order").stderr


def test_doctor_checks_bigquery_and_changes_nothing(world, rig, orders):
    def verdict(dataset="sandbox.drive"):
        checks = json.loads(world.command("doctor", "--json", BIGQUERY_DATASET=dataset).stdout)["checks"]
        last = next((each for each in checks if each["check"] == "BigQuery"), checks[0])
        return f"{last['status']}: {last['message']}"

    bigquery = rig.box.bigquery
    assert verdict() == "ok: sandbox.drive is in EU, runs queries, and has 0 of 1 table(s)."
    assert (bigquery.tables, [*bigquery.datasets]) == ({}, ["sandbox.drive"])
    assert verdict("drive").startswith("failed: BIGQUERY_DATASET: write PROJECT.NAME")
    assert verdict("sandbox.typo").endswith("bq mk --dataset --location=LOCATION sandbox:typo")
    bigquery.tables["sandbox.drive.orders"] = TableResource([], "EXTERNAL")
    assert verdict().startswith("failed: sandbox.drive.orders exists")
    bigquery.denied.add("query")
    assert verdict().startswith("warning: This account may not use sandbox.drive.")
