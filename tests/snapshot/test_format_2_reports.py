"""Two reports that release 0.2 read otherwise: it took `Net income` and the country's row for data."""

import pytest

from tests.flow.rig import Flow
from tests.snapshot.buckets import read_snapshot, restore

AS_STORED = [502, 1012, 4021, 5535]


@pytest.fixture(autouse=True)
def restored(world):
    restore(world, read_snapshot("format_2_reports.jsonl"))


def test_a_file_that_is_now_read_better_is_read_again(world):
    (flow := Flow(world)).sweep()
    assert flow.column("accounts") == [49, 100, 300, 900]


def test_a_rule_that_comes_with_the_upgrade_costs_a_refused_file_no_rows(world):
    (flow := Flow(world, '[[dataset]]\nkeep_rows = "Net income"')).sweep()
    assert (flow.column("areas"), flow.column("accounts")) == (AS_STORED, [49, 100, 300, 651, 900])


@pytest.mark.slow
def test_a_file_that_is_now_refused_keeps_its_rows_until_a_rule_settles_it(world):
    flow = Flow(world)
    for _ in range(2):
        flow.sweep()
        report = flow.report("monday", "areas.csv")
        assert (report["error"]["code"], report["is_stale"]) == ("unclear_footer", True)
        assert flow.column("areas") == AS_STORED and not flow.is_parsed("monday")

    (flow := Flow(world, '[[dataset]]\npattern = "accounts*"\nname = "books"')).sweep()
    assert flow.column("areas") == AS_STORED

    (flow := Flow(world, '[[dataset]]\npattern = "areas*"\ndrop_rows = "Country"')).sweep()
    assert flow.column("areas") == AS_STORED[:-1] and flow.is_parsed("monday")
