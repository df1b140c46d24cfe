"""Totals are left out on evidence, wherever they stand."""

import pytest

from tests.tables.files import refusal, run, sheet_of, sifted

TOTALS = {
    "last": ("item,n\npen,1\nink,2\nTotal,3\n", [4]),
    "label with more words": ("item,n\npen,10\nink,20\nTotal for the year,30\n", [4]),
    "label in a later column": (
        "day,to,fare\n2026-01-15,Leeds,3.50\n2026-01-16,York,4.25\n,Q1 total,7.75\n",
        [4],
    ),
    "label in a column of dates": ("day,fare\n2026-01-15,3.50\n2026-01-16,4.25\nTotal,99\n", [4]),
    "no label": ("item,n\npen,10.50\nink,20.25\n,30.75\n", [4]),
    "on top": ("page,views,rate\nTotal,300,0.4\nhome,100,0.5\nshop,200,0.35\n", [2]),
    "on top with a field more": ("page,views\n,300,Grand total\nhome,100\nshop,150\nhelp,50\n", [2]),
    "above each group": ("item,n\nTotal North,300\na,100\nb,200\nTotal South,120\nc,50\nd,70\n", [2, 5]),
    "nested": (
        "area,shop,n\nN,a,1\nN,b,2\nN,Total,3\nS,c,4\nS,Total,4\nEU total,,7\n"
        "US,d,5\nUS,Total,5\nGrand Total,,12\n",
        [4, 6, 7, 9, 10],
    ),
    "under headings": (
        "account,n\nIncome,\nSales,100\nFees,20\nTotal Income,120\nCosts,\nRent,50\nTotal Costs,50\n",
        [5, 8],
    ),
    "an invoice": ("item,n\npen,60\nink,40\nSubtotal,100\nTax,8\nTotal,108\n", [4, 6]),
    "beside a firm of that name": ("firm,n\nShell,50\nTotal,70\nBP,20\nGrand total,140\n", [5]),
    "decimal commas": ("Posten;Betrag\nMiete;1.200,50\nStrom;99,50\nGesamt;1.300,00\n", [4]),
    "a grouped total of whole numbers": ("Posten;n\na;700\nb;600\nSumme;1.300\n", [4]),
    "money": ('item,n\npen,"$1,000.00"\nrefund,($250.00)\nTOTAL,$750.00\n', [4]),
    "hours": ("who,hours\nAnn,20:45\nBo,11:30\nTotal,32:15\n", [4]),
    "rounded rows": ("item,n\na,33.33\nb,33.33\nc,33.33\nTotal,100.00\n", [5]),
    "a currency beside it": ("item,n,unit\na,10.5,EUR\nb,20,EUR\nTotal costs,30.5,EUR\n", [4]),
    "no label, beside the dates of the report": (
        "to,name,reach,spent\n2026-01-31,,1400,75.10\n2026-01-31,a,1000,45.10\n2026-01-31,b,500,30.00\n",
        [2],
    ),
    "no labels, by account": (
        "acct,doc,who,n\n100,A1,x,10.50\n100,A2,y,20.00\n100,,,30.50\n200,A3,x,7.25\n200,A4,z,1.25\n200,,,8.50\n",
        [4, 7],
    ),
    "nil": ("item,n\na,10.5\nb,-10.5\nTotal,0.00\n", [4]),
    "shares": ("item,share\na,40%\nb,60%\nTotal,100%\n", [4]),
    "over some words": ("item,n\na,10\nb,none yet\nc,20\nTotal,30\n", [5]),
    "a rollup": ("area,item,n\nE,a,100\nE,b,200\nE,,300\nW,a,150\nW,b,250\nW,,400\n,,700\n", [4, 7, 8]),
    "a rollup that spells null": (
        "area,item,n\nE,a,100\nE,b,200\nE,NULL,300\nW,a,150\nW,b,250\nW,NULL,400\nNULL,NULL,700\n",
        [4, 7, 8],
    ),
    "a rollup above its groups": (
        "area,item,n\n,,700\nE,,300\nE,a,100\nE,b,200\nW,,400\nW,a,150\nW,b,250\n",
        [2, 3, 6],
    ),
    "a rollup with a group of one": (
        "area,item,n\nE,a,100\nE,b,200\nE,,300\nN,a,120\nN,,120\nW,a,150\nW,b,250\nW,,400\n,,820\n",
        [4, 6, 9, 10],
    ),
    "a rollup that starts with a group of one": (
        "area,item,n\nN,a,12\nN,,12\nE,a,100\nE,b,200\nE,,300\nW,a,15\nW,b,25\nW,,40\n,,352\n",
        [3, 6, 9, 10],
    ),
    "stars": (
        "acct,doc,n\n40,A1,100.50\n40,A2,200.25\n* 40,,300.75\n"
        "50,A3,50.00\n50,A4,25.50\n* 50,,75.50\n**,,376.25\n",
        [4, 7, 8],
    ),
    "results of accounts": (
        "line,n\nSales,900\nFees,103.55\nTotal income,1003.55\nGross profit,1003.55\nRent,300\nFuel,49.41\n"
        "Total expenses,349.41\nNet income,654.14\n",
        [4, 5, 8, 9],
    ),
    "a loss": (
        "line,n\nIn,\nSales,90\nTotal in,90\nOut,\nRent,50\nFuel,60\nTotal out,110\nNet loss,-20\n",
        [4, 8, 9],
    ),
    "an invoice with a discount": (
        "item,n\npen,60\nink,140\nSubtotal,200\nDiscount,20\nTax,9\nTotal,189\n",
        [4, 7],
    ),
    "a little off in a large number": ("kind,views\nTotal,100325767\nnew,90632572\nold,9692996\n", [2]),
    "nil in one column": ("item,n,stock\na,5,5\nb,-5,7\nSubtotal,0,\nc,4,1\n", [4]),
    "the only row": ("item,n\npen,60\nTotal for March,60\n", [3]),
    "a rollup of mostly single rows": (
        "area,item,n\nE,a,100\nE,,100\nN,a,200\nN,,200\nW,a,100\nW,b,300\nW,,400\nGrand total,,700\n",
        [3, 5, 8, 9],
    ),
    "a rough figure": ("part,cost\nfan,~1500\ncard,450\nlamp,50\nTotal,~2000\n", [5]),
    "the grand total of averages": ("area,mean\nEast,215.5\nWest,248.75\nGrand Total,231.15\n", [4]),
    "several that say so": (
        "state,name,kind,n\non,A,text,100\noff,B,film,50\nTotal: Campaigns,--,--,150\n"
        "Total: Account,,,170\nTotal: Text,,text,120\nTotal: Film,,film,50\n",
        [4, 5, 6, 7],
    ),
    "one that says so, in the middle": ("item,n\na,10\nTotal: East,99\nb,20\nc,5\n", [3]),
    "a closing block": ("item,size,n\na,S,10\nb,M,20\nSubtotal,,31\nTotal for the account,,99\n", [4, 5]),
    "set apart, with the other sign": ("item,size,n\na,S,-10\nb,M,-20\n,,\n,Total spent,30\n", [5]),
    "a balance with no date": (
        "day,text,n\n2026-01-15,a,10.5\n2026-01-16,b,20\n2026-01-17,c,4\n,Final amount on 17.01.2026,81\n",
        [5],
    ),
    "a balance in the column of dates": (
        "day,text,n\n2026-01-15,a,10.5\n2026-01-16,b,20\nBalance at start of period,,81\n",
        [4],
    ),
    "statistics above the total": (
        "who,post,n\nAsh,a,11.41\nElm,b,25.01\nFir,c,12.30\nMax,,25.01\nMin,,11.41\nTotal,,48.72\n",
        [5, 6, 7],
    ),
    "balances in a column of dates": (
        "day,to,n\nOpening balance,,70\n2026-01-15,a,1.5\n2026-01-16,b,5.6\n2026-01-17,c,1\n"
        "Closing balance,,78.1\n",
        [2, 6],
    ),
    "a count among the notes": ("day,to,n\n2026-01-15,a,1\n2026-01-16,b,5\nRows exported:,,2\n", [4]),
    "one that is off, among its like": (
        "item,n\na,100\nb,210\nSubtotal,310\nc,5\nd,6\nSubtotal,12\ne,70\nf,81\nSubtotal,151\ng,1\n",
        [4, 7, 10],
    ),
    "statistics below a blank row": ("who,n\nAnn,10\nBo,25\nCy,7\n,\nAverage,14\nMax,25\n", [6, 7]),
    "statistics in full rows": (
        "who,n\nAnn,10\nBo,25\nCy,7\nDi,8\nAverage,12.5\nMax,25\nTotal,50\n",
        [6, 7, 8],
    ),
    "one for each day": (
        "day,name,n\n2026-01-01,A,10\n2026-01-02,B,25\n2026-01-01,Total: Account,14\n"
        "2026-01-02,Total: Account,35\n",
        [4, 5],
    ),
    "japanese": ("品名,数\nペン,10\n紙,20\n合計,30\n", [4]),
}


@pytest.mark.parametrize("name", TOTALS)
@pytest.mark.parametrize("as_sheet", [False, True])
def test_totals_are_left_out_and_listed(name, as_sheet):
    text, rows = TOTALS[name]
    numbers, left_out = sifted(sheet_of(text), "t.xlsx") if as_sheet else sifted(text)
    assert [row.row for row in left_out.rows if row.reason == "total"] == rows
    filled = [row for row, line in enumerate(text.splitlines(), 1) if line.strip(",")]
    assert numbers == [row for row in filled[1:] if row not in rows]


def test_an_average_is_left_out_only_below_a_total():
    assert run("item,n\na,10\nb,20\nTotal,30\nAverage,15\n").values["n"] == [10, 20]
    assert run("rating,n\ngood,10\npoor,20\naverage,15\n").values["n"] == [10, 20, 15]


def test_a_total_may_have_fewer_fields():
    assert run("item,size,n\na,S,10\nb,M,20\nTotal,30\n").values["n"] == [10, 20]


def test_lines_of_dashes_are_left_out():
    text = "item,n\n----,-\na,100\n--b,200\n-----,-----\nTotal,300\n=====,=====\n"
    assert run(text).values == {"item": ["a", "--b"], "n": [100, 200]}
    assert sifted(text)[1].counts == {"dashes": 3, "total": 1}


def test_a_breakdown_of_the_total_is_a_second_table():
    text = "unit,n\na,10\nb,20\nTotal,30\n\nOf which:,\nfull-time,25\npart-time,5\nTotal,30\n"
    assert refusal(text).code == "second_table"
    assert run(text, stop_at_empty_row=True).values["n"] == [10, 20]
