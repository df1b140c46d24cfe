"""Small files that stand for a great deal of work are read at once, or refused by a stated limit."""

import openpyxl
import pytest

from extractor.tables import limits
from tests.tables.files import old_workbook, refusal, run, saved, workbook

WIDE_HEADER = ",".join(f"c{number}" for number in range(3000)) + "\n"


def page(rows):
    return f"<html><table>{rows}</table></html>"


def test_a_merged_cell_of_dots_is_read():
    label = "." * 4000 + "x"
    text = page(f"<tr><th>name<th>n<tr><td rowspan=2>{label}<td>1<tr><td>2")
    assert run(text, "t.xls").values == {"name": [label, label], "n": [1, 2]}


def test_cells_that_span_thousands_of_columns_make_none():
    assert run(page("<tr><td>name" + "<tr><td colspan=9999>x" * 1999), "t.xls").values == {
        "name": ["x"] * 1999
    }


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (page("<tr><td colspan=9998>x<td>1" * 1999), "t.xls"),
        (WIDE_HEADER + "1,2\n" * 5000, "t.csv"),
        (WIDE_HEADER + "1," * 2999 + "1" + "\n" * 5000, "t.csv"),
    ],
    ids=["spans", "short rows", "blank lines"],
)
def test_a_wide_table_of_empty_cells_is_refused(text, name):
    assert refusal(text, name).code == "too_many_empty_cells"


@pytest.mark.slow
def test_lines_that_each_reopen_a_quote_are_rejected_and_the_rows_between_them_are_kept():
    parsed = run("a,b\n" + "y,1\n" * 200 + 'x","\ny,1\n' * 20_000, max_rejected_rows=20_000)
    assert (parsed.table.rows_written, parsed.table.rows_rejected) == (20_200, 20_000)


def test_line_breaks_within_quotes_make_no_empty_cells():
    header = ",".join(f"c{number}" for number in range(300))
    assert run(f'{header}\n{"1," * 299}"a{chr(10) * 9000}b"\n').table.rows_written == 1


def test_a_stray_cell_far_to_the_right_is_refused():
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.cell(1999, 9999, "x")
    assert refusal(saved(book), "t.xlsx").code == "too_many_empty_cells"


def test_tabs_share_one_allowance_of_empty_cells(monkeypatch):
    monkeypatch.setattr(limits, "SHEET_CELLS", 200_000)
    book = openpyxl.Workbook()
    for tab in (book.active, book.create_sheet("Other")):
        tab.append(["a", "b"])
        tab.append([1, 2])
        tab.cell(1000, 190, "x")
    error = refusal(saved(book), "t.xlsx")
    assert "With the tabs before it" in error.message and error.position.endswith("row 1,000")


SMALL_TABLE = {(0, 0): "k", (0, 1): "n", (1, 0): "a", (1, 1): 1.2345}


@pytest.mark.parametrize(("stray", "tabs"), [((65535, 255), 1), ((65535, 30), 40)])
def test_an_xls_with_stray_cells_is_refused_before_it_is_loaded(stray, tabs):
    error = refusal(old_workbook(SMALL_TABLE | {stray: "x"}, tabs), "t.xls")
    assert (error.code, "5,000,000 empty cells" in error.message) == ("sheet_too_large", True)


def test_an_xls_that_only_declares_a_huge_extent_is_read():
    book = old_workbook(SMALL_TABLE)
    last_row = book.index(b"\x00\x02\x0e\x00") + 8
    book = book[:last_row] + b"\xff\xff\xff\x7f" + book[last_row + 4 :]
    assert run(book, "t.xls").values["k"] == ["a"]


def test_an_xls_whose_parts_lead_round_in_a_circle_is_refused():
    book = bytearray(old_workbook(SMALL_TABLE))
    next_sectors = book.index(b"\x01\0\0\0\x02\0\0\0\x03\0\0\0")
    book[next_sectors] = 0
    size_of_the_stream = book.index("Workbook".encode("utf-16-le")) + 120
    book[size_of_the_stream : size_of_the_stream + 4] = b"\x00\xff\xff\x7f"
    assert "circle" in refusal(bytes(book), "t.xls").detail


def test_too_many_tabs_are_refused_unless_fewer_are_chosen(monkeypatch):
    monkeypatch.setattr(limits, "TABS", 2)
    book = workbook(**{tab: [["n"], [1]] for tab in ("North", "South", "West")})
    assert refusal(book, "t.xlsx").code == "too_many_tabs"
    assert len(run(book, "t.xlsx", sheet="*th").result.tables) == 2
