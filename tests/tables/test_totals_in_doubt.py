"""Data that resembles a total is kept, and where the evidence is split the file fails with a question."""

import tomllib

import pytest

from tests.tables.files import refusal, run

DATA = {
    "a firm": "firm,sales\nShell,100\nBP,80\nTotal,120\n",
    "a firm first": "firm,sales\nTotal,120\nShell,100\nBP,80\n",
    "a firm whose ID adds up": "id,firm,sales\n1,Shell,50\n2,BP,20\n3,Total,30\n",
    "a firm that adds up by chance": "firm,rank,land\nShell,1,NL\nBP,2,UK\nTotal,3,FR\n",
    "1, 2, 3": "item,n\na,1\nb,2\nc,3\n",
    "0, 1, 2, 3 and an empty cell": "n,v\n0,a\n1,b\n2,c\n3,\n",
    "metrics": "metric,value\nTotal users,500\nTotal orders,30\nRefunds,2\n",
    "a payment of two bills": "day,text,n\n2026-01-15,a,10.25\n2026-01-16,b,20.50\n2026-01-17,paid,30.75\n",
    "one supplier again and again": "area,unit,day,to,n\n" + "N,x,2026-01-15,TOTAL FOODS,10.62\n" * 5,
    "a name that starts with all": "school,n\nAll Saints,310\nHill,120\nPark,150\n",
    "an empty cell now and then": "area,item,n\nE,a,100\nE,,250\nE,b,200\nW,a,150\nW,b,250\nW,,410\n",
    "a repeated amount with an empty cell": "area,item,n\nE,a,100\nE,,100\nE,b,200\nW,a,150\nW,,70\n",
    "nearly empty rows": "n,a,b,c,d\n0,,,,\n1,,,,\n2,,,1000,\n3,,,,\n4,,,,\n5,,False,1000,False\n",
    "an amount again, below an empty one": "who,n\nAnn,1000\nBo,\n,1000\nCy,70\nDi,80\n",
    "a net that is a line of its own": "line,n\nCapital,500\nReserves,120\nNet income,75\n",
    "round numbers that add up": "team,budget\na,20000\nb,30000\nc,50000\nd,10000\ne,60000\n",
    "a word in a list of words": "word,kind,a,b\ntax,x,9,1\nlaw,y,8,5\ntotal,z,6,14\nbrought,,6,14\n",
    "a sum by chance, with an empty cell": "day,to,n\n2026-01-01,a,12.50\n2026-01-02,b,7.25\n"
    "2026-01-02,,19.75\n2026-01-03,c,3.10\n",
    "a large last row": "day,to,n\n2026-01-01,a,12.50\n2026-01-02,b,7.25\n2026-01-02,,900\n",
    "a brand after 1 and 2": "product,qty\nMint,1\nWhite,2\nPaste Total,3\nKids,7\n",
    "equal months": "item,a,b,c,d,e\n" + "".join(f"i{n}{f',{n}' * 5}\n" for n in (15, 21, 36, 800)),
    "two cells at each end": "sku,name,qty,n\nGift card,,2,\n11,a,3,1\n12,b,4,1\n13,c,4,1\nTo come,d,,\n",
    "many empty cells": "day,memo,n\n" + "2026-01-15,a,1.25\n2026-01-15,,7\n2026-01-15,b,3\n" * 30,
    "a person called Max": "name,dept,n\nAnn Lee,HR,11\nBo Chan,IT,12\nMary Jane Smith,,\nMax,IT,14\n",
    "a total in a memo": "day,memo,n\n2026-01-15,pens,1\n2026-01-16,Total: 3 boxes,7\n2026-01-17,ink,2\n",
    "metrics at the end": "metric,value\nRefunds,200\nVisits,700\nTotal users,50\nTotal orders,30\n",
    "one column of several that adds up": "town,share,visits\nAlder,0.142857142857,385\n"
    "Beech,0.285714285714,467\nCedar,0.428571428571,489\nElm,0.857142857143,254\n",
    "a table of statistics": "stat,n\ncount,8\nmean,14.5\nstd,2.25\nmin,7\nmax,25\n",
    "a memo in every row": "day,memo,n\n2026-01-15,Total: net,1\n2026-01-16,Total: net,7\n",
    "a word that holds the word": "item,n\na,10\nb,20\nSummer,30\n",
}
UNCLEAR = {
    "a shop with an empty cell": ("shop,city,n\na,X,50\nb,Y,75\nc,Z,31\nTotal Wine,,120\n", "Total Wine"),
    "a subtotal that is off": ("item,n\na,10\nb,20\nSubtotal,35\nc,5\n", "Subtotal"),
    "a stale total": ("item,n\na,100\nb,200\nc,10\nTotal,300\n", "Total"),
    "a closing total over subtotals with no mark": (
        "month,who,n\nJan,a,100\nFeb,b,200\nQ1,c,300\nApr,d,110\nMay,e,220\nQ2,f,330\nTotal,,630\n",
        "Total",
    ),
    "a figure among the notes": (
        "day,shop,n\n2026-03-01,a,10.10\n2026-03-02,b,11.50\nto be confirmed,,99\n",
        "to be confirmed",
    ),
    "a figure with a caption": (
        "day,shop,n\n2026-03-01,a,10\n2026-03-02,b,17\nLate fee:,,5\n",
        "Late fee:",
    ),
    "a figure with a phrase": (
        "day,shop,n\n2026-03-01,a,10\n2026-03-02,b,17\nSpread of all,,4\n",
        "Spread of all",
    ),
    "one total of two": ("item,n\na,100\nb,200\nTotal A,300\nc,5\nd,6\nTotal B,99\n", "Total B"),
    "margins": ("sex,a,b\nf,100,200\nm,150,250\nAll,250,450\n", "All"),
    "a top total of more than is shown": ("page,views\nTotal,1000\nhome,300\nshop,200\nhelp,90\n", "Total"),
    "a partial total under a long label": (
        "item,n\na,100\nb,200\nc,90\nd,80\nTotal so far,390\n",
        "Total so far",
    ),
    "a country above its regions": (
        "area,code,n\nNorway,NO,5535\nNorth,N,1012\nSouth,S,4021\nEast,E,502\n",
        "Norway",
    ),
    "a region below its towns": (
        "name,a,b\nOslo,7091,3112\nAsker,982,451\nEast,8073,3563\nBergen,2891,1207\n",
        "East",
    ),
    "last year below the total": ("item,n\na,100\nb,200\nTotal,300\nLast year,280\n", "Last year"),
    "an average": (
        "who,age\n" + "".join(f"p{n},{20 + n * n}\n" for n in range(8)) + "Average,37.5\n",
        "Average",
    ),
    "another label, left of an empty cell": (
        "part,n,who\na,10.25,Ann\nb,20.50,Bo\nOverhead,30.75,\n",
        "Overhead",
    ),
    "an average below a subtotal": (
        "crop,size,n\nrye,small,10\nrye,large,30\nrye,Total,40\nrye,Average size,20\noat,small,5\n",
        "Average size",
    ),
    "all on top": ("area,n\nAll areas,3505\nN,1002\nS,2002\nE,501\n", "All areas"),
    "sums under another label": ("area,n\nN,100.25\nS,200.50\nE,50.10\nAll areas,350.85\n", "All areas"),
}


@pytest.mark.parametrize("name", DATA)
def test_data_that_resembles_a_total_is_kept(name):
    assert run(DATA[name]).table.rows_written == DATA[name].count("\n") - 1


def test_a_last_row_that_lacks_a_field_is_no_note_if_it_has_an_amount():
    table = "day,shop,n\n2026-03-01,a,10.10\n2026-03-02,b,11.50\n"
    assert refusal(f"{table}Refund pending,99.00\n").code == "unclear_footer"
    assert run(f"{table}Refund pending,99.00\n", drop_rows="Refund*").table.rows_written == 2
    assert run(f"{table}Page number,2\n").table.left_out.counts == {"note": 1}


@pytest.mark.parametrize("name", UNCLEAR)
def test_split_evidence_fails_with_options_that_each_work(name):
    text, label = UNCLEAR[name]
    error = refusal(text)
    assert (error.code, label in error.detail, label in error.message) == ("unclear_footer", True, False)
    assert all(option in error.message for option in ("drop_rows", "keep_rows", "footer_rows = 0"))
    dropped, kept = (run(text, **{option: label}).table.rows_written for option in ("drop_rows", "keep_rows"))
    assert kept == dropped + 1
    assert run(text, footer_rows=0).table.rows_written == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "labels", "kept"),
    [
        ("month,n\nJan,100\nFeb,200\nQ1,300\nApr,110\nMay,220\nQ2,330\nTotal,630\n", ["Q?"], 4),
        ("area,item,n\nE,All,300\nE,a,100\nE,b,200\nW,All,400\nW,a,150\nW,b,250\n", ["All"], 4),
        ("area,rep,n\nE,a,100\nE,b,200\nE Average,,150\nW,c,9\nW,d,7\nW Average,,8\n", ["* Average"], 4),
        (
            "day,text,n\n2026-01-15,a,100.10\n2026-01-16,b,200.20\n,Carried forward,300.30\n2026-01-17,c,5\n",
            ["Carried*"],
            3,
        ),
        (
            "line,n\nSales,1200\nCosts,700\nGross profit,500\nRent,120\nFuel,45\nEBIT,335\n",
            ["Gross*", "EBIT"],
            4,
        ),
    ],
    ids=["quarters", "all in each group", "averages", "carried forward", "results"],
)
def test_rows_that_may_count_others_again_fail_until_they_are_named(text, labels, kept):
    assert refusal(text).code == "unclear_footer"
    assert run(text, drop_rows=labels).table.rows_written == kept


@pytest.mark.parametrize("months", [4, 30])
def test_rows_that_are_labelled_alike_share_one_verdict(months):
    rows = [f"{n},a,{n}.5,1\n{n},Totals,{n + 50},7\n{n},b,9.25,3\n" for n in range(1, months)]
    text = "month,area,n,k\n" + "".join(rows) + "99,a,10.5,1\n99,b,20.25,3\n,Totals,30.75,4\n"
    assert refusal(text).code == "unclear_footer"
    assert run(text, drop_rows="Totals").table.rows_written == 2 * months
    assert run(text, keep_rows="Totals").table.rows_written == 3 * months


def test_a_last_row_that_stands_apart_below_a_total_is_unclear():
    text = "line,n\nLoan,410.5\nTax,77\nTotal owed,487.5\n\nOwed and owned,1902.25\n"
    assert refusal(text).code == "unclear_footer"
    assert run(text, keep_rows="Owed and owned").table.rows_written == 3


def test_the_advice_for_a_row_with_no_label_picks_that_row_alone():
    text = "acct,doc,n\n40,A1,100.50\n40,A2,200.25\n40,A3,2\n\n*,,35\n"
    assert run(text, drop_rows=advised_to_drop(text)).values["doc"] == ["A1", "A2", "A3"]


@pytest.mark.parametrize("label", ["Total\xa0HT", "Total\tnet", "Total C:\\new", "Total of Ann's 5\" pipes"])
def test_the_advice_on_a_row_can_be_pasted_into_a_rule(label):
    text = f"item,n\na,1\nb,2\nc,4\n{label},99\n"
    assert run(text, drop_rows=advised_to_drop(text)).values["item"] == ["a", "b", "c"]


def advised_to_drop(text):
    setting = refusal(text).detail.split("Set ")[1].split(" to leave out")[0]
    return tomllib.loads(setting)["drop_rows"]
