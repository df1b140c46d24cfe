"""Columns as Arrow arrays: their types, their text and JSON, and their move to a wider schema."""

import base64
import json

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.schema import Column, Schema
from extractor.tables.types import dates, numbers
from extractor.tables.types.forms import matches

ARROW_TYPES = {
    "STRING": pa.string(),
    "BYTES": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int64(),
    "NUMERIC": numbers.DECIMAL,
    "BIGNUMERIC": pa.decimal256(76, 38),
    "FLOAT": pa.float64(),
    "TIME": pa.time64("us"),
    **dates.ARROW_TYPES,
}


def arrow_schema(schema: Schema) -> pa.Schema:
    return pa.schema(
        pa.field(column.name, arrow_type(column), column.mode != "REQUIRED") for column in schema
    )


def arrow_type(column: Column) -> pa.DataType:
    item = pa.struct(arrow_schema(column.fields)) if column.fields else ARROW_TYPES[column.type]
    return pa.list_(item) if column.mode == "REPEATED" else item


def fields_of(array: pa.StructArray) -> dict[str, pa.Array]:
    return dict(zip(array.type.names, array.flatten(), strict=True))


def relist(lists: pa.Array, items: pa.Array) -> pa.ListArray:
    """`lists`, holding `items` in place of `lists.flatten()`."""
    lengths = pc.list_value_length(lists).fill_null(0).cast(pa.int32())
    return pa.ListArray.from_arrays(_offsets(lengths), items, mask=lists.is_null())


def as_lists_of_one(items: pa.Array) -> pa.ListArray:
    """A null gives no list."""
    lengths = items.is_valid().cast(pa.int32())
    return pa.ListArray.from_arrays(_offsets(lengths), items.drop_null(), mask=items.is_null())


def _offsets(lengths: pa.Array) -> pa.Array:
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])


def as_text(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_struct(kind) or pa.types.is_list(kind):
        return pc.if_else(array.is_valid(), as_json(array), None)
    if pa.types.is_binary(kind):
        encoded = [None if value is None else base64.b64encode(value) for value in array.to_pylist()]
        return pa.array(encoded, pa.string())
    if pa.types.is_decimal(kind):
        return _decimal_text(array)
    if pa.types.is_timestamp(kind) and kind.tz:  # Formatting by zone is slow, and needs a zone database.
        return pc.binary_join_element_wise(as_text(array.cast(pa.timestamp(kind.unit))), "Z", "")
    text = array.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring(text, ".000000", "") if kind.unit == "us" else text
    return text


def _decimal_text(array: pa.Array) -> pa.Array:
    text = array.cast(pa.string())
    tiny = pc.match_substring(text, "E").fill_null(False)
    if tiny.true_count:
        spelled = [format(value, "f") for value in array.filter(tiny).to_pylist()]
        text = pc.replace_with_mask(text, tiny, pa.array(spelled, pa.string()))
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".") if array.type.scale > 0 else text


def as_json(array: pa.Array) -> pa.Array:
    """The JSON text of each value, as BigQuery loads it."""
    kind = array.type
    if pa.types.is_struct(kind):
        members = [_join(json.dumps(name) + ":", as_json(item)) for name, item in fields_of(array).items()]
        text = pc.if_else(array.is_valid(), _join("{", pc.binary_join_element_wise(*members, ","), "}"), None)
    elif pa.types.is_list(kind):
        text = _join("[", pc.binary_join(relist(array, as_json(array.flatten())), ","), "]")
    elif pa.types.is_floating(kind):
        text = as_text(array)
        text = pc.if_else(pc.is_finite(array), text, _join('"', text, '"'))
    elif pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        text = as_text(array)
    else:
        text = _quoted(as_text(array))
    return text.fill_null("null")


def _quoted(text: pa.Array) -> pa.Array:
    quoted = _join('"', text, '"')
    special = pc.invert(matches(text, r'[^"\\\x00-\x1f]*')).fill_null(False)
    if not special.true_count:
        return quoted
    escaped = [json.dumps(value, ensure_ascii=False) for value in text.filter(special).to_pylist()]
    return pc.replace_with_mask(quoted, special, pa.array(escaped, pa.string()))


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def conform(arrays: dict[str, pa.Array], size: int, schema: pa.Schema) -> pa.RecordBatch:
    """Match columns by name, with nulls for missing ones."""
    columns = [
        widen(arrays[name], kind) if name in arrays else pa.nulls(size, kind)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def widen(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if pa.types.is_struct(kind):
        members = conform(fields_of(array), len(array), pa.schema(kind)).columns
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=array.is_null())
    if pa.types.is_list(kind):
        return relist(array, widen(array.flatten(), kind.value_type))
    if pa.types.is_string(kind):
        return as_text(array)
    # Arrow's direct cast from a decimal can miss the nearest float.
    return (as_text(array) if pa.types.is_floating(kind) else array).cast(kind)
