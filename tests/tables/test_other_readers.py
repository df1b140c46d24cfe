import io
import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal as D

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extractor.base.errors import SettingsError
from tests.tables.files import jsonl, refusal, run


def avro(fields, records, codec="null"):
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    fastavro.writer(buffer := io.BytesIO(), schema, records, codec=codec)
    return buffer.getvalue()


def parquet(row_group_size=None, **columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), row_group_size=row_group_size)
    return buffer.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_avro_keeps_its_types(codec):
    fields = {
        "code": "string",
        "n": ["null", "long"],
        "ratio": "double",
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "raw": "bytes",
        "tags": {"type": "map", "values": "int"},
    }
    values = ["123", 2**53 + 1, 0.1, D("19.99"), datetime(2026, 1, 2, tzinfo=UTC), b"\xff", {"a": 1}]
    record = dict(zip(fields, values, strict=True))
    assert run(avro(fields, [record], codec), "t.avro").rows == [record]


@pytest.mark.parametrize("has_list", [False, True])
def test_avro_logical_types_are_what_fastavro_gives(has_list):
    def logical(stored, name, **more):
        return ["null", {"type": stored, "logicalType": name, **more}]

    money = {
        "type": "fixed",
        "name": "money",
        "size": 16,
        "logicalType": "decimal",
        "precision": 30,
        "scale": 4,
    }
    columns = {
        "day": (logical("int", "date"), date(1, 1, 1)),
        "clock": (logical("int", "time-millis"), time(1, 2, 3, 4000)),
        "fine_clock": (logical("long", "time-micros"), time(1, 2, 3, 4)),
        "at": (logical("long", "timestamp-millis"), datetime(9999, 12, 31, tzinfo=UTC)),
        "local": (logical("long", "local-timestamp-micros"), datetime.fromisoformat("1969-01-02 03:04")),
        "small": (logical("bytes", "decimal", precision=4, scale=2), D("-0.05")),
        "large": ([money, "null"], D("-12345678901234567890123456.7891")),
        "kind": (["null", {"type": "enum", "name": "kind", "symbols": ["a"]}], "a"),
    } | ({"more": (["null", {"type": "array", "items": "money"}], [D("1.5")])} if has_list else {})
    records = [dict.fromkeys(columns), {name: value for name, (_, value) in columns.items()}]
    assert run(avro({name: kind for name, (kind, _) in columns.items()}, records), "t.avro").rows == records


@pytest.mark.parametrize("name", ["t.avro", "t.parquet", "t.json", "t.jsonl"])
def test_row_counts_records(name):
    records = [{"n": n} for n in range(1, 20_001)]
    data = {
        "t.avro": lambda: avro({"n": "long"}, records),
        "t.parquet": lambda: parquet(n=range(1, 20_001), row_group_size=7000),
        "t.json": lambda: json.dumps(records, indent=1),
        "t.jsonl": lambda: "// export\n" + jsonl(*records).replace('{"n": 5}', '\n{"n": 5}'),
    }[name]()
    values = run(data, name, metadata_columns=["row"]).values
    assert values["_row"] == values["n"] == list(range(1, 20_001))


def test_int96_times_keep_their_years_and_their_nanoseconds():
    moments = [datetime.fromisoformat(text) for text in ("9999-12-31 23:59:59.999999", "0001-01-01")]
    fine = pa.array([-1, None], pa.timestamp("ns"))
    table = pa.table({"at": moments, "deep": [[{"at": each}] for each in moments], "fine": fine})
    pq.write_table(table, buffer := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert run(buffer.getvalue(), "t.parquet").values == {
        "at": moments,
        "deep": [[{"at": each}] for each in moments],
        "fine": ["1969-12-31 23:59:59.999999999", None],
    }


def test_avro_unions_and_uuids_become_text():
    fields = {"v": ["long", "string"], "id": {"type": "string", "logicalType": "uuid"}}
    key = uuid.UUID(int=7)
    parsed = run(avro(fields, [{"v": 1, "id": key}, {"v": "a", "id": key}]), "t.avro")
    assert parsed.values == {"v": ["1", "a"], "id": [str(key)] * 2}


def test_avro_data_field_and_no_rows():
    item = {"type": "record", "name": "item", "fields": [{"name": "a", "type": "int"}]}
    data = avro(
        {"items": {"type": "array", "items": item}}, [{"items": [{"a": 1}, {"a": 2}]}, {"items": [{"a": 3}]}]
    )
    assert run(data, "t.avro", data_field="items").values == {"a": [1, 2, 3]}
    assert run(avro({"a": "int"}, []), "t.avro").values == {"a": []}


def test_parquet_takes_the_types_that_bigquery_loads():
    parsed = run(
        parquet(
            Small=pa.array([1], pa.uint8()),
            huge=pa.array([2**64 - 1], pa.uint64()),
            code=pa.array(["123"]).dictionary_encode(),
            single=pa.array([0.5], pa.float32()),
            nanos=pa.array([1000], pa.timestamp("ns", "Europe/Oslo")),
            finer=pa.array([1001], pa.timestamp("ns")),
            wide=pa.array([D("0.1234567890123")]),
            vast=pa.array([D(95 * 10**34)], pa.decimal128(38, 0)),
            day=pa.array([date(2026, 1, 2)]),
            wait=pa.array([5], pa.duration("s")),
            pairs=pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
            grid=pa.array([[[1], [2]]], pa.large_list(pa.list_(pa.int8(), 1))),
            record=pa.array([{"A b": b"x"}]),
            nothing=pa.nulls(1),
        ),
        "t.parquet",
    )
    assert parsed.rows == [
        {
            "small": 1,
            "huge": str(2**64 - 1),
            "code": "123",
            "single": 0.5,
            "nanos": datetime(1970, 1, 1, 0, 0, 0, 1, UTC),
            "finer": "1970-01-01 00:00:00.000001001",
            "wide": D("0.1234567890123"),
            "vast": str(95 * 10**34),
            "day": date(2026, 1, 2),
            "wait": "5 s",
            "pairs": [{"key": "a", "value": 1}],
            "grid": [{"value": [1]}, {"value": [2]}],
            "record": {"a_b": b"x"},
            "nothing": None,
        }
    ]
    assert "huge is text" in parsed.notes


def test_typed_formats_take_overrides():
    parsed = run(
        parquet(a=["007"], b=[1.5], c=[2]), "t.parquet", types={"a": "integer", "b": "decimal", "c": "string"}
    )
    assert parsed.rows == [{"a": 7, "b": D("1.5"), "c": "2"}]


@pytest.mark.parametrize("name", ["t.avro", "t.parquet"])
@pytest.mark.parametrize("cut", [0, 10, -20])
def test_cut_files(name, cut):
    data = avro({"a": "long"}, [{"a": 2**40}] * 50) if name == "t.avro" else parquet(a=[1])
    assert "not whole, valid" in refusal(data[:cut], name).message


def test_text():
    data = "\ufeffhead\r\né\n\n12"
    assert run(data, "t.txt").values == {"offset": [0, 9, 12, 13], "body": ["head", "é", "", "12"]}
    headed = run(data, "t.log", header=True)
    assert (headed.values["offset"], headed.table.dialect["header"]) == ([9, 12, 13], "head")


def test_blob():
    assert run(b"\xff" * 9, "t.bin", reader="blob", max_partition_size=4).values == {
        "offset": [0, 4, 8],
        "body": [b"\xff" * 4, b"\xff" * 4, b"\xff"],
    }
    text = run("ab€€c", "t.bin", reader="blob", body="string", max_partition_size=4)
    assert text.values["body"] == ["ab", "€", "€c"]


def test_dump():
    parsed = run(b"%PDF", "in/scan 2026-01-02.pdf", reader="dump", target_name="latest.pdf")
    assert (parsed.result.dump.dataset, parsed.result.dump.name) == ("scan", "latest.pdf")
    assert list(parsed.sink.kept().values()) == [b"%PDF"]


def test_a_file_without_a_reader_is_passed_through_unopened():
    parsed = run(b"%PDF", "scan.pdf")
    assert (parsed.result.passed_through, parsed.opens) == (True, 0)


def fixed_width(stream):
    for line in stream:
        yield {"code": line[:3].decode(), "count": int(line[3:])}


@pytest.mark.slow
def test_own_reader():
    reader = "tests.tables.test_other_readers:fixed_width"
    assert run("007 12\n008  3\n", "t.dat", reader=reader).values == {
        "code": ["007", "008"],
        "count": [12, 3],
    }
    error = refusal("007 secret\n", "t.dat", reader=reader)
    assert ("ValueError" in error.message, "secret" in error.message, "secret" in error.detail) == (
        True,
        False,
        True,
    )
    with pytest.raises(SettingsError, match="nowhere:read cannot be loaded"):
        run("", "t.dat", reader="nowhere:read")


def test_expected_content_type():
    source = {"content_type": "text/CSV; charset=utf-8"}
    assert run("a\n1\n", source=source, content_type="text/*").values == {"a": [1]}
    assert refusal("a\n1\n", source=source, content_type="application/json").code == "wrong_content_type"


def test_metadata_columns():
    source = {"metadata": {"drive_id": "1Ab", "modified_time": "2026-01-02T03:04:05.000Z"}}
    parsed = run(
        "_name\nx\n", "in/t.csv", source=source, metadata_columns=["name", "drive_id", "modified_time"]
    )
    when = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert parsed.rows == [{"_name_": "x", "_name": "t.csv", "_drive_id": "1Ab", "_modified_time": when}]
