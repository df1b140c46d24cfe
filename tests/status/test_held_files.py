"""Held files and questions in `status`, `batches` and the notices."""

import json
import shlex

import pytest

from extractor.store.decisions import Decision
from extractor.store.holds import FileName
from tests.monitor.ticks import Monitor
from tests.status.desk import BROKEN, GOOD, Desk, workbook
from tests.tables.test_misnamed import xml_workbook
from tests.unwrap.wrapping import zipped
from tests.warehouse.rig import connect

CORRECTED = b"n,amount\n1,10\n2,25\n"
DATED = "sales 2026-03-03.csv"
ORDERS = b"n,day,amount\n1,2026-03-03,10\n"
MANY = b"n,amount\n" + b"".join(b"%d,10\n" % n for n in range(12))
CHECK = '[[dataset]]\n[dataset.checks]\n"Amounts are under 15" = "amount < 15"'


def settle(desk, command):
    """Run a command line that `status` has given, split as a shell would."""
    program, *arguments = shlex.split(command)
    done = desk.command(*arguments)
    assert (program, done.returncode) == ("drive-extractor", 0), done.stdout + done.stderr


@pytest.mark.slow
def test_a_repeat_is_a_problem_that_is_told_once_and_names_its_version(desk, world):
    desk.run("2026-03-03", {DATED: GOOD})
    desk.run("2026-03-04", {DATED: CORRECTED})
    desk.sweep()

    (problem,), (mirrored,) = desk.status()["problems"], world.committed("2026-03-04")["files"]
    assert (problem["kind"], problem["code"], problem["dataset"]) == ("file_held", "repeats", "sales")
    assert (problem["drive_id"], problem["md5"]) == (mirrored["drive_id"], mirrored["md5"])
    assert f"2026-03-03/{DATED}" in problem["summary"] and not problem["only_operator_can_fix"]
    assert f"  {problem['commands']['accept']}\n" in desk.screen(columns=40)
    assert ["*Is held*" in text for text in desk.news()] == [True]

    settle(desk, problem["commands"]["ignore"])
    assert (desk.problems(), desk.column("sales")) == ([], [1, 2])
    assert ["1 cleared" in text for text in desk.news()] == [True]
    (folder,) = json.loads(desk.command("batches", "2026-03-04", "--json").stdout)["folders"]
    assert (folder["state"], folder["files"][0]["parse_status"]) == ("parsed", "ignored")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "name"),
    [("-day", "--rows.csv"), ("50% a/b 'q'", 'it\'s $(x) "é" *.csv'), ("two\nlines", "a\tb.csv")],
)
def test_the_commands_work_whatever_the_names(world, folder, name):
    desk = Desk(world, CHECK)
    item = world.drive.add_folder(folder)
    world.drive.add_file(item, name, GOOD)
    desk.extract(item.id)
    desk.sweep()

    (problem,) = desk.status()["problems"]
    assert '"Amounts are under 15"' in problem["for_uploader"]
    assert problem["commands"]["accept"] in desk.screen(columns=80)
    settle(desk, problem["commands"]["accept"])
    assert desk.problems() == []


def test_files_of_one_name_each_have_a_notice_and_a_command(world):
    desk = Desk(world, CHECK)
    world.drive.add_file(world.folder("day", {"sales.csv": GOOD}), "sales.csv", CORRECTED)
    desk.run("day")

    assert ["2 new problem" in text for text in desk.news()] == [True]
    first, second = desk.status()["problems"]
    settle(desk, second["commands"]["ignore"])
    assert [each["drive_id"] for each in desk.status()["problems"]] == [first["drive_id"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folders", "contents", "held"),
    [
        (("2026-03-03", "2026-03-04"), (ORDERS, ORDERS), ["repeats"]),
        (("day1", "day2"), (MANY, b"n,total\n30,30\n"), ["loses_column"]),
        (("day", "day"), (MANY, GOOD), ["shrinks"]),
        (("stock Monday", "stock Tuesday"), (GOOD, GOOD), []),
        (("north", "south"), (b"n,amount\n", b"n,amount\n"), []),
    ],
    ids=["sent again", "a renamed column", "cut short", "an unchanged export", "no rows"],
)
def test_mistakes_that_parse_well_are_problems_and_healthy_feeds_are_not(desk, folders, contents, held):
    for folder, content in zip(folders, contents, strict=True):
        desk.run(folder, {"sales.csv": content})

    assert [code for code, _ in desk.problems()] == held


@pytest.mark.slow
@pytest.mark.parametrize("then", ["trashed", "made again"])
def test_a_held_file_that_is_out_of_reach_stays_a_problem_for_the_operator_alone(desk, world, then):
    desk.run("day", {"sales.csv": GOOD, "sales (1).csv": CORRECTED, "events.json": BROKEN})
    monitor = Monitor(world)
    monitor.tick()
    world.drive.update(desk.drive_folder("day"), trashed=True)
    if then == "made again":
        desk.run("day", {"stock.csv": GOOD})
    monitor.tick()

    failed, held = desk.status()["problems"]
    assert failed["only_operator_can_fix"] and held["only_operator_can_fix"]
    assert failed["commands"]["accept"] is None
    shown = " ".join(desk.command("status", "--all").stdout.lower().split())
    assert not any(words in shown for words in ("delete", "replace it", "uploader:"))
    settle(desk, failed["commands"]["ignore"])
    settle(desk, held["commands"]["accept"])
    assert (desk.problems(), desk.column("sales")) == ([], [1, 1, 2, 2])


@pytest.mark.slow
def test_a_new_check_raises_a_question_that_accept_closes(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    desk = Desk(world, CHECK)
    desk.sweep()
    desk.sweep()

    (problem,) = desk.status()["problems"]
    assert (problem["kind"], problem["code"], len(desk.news())) == ("question", "check_failed", 1)
    settle(desk, problem["commands"]["accept"])
    assert (desk.problems(), desk.column("sales")) == ([], [1, 2])


@pytest.mark.slow
def test_a_file_that_does_not_parse_says_where_to_look(world):
    desk = Desk(world, '[[dataset]]\ntypes = { amount = "integer" }')
    bad = [["n", "amount"], [1, 10], [2, "TBD"]]
    files = {
        "one.xlsx": workbook({"Line 7": bad}),
        "two.xlsx": workbook({"Fine": bad[:2], "Row 9": bad}),
        "plain.csv": b"n,amount\n1,10\n2,TBD\n",
        "doubt.csv": b"item,amount\na,1\nb,2\nc,4\nTotal,99\n",
        "cut.json": b'[{"amount": 1},\n{"amount":',
        "books.zip": zipped(("north.xlsx", b"PK\x03\x04junk")),
        "shops.zip": zipped(("east.csv", b"n,amount\n1,10\n"), ("west.parquet", b"PAR1junk")),
        "far.xls": xml_workbook(Near="", Far="<Row ss:Index='99999999'/>").encode(),
    }
    desk.run("day", files)

    assert {each["path"]: each["detail"] for each in desk.status()["problems"]} == {
        "one.xlsx": "Look at tab Line 7, line 3.",
        "two.xlsx": "Look at tab Row 9, line 3.",
        "plain.csv": "Look at line 3.",
        "doubt.csv": "Look at row 5.",
        "cut.json": "Look at line 2.",
        "books.zip": "Look at north.xlsx.",
        "shops.zip": "Look at west.parquet.",
        "far.xls": None,  # It fails as a whole, and a row is of no use without its tab.
    }


@pytest.mark.slow
def test_a_workbook_with_many_bad_tabs_is_one_short_problem_that_names_the_tab(world):
    desk = Desk(world, '[[dataset]]\ntypes = { amount = "integer" }')
    tabs = {f"Shop {letter}": [["n", "amount"], [1, 10], [2, "TBD"]] for letter in "ABCDEFGHIJKL"}
    desk.run("day", {"sales.xlsx": workbook({"Fine": [["n", "amount"], [1, 10]]} | tabs)})

    (problem,), shown = desk.status()["problems"], desk.screen(columns=100)
    assert (problem["tab"], len(problem["causes"])) == ("Shop A", 12)
    assert problem["detail"] == "Look at tab Shop A, line 3." and len(shown) < 1500


@pytest.mark.slow
def test_a_bad_file_that_is_cleared_out_of_an_inbox_is_a_change_worth_a_line(world):
    desk = Desk(world, '[[dataset]]\non_removed = "keep"')
    desk.run("inbox", {DATED: b"n,amount\n1,5\n2,6,7,8\n3,9\n"})
    desk.news()
    desk.run("inbox", {DATED: None, "sales 2026-03-04.csv": b"n,amount\n3,1\n"})

    line = f"inbox/{DATED} has left the folder while it was held"
    assert desk.problems() == [] and line in desk.screen(columns=200) and line in "".join(desk.news())


@pytest.mark.slow
def test_what_has_not_reached_the_tables_is_said_at_once_and_is_a_problem_later(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    assert desk.status()["is_up_to_date"]
    desk.commit("next", {"stock.csv": GOOD})
    status = desk.status()
    assert (status["ok"], status["is_up_to_date"], status["on_their_way"]) == (True, False, ["next"])
    assert "Not in the tables yet: next." in desk.screen(columns=80)
    desk.sweep()

    (file,) = world.committed("day")["files"]
    name = FileName("day", "sales.csv", file["drive_id"])
    with desk.hours_ago(2):
        Decision(action="ignore_rows", file=name, md5=file["md5"], who="").write(connect(world.env()).archive)
    assert desk.problems() == [("decision_not_applied", "")]
    desk.command("process")
    assert (desk.problems(), desk.column("sales")) == ([], [])


@pytest.mark.slow
def test_a_problem_that_format_2_announced_is_not_announced_again_as_a_question(desk, world):
    desk.run("day", {"sales.csv": GOOD, "events.json": BROKEN})
    desk = Desk(world, CHECK)
    logbook = desk.json("state/notices/ledger.json") | {"format_version": 2}
    Desk(world, CHECK, NOTIFY_URL=None).sweep()
    resent = {"kind": "duplicate", "code": "resent", "folder": "day", "subject": "day/sales.csv"}
    logbook["open"]["0123456789abcdef"] = resent
    world.storage.put("pipeline", "state/notices/ledger.json", json.dumps(logbook).encode())
    desk.sweep()

    assert (len(desk.problems()), desk.news()) == (2, [])


@pytest.mark.parametrize(("rules", "makes_room"), [("", True), ('[[dataset]]\non_removed = "keep"', False)])
def test_an_uploader_is_told_to_take_the_earlier_file_out_only_if_its_rows_would_go(world, rules, makes_room):
    desk = Desk(world, rules)
    desk.run("inbox", {DATED: GOOD, "sales 2026-03-03 (1).csv": CORRECTED})
    (problem,) = desk.status()["problems"]
    assert ("take that one out" in problem["for_uploader"]) == makes_room
