"""The columns of a Parquet output of format version 1, which no catalog describes."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.tables.arrays import ARROW_TYPES
from extractor.tables.schema import Column, Schema

_TYPE_NAMES: dict[pa.DataType, Any] = {kind: name for name, kind in ARROW_TYPES.items()}


def columns_and_rows(stream: BinaryIO) -> tuple[Schema, int]:
    """Version 1 gave each output all columns of its dataset, so those that hold no value are marked empty."""
    parquet = pq.ParquetFile(stream)
    filled = {
        name
        for batch in parquet.iter_batches()
        for name in batch.schema.names
        if batch[name].null_count < len(batch)
    }
    columns = (_column(field, is_empty=field.name not in filled) for field in parquet.schema_arrow)
    return tuple(columns), parquet.metadata.num_rows


def count_rows(stream: BinaryIO) -> int:
    return int(pq.read_metadata(stream).num_rows)


def _column(field: pa.Field, *, is_empty: bool = False) -> Column:
    is_list = pa.types.is_list(field.type)
    kind = field.type.value_type if is_list else field.type
    fields = tuple(map(_column, kind)) if pa.types.is_struct(kind) else ()
    return Column(
        field.name,
        "RECORD" if fields else _TYPE_NAMES[kind],
        "REPEATED" if is_list else "NULLABLE",
        fields,
        empty=is_empty and not fields and not is_list,
    )
