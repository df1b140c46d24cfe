from decimal import Decimal as D

import pytest

from tests.tables.files import refusal, run

TABLE = "code name    amount\n007  Zoë Li   12.50\n008\n010  Bo, Jr    3.00\n"
VALUES = {"code": ["007", "008", "010"], "name": ["Zoë Li", None, "Bo, Jr"], "amount": [D("12.5"), None, 3]}


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "    \r\n") + "\x1a",
        TABLE.replace("amount\n", "amount\n---- ------- ------\n"),
        f"Balances of all accounts at the end of the month\n\n{TABLE}",
        f"Balances of all accounts at the end of the month\n{TABLE}",
    ],
)
def test_everyday_forms(text):
    parsed = run(text, "t.prn", widths=[5, 8, 6])
    assert (parsed.result.reader, parsed.values, parsed.opens) == ("fixed_width", VALUES, 1)


def test_packed_records_take_their_names_from_the_rule():
    columns = [{"name": "code", "type": "string"}, {"name": "n", "type": "integer"}]
    parsed = run("A10012\nB20003\n", "t.dat", widths=[2, 4], header=False, columns=columns)
    assert parsed.values == {"code": ["A1", "B2"], "n": [12, 3]}


def test_a_long_file_keeps_every_line_and_its_number():
    text = "n     text\n" + "".join(f"{n:<6}{'x' * 900}\n" for n in range(2, 12_000))
    values = run(text, "t.txt", widths=[6, 900], metadata_columns=["row"]).values
    assert values["n"] == values["_row"] == list(range(2, 12_000))


@pytest.mark.parametrize(
    ("text", "line"), [(TABLE + "011  Someone Long  4.00\n", 5), (TABLE.replace("008", "x").upper() * 2, 1)]
)
def test_text_beyond_the_last_column_is_not_cut_off(text, line):
    error = refusal(text, "t.txt", widths=[5, 8, 6 if line == 5 else 4])
    assert (error.code, f"Line {line} has" in error.message) == ("wrong_widths", True)


@pytest.mark.parametrize("options", [{}, {"header": True}, {"header": False}])
@pytest.mark.parametrize("first", ["code name    amount due", "00006Alexandr1234567.50"])
def test_a_first_line_that_is_too_long_is_not_read_as_one_cell(first, options):
    text = f"{first}\n007  Zoë Li   12.50\n010  Bo, Jr    3.00\n"
    error = refusal(text, "t.txt", widths=[5, 8, 6], **options)
    assert (error.code, "Line 1 has 23 characters" in error.message) == ("wrong_widths", True)


def test_names_that_are_too_long_are_no_title_that_makes_the_first_row_a_header():
    text = "code name    town of birth\nab   Zoë     Bonn\ncd   Al      Rome\n"
    assert refusal(text, "t.txt", widths=[5, 8, 6]).code == "wrong_widths"


@pytest.mark.parametrize(("town", "encoding"), [("Zürich", "utf-8"), ("北京", "gbk")])
@pytest.mark.parametrize("counts_bytes", [False, True])
def test_widths_count_bytes_where_the_lines_show_that(town, encoding, counts_bytes):
    padded = town.encode(encoding).ljust(9) if counts_bytes else town.ljust(9).encode(encoding)
    data = b"town     qty   cents \nBern     120450300125\n" + padded + b"230560410236\n"
    values = run(data, "t.txt", widths=[9, 6, 6], encoding=encoding).values
    assert values == {"town": ["Bern", town], "qty": [120450, 230560], "cents": [300125, 410236]}


def test_the_widths_are_needed():
    assert "needs `widths`" in refusal(TABLE, "t.txt", reader="fixed_width").message
