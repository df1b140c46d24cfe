"""Reports whose rows stand in groups, between a heading and a total."""

from tests.tables.files import run


def test_a_grouped_ledger_keeps_its_headings_and_loses_its_balances():
    group = "{0},,,\n,,Opening balance,{1}\n,2026-01-15,a,10.5\n,2026-01-16,b,20\nTotal for {0},,,30.5\n"
    parsed = run("account,day,text,n\n" + group.format("Cash", 700) + group.format("Bank", 55))
    assert parsed.values["account"] == ["Cash", None, None, "Bank", None, None]
    assert parsed.values["n"] == [None, 10.5, 20] * 2
    assert "Kept the rows of one cell" in parsed.notes


def test_a_ledgers_rows_with_an_empty_cell_stay_beside_its_totals():
    rows = "Stock,,,\n,pump,160,160\n,pipe,,160\n,pipe,25,185\nTotal for Stock,,185,\n"
    assert run("account,memo,amount,balance\n" + rows).values["balance"] == [None, 160, 160, 185]
