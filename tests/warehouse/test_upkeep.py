"""The upkeep of BigQuery's tables: which are touched, what they keep, and what an update costs."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import pytest

from extractor.cloud.bigquery import BigQueryClient
from extractor.cloud.credentials import FixedToken
from extractor.sandbox.bigquery.tables import TableResource
from extractor.warehouse.progress import forget_progress, read_progress
from extractor.warehouse.streams import FETCH_WHOLE_BYTES
from extractor.warehouse.sync import catch_up
from tests.harness import on
from tests.warehouse.numbered import MERGE, PLAIN, held, numbers
from tests.warehouse.views import MONDAY, File, columns


@pytest.mark.parametrize("policy", ["rows", "column"])
def test_policies_outlive_every_change_and_a_rebuild_that_would_lose_them_is_refused(rig, policy):
    rig.deliver("t", PLAIN, numbers(1))
    table = rig.box.bigquery.table("sandbox.drive.t")
    if policy == "rows":
        table.row_policies.append("north_only")
    else:
        table.fields[0]["policyTags"] = {"names": ["salaries"]}
    rig.deliver("t", columns(n="INTEGER", note="STRING"), [File("a.csv", [{"n": 2, "note": "x"}])], **MERGE)
    rig.deliver("t", (), [])
    rig.deliver("t", columns(n="NUMERIC"), numbers(Decimal("2.5")))

    rig.commit("t", columns(n="STRING"), numbers("007"))
    assert rig.catch_up()["t"].code == "table_protected"
    assert rig.box.bigquery.table("sandbox.drive.t") is table and held(rig) == [Decimal("2.5")]
    assert table.row_policies or table.fields[0]["policyTags"]


def test_a_policy_that_is_set_while_a_rebuild_loads_stops_it(rig):
    rig.deliver("t", PLAIN, numbers(1))
    rig.commit("t", columns(n="STRING"), numbers("007"))
    policies = rig.box.bigquery.table("sandbox.drive.t").row_policies
    rig.box.faults.after(on("insert_job"), lambda _: policies.append("north_only"))

    assert rig.catch_up()["t"].code == "table_protected" and held(rig) == [1]


def test_the_external_table_of_the_last_release_is_replaced_once_terraform_has_removed_it(rig):
    tables = rig.box.bigquery.tables
    external = tables["sandbox.drive.t"] = TableResource([], "EXTERNAL")
    rig.commit("t", PLAIN, numbers(1))
    assert "`terraform apply` removes it" in rig.catch_up()["t"].message
    assert tables == {"sandbox.drive.t": external}

    tables.clear()
    assert rig.catch_up() == {} and held(rig) == [1]


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_a_table_of_the_last_release_gains_loaded_at_in_place_and_keeps_its_rows(rig, shape):
    bigquery, view = rig.box.bigquery, rig.deliver("t", PLAIN, numbers(1, 2), **shape)
    table, (ledger,) = (
        bigquery.table("sandbox.drive.t"),
        [name for name in bigquery.tables if "_ledger" in name],
    )
    bigquery.query("ALTER TABLE `sandbox.drive.t` DROP COLUMN _loaded_at")
    for column in ("loaded_at", "merge_digest", "all_rows_turn", "claim"):
        bigquery.query(f"ALTER TABLE `{ledger}` DROP COLUMN {column}")
    table.clustering, table.row_policies = ["batch"], ["north_only"]
    note = json.dumps({"table": "sandbox.drive.t", "version": view.version})
    rig.box.storage.put("pipeline", "warehouse/progress/t", b"", {"progress": note})
    rig.box.requests.clear()

    assert (
        rig.catch_up() == {} and bigquery.table("sandbox.drive.t") is table and table.clustering != ["batch"]
    )
    assert not [call for call in rig.box.requests if call.name.startswith("contract-rows/")]
    rig.expect("t", "n, _loaded_at", (1, MONDAY), (2, MONDAY))
    rig.deliver("t", PLAIN, numbers(2, 3), **shape)
    assert held(rig) == [2, 3] and rig.leftovers() == []


def test_rows_of_the_last_release_keep_a_loaded_at_of_their_own_until_they_are_read_again(rig):
    rig.deliver(
        "t",
        columns(n="INTEGER", _loaded_at="TIMESTAMP"),
        [File("a.csv", [{"n": 1, "_loaded_at": None}]), *numbers(2)],
    )
    rig.expect("t", "n, _loaded_at", (1, None), (2, None))

    rig.deliver(
        "t",
        columns(n="INTEGER", _loaded_at_="TIMESTAMP"),
        [File("a.csv", [{"n": 1, "_loaded_at_": None}]), *numbers(2)],
    )
    rig.expect("t", "n, _loaded_at", (1, MONDAY), (2, MONDAY))


def test_another_deployments_table_is_left_alone(rig):
    rig.deliver("t", PLAIN, numbers(1))
    rig.commit("t", PLAIN, numbers(2))

    assert rig.catch_up(ARCHIVAL_BUCKET="another")["t"].code == "table_not_ours" and held(rig) == [1]


@pytest.mark.parametrize("lost", ["_ledger", "_all_rows"])
def test_a_working_table_that_is_lost_is_made_again(rig, lost):
    rig.deliver("t", PLAIN, numbers(1), **MERGE)
    rig.box.bigquery.engine.drop(next(name for name in rig.box.bigquery.tables if name.endswith(lost)))

    rig.deliver("t", PLAIN, numbers(1, 2), **MERGE)
    assert held(rig) == [1, 2] and rig.leftovers() == []


def test_a_merge_follows_new_options_though_a_lost_bucket_has_repeated_the_version(rig):
    schema, files = (
        columns(n="INTEGER", shop="STRING"),
        [File("a.csv", [{"n": n, "shop": "x"} for n in (1, 2)])],
    )
    first = rig.deliver("t", schema, files, mode="merge", primary_key=("shop",))
    again = rig.commit("t", schema, files, **MERGE).model_copy(update={"version": first.version})
    rig.box.storage.put("pipeline", "tables/t.json", again.to_bytes(), {"version": str(again.version)})
    forget_progress(rig.cloud, "t")

    assert rig.catch_up() == {} and held(rig) == [1, 2]


def test_the_sweep_notices_that_every_table_has_gone(rig):
    rig.deliver("t", PLAIN, numbers(1))
    for name in [*rig.box.bigquery.tables]:
        rig.box.bigquery.engine.drop(name)

    assert rig.catch_up() == {} and held(rig) == [1]


def test_the_filter_decides_which_tables_are_made_and_one_that_exists_stays_true(rig):
    for name in ("t", "t_history", "u"):
        rig.commit(name, PLAIN, numbers(1))
    assert rig.catch_up(BIGQUERY_TABLES="t") == {} and rig.box.bigquery.table_names() == ["t", "t_history"]

    rig.commit("t", PLAIN, numbers(2))
    assert rig.catch_up(BIGQUERY_TABLES="[]") == {} and held(rig) == [2]

    for name in ("t", "t_history"):
        rig.client.delete_table(f"sandbox.drive.{name}")
    assert rig.catch_up(BIGQUERY_TABLES="[]") == {} and rig.box.bigquery.tables == {}
    assert read_progress(rig.cloud) == {}


def test_only_what_changed_is_loaded_and_tables_that_have_caught_up_cost_four_listings(rig):
    bigquery = rig.box.bigquery
    rig.deliver("emptied", (), [])
    rig.deliver("u", PLAIN, numbers(1), **MERGE)
    rig.deliver("t", PLAIN, numbers(*range(50)))
    staged = []
    bigquery.before_statement = lambda sql: (
        sql.startswith("COMMIT")
        and staged.extend(
            len(bigquery.query(f"SELECT * FROM `{name}`")) for name in bigquery.tables if "_staging_" in name
        )
    )
    view = rig.deliver("t", PLAIN, numbers(*range(51)))
    assert staged == [1, 1] and held(rig) == [*range(51)]

    rig.box.requests.clear()
    assert catch_up(rig.cloud, {"t": view.version, "u": 1, "emptied": 1}) == {}
    calls = sorted(call.operation for call in rig.box.requests if "pageToken" not in call.query)
    assert calls == ["list", "list", "list_tables", "list_tables"]


@pytest.mark.parametrize(
    ("shape", "said"),
    [
        ({"primary_key": ("idd",)}, "primary_key for t names the column idd, which none of its files has"),
        ({"order_by": "tags"}, "order_by for t names the column tags, which is a record or a list"),
        ({"delete_when": {"n": "D"}}, "gives n a value that its type, INTEGER, cannot be compared with"),
    ],
)
def test_a_merge_that_cannot_be_done_says_why(rig, shape, said):
    rig.commit("t", columns(n="INTEGER", tags=["STRING"]), numbers(1), **MERGE | shape)

    assert said in rig.catch_up()["t"].message and rig.leftovers() == []


def test_an_object_that_is_read_in_parts_keeps_its_files_and_their_order(rig):
    dice = random.Random(1)
    files = [
        File(
            f"{name}.csv",
            [{"n": n % 7, "text": f"{name}{n} {dice.randbytes(99).hex()}"} for n in range(4000)],
        )
        for name in "ab"
    ]
    view = rig.commit("t", columns(n="INTEGER", text="STRING"), files, **MERGE)
    rig.box.faults.inject("cut_body", on("read", "contract-rows/"))

    assert view.objects[0].size > FETCH_WHOLE_BYTES and rig.catch_up() == {}
    rig.expect("t", "n, text", *(tuple(row.values()) for row in files[1].rows[-7:]))


def test_calls_carry_the_accounts_token(rig):
    api = replace(BigQueryClient.connect(rig.cloud, "sandbox").api, identity=FixedToken("secret"))
    BigQueryClient(api, "sandbox", 1).table_names("sandbox.drive")

    assert [call.headers["Authorization"] for call in rig.box.requests] == ["Bearer secret"]


def test_without_the_setting_nothing_heavy_is_imported(box):
    code = (
        "import sys, json; from extractor.warehouse.sync import catch_up; "
        "from extractor.cloud.clients import Cloud; from extractor.config.settings import Settings; "
        "assert catch_up(Cloud.connect(Settings(_env_file=None)), {'t': 1}) == {}; "
        "print(json.dumps([*sys.modules]))"
    )
    done = subprocess.run([sys.executable, "-c", code], env=box.env(), capture_output=True, check=True)

    assert not {"google.cloud.bigquery", "pyarrow", "duckdb"} & set(json.loads(done.stdout))
    assert box.requests == []
