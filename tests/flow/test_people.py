"""People re-send, move, remove and mistype. The tables follow what Drive holds, whatever came before."""

import gzip
import itertools
import json
from datetime import date
from decimal import Decimal

import duckdb
import pytest

from tests.flow.rig import Flow, csv, paths_in, sheet
from tests.unwrap.wrapping import zipped

RAGGED = b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n"
KEEP = '[[dataset]]\non_removed = "keep"'


def logged(capsys, code):
    entries = map(json.loads, capsys.readouterr().out.splitlines())
    return [entry for entry in entries if entry.get("code") == code]


def test_a_file_that_is_trashed_and_sent_again_under_a_copy_mark_counts_once(flow, glob_reader, capsys):
    flow.run("day", {"sales.csv": csv(1, 2)})
    flow.run("day", {"sales.csv": None, "sales (1).csv": csv(1, 2, 3)})
    assert flow.column("sales") == [1, 2, 3] and flow.is_parsed("day")
    (drop,) = logged(capsys, "rows_dropped")
    assert (drop["path"], drop["rows"], drop["dataset"]) == ("sales.csv", 2, "sales")
    assert flow.names("reports/") == ["reports/day/sales (1).csv.json"]


def test_equal_copies_count_once_and_the_copy_takes_over_when_the_first_goes(flow, glob_reader):
    flow.run("day", {"sales.csv": csv(1), "Copy of sales.csv": csv(1), "sales (1).csv": csv(1)})
    assert [row["_path"] for row in flow.rows("sales")] == ["sales.csv"]
    assert "copy of sales.csv" in flow.report("day", "sales (1).csv")["notes"][0]
    flow.run("day", {"sales.csv": None})
    assert [row["_path"] for row in flow.rows("sales")] == ["sales (1).csv"] and flow.is_parsed("day")


def test_equal_bytes_in_two_subfolders_or_under_two_dates_are_two_files(flow):
    flow.run(
        "day",
        dict.fromkeys(["a/sales.csv", "b/sales.csv", "sales 2026-01-01.csv", "sales 2026-01-02.csv"], csv(1)),
    )
    assert flow.column("sales") == [1] * 4


def test_a_copy_whose_bytes_differ_waits_until_the_first_goes(flow, capsys):
    flow.run("day", {"sales.csv": csv(1), "sales (1).csv": csv(2)})
    (error,) = logged(capsys, "repeats")
    assert flow.column("sales") == [1]
    assert error["message"].startswith("sales (1).csv: It has the name and the date of day/sales.csv")
    flow.run("day", {"sales.csv": None})
    assert flow.column("sales") == [2] and flow.is_parsed("day")


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
@pytest.mark.parametrize("order", [("monday", "tuesday"), ("tuesday", "monday")])
def test_a_file_that_is_moved_to_another_day_counts_once_there(world, glob_reader, order, rules):
    flow = Flow(world, rules)
    flow.run("monday", {"sales_a.csv": csv(1), "sales.csv": csv(2)})
    flow.run("tuesday", {"sales_b.csv": csv(3)})
    world.drive.update(flow.item("monday", "sales.csv"), parent=flow.drive_folder("tuesday"))
    for folder in order:
        flow.run(folder)
    assert [(row["batch"], row["n"]) for row in flow.rows("sales")] == [("tuesday", 2)]
    assert flow.is_parsed("monday") and flow.is_parsed("tuesday")


def test_a_moved_file_counts_once_though_its_old_folder_never_has_another_batch(flow, world, glob_reader):
    flow.run("monday", {"sales.csv": csv(1)})
    world.drive.update(flow.item("monday", "sales.csv"), parent=world.folder("tuesday"), name="returns.csv")
    world.drive.update(flow.drive_folder("monday"), trashed=True)
    flow.run("tuesday")
    assert (flow.column("sales"), flow.column("returns")) == ([], [1])


def test_a_folder_that_leaves_the_parent_keeps_its_rows(flow, world):
    flow.run("monday", {"sales.csv": csv(1)})
    world.drive.update(flow.drive_folder("monday"), trashed=True)
    world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
    flow.sweep()
    assert flow.column("sales") == [1]


def test_rules_names_and_lineage_follow_a_rename(flow, world):
    flow.run("day", {"slaes.csv": csv(1)})
    world.drive.update(flow.item("day", "slaes.csv"), name="sales.csv")
    world.box.requests.clear()
    flow.run("day")
    assert flow.rows("sales") == [{"batch": "day", "n": 1, "name": "row 1", "_path": "sales.csv", "_row": 2}]
    assert flow.names("parsed/slaes/") == [] and flow.names("schemas/") == ["schemas/sales.json"]
    assert flow.view("slaes")["objects"] == [] and not world.calls("download")


def test_taking_a_bad_file_out_of_drive_mends_its_folder(flow):
    flow.run("day", {"orders.csv": csv(1), "bad.csv": RAGGED})
    assert not flow.is_parsed("day") and flow.names("rejected/")
    assert flow.run("day", {"bad.csv": None}) == []
    assert flow.is_parsed("day") and flow.names("rejected/") == []
    flow.run("day", {"orders.csv": None})
    assert flow.is_parsed("day") and flow.names("parsed/") == flow.names("schemas/") == []


@pytest.mark.slow
def test_keep_is_for_an_inbox_and_changing_it_brings_rows_back_from_the_archive(flow, world):
    flow.run(
        "inbox",
        {"orders 2026-01-01.csv": csv(1), "all.zip": zipped(("orders.csv", csv(2)), ("other.csv", csv(3)))},
    )
    flow.run("inbox", {"orders 2026-01-01.csv": None, "all.zip": None, "orders 2026-01-02.csv": csv(4)})
    assert flow.column("orders") == [4]
    flow.lose("raw/")
    Flow(world, KEEP + '\npattern = "orders*"').sweep()
    assert (flow.column("orders"), flow.column("other")) == ([1, 2, 4], [])
    Flow(world).sweep()
    assert flow.column("orders") == [4]


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake",
    [sheet("n,amount", "9,TBD"), sheet("n,amount", "9,33.333333333333336"), sheet("n,amuont", "9,5")],
    ids=["TBD", "100/3", "header"],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_corrected_mistake_leaves_no_trace(flow, glob_reader, mistake, is_first):
    steps = [("a", sheet("n,amount", "1,19.99")), ("b", mistake)]
    for folder, content in reversed(steps) if is_first else steps:
        flow.run(folder, {"sales.csv": content})
    flow.run("b", {"sales.csv": sheet("n,amount", "9,5")})
    assert flow.types("sales") == {"n": "INTEGER", "amount": "NUMERIC"}
    assert (
        flow.column("sales", "amount") == [5, Decimal("19.99")]
        and flow.is_parsed("a")
        and flow.is_parsed("b")
    )


@pytest.mark.slow
def test_reports_do_not_depend_on_the_order_of_arrival(flow):
    for folder, header in (("a", "n,amount"), ("b", "n,total"), ("c", "n,amount")):
        flow.run(folder, {"sales.csv": sheet(header, "1,5")})
    one_by_one = flow.outcome()["reports"]
    flow.lose("")
    flow.sweep()
    assert flow.outcome()["reports"] == one_by_one


@pytest.mark.slow
def test_an_early_file_that_makes_a_column_text_is_kept_and_questioned(flow, glob_reader, capsys):
    flow.run("a", {"sales.csv": sheet("n,amount", "1,5", "2,SECRET-CELL")})
    flow.run("b", {"sales.csv": sheet("n,amount", "3,6")})
    assert flow.types("sales")["amount"] == "STRING" and flow.holds("a", "question") == {}

    replies = flow.run("c", {"sales.csv": sheet("n,amount", "4,7")})
    assert flow.column("sales", "amount") == ["5", "6", "7", "SECRET-CELL"] and flow.is_parsed("a")
    (question,) = flow.report("a", "sales.csv")["holds"]
    assert (question["code"], question["state"]) == ("schema_conflict", "question")
    assert all(word in question["message"] for word in ("amount", "SECRET-CELL", "3", "null_values"))
    assert "SECRET-CELL" not in capsys.readouterr().out + str(replies)
    assert b"SECRET-CELL" not in gzip.decompress(flow.storage.read("pipeline", "catalog/catalog.jsonl.gz"))

    flow.run("a", {"sales.csv": sheet("n,amount", "1,5", "2,4")})
    assert flow.column("sales", "amount") == [4, 5, 6, 7] and flow.holds("a", "question") == {}


def test_declaring_a_string_reads_the_values_again_from_their_bytes(flow, world, glob_reader):
    flow.run("a", {"ledger.csv": sheet("n,account", "1,4010.10")})
    flow.run("b", {"ledger.csv": sheet("n,account", "2,4010.1")})
    Flow(world, '[[dataset]]\ntypes = { account = "string" }').sweep()
    assert flow.column("ledger", "account") == ["4010.1", "4010.10"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [*itertools.permutations(["10001", "00501", "94105"])])
def test_codes_make_a_column_text_in_any_order(flow, glob_reader, order):
    for number, code in enumerate(order):
        flow.run(f"day{number}", {"shops.csv": sheet("n,zip", f"{number},{code}")})
    assert flow.column("shops", "zip") == ["00501", "10001", "94105"] and flow.outcome()["unparsed"] == []


def test_a_format_belongs_to_its_file(world):
    rules = '[[dataset]]\npattern = "sales_{shop}_*"\nname = "sales"\n'
    flow = Flow(world, rules)
    files = {
        "sales_boston_2026-01-13.csv": sheet("n,amount,day", "1,19.99,1/13/2026"),
        "sales_boston_2026-04-01.csv": sheet("n,amount,day", "2,1.249,4/1/2026"),
        "sales_Köln_2026-01-13.csv": sheet("n;amount;day", "3;14,00;13.01.2026"),
        "sales_paris_2026-09-30.csv": sheet("n;amount;day", "4;1.249;4/1/2026"),
    }
    flow.run("day", files)
    assert sorted((row["shop"], row["amount"], row["day"]) for row in flow.rows("sales")) == [
        ("Köln", 14, date(2026, 1, 13)),
        ("boston", Decimal("1.249"), date(2026, 4, 1)),
        ("boston", Decimal("19.99"), date(2026, 1, 13)),
    ]
    message = flow.report("day", "sales_paris_2026-09-30.csv")["error"]["message"]
    assert "decimal_mark" in message and "date_format" in message

    settled = Flow(
        world, rules + '[[file]]\npattern = "*paris*"\ndecimal_mark = ","\ndate_format = "%d/%m/%Y"'
    )
    messages = settled.queue("day")
    assert paths_in(*messages) == ["sales_paris_2026-09-30.csv"]
    settled.deliver(*messages)
    assert [(row["amount"], row["day"]) for row in flow.rows("sales") if row["n"] == 4] == [
        (1249, date(2026, 1, 4))
    ]


def test_rules_go_by_folder_and_rename_columns(world):
    rules = '[[dataset]]\nfolder = "shop_{shop}"\nrename = { "Net Amount" = "amount" }\nmetadata_columns = []'
    flow = Flow(world, rules)
    flow.run("shop_North", {"sales.csv": sheet("n,Net Amount", "1,5")})
    flow.run("office", {"costs.csv": sheet("n,Net Amount", "1,5")})
    assert flow.rows("sales") == [{"batch": "shop_North", "n": 1, "amount": 5, "shop": "North"}]
    assert list(flow.types("costs")) == ["n", "net_amount"]


@pytest.mark.slow
def test_last_good_rows_stay_as_stale_and_follow_a_widening(flow, glob_reader):
    flow.run("day", {f"{shop}/sales.csv": sheet("n,amount", f"{n},5") for n, shop in enumerate("ab")})
    flow.run("day", {"sales.csv": sheet("n,amount", "2,5")})
    flow.run("day", {"sales.csv": sheet("n,amount", "2,TBD")})
    assert flow.column("sales", "amount") == [5, 5, 5] and not flow.is_parsed("day")
    assert flow.report("day", "sales.csv")["is_stale"]
    assert [each["path"] for each in flow.view("sales")["sources"] if each["is_stale"]] == ["sales.csv"]

    flow.run("day", {"sales.csv": RAGGED})
    flow.run("next", {"sales.csv": sheet("n,amount", "3,19.99")})
    assert flow.column("sales", "amount") == [5, 5, 5, Decimal("19.99")]

    flow.run("day", {"sales.csv": sheet("n,amount", "2,6")})
    assert flow.column("sales", "amount") == [5, 5, 6, Decimal("19.99")] and flow.is_parsed("day")


def test_last_good_rows_are_read_again_when_their_column_becomes_text(flow, glob_reader):
    flow.run("a", {"shops.csv": sheet("n,zip", "1,10001")})
    flow.run("a", {"shops.csv": RAGGED})
    flow.run("b", {"shops.csv": sheet("n,zip", "2,00501")})
    assert flow.column("shops", "zip") == ["00501", "10001"] and flow.report("a", "shops.csv")["is_stale"]


@pytest.mark.parametrize("folder", ["rate=5", "Which one?", "50% of a/b", "NULL", "a b#[1]"])
def test_any_folder_name_is_a_partition_that_duckdb_reads(flow, world, tmp_path, folder):
    flow.run("plain", {"orders.csv": csv(1)})
    flow.commit(folder, {"orders.csv": csv(2)})
    flow.sweep()
    for name, data in world.contents("pipeline", "parsed/").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    rows = duckdb.sql("select batch from read_parquet('orders/*/*.parquet', union_by_name = true) order by n")
    assert rows.fetchall() == [("plain",), (folder.replace("/", "%2F"),)]


def move(flow, name, source, target):
    return flow.world.drive.update(flow.item(source, name), parent=flow.drive_folder(target))


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["", KEEP])
@pytest.mark.parametrize("old_folder", ["is trashed", "has later batches"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_moved_file_s_first_version_never_comes_back(world, rules, old_folder, is_replaced):
    flow = Flow(world, rules)
    flow.run("old", {"orders.csv": csv(1)})
    flow.run("new", {"scan.pdf": b"%PDF"})
    move(flow, "orders.csv", "old", "new")
    flow.run("new", {"orders.csv": csv(2)})
    flow.run("new", {"orders.csv": None})
    if is_replaced:
        flow.run("new", {"orders.csv": csv(3)})
    if old_folder == "is trashed":
        world.drive.update(flow.drive_folder("old"), trashed=True)
        world.function("monitor", **flow.settings)()
        flow.sweep()
    else:
        flow.run("old", {"a.pdf": b"%PDF"})
        flow.run("old", {"b.pdf": b"%PDF"})
    expected = [2] if rules else []
    if is_replaced:
        expected.append(3)
    assert flow.column("orders") == expected
    flow.lose("")
    flow.sweep()
    assert flow.column("orders") == expected


def test_a_file_that_is_moved_back_before_its_folder_has_missed_it_counts_there(flow):
    flow.run("monday", {"orders.csv": csv(1)})
    flow.run("tuesday", {"scan.pdf": b"%PDF"})
    for source, target in (("monday", "tuesday"), ("tuesday", "monday")):
        move(flow, "orders.csv", source, target)
        flow.run("tuesday")
        assert [row["batch"] for row in flow.rows("orders")] == [target]


@pytest.mark.parametrize("way", ["uploaded again", "restored from the trash"])
def test_stale_rows_give_way_to_the_good_version_beside_the_bad_one(flow, world, glob_reader, way):
    flow.run("day", {"orders.csv": csv(7)})
    good = world.drive.update(flow.item("day", "orders.csv"), trashed=True)
    flow.run("day", {"orders.csv": RAGGED})
    if way == "uploaded again":
        world.drive.add_file(flow.drive_folder("day"), "orders (1).csv", csv(7))
    else:
        world.drive.update(good, trashed=False)
    flow.run("day")
    assert flow.column("orders") == [7] and not flow.report("day", "orders.csv")["is_stale"]
