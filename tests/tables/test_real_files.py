"""Files in which a value or a row could go astray unnoticed."""

import re
import zipfile
from decimal import Decimal as D
from io import BytesIO

import openpyxl
import pytest

from tests.tables.files import column, jsonl, refusal, run, saved, workbook


@pytest.mark.parametrize(
    "text",
    [
        "A-1001,Bolt\nB-2040,Nut\n",
        "Ann,Oslo\nBo,Rome\nCy,Oslo\n",
        "name,25%,50%,75%\na,1%,7%,3%\nb,5%,2%,4%\n",
        "day,09:00,10:00\nMon,00:30,00:45\nTue,00:10,00:20\n",
        "name,2026-01,2026-02\na,2026-01,2026-03\nb,2026-02,2026-05\n",
        "Save,Save\nOpen file,Open file\n",
        "Ann,1,2,3\nBo,4,1,6\nCy,2,2,2\nDi,7,0,1\nEd,5,5,1\n",
        "Ann,0,1\nBo,1,1\n",
        "Ann,n/a\nBo,1\nCy,3\n",
        "1,Ann,unknown\n2,Bo,3\n3,Cy,4\n",
    ],
)
def test_the_first_row_of_a_headerless_file_is_not_taken_for_names(text):
    assert "header = false" in refusal(text).message
    assert run(text, header=False).table.rows_written == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "ann@example.com\nbo@example.com\n",
        "https://example.com/a,Ann\nhttps://example.com/b,Bo\n",
        "0b9c1d7e-52f3-4a11-9d0e-7c2f5a6b8e90\nf1e2d3c4-b5a6-4789-8abc-def012345678\n",
        "Ann,09:30\nBo,10:15\n",
        "Rent,1200\nFood,350\n",
        "Rent,1200,1150\nFood,350,410\n",
        "Ann,5%\nBo,12.5%\n",
        "Ann;19,99 €\nBo;5,00 €\n",
        "Ann,(5.00)\nBo,3.00\nCy,4.00\n",
        'Ann,"Jan 5, 2026"\nBo,"Feb 7, 2026"\n',
        "2026-01-05,15\n2026-01-06,16\n50:00:00,17\n",
        ",4711,2025-03-04T10:00:00,Payment,,\n,,,,30.00,0.00\n",
    ],
)
def test_a_first_row_that_cannot_be_names_gives_numbered_columns(text):
    parsed = run(text)
    assert (parsed.table.rows_written, "columns are numbered" in parsed.notes) == (text.count("\n"), True)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("Name:,City:\nAnn,Oslo\nBo,Rome\n", ["name", "city"], 2),
        ("Name:\nAnn\nBo\n", ["name"], 2),
        ("who,score\r\r\nAnn,late\r\r\nBo,ill\r\r\nCy,1\r\r\nDi,2\r\r\nEd,3\r\r\n", ["who", "score"], 5),
        ("who,score\nAnn,ill\n\nBo,ill\nCy,1\nDi,2\nEd,3\n", ["who", "score"], 5),
        ("name,city\nAnn,Oslo\nname,city\nBo,Rome\n", ["name", "city"], 2),
        ("Name:,City\nAnn,Oslo\nBo,Rome\n", ["name", "city"], 2),
        ("Name:,Age\nAnn,30\nBo,41\n", ["name", "age"], 2),
        ("Customers\n\nCustomers,City\nAnn,Oslo\n", ["customers", "city"], 1),
        ("id,2025\n1,50\n2,60\n", ["id", "_2025"], 2),
        ("day,101,102\n2026-01-31,5,6\n", ["day", "_101", "_102"], 1),
        ("shop,1,2,3,total\nOslo,5,6,7,18\n", ["shop", "_1", "_2", "_3", "total"], 1),
        (",0,1\n0,5,6\n1,7,8\n", ["column_1", "_0", "_1"], 2),
        ("state,2024\nN,-20.45\nS,2.54\nE,5.03\nW,-5.8\n", ["state", "_2024"], 4),
        ("0,1,2,label\n" + "62.1,46.3,55.5,a\n4.8,80.9,7.1,b\n" * 2, ["_0", "_1", "_2", "label"], 4),
        ("day,in,out\n,Bought,Sold\n2026-01-15,5,\n2026-01-16,7,\n", ["day", "in", "out"], 2),
        (
            "Column1,Column2,Column3\nBill,,\nday,to,n\n2026-01-15,a,5\n2026-01-16,b,7\n",
            ["day", "to", "n"],
            2,
        ),
        ("Report\n\nIN,\nFees,5.5\nSales,7\n\nOUT,\nRent,3\nFuel,1\n", ["column_1", "column_2"], 6),
        ("address1,address2\nflat12,block7\n", ["address1", "address2"], 1),
    ],
)
def test_a_header_does_not_give_way_to_a_row_of_data(text, names, rows):
    parsed = run(text)
    assert (list(parsed.types), parsed.table.rows_written) == (names, rows)


@pytest.mark.parametrize(
    "upper", ["id,name\n1,Ann\n2,Bo\n3,Cy\n", "name,city,team\nAnn,Oslo,red\nBo,Rome,blue\n"]
)
def test_a_table_above_another_is_not_left_out_as_its_title(upper):
    text = upper + "\nk,a,b,c,d,e,f\n" + "".join(f"x{n},1,2,3,4,5,6\n" for n in range(8))
    skipped = upper.count("\n") + 1
    assert f"skip_lines = {skipped}" in refusal(text).message
    assert run(text, skip_lines=skipped).table.rows_written == 8
    book = workbook(*(line.split(",") for line in text.splitlines()))
    assert f"skip_lines = {skipped}" in refusal(book, "t.xlsx").message


@pytest.mark.parametrize(
    "text", ["name,age\nAnn,\nBo,\n\nCy,ill\nDi,4\nEd,5\nFa,6\nGu,7\n", "File path\na|b\nc|d\n"]
)
def test_a_line_that_may_be_the_header_is_not_left_out_as_a_title(text):
    assert "skip_lines" in refusal(text).message


def test_narrow_rows_of_data_are_not_titles():
    text = "sku,count\nA,1\nB,2\n" + "C,3,x,y,z\n" * 4
    assert run(text, header=True, max_rejected_rows=4).values == {"sku": ["A", "B"], "count": [1, 2]}


def test_a_banks_details_above_the_header_are_no_table():
    details = "Account;DE02 1203\nHolder;Ann\nFrom;01.01.2026\nTo;31.01.2026\nBalance;5,25\n\n"
    assert run(details + "day;to;ref;kind;sum\n" + "31.01.2026;Bo;x;card;1,5\n" * 6).table.rows_written == 6


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("version", ["1.1", "1.9", "1.10"]),
        ("diagnosis", ["250.00", "250.0"]),
        ("account", ["13-03-4567"]),
        ("slot", ["2026-01-31 10:00-12:00"]),
        ("slot", ["31.01.2026 09:00 -10:30"]),
    ],
)
def test_labels_are_not_read_as_amounts_or_moments(name, cells):
    text = f"n;{name}\n" + "".join(f"1;{cell}\n" for cell in cells)
    assert run(text).arrow()[1].to_pylist() == cells
    assert run(jsonl(*({name: cell} for cell in cells)), "t.jsonl").arrow()[0].to_pylist() == cells


def test_a_code_beside_stored_numbers_is_no_exponent():
    assert run(workbook(["v"], ["12E3"], [1.5]), "t.xlsx").values == {"v": ["12E3", "1.5"]}
    assert run('[{"v": "1E5"}, {"v": 1.5}]', "t.json").values == {"v": ["1E5", "1.5"]}


def test_accountants_negatives_are_read_alike_whether_declared_or_not():
    cells = ["(1,234.50)", "($5.00)", "7.25-", "-$3", "$-4", "2"]
    assert column(*cells).values == column(*cells, types={"v": "decimal"}).values
    assert column(*cells).values["v"] == [D("-1234.5"), -5, D("-7.25"), -3, -4, 2]
    assert refusal("n,v\na,1\nb,(-5)\n", types={"v": "decimal"}).code == "rejected_rows"


def sheet_at_b2(*rows):
    book = openpyxl.Workbook()
    for row in [[], *([None, *row] for row in rows)]:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("mask", "numbers", "shown"),
    [
        ("00000", [1067, 123456, None, "n/a"], ["01067", "123456", None, "n/a"]),
        (r"000\-00\-0000", [12345678], ["012-34-5678"]),
        ("00000", [10115], [10115]),
        ("0.00", [7], [7]),
    ],
)
def test_leading_zeros_that_a_format_shows_are_kept(mask, numbers, shown):
    book = sheet_at_b2(["n", "zip"], *enumerate(numbers))
    for cell in book.active["C"]:
        cell.number_format = mask
    assert run(saved(book), "t.xlsx").values == {"n": list(range(len(shown))), "zip": shown}


def test_a_label_merged_over_rows_belongs_to_each():
    book = sheet_at_b2(["region", "shop", "fee"], ["North", "a", 5], [None, "b"], [], [None, "c", 7])
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("D3:D4")
    parsed = run(saved(book), "t.xlsx")
    assert parsed.values == {"region": ["North", "North", None], "shop": ["a", "b", "c"], "fee": [5, None, 7]}
    assert "merged" in parsed.notes


def with_result(result):
    source = zipfile.ZipFile(BytesIO(workbook(["a", "b"], [1, "=A2*2"])))
    with zipfile.ZipFile(buffer := BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(
                name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>%s</v>" % result, source.read(name))
            )
    return buffer.getvalue()


@pytest.mark.parametrize(("result", "stored"), [(b"", None), (b"0", 0)])
def test_formulas_that_a_script_never_computed_fail_the_file(result, stored):
    assert "require_formula_results" in refusal(with_result(result), "t.xlsx").message
    assert run(with_result(result), "t.xlsx", require_formula_results=False).values["b"] == [stored]
    assert run(with_result(b"2"), "t.xlsx").values["b"] == [2]


def test_names_that_go_on_for_several_rows_fail_with_their_number():
    text = "item,March\n,Closing\n,Quantity\n" + "".join(f"part {n}x,{n}.5\n" for n in range(8))
    assert "header_rows = 3" in refusal(text).message
    assert run(text, header_rows=3).types == {"item": "STRING", "march_closing_quantity": "NUMERIC"}


@pytest.mark.parametrize("times", [1, 5000])
def test_the_dot_of_rupees_is_no_decimal_mark(times):
    cells = ["Rs.500", "Rs.1,250.50", "Rs. 0.5", "-Rs.3.25"] * times
    assert column(*cells).values["v"] == [500, D("1250.5"), D("0.5"), D("-3.25")] * times


def test_a_date_may_end_in_a_dot():
    assert column("2019.04.19.", "2019.04.02.").types["v"] == "DATE"
