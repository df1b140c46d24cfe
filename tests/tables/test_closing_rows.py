"""A table's last rows are totals where the file says so plainly, and never vanish on a word alone."""

import pytest

from tests.tables.files import refusal, run, sheet_of, sifted

SHOPS = "shop,city,n\na,X,50\nb,Y,75\nc,Z,31\nd,W,44\n"
PAYMENTS = "day,shop,city,n\n2026-01-01,a,X,50\n2026-01-02,b,Y,75\n2026-01-03,c,Z,31\n"
ITEMS = "item,n\na,50\nb,75\nc,31\nd,44\n"


@pytest.mark.parametrize(
    ("rows", "closing"),
    [
        (SHOPS, "Suma,,200"),
        (SHOPS, "Grand total,,99"),
        (SHOPS, "Total: East,,1"),
        (SHOPS, "Total for East,,120"),
        (SHOPS, "Total Expenses,,33"),
        (SHOPS, "合計,,99"),
        (SHOPS, ",,\nTotal,,99"),
        (SHOPS, "Total,,99\nAverage,,12"),
        (SHOPS, "Total North,,120\nTotal South,,33"),
        (SHOPS, "Total North,,125\nTotal South,,75\nTotal,,200"),
        (SHOPS, "Total for North,V,120\nTotal for South,U,33"),
        (SHOPS, "Total Income,,120\nTotal Expenses,,33\nNet,,87"),
        (ITEMS, "Total for East,20"),
        (ITEMS, "Total - North,20\nTotal - South,3"),
        (ITEMS, "Total Income,20\nTotal Expenses,33"),
        (ITEMS, "Total North,81\nTotal South,119"),
        (ITEMS, "Total income,125\nTotal expenses,75\nNet income,50"),
    ],
)
def test_closing_totals_are_left_out(rows, closing):
    assert sifted(f"{rows}{closing}\n")[0] == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "last",
    [
        "Suma,,12",
        "Suma,,999",
        "Suma,,75",
        "Suma,,",
        "Suma",
        "Total,,120",
        "Toplam,,12",
        "Total Wine,,120",
        "Suma,,12\nMax,,3",
        "Suma,,12\nTotal,,999",
        "Max,,120\nMin,,3",
    ],
)
def test_last_rows_that_may_be_shops_or_people_raise_a_question(last):
    error = refusal(f"{SHOPS}{last}\n")
    assert (error.code, "Row 6 holds" in error.message) == ("unclear_footer", True)


def test_each_answer_to_the_question_works():
    text = f"{SHOPS}Suma,,12\n"
    assert "may be a total or a name" in refusal(sheet_of(text), "t.xlsx").message
    assert run(text, keep_rows="Suma").values["n"] == [50, 75, 31, 44, 12]
    assert run(text, drop_rows="Suma").values["n"] == [50, 75, 31, 44]


@pytest.mark.parametrize(
    "text",
    [
        f"{SHOPS}Total Wine,V,120\n",
        f"{SHOPS}Suma,V,12\n",
        f"{ITEMS}Suma,12\n",
        f"{ITEMS}Total Wine,12\nTotal Tools,9\n",
        f"{ITEMS}Total - Lyon Nord,12\n",
        f"{PAYMENTS}2026-01-07,Total Wine,,40\n2026-01-08,Total Wine,,45\n",
        "metric,month,n\nOrders,2026-02,29\nTotal sales,2026-01,940\nTotal sales,2026-02,870\n",
        f"{SHOPS}Total sales,V,1040\nTotal sales,U,1270\n",
        "name,city\nAnn,Oslo\nBo,Rome\nSuma,\n",
        "day,who,city,n\n2026-01-01,a,X,50\n2026-01-02,b,Y,75\n2026-01-04,Suma,,\n",
        "day,memo,n\n2026-01-01,a,50\n2026-01-03,Total for May,9\n2026-01-04,Total for June,4\n",
    ],
)
def test_last_rows_that_are_like_the_data_load(text):
    assert run(text).table.rows_written == text.count("\n") - 1


def test_a_shop_that_lacks_a_field_is_rejected():
    assert refusal(f"{SHOPS}Total Wine,120\n").code == "rejected_rows"


def test_a_total_that_the_rows_above_it_count_leaves_a_person_called_max_in():
    assert run("who,post,n\nAsh,a,11.5\nElm,b,25\nMax,,12\nTotal,,48.5\n").values["who"][-1] == "Max"


def test_a_dated_payment_to_a_shop_does_not_go_with_the_total_below_it():
    assert run(f"{PAYMENTS}2026-01-07,Total Wine,,40\nTotal,,,999\n").values["n"] == [50, 75, 31, 40]


def test_a_label_in_a_column_of_amounts_starts_the_closing_totals():
    rows = "part,shop,duty,price\na,X,5,50\nb,Y,7,75\nc,Z,3,31\n"
    closing = ",,Total owned,$125(CAD)\n,Ann,Total to buy,$31/24\n,,Total,156(CAD)\n"
    assert run(rows + closing).values["price"] == [50, 75, 31]


def test_the_total_above_an_excerpt_need_not_add_up():
    text = SHOPS.replace("a,X", "Total,,999\na,X")
    assert run(f"{text}Showing top 4 results,,\n").values["n"] == [50, 75, 31, 44]
    assert refusal(f"{text}Made by the tills,,\n").code == "unclear_footer"


def test_a_date_stamp_is_a_note_below_data_with_colons():
    text = "account,code,n\nRent,a,50\nWages: Staff,b,75\nFees,c,31\n,,\n"
    assert run(f"{text}Generated On: 06/03/2025,,\n").values["n"] == [50, 75, 31]
    assert run(f"{text}Wages: Others,,\n").values["n"] == [50, 75, 31, None]


def test_a_short_last_row_with_a_whole_amount_is_a_note_only_by_its_label():
    table = "day,n,shop\n2026-03-01,10.10,a\n2026-03-02,11.50,b\n"
    assert refusal(f"{table}Refund pending,99\n").code == "unclear_footer"
    for label in ("Page", "Number of rows", "TRAILER"):
        assert run(f"{table}{label},2\n").table.left_out.counts == {"note": 1}
