"""What the tables hold after each kind of change, in BigQuery and in DuckDB.

These use nothing but BigQuery's own API, so `make check-bigquery` and the contract run repeat them elsewhere.
"""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from tests.warehouse.rig import unordered
from tests.warehouse.views import MONDAY, File, columns

ORDERS = columns(id="INTEGER", item="STRING")
MERGE = {"mode": "merge", "primary_key": ("id",)}


def orders(path, *rows, folder="march", **facts):
    return File(path, [{"id": id, "item": item} for id, item in rows], folder, facts)


def test_a_table_follows_new_corrected_moved_and_removed_files(rig):
    a, b, c = (
        orders("a.csv", (1, "nut"), (1, "nut")),
        orders("b.csv", (2, "bolt")),
        orders("c.csv", (3, "cog")),
    )
    rig.deliver("orders", ORDERS, [a, b])
    rig.expect("orders", "id, item, batch", (1, "nut", "march"), (1, "nut", "march"), (2, "bolt", "march"))

    rig.deliver("orders", ORDERS, [orders("a.csv", (1, "washer")), b, c])
    rig.expect("orders", "id, item", (1, "washer"), (2, "bolt"), (3, "cog"))

    rig.deliver("orders", ORDERS, [b, replace(c, folder="007")])
    rig.expect("orders", "id, batch", (2, "march"), (3, "007"))

    rig.deliver("orders", (), [])
    assert rig.in_bigquery("orders", "id, item") == []
    assert rig.leftovers() == []


def test_columns_come_and_go_with_their_files_and_keep_their_original_names(rig):
    plain, noted = orders("a.csv", (1, "nut")), File("b.csv", [{"id": 2, "select": "x", "net": "y"}], "april")
    select, net = columns(select="STRING", net="STRING")
    rig.deliver("orders", (replace(ORDERS[0], original="ID #"), ORDERS[1]), [plain])
    assert rig.fields("orders")["id"].description == "ID #"

    rig.deliver("orders", (*ORDERS, select, replace(net, original="{\"Net' `€`\\")), [plain, noted])
    rig.expect("orders", "id, item, net", (1, "nut", None), (2, None, "y"))
    assert rig.fields("orders")["net"].description == "{\"Net' `€`\\"

    rig.deliver("orders", ORDERS, [plain])
    assert list(rig.fields("orders")) == ["id", "item", "batch", "_loaded_at", "_extractor_source"]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_a_type_changes_in_both_directions(rig, shape):
    other = File("other.csv", [{"id": 9}], "april")
    steps = [
        ("INTEGER", 7),
        ("NUMERIC", Decimal("7.5")),
        ("FLOAT", 7.25),
        ("STRING", "007"),
        ("DATE", date(2026, 3, 2)),
        ("DATETIME", datetime.fromisoformat("2026-03-02T09:30")),
        ("INTEGER", 7),
    ]
    for kind, value in steps:
        files = [File("a.csv", [{"id": 1, "value": value}]), other]
        rig.deliver("values", columns(id="INTEGER", value=kind), files, **shape)

        assert rig.fields("values")["value"].field_type == kind
        rig.expect("values", "id, value", (1, value), (9, None))


@pytest.mark.parametrize("output_format", ["parquet", "jsonl"])
def test_every_type_arrives_with_its_values(rig, output_format):
    values = {
        "STRING": 'a "quoted"\nline €',
        "BYTES": b"\x00\xff",
        "BOOLEAN": False,
        "INTEGER": 2**63 - 1,
        "NUMERIC": Decimal("12345678901234567890123456789.000000001"),
        "FLOAT": 0.1,
        "DATE": date(1, 1, 1),
        "TIME": time(23, 59, 59, 999999),
        "DATETIME": datetime.fromisoformat("2026-03-29T02:30:00.000001"),
        "TIMESTAMP": datetime(2026, 3, 29, 2, 30, tzinfo=UTC),
    }
    kinds, row = {f"a_{k.lower()}": k for k in values}, {f"a_{k.lower()}": v for k, v in values.items()}
    schema = columns(**kinds, record=kinds, records=[kinds], moments=["DATETIME"])
    full = row | {"record": row, "records": [row, dict.fromkeys(row)], "moments": [values["DATETIME"]]}
    empty = dict.fromkeys(full) | {"records": [], "moments": []}
    rig.deliver("all-types", schema, [File("a.json", [full, empty])], output_format=output_format)

    rig.expect("all-types", ", ".join(full), tuple(full.values()), tuple(empty.values()))
    assert {name: rig.fields("all-types")[name].field_type for name in kinds} == kinds


@pytest.mark.parametrize("output_format", ["parquet", "jsonl"])
def test_a_bignumeric_keeps_every_digit_and_sorts_as_a_number(rig, output_format):
    low, high = Decimal("9.00000000000000000001"), Decimal("10.00000000000000000000000000000000000001")
    file = File("a.json", [{"id": 1, "size": high}, {"id": 1, "size": low}])
    schema = columns(id="INTEGER", size="BIGNUMERIC")
    rig.deliver("sizes", schema, [file], output_format=output_format, order_by="size", **MERGE)

    assert rig.fields("sizes")["size"].field_type == "BIGNUMERIC"
    assert [Decimal(row["size"]) for row in rig.in_bigquery("sizes") + rig.in_duckdb("sizes")] == [high, high]


def test_nulls_in_a_list_are_left_out_of_bigquery_alone(rig):
    rows = [
        {"id": 1, "sizes": [1, None, 3], "lines": [None, {"tags": [None, "a"]}]},
        {"id": 2, "sizes": None, "lines": [{"tags": None}]},
        {"id": 3, "sizes": [None, 4], "lines": []},
    ]
    schema = columns(id="INTEGER", sizes=["INTEGER"], lines=[{"tags": ["STRING"]}])
    rig.deliver("lists", schema, [File("a.json", rows)])

    assert rig.in_duckdb("lists", "id, sizes, lines") == rows
    assert unordered(rig.in_bigquery("lists", "id, sizes, lines")) == unordered(
        [
            {"id": 1, "sizes": [1, 3], "lines": [{"tags": ["a"]}]},
            {"id": 2, "sizes": [], "lines": [{"tags": []}]},
            {"id": 3, "sizes": [4], "lines": []},
        ]
    )


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_a_record_gains_and_loses_fields_that_are_matched_by_name(rig, shape):
    old = File("a.json", [{"id": 1, "ship": {"town": "Ulm"}, "lines": [{"sku": "a"}]}])
    new = File(
        "b.json", [{"id": 2, "ship": {"name": "Bo", "town": "Rom"}, "lines": [{"bin": "7", "sku": "b"}]}], "b"
    )
    narrow = columns(id="INTEGER", ship={"town": "STRING"}, lines=[{"sku": "STRING"}])
    wide = columns(
        id="INTEGER", ship={"name": "STRING", "town": "STRING"}, lines=[{"bin": "STRING", "sku": "STRING"}]
    )
    rig.deliver("orders", narrow, [old], **shape)

    rig.deliver("orders", wide, [old, new], **shape)
    first = (1, {"name": None, "town": "Ulm"}, [{"bin": None, "sku": "a"}])
    rig.expect("orders", "id, ship, lines", first, tuple(new.rows[0].values()))

    rig.deliver("orders", narrow, [old], **shape)
    rig.expect("orders", "id, ship, lines", tuple(old.rows[0].values()))


@pytest.mark.slow
def test_a_snapshot_is_the_newest_file_of_each_series_whatever_came_last(rig):
    late = {"modified_time": MONDAY + timedelta(days=9)}
    south = orders("south 2026-01-01.csv", (5, "south"))
    second = [orders("north 2026-01-02.xlsx", (2, tab), tab=tab) for tab in ("one", "two")]
    backfilled = orders("north 2026-01-01.csv", (1, "old"), **late)
    rig.deliver("stock", ORDERS, [south, *second], mode="snapshot")
    rig.deliver("stock", ORDERS, [south, *second, backfilled], mode="snapshot")
    rig.expect("stock", "id, item", (5, "south"), (2, "one"), (2, "two"))

    rig.deliver(
        "stock", ORDERS, [south, *second, backfilled, orders("north 2026-01-03.csv")], mode="snapshot"
    )
    rig.expect("stock", "id, item", (5, "south"))

    rig.deliver("stock", ORDERS, [south, backfilled], mode="snapshot")
    rig.expect("stock", "id, item", (5, "south"), (1, "old"))


@pytest.mark.slow
def test_a_merge_keeps_each_keys_newest_row_and_a_withdrawn_delta_is_undone(rig):
    full = orders("d 2026-01-01.csv", (1, "a"), (2, "b"), (3, "first"), (3, "second"), (3, "third"))
    delta = File(
        "d 2026-01-02.csv", [{"id": 1, "item": "a2", "op": None}, {"id": 2, "op": "it's `D`"}], "april"
    )
    again = orders("d 2026-01-03.csv", (2, "back"), folder="may")
    schema, shape = (*ORDERS, *columns(op="STRING")), MERGE | {"delete_when": {"op": "it's `D`"}, "page": 2}
    rig.deliver("parts", ORDERS, [full], **shape)
    rig.deliver("parts", schema, [delta, full], **shape)
    rig.expect("parts", "id, item, batch", (1, "a2", "april"), (3, "third", "march"))

    rig.deliver("parts", schema, [again, delta, full], **shape)
    rig.expect("parts", "id, item", (1, "a2"), (2, "back"), (3, "third"))

    rig.deliver("parts", ORDERS, [full], **shape)
    rig.expect("parts", "id, item", (1, "a"), (2, "b"), (3, "third"))
    assert "op" not in rig.fields("parts")
    assert rig.leftovers() == []


@pytest.mark.slow
def test_order_by_decides_first_and_then_the_modified_time_which_may_change_alone(rig):
    schema = columns(id="FLOAT", item="STRING", seen="INTEGER", gone="BOOLEAN")
    shape = MERGE | {"order_by": "seen", "delete_when": {"gone": True}}

    def file(path, hours, *rows):
        named = [dict(zip(("id", "seen", "gone"), row, strict=True), item=path) for row in rows]
        return File(path, named, facts={"modified_time": MONDAY + timedelta(hours=hours)})

    a = [(1.5, 10, None), (2.5, 1, False), (3.5, 1, False), (4.5, 2, True)]
    b = file("b", 2, (1.5, 9, None), (2.5, None, False), (3.5, 1, False), (4.5, 1, False))
    rig.deliver("parts", schema, [file("a", 1, *a), b], **shape)
    rig.expect("parts", "id, item", (1.5, "a"), (2.5, "a"), (3.5, "b"))

    rig.deliver("parts", schema, [file("a", 3, *a), b], **shape)
    rig.expect("parts", "id, item", (1.5, "a"), (2.5, "a"), (3.5, "a"))


@pytest.mark.slow
def test_a_delete_with_only_its_key_ends_what_came_before_and_a_later_file_brings_the_key_back(rig):
    schema = columns(id="INTEGER", seen="INTEGER", op="STRING")
    shape = MERGE | {"order_by": "seen", "delete_when": {"op": "D"}}
    full = File("d 2026-01-01.csv", [{"id": id, "seen": 50} for id in (1, 2, 3)])
    deletes = File("d 2026-01-02.csv", [{"id": 1, "op": "D"}, {"id": 2, "seen": 49, "op": "D"}])
    back = File("d 2026-01-03.csv", [{"id": 1, "seen": 7}, {"id": 3, "seen": 7}])
    steps = [
        ([full], [(1, 50), (2, 50), (3, 50)]),
        ([full, deletes], [(2, 50), (3, 50)]),
        ([full, deletes, back], [(1, 7), (2, 50), (3, 50)]),
        ([full, back], [(1, 50), (2, 50), (3, 50)]),
        ([full, deletes, back], [(1, 7), (2, 50), (3, 50)]),
    ]
    for files, rows in steps:
        rig.deliver("parts", schema, files, **shape)
        rig.expect("parts", "id, seen", *rows)


def test_two_columns_widen_at_once_and_then_two_go(rig):
    kept = File("kept.csv", [{"id": 9}], "april")
    for kind, value in (("INTEGER", 1), ("NUMERIC", Decimal("1.5"))):
        rig.deliver(
            "t", columns(id="INTEGER", a=kind, b=kind), [File("a.csv", [{"a": value, "b": value}]), kept]
        )
        rig.expect("t", "id, a, b", (None, value, value), (9, None, None))

    rig.deliver("t", columns(id="INTEGER"), [kept])
    assert not {"a", "b"} & rig.fields("t").keys()


@pytest.mark.parametrize(("kind", "number"), [("NUMERIC", Decimal), ("FLOAT", float), ("INTEGER", int)])
def test_delete_when_finds_a_flag_in_any_type_of_number(rig, kind, number):
    rows = [{"id": 1, "stock": number(0)}, {"id": 2, "stock": number(1)}, {"id": 3, "stock": None}]
    for flag, left in ((False, 2), (True, 1)):
        shape = MERGE | {"delete_when": {"stock": flag}}
        rig.deliver("parts", columns(id="INTEGER", stock=kind), [File("a.csv", rows)], **shape)
        rig.expect("parts", "id", (left,), (3,))


@pytest.mark.slow
def test_the_mode_can_change_back_and_forth(rig):
    files = [orders("d 2026-01-01.csv", (1, "a"), (2, "b")), orders("d 2026-01-02.csv", (1, "c"))]
    everything, merged = [(1, "a"), (2, "b"), (1, "c")], [(2, "b"), (1, "c")]
    steps = [
        ({}, everything),
        (MERGE, merged),
        ({"mode": "snapshot"}, [(1, "c")]),
        (MERGE, merged),
        ({}, everything),
    ]
    for shape, rows in steps:
        rig.deliver("parts", ORDERS, files, **shape)
        rig.expect("parts", "id, item", *rows)

    assert [table.table_id[-7:] for table in rig.client.list_tables(f"{rig.dataset}_extractor")] == [
        "_ledger"
    ]


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_each_row_says_when_its_file_began_to_count(rig, shape):
    tuesday, friday = MONDAY + timedelta(days=1), MONDAY + timedelta(days=4)
    a, c = orders("a.csv", (1, "nut"), loaded_at=tuesday), orders("c.csv", (3, "cog"), folder="may")
    for loaded_at in (tuesday, friday):
        rig.deliver("orders", ORDERS, [a, orders("b.csv", (2, "bolt"), loaded_at=loaded_at), c], **shape)
        rig.expect("orders", "id, _loaded_at", (1, tuesday), (2, loaded_at), (3, MONDAY))


def test_a_history_ends_a_version_when_the_next_comes(rig):
    tuesday = MONDAY + timedelta(days=1)
    rig.deliver("p_history", ORDERS, [orders("p.csv", (1, "old"), valid_from=MONDAY)], history_of="p")
    rig.expect("p_history", "item, _valid_from, _valid_to", ("old", MONDAY, None))

    old = orders("p.csv", (1, "old"), valid_from=MONDAY, valid_to=tuesday)
    rig.deliver("p_history", ORDERS, [old, orders("p.csv", (1, "new"), valid_from=tuesday)], history_of="p")
    rig.expect("p_history", "item, _valid_from, _valid_to", ("old", MONDAY, tuesday), ("new", tuesday, None))


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_a_file_with_only_a_header_makes_an_empty_table(rig, shape):
    rig.deliver("orders", ORDERS, [orders("a.csv")], **shape)
    rig.expect("orders", "id, item, batch")

    rig.deliver("orders", ORDERS, [orders("a.csv", (1, "nut"))], **shape)
    rig.expect("orders", "id", (1,))


def test_names_that_mean_something_to_an_engine_stay_names(rig):
    names = ["source", "filename", "file_row_number", "path", "newness", "turn", "orders", "c1"]
    folders = ["NULL", "__HIVE_DEFAULT_PARTITION__", "a=b%20 'c' *?[é]"]
    files = [File(f"{n}.csv", [dict.fromkeys(names, str(n))], folder) for n, folder in enumerate(folders)]
    schema = columns(**dict.fromkeys(names, "STRING"))
    rig.deliver("orders", schema, files, mode="merge", primary_key=("source", "batch"))

    rows = [(*[str(n)] * len(names), folder) for n, folder in enumerate(folders)]
    rig.expect("orders", ", ".join([*names, "batch"]), *rows)


def test_a_table_that_someone_dropped_is_made_again(rig):
    rig.deliver("orders", ORDERS, [orders("a.csv", (1, "nut"))])
    rig.client.delete_table(f"{rig.dataset}.orders")

    assert rig.catch_up() == {}
    rig.expect("orders", "id", (1,))


def test_somebody_elses_table_is_left_alone(rig):
    rig.sql(f"CREATE TABLE `{rig.dataset}.orders` AS SELECT 'mine' AS item")
    rig.commit("orders", ORDERS, [orders("a.csv", (1, "nut"))])
    rig.commit("returns", ORDERS, [orders("a.csv", (2, "bolt"))])

    assert {name: failure.code for name, failure in rig.catch_up().items()} == {"orders": "table_not_ours"}
    assert rig.in_bigquery("orders", "*") == [{"item": "mine"}]
    rig.expect("returns", "id", (2,))
