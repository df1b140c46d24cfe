"""Any table written as CSV, xlsx or JSON comes back with the same values."""

# ruff: noqa: DTZ001 (files hold times without a zone)
import csv
import io
import json
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from extractor.tables.types.context import ERROR_CELLS, NULL_SPELLINGS
from tests.tables.files import column, run, workbook

quick = settings(
    derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck)
)

PUNCTUATION = st.text(" \t\r\n\"',;|\\{}#-.0123456789", max_size=8)
# A letter keeps a column text. Text that reads as a number or a date has the last property here.
TEXT = st.tuples(PUNCTUATION | st.text(max_size=8), st.sampled_from("qé語"), PUNCTUATION).map("".join)
CELL_TEXT = st.text(
    st.characters(exclude_categories=["Cc", "Cs", "Cn"]) | st.sampled_from("\t\n"), max_size=8
)
FIRST, LAST = datetime(1901, 1, 1), datetime(2999, 1, 1)
COMMON = [st.booleans(), st.dates(FIRST.date(), LAST.date()), st.integers(0, 999).map("{:04}".format)]
EXACT = [
    TEXT,
    st.integers(-(2**63), 2**63 - 1),
    st.integers(2**63, 10**30).map(str),
    st.decimals(-(10**15), 10**15, places=2),
    st.floats(-1e14, 1e14).filter(lambda number: len(repr(number).partition(".")[2]) != 3),
    st.datetimes(),
]
IN_A_SHEET = [
    CELL_TEXT.map("q{}".format),
    st.integers(-(10**15), 10**15),
    st.decimals(-(10**9), 10**9, places=3),
    st.datetimes(FIRST, LAST).map(lambda moment: moment.replace(microsecond=0)),
]


@st.composite
def tables(draw, kinds):
    size = draw(st.integers(1, 6))
    chosen = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4))
    columns = {
        f"c{at}": draw(st.lists(st.none() | kind, min_size=size, max_size=size))
        for at, kind in enumerate(chosen)
    }
    numbers = range(10, 10 + size)  # None is the sum of others, which would be a sign of a total.
    return [
        dict(zip(["n", *columns], row, strict=True)) for row in zip(numbers, *columns.values(), strict=True)
    ]


def same(written, read):
    if isinstance(written, float):
        return float(read) == written and not isinstance(read, str)
    if isinstance(written, datetime) and type(read) is date:  # A sheet does not tell midnight from a date.
        return written == datetime.combine(read, datetime.min.time())
    return written == read and isinstance(written, bool) == isinstance(read, bool)


def assert_same(rows, parsed):
    assert len(parsed.rows) == len(rows)
    for written, read in zip(rows, parsed.rows, strict=True):
        assert list(written) == list(read)
        assert all(same(written[name], read[name]) for name in written), (written, read)


@pytest.mark.slow
@quick
@given(tables(COMMON + EXACT), st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_csv(rows, delimiter, quoting):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    # In a TSV, a cell of tabs and line breaks can be taken for rows after a stray quote, until a rule says.
    cells = (cell for row in rows for cell in row.values() if isinstance(cell, str))
    is_ambiguous = delimiter == "\t" and any("\t" in cell and {*cell} & {*"\r\n"} for cell in cells)
    assert_same(rows, run(text.getvalue(), **{"quoting": True} if is_ambiguous else {}))


def test_a_cell_with_a_tab_and_a_line_break_is_whole_if_its_lines_do_not_fit_the_table():
    text = 'n\ta\tv\tb\n0\t\t\t\n1\t\t\t\n2\t\t"q\n\t"\t\n'
    assert run(text).values["v"] == [None, None, "q\n\t"]


@pytest.mark.slow
@quick
@given(tables(COMMON + IN_A_SHEET))
def test_xlsx(rows):
    assert_same(rows, run(workbook(list(rows[0]), *(list(row.values()) for row in rows)), "t.xlsx"))


@pytest.mark.slow
@quick
@given(
    tables([*COMMON, *EXACT, st.lists(st.integers(-9, 9)), st.fixed_dictionaries({"x": TEXT})]), st.booleans()
)
def test_json(rows, as_lines):
    lines = [json.dumps(row, default=str) for row in rows]
    assert_same(rows, run("\n".join(lines) if as_lines else f"[{','.join(lines)}]", "t.json"))


@pytest.mark.slow
@quick
@given(
    st.lists(
        st.text("0123456789.,-+eE ", min_size=1, max_size=22)
        | st.from_regex(r"[1-9]\.[0-9]{1,30}e[-+][0-9]{1,2}|[1-9][0-9]{0,40}\.5", fullmatch=True)
        | st.sampled_from(["NA", "1"]),
        min_size=1,
        max_size=3,
    )
)
def test_whatever_is_read_as_a_number_has_the_digits_that_were_written(cells):
    parsed = column(*cells, header=True)
    (_, described), values = parsed.table.columns, parsed.values["v"]
    for cell, value in zip(cells, values, strict=True):
        if described.type == "STRING":
            assert value == cell
        elif cell.strip() in ("", *NULL_SPELLINGS, *ERROR_CELLS):
            assert value is None
        elif not isinstance(value, date):
            marks = {".": "", ",": "."} if described.format == "," else {",": ""}
            written = Decimal(cell.translate(str.maketrans(marks | {" ": ""})))
            assert value == (float(written) if isinstance(value, float) else written)


def test_every_power_of_two_is_a_float_as_python_prints_it():
    powers = [2.0**-exponent for exponent in range(20, 1000)]
    assert column(*map(repr, powers)).values["v"] == powers
