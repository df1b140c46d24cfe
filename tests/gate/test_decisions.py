"""`accept` and `ignore`, and what a person does next: undo it, repeat it, or send another version."""

import json
import shlex

import pytest

from tests.flow.rig import Flow, csv, sheet
from tests.flow.warehouse import WITH_BIGQUERY
from tests.gate.sales import SALES, numbers, rebuilt, sales

FIRST, COPY = "sales 2026-03.csv", "sales 2026-03 (1).csv"


@pytest.fixture
def repeat(flow):
    flow.run("march", {FIRST: sales(1)})
    flow.run("march", {COPY: sales(100)})
    return flow


@pytest.fixture
def shrunk(flow, glob_reader):
    flow.run("march", {FIRST: sales(1)})
    flow.run("march", {FIRST: sales(50, 2)})
    return flow


def refusal(flow, *arguments):
    changes = len(flow.storage.history)
    done = flow.world.command(*arguments)
    assert done.returncode == 1
    assert not any(each.bucket == "archival" for each in flow.storage.history[changes:])
    return " ".join(done.stderr.split())


@pytest.mark.slow
def test_accept_says_what_changes_and_is_recorded_with_who_when_and_why(world):
    flow = Flow(world, **WITH_BIGQUERY)
    flow.run("march", {FIRST: sales(1), COPY: sales(100)})
    world.storage.history.clear()
    trial = flow.decide("accept", "march", COPY, "--dry-run")
    assert world.storage.history == []

    reply = flow.decide("accept", "march", COPY, "--why", "The second till")
    assert reply["files"] == trial["files"] == [{"path": COPY, "state": "counted"}]
    change = {"dataset": "sales", "rows_before": 12, "rows_after": 24, "columns": []}
    assert reply["tables"] == trial["tables"] == [change]
    assert len(world.box.bigquery.rows("sales")) == 24 and flow.is_parsed("march")
    (record,) = map(json.loads, world.contents("archival", "decisions/").values())
    assert (record["action"], record["why"], record["file"]["path"]) == ("accept", "The second till", COPY)
    assert record["who"] and record["time"]


@pytest.mark.slow
def test_a_repeated_decision_changes_nothing_and_one_undo_takes_it_back(repeat):
    repeat.decide("accept", "march", COPY)
    assert repeat.decide("accept", "march", COPY)["tables"] == []
    assert repeat.decide("accept", "march")["files"] == []
    rebuilt(repeat)
    assert repeat.decide("accept", "march", "--undo")["files"][0]["state"] == "held"
    assert repeat.column("sales") == numbers(1) and not repeat.is_parsed("march")
    rebuilt(repeat)
    assert "no `accept` to undo" in refusal(repeat, "accept", "march", COPY, "--undo")
    repeat.decide("accept", "march", COPY)
    assert repeat.column("sales") == numbers(1) + numbers(100)


@pytest.mark.slow
def test_an_accepted_repeat_covers_later_versions_of_the_pair_and_no_third_file(repeat):
    repeat.decide("accept", "march")
    repeat.run("march", {FIRST: sales(2), COPY: sales(101)})
    repeat.run("march", {COPY: None})
    repeat.run("march", {COPY: sales(102), "sales 2026-03 (2).csv": sales(200)})
    assert repeat.column("sales") == numbers(2) + numbers(102)
    assert repeat.holds("march") == {"sales 2026-03 (2).csv": ["repeats"]}


@pytest.mark.slow
def test_an_ignored_repeat_covers_later_versions_of_the_pair(repeat):
    assert repeat.decide("ignore", "march")["tables"] == [] and repeat.is_parsed("march")
    repeat.run("march", {COPY: sales(101)})
    assert repeat.column("sales") == numbers(1) and repeat.is_parsed("march")
    assert repeat.report("march", COPY)["status"] == "ignored"
    rebuilt(repeat)
    repeat.decide("ignore", "march", COPY, "--undo")
    assert repeat.holds("march") == {COPY: ["repeats"]}


@pytest.mark.slow
def test_undoing_an_accepted_correction_brings_back_the_rows_that_it_replaced(shrunk):
    shrunk.decide("accept", "march", FIRST)
    assert shrunk.column("sales") == [50, 51]
    rebuilt(shrunk)
    shrunk.decide("accept", "march", FIRST, "--undo")
    assert shrunk.column("sales") == numbers(1) and shrunk.holds("march") == {FIRST: ["shrinks"]}
    rebuilt(shrunk)


def test_an_undo_after_a_later_version_brings_nothing_back(shrunk):
    shrunk.decide("accept", "march", FIRST)
    shrunk.run("march", {FIRST: sales(60, 3)})
    assert shrunk.decide("accept", "march", FIRST, "--undo")["tables"] == []
    assert shrunk.column("sales") == [60, 61, 62] and shrunk.is_parsed("march")


@pytest.mark.slow
def test_ignore_leaves_the_table_as_it_is_and_the_next_version_is_judged_afresh(shrunk):
    shrunk.decide("ignore", "march", FIRST)
    assert shrunk.column("sales") == numbers(1) and shrunk.is_parsed("march")
    assert "`ignore --undo`" in refusal(shrunk, "accept", "march", FIRST)
    rebuilt(shrunk)
    shrunk.run("march", {FIRST: sales(60, 3)})
    assert shrunk.column("sales") == numbers(1) and shrunk.holds("march") == {FIRST: ["shrinks"]}


def test_one_accept_settles_a_lost_column_for_good(flow):
    def without_amounts(first):
        return sheet("n,day", *(f"{n},2026-03-01" for n in numbers(first)))

    flow.run("inbox", {"sales 2026-01.csv": sales(1)})
    flow.run("inbox", {"sales 2026-02.csv": without_amounts(100), "sales 2026-03.csv": without_amounts(200)})
    flow.decide("accept", "inbox", "sales 2026-02.csv")
    assert flow.is_parsed("inbox")
    flow.run("inbox", {"sales 2026-02.csv": None, "sales 2026-03.csv": None})
    flow.run("inbox", {"sales 2026-04.csv": without_amounts(300)})
    assert flow.column("sales") == numbers(1) + numbers(300)


def test_accept_cannot_admit_what_does_not_parse_or_fit(repeat):
    bad = {"sales 2026-04.csv": sales(200).replace(b"3.50", b"TBD"), "stock.csv": b"a,b\n1,2\n1,2,3,4\n5,6\n"}
    repeat.run("march", bad)
    for name in bad:
        assert "does not parse or fit" in refusal(repeat, "accept", "march", name)
    done = repeat.world.command("accept", "march", "--json")
    assert done.returncode == 1 and [each["path"] for each in json.loads(done.stdout)["refused"]] == [*bad]
    assert (
        repeat.column("sales") == numbers(1) + numbers(100) and repeat.types("sales")["amount"] == "NUMERIC"
    )
    repeat.decide("ignore", "march")
    assert repeat.is_parsed("march")


def test_rows_can_be_taken_out_of_a_folder_that_has_left_drive_and_put_back(flow, world):
    flow.run("march", {"orders.csv": csv(1), "stock.csv": csv(2)})
    world.drive.update(flow.drive_folder("march"), trashed=True)
    world.function("monitor", **flow.settings, SETTLE_SECONDS=0)()
    assert "add `--rows`" in refusal(flow, "ignore", "march", "orders.csv")
    assert "Give its path" in refusal(flow, "ignore", "march", "--rows")
    assert "has no file" in refusal(flow, "ignore", "march", "order.csv", "--rows")
    flow.decide("ignore", "march", "orders.csv", "--rows")
    assert (flow.column("orders"), flow.column("stock")) == ([], [2]) and flow.is_parsed("march")
    rebuilt(flow)
    flow.decide("ignore", "march", "orders.csv", "--undo")
    assert flow.column("orders") == [1]


@pytest.mark.slow
def test_taking_the_first_of_a_pair_out_admits_the_second_and_the_undo_doubles_nothing(repeat):
    repeat.decide("ignore", "march", FIRST, "--rows")
    repeat.run("march", {FIRST: sales(2)})
    assert repeat.column("sales") == numbers(100) and repeat.is_parsed("march")
    repeat.decide("ignore", "march", FIRST, "--rows", "--undo")
    assert repeat.column("sales") == numbers(100) and repeat.holds("march") == {FIRST: ["repeats"]}
    rebuilt(repeat)


def test_accept_closes_a_question_and_its_undo_asks_again(flow, world):
    flow.run("march", {FIRST: sales(1)})
    flow = Flow(world, rules := SALES + '[dataset.checks]\n"There are many rows" = "count(*) > 100"\n')
    flow.sweep()
    flow.decide("accept", "march")
    assert flow.holds("march", "question") == {}
    flow.decide("accept", "march", "--undo")
    assert flow.holds("march", "question") == {FIRST: ["check_failed"]} and flow.column("sales") == numbers(1)
    flow.decide("accept", "march")
    Flow(world, rules + '"Amounts are big" = "amount > 100"').sweep()
    assert "Amounts are big" in flow.report("march", FIRST)["holds"][0]["message"]


def test_a_decision_rolls_out_no_edit_of_the_rules(repeat, world):
    (world.directory / "extractor.toml").write_text('[[dataset]]\nname = "other"')
    assert world.command("accept", "march").returncode == 0
    assert repeat.column("sales") == numbers(1) + numbers(100) and repeat.names("parsed/other/") == []


def test_a_sweep_follows_a_decision_whose_command_died(repeat, world):
    repeat.faults.inject("503", lambda call: call.name.startswith("work/"), None)
    assert world.command("accept", "march", RETRY_SECONDS=0).returncode == 1
    repeat.faults.clear()
    assert repeat.column("sales") == numbers(1)
    repeat.sweep()
    assert repeat.column("sales") == numbers(1) + numbers(100)


@pytest.mark.slow
def test_a_doubtful_day_that_is_cleared_out_of_an_inbox_goes_on_waiting(world):
    flow = Flow(world, '[[dataset]]\non_removed = "keep"')
    for content in (sales(1), None, sales(100, header="n,day,total"), None, sales(200), None):
        flow.run("inbox", {"sales.csv": content})
    (problem,) = json.loads(world.command("status", "--json").stdout)["problems"]
    assert (problem["code"], problem["for_uploader"]) == ("loses_column", None) and not flow.is_parsed(
        "inbox"
    )
    flow.decide(*shlex.split(problem["commands"]["accept"])[1:])
    assert flow.column("sales") == numbers(1) + numbers(100) + numbers(200) and flow.is_parsed("inbox")
