"""Two histories of three versions, as release 0.2 wrote them. It left one version out of each.

The second version of prices.csv has `TBD` for a price. The first of days.csv has a number for a day.
"""

import pytest

from tests.flow.rig import Flow
from tests.gate.sales import rebuilt
from tests.snapshot.buckets import read_snapshot, restore


@pytest.mark.slow
def test_an_outvoted_early_version_comes_back_and_a_mistyped_later_one_stays_out(world):
    restore(world, read_snapshot("format_2_history.jsonl"))
    (flow := Flow(world, "[[dataset]]\nhistory = true")).sweep()
    assert sorted(row["price"] for row in flow.view_rows("prices_history")) == [1.5, 3.5]
    assert sorted(row["n"] for row in flow.view_rows("days_history")) == [1, 2, 3]
    rebuilt(flow)
