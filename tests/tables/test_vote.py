"""One schema for a dataset, whatever the order of its files."""

# ruff: noqa: DTZ001 (files hold times without a zone)
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal as D

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from extractor.tables.datasets import fold
from extractor.tables.datasets.borrowing import Lenders
from extractor.tables.datasets.objection import Objection
from extractor.tables.datasets.vote import Ballot, objections
from extractor.tables.evidence import file_schema_of
from extractor.tables.schema import Schema
from extractor.tables.types.arrays import arrow_schema, conform
from tests.tables.files import jsonl, read


class File:
    def __init__(self, data, path="t.csv", series="t", **options):
        self.data, self.path, self.series, self.options = data, path, series, options

    def __repr__(self):
        return repr(self.data)

    def read(self, wanted=None):
        return read(self.data, self.path, wanted=wanted, **self.options)


def cells(*values, **options):
    return File("n;v\n" + "".join(f"{n};{value}\n" for n, value in enumerate(values)), header=True, **options)


def records(*values, **options):
    return File(jsonl(*({"n": 1, "v": value} for value in values)), "t.jsonl", **options)


@dataclass
class Dataset:
    schema: tuple
    stale: dict
    outcomes: list

    @property
    def type(self):
        return next(column.type for column in self.schema if column.name == "v")

    @property
    def values(self):
        return [getattr(each, "code", None) or each.values["v"] for each in self.outcomes]


def dataset(*files, stale=(), hint=None):
    """Does as the bucket stage does: reads, votes, and reads again what has the wrong file schema."""
    first = [file.read(hint) for file in files]
    own = [(file.series, parsed.table.evidence) for file, parsed in zip(files, first, strict=True)]
    ballots = [
        Ballot(Lenders(own).settled(*each), "name" in file.options)
        for file, each in zip(files, own, strict=True)
    ]
    losers = objections(Counter(ballots))
    schema, fitting = fold.schema_of(Counter(each.evidence for each in ballots if each not in losers), stale)
    outcomes = []
    for file, parsed, ballot in zip(files, first, ballots, strict=True):
        if ballot in losers:
            outcomes.append(losers[ballot].error(parsed.table.examples))
            continue
        file_schema = file_schema_of(ballot.evidence.columns, schema)
        final = parsed if parsed.table.columns == file_schema else file.read(file_schema)
        assert (final.table.columns, final.table.evidence) == (file_schema, parsed.table.evidence)
        assert final.arrow().schema == arrow_schema(file_schema)
        outcomes.append(final)
    return Dataset(
        schema, {file_schema: fold.widened(file_schema, schema) for file_schema in fitting}, outcomes
    )


@pytest.mark.parametrize(
    ("one", "other", "kind", "values"),
    [
        ("100", "19.99", "NUMERIC", [100, D("19.99")]),
        ("100", "12.0", "INTEGER", [100, 12]),
        ("0.1", "0.12345678901", "FLOAT", [0.1, 0.12345678901]),
        ("", "7", "INTEGER", [None, 7]),
        ("NA", "7", "INTEGER", [None, 7]),
        ("NA", "DE", "STRING", ["NA", "DE"]),
        ("abc", "1.50", "STRING", ["abc", "1.50"]),
        ("10001", "00501", "STRING", ["10001", "00501"]),
        ("19.99", "14,50", "NUMERIC", [D("19.99"), D("14.5")]),
        ("9007199254740993", "1e-20", "STRING", ["9007199254740993", "1e-20"]),
        ("31/01/2026", "01/31/2026", "DATE", [date(2026, 1, 31), date(2026, 1, 31)]),
        ("31/01/2026", "03/04/2026", "DATE", [date(2026, 1, 31), date(2026, 4, 3)]),
        ("1/31/2026", "3/4/2026", "DATE", [date(2026, 1, 31), date(2026, 3, 4)]),
        ("0,5", "1.234", "NUMERIC", [D("0.5"), 1234]),
        ("0.5", "1.234", "NUMERIC", [D("0.5"), D("1.234")]),
        ("2026-01-31", "2026-01-31 10:00", "DATETIME", [datetime(2026, 1, 31), datetime(2026, 1, 31, 10)]),
    ],
)
def test_two_files_in_either_order(one, other, kind, values):
    forth, back = dataset(cells(one), cells(other)), dataset(cells(other), cells(one))
    assert (forth.type, forth.values) == (kind, [[value] for value in values])
    assert (back.schema, back.values[::-1]) == (forth.schema, forth.values)


def test_codes_make_text_of_any_number_of_numbers():
    found = dataset(cells("4010.10"), cells("4010.1"), cells("7"), cells("5", "01067"))
    assert found.values == [["4010.10"], ["4010.1"], ["7"], ["5", "01067"]]


def test_twins_that_may_be_codes_fail_beside_numbers_with_the_line_that_cures_it():
    *_, error = dataset(cells("1.5"), cells("2.5"), cells("12.5", "12.50")).outcomes
    assert 'If they are amounts, set types = { "v" = "decimal" }' in error.message


def test_the_minority_fails_with_row_column_value_and_both_cures():
    bad = File("n;v;day\n1;5;2026-01-02\n2;TBD;2026-01-03\n3;6;soon\n")
    good = File("n;v;day\n1;5;2026-01-02\n")
    *_, error = dataset(good, good, bad).outcomes
    assert error.code == "schema_conflict"
    for part in (
        "Column v",
        "row 3 has 'TBD'",
        "Column day",
        "row 4 has 'soon'",
        "null_values",
        '"v" = "string"',
    ):
        assert part in error.detail
    assert "TBD" not in error.message
    assert dataset(cells("1"), cells("2"), cells("5", "TBD", null_values=["TBD"])).values[2] == [5, None]


def test_codes_that_would_merge_lose_to_numbers_by_name():
    error = dataset(cells("1.5"), cells("2.5"), cells("4010.1", "4010.10")).outcomes[2]
    assert "row 3 has '4010.10', which would become one number with '4010.1'" in error.detail


def test_a_majority_of_text_fails_nobody():
    assert dataset(cells("a"), cells("b"), cells("1.50")).values == [["a"], ["b"], ["1.50"]]


def test_a_file_of_another_type_is_shown_by_its_first_value():
    error = dataset(cells("1"), cells("2"), cells("", "2026-01-31")).outcomes[2]
    assert "row 3 has '2026-01-31', which is DATE" in error.detail


@pytest.mark.parametrize(
    ("published", "newcomers", "losers"),
    [
        (["1"], ["x", "y", "z"], ["x", "y", "z"]),
        (["x"], ["1", "2"], []),
        (["1"], ["0.5", "2"], []),
        (["1"], ["01067", "x"], ["x"]),
        (["2026-01-31"], ["01067"], ["01067"]),
        ([""], ["1", "2", "x"], ["x"]),
    ],
)
def test_a_published_type_is_not_put_to_the_vote(published, newcomers, losers):
    ballots = {value: Ballot(cells(value).read().table.evidence, False) for value in newcomers}
    found = objections(
        Counter(ballots.values()), Counter(cells(it).read().table.evidence for it in published)
    )
    assert [value for value in newcomers if ballots[value] in found] == losers


@pytest.mark.parametrize(
    ("lenders", "borrower", "setting"),
    [
        ([cells("19.99"), cells("14,50")], cells("5", "1.249"), "decimal_mark"),
        ([cells("19.99")] * 2, cells("5", "1.249", series="other"), "decimal_mark"),
        ([File("n,v\n1,19.99\n")] * 2, cells("5", "1.249"), "decimal_mark"),
        ([cells("0,5")] * 2, File("n;v\n1;5\n2.5;1.249\n"), "decimal_mark"),
        ([cells("31.01.2026")] * 2, cells("", "04/01/2026"), "date_format"),
        ([cells("31/01/2026")] * 2, cells("", "4/1/2026"), "date_format"),
        ([cells("04/01/2026", date_format="%m/%d/%Y")] * 2, cells("", "04/01/2026"), "date_format"),
    ],
)
def test_a_format_is_borrowed_only_from_alike_files_that_agree(lenders, borrower, setting):
    *_, error = dataset(*lenders, borrower).outcomes
    assert (error.code, f"Set {setting} = " in error.message) == ("ambiguous_format", True)
    assert f"row 3 has '{borrower.data.split(';')[-1].strip()}'" in error.detail


def test_each_shop_borrows_from_those_that_write_as_it_does():
    found = dataset(cells("31/01/2026"), cells("1/31/2026"), cells("04/01/2026"), cells("4/1/2026"))
    assert found.values[2:] == [[date(2026, 1, 4)], [date(2026, 4, 1)]]
    assert dataset(File("n;v\n2.5;0,5\n"), File("n;v\n3.5;1.234\n")).values[1] == [1234]


def test_a_hint_settles_nothing():
    schema = dataset(cells("31/01/2026")).schema
    assert cells("03/04/2026").read(schema).values["v"] == ["03/04/2026"]


def test_a_declared_type_overrules_and_may_borrow():
    text, day = {"types": {"v": "string"}}, {"types": {"v": "date"}}
    assert dataset(cells("1.50"), cells("2"), cells("3", **text)).values == [["1.50"], ["2"], ["3"]]
    assert dataset(cells("a"), cells("b"), cells("2026-01-31", **day)).values[:2] == ["schema_conflict"] * 2
    assert dataset(cells("03/04/2026", **day)).values == ["ambiguous_format"]
    assert dataset(cells("03/04/2026", **day), cells("04/30/2026", **day)).values[0] == [date(2026, 3, 4)]


def test_columns_match_by_name_at_every_depth_and_an_output_holds_its_own():
    one = File(jsonl({"a": 1, "r": [{"x": 1}], "e": []}), "t.jsonl")
    other = File(jsonl({"b": "new", "R": [{"y": True, "x": 0.5}], "e": [{"z": 1}]}), "t.jsonl")
    found = dataset(one, other)
    assert [column.name for column in found.schema] == ["a", "r", "e", "b"]
    assert found.outcomes[0].rows == [{"a": 1, "r": [{"x": D(1)}], "e": []}]


def test_shapes_are_voted_on_too():
    record, items = records({"X": 1.50}), records([1])
    assert dataset(record, items).values == [['{"X":1.5}'], ["[1]"]]
    error = dataset(record, record, items).outcomes[2]
    assert ('"v" = "json"' in error.message, "row 1 has '[1]'" in error.detail) == (True, True)
    assert "Column v.x" in dataset(record, record, records({"x": "a"})).outcomes[2].message


def test_json_numbers_become_text_as_they_are_spelled():
    many = File('{"n":1,"v":4010.10}\n' * 3000, "t.jsonl")
    assert set(dataset(many, records("01067")).values[0]) == {"4010.10"}


def test_an_unrelated_file_does_not_join_a_dataset_by_its_name_alone():
    people, stock = File("id,name,v\n1,Ann,Oslo\n"), File("id,sku,count\n1,x,1\n")
    assert dataset(stock, people, people).values == ["unrelated_columns", ["Oslo"], ["Oslo"]]
    assert dataset(stock, people).values == ["unrelated_columns"] * 2
    assert len(dataset(people, people, File(stock.data, name="t")).schema) == 5
    lineage = {"metadata_columns": ["path", "row", "name"]}
    assert dataset(File(stock.data, **lineage), File(people.data, **lineage)).values[0] == "unrelated_columns"


@pytest.mark.parametrize(
    ("old", "live", "kind", "fits"),
    [
        ("0.5", "1", "NUMERIC", True),
        ("1", "0.5", "NUMERIC", True),
        ("", "2026-01-31", "DATE", True),
        ("2026-01-31", "2026-01-31 10:00", "DATETIME", True),
        ("01067", "1", "STRING", True),
        ("TBD", "1", "STRING", True),
        ("1", "x", "STRING", False),
        ("9007199254740993", "1e-20", "FLOAT", False),
    ],
)
def test_stale_rows_widen_but_do_not_vote(old, live, kind, fits):
    file_schema = cells(old).read().table.columns
    found = dataset(cells(live), stale=[file_schema])
    assert (found.type, file_schema in found.stale) == (kind, fits)


def test_a_misfit_widens_nothing():
    misfit = File("n;v;gone\n2026-01-31;0.5;1\n").read().table.columns
    assert [each.type for each in dataset(cells("1"), stale=[misfit]).schema] == ["INTEGER"] * 2


WORDS = ["", " ", "NA", "7", "1.5", "1,5", "1.249", "007", "x", "1e-20", "true", "9007199254740993"]
WORDS += ["2026-01-31", "2026-01-31 10:00", "4/1/2026", "4/30/2026", "05/05/2026"]
VALUES = st.recursive(
    st.sampled_from([None, 1, 0.5, True, *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=3,
)
FILES = st.one_of(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(lambda words: cells(*words)),
    st.lists(VALUES, min_size=1, max_size=2).map(lambda values: records(*values)),
    st.sampled_from(["7", "NA", "1.249", "1,5"]).map(lambda word: cells(word, types={"v": "decimal"})),
)


def assert_same_types(file_schema, schema):
    for column in file_schema:
        (shared,) = [each for each in schema if each.name == column.name]
        assert (column.type, column.mode) == (shared.type, shared.mode)
        assert_same_types(column.fields, shared.fields)


@pytest.mark.slow
@settings(
    derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
@given(st.lists(FILES, min_size=1, max_size=4), st.lists(FILES, max_size=2), FILES)
def test_neither_order_nor_hint_changes_a_dataset(files, old, hinting):
    earlier = [file.read() for file in old]
    stale = [parsed.table.columns for parsed in earlier]
    forth = dataset(*files, stale=stale)
    back = dataset(*files[::-1], stale=stale[::-1], hint=dataset(hinting).schema)
    assert (back.schema, back.stale, back.values[::-1]) == (forth.schema, forth.stale, forth.values)
    written = [each.table.columns for each in forth.outcomes if not isinstance(each, Exception)]
    for file_schema in (*written, *forth.stale.values()):
        assert_same_types(file_schema, forth.schema)
    for parsed in earlier:
        if file_schema := forth.stale.get(parsed.table.columns):
            (batch,) = parsed.arrow().to_batches()
            widened = conform(
                dict(zip(batch.schema.names, batch, strict=True)), len(batch), arrow_schema(file_schema)
            )
            assert widened["v"].null_count == batch["v"].null_count
            pa.table(widened).validate(full=True)


def test_what_is_stored_comes_back_equal_and_holds_no_cell():
    table = File(jsonl({"A b": "1.249", "r": [{"x": "secret"}], "n": "x"}), "t.jsonl").read().table
    ballot = Ballot(table.evidence, False)
    typed = Ballot(File("a_b,n\n1,2\n").read().table.evidence, False)
    objection = objections({ballot: 1, typed: 2})[ballot]
    for kind, value in ((Ballot, ballot), (Objection, objection), (Schema, table.columns)):
        stored = TypeAdapter(kind).dump_json(value)
        assert {TypeAdapter(kind).validate_json(stored)} == {value}
        assert b"secret" not in stored and b"249" not in stored
    assert cells("1", "2.5").read().table.evidence == cells("7.25").read().table.evidence


def test_the_vote_needs_no_arrow():
    modules = "extractor.tables.datasets.vote, extractor.tables.results"
    code = f"import sys, {modules}; sys.exit('pyarrow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
