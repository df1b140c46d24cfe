"""Avro container files. fastavro decodes the records, and `avro_columns` makes plain fields quick."""

import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import fastavro

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import damaged_as
from extractor.tables.formats.avro_columns import Columns
from extractor.tables.formats.avro_dates import moved_values, with_lenient_dates
from extractor.tables.formats.paths import rows_at
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlock, RowBlocks, Table, record_batches
from extractor.tables.types.calendar_ends import note_on_moved
from extractor.unwrap.streams import chunks_of, stream_of

# As "Object Container Files" in the Avro specification has it.
_HEADER: Any = {
    "type": "record",
    "name": "Header",
    "fields": [
        {"name": "magic", "type": {"type": "fixed", "name": "Magic", "size": 4}},
        {"name": "meta", "type": {"type": "map", "values": "bytes"}},
        {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}},
    ],
}
_BATCH_RECORDS = 16_384
_BATCH_BYTES = 4 * limits.MIB
_RECORDS_AT_ONCE = 256


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield AvroTable(source, rule)


class AvroTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        moved_before = moved_values.get()
        with self.source.open() as stream, damaged_as("Avro"):
            header = _read_header(stream)
            self.dialect = {"codec": header["meta"].get("avro.codec", b"null").decode()}
            schema, path = json.loads(header["meta"]["avro.schema"]), self.rule.data_field
            if path or not (isinstance(schema, dict) and schema["type"] == "record"):
                records = _records(header, schema, stream)
                yield from record_batches(
                    (row for record in records for row in rows_at(record, path)) if path else records
                )
            else:
                columns = Columns(schema)
                yield from _blocks(_records(header, columns.schema, stream), columns)
        if moved_values.get() > moved_before:
            self.notes.append(note_on_moved("the file"))


def _read_header(stream: BinaryIO) -> Any:
    if (magic := stream.read(4)) != b"Obj\x01":
        raise ValueError("it does not start as an Avro container does")
    rest: Any = fastavro.schemaless_reader(stream, _HEADER | {"fields": _HEADER["fields"][1:]}, None)
    return {"magic": magic, **rest}


def _records(header: Any, schema: Any, stream: BinaryIO) -> Iterator[Any]:
    """The rest of the stream, read as if its header had this schema."""
    meta = header["meta"] | {"avro.schema": json.dumps(with_lenient_dates(schema)).encode()}
    fastavro.schemaless_writer(start := io.BytesIO(), _HEADER, header | {"meta": meta})
    return iter(fastavro.reader(stream_of(chain([start.getvalue()], chunks_of(stream)))))


def _blocks(records: Iterator[Any], columns: Columns) -> Iterator[RowBlock]:
    """The records in blocks. At least one, so that a file with no records still has its columns."""
    first, group = 1, _next_group(records)
    while True:
        numbers = partial(range, first, first + len(group))
        yield RowBlock(columns.names, columns.of(group), len(group), numbers)
        first += len(group)
        group = _next_group(records)
        if not group:
            return


def _next_group(records: Iterator[Any]) -> list[Any]:
    """The records of the next block, which are fewer if they are large. Only some are measured."""
    group: list[Any] = []
    size = 0
    while size < _BATCH_BYTES and len(group) < _BATCH_RECORDS and (one := list(islice(records, 1))):
        record_size = len(repr(one))
        some = one + list(islice(records, min(_RECORDS_AT_ONCE - 1, _BATCH_BYTES // record_size)))
        group += some
        size += record_size * len(some)
    return group
