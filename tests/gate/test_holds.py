"""A doubtful file waits, and what is published stays put."""

import gzip
import json
from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.flow.rig import Flow, csv, sheet
from tests.gate.sales import SALES, numbers, rebuilt, sales
from tests.tables.files import workbook
from tests.unwrap.wrapping import PASSPHRASE, encrypted, zipped

MERGE = '[[dataset]]\npattern = "parts*"\nname = "parts"\nmode = "merge"\nprimary_key = ["n"]\n'
SNAPSHOT = '[[dataset]]\npattern = "stock*"\nname = "stock"\nmode = "snapshot"\n'


def shown(flow, sql):
    done = flow.world.command("query", "--json", sql)
    assert done.returncode == 0, done.stderr
    return [tuple(row.values()) for row in json.loads(done.stdout)]


def tab(*ids):
    return [["n", "name"], *([n, f"row {n}"] for n in ids)]


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        ("march", "sales 2026-03 FINAL.csv", sales(1)),
        ("march", "sales 2026-03 v2.csv", sales(2)),
        ("march", "sales 2026-03 (1).csv", sales(100)),
        ("april", "sales 2026-04.csv", sales(1)),
        ("april", "sales 2026-03.csv", sales(100)),
        ("shop", "sales.zip", zipped(("sales.csv", sales(1)))),
    ],
    ids=["FINAL", "v2", "other bytes", "under April's name", "in April's folder", "zipped elsewhere"],
)
def test_a_repeat_waits_and_the_money_counts_once(world, glob_reader, folder, name, content):
    flow = Flow(world, SALES)
    flow.run("march", {"sales 2026-03.csv": sales(1)})
    flow.run(folder, {name: content})
    assert flow.column("sales") == numbers(1) and not flow.is_parsed(folder)
    assert flow.holds(folder) == {name: ["repeats"]}
    assert flow.report(folder, name)["holds"][0]["others"] == ["march/sales 2026-03.csv"]
    assert world.command("process", folder).returncode == 1


@pytest.mark.parametrize("name", ["sales 2026-03", "sales of March"])
def test_the_sheets_twin_of_a_file_waits(world, name):
    flow = Flow(world, SALES)
    flow.run("march", {"sales 2026-03.csv": sales(1)})
    rows = [[n, date(2026, 3, n % 28 + 1), n % 7 + 0.5] for n in numbers(1)]
    world.drive.add_sheet(flow.drive_folder("march"), name, {"Sheet1": [["n", "day", "amount"], *rows]})
    flow.run("march")
    assert flow.column("sales") == numbers(1) and flow.holds("march") == {f"{name}.xlsx": ["repeats"]}


@pytest.mark.parametrize("copy", ["all 2026-03 (1).zip", "Copy of all 2026-03.zip"])
def test_a_zip_under_a_copy_mark_is_of_the_same_series(world, copy):
    flow = Flow(world, SALES + SNAPSHOT)
    for name, first in (("all 2026-03.zip", 1), (copy, 100)):
        flow.run("march", {name: zipped(("sales.csv", sales(first)), ("stock.csv", csv(first)))})
    assert flow.column("sales") == numbers(1) and flow.holds("march") == {copy: ["repeats"]}
    assert shown(flow, "SELECT n FROM stock") == [(100,)]


def test_of_two_repeats_that_arrive_together_the_older_counts_also_after_a_rebuild(world):
    flow = Flow(world, SALES)
    folder = world.folder("march", {"sales z.csv": sales(1), "sales a.csv": sales(2)})
    world.child(folder, "sales z.csv").created_time -= timedelta(minutes=1)
    flow.run("march")
    assert flow.column("sales") == numbers(1) and flow.holds("march") == {"sales a.csv": ["repeats"]}
    rebuilt(flow)


def test_the_advice_on_full_exports_ends_their_holds(world):
    flow = Flow(world, SALES)
    for day in (1, 2, 3):
        flow.run("inbox", {f"sales 2026-03-0{day}.csv": sales(1, 12 + day)})
    assert 'mode = "snapshot"' in flow.report("inbox", "sales 2026-03-03.csv")["error"]["message"]
    Flow(world, SALES + 'mode = "snapshot"').sweep()
    assert flow.is_parsed("inbox") and shown(flow, "SELECT count(*) FROM sales") == [(15,)]


@pytest.mark.parametrize(
    ("correction", "code"),
    [
        (sales(1, 0), "shrinks"),
        (b"", "shrinks"),
        (sales(1, 5), "shrinks"),
        (sheet("n,day", *(f"{n},2026-03-01" for n in numbers(1))), "loses_column"),
        (sheet("n,day,amount", *(f"{n},2026-03-01," for n in numbers(1))), "loses_column"),
        (sales(1, header="n,day,total"), "loses_column"),
        (sales(1).replace(b"3.50", b"TBD"), "schema_conflict"),
        (sheet("a,b,c,d", *["w,x,y,1"] * 12), "unrelated_columns"),
    ],
    ids=["header", "empty", "cut", "no amount", "empty amount", "renamed", "TBD", "another file"],
)
def test_a_bad_correction_waits_and_its_predecessor_stays(flow, glob_reader, correction, code):
    flow.run("march", {"sales.csv": sales(1)})
    flow.run("march", {"sales.csv": correction})
    assert flow.holds("march")["sales.csv"][0] == code and flow.report("march", "sales.csv")["is_stale"]
    assert flow.column("sales") == numbers(1) and flow.types("sales")["amount"] == "NUMERIC"
    rebuilt(flow)
    flow.run("march", {"sales.csv": sales(2)})
    assert flow.column("sales") == numbers(2) and flow.is_parsed("march")


def test_a_short_correction_takes_no_rows_from_a_copy_that_has_taken_them_over(world):
    flow = Flow(world, MERGE)
    flow.run("inbox", {"parts.csv": sales(1)})
    flow.run("inbox", {"parts.csv": sales(50, 2), "parts (1).csv": sales(1)})
    assert flow.column("parts") == [*numbers(1), 50, 51] and flow.is_parsed("inbox")
    rebuilt(flow)


@pytest.mark.slow
def test_hold_if_turns_a_doubt_off_and_frees_what_it_held(flow, world):
    flow.run("march", {"sales.csv": sales(1)})
    flow.run("march", {"sales.csv": sales(1, 2)})
    Flow(world, '[[dataset]]\nhold_if = ["repeats", "loses_column"]').sweep()
    assert flow.column("sales") == [1, 2] and flow.is_parsed("march")


@pytest.mark.slow
@pytest.mark.parametrize("has_left", [False, True])
def test_deltas_do_not_outvote_their_base(world, has_left):
    flow = Flow(world, MERGE)
    flow.run("base", {"parts 2026-03-01.csv": sheet("n,size", *(f"{n},{n % 9}" for n in range(503)))})
    if has_left:
        world.drive.update(flow.drive_folder("base"), trashed=True)
        world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
    flow.run("deltas", {f"parts 2026-03-0{day}.csv": sheet("n,size", f"{day},XL") for day in (2, 3)})
    assert shown(flow, "SELECT count(*) FROM parts") == [(503,)] and flow.types("parts")["size"] == "INTEGER"
    assert [*flow.holds("deltas").values()] == [["schema_conflict"]] * 2
    rebuilt(flow)


@pytest.mark.slow
def test_an_early_text_file_is_not_outvoted_by_later_numbers(world):
    flow = Flow(world, MERGE)
    flow.run("base", {"parts 2026-03-01.csv": sheet("n,size", "1,XL", "2,4")})
    flow.run("deltas", {f"parts 2026-03-0{day}.csv": sheet("n,size", f"{day},5") for day in (2, 3)})
    assert shown(flow, "SELECT n, size FROM parts ORDER BY n") == [(1, "XL"), (2, "5"), (3, "5")]
    assert flow.holds("base", "question") == {"parts 2026-03-01.csv": ["schema_conflict"]}
    rebuilt(flow)


@pytest.mark.parametrize(("cell", "column"), [("TBD", "19.99"), ("31 Mrz", "2026-03-01")])
def test_nobody_is_told_to_make_text_of_amounts_or_dates(flow, cell, column):
    flow.run("a", {"sales.csv": sheet("n,v", f"1,{column}")})
    flow.run("b", {"sales.csv": sheet("n,v", f"2,{cell}")})
    message = flow.report("b", "sales.csv")["error"]["message"]
    assert cell in message and "locale" in message and "string" not in message


@pytest.mark.parametrize(
    "cells", [("12O456", "123456"), ("REFUND", "VOIDED", "123456"), ("12K", "15K", "900")]
)
def test_words_and_typing_errors_among_numbers_are_no_codes(flow, cells):
    flow.run("a", {"sales.csv": sheet("n,v", "1,654321")})
    flow.run("b", {"sales.csv": sheet("n,v", *(f"{n},{cell}" for n, cell in enumerate(cells, 2)))})
    assert flow.holds("b") == {"sales.csv": ["schema_conflict"]}


@pytest.mark.slow
def test_another_currency_waits_unless_a_capture_tells_the_files_apart(world):
    flow = Flow(world, SALES)
    flow.run("paris", {"sales.csv": sheet("n,amount", "1,€5.50")})
    flow.run("boston", {"sales.csv": sheet("n,amount", "2,$6.50")})
    assert flow.holds("boston") == {"sales.csv": ["schema_conflict"]} and flow.column("sales") == [1]
    Flow(world, SALES + 'folder = "{shop}"').sweep()
    assert flow.column("sales") == [1, 2] and flow.holds("boston", "question") == {}


@pytest.mark.slow
def test_a_newcomer_does_not_unsettle_the_dates_that_a_file_has_borrowed(flow):
    flow.run("shop", {"sales 2025-01.csv": sheet("n,day", "1,25/03/2026")})
    flow.run("shop", {"sales 2025-06.csv": sheet("n,day", "2,03/02/2026")})
    flow.run("shop", {"sales 2025-07.csv": sheet("n,day", "3,03/26/2026"), "sales 2025-01.csv": None})
    assert flow.column("sales", "day") == [date(2026, 2, 3), date(2026, 3, 26)]
    assert flow.holds("shop", "question") == {"sales 2025-06.csv": ["ambiguous_format"]}
    rebuilt(flow)


def test_one_shop_does_not_settle_the_dates_of_another(flow):
    flow.run("leeds", {"sales.csv": sheet("n,day", "1,25/03/2026")})
    flow.run("boston", {"sales.csv": sheet("n,day", "2,03/02/2026")})
    assert flow.holds("boston") == {"sales.csv": ["ambiguous_format"]} and flow.column("sales") == [1]


def test_a_snapshot_with_month_first_names_does_not_go_back_in_time(world):
    flow = Flow(world, SNAPSHOT)
    for n, stamp in enumerate(("12-30-2025", "01-02-2026", "12-31-2025")):
        flow.run("inbox", {f"stock {stamp}.csv": csv(n)})
    assert shown(flow, "SELECT n FROM stock") == [(1,)] and flow.is_parsed("inbox")


def test_a_stamp_that_leaves_the_order_open_waits_until_another_settles_it(world):
    flow = Flow(world, SNAPSHOT)
    flow.run("inbox", {"stock 03-01-2026.csv": csv(1), "stock 03-02-2026.csv": csv(2)})
    flow.run("inbox", {"stock 04-01-2026.csv": csv(3)})
    assert flow.holds("inbox") == {"stock 04-01-2026.csv": ["unordered"]}
    assert shown(flow, "SELECT n FROM stock") == [(2,)]
    flow.run("inbox", {"stock 03-13-2026.csv": csv(4)})
    assert shown(flow, "SELECT n FROM stock") == [(3,)] and flow.is_parsed("inbox")


def test_a_merge_is_not_ordered_by_dates_that_can_be_read_in_two_ways(world):
    flow = Flow(world, rules := MERGE + 'order_by = "Changed"\n')
    flow.run("inbox", {"parts.csv": sheet("n,name,Changed", "1,new,10/6/2025", "1,old,9/5/2025")})
    assert flow.holds("inbox") == {"parts.csv": ["unordered"]}
    Flow(world, rules + 'date_format = "%m/%d/%Y"').sweep()
    assert shown(flow, "SELECT name FROM parts") == [("new",)]


def test_a_snapshot_that_shrinks_waits_until_a_later_one_makes_it_moot(world):
    flow = Flow(world, SNAPSHOT)
    flow.run("inbox", {"stock 2026-03-01.csv": csv(*range(20))})
    flow.run("inbox", {"stock 2026-03-02.csv": csv(1, 2)})
    assert flow.holds("inbox") == {"stock 2026-03-02.csv": ["shrinks"]}
    assert shown(flow, "SELECT count(*) FROM stock") == [(20,)]
    flow.run("inbox", {"stock 2026-03-03.csv": csv(*range(21))})
    assert shown(flow, "SELECT count(*) FROM stock") == [(21,)] and flow.is_parsed("inbox")


@pytest.mark.slow
def test_each_tab_is_held_for_itself(flow):
    flow.run("day", {"book.xlsx": workbook(orders=tab(*range(10)), stock=tab(20, 21))})
    flow.run("day", {"book.xlsx": workbook(orders=tab(1), stock=tab(22, 23))})
    assert (flow.column("book_orders"), flow.column("book_stock")) == ([*range(10)], [22, 23])
    flow.run("day", {"book.xlsx": workbook(orders=tab(2), stock=tab("x"))})
    assert (flow.column("book_orders"), flow.column("book_stock")) == ([*range(10)], [22, 23])
    assert flow.holds("day") == {"book.xlsx": ["shrinks", "schema_conflict"]}
    rebuilt(flow)


def test_a_renamed_tab_takes_its_rows_along_and_is_not_said_to_have_lost_them(flow, capsys):
    flow.run("day", {"book.xlsx": workbook(orders=tab(1), stock=tab(20))})
    flow.run("day", {"book.xlsx": workbook(orders=tab(1), goods=tab(20))})
    assert (flow.column("book_stock"), flow.column("book_goods")) == ([], [20]) and flow.is_parsed("day")
    logs = capsys.readouterr().out
    assert "have gone from book_stock to book_goods" in logs and "has lost" not in logs


def test_a_rename_does_not_turn_a_column_of_another_dataset_to_text(flow, world):
    flow.run("day", {"sales.csv": sheet("n,amount", "1,5.50"), "notes.csv": sheet("n,amount", "2,TBD")})
    world.drive.update(flow.item("day", "notes.csv"), name="sales 2026-03.csv")
    flow.run("day")
    assert flow.column("sales", "amount") == [Decimal("5.5")]


def test_a_rename_onto_the_date_of_another_file_is_a_question(flow, world):
    flow.run("day", {"sales 2026-03.csv": sales(1), "sales 2026-04.csv": sales(100)})
    world.drive.update(flow.item("day", "sales 2026-04.csv"), name="sales 2026-03 (1).csv")
    flow.run("day")
    assert flow.column("sales") == numbers(1) + numbers(100) and flow.is_parsed("day")
    assert flow.holds("day", "question") == {"sales 2026-03 (1).csv": ["repeats"]}
    flow.run("day", {"sales 2026-03.csv": None})
    assert flow.holds("day", "question") == {}


def test_a_failed_check_holds_a_new_file_and_is_a_question_about_an_old_one(flow, world):
    flow.run("day", {"sales 2026-03.csv": sheet("n,amount", "1,-5")})
    flow = Flow(world, SALES + 'unique = ["n"]\n[dataset.checks]\n"Amounts are positive" = "amount > 0"')
    flow.run("day", {"sales 2026-04.csv": sheet("n,amount", "2,-6", "3,7"), "sales 2026-05.csv": csv(4, 4)})
    assert flow.column("sales") == [1]
    assert flow.holds("day", "question") == {"sales 2026-03.csv": ["check_failed"]}
    assert flow.holds("day") == {
        "sales 2026-04.csv": ["check_failed"],
        "sales 2026-05.csv": ["check_failed", "check_failed"],
    }
    message = flow.report("day", "sales 2026-04.csv")["error"]["message"]
    assert '"Amounts are positive" fails for 1 row(s), first in row 2' in message


def test_a_check_sees_the_dates_that_other_files_settle(world):
    flow = Flow(world, SALES + '[dataset.checks]\n"It is from March" = "month(day) = 3"')
    flow.run("shop", {"sales 2025-01.csv": sheet("n,day", "1,25/03/2026")})
    files = {"sales 2025-06.csv": "2,02/03/2026", "sales 2025-07.csv": "3,03/02/2026"}
    flow.run("shop", {name: sheet("n,day", row) for name, row in files.items()})
    assert flow.column("sales") == [1, 2] and flow.holds("shop") == {"sales 2025-07.csv": ["check_failed"]}
    assert flow.sweep() == []


@pytest.mark.slow
def test_a_newcomer_does_not_push_out_rows_that_cannot_be_read_again(flow, world):
    flow.run("a", {"shops.csv.gpg": encrypted(sheet("n,zip", "1,10001"))})
    keyless = Flow(world, '[[dataset]]\nnull_values = ["?"]')
    keyless.run("b", {"shops.csv": sheet("n,zip", "2,00501")})
    assert flow.column("shops", "zip") == [10001] and flow.holds("b") == {"shops.csv": ["schema_conflict"]}
    Flow(world, '[[dataset]]\nnull_values = ["?"]', GPG_PASSPHRASE=PASSPHRASE).sweep()
    assert flow.column("shops", "zip") == ["00501", "10001"]


@pytest.mark.slow
def test_a_history_keeps_its_early_versions_when_later_ones_change_a_type(world):
    flow = Flow(world, "[[dataset]]\nhistory = true")
    for size in ("XL", "1", "2", "3"):
        flow.run("day", {"parts.csv": sheet("n,size", f"1,{size}")})
    assert sorted(row["size"] for row in flow.view_rows("parts_history")) == ["1", "2", "3", "XL"]
    assert flow.column("parts", "size") == [3]


@pytest.mark.slow
@pytest.mark.parametrize("is_on_from_the_start", [True, False])
def test_a_held_version_is_in_no_history_and_leaves_its_predecessor_valid(world, is_on_from_the_start):
    flow = Flow(world, "[[dataset]]\nhistory = true" if is_on_from_the_start else "")
    for content in (sales(1), sales(50, 1), b"n,day\n1,a\n2,b,c,d\n3,e\n", sales(100), sales(60, 1)):
        flow.run("day", {"sales.csv": content})
    flow = Flow(world, "[[dataset]]\nhistory = true")
    flow.sweep()
    for _ in range(2):
        first, second = sorted(flow.view("sales_history")["sources"], key=lambda each: each["valid_from"])
        assert (first["valid_to"], second["valid_to"]) == (second["valid_from"], None)
        assert sorted(row["n"] for row in flow.view_rows("sales_history")) == numbers(1) + numbers(100)
        rebuilt(flow)


@pytest.mark.slow
def test_a_held_zip_stays_out_of_the_history_once_it_is_removed_though_a_rule_keeps_other_members(world):
    flow = Flow(world, SALES + 'history = true\n[[dataset]]\npattern = "orders*"\non_removed = "keep"')
    flow.run("day", {"sales.csv": sales(1)})
    flow.run("day", {"all.zip": zipped(("sales.csv", sales(2)))})
    flow.run("day", {"all.zip": None})
    for _ in range(2):
        assert sorted(row["n"] for row in flow.view_rows("sales_history")) == numbers(1)
        rebuilt(flow)


def test_the_archives_verdicts_hold_nothing_from_inside_a_file(flow, world):
    secret = [["n", "zq7column"], [1, "zq7cell"]]
    flow.run("day", {"book.xlsx": workbook(zq7tab=secret, other=tab(1))})
    flow.run("day", {"book.xlsx": workbook(zq7tab=secret[:1], other=tab(1))})
    flow.decide("accept", "day")
    records = [gzip.decompress(data) for data in world.contents("archival", "verdicts/").values()]
    decisions = world.contents("archival", "decisions/").values()
    assert len(records) == 3 and b"shrinks" in records[1] and len(decisions) == 1
    assert not any(b"zq7" in data for data in (*records, *decisions))


@pytest.mark.parametrize(("content", "rows", "held"), [(csv(1, 2), 4, False), (sales(1), 12, True)])
def test_an_inbox_keeps_a_day_that_is_unchanged_unless_its_dates_show_a_repeat(world, content, rows, held):
    flow = Flow(world, '[[dataset]]\non_removed = "keep"')
    for upload in (content, None, content):
        flow.run("inbox", {"sales.csv": upload})
    assert (len(flow.rows("sales")), flow.is_parsed("inbox")) == (rows, not held)
