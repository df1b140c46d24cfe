"""What a workbook's tables and formulas say about its totals."""

import io
import re
import zipfile

import openpyxl
from openpyxl.worksheet.table import Table

from tests.tables.files import run, saved, sifted, workbook


def computed(book, **results):
    """As a spreadsheet program saves it: each of these cells has the result of its formula."""
    source = zipfile.ZipFile(io.BytesIO(book))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = source.read(name).decode()
            for cell, value in results.items():
                part = re.sub(rf'(r="{cell}".*?</f>)<v ?(/>|></v>)', rf"\1<v>{value}</v>", part, count=1)
            target.writestr(name, part)
    return buffer.getvalue()


def test_a_formula_marks_a_total_but_a_sum_across_or_a_running_sum_does_not():
    book = workbook(
        ["area", "n", "both", "so far"],
        ["a", 1, "=SUM(B2:B2)", "=SUM(B$2:B2)"],
        ["b", 2, "=SUM(B3:B3)", "=SUM(B$2:B3)"],
        ["Europe", "=SUM(B2:B3)"],
        ["c", 9, 9, 12],
    )
    assert run(computed(book, C2=1, D2=1, C3=2, D3=3, B4=3), "t.xlsx").values["area"] == ["a", "b", "c"]


STOCK = [["sku", "item", "n"], ["A-10", "Lamp", 14], ["A-11", "Shelf", 7], ["A-12", "Stool", 31]]


def test_a_tables_totals_row_is_believed():
    book = openpyxl.load_workbook(io.BytesIO(workbook(*STOCK, ["Largest", "Stool", 31])))
    book.active.add_table(Table(displayName="Stock", ref="A1:C5", totalsRowCount=1))
    numbers, left_out = sifted(saved(book), "t.xlsx")
    assert (numbers, left_out.counts) == ([2, 3, 4], {"total": 1})
    assert run(saved(book), "t.xlsx", keep_rows="Largest").table.rows_written == 4


def test_a_subtotal_of_the_rows_that_a_filter_shows_is_believed_and_the_hidden_rows_load():
    book = openpyxl.load_workbook(io.BytesIO(workbook(*STOCK, ["Shown", "any", "=SUBTOTAL(109,C2:C4)"])))
    book.active.row_dimensions[3].hidden = True
    parsed = run(computed(saved(book), C5=45), "t.xlsx")
    assert (parsed.values["n"], "rows are hidden" in parsed.notes) == ([14, 7, 31], True)


def test_a_subtotal_that_numbers_the_rows_marks_no_total():
    rows = [[f"=SUBTOTAL(3,B$2:B{number})", item] for number, item in enumerate(["pen", "ink"], 2)]
    assert run(computed(workbook(["n", "item"], *rows), A2=1, A3=2), "t.xlsx").values["n"] == [1, 2]


def test_a_row_worked_out_from_two_others_is_data():
    book = workbook(["item", "n"], ["soap", 4.5], ["brush", 5.25], ["both", "=B2+B3"], ["comb", 2])
    assert run(computed(book, B4=9.75), "t.xlsx").table.rows_written == 4


def test_a_formula_in_a_whole_row_of_data_marks_no_total():
    rows = [
        ["2026-01-15", "Ann", "pen", 1],
        ["2026-01-16", "Bo", "ink", 2],
        ["2026-01-17", "Cy", "set", "=SUM(D2:D3)"],
    ]
    book = workbook(["day", "who", "item", "n"], *rows)
    assert run(computed(book, D4=3), "t.xlsx").values["n"] == [1, 2, 3]
