"""What shows only in large files, which are read in blocks and written with chosen encodings."""

import io

import pyarrow.parquet as pq
import pytest

from extractor.tables.formats.decoding import count_lines
from tests.tables.files import jsonl, refusal, run


@pytest.mark.parametrize(("text", "ends"), [("a\nb\n", 2), ("a\r\nb\r\n", 2), ("\ra\r\r\nb\n\rcd\r", 6)])
def test_line_ends_of_every_kind_are_counted(text, ends):
    assert count_lines((text * 3).encode()) == 3 * ends


@pytest.mark.parametrize("label", ["Итого", "ВСЕГО"])
def test_totals_in_cyrillic_capitals_are_found_among_many_rows(label):
    amounts = [number % 97 + 1 for number in range(5000)]
    group = "".join(f"Товар {number},{amount}\n" for number, amount in enumerate(amounts))

    parsed = run("name,amount\n" + f"{group}{label},{sum(amounts)}\n" * 2)

    assert [row["amount"] for row in parsed.rows] == amounts * 2


def test_bytes_that_are_not_utf8_are_refused_far_below_the_head():
    rows = b"".join(b"%d,%s\n" % (number, b"name " * 20) for number in range(50_000))

    assert refusal(b"id,name\n" + rows + b"0,Chlo\xe9\n").code == "wrong_encoding"


def test_only_nested_values_that_repeat_get_a_dictionary():
    rows = [
        {"buyer": {"id": f"b{n}", "land": "DE"}, "lines": [{"sku": f"s{n}", "n": 1}]} for n in range(3000)
    ]

    parsed = run(jsonl(rows), "orders.jsonl")

    group = pq.read_metadata(io.BytesIO(parsed.files()[0])).row_group(0)
    columns = map(group.column, range(group.num_columns))
    with_dictionary = {each.path_in_schema for each in columns if each.has_dictionary_page}
    assert with_dictionary == {"buyer.land", "lines.list.element.n"}
    assert parsed.rows == rows
