"""Avro container files."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import fastavro

from extractor.config.rules import DatasetRule
from extractor.tables.failures import damaged_as
from extractor.tables.readers.paths import rows_at
from extractor.tables.readers.table import Expected, RowBlock, RowBlocks, Table, record_batches
from extractor.tables.source import Source


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield AvroTable(source, rule)


class AvroTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream:
            self._names: list[str] = []
            records, path = self._records(stream), self.rule.data_field
            rows = (row for record in records for row in rows_at(record, path)) if path else records
            is_empty = True
            for batch in record_batches(rows):
                is_empty = False
                yield batch
            if is_empty and not path:
                yield RowBlock(self._names, [[] for _ in self._names], 0, list)

    def _records(self, stream: BinaryIO) -> Iterator[Any]:
        with damaged_as("Avro"):
            reader = fastavro.reader(stream)
            self.dialect = {"codec": reader.codec}
            schema = reader.writer_schema
            self._names = (
                [field["name"] for field in schema.get("fields", [])] if isinstance(schema, dict) else []
            )
            yield from reader
