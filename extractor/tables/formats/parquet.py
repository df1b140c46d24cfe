"""Parquet, a row group at a time."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import damaged_as
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table, arrow_batch
from extractor.tables.types.arrays import relist

_BATCH_BYTES = 8 * limits.MIB
_MOST_ROWS = 65_536


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield ParquetTable(source, rule)


class ParquetTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream, damaged_as("Parquet"):
            file = _open(stream, "us")
            room = max(limits.PARQUET_EXPANDED_BYTES, limits.PARQUET_EXPANSION * (self.source.size or 0))
            batches = _batches(file, room)
            if any(column.physical_type == "INT96" for column in file.schema):
                batches = map(_with_nanoseconds, batches, _batches(_open(stream, "ns"), room))
            yield arrow_batch(_plain_batch(pa.RecordBatch.from_pylist([], file.schema_arrow)), 1)
            line = 1
            for batch in batches:
                yield arrow_batch(batch, line)
                line += len(batch)


def _open(stream: BinaryIO, int96_unit: str) -> pq.ParquetFile:
    """Open the file so that text which it stores once for many rows is not yet copied to each of them."""
    metadata = pq.read_metadata(stream)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    shared = {each.path_in_schema for each in chunks if _is_shared_text(each)}
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=sorted(shared),
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _is_shared_text(chunk: pq.ColumnChunkMetaData) -> bool:
    has_dictionary = any("DICTIONARY" in encoding for encoding in chunk.encodings)
    return has_dictionary and chunk.physical_type == "BYTE_ARRAY"


def _batches(file: pq.ParquetFile, room: int) -> Iterator[pa.RecordBatch]:
    """The rows in batches of a few megabytes. Raises if the values take more than `room` bytes in all."""
    taken = 0
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = min(_rows_in_a_batch(group.num_rows, group.total_byte_size), _MOST_ROWS)
        for batch in file.iter_batches(rows, [index], use_threads=False):
            size = sum(map(_expanded_size, batch.columns))
            if (taken := taken + size) > room:
                raise limits.too_large("With its repeated values written out, the file", room)
            step = _rows_in_a_batch(len(batch), size)
            yield from (_plain_batch(batch[start : start + step]) for start in range(0, len(batch), step))


def _rows_in_a_batch(rows: int, size: int) -> int:
    return max(1, rows * _BATCH_BYTES // max(size, 1))


def _expanded_size(array: pa.Array) -> int:
    """How many bytes the array takes once each row has its own copy of a shared text."""
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_expanded_size, array.flatten()))
    return _expanded_size(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _with_nanoseconds(coarse: pa.RecordBatch, fine: pa.RecordBatch) -> pa.RecordBatch:
    """Join two readings of one batch, with its INT96 times as microseconds and as nanoseconds.

    Spark and Hive write such times, and they fit neither of the two units.
    As microseconds they lose their last digits. As nanoseconds they wrap around outside the years 1677 to
    2262, but still show what those digits are. A time that has such digits becomes text.
    """
    return pa.record_batch(list(map(_exact, coarse.columns, fine.columns)), coarse.schema.names)


def _exact(coarse: pa.Array, fine: pa.Array) -> pa.Array:
    if coarse.type == fine.type:
        return coarse
    if pa.types.is_struct(coarse.type):
        fields = list(map(_exact, coarse.flatten(), fine.flatten()))
        return pa.StructArray.from_arrays(fields, coarse.type.names, mask=coarse.is_null())
    if pa.types.is_list(coarse.type):
        return relist(coarse, _exact(coarse.flatten(), fine.flatten()))
    nanoseconds = pc.subtract(fine.cast(pa.int64()), pc.multiply(coarse.cast(pa.int64()), 1000))
    if not pc.max(nanoseconds).as_py():
        return coarse
    digits = pc.utf8_lpad(nanoseconds.cast(pa.string()), 3, "0")
    return pc.binary_join_element_wise(coarse.cast(pa.timestamp("us")).cast(pa.string()), digits, "")


def _plain_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    schema = pa.schema((field.name, _plain_type(field.type)) for field in batch.schema)
    return batch.cast(schema)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """The type in its simplest layout. A map becomes a list of keys and values, as in BigQuery."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_map(kind):
        return pa.list_(pa.struct({"key": _plain_type(kind.key_type), "value": _plain_type(kind.item_type)}))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _plain_type(field.type)) for field in kind])
    if pa.types.is_nested(kind):
        return pa.list_(_plain_type(kind.value_type))
    if kind in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind
