"""Copies rows from one output to a new one, without reading their file again.

That is needed when a table leaves an object that it shared, and when frozen rows
must follow a column to a wider type that holds the same values.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.readings import ParsedTable, Slice, StoredOutput
from extractor.tables.schema import Schema

OUTPUTS_AT_ONCE = 4

_Move = tuple[str, str, str | None]
"""An output, its dataset, and the file schema that some of its rows are cast to, if any."""


def repack(
    pipeline: Bucket,
    folder: str,
    entries: list[CatalogEntry],
    outputs: Mapping[str, StoredOutput],
    widened: Collection[str],
    file_schemas: Mapping[str, Schema],
) -> tuple[list[CatalogEntry], Mapping[str, StoredOutput]]:
    """The entries, with their rows in outputs that hold no others; and all outputs, the new ones too."""
    groups: dict[_Move, list[Slice]] = defaultdict(list)
    for entry in entries:
        for table in entry.published:
            file_schema = table.file_schema if entry.file.id in widened else None
            for each in (each for each in table.slices or () if each.output.endswith(".parquet")):
                if table.file_schema:
                    groups[each.output, table.dataset, file_schema].append(each)
    moves = [
        move
        for move, slices in groups.items()
        if move[2] or sum(each.rows for each in slices) < outputs[move[0]].shared_rows
    ]
    if not moves:
        return entries, outputs
    from extractor.publish.parquet import copy_rows  # It needs Arrow, which most commits do not.

    written, moved = {}, {}

    def copy(move: _Move) -> None:
        source, dataset, file_schema = move
        slices = sorted(set(groups[move]), key=lambda each: each.start)
        name = f"{layout.outputs(folder)}{layout.fresh_stem(dataset)}.parquet"
        written[name], start = (
            copy_rows(pipeline, source, slices, name, file_schemas[file_schema] if file_schema else None),
            0,
        )
        for each in slices:
            moved[each, file_schema] = Slice(name, start, each.rows)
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
