"""Reading a view's objects as Arrow tables, whichever format they have."""

import base64
import io
import json
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.cloud.storage import Bucket
from extractor.store.views import ViewObject
from extractor.tables.schema import Column, Schema
from extractor.tables.types.arrays import arrow_type
from extractor.warehouse.streams import open_object

_JSON_BYTES_AT_ONCE = 4 * 2**20
_FROM_JSON: dict[str, Callable[[Any], object]] = {
    "BYTES": base64.b64decode,
    "NUMERIC": Decimal,
    "BIGNUMERIC": Decimal,
    "FLOAT": float,
    "DATE": date.fromisoformat,
    "TIME": time.fromisoformat,
    "DATETIME": datetime.fromisoformat,
    "TIMESTAMP": datetime.fromisoformat,
}


def read_object(pipeline: Bucket, stored: ViewObject, columns: Schema) -> Iterator[pa.RecordBatch]:
    """Yield an object's rows in order, some megabytes at a time, with all of the dataset's columns."""
    with open_object(pipeline, stored) as stream:
        for batch in _from_lines(stream, columns) if stored.format == "jsonl" else _from_parquet(stream):
            existing = dict(zip(batch.schema.names, batch.columns, strict=True))
            # A cast matches fields by name, and fills in those that a record lacks.
            arrays = [existing.get(each.name, pa.nulls(len(batch))).cast(_type(each)) for each in columns]
            yield pa.RecordBatch.from_arrays(arrays, [each.name for each in columns])


def write_for_duckdb(pipeline: Bucket, stored: ViewObject, columns: Schema, output: IO[bytes]) -> None:
    """The object as Parquet, with each BIGNUMERIC as text, since DuckDB would round it to a float."""
    big = arrow_type(Column("", "BIGNUMERIC"))
    schema = pa.schema([(each.name, retyped(_type(each), big, pa.string())) for each in columns])
    with pq.ParquetWriter(output, schema) as file:
        for batch in read_object(pipeline, stored, columns):
            file.write_batch(batch.cast(schema))


def retyped(kind: pa.DataType, old: pa.DataType, new: pa.DataType) -> pa.DataType:
    """`kind` with `new` in place of `old` at every depth."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, retyped(field.type, old, new)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(retyped(kind.value_type, old, new))
    return new if kind == old else kind


def _type(column: Column) -> pa.DataType:
    """Return a column's Arrow type, in which every field may be null."""
    return retyped(arrow_type(column), pa.null(), pa.null())


def _from_parquet(stream: BinaryIO) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(stream, pre_buffer=True)
    for group in range(file.num_row_groups):
        yield from file.read_row_group(group).to_batches()


def _from_lines(stream: BinaryIO, columns: Schema) -> Iterator[pa.RecordBatch]:
    """Convert JSON Lines to Arrow. Arrow's own reader cannot take times, bytes or quoted floats."""
    row = Column("", "RECORD", fields=columns)
    buffered = io.BufferedReader(cast(io.RawIOBase, stream), _JSON_BYTES_AT_ONCE)
    while lines := buffered.readlines(_JSON_BYTES_AT_ONCE):
        rows = [_from_json(json.loads(line, parse_float=str), row) for line in lines]
        yield pa.RecordBatch.from_struct_array(pa.array(rows, _type(row)))


def _from_json(value: Any, column: Column) -> object:
    if value is None:
        return None
    if isinstance(value, list):
        return [_from_json(item, column) for item in value]
    if column.fields:
        return {field.name: _from_json(value.get(field.name), field) for field in column.fields}
    return _FROM_JSON[column.type](value) if column.type in _FROM_JSON else value
