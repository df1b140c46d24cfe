"""Input past a stated limit is refused before much of it is read."""

import io
import json
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extractor.tables import limits
from tests.tables.files import MemorySink, jsonl, refusal, run, workbook


class Endless(io.RawIOBase):
    def __init__(self, start, filling):
        self.start, self.filling, self.given = start, filling, 0

    def read(self, size):
        data = self.start * (not self.given) + self.filling * (size // len(self.filling))
        self.given += len(data)
        assert self.given < 3 * limits.ROW_BYTES
        return data


@pytest.mark.parametrize(
    ("name", "size"), [("t.csv", 9 * limits.GIB), ("t.xlsx", limits.GIB), ("t.json", 5 * limits.GIB)]
)
def test_file_size(name, size):
    assert refusal(b"", name, source={"size": size, "open": pytest.fail}).code == "too_large"


@pytest.mark.parametrize(
    ("name", "start", "filling"),
    [
        ("t.csv", b"a,b\n", b"x"),
        ("t.txt", b"", b"x"),
        ("t.jsonl", b'{"a":1}\n{"a":"', b"x"),
        ("t.json", b'[{"a":"', b"x"),
        ("t.xml", b"<rows><row><a>1</a></row><row>", b"<a>" + b"x" * 1017 + b"</a>"),
    ],
)
def test_row_length(name, start, filling):
    assert refusal(b"", name, source={"open": lambda: Endless(start, filling)}).code == "row_too_long"


@pytest.mark.slow
def test_a_file_of_bad_rows_is_given_up_early():
    source = {"open": lambda: Endless(b"a,b\n" + b"1,2\n" * 200, b"x" * 100 + b"\n")}
    assert refusal(b"", source=source, sink=MemorySink()).message.startswith("At least")


def test_columns():
    names = [f"c{number}" for number in range(limits.COLUMNS + 1)]
    assert refusal(",".join(names) + "\n").code == "too_many_columns"
    assert refusal(jsonl(dict.fromkeys(names, 1)), "t.jsonl").code == "too_many_columns"
    keyed = jsonl({"by_id": dict.fromkeys(names, 1)})
    assert '"by_id" = "json"' in refusal(keyed, "t.jsonl").message
    assert run(keyed, "t.jsonl", types={"by_id": "json"}).types == {"by_id": "STRING"}


def test_nesting():
    def nested(depth):
        return '{"a":' * (depth + 1) + "1" + "}" * (depth + 1)

    assert run(nested(limits.NESTING), "t.json").rows == [json.loads(nested(limits.NESTING))]
    assert '"a" = "json"' in refusal(nested(limits.NESTING + 1), "t.json").message
    assert run(nested(30), "t.json", types={"a": "json"}).rows == [{"a": nested(29)}]


@pytest.mark.parametrize("depth", [40, 700, 100_000])
@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize("first", ["", '{"a":1}\n'])
def test_very_deep_lists(depth, name, first):
    text = first + '{"b":' + "[" * depth + "]" * depth + "}\n"
    assert refusal(text, name).code == "too_deep"
    if depth > 40:
        assert refusal(text, name, types={"b": "json"}).code == "too_deep"


def test_expanded_size_of_a_workbook():
    data = bytearray(workbook(["a"], [1]))
    struct.pack_into("<I", data, data.rfind(b"PK\x01\x02") + 24, 3 * limits.GIB)
    assert "expanded size" in refusal(bytes(data), "t.xlsx").message


@pytest.mark.parametrize("path", ["t.jsonl", "t.json"])
def test_records_that_are_nearly_all_empty_cells(path):
    records = [{f"k{number % 3000}": 1} for number in range(4000)]
    text = jsonl(*records) if path == "t.jsonl" else json.dumps([{"id": 1, "x": records}])
    assert refusal(text, path).code == "too_sparse"


def test_the_advice_on_sparse_lists_works():
    text = json.dumps([{"id": 1, "x": [{f"k{number % 3000}": 1} for number in range(4000)]}])
    assert 'types = { "x" = "json" }' in refusal(text, "t.json").message
    assert run(text, "t.json", types={"x": "json"}).types == {"id": "INTEGER", "x": "STRING"}


def test_attributes_of_one_element():
    attributes = " ".join(f'a{number}="1"' for number in range(limits.ATTRIBUTES + 1))
    assert refusal(f"<rows><row {attributes}/><row a1='2'/></rows>", "t.xml").code == "too_many_columns"


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_parquet_file_that_expands_out_of_all_proportion(is_nested):
    values = pa.DictionaryArray.from_arrays(pa.array([0] * 60_000, pa.int32()), ["x" * 100_000])
    if is_nested:
        values = pa.ListArray.from_arrays([0, len(values)], values)
    pq.write_table(pa.table({"s": values}), file := io.BytesIO(), store_schema=False, compression="zstd")
    assert refusal(file.getvalue(), "t.parquet").code == "too_large"
