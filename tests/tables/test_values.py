"""Values stay right by default."""

# ruff: noqa: DTZ001 (files hold times without a zone)
from datetime import UTC, date, datetime, time
from decimal import Decimal as D

import pytest

from tests.tables.files import MemorySink, column, refusal, run


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "-20", "0"], "INTEGER", [1, -20, 0]),
        (["9007199254740993", ""], "INTEGER", [2**53 + 1, None]),
        (["-9223372036854775808", " 7 "], "INTEGER", [-(2**63), 7]),
        (["12.0", "3"], "INTEGER", [12, 3]),
        (["19.99", "100", "0.1"], "NUMERIC", [D("19.99"), 100, D("0.1")]),
        (["12.00", "3.00"], "NUMERIC", [12, 3]),
        (["9007199254740993", "0.5"], "NUMERIC", [2**53 + 1, D("0.5")]),
        (["19,99", "1.234,5"], "NUMERIC", [D("19.99"), D("1234.5")]),
        (["1,234.50", "1,200"], "NUMERIC", [D("1234.5"), 1200]),
        (["1\u00a0234,5", "1 200"], "NUMERIC", [D("1234.5"), 1200]),
        (["1'234.50", "+0.5", ".25"], "NUMERIC", [D("1234.5"), D("0.5"), D("0.25")]),
        (["1,234,567", "1,200"], "INTEGER", [1234567, 1200]),
        (["1.234.567", "1.200"], "INTEGER", [1234567, 1200]),
        (["12,34,567.5"], "NUMERIC", [D("1234567.5")]),
        (["1.234", "0.500"], "NUMERIC", [D("1.234"), D("0.5")]),
        (["1.999E+01", "1e-05"], "NUMERIC", [D("19.99"), D("0.00001")]),
        (["0.30000000000000004", "2"], "FLOAT", [0.30000000000000004, 2.0]),
        ([".9473727668497332", "8.463943481445313"], "FLOAT", [0.9473727668497332, 8.4639434814453125]),
        (["1.5e-50", "3.5e+29"], "FLOAT", [1.5e-50, 3.5e29]),
        (["6.02e+43", "-Infinity"], "FLOAT", [6.02e43, float("-inf")]),
        (["TRUE", "false", "True"], "BOOLEAN", [True, False, True]),
        (["2026-01-31", "2026-2-3"], "DATE", [date(2026, 1, 31), date(2026, 2, 3)]),
        (["03/04/2026", "31/01/2026"], "DATE", [date(2026, 4, 3), date(2026, 1, 31)]),
        (["03/04/2026", "1/31/2026"], "DATE", [date(2026, 3, 4), date(2026, 1, 31)]),
        (["31.01.2026"], "DATE", [date(2026, 1, 31)]),
        (["2026/03/04"], "DATE", [date(2026, 3, 4)]),
        (["3 Apr 2026", "30 september 2026"], "DATE", [date(2026, 4, 3), date(2026, 9, 30)]),
        (["Apr 3, 2026"], "DATE", [date(2026, 4, 3)]),
        (
            ["2026-01-31", "2026-01-31T10:05"],
            "DATETIME",
            [datetime(2026, 1, 31), datetime(2026, 1, 31, 10, 5)],
        ),
        (
            ["1/31/2026 12:05 AM", "1/31/2026 12:05:09 pm", "1/31/2026 1:00 PM"],
            "DATETIME",
            [datetime(2026, 1, 31, 0, 5), datetime(2026, 1, 31, 12, 5, 9), datetime(2026, 1, 31, 13)],
        ),
        (
            ["2026-01-31T10:00:00+01:00", "2026-01-31 09:00:00.5000000 UTC"],
            "TIMESTAMP",
            [datetime(2026, 1, 31, 9, tzinfo=UTC), datetime(2026, 1, 31, 9, 0, 0, 500000, UTC)],
        ),
        (["10:05:09", ""], "TIME", [time(10, 5, 9), None]),
        (["09:30", "17:05:01", "3:45 pm"], "TIME", [time(9, 30), time(17, 5, 1), time(15, 45)]),
        (["05/05/2026"], "DATE", [date(2026, 5, 5)]),
        (["0.0", "0.00", "5", "5.00", "2.5"], "NUMERIC", [0, 0, 5, 5, D("2.5")]),
        (["1.0000000000", "1.000000"], "NUMERIC", [1, 1]),
        (["1.75685000", "1.0", "1.00000000"], "NUMERIC", [D("1.75685"), 1, 1]),
        (["-6.65", "-0.", "-12."], "NUMERIC", [D("-6.65"), 0, -12]),
        (["-6,65", "-12,"], "NUMERIC", [D("-6.65"), -12]),
        (["1e-20", "-12."], "FLOAT", [1e-20, -12.0]),
    ],
)
def test_typed(cells, kind, values):
    parsed = column(*cells)
    assert (parsed.types["v"], parsed.values["v"]) == (kind, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "00123"],
        ["1", "12345678901234567890"],
        ["1", "9223372036854775808"],
        ["1.5", "12345678901234567890"],
        ["1.5", "9" * 45 + ".5"],
        ["9007199254740993", "1e-20"],
        ["0.123456789012345678901"],
        ["1.5", "9" * 35 + ".5"],
        ["1.5", "1.0e+999"],
        ["1.5", "1.0e-999"],
        ["1", "0x1F"],
        ["+4930123456"],
        ["555 123 456"],
        ["12E3", "2310009E13"],
        ["123456789012", "1.23E+11"],
        ["192.168.100.200"],
        ["1.5", "1,5"],
        ["NA", "DE", "null"],
        ["NA", "NA"],
        ["yes", "no"],
        ["true", "1"],
        ["3:45"],
        ["09:30", "25:30"],
        ["4010.1", "4010.2", "4010.10"],
        ["4010,1", "4010,10"],
        ["4010.1", "4010.100000", "4010.000000"],
        ["1.1", "1.1000"],
        ["1.", "1.1", "1.2", "2."],
        ["1.1", "1.9", "1.10", "12.3"],
        ["1.2", "1.19", "1.20", "10.3"],
        ["250.5", "250.50", "250.01", "401.9"],
        ["2026-01-31", "2026-02-30"],
        ["2026-01-31", "0000-01-01"],
        ["31/01/2026", "01/31/2026"],
        ["2026-01-31 10:00:00", "2026-01-31 10:00:00Z"],
        ["2026-01-31 10:00:00.123456789"],
        [" a ", "b"],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_stays_text(cells, step):
    parsed = column(*cells[::step])
    assert (parsed.types["v"], parsed.values["v"]) == ("STRING", cells[::step])


@pytest.mark.parametrize(
    ("cells", "setting", "values"),
    [
        (["03/04/2026"], {"date_format": "%d/%m/%Y"}, [date(2026, 4, 3)]),
        (["03/04/2026"], {"date_format": "%m/%d/%Y"}, [date(2026, 3, 4)]),
        (["23/04/26"], {"date_format": "%d/%m/%y"}, [date(2026, 4, 23)]),
        (["3", "1.234"], {"decimal_mark": "."}, [3, D("1.234")]),
        (["3", "1.234"], {"decimal_mark": ","}, [3, 1234]),
    ],
)
def test_ambiguous_column_stays_text_and_names_its_setting(cells, setting, values):
    unsettled = column(*cells)
    assert unsettled.values["v"] == cells
    assert next(iter(setting)) in unsettled.notes
    assert repr(cells[-1]) in unsettled.notes
    assert column(*cells, **setting).values["v"] == values


def test_own_date_formats():
    assert column("20260403", date_format="%Y%m%d").values == {"n": [0], "v": [date(2026, 4, 3)]}
    assert column("03.04.2026 17h05", date_format="%d.%m.%Y %Hh%M").values["v"] == [
        datetime(2026, 4, 3, 17, 5)
    ]


def test_serial_dates_are_pointed_out_and_can_be_declared():
    assert 'date_format = "excel"' in column("46037", "46056").notes
    declared = column("46037", types={"v": {"type": "date", "date_format": "excel"}})
    assert declared.values["v"] == [date(2026, 1, 15)]


@pytest.mark.parametrize("cells", [["46037.5", "46056"], ["46037,5"], ["46037.5", "46056.333333333336"]])
def test_serial_dates_with_a_time_are_pointed_out_too(cells):
    assert 'type = "datetime", date_format = "excel"' in column(*cells).notes
    declared = column(*cells, types={"v": {"type": "datetime", "date_format": "excel"}})
    assert declared.values["v"][0] == datetime(2026, 1, 15, 12)


@pytest.mark.parametrize("cells", [["46,037.5"], ["46037.5", "12.5"], ["$46037.5"]])
def test_amounts_are_not_pointed_out_as_serial_dates(cells):
    assert "excel" not in column(*cells).notes


@pytest.mark.parametrize(
    ("cells", "rounded"),
    [
        (["-0.010713949999999999", "0.25"], [-0.01071395, 0.25]),
        (["€3343.11", "€3102.3217898325970226955"], [3343.11, 3102.321789832597]),
    ],
)
def test_a_number_with_too_many_digits_is_rounded_only_on_request(cells, rounded):
    parsed = column(*cells)
    assert parsed.values["v"] == cells
    assert 'To round it, set types = { "v" = "float" }' in parsed.notes
    assert column(*cells, types={"v": "float"}).values["v"] == rounded


def test_null_spellings_are_counted_in_typed_columns_only():
    parsed = run("a,b\n1,NA\nNA,x\n#DIV/0!,\nNA,n/a\n5,y\n")
    assert parsed.values == {"a": [1, None, None, None, 5], "b": ["NA", "x", None, "n/a", "y"]}
    assert parsed.table.null_spellings == {"a": {"NA": 2, "#DIV/0!": 1}}
    assert parsed.table.null_counts == {"a": 3, "b": 1}


def test_own_null_values():
    assert column("1", "-999", null_values=[-999]).values["v"] == [1, None]
    assert column("1", "NA", null_values=[]).values["v"] == ["1", "NA"]


def test_the_value_that_keeps_a_column_text_is_named():
    assert "v stays text because of 'about 3'" in column("1", "2.5", "about 3", "4").notes


def test_codes_that_look_like_fractions_are_pointed_out():
    assert "'4010.1' and '4010.10' would become one number" in column("4010.1", "4010.10").notes
    assert "'1.10' loses its last zero" in column("1.9", "1.10").notes
    assert column("1.90", "1.10", "5").notes == ""
    assert column("5.5", "5.50", types={"v": "decimal"}).values["v"] == [D("5.5")] * 2
    amounts = column("0.50", *(f"{number}.5" for number in range(10_001)))
    assert amounts.types["v"] == "NUMERIC"


@pytest.mark.parametrize(
    "cells",
    [
        ["12.5", "12.50", "7", "130.25"],
        ["12.5", "12.50", "-12.25"],
        ["3.1", "3.10", "14.05"],
        ["2,5", "2,50", "19"],
    ],
)
def test_amounts_typed_by_hand_are_numbers_however_their_zeros_are_spelled(cells):
    parsed = column(*cells)
    assert parsed.values["v"] == [D(cell.replace(",", ".")) for cell in cells]
    assert "loses its last zero" in parsed.notes


def test_a_column_follows_the_format_that_the_rest_of_its_file_shows():
    assert run("due,v\n04/30/2026,03/04/2026\n").values["v"] == [date(2026, 3, 4)]
    assert run("price,v\n19.99,1.249\n").values["v"] == [D("1.249")]
    assert run("price;v\n19,99;1.249\n").values["v"] == [1249]
    assert run("version;v\n2.5;1.249\n").values["v"] == ["1.249"]
    assert run("a,b,v\n04/30/2026,30/04/2026,03/04/2026\n").values["v"] == ["03/04/2026"]


MANY = 120_000


def long_file(usual, last):
    return "n;note;v\n" + f"1;{'x' * 40};{usual}\n" * MANY + f"2;y;{last}\n"


@pytest.mark.parametrize(
    ("usual", "last", "ends"),
    [
        ("100", "19.99", [100, D("19.99")]),
        ("100", "abc", ["100", "abc"]),
        ("1.50", "00123", ["1.50", "00123"]),
        ("4010.1", "4010.10", ["4010.1", "4010.10"]),
        ("1.5", '"1.55555555555;2.6666666666666666"', ["1.5", "1.55555555555;2.6666666666666666"]),
        ("1.5", "01.5", ["1.5", "01.5"]),
        ("NA", "7", [None, 7]),
        ("", "7", [None, 7]),
        ("1.234", "0,5", [1234, D("0.5")]),
        ("03/04/2026", "04/30/2026", [date(2026, 3, 4), date(2026, 4, 30)]),
        ("2026-01-02", "2026-01-02 03:04:05", [datetime(2026, 1, 2), datetime(2026, 1, 2, 3, 4, 5)]),
        ("9007199254740993", "1e-20", ["9007199254740993", "1e-20"]),
    ],
)
def test_a_late_value_widens_the_column_in_a_second_pass(usual, last, ends):
    parsed = run(long_file(usual, last))
    values = parsed.arrow()["v"]
    assert (len(values), [values[0].as_py(), values[-1].as_py()], parsed.opens) == (MANY + 1, ends, 2)


def test_a_file_whose_types_hold_is_read_once():
    assert run(long_file("100", "NA")).opens == 1
    assert run(long_file("100", "1.5"), sample_size=MANY + 1).opens == 1


def test_declared_types_take_more_than_inference_does():
    types = {"a": "integer", "b": "decimal", "c": "boolean", "d": "timestamp", "e": "time", "f": "date"}
    text = (
        "a;b;c;d;e;f\n"
        "007;$1,234.50;yes;2026-01-02 03:04:05.123456789;3:45 pm;2026-01-02 00:00:00\n"
        "１２;2 €;0;NA;;\n"
    )
    assert run(text, types=types, header=True).values == {
        "a": [7, 12],
        "b": [D("1234.5"), 2],
        "c": [True, False],
        "d": [datetime(2026, 1, 2, 3, 4, 5, 123456, UTC), None],
        "e": [time(15, 45), None],
        "f": [date(2026, 1, 2), None],
    }


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("integer", "1", "19.99"),
        ("integer", "1", "9" * 20),
        ("decimal", "1.5", "0.1234567891"),
        ("date", "2026-01-31", "2026-02-30"),
        ("date", "2026-01-31", "2026-01-31 10:00:00"),
        ("boolean", "true", "maybe"),
    ],
)
def test_a_value_not_of_its_declared_type_rejects_its_row(kind, good, bad):
    text = f'n,v\n"a\nb",{good}\n\nd,{good}\nc,{bad}\n'
    error = refusal(text, sink=(sink := MemorySink()), types={"v": kind})
    assert (error.code, bad in error.detail, bad in error.message) == ("rejected_rows", True, False)
    assert [(row["line"], row["row"]) for row in sink.rejected()] == [(6, f'{{"n":"c","v":"{bad}"}}')]
    assert run(text, types={"v": kind}, max_rejected_rows=1).values["n"] == ["a\nb", "d"]


def test_a_failure_names_every_kind_of_problem_with_its_rows():
    text = "n,v,day\na,1,2026-01-31\nb,x,soon\nc,y,2026-01-31\nd,1,2026-01-31,extra\ne,2,2026-01-31\n"
    detail = refusal(text, types={"v": "integer", "day": "date"}).detail
    assert "line 3: v is declared INTEGER, but holds 'x' (likewise line 4). Line 3: day is declared" in detail
    assert "Line 5: it has 4 field" in detail


@pytest.mark.parametrize("allowed", [0, 10])
def test_a_table_without_a_readable_row_fails_and_is_not_told_to_allow_more(allowed):
    error = refusal("n,v\n1,x\n2,y\n", types={"v": "integer"}, max_rejected_rows=allowed)
    assert (error.code, "max_rejected_rows" in error.message) == ("rejected_rows", False)


def test_a_rejected_row_names_its_line_in_the_file():
    options = {"types": {"v": "integer"}, "max_rejected_rows": 2}
    lines = run('{"v":1}\n\n{"v"\n{"v":"x"}\n', "t.jsonl", **options).sink.rejected()
    fields = run("n,v\na,1\nb,2,3\nc,x\nd,4\n", **options).sink.rejected()
    assert [row["line"] for row in (*lines, *fields)] == [3, 4, 3, 4]
    assert {tuple(row) for row in fields} == {("line", "reason", "row")}


def test_rows_that_are_left_out_are_listed_once_even_after_a_second_pass():
    parsed = run("Report\n\n" + long_file("100", "19.99"))
    assert (parsed.opens, [(row.row, row.reason) for row in parsed.table.left_out.rows]) == (
        2,
        [(1, "title")],
    )


def test_a_declared_type_does_not_guess_either():
    error = refusal("n,v\na,03/04/2026\n", types={"v": "date"})
    assert (error.code, "date_format" in error.message) == ("ambiguous_format", True)
    late = run(long_file("03/04/2026", "04/30/2026"), types={"v": "date"})
    assert late.arrow()["v"][0].as_py() == date(2026, 3, 4)


def test_a_number_that_ends_in_its_mark_is_read_in_a_large_batch():
    values = run(long_file("1.50", "-12.")).arrow()["v"]
    assert (values[0].as_py(), values[-1].as_py()) == (D("1.5"), -12)


def test_a_last_zero_is_kept_where_the_file_or_the_rule_shows_that_it_counts():
    key = {"mode": "merge", "primary_key": ["v"]}
    assert column("4010.10", "4020.2").values["v"] == ["4010.10", "4020.2"]
    assert column("2.10", **key).table.columns[1].codes
    assert column("2.10", unique=["v"]).values["v"] == ["2.10"]
    assert column("4010.10", unique=["n", "v"]).values["v"] == ["4010.10"]


@pytest.mark.parametrize(
    "cells", [["4010.10", "4020.25"], ["4010.1", "4020.25"], ["4010.10", "20.2"], ["4010.10", "4020"]]
)
def test_amounts_of_one_length_are_no_codes(cells):
    assert column(*cells).types["v"] == "NUMERIC"
