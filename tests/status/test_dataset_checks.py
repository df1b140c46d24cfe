"""Files that each parse well, and still make a sum wrong, do not leave `status` green."""

import pytest

from tests.status.desk import GOOD, Desk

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
