"""Columns that release 0.2 left as text. format_2_types.jsonl is never regenerated.

Of the two files of `fees`, one has `$5.00` and `5%`, and the other `€6.00` and `6`.
"""

import json
from datetime import date
from decimal import Decimal

from tests.flow.rig import Flow
from tests.snapshot.buckets import read_snapshot, restore

CHANGES = {
    "orders": ["has its column tag changed from STRING to a list of STRING."],
    "sales": [
        "has its column day changed from STRING to DATE.",
        "has its column amount changed from STRING to NUMERIC.",
        "has its column share changed from STRING to NUMERIC.",
        "has its column refund changed from STRING to NUMERIC.",
    ],
    "shops": [
        "has lost the column shopcode_f3617d.",
        "has lost the column shopcode_684de4.",
        "has gained the column shopcode (STRING).",
    ],
}
VALUES = {
    ("orders", "tag"): [["a"], ["b"], ["c", "d"], ["e"]],
    ("sales", "day"): [date(2026, 1, 15), date(2026, 1, 16)],
    ("sales", "amount"): [Decimal("19.99"), Decimal("1249.90")],
    ("sales", "share"): [Decimal("0.075"), Decimal("0.15")],
    ("sales", "refund"): [Decimal("-5"), Decimal("2.50")],
    ("shops", "shopcode"): ["a", "b"],
    ("fees", "fee"): ["$5.00", "€6.00"],
    ("fees", "rate"): ["5%", "6"],
}


def test_a_dry_run_shows_each_type_that_the_upgrade_then_changes(world):
    restore(world, read_snapshot("format_2_types.jsonl"))

    shown = json.loads(world.command("process", "--dry-run", "--json").stdout)

    assert {each["dataset"]: each["columns"] for each in shown["tables"] if each["columns"]} == CHANGES
    assert all(each["rows_before"] == each["rows_after"] for each in shown["tables"])
    assert [each["path"] for each in shown["questions"]] == ["monday/fees 2026-01-02.csv"]
    assert not shown["failures"] and world.storage.history == []

    assert world.command("process").returncode == 0

    flow = Flow(world)
    assert {(dataset, name): flow.column(dataset, name) for dataset, name in VALUES} == VALUES
