"""Files that are alike inside one zip, tabs that are alike, and snapshots whose names are alike."""

import pytest

from tests.flow.rig import Flow, csv
from tests.gate.sales import SALES, numbers, sales
from tests.tables.files import workbook
from tests.unwrap.wrapping import zipped


def test_a_zip_with_a_file_and_its_final_copy_waits(world):
    flow, april = Flow(world, SALES), ("sales 04.csv", sales(100, month="2026-04"))
    flow.run("day", {"all.zip": zipped(("sales.csv", sales(0)), april, ("sales FINAL.csv", sales(0, 13)))})
    assert (flow.holds("day"), flow.rows("sales")) == ({"all.zip": ["repeats"]}, [])
    flow.run("day", {"all.zip": zipped(april, ("sales FINAL.csv", sales(0, 13)))})
    assert flow.column("sales") == numbers(0, 13) + numbers(100)


def test_a_zip_of_unchanged_exports_without_dates_holds_nothing(flow):
    days = [(f"prices 2026-03-0{day}.csv", csv(*numbers(0))) for day in (1, 2)]
    flow.run("day", {"all.zip": zipped(*days)})
    assert len(flow.rows("prices")) == 24


ALL_TABS = f'{SALES}sheet = "*"\n'
DATED = [["n", "day"], *([n, f"2026-03-{n + 1:02}"] for n in range(12))]
UNDATED = [["n", "price"], [1, 2.5], [2, 4]]


@pytest.mark.parametrize(
    ("mode", "copy", "rows"),
    [("append", "Sheet1 (2)", UNDATED), ("append", "Backup", DATED), ("snapshot", "Copy of Sheet1", DATED)],
)
def test_a_workbook_with_a_duplicated_tab_waits(world, mode, copy, rows):
    flow = Flow(world, f'{ALL_TABS}mode = "{mode}"')
    flow.run("day", {"sales.xlsx": workbook(Sheet1=rows, **{copy: rows})})
    assert (flow.holds("day"), flow.rows("sales")) == ({"sales.xlsx": ["repeats"]}, [])
    flow.run("day", {"sales.xlsx": workbook(Sheet1=rows)})
    assert len(flow.rows("sales")) == len(rows) - 1


def form(first_amount):
    """A row for each day, of which only the first is filled in."""
    days = [day for _, day in DATED[1:]]
    return [["day", "amount"], [days[0], first_amount], *([day, None] for day in days[1:])]


@pytest.mark.parametrize(
    "tabs",
    [
        {"North": UNDATED, "South": UNDATED},
        {"Shop (1)": UNDATED, "Shop (2)": UNDATED},
        {"North": DATED[:4], "South": DATED[:4]},
        {"North": form(5), "South": form(7)},
        {"North": form(5), "North (2)": form(7)},
    ],
)
def test_tabs_that_are_alike_for_a_good_reason_hold_nothing(world, tabs):
    flow = Flow(world, ALL_TABS)
    flow.run("day", {"sales.xlsx": workbook(**tabs)})
    assert len(flow.rows("sales")) == sum(len(rows) - 1 for rows in tabs.values())


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("stock*", ("stock.north.csv", "stock.south.csv")),
        ("stock_*_{shop}.csv", ("stock_2026-03-01_1001.csv", "stock_2026-03-01_1002.csv")),
    ],
)
def test_a_snapshot_has_a_series_for_each_shop(world, pattern, names):
    flow = Flow(world, f'[[dataset]]\npattern = "{pattern}"\nname = "stock"\nmode = "snapshot"')
    flow.run("day", {name: csv(n) for n, name in enumerate(names)})
    assert len({source["series"] for source in flow.view("stock")["sources"]}) == 2
