"""Writes what a turn loads into BigQuery, as Parquet objects that last until the turn is over.

The view's own objects will not do. A load keeps neither the order of rows nor the object that they came
from, wants one schema for all, and would bring along the other files that share an object.
"""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from extractor.base.errors import DataError, PreconditionError
from extractor.base.logs import log
from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.views import View, ViewObject
from extractor.tables.schema import Column, Schema
from extractor.tables.types.arrays import arrow_schema
from extractor.warehouse.files import FilesView
from extractor.warehouse.modes import POSITION, SOURCE, SourceFacts, SourceRun, runs_of
from extractor.warehouse.objects import read_object, retyped

PART_BYTES = 32 * 2**20
PART_OBJECTS = 50
PARTS_AT_ONCE = 4
ROW_GROUP_BYTES = 16 * 2**20

_writing = threading.Semaphore(PARTS_AT_ONCE)
"""Limits how many objects are written at once, for all tables together, to bound memory."""

_MOMENT = pa.timestamp("us", "UTC")
CHANGES: Schema = (
    *(Column(name, "STRING") for name in ("source", "batch", "newness")),
    *(Column(name, "TIMESTAMP") for name in ("valid_from", "valid_to", "loaded_at")),
)
"""The columns of the list of changes: a source's ID and its `SourceFacts`."""

ScratchPart = list[tuple[ViewObject, list[SourceRun]]]
"""The runs that go into one scratch object."""


@dataclass(frozen=True)
class Scratch:
    """One turn's objects. A name hashes all that its content depends on, so any run may use what it finds."""

    pipeline: Bucket
    dataset: str
    turn: int

    def write_changes(self, changes: dict[str, SourceFacts | None]) -> list[str]:
        """Write a row for each source that came, changed or left, and return the object's URI.

        The row of a source that left has no facts.
        """
        name = self._name(repr(sorted(changes.items())))
        rows = [dict(facts._asdict() if facts else {}, source=source) for source, facts in changes.items()]
        self._write(name, pa.Table.from_pylist(rows, arrow_schema(CHANGES)).to_batches())
        return [self.pipeline.uri(name)]

    def write_rows(self, view: View, columns: Schema, sources: Collection[str]) -> list[str]:
        """Write these sources' rows, each with its source and position, and return the objects' URIs."""
        if isinstance(view, FilesView):
            name = self._name(repr(sorted(sources)))
            self._write(name, _rows_of_files(view, sources))
            return [self.pipeline.uri(name)]
        parts = {
            self._name(repr((view.columns, [(stored.name, runs) for stored, runs in part]))): part
            for part in _parts(view, sources)
        }
        written = self.pipeline.list(layout.warehouse_scratch(self.dataset), need_md5=False)
        missing = parts.keys() - {stored.name for stored in written}
        in_parallel(lambda name: self._write(name, self._rows(parts[name], columns)), missing, PARTS_AT_ONCE)
        return [self.pipeline.uri(name) for name in parts]

    def _name(self, content: str) -> str:
        return layout.warehouse_scratch(self.dataset, f"{self.turn}/{layout.digest(content)}.parquet")

    def _rows(self, part: ScratchPart, columns: Schema) -> Iterator[pa.RecordBatch]:
        for stored, runs in part:
            start = 0
            for batch in read_object(self.pipeline, stored, columns):
                yield from _labelled(self._loadable(batch), start, runs)
                start += len(batch)
            if start != sum(run.rows for run in stored.runs):
                raise DataError(
                    "damaged_object",
                    f"{self.pipeline.uri(stored.name)} does not hold the rows that its view says. Delete it "
                    "and run `drive-extractor process`.",
                )

    def _loadable(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Change a batch so that BigQuery can load it: drop nulls from lists, and give times a zone.

        A load makes a TIMESTAMP of every Parquet timestamp, so a DATETIME travels as if it were in UTC.
        """
        arrays = []
        for name, array in zip(batch.schema.names, batch.columns, strict=True):
            storable, dropped = _without_null_items(array)
            if dropped:
                message = "BigQuery's lists cannot hold nulls: %d left out of %s.%s."
                log.warning(message, dropped, self.dataset, name)
            arrays.append(storable.cast(retyped(array.type, pa.timestamp("us"), _MOMENT)))
        return pa.RecordBatch.from_arrays(arrays, batch.schema.names)

    def _write(self, name: str, batches: Iterable[pa.RecordBatch]) -> None:
        with _writing, self.pipeline.writer(name, if_generation=0) as output:
            groups = _row_groups(batches)
            first = next(groups)
            # Only then is a TIME marked TIME_MICROS, by which BigQuery knows it.
            with pq.ParquetWriter(output, first.schema, write_time_adjusted_to_utc=True) as file:
                file.write_table(first)
                for group in groups:
                    file.write_table(group)
            with suppress(PreconditionError):  # Another run has written the same rows.
                output.commit()


def _rows_of_files(view: FilesView, sources: Collection[str]) -> Iterator[pa.RecordBatch]:
    for source in view.sources:
        if source.id in sources:
            yield from _labelled(view.rows_of(source), 0, [SourceRun(source.id, 0, 0, source.rows)])


def _parts(view: View, sources: Collection[str]) -> list[ScratchPart]:
    """Share these sources' rows out among scratch objects of a limited size."""
    parts: list[ScratchPart] = []
    size = 0
    for stored, runs in runs_of(view):
        if wanted := [run for run in runs if run.source in sources and run.rows]:
            if not parts or size >= PART_BYTES or len(parts[-1]) == PART_OBJECTS:
                parts.append([])
                size = 0
            parts[-1].append((stored, wanted))
            size += stored.size
    return parts


def _labelled(batch: pa.RecordBatch, start: int, runs: list[SourceRun]) -> Iterator[pa.RecordBatch]:
    """The parts of a batch that lie in these runs. It begins at row `start` of its object."""
    for run in runs:
        first, end = max(run.start, start), min(run.start + run.rows, start + len(batch))
        if first < end:
            shift = run.position - run.start
            yield (
                batch[first - start : end - start]
                .append_column(SOURCE.name, pa.repeat(run.source, end - first))
                .append_column(POSITION.name, pa.arange(first + shift, end + shift))
            )


def _without_null_items(array: pa.Array) -> tuple[pa.Array, int]:
    """The array with no null in any list, which BigQuery cannot store, and how many were left out."""
    if pa.types.is_struct(array.type):
        fields, counts = zip(*map(_without_null_items, array.flatten()), strict=True)
        return pa.StructArray.from_arrays(fields, array.type.names, mask=array.is_null()), sum(counts)
    if not pa.types.is_list(array.type):
        return array, 0
    items = array.flatten()
    kept_before = pa.concat_arrays(
        [pa.array([0], pa.int32()), pc.cumulative_sum(items.is_valid().cast(pa.int32()))]
    )
    ends = pc.cumulative_sum(pc.list_value_length(array).fill_null(0))
    offsets = pa.concat_arrays([kept_before[:1], kept_before.take(ends)])
    kept, deeper = _without_null_items(items.drop_null())
    return pa.ListArray.from_arrays(offsets, kept), items.null_count + deeper


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    pending, size = [], 0
    for batch in batches:
        pending.append(batch)
        size += batch.nbytes
        if size >= ROW_GROUP_BYTES:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)
