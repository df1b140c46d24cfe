"""Copies rows from one output to a new one, without reading their file again.

That is needed when a table leaves an object that it shared, and when frozen rows
must follow a column to a wider type that holds the same values.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.readings import ParsedTable, Slice, StoredOutput
from extractor.tables.schema import Schema

OUTPUTS_AT_ONCE = 4


class _Move(NamedTuple):
    """The rows of one dataset in one output, which may have to be copied to a new output."""

    source: str
    dataset: str
    cast_to: str | None
    """The ID of the file schema that they are cast to, if they are."""


def repack(
    pipeline: Bucket,
    folder: str,
    entries: list[CatalogEntry],
    outputs: Mapping[str, StoredOutput],
    widened: Collection[str],
    file_schemas: Mapping[str, Schema],
) -> tuple[list[CatalogEntry], Mapping[str, StoredOutput]]:
    """Rewrite each output that has rows which are no longer published, or rows of a `widened` entry.

    Returns the entries with their rows in the new places, and all outputs, old and new.
    """
    groups: dict[_Move, list[Slice]] = defaultdict(list)
    for entry in entries:
        for table in entry.published:
            file_schema = table.file_schema if entry.file.id in widened else None
            for each in (each for each in table.slices or () if each.output.endswith(".parquet")):
                if table.file_schema:
                    groups[_Move(each.output, table.dataset, file_schema)].append(each)
    moves = [
        move
        for move, slices in groups.items()
        if move.cast_to or sum(each.rows for each in slices) < outputs[move.source].shared_rows
    ]
    if not moves:
        return entries, outputs
    from extractor.publish.parquet import copy_rows  # It needs Arrow, which most commits do not.

    written, moved = {}, {}

    def copy(move: _Move) -> None:
        slices = sorted(set(groups[move]), key=lambda each: each.start)
        name = f"{layout.outputs(folder)}{layout.fresh_stem(move.dataset)}.parquet"
        file_schema = file_schemas[move.cast_to] if move.cast_to else None
        written[name] = copy_rows(pipeline, move.source, slices, name, file_schema)
        start = 0
        for each in slices:
            moved[each, move.cast_to] = Slice(name, start, each.rows)
            start += each.rows

    in_parallel(copy, moves, OUTPUTS_AT_ONCE)
    return [_moved(entry, moved, entry.file.id in widened) for entry in entries], {**outputs, **written}


def _moved(
    entry: CatalogEntry, moved: Mapping[tuple[Slice, str | None], Slice], is_widened: bool
) -> CatalogEntry:
    """The entry, with its published rows in their new places."""

    def follow(table: ParsedTable) -> ParsedTable:
        file_schema = table.file_schema if is_widened else None
        return replace(
            table, slices=table.slices and tuple(moved.get((it, file_schema), it) for it in table.slices)
        )

    return replace(entry, reading=replace(entry.reading, tables=tuple(map(follow, entry.reading.tables))))
