"""From files in Drive to what an analyst sees, in BigQuery and in `query`."""

import json
from datetime import datetime
from decimal import Decimal

import pytest

from tests.flow.rig import Flow, csv, sheet
from tests.flow.warehouse import WITH_BIGQUERY, check_tables, in_bigquery, in_duckdb

MERGE = """
[[dataset]]
pattern = "parts*"
mode = "merge"
primary_key = ["Part No."]
delete_when = { Op = "D" }
max_rejected_rows = 1
"""


def shown(flow, dataset, *names):
    rows = in_bigquery(flow, dataset)
    assert rows == in_duckdb(flow, dataset)
    return sorted(tuple(dict(row).get(name) for name in names) for row in rows)


@pytest.mark.slow
def test_a_table_follows_drive_with_no_further_step(world):
    flow, bigquery = Flow(world, **WITH_BIGQUERY), world.box.bigquery
    header = "Order ID,Net (€),Placed"
    flow.run("march", {"orders.csv": sheet(header, "1,5,2026-03-01"), "a/orders.csv": sheet(header, "2,6,")})
    flow.run("april", {"orders.csv": sheet(f"{header},Note", "3,7.5,2026-04-01 09:30:00,late")})
    fields = {each["name"]: each for each in bigquery.table("sandbox.drive.orders").fields}
    assert [(fields[name]["type"], fields[name]["description"]) for name in ("net_eur", "placed")] == [
        ("NUMERIC", "Net (€)"),
        ("DATETIME", "Placed"),
    ]
    assert bigquery.query("SELECT SUM(net_eur) AS net, MAX(placed) AS last FROM `sandbox.drive.orders`") == [
        {"net": Decimal("18.5"), "last": datetime.fromisoformat("2026-04-01T09:30")}
    ]

    flow.run("april", {"orders.csv": None})
    world.drive.update(flow.item("march", "orders.csv"), name="orders 2026-03.csv")
    flow.run("march")
    assert shown(flow, "orders", "net_eur", "_path") == [(5, "orders 2026-03.csv"), (6, "a/orders.csv")]
    assert "note" not in bigquery.rows("orders")[0]
    check_tables(flow)


@pytest.mark.slow
def test_deltas_merge_by_their_dates_and_one_that_is_withdrawn_is_undone(world):
    flow = Flow(world, MERGE + "rows_per_file = 1\nmetadata_columns = []", **WITH_BIGQUERY)
    flow.run("deltas", {"parts 2026-03-02.csv": sheet("Part No.,Name,Op", "1,new,U", "2,,D", ",keyless,U")})
    repeats = [f"3,try {n}" for n in range(12)]
    flow.run("full", {"parts 2026-03-01.csv": sheet("Part No.,Name", "1,old", "2,two", *repeats)})
    assert shown(flow, "parts", "part_no", "name") == [(1, "new"), (3, "try 11")]

    flow.run("deltas", {"parts 2026-03-02.csv": None})
    assert shown(flow, "parts", "part_no", "name") == [(1, "old"), (2, "two"), (3, "try 11")]
    check_tables(flow)


def test_rows_without_a_key_that_another_rule_lets_in_do_not_replace_each_other(world):
    flow = Flow(world, MERGE + '[[dataset]]\npattern = "full*"\nname = "parts"', **WITH_BIGQUERY)
    full, delta = sheet("Part No.,Name", "1,old", ",bolt", ",nut"), sheet("Part No.,Name,Op", "1,new,U")
    flow.run("march", {"full 2026-03-01.csv": full, "parts 2026-03-02.csv": delta})
    assert shown(flow, "parts", "name") == [("bolt",), ("new",), ("nut",)]


@pytest.mark.slow
def test_an_old_snapshot_that_comes_late_changes_nothing_and_an_accepted_empty_one_empties_its_series(world):
    flow = Flow(world, '[[dataset]]\nname = "stock"\nmode = "snapshot"', **WITH_BIGQUERY)
    flow.run("2026-03-02", {"north.csv": csv(2), "south.csv": csv(20)})
    flow.run("2026-03-01", {"north.csv": csv(1), "south.csv": csv(10)})
    assert shown(flow, "stock", "n") == [(2,), (20,)]

    flow.run("2026-03-03", {"north.csv": csv()})
    assert shown(flow, "stock", "n") == [(2,), (20,)]
    assert flow.decide("accept", "2026-03-03")["tables"][0]["rows_after"] == 1
    assert shown(flow, "stock", "n") == [(20,)]


@pytest.mark.slow
def test_a_history_that_is_switched_on_today_says_what_was_true_then(world):
    flow = Flow(world, **WITH_BIGQUERY)
    for content in (csv(1), csv(2, 3), csv(1)):
        flow.run("lists", {"prices.csv": content})
    flow = Flow(world, "[[dataset]]\nhistory = true", **WITH_BIGQUERY)
    flow.sweep()
    flow.run("lists", {"prices.csv": csv(4)})

    moments = sorted(set(shown(flow, "prices_history", "_valid_from")))
    rows = shown(flow, "prices_history", "_valid_from", "_valid_to", "n")
    then = [[n for start, end, n in rows if start <= at and (not end or at < end)] for (at,) in moments]
    assert then == [[1], [2, 3], [1], [4]]
    check_tables(flow)

    Flow(world, **WITH_BIGQUERY).sweep()
    assert world.box.bigquery.rows("prices_history") == []


def test_a_failure_in_bigquery_holds_nothing_up_and_the_sweep_catches_up(world):
    flow = Flow(world, **WITH_BIGQUERY)
    world.box.bigquery.denied.add("insert_job")
    flow.run("march", {"orders.csv": csv(1)})
    assert flow.is_parsed("march") and flow.column("orders") == [1]
    assert json.loads(world.command("tables", "--json").stdout)[0]["bigquery"]["state"] == "failed"

    world.box.bigquery.denied.clear()
    flow.sweep()
    assert shown(flow, "orders", "n") == [(1,)]


@pytest.mark.slow
def test_bigquery_goes_on_following_when_the_catalog_and_all_that_came_of_it_are_lost(world):
    flow = Flow(world, **WITH_BIGQUERY)
    for n in (1, 2):
        flow.run("march", {"orders.csv": csv(n)})
    for prefix in ("catalog/", "tables/", "schemas/", "parsed/", "outputs/", "reports/", "status/"):
        flow.lose(prefix)

    flow.run("march", {"orders.csv": csv(3)})
    assert shown(flow, "orders", "n") == [(3,)]


@pytest.mark.slow
def test_a_snapshot_keeps_each_shop_s_folder_and_an_accepted_empty_file_empties_its_series(world):
    flow = Flow(world, '[[dataset]]\nfolder = "shop_{shop}_*"\nmode = "snapshot"', **WITH_BIGQUERY)
    for folder, content in (("shop_1_2026-03-01", 1), ("shop_2_2026-03-01", 2), ("shop_1_2026-03-02", 3)):
        flow.run(folder, {"stock.json": b'[{"n": %d}]' % content})
    assert shown(flow, "stock", "shop", "n") == [("1", 3), ("2", 2)]

    flow.run("shop_2_2026-03-02", {"stock.json": b"[]", "unheard_of.csv": b""})
    assert flow.holds("shop_2_2026-03-02") == {"stock.json": ["shrinks"]}
    flow.decide("accept", "shop_2_2026-03-02", "stock.json")
    assert shown(flow, "stock", "shop", "n") == [("1", 3)] and flow.is_parsed("shop_2_2026-03-02")
    assert flow.names("tables/") == ["tables/stock.json"]
