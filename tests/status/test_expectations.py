"""`[[expect]]`: what did not arrive."""

import gzip

import pytest

from tests.status.desk import GOOD, Desk, alerts

SHOPS = """
[[expect]]
folder = "operations_*"
files = ["sales_north*", "sales_south*.csv"]
within = "2h"
"""
PRICES = '[[expect]]\nfiles = ["prices*"]\nevery = "26h"\n'


@pytest.mark.slow
def test_a_missing_file_alerts_once_and_clears_when_it_comes(world, capsys):
    desk = Desk(world, SHOPS, NOTIFY_URL=None)
    with desk.hours_ago(3):
        desk.run("operations_1", {"sales_north.csv": GOOD})
        desk.run("other", {"notes.csv": GOOD})
    with desk.hours_ago(1):
        desk.run("operations_2", {"sales_north.csv": GOOD})
    desk.run("operations_1", {"extra.csv": GOOD})  # A later batch does not put the deadline off.

    desk.sweep()
    desk.sweep()
    assert alerts(capsys) == [("not_arrived", "operations_1")]
    (problem,) = desk.status()["problems"]
    assert (problem["folder"], problem["path"]) == ("operations_1", "sales_south*.csv")
    assert problem["link"].endswith(desk.drive_folder("operations_1").id)

    desk.commit("operations_1", {"SALES_SOUTH 7.csv.gz": gzip.compress(GOOD)})
    assert desk.problems() == []
    desk.sweep()
    desk.run("operations_1", {"SALES_SOUTH 7.csv.gz": None})
    desk.sweep()
    assert alerts(capsys) == [("not_arrived", "operations_1")]


@pytest.mark.slow
def test_the_first_batch_counts_even_if_the_tables_never_saw_it(world):
    desk = Desk(world, SHOPS)
    with desk.hours_ago(3):
        desk.commit("operations_1", {"sales_north.csv": GOOD})
    desk.commit("operations_1", {"extra.csv": GOOD})
    assert desk.problems() == [("not_arrived", "operations_1/sales_south*.csv")]
    desk.sweep()
    assert desk.problems() == [("not_arrived", "operations_1/sales_south*.csv")]
    assert Desk(world, SHOPS + 'ignore_after = "2h30m"').problems() == []


@pytest.mark.slow
def test_a_regular_delivery_is_overdue_until_one_comes_in_any_folder(world, capsys):
    desk = Desk(world, PRICES)
    with desk.hours_ago(30):
        desk.run("monday", {"prices 2026-01-05.csv": GOOD})
    desk.run("monday", {"other.csv": GOOD})
    desk.sweep()

    assert alerts(capsys) == [("overdue", "prices*")]
    (problem,) = desk.status()["problems"]
    assert "The last was monday/prices 2026-01-05.csv" in problem["detail"] and problem["uploader"]
    desk.run("tuesday", {"prices 2026-01-06.csv": GOOD})
    assert desk.problems() == []


@pytest.mark.slow
def test_a_change_counts_as_a_delivery_even_after_the_inbox_is_cleared(world):
    desk = Desk(world, PRICES)
    with desk.hours_ago(30):
        desk.run("inbox", {"prices.csv": GOOD})
    desk.run("inbox", {"prices.csv": GOOD + b"3,30\n"})
    desk.run("inbox", {"prices.csv": None})
    assert desk.problems() == []


@pytest.mark.slow
def test_a_delivery_that_has_never_come(world):
    desk = Desk(world, PRICES)
    desk.run("today", {"other.csv": GOOD})
    assert desk.problems() == []
    assert Desk(world, PRICES + 'folder = "mistyped"').problems() == [("overdue", "mistyped/prices*")]
    with desk.hours_ago(30):
        desk.run("earlier", {"another.csv": GOOD})
    assert desk.problems() == [("overdue", "prices*")]


@pytest.mark.slow
def test_a_command_with_no_settings_file_goes_by_the_recorded_expectations(world):
    desk = Desk(world, SHOPS)
    with desk.hours_ago(3):
        desk.run("operations_1", {"sales_north.csv": GOOD})
    assert "sales_south" in desk.news()[0]

    desk.command("process", EXTRACTOR_CONFIG=None)
    result = desk.command("status", EXTRACTOR_CONFIG=None)
    assert (result.returncode, desk.news()) == (1, [])
    assert "sales_south" in result.stdout and "recorded expectations" in result.stdout


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ('files = ["a"]', "EXPECT #1: give either `within` or `every`"),
        ("within = 2", 'like "26h"'),
        ('every = "999999999d"', "at most 366d"),
        ('every = "1d"\nignore_after = "2d"', "goes with `within`"),
    ],
)
def test_a_wrong_expectation_is_named(world, table, text):
    (world.directory / "extractor.toml").write_text(f"[[expect]]\n{table}")
    result = world.command("status")
    assert (result.returncode, text in result.stderr) == (1, True), result.stderr
