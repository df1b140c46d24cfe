"""All that publishing does with Arrow. It is imported only when it is needed, since that takes long."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.cloud.objects import MissingObjectError
from extractor.cloud.storage import Bucket
from extractor.store.outputs import LostOutputError, OutputWriter
from extractor.store.readings import Slice, StoredOutput
from extractor.tables.schema import Column, Schema
from extractor.tables.types.arrays import ARROW_TYPES, arrow_schema, conform
from extractor.tables.writers import FileWriter

_TYPE_NAMES: dict[pa.DataType, Any] = {kind: name for name, kind in ARROW_TYPES.items()}


def copy_rows(
    pipeline: Bucket, source: str, slices: list[Slice], name: str, file_schema: Schema | None
) -> StoredOutput:
    """Write these rows of one output to a new one, cast to `file_schema` if that is given."""
    schema = arrow_schema(file_schema) if file_schema else None
    writer = OutputWriter(pipeline, name, sum(each.rows for each in slices))
    try:
        if not (stored := pipeline.stat(source)):
            raise LostOutputError(source)
        with pipeline.open(stored) as stream:
            parquet = pq.ParquetFile(stream)
            file = FileWriter(writer, schema or parquet.schema_arrow, "parquet")
            for rows in _rows_of(parquet, slices):
                columns = dict(zip(rows.schema.names, rows.columns, strict=True))
                file.write(conform(columns, len(rows), schema) if schema else rows)
            file.close()
    except MissingObjectError:
        raise LostOutputError(source) from None
    return writer.commit()


def _rows_of(parquet: pq.ParquetFile, slices: list[Slice]) -> Iterator[pa.RecordBatch]:
    first = 0
    for batch in parquet.iter_batches():
        for each in slices:
            start, end = max(each.start - first, 0), min(each.start + each.rows - first, len(batch))
            if start < end:
                yield batch[start:end]
        first += len(batch)


def columns_and_rows(stream: BinaryIO) -> tuple[Schema, int]:
    """Describe an output of format version 1.

    Each had all columns of its dataset, so those that hold no value are marked empty.
    """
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
