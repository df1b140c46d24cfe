"""Parquet, a row group at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import damaged_as
from extractor.tables.readers.table import Expected, RowBlock, RowBlocks, Table, arrow_batch
from extractor.tables.source import Source


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield ParquetTable(source, rule)


class ParquetTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream, damaged_as("Parquet"):
            file = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
            yield _plain_batch(pa.RecordBatch.from_pylist([], file.schema_arrow), 1)
            line = 1
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                rows = group.num_rows * 8 * limits.MIB // max(group.total_byte_size, 1)
                for batch in file.iter_batches(min(max(rows, 1), 65_536), [index], use_threads=False):
                    yield _plain_batch(batch, line)
                    line += len(batch)


def _plain_batch(batch: pa.RecordBatch, first_line: int) -> RowBlock:
    schema = pa.schema((field.name, _plain_type(field.type)) for field in batch.schema)
    return arrow_batch(batch.cast(schema), first_line)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Without Arrow's many layouts. A map is a list of keys and values, as BigQuery loads it."""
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
