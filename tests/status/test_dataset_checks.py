"""Files that each parse well, and still make a sum wrong, do not leave `status` green."""

import pytest

from tests.status.desk import BROKEN, GOOD, Desk
from tests.unwrap.wrapping import zipped

CORRECTED, RENAMED = b"n,amount\n1,10\n2,25\n", b"n,total\n3,30\n"
DATED = "sales 2026-03-03.csv"


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        ("2026-03-04", DATED, GOOD),
        ("2026-03-02", "Sales 2026-03-03 (1).csv", CORRECTED),
        ("late", DATED, GOOD),
    ],
)
def test_a_dated_file_that_is_sent_again_to_another_folder_is_a_problem(desk, folder, name, content):
    desk.run("2026-03-03", {DATED: GOOD})
    desk.run(folder, {name: content})

    (problem,) = desk.status()["problems"]
    assert (problem["code"], problem["folder"], problem["path"]) == ("resent", folder, name)
    assert problem["detail"] == f"The other is 2026-03-03/{DATED}."

    desk.run("2026-03-03", {DATED: None})
    assert desk.problems() == []


@pytest.mark.parametrize(
    ("config", "folders", "name", "second"),
    [
        ("", ("north", "south"), DATED, CORRECTED),
        ("", ("2026-03-03", "2026-03-04"), "sales.csv", GOOD),
        ('[[dataset]]\nmode = "snapshot"', ("2026-03-03", "2026-03-04"), DATED, CORRECTED),
    ],
    ids=["a folder for each shop", "no date in the name", "a snapshot"],
)
def test_files_may_share_a_name(world, config, folders, name, second):
    desk = Desk(world, config)
    desk.run(folders[0], {name: GOOD})
    desk.run(folders[1], {name: second})

    assert desk.problems() == []


ORDERS = b"n,day,amount\n1,2026-03-03,10\n"
DAYS = [f"2026-03-0{day}" for day in range(1, 6)]


@pytest.mark.parametrize(
    ("folders", "contents"),
    [
        (("2026-03-03", "late"), [GOOD, GOOD]),
        (DAYS[:2], [ORDERS, ORDERS]),
        (DAYS[:3], [GOOD, CORRECTED, GOOD]),
    ],
    ids=["a folder that is no other day", "rows with dates", "an older day's file"],
)
def test_an_undated_file_that_is_sent_again_with_equal_bytes_is_a_problem(desk, folders, contents):
    for folder, content in zip(folders, contents, strict=True):
        desk.run(folder, {"sales.csv": content})

    (problem,) = desk.status()["problems"]
    assert (problem["code"], problem["folder"]) == ("resent", folders[-1])
    assert problem["detail"] == f"The other is {folders[0]}/sales.csv."

    desk.run(folders[-1], {"sales.csv": None})
    assert desk.problems() == []


def test_sending_an_undated_file_yet_again_does_not_end_the_problem(desk):
    folders = ["march", "late", "late again", "later", "last"]
    for count, folder in enumerate(folders):
        desk.run(folder, {"sales.csv": GOOD})
        assert len(desk.problems()) == count


def test_the_very_same_file_in_the_next_days_folder_is_a_problem(desk, world):
    desk.run("monday", {"sales.csv": GOOD})
    saved_at = desk.item("monday", "sales.csv").modified_time
    world.drive.add_file(world.folder("tuesday"), "sales (1).csv", GOOD, modified_time=saved_at)
    desk.run("tuesday")

    assert desk.problems() == [("resent", "tuesday/sales (1).csv")]


@pytest.mark.parametrize(
    ("folders", "contents"),
    [
        (("stock Monday", "stock Tuesday"), [GOOD, GOOD]),
        (DAYS, [ORDERS, b"n\n1\n", b"n\n2\n", GOOD, GOOD]),
        (("north", "south", "east", "west", "centre", "web"), [ORDERS] * 6),
        (("north", "south"), [b"n,amount\n"] * 2),
        (("north", "south"), [b""] * 2),
    ],
    ids=["an unchanged snapshot", "one that often changes", "one list for all", "no rows", "no bytes"],
)
def test_undated_files_may_have_equal_bytes(desk, folders, contents):
    for folder, content in zip(folders, contents, strict=True):
        desk.run(folder, {"stock.csv": content})

    assert desk.problems() == []


def make_again(desk, files):
    desk.world.drive.update(desk.drive_folder("day"), trashed=True)
    desk.run("day", files)


@pytest.mark.parametrize(("answer", "rows"), [(GOOD, [1, 1, 2, 2]), (b"", [1, 2])], ids=["keep", "drop"])
def test_a_file_left_behind_beside_a_new_one_of_its_dataset_is_a_problem(world, answer, rows):
    desk = Desk(world, '[[dataset]]\nname = "sales"')
    desk.run("day", {"sales.csv": GOOD})
    make_again(desk, {"sales final.csv": CORRECTED})
    assert desk.problems() == [("left_behind", "day/sales.csv")]

    desk.run("day", {"sales.csv": answer})
    assert (desk.problems(), desk.column("sales")) == ([], rows)


@pytest.mark.parametrize("then", ["made again", "trashed", "cleared out"])
def test_that_problem_lasts_while_both_files_count(world, then):
    desk = Desk(world, '[[dataset]]\npattern = "sales*"\nname = "sales"\non_removed = "keep"')
    desk.run("day", {"sales.csv": GOOD})
    make_again(desk, {"sales final.csv": CORRECTED})
    if then == "made again":
        make_again(desk, {"stock.csv": GOOD})
    elif then == "trashed":
        world.drive.update(desk.drive_folder("day"), trashed=True)
        world.function("monitor", **desk.settings, SETTLE_SECONDS=0)()
    else:
        desk.run("day", {"sales final.csv": None})

    assert desk.problems() == [("left_behind", "day/sales.csv")]


def test_files_that_one_folder_held_are_not_taken_for_each_other(world):
    desk = Desk(world, '[[dataset]]\npattern = "sales*"\nname = "sales"\non_removed = "keep"')
    desk.run("day", {"sales north.csv": GOOD, "sales south.csv": CORRECTED, "sales east.csv": GOOD})
    desk.run("day", {"sales east.csv": None})
    make_again(desk, {"stock.csv": GOOD})

    assert desk.problems() == []


@pytest.mark.parametrize(
    ("name", "is_asked"),
    [("sales 2026-03-01.csv", True), ("sales 2026-03.csv", True), ("sales 2026-03-02.csv", False)],
)
def test_a_member_that_is_left_behind_goes_by_its_own_date(desk, name, is_asked):
    desk.run("day", {"export 2026-03-02.zip": zipped(("sales 2026-03-01.csv", GOOD))})
    make_again(desk, {name: GOOD})

    assert desk.problems() == [("left_behind", "day/export 2026-03-02.zip")] * is_asked


def test_other_files_that_are_left_behind_are_shown_and_need_nobody(desk):
    desk.run("day", {"stock.csv": GOOD, "sales 2025-01-01.csv": GOOD, "bad.json": BROKEN, "a.xyz": b"?"})
    make_again(desk, {"sales 2026-01-01.csv": GOOD})

    status = desk.status()
    (shown,) = status["left_behind"]
    assert status["ok"] and (shown["paths"], shown["rows"]) == (["sales 2025-01-01.csv", "stock.csv"], 4)
    assert "day was made again without sales 2025-01-01.csv, stock.csv." in desk.screen(200)


@pytest.mark.parametrize("cure", ['rename = { "total" = "amount" }', 'types = { total = "integer" }'])
def test_a_renamed_column_is_a_problem_until_a_rule_says_what_it_is(desk, world, cure):
    desk.run("day1", {"sales.csv": GOOD})
    desk.run("day2", {"sales.csv": RENAMED})

    (problem,) = desk.status()["problems"]
    assert (problem["code"], problem["folder"], problem["dataset"]) == ("renamed_column", "day2", "sales")
    assert problem["detail"].startswith("It has total where other files of sales have amount,")
    assert 'rename = { "total" = "amount" }' in problem["for_operator"]

    desk = Desk(world, f"[[dataset]]\n{cure}")
    desk.sweep()
    assert desk.problems() == []


def test_a_lost_catalog_does_not_announce_that_a_renamed_column_has_cleared(desk):
    desk.run("day1", {"sales.csv": GOOD})
    desk.run("day2", {"sales.csv": RENAMED})
    assert "renamed_column" in "".join(desk.news())

    desk.lose("catalog/")
    desk.sweep()
    assert desk.news() == []


def test_columns_that_come_go_move_or_stand_side_by_side_are_no_problem(desk):
    others = [b"amount,n\n5,6\n", b"n\n7\n", b"n,amount,total\n8,1,2\n", RENAMED]
    for day, content in enumerate([GOOD, CORRECTED, *others]):
        desk.run(f"day{day}", {"sales.csv": content})

    assert desk.problems() == []
