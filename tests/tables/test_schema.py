"""Names, projection, and one schema for a dataset across batches."""

# ruff: noqa: DTZ001 (files hold times without a zone)
import io
import json
import re
from datetime import date, datetime
from decimal import Decimal as D

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from extractor.config.matching import Rules
from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.names import column_names
from extractor.tables.rewrite import needs_rewrite, rewrite
from extractor.tables.schema import from_bigquery, merge, to_bigquery
from tests.tables.files import MemoryOutput, MemorySink, column, jsonl, refusal, run


@pytest.mark.parametrize(
    "name",
    [
        "Orders.CSV",
        "in/2026/orders_2026_01_15.csv",
        "2026-01-15 orders.csv",
        "orders-20260115T093000Z.csv",
        "orders 15.01.2026.csv",
        "orders_2026-01.csv",
        "orders Jan 2026.csv",
        "orders 2026-01-15 09.30.00.csv",
        "orders (1).csv",
        "Copy of orders - Copy (2).csv",
        "orders_20260115 (1)~1AbCdEfGhIjKlMnOpQr-_xyz.csv",
        "orders~0123456789abcdef.csv",
    ],
)
def test_default_dataset_name(name):
    assert run("a\n1\n", name).table.dataset == "orders"


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        ("store 2041.csv", "store_2041"),
        ("Заказы.csv", "zakazy"),
        ("2026-01-15.csv", "data"),
        ("export.csv", "export"),
        ("returns/2026-01-15.csv", "returns"),
        ("eu/returns/2026/01/15.csv", "returns"),
        ("returns.zip/export (1).csv", "returns"),
        ("returns/day=2026-01-15/part-00000-c000.csv", "returns"),
        ("v1.2.csv", "v1_2"),
    ],
)
def test_other_dataset_names(name, dataset):
    assert run("a\n1\n", name).table.dataset == dataset


def test_column_names():
    parsed = run("Unit Price (€),Größe,Имя,2nd,a,a,,_TABLE_x,batch\n" + "x," * 8 + "x\n")
    assert list(parsed.types) == [
        "unit_price_eur", "grosse", "imya", "_2nd", "a", "a_2", "column_7", "c_table_x", "batch_",
    ]  # fmt: skip
    assert parsed.table.names[0] == ("Unit Price (€)", "unit_price_eur")
    assert list(run("a-b c\nx\n", name_pattern="[ -]", name_replacement="").types) == ["abc"]


def test_names_that_clean_alike_do_not_trade_values_when_reordered():
    assert run("Price $,Price %\n1,2\n").rows == run("Price %,Price $\n2,1\n").rows


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text(max_size=8) | st.sampled_from(["a", "A", "a_2", "column_2", "_FILE_", "x" * 400])))
def test_any_names_become_legal_and_unique(originals):
    names = column_names(originals, DatasetRule())
    assert len(set(names)) == len(originals)
    assert all(re.fullmatch("(?!_file_)[a-z_][a-z0-9_]{0,299}", name) for name in names)


TEXT = "A,B b,C,D,E\n1,2,3,4,5\n"


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({"select": "4,0,2-3"}, {"e": 5, "a": 1, "c": 3, "d": 4}),
        ({"select": ["c", "B b"]}, {"c": 3, "b_b": 2}),
        ({"all_text": True, "types": {"b_b": "integer"}, "select": "0-1"}, {"a": "1", "b_b": 2}),
        (
            {"columns": [{"name": "C", "type": "string"}, {"name": "z", "type": "date"}]},
            {"c": "3", "z": None},
        ),
        (
            {"columns": [{"name": "e", "type": "float"}], "filter_fields": False},
            {"e": 5.0, "a": 1, "b_b": 2, "c": 3, "d": 4},
        ),
    ],
)
def test_projection(options, row):
    assert list(run(TEXT, **options).rows[0].items()) == list(row.items())


def test_a_declared_field_may_come_late_and_in_another_case():
    text = jsonl(*[{"a": 1}] * 1500, {"a": 2, "B": 3})
    parsed = run(text, "t.jsonl", columns=[{"name": "b", "type": "integer"}, {"name": "a", "type": "string"}])
    assert (parsed.rows[-1], parsed.notes) == ({"b": 3, "a": "2"}, "")


def test_slips_in_a_rule_are_named():
    assert "column z" in refusal(TEXT, select=["a", "z"]).message
    assert "number 7" in refusal(TEXT, select="3-7").message
    assert "match no column: z" in run(TEXT, types={"z": "date"}).notes


def test_a_declared_schema_names_a_headerless_file_and_requires_values():
    columns = [{"name": "id", "type": "integer", "nullable": False}, {"name": "note", "type": "string"}]
    parsed = run("1,a\n,b\n", header=False, columns=columns, max_rejected_rows=1)
    assert (parsed.rows, parsed.table.columns[0].mode) == ([{"id": 1, "note": "a"}], "REQUIRED")
    assert "not nullable" in parsed.sink.rejected()[0]["reason"]


@pytest.mark.parametrize(
    "options",
    [
        {"delimeter": ";"},
        {"reader": "csv2"},
        {"encoding": "klingon"},
        {"select": "a"},
        {"date_format": "%d"},
        {"name": "../x"},
    ],
)
def test_bad_rules(options):
    with pytest.raises(ValidationError):
        DatasetRule(**options)


def test_the_first_matching_rule_wins():
    rules = [DatasetRule(pattern="eu/*.csv", name="eu"), DatasetRule(pattern="orders*.csv", name="orders")]
    found = [
        Rules.of(rules).apply([], paths).rule.name
        for paths in (["eu/orders.csv"], ["us/ORDERS.CSV.gz", "us/ORDERS.CSV"], ["x.csv"])
    ]
    assert found == ["eu", "orders", None]


def stored(parsed):
    return from_bigquery(json.loads(json.dumps(to_bigquery(parsed.table.columns))))


def brought_along(earlier, later, output_format="parquet"):
    rewrite(
        io.BytesIO(earlier.files()[0]),
        output := MemoryOutput(),
        stored(earlier),
        stored(later),
        output_format,
    )
    assert output.state == "closed"
    if output_format == "jsonl":
        return [json.loads(line) for line in output.data.splitlines()]
    table = pq.ParquetFile(io.BytesIO(output.data), pre_buffer=False).read(use_threads=False)
    assert table.schema == later.arrow().schema
    return table.to_pylist()


def test_the_stored_form_is_bigquerys_and_keeps_everything():
    parsed = run(jsonl({"a": "31/01/2026 10:00", "b": None, "c": [{"d": 2**60}]}), "t.jsonl")
    assert stored(parsed) == parsed.table.columns
    a, b, c = to_bigquery(parsed.table.columns)
    assert (a["type"], b["type"], c["type"], c["mode"]) == ("TIMESTAMP", "STRING", "RECORD", "REPEATED")
    assert set(a) | set(c) == {"name", "type", "mode", "description", "fields"}


@pytest.mark.parametrize(
    ("monday", "tuesday", "old", "new", "is_rewritten"),
    [
        (["100"], ["19.99"], 100, D("19.99"), True),
        (["19.99"], ["100"], D("19.99"), 100, False),
        (["100"], ["12.0"], 100, 12, False),
        (["0.1"], ["0.12345678901"], 0.1, 0.12345678901, True),
        ([""], ["7"], None, 7, True),
        (["7"], [""], 7, None, False),
        (["7"], ["NA"], 7, None, False),
        (["abc"], ["1.50"], "abc", "1.50", False),
        (["31/01/2026"], ["03/04/2026"], date(2026, 1, 31), date(2026, 4, 3), False),
        (["01/31/2026"], ["03/04/2026"], date(2026, 1, 31), date(2026, 3, 4), False),
        (["31/01/2026"], ["2026-03-04"], date(2026, 1, 31), date(2026, 3, 4), False),
        (["0,5"], ["1.234"], D("0.5"), 1234, False),
        (["0.5"], ["1.234"], D("0.5"), D("1.234"), False),
        (["2026-01-31"], ["2026-01-31 10:00"], datetime(2026, 1, 31), datetime(2026, 1, 31, 10), True),
    ],
)
def test_a_later_batch(monday, tuesday, old, new, is_rewritten):
    first = column(*monday)
    second = column(*tuesday, stored=stored(first))
    assert second.values["v"] == [new]
    assert merge(stored(first), second.table.columns) == second.table.columns
    assert needs_rewrite(stored(first), stored(second), "parquet") == is_rewritten
    assert brought_along(first, second) == [{"n": 0, "v": old}]


@pytest.mark.parametrize(
    ("monday", "tuesday", "setting", "old", "new"),
    [
        ("100", "abc", {"types": {"v": "string"}}, "100", "abc"),
        ("1.50", "00123", {"types": {"v": "string"}}, "1.5", "00123"),
        ("100", "1.234", {"decimal_mark": "."}, 100, D("1.234")),
        ("0.5", "0,5", {"decimal_mark": ","}, D("0.5"), D("0.5")),
        ("31/01/2026", "01/31/2026", {"date_format": "%m/%d/%Y"}, date(2026, 1, 31), date(2026, 1, 31)),
        ("9007199254740993", "1e-20", {"types": {"v": "float"}}, 2.0**53, 1e-20),
    ],
)
def test_a_conflict_names_column_value_and_the_setting_that_settles_it(monday, tuesday, setting, old, new):
    first = column(monday)
    error = refusal(f"n;v\n0;\n1;{tuesday}\n", stored=stored(first))
    assert error.code == "schema_conflict"
    assert all(part in error.detail for part in ("Column v", repr(tuesday), *setting))
    assert tuesday not in error.message
    second = column(tuesday, stored=stored(first), **setting)
    assert (brought_along(first, second)[0]["v"], second.values["v"]) == (old, [new])


def test_a_conflict_names_the_value_that_does_not_fit():
    assert "'oops'" in refusal("n,v\n0,1\n1,oops\n2,x\n", stored=stored(column("1"))).detail


def test_a_column_that_was_text_for_want_of_a_setting_is_typed_once_it_has_it():
    first = column("03/04/2026")
    still = column("31/01/2026", stored=stored(first))
    assert (still.types["v"], "Set date_format" in still.notes) == ("STRING", True)
    second = column("05/04/2026", stored=stored(first), date_format="%d/%m/%Y")
    assert brought_along(first, second) == [{"n": 0, "v": date(2026, 4, 3)}]


def test_a_declared_type_that_earlier_values_lack_rewrites_nothing():
    first = column("abc")
    second = column("1", stored=stored(first), types={"v": "integer"})
    with pytest.raises(ParseError, match="an earlier file has"):
        rewrite(
            io.BytesIO(first.files()[0]), output := MemoryOutput(), stored(first), stored(second), "parquet"
        )
    assert output.state == "discarded"


def test_columns_match_by_name_at_every_depth():
    first = run(jsonl({"a": 1, "r": [{"x": 1}], "e": []}), "t.jsonl")
    second = run(
        jsonl({"b": "new", "R": [{"y": True, "x": 0.5}], "e": [{"z": 1}]}), "t.jsonl", stored=stored(first)
    )
    assert second.rows == [{"a": None, "r": [{"x": D("0.5"), "y": True}], "e": [{"z": 1}], "b": "new"}]
    assert brought_along(first, second) == [{"a": 1, "r": [{"x": 1, "y": None}], "e": [], "b": None}]


def test_a_change_of_shape_is_a_conflict_that_json_settles():
    first = run(jsonl({"v": {"x": 1}}), "t.jsonl")
    assert '"v" = "json"' in refusal(jsonl({"v": [1]}), "t.jsonl", stored=stored(first)).message
    second = run(jsonl({"v": [1]}), "t.jsonl", stored=stored(first), types={"v": "json"})
    assert (brought_along(first, second), second.rows) == ([{"v": '{"x":1}'}], [{"v": "[1]"}])


def test_json_lines_output_and_its_rewriting():
    record = {
        "n": 100,
        "d": "2026-01-31",
        "s": 'é"\n',
        "t": "2026-01-31T10:00:00+01:00",
        "r": [{"x": 1e-9}],
        "c": "10:00:00",
    }
    first = run(jsonl(record), "t.jsonl", output_format="jsonl")
    written = record | {"t": "2026-01-31 09:00:00Z"}
    assert json.loads(first.files()[0]) == written
    wider = run(jsonl({"n": 0.5, "new": 1}), "t.jsonl", stored=stored(first))
    assert not needs_rewrite(stored(first), stored(wider), "jsonl")
    changed = run(
        jsonl({"n": "x", "d": "2026-01-31 10:00"}), "t.jsonl", stored=stored(first), types={"n": "string"}
    )
    assert needs_rewrite(stored(first), stored(changed), "jsonl")
    assert brought_along(first, changed, "jsonl") == [written | {"n": "100", "d": "2026-01-31 00:00:00"}]


def test_pages_of_rows():
    parsed = run("a\n1\n2\n3\n4\n", rows_per_file=2, output_format="jsonl", sink=MemorySink())
    assert [target.page for target in parsed.table.outputs] == [1, 2]
    assert parsed.files() == [b'{"a":1}\n{"a":2}\n', b'{"a":3}\n{"a":4}\n']
