"""Decodes JSON with Arrow, as the types that earlier rows have shown. That is much quicker than Python.

The functions return None where Arrow fails or might read a value differently. Python then decodes those rows.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.json

from extractor.tables.formats.decoding import Block
from extractor.tables.raw_bytes import occurs
from extractor.tables.table import Expected
from extractor.tables.types.numbers import DECIMAL

# These are the numbers that Arrow might read otherwise than `types/numbers.py` does.
_MANY_DIGITS = r"\d{16}|[0.]*[1-9](?:\.?\d){17}"
_LONG_AND_LARGE = r"\d{7}[\d.]{10}|[\d.]{17}[eE]\+?\d|\d\d[\d.]{15,}[eE]"
_RISKY_NUMBERS = {
    DECIMAL: rf"{_MANY_DIGITS}|0\.0{{10}}|[\d.]+[eE][-+]?0*[1-9]\d",
    pa.float64(): rf"{_MANY_DIGITS}|{_LONG_AND_LARGE}|[\d.]+[eE][-+]?\d{{3}}|NaN|Inf",
}
_STRING_VALUE = r'"(?:[^"\\]|\\.)*"\s*[,\]}]'
_KEY_WITH_ESCAPED_ASCII = r'\\u00(?:2[0dD]|[3-7][0-9a-fA-F])[^"]*"\s*:'


def decode_lines(block: Block, kind: pa.StructType, left_out: list[str]) -> pa.RecordBatch | None:
    """Decode a block of JSON Lines, on any thread. `kind` and `left_out` are what `Expected` gives."""
    table = _read(block, pa.schema(kind), kind, left_out)
    return _known(table.to_struct_array().combine_chunks(), kind, left_out) if table else None


def decode_items(text: str, expected: Expected) -> pa.RecordBatch | None:
    """Decode part of an array: objects with commas between them."""
    kind, left_out = expected()
    table = _read(Block.of(['{"rows":[', text, "]}"], 1), pa.schema({"rows": pa.list_(kind)}), kind, left_out)
    return _known(table[0][0].values, kind, left_out) if table and table.shape == (1, 1) else None


def _read(block: Block, schema: pa.Schema, kind: pa.StructType, left_out: list[str]) -> pa.Table | None:
    data = block.buffer()
    if not kind.num_fields or _would_misread(block.data, kind):
        return None
    is_one_value = schema != pa.schema(kind)
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = pyarrow.json.ParseOptions(
        explicit_schema=schema,
        newlines_in_values=is_one_value,
        unexpected_field_behavior="infer" if left_out else "error",
    )
    try:
        return pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
    except pa.ArrowException:
        return None


def _known(rows: pa.StructArray, kind: pa.StructType, left_out: list[str]) -> pa.RecordBatch | None:
    """The rows as a batch of the expected columns. None if they have others that are not to be left out."""
    if rows.null_count or not set(rows.type.names[kind.num_fields :]) <= set(left_out):
        return None
    known = pa.RecordBatch.from_struct_array(rows).select(range(kind.num_fields))
    return known if known.schema == pa.schema(kind) else None


def _would_misread(data: bytes, kind: pa.StructType) -> bool:
    """Whether a field of numbers may have a value that Arrow would read wrongly.

    It reads the string "007" as a decimal, keeps `NaN`, and rounds or wraps a number of many digits.
    """
    keys = defaultdict(set)
    for key, leaf in _leaves(kind, ""):
        if leaf in _RISKY_NUMBERS:
            keys[leaf].add(_any_spelling(key))
    if not keys:
        return False
    if b"\\" in data and occurs(_KEY_WITH_ESCAPED_ASCII, data):
        return True
    return any(occurs(_hazard(sorted(names), _RISKY_NUMBERS[leaf]), data) for leaf, names in keys.items())


def _hazard(keys: list[str], numbers: str) -> str:
    """A pattern for one of these keys with a string or such a number in its value, even in lists."""
    return rf'"(?:{"|".join(keys)})"\s*:(?:[^"]*[,\[])?\s*(?:{_STRING_VALUE}|-?(?:{numbers}))'


def _any_spelling(key: str) -> str:
    """A pattern for the key, whether or not its unusual characters are escaped."""
    return re.sub(r"[^\w -]+", r'(?:[^"]|\\\\")+', key, flags=re.ASCII)


def _leaves(kind: pa.DataType, key: str) -> Iterator[tuple[str, pa.DataType]]:
    """The key and the type of each single value within this type."""
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, field.name)
    elif pa.types.is_list(kind):
        yield from _leaves(kind.value_type, key)
    else:
        yield key, kind
