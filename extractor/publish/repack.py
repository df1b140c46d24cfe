"""Copies rows from one output to a new one, without reading their file again.

That is needed when a table leaves an object that it shared, and when the last good rows of a failing file
must follow a column to a wider type that holds the same values.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.base.threads import in_parallel
from extractor.cloud.objects import MissingObjectError
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.catalog import Entry, Output, Reading, Slice
from extractor.store.outputs import LostOutputError, OutputWriter
from extractor.tables.arrays import arrow_schema, conform
from extractor.tables.schema import Schema
from extractor.tables.writers import FileWriter

OUTPUTS_AT_ONCE = 4

_Move = tuple[str, str, str | None]
"""An output, its dataset, and the typing that some of its rows are cast to, if any."""


def repack(
    pipeline: Bucket,
    folder: str,
    entries: list[Entry],
    outputs: Mapping[str, Output],
    widened: Collection[str],
    typings: Mapping[str, Schema],
) -> tuple[list[Entry], dict[str, Output]]:
    """The entries, with their rows in outputs that hold no others; and all outputs, the new ones too."""
    groups: dict[_Move, list[Slice]] = defaultdict(list)
    for entry in entries:
        for table in entry.published:
            typing = table.typing if entry.file.id in widened else None
            for each in (each for each in table.slices or () if each.output.endswith(".parquet")):
                if table.typing:
                    groups[each.output, table.dataset, typing].append(each)
    moves = [
        move
        for move, slices in groups.items()
        if move[2] or sum(each.rows for each in slices) < outputs[move[0]].shared_rows
    ]
    outputs, moved = dict(outputs), {}

    def copy(move: _Move) -> None:
        source, dataset, typing = move
        slices = sorted(set(groups[move]), key=lambda each: each.start)
        name = f"{layout.outputs(folder)}{layout.fresh_stem(dataset)}.parquet"
        schema = arrow_schema(typings[typing]) if typing else None
        outputs[name], start = _copy_rows(pipeline, source, slices, name, schema), 0
        for each in slices:
            moved[each, typing] = Slice(name, start, each.rows)
            start += each.rows

    in_parallel(copy, moves, OUTPUTS_AT_ONCE)
    return [_moved(entry, moved, entry.file.id in widened) for entry in entries], outputs


def _copy_rows(
    pipeline: Bucket, source: str, slices: list[Slice], name: str, schema: pa.Schema | None
) -> Output:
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


def _moved(entry: Entry, moved: Mapping[tuple[Slice, str | None], Slice], is_widened: bool) -> Entry:
    def follow(reading: Reading) -> Reading:
        tables = (
            replace(
                table,
                slices=table.slices
                and tuple(
                    moved.get((each, table.typing if is_widened else None), each) for each in table.slices
                ),
            )
            for table in reading.tables
        )
        return replace(reading, tables=tuple(tables))

    if entry.last_good:
        return replace(entry, last_good=follow(entry.last_good))
    return replace(entry, reading=follow(entry.reading))
