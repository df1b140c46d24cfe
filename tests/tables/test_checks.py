"""`checks` and `unique`."""

import subprocess
import sys

import pytest

from extractor.tables.results import FailedCheck
from tests.tables.files import run, workbook

SALES = "id,Day,amount,note\n1,2026-03-01,5,\n2,2026-04-02,-7,\n2,2026-03-03,,\n4,2026-03-04,20000,\n"


def failed(expression, path="sales 2026-03.csv", data=SALES):
    return run(data, path, checks={"It holds": expression}).table.failed_checks


def test_a_failure_counts_its_rows_shows_their_values_and_stops_nothing():
    table = run(SALES, checks={"Amounts are small": "amount BETWEEN 0 AND 10000"}).table

    assert table.failed_checks == [FailedCheck("Amounts are small", 2, 3)]
    assert [(each.row, each.column, each.value) for each in table.bad_cells.cells] == [
        (3, "amount", "-7"),
        (5, "amount", "20000"),
    ]
    assert table.rows_written == 4


@pytest.mark.parametrize(
    ("expression", "rows", "first_row"),
    [
        ("date_trunc('month', day) = _stamp", 1, 3),
        ("amount IS NOT NULL", 1, 4),
        ("note IS NOT NULL", 4, 2),
        ("count(*) >= 100", 0, None),
        ("sum(amount) < 100", 0, None),
        ("amount < 2 * avg(amount) OVER ()", 1, 5),
    ],
)
def test_checks_that_fail(expression, rows, first_row):
    assert failed(expression) == [FailedCheck("It holds", rows, first_row)]


@pytest.mark.parametrize(
    "expression",
    ["count(*) = 4", "ID > 0 -- all", "note BETWEEN 1 AND 2", "date_trunc('month', note) = _stamp"],
)
def test_checks_that_pass_as_null_does(expression):
    assert failed(expression) == []


def test_a_bare_header_has_too_few_rows_and_no_bad_one():
    assert failed("count(*) > 0", data="id,amount\n") == [FailedCheck("It holds")]
    assert failed("amount > 0", data="id,amount\n") == []


def test_a_stamp_in_either_order_will_do():
    def is_passed(day):
        return not failed("day = _stamp", "sales 03-02-2026.csv", f"id,day\n1,{day}\n")

    assert [is_passed(day) for day in ("2026-02-03", "2026-03-02", "2026-03-03")] == [True, True, False]


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("price > 0", "no column price"),
        ("sum(price) > 0", "no column price"),
        ("id >", "syntax error"),
        ("id > 0; SELECT 1", "more than one statement"),
        ("id", "not true or false"),
        ("no_such_function(id)", "no_such_function"),
        ("name > 0", "Cannot compare"),
        ("name::INTEGER > 0", "ConversionException"),
    ],
)
def test_a_check_that_cannot_be_made_fails_and_quotes_no_cell(expression, problem):
    (failure,) = failed(expression, data="id,name\n1,secret\n")

    assert problem in failure.problem
    assert "secret" not in failure.message


def test_a_check_reads_no_other_file(tmp_path):
    (other := tmp_path / "other.csv").write_text("n\n1\n")

    (failure,) = failed(f"id IN (SELECT n FROM read_csv('{other}'))")

    assert "cannot read other files" in failure.problem


def test_unique_takes_any_spelling_and_lets_nulls_pass():
    def failures(*names):
        return run(SALES, unique=names).table.failed_checks

    assert failures("id") == [FailedCheck("No two rows have the same id", 1, 4)]
    assert failures("id", "Day") == failures("note") == []
    assert "no column code" in failures("code")[0].problem


def test_the_tabs_of_one_dataset_are_checked_together():
    header = ["id", "name"]
    book = workbook(Jan=[header, [1, "a"], [2, "b"]], Feb=[header, [3.5, "c"], [2, "d"]])

    january, february = run(book, "t.xlsx", unique=["id"], checks={"Four": "count(*) = 4"}).result.tables

    assert january.failed_checks == []
    assert [(each.tab, each.row, each.value) for each in february.bad_cells.cells] == [("Feb", 3, "2")]


def test_rows_are_counted_once_across_batches_and_passes():
    data = "id,amount\n" + "".join(f"{n},{n % 1000}\n" for n in range(200_000)) + "7,0.5\n"

    table = run(data, unique=["id"], checks={"Positive": "amount > 0"}).table

    assert [(each.rows, each.first_row) for each in table.failed_checks] == [(200, 2), (1, 200_002)]
    assert (len(table.bad_cells.cells), table.bad_cells.total) == (20, 201)


@pytest.mark.slow
def test_duckdb_is_not_imported_without_checks():
    code = "import sys; from tests.tables.files import run; run('a,b\\n1,2'); print('duckdb' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
