# ruff: noqa: DTZ001 (files hold times without a zone)
"""Where an extension says little, the content chooses the reader."""

import io
from datetime import date, datetime, time
from decimal import Decimal as D

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.files import refusal, run, sheet_of

ROWS = [{"day": date(2026, 1, 5), "amount": D("4.5")}, {"day": date(2026, 1, 6), "amount": 7}]
TABBED = "day\tamount\n2026-01-05\t4.50\n2026-01-06\t7\n"
PAGE = (
    "<table><tr><th>day</th><th>amount</th></tr><tr><td>2026-01-05</td><td>4.50</td></tr>"
    "<tr><td>2026-01-06</td><td>7</td></tr></table>"
)


@pytest.mark.parametrize("name", ["t.xls", "t.XLSX", "t.txt", "t.dat"])
@pytest.mark.parametrize("text", [TABBED, "\ufeff" + TABBED.replace("\t", "|").replace("\n", "\r\n")])
def test_a_delimited_table(name, text):
    parsed = run(text, name)
    assert (parsed.rows, parsed.opens, parsed.result.reader) == (ROWS, 1, "delimited")


@pytest.mark.parametrize("name", ["t.xls", "t.txt"])
def test_a_report_with_titles_and_notes_and_a_day_without_rows(name):
    assert run(f"Sales report\t\n\nPeriod: January\n{TABBED}\nExported by the shop.\n", name).rows == ROWS
    assert run("day\tshop\tamount\r\n", name).values == {"day": [], "shop": [], "amount": []}


@pytest.mark.parametrize("name", ["t.xls", "t.txt", "t.dat"])
def test_a_table_in_another_encoding_names_the_setting(name):
    data = "日期\t名称\t金额\n20250311\t茶叶\t12\n20250312\t茶叶\t22\n".encode("gbk")
    error = refusal(data, name)
    assert (error.code, '"gbk" for Chinese' in error.message) == ("wrong_encoding", True)
    assert run(data, name, encoding="gbk").table.rows_written == 2
    assert run(TABBED.encode("utf-16"), name).rows == ROWS


def test_a_long_file_is_read_whole_and_twice_after_its_start_was_looked_at():
    values = run("a|b\n" + f"1|{'x' * 50}\n" * 120_000 + "late|y\n", "t.txt").values["a"]
    assert (len(values), values[0], values[-1]) == (120_001, "1", "late")


@pytest.mark.parametrize(
    "text",
    [
        "Dear all, here are the files.\nThanks, and see you.\n",
        "2026-01-05 10:00:00,123 INFO started\n2026-01-05 10:00:01,456 INFO done\n",
        '{"a":1,"b":2}\n{"a":3,"b":4}\n',
        "one\ntwo\n",
        "Start\t\tHow to begin\nUse\t\tWhat it does\nHelp\t\tWhom to ask\n",
        "Apples, pears, and plums\n",
        "Read me\nFirst, unzip it\nThen, open it\nLast, close it\nThat is all\n",
    ],
)
def test_text_that_is_no_table_stays_as_it_was(text):
    assert run(text, "t.txt").values["body"] == text.splitlines()
    assert run(text, "t.dat").result.passed_through
    assert refusal(text, "t.xls").code == "bad_workbook"


def test_binary_data_is_passed_through_and_a_rule_has_the_last_word():
    assert run(b"a,b\n\0\x07,\xff\n" * 9, "t.dat").result.tables == []
    assert run(TABBED, "t.txt", reader="text").values["body"] == TABBED.splitlines()
    assert run(TABBED, "t.log").values["body"] == TABBED.splitlines()


@pytest.mark.parametrize(
    "page",
    [
        PAGE,
        f"\ufeff\n<!DOCTYPE html><html><style>td {{}}</style><body><p>Sales</p>{PAGE.upper()}</body></html>",
        PAGE.replace("</td>", "").replace("</th>", "").replace("</tr>", "\n"),
        PAGE.replace("4.50", "\n <b>4</b>.50&nbsp;<script>x()</script>"),
        f"<table><tr><td>{PAGE}</td></tr></table>",
        f"<table><tr><td colspan=2>Sales report</td></tr></table>{PAGE}",
    ],
)
def test_a_web_page(page):
    parsed = run(page, "t.xls")
    assert (parsed.rows, parsed.result.reader) == (ROWS, "html")


def test_cells_of_a_page_that_span_keep_the_others_in_their_columns():
    page = """<table><tr><th>area<th>fee<th>note<th>n
        <tr><td rowspan=2>R&amp;D<td rowspan=2>10<td>a<br>b<td>1
        <tr><td>ü<td>2
        <tr><td colspan=3>Other<td>4</table>"""
    assert run(page, "t.html", reader="html").values == {
        "area": ["R&D", "R&D", "Other"],
        "fee": [10, None, None],
        "note": ["a\nb", "ü", None],
        "n": [1, 2, 4],
    }


@pytest.mark.parametrize("page", [PAGE[:-8], PAGE[:-20], "<html><body>Please sign in</body></html>"])
def test_a_page_without_a_whole_table_fails(page):
    assert refusal(page, "t.xls").code == "bad_html"


def xml_workbook(**tabs):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    sheets = (f'<Worksheet ss:Name="{name}"><Table>{rows}</Table></Worksheet>' for name, rows in tabs.items())
    return f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">{"".join(sheets)}</Workbook>'


def cell(text, kind="String", settings=""):
    return f'<Cell {settings}><Data ss:Type="{kind}">{text}</Data></Cell>'


@pytest.mark.parametrize("name", ["t.xls", "t.xml"])
def test_an_xml_spreadsheet(name):
    rows = [
        "".join(map(cell, ["code", "n", "at", "clock", "ok"])),
        cell("007", settings='ss:MergeDown="1"')
        + cell("59.970000000000006", "Number")
        + cell("2026-01-05T00:00:00.000", "DateTime")
        + cell("1899-12-31T08:15:00.000", "DateTime")
        + cell("1", "Boolean"),
        cell("2026-01-05T10:00:00.000", "DateTime", 'ss:Index="3"'),
    ]
    book = xml_workbook(Empty="", Data="<Row ss:Index='3'>" + "</Row><Row>".join(rows) + "</Row>")
    parsed = run(book, name, metadata_columns=["row"])
    assert (parsed.table.tab, "Tab Empty is empty" in parsed.notes) == ("Data", True)
    assert parsed.values == {
        "code": ["007", "007"],
        "n": [D("59.97"), None],
        "at": [datetime(2026, 1, 5), datetime(2026, 1, 5, 10)],
        "clock": [time(8, 15), None],
        "ok": [True, None],
        "_row": [4, 5],
    }
    assert refusal(book[:-30], name).code == "bad_xml"
    assert refusal(book.replace("Index='3'", "Index='99999999'"), name).code == "sheet_too_large"


def test_a_binary_file_named_as_text_is_told_its_extension():
    parquet, avro = io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"n": [1]}), parquet)
    fastavro.writer(
        avro, {"type": "record", "name": "r", "fields": [{"name": "n", "type": "int"}]}, [{"n": 1}]
    )
    files = {".parquet": parquet.getvalue(), ".avro": avro.getvalue(), ".xlsx": sheet_of("n\n1\n")}
    for extension, data in files.items():
        error = refusal(data, "t.csv")
        assert (error.code, extension in error.message) == ("wrong_extension", True)
    assert run("PAR1,PAR2\n4,5\n").rows == [{"par1": 4, "par2": 5}]
