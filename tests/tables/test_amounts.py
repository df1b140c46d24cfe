"""Money and percentages are numbers without a rule, and what only looks like them is not."""

import random
from decimal import Decimal as D

import pyarrow as pa
import pytest

from extractor.tables.currencies import common_currency, same_currency
from extractor.tables.types import amounts, numbers
from extractor.tables.types.shapes import Shapes
from tests.tables.files import column, refusal, run


@pytest.mark.parametrize(
    ("cells", "values", "currency"),
    [
        (["($1,250.00)", "$310.40", "$(4.10)"], ["-1250", "310.4", "-4.1"], "$"),
        (["-$7.25", "$-1.00", "+$2", "0"], ["-7.25", "-1", "2", "0"], "$"),
        ([" $  1,234.50 ", " $ -   ", " $ (12.00)"], ["1234.5", "0", "-12"], "$"),
        (["1.250,00 €", "-3,50\u00a0€", "2,00- €"], ["1250", "-3.5", "-2"], "€"),
        (["1 234 567 €", "−5 €"], ["1234567", "-5"], "€"),
        (["CNY 12.50", "CNY 7"], ["12.5", "7"], "CNY"),
        (["CHF1'250.50", "CHF 7"], ["1250.5", "7"], "CHF"),
        (["USD 100", "USD 250"], ["100", "250"], "USD"),
        (["100 SEK"], ["100"], "SEK"),
        (["$5.00 CAD"], ["5"], "CAD"),
        (["R$ 1.200", "R$ 950"], ["1200", "950"], "R$"),
        (["$45,000", "$120,000"], ["45000", "120000"], "$"),
        (["$5", "$12"], ["5", "12"], "$"),
        (["$4010.1", "$4010.10"], ["4010.1", "4010.1"], "$"),
        (["(5.00)", "12.25", "(3)"], ["-5", "12.25", "-3"], None),
        (["12.50-", "3.00"], ["-12.5", "3"], None),
        (["12.5%", "8%", "-3%", "(1.5%)", "+2 %"], ["0.125", "0.08", "-0.03", "-0.015", "0.02"], None),
        (["12,5 %", "%8"], ["0.125", "0.08"], None),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_amounts_are_numbers(cells, values, currency, step):
    parsed = column(*cells[::step])
    typed = parsed.table.columns[1]
    assert (typed.type, typed.currency, parsed.values["v"]) == (
        "NUMERIC",
        currency,
        [*map(D, values)][::step],
    )


def test_a_percentage_with_many_decimals_is_the_nearest_float():
    assert column("33.3333333333%", "7%").values["v"] == [0.333333333333, 0.07]


@pytest.mark.parametrize(
    "cells",
    [
        ["$5.00", "€5.00"],
        ["$5.00", "CA$5.00"],
        ["EUR 5.00", "USD 5.00"],
        ["15%", "15"],
        ["15%", "$15"],
        ["(1)", "(2)"],
        ["2018", "2019-"],
        ["TOP 10", "TOP 20"],
        ["PHP 7.4", "PHP 8"],
        ["INV 12.50"],
        ["EUR100", "EUR101"],
        ["$5M", "$7M"],
        ["$5.00", "007"],
        ["$3.459", "$3.129"],
        ["1,859 €"],
        ["(5.00"],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_what_is_no_plain_amount_stays_text(cells, step):
    assert column(*cells[::step]).values["v"] == cells[::step]


def test_a_second_currency_is_named():
    assert "more than one currency, as '€7.00' shows" in column("$5.00", "$6.00", "€7.00").notes


@pytest.mark.parametrize(
    ("usual", "last", "ends"),
    [
        ("$1.50", "€1.50", ["$1.50", "€1.50"]),
        ("1.5%", "1.5", ["1.5%", "1.5"]),
        ("(5)", "$2.50", [-5, D("2.5")]),
        ("2.50", "(5)", [D("2.5"), -5]),
        ("$1,200", "$0,5", [D("1.2"), D("0.5")]),
    ],
)
def test_a_late_value_counts_as_an_early_one(usual, last, ends):
    values = run("n;v\n" + f"{'x' * 400};{usual}\n" * 12_000 + f"y;{last}\n", footer_rows=0).values["v"]
    assert [values[0], values[-1]] == ends


def test_a_locale_gives_the_decimal_mark_and_its_own_currency():
    assert column("1.250", locale="de_DE").values["v"] == [1250]
    assert column("1.250", locale="de-CH").values["v"] == [D("1.25")]
    assert column("1.250", locale="de_DE", decimal_mark=".").values["v"] == [D("1.25")]
    assert column("1 250,50 zł", locale="pl_PL").values["v"] == [D("1250.5")]
    assert column("1.250 kr.", locale="da").table.columns[1].currency == "kr."


def test_a_declared_number_takes_amounts_too_but_no_mixture_with_percentages():
    declared = {"types": {"v": "decimal"}}
    assert column("15%", **declared).values["v"] == [D("0.15")]
    assert column("TOP 10", "(3)", **declared).values["v"] == [10, -3]
    assert column("EUR 1.50", **declared).table.columns[1].currency == "EUR"
    assert "more than one currency" in column("$1", "€2", **declared).notes
    assert refusal("n,v\na,15%\nb,15\n", **declared).code == "rejected_rows"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("$", "USD", True),
        ("$", "CAD", True),
        ("US$", "$", True),
        ("¥", "CNY", True),
        ("zł", "PLN", True),
        (None, "€", True),
        ("USD", "CAD", False),
        ("€", "$", False),
        ("£", "EUR", False),
    ],
)
def test_a_symbol_is_the_same_currency_as_any_code_that_it_can_stand_for(one, other, is_same):
    assert same_currency(one, other) == same_currency(other, one) == is_same


def test_a_dataset_names_a_currency_only_if_all_its_files_agree():
    assert common_currency(["$", None, "USD"]) == "USD"
    assert common_currency(["$", "CAD", "USD"]) is None


@pytest.mark.parametrize("spelling", ["${}", "({})", "-{} €", "EUR {}", "{}%", "{}", "{}-"])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_reading_by_shape_gives_what_the_form_itself_does(spelling, marks):
    dice = random.Random(spelling)
    plain = (f"{dice.random() * 10 ** dice.randrange(9):,.{dice.randrange(5)}f}" for _ in range(400))
    cells = [spelling.format(each.translate(str.maketrans(".,", marks))) for each in plain]
    text = pa.array(["skipped", None, *cells, None])[1:]
    forms = [each for each in (*numbers.INFERRED, *amounts.inferred_forms(())) if each.type == "NUMERIC"]
    read = [(Shapes(text).read(form), form.read(text)) for form in forms]
    assert any(quick is not None for quick, _ in read)
    assert all(quick is None or quick.equals(slow) for quick, slow in read)


@pytest.mark.parametrize("odd", ["", "NA", "1.125", "007.50"])
def test_each_column_of_a_wide_table_keeps_its_own_amounts(odd):
    columns = {
        f"c{number}": [f"{(row * 37 + number) / 8 - 90:.{2 + number % 2}f}" for row in range(2600)]
        for number in range(40)
    }
    columns["c6"][1500] = odd
    lines = [columns, *zip(*columns.values(), strict=True)]

    read = run("".join(",".join(line) + "\n" for line in lines), decimal_mark=".").values

    for name, cells in columns.items():
        is_text = name == "c6" and odd == "007.50"
        right = cells if is_text else [None if cell in ("", "NA") else D(cell) for cell in cells]
        assert read[name] == right, name


def test_a_long_amount_in_a_wide_table_is_not_rounded_to_a_float():
    header, row = ",".join(f"c{number}" for number in range(40)), "1.25," * 39
    rows = [f"{row}1.25"] * 2600 + [f"{row}999999999999999.99"]

    columns = run("\n".join([header, *rows, *rows])).table.evidence.columns

    assert [column.interpretations[0].long for column in columns] == [False] * 39 + [True]


@pytest.mark.parametrize("times", [1, 1000])
@pytest.mark.parametrize(
    ("locale", "cells", "values"),
    [
        ("en_KE", ["Ksh.500", "Ksh.25"], [500, 25]),
        ("nb_NO", ["kr. 500", "kr. 25,50"], [500, D("25.5")]),
        ("es_PE", ["S/.500", "S/.25"], ["S/.500", "S/.25"]),
        (None, ["INR.500", "INR.25"], ["INR.500", "INR.25"]),
        ("en_US", ["$.50", "$.25"], [D("0.5"), D("0.25")]),
    ],
)
def test_a_dot_after_a_currency_in_letters_starts_no_fraction(locale, cells, values, times):
    assert column(*cells * times, locale=locale).values["v"] == values * times


def test_a_column_with_two_decimal_marks_is_told_so():
    assert "because of '100,00'. Write all its numbers in one way" in column("0.08", "1.5", "100,00").notes
