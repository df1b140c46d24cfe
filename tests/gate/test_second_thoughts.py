"""What people do after a hold: delete a file, take a decision back, or send the same bytes again."""

import pytest

from tests.flow.rig import Flow, csv
from tests.gate.sales import SALES, numbers, rebuilt, sales
from tests.unwrap.wrapping import encrypted, zipped

INBOX = SALES + 'on_removed = "keep"\n'
PAIRS = {
    "one more row": {"sales.csv": csv(*numbers(0)), "sales FINAL.csv": csv(*numbers(0, 13))},
    "one name and date": {"sales 2026-03.csv": sales(0), "sales 2026-03 (1).csv": sales(100)},
    "a month after its week": {"sales week.csv": sales(0), "sales month.csv": sales(0, 48)},
}


@pytest.mark.slow
@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_repeat_with_new_rows_goes_on_waiting_when_its_inbox_is_cleared(world, pair, order):
    flow, names = Flow(world, INBOX), list(PAIRS[pair])
    for name in names:
        flow.run("inbox", {name: PAIRS[pair][name]})
    for position in order:
        flow.run("inbox", {names[position]: None})
        assert flow.column("sales") == numbers(0)
    assert not flow.is_parsed("inbox")
    rebuilt(flow)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counted", "repeat", "is_settled"),
    [
        ([sales(0, 200)], sales(0, 200), True),
        ([csv(1, 2, 3)], csv(3, 2, 1), True),
        ([sales(0, 60)], sales(15, 15), True),
        ([sales(0, 25), sales(25, 25), sales(50, 5)], sales(0, 55), True),
        ([sales(0, 2000)], sales(0, 2001), False),
        ([sales(0, 2000)], sales(0, 2000).replace(b"\n7,2026-03-08,0.50", b"\n7,2026-03-08,9.50"), False),
    ],
    ids=["equal bytes", "another order", "a week", "a month of weeks", "one more row", "one other amount"],
)
def test_clearing_out_a_repeat_settles_it_if_all_its_rows_surely_count(world, counted, repeat, is_settled):
    flow = Flow(world, INBOX)
    flow.run("inbox", {f"sales {letter}.csv": rows for letter, rows in zip("abc", counted, strict=False)})
    before = flow.column("sales")
    flow.run("inbox", {"sales FINAL.csv": repeat})
    assert flow.holds("inbox") == {"sales FINAL.csv": ["repeats"]}
    flow.run("inbox", {"sales FINAL.csv": None})
    assert (flow.column("sales"), flow.is_parsed("inbox")) == (before, is_settled)
    flow.run("inbox", {"sales a.csv": None})
    assert (flow.column("sales"), flow.is_parsed("inbox")) == (before, is_settled)


def test_a_repeat_that_was_cleared_out_can_be_accepted_and_that_undone(world):
    flow = Flow(world, INBOX)
    flow.run("inbox", PAIRS["one more row"])
    flow.run("inbox", dict.fromkeys(PAIRS["one more row"]))
    flow.decide("accept", "inbox", "sales FINAL.csv")
    assert len(flow.rows("sales")) == 25
    flow.decide("accept", "inbox", "sales FINAL.csv", "--undo")
    assert flow.column("sales") == numbers(0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_month_and_its_week_never_both_count(world, order):
    flow = Flow(world, SALES)
    first, second = [("sales week 1.csv", 100), ("sales month.csv", 400)][::order]
    for name, rows in (first, second):
        flow.run("day", {name: sales(0, rows)})
    assert flow.holds("day") == {second[0]: ["repeats"]}
    flow.decide("ignore", "day", first[0], "--rows")
    assert flow.column("sales") == numbers(0, second[1])


@pytest.mark.slow
def test_an_accepted_empty_version_is_no_licence_for_the_next_one(flow):
    flow.run("day", {"sales.csv": sales(0)})
    for first in (100, 200):
        flow.run("day", {"sales.csv": sales(0, 0)})
        assert flow.holds("day") == {"sales.csv": ["shrinks"]}
        flow.decide("accept", "day")
        assert flow.rows("sales") == []
        flow.run("day", {"sales.csv": sales(first)})


def test_an_ignored_version_is_judged_afresh_when_it_comes_after_another(flow):
    for count in (30, 10):
        flow.run("day", {"sales.csv": sales(0, count)})
    flow.decide("ignore", "day")
    for count in (16, 10):
        flow.run("day", {"sales.csv": sales(0, count)})
    assert flow.column("sales") == numbers(0, 10)


@pytest.mark.slow
def test_rows_that_an_undo_brings_back_are_questioned_if_another_file_has_them_now(world):
    flow = Flow(world, SALES)
    flow.run("day", {"sales.csv": sales(0, 30)})
    flow.run("day", {"sales.csv": sales(0, 10), "sales rest.csv": sales(10, 20)})
    flow.decide("accept", "day", "sales.csv")
    flow.decide("accept", "day", "sales.csv", "--undo")
    flow.decide("ignore", "day", "sales.csv")
    flow.run("day", {"other.csv": csv(1)})
    assert flow.holds("day", "question") == {"sales.csv": ["repeats"]}
    rebuilt(flow)
    flow.decide("ignore", "day", "sales rest.csv", "--rows")
    assert (flow.column("sales"), flow.holds("day", "question")) == (numbers(0, 30), {})


def test_a_file_that_counts_is_no_copy_of_one_whose_rows_were_taken_out(flow):
    flow.run("day", {"sales.csv": sales(0)})
    flow.run("day", {"sales (1).csv": sales(100)})
    flow.decide("ignore", "day", "sales.csv", "--rows")
    flow.run("day", {"sales.csv": sales(100)})
    assert flow.column("sales") == numbers(100)
    flow.decide("ignore", "day", "sales.csv", "--undo")
    assert flow.column("sales") == numbers(100) and flow.is_parsed("day")


def test_undoing_the_accept_of_a_version_without_any_table_brings_the_rows_back(flow):
    for content in (zipped(("sales.csv", sales(0))), zipped()):
        flow.run("day", {"all.zip": content})
    flow.decide("accept", "day")
    assert flow.rows("sales") == []
    flow.decide("accept", "day", "--undo")
    assert (flow.column("sales"), flow.holds("day")) == (numbers(0), {"all.zip": ["shrinks"]})


BAD = b"n,amount\n1,5\n2,6,7,8\n3,9\n"
DOUBTFUL = ("sales.csv", sales(100, header="n,day,total"))
STOCK = sales(500)
CLEARED = {
    "beside a member that does not parse": ("all.zip", zipped(DOUBTFUL, ("stock.csv", BAD))),
    "beside a member that repeats": ("all.zip", zipped(DOUBTFUL, ("stock.csv", STOCK))),
    "whose members repeat each other": (
        "all.zip",
        zipped(("sales.csv", sales(100)), ("sales FINAL.csv", sales(100))),
    ),
    "whose key is missing": ("sales.csv.gpg", encrypted(sales(100))),
}


@pytest.mark.parametrize("day", CLEARED)
def test_clearing_an_inbox_settles_nothing_for_a_day(world, day):
    """In each case it has rows that may be good, and that count nowhere else."""
    flow, (name, content) = Flow(world, INBOX + '[[dataset]]\non_removed = "keep"'), CLEARED[day]
    flow.run("earlier", {"sales.csv": sales(0), "stock.csv": STOCK})
    flow.run("inbox", {name: content})
    flow.run("inbox", {name: None})
    assert flow.column("sales") == numbers(0) and not flow.is_parsed("inbox")
    flow.decide("ignore", "inbox")
    assert flow.is_parsed("inbox")
