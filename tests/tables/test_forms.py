"""A form nulls what it cannot read in one pass, since a column may hold a million such values."""

import re
from datetime import date
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extractor.tables.types import amounts, dates, kinds, numbers
from extractor.tables.types.conventions import Conventions
from extractor.tables.types.declared import DECLARED_TYPES, declared_forms
from extractor.tables.types.fixed_point import read_fixed_point
from extractor.tables.types.forms import BOOLEAN

FORMS = [
    *numbers.INFERRED,
    *amounts.inferred_forms(("zł", "kr.")),
    BOOLEAN,
    dates.TIME,
    *dates.forms_of(dates.ISO),
    *dates.forms_of("%d %b %Y"),
    *dates.forms_of("excel"),
    *(form for kind in DECLARED_TYPES.values() for form in declared_forms(kind, Conventions(("%d/%m/%y",)))),
]


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.data())
def test_a_value_is_read_alike_whatever_stands_beside_it(data):
    form = data.draw(st.sampled_from(FORMS))
    spelled = st.from_regex(f"(?a:{form.pattern})", fullmatch=True)
    cells = data.draw(st.lists(spelled | st.text("0123456789-.: ", max_size=20), min_size=1, max_size=6))
    alone = [form.read(pa.array([cell])) for cell in cells]
    assert form.read_each(pa.array(cells)).to_pylist() == [each and each[0].as_py() for each in alone]


def test_every_real_day_is_kept_among_unreal_ones():
    parts = list(product((1900, 2000, 2023, 2024, 2100), range(14), range(33)))
    read = dates.forms_of(dates.ISO)[0].read_each(pa.array(f"{y}-{m:02}-{d:02}" for y, m, d in parts))
    assert read.drop_null().to_pylist() == [
        date.fromordinal(day)
        for year in (1900, 2000, 2023, 2024, 2100)
        for day in range(date(year, 1, 1).toordinal(), date(year + 1, 1, 1).toordinal())
    ]


@pytest.mark.parametrize("form", [numbers.INFERRED[0], *amounts.declared_forms("INTEGER")])
def test_the_ends_of_64_bits(form):
    ends = [-(2**63) - 1, -(2**63), 2**63 - 1, 2**63, 2**64 + 5, 10**21]
    assert form.read_each(pa.array(map(str, ends))).to_pylist() == [None, *ends[1:3], None, None, None]


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("0.30000000000000004", True),
        ("0.10000000000000001", True),
        ("1.000000000000000056e-01", True),
        ("1234567890.1200000", True),
        ("812345678901234.56", False),
        ("0.12345678901234567", False),
    ],
)
def test_a_float_column_takes_only_numbers_whose_digits_a_float_keeps(text, is_held):
    form = next(form for form in numbers.INFERRED if form.type == "FLOAT")

    assert form.convert(pa.array([text, "1e-30"])).to_pylist() == [float(text) if is_held else None, 1e-30]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("007", 7),
        (" $1,234.50", 1234.5),
        ("(5.00)", -5),
        ("15 %", 15),
        ("$(4.10)", -4.1),
        ("(3.5%)", -3.5),
        ("R$ 5", 5),
        ("EUR 12.50", 12.5),
        ("INV 1001", None),
        ("1e3", 1000),
        ("2026-01-31", None),
        ("inf", None),
        (".5", 0.5),
        ("", None),
    ],
)
def test_one_answer_to_whether_a_cell_is_a_number(cell, value):
    assert (kinds.is_number(cell), kinds.as_floats(pa.array([cell]), ".")[0].as_py()) == (
        value is not None,
        value,
    )
    assert kinds.is_null(cell) == (not cell)


@pytest.mark.parametrize("first", ["1.5", "-1.50"])
def test_the_shortcut_for_amounts_takes_exactly_those_with_the_first_ones_decimals(first):
    form = rf"-?(0|[1-9]\d*)\.\d{{{len(first.partition('.')[2])}}}"
    spelled = ["".join(marks) for size in range(6) for marks in product("01.-", repeat=size)]
    for text in [*spelled, "0.x1", "+1.5", " 1.5", "1/.5", "-10.01", "-01.01", "9" * 15 + ".99", "１.5"]:
        read = read_fixed_point(pa.array(["9", None, first, text])[1:], numbers.DECIMAL)
        right = [None, Decimal(first), Decimal(text)] if re.fullmatch(form, text, re.ASCII) else None
        assert (read and read.to_pylist()) == right, text


@pytest.mark.parametrize("odd", ["9" * 17 + ".99", "1.125", "7", "-0.00"])
def test_one_amount_of_another_length_among_thousands_keeps_its_value(odd):
    point = next(form for form in numbers.INFERRED if form.type == "NUMERIC")
    amounts = [f"{cents / 100:.2f}" for cents in range(-3000, 3000)] + [odd]

    assert point.read(pa.array(amounts)).to_pylist() == list(map(Decimal, amounts))
