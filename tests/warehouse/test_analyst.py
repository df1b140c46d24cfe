"""From files in Drive to what tells an analyst whether to trust a table: `_loaded_at` and `_files`."""

import gzip
import io
import json
import zipfile

import pyarrow.parquet as pq
import pytest

from extractor.sandbox.calls import ApiError
from extractor.warehouse.query import run_query
from tests.erase.rig import Site
from tests.flow.rig import Flow, csv, sheet
from tests.flow.test_modes import shown
from tests.flow.warehouse import WITH_BIGQUERY, check_tables
from tests.warehouse.rig import connect

BROKEN = gzip.compress(csv(1, 2, 3))[:-12]


def files(flow, *names):
    """`_files` as both engines have it, with 0 for a null."""
    check_tables(flow)
    rows = flow.world.box.bigquery.rows("_files")
    return sorted((tuple(row[name] or 0 for name in names) for row in rows), key=str)


@pytest.mark.slow
def test_files_lists_what_counts_what_waits_and_what_is_a_copy(world):
    flow = Flow(world, **WITH_BIGQUERY)
    flow.run("march", {"orders.csv": csv(1, 2), "orders (1).csv": csv(1, 2), "stock.csv.gz": BROKEN})
    counted, *_ = rows = sorted(world.box.bigquery.rows("_files"), key=lambda row: row["loaded_at"] is None)

    names = ["dataset", "batch", "path", "tab", "state", "code", "rows", "modified_time", "loaded_at", "link"]
    assert list(counted) == [*names, "_extractor_source"]
    assert [row[1:] for row in files(flow, "path", "batch", "path", "state")] == [
        ("march", "orders (1).csv", "copy"),
        ("march", "orders.csv", "counted"),
        ("march", "stock.csv.gz", "held"),
    ]
    assert [row["code"] is not None for row in rows] == [row["state"] == "held" for row in rows]
    assert (counted["dataset"], counted["rows"]) == ("orders", 2)
    assert counted["link"].endswith(flow.item("march", "orders.csv").id)
    assert {row["_loaded_at"] for row in world.box.bigquery.rows("orders")} == {counted["loaded_at"]}
    assert [each["dataset"] for each in json.loads(world.command("tables", "--json").stdout)] == ["orders"]
    with run_query(connect(world.env()).pipeline, "FROM _files", tables_only=True) as result:
        assert result.read_all().column_names == names


@pytest.mark.slow
def test_files_follows_a_hold_and_a_decision_that_change_no_dataset(world):
    flow = Flow(world, **WITH_BIGQUERY)
    flow.run("march", {"orders.csv": csv(1)})
    before, version = shown(flow, "orders", "n", "_loaded_at"), flow.view("orders")["version"]

    flow.run("april", {"orders.csv": sheet("n,name", "CELL,CELL")})
    assert files(flow, "batch", "dataset", "state", "code") == [
        ("april", "orders", "held", "schema_conflict"),
        ("march", "orders", "counted", 0),
    ]
    assert "CELL" not in repr(world.box.bigquery.rows("_files"))

    assert world.command("ignore", "april", **WITH_BIGQUERY).returncode == 0
    assert files(flow, "batch", "state") == [("april", "ignored"), ("march", "counted")]
    assert flow.view("orders")["version"] == version and shown(flow, "orders", "n", "_loaded_at") == before


@pytest.mark.slow
def test_a_correction_that_fails_whole_is_listed_beside_the_version_that_still_counts(world):
    flow = Flow(world, **WITH_BIGQUERY)
    flow.run("day", {"orders.csv.gz": gzip.compress(csv(1, 2))})
    ((first,),) = files(flow, "loaded_at")

    flow.run("day", {"orders.csv.gz": BROKEN})
    assert files(flow, "state", "dataset", "loaded_at") == [
        ("counted", "orders", first),
        ("held", "orders", 0),
    ]

    flow.run("day", {"orders.csv.gz": gzip.compress(csv(1, 3))})
    ((state, later),) = files(flow, "state", "loaded_at")
    assert state == "counted" and later > first
    assert shown(flow, "orders", "n", "_loaded_at") == [(1, later.isoformat()), (3, later.isoformat())]


@pytest.mark.slow
def test_a_hold_is_listed_though_the_new_version_has_no_table_for_its_dataset(world):
    def zipped(*names):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, csv(1, 2))
        return data.getvalue()

    flow = Flow(world, **WITH_BIGQUERY)
    flow.run("day", {"all.zip": zipped("orders.csv", "stock.csv")})
    flow.run("day", {"all.zip": zipped("orders.csv")})

    assert not flow.is_parsed("day")
    assert files(flow, "dataset", "state", "code") == [
        ("orders", "counted", 0),
        ("stock", "counted", 0),
        ("stock", "held", "shrinks"),
    ]


@pytest.mark.slow
@pytest.mark.slow
def test_a_file_that_bigquery_refuses_is_listed_there_as_held_until_it_loads(world):
    flow, bigquery = Flow(world, **WITH_BIGQUERY), world.box.bigquery

    def refuse_13(objects):
        if any(row.get("n") == 13 for each in objects for row in pq.read_table(io.BytesIO(each)).to_pylist()):
            raise ApiError(400, "invalid", "Row is too large")

    def listed():
        return {row["batch"]: (row["state"], row["code"]) for row in bigquery.rows("_files")}

    bigquery.before_load = refuse_13
    flow.run("march", {"orders.csv": csv(1)})
    flow.run("april", {"orders.csv": csv(13)})
    assert [row["n"] for row in bigquery.rows("orders")] == [1]
    assert listed() == {"march": ("counted", None), "april": ("held", "file_not_loaded")}

    flow.run("may", {"stock.csv": csv(1)})
    flow.sweep()
    assert listed()["april"] == ("held", "file_not_loaded")

    flow.run("april", {"orders.csv": csv(2)})
    assert files(flow, "state") == [("counted",)] * 3


@pytest.mark.slow
def test_a_commit_loads_into_files_only_the_folder_that_has_changed(world):
    flow, bigquery, staged = Flow(world, **WITH_BIGQUERY), world.box.bigquery, []
    flow.run("march", {f"{name}/orders.csv": csv(n) for n, name in enumerate("abc")})

    def count(sql):
        if sql.startswith("INSERT INTO `sandbox.drive._files`"):
            tables = [name for name in [*bigquery.tables] if "._files_" in name and "_staging_" in name]
            staged.extend(len(bigquery.query(f"SELECT * FROM `{name}`")) for name in tables)

    bigquery.before_statement = count
    flow.run("april", {"orders.csv": csv(9)})
    bigquery.jobs.clear()
    flow.sweep()

    assert staged == [1, 1] and len(files(flow, "path")) == 4 and bigquery.jobs == {}


@pytest.mark.slow
def test_an_erased_file_leaves_files_even_if_it_never_gave_a_row(world):
    site = Site(world, bigquery=True)
    site.run("day", {"orders.csv": csv(1), "complaint.json": b"[{"})
    site.trash("day", "complaint.json")
    assert "bigquery/sandbox.drive._files" in site.holding("complaint")

    site.erase("day", "complaint.json")

    assert [name for name in site.holding("complaint") if "bigquery/" in name or "warehouse/" in name] == []
    assert files(site, "path") == [("orders.csv",)]


def test_status_shows_that_files_is_behind(world):
    flow = Flow(world, **WITH_BIGQUERY)
    world.box.bigquery.query("CREATE TABLE `sandbox.drive._files` AS SELECT 'mine' AS note")
    flow.run("day", {"orders.csv": csv(1)})

    (problem,) = json.loads(world.command("status", "--json").stdout)["problems"]
    assert (problem["dataset"], problem["code"]) == ("_files", "table_not_ours")


def test_no_dataset_may_be_called_files(world):
    (rules := world.directory / "rules.toml").write_text('[[dataset]]\nname = "_Files"')

    assert "choose another name" in world.command("process", EXTRACTOR_CONFIG=rules).stderr


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["history = true", 'mode = "merge"\nprimary_key = ["n"]'])
def test_an_export_of_one_of_our_tables_loads_with_its_columns_renamed(world, rules):
    flow = Flow(world, f"[[dataset]]\n{rules}", **WITH_BIGQUERY)
    ours = ["batch", "_extractor_source", "_extractor_rank", "_valid_from", "_valid_to", "_loaded_at"]
    flow.run("day", {"orders.csv": sheet(",".join(["n", *ours]), ",".join(["1", *ours]))})

    assert shown(flow, "orders", *(f"{name}_" for name in ours)) == [tuple(ours)]
    check_tables(flow)


@pytest.mark.slow
def test_the_usual_values_for_no_date_reach_bigquery(world):
    flow = Flow(world, **WITH_BIGQUERY)
    moments = ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+01:00", "2026-03-02T09:00:00Z"]
    rows = [{"n": n, "ends": moment, "lines": [{"ends": moment}]} for n, moment in enumerate(moments)]
    flow.run("day", {"terms.json": json.dumps(rows).encode()})

    assert sorted(row["n"] for row in world.box.bigquery.rows("terms")) == [0, 1, 2]
