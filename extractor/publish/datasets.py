"""Makes one dataset's view, its schema and its objects in `parsed/` equal to the catalog."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.objects import MissingObjectError, StoredObject
from extractor.publish.inventory import Inventory, delete_derived, discard, write_derived
from extractor.store import layout
from extractor.store.catalog import HISTORY_SUFFIX, Catalog, CatalogEntry
from extractor.store.files import MirroredFile
from extractor.store.holds import is_withheld
from extractor.store.readings import ParsedTable, Slice
from extractor.store.views import View, ViewObject, ViewRun, ViewSource
from extractor.tables.datasets.stamp_order import StampOrders
from extractor.tables.schema import to_bigquery

Published = list[tuple[str, CatalogEntry, ParsedTable]]
"""A dataset's tables, each with its folder and its file."""

UNPATCHED = 1
"""The metageneration of an output that has not been retired."""


def write_view(inventory: Inventory, catalog: Catalog, name: str, tables: Published) -> None:
    """Write the dataset's view, unless it has only ever held dumps."""
    dataset = catalog.datasets.get(name)
    if dataset and dataset.has_view:
        current, data = inventory.find(layout.view(name)), _view(catalog, name, tables).to_bytes()
        write_derived(
            inventory.bucket,
            layout.view(name),
            current,
            dataset.version,
            data,
            {"version": str(dataset.version)},
        )


def write_schema(inventory: Inventory, catalog: Catalog, name: str) -> None:
    """Write the dataset's schema, or delete it if the dataset has no columns or is a history."""
    dataset, current = catalog.datasets.get(name), inventory.find(layout.schema(name))
    if dataset and dataset.columns and not dataset.history_of:
        data = json.dumps(to_bigquery(dataset.columns), indent=1).encode()
        write_derived(inventory.bucket, layout.schema(name), current, catalog.version, data)
    else:
        delete_derived(inventory.bucket, current, catalog.version)


def wanted_copies(catalog: Catalog, name: str, tables: Published) -> dict[str, tuple[str, str]]:
    """What `parsed/<name>/` must hold: for each object there, its folder and the output that it copies."""
    return {
        layout.parsed_copy(name, folder, each.output): (folder, each.output)
        for folder, entry, table in tables
        if not entry.file.valid_from
        for each in table.slices or ()
    }


def copy_to_parsed(
    inventory: Inventory,
    catalog: Catalog,
    name: str,
    tables: Published,
    require_newest_catalog: Callable[[], None],
) -> tuple[list[str], set[str]]:
    """Delete what is not wanted, and only then copy what is missing.

    In that order a glob reader sees some rows of one commit, and never rows of two. Nothing is deleted if
    the catalog has been replaced, since objects that look unwanted may then be the next commit's.

    Returns the folder of each copy made, and the outputs that could not be copied because they have gone.
    """
    bucket, wanted = inventory.bucket, wanted_copies(catalog, name, tables)
    found = inventory.under(layout.parsed(name))

    def is_right(stored: StoredObject) -> bool:
        folder, output = wanted.get(stored.name, ("", ""))
        return bool(folder) and catalog.folders[folder].outputs[output].has_bytes_of(stored)

    if unwanted := [stored for stored in found.values() if not is_right(stored)]:
        require_newest_catalog()
        in_parallel(lambda stored: discard(bucket, stored), unwanted)
    copied, lost = [], set()

    def copy(target: str) -> None:
        folder, output = wanted[target]
        known = catalog.folders[folder].outputs[output]
        source = StoredObject(bucket.name, output, known.generation, known.size, None, {}, datetime.now(UTC))
        with suppress(PreconditionError):  # Another process has copied it.
            try:
                bucket.copy(source, target, if_generation=0, if_source_metageneration=UNPATCHED)
                copied.append(folder)
            except MissingObjectError:
                lost.add(output)

    in_parallel(copy, [target for target in wanted if not (target in found and is_right(found[target]))])
    return copied, lost


def _view(catalog: Catalog, name: str, tables: Published) -> View:
    dataset, validity, sources = catalog.datasets[name], _Validity(catalog), []
    slices: dict[tuple[str, str], list[tuple[Slice, str]]] = defaultdict(list)
    orders = StampOrders()
    for folder, _, table in tables:
        orders.add(folder, table.series, table.stamp)
    stale = _stale_versions(catalog, dataset.history_of, tables) if dataset.history_of else set()
    still_valid = set()
    for folder, entry, table in tables:
        if table.file_schema or not table.slices:  # All but dumps.
            stamp = orders.spelled(folder, table.series, table.stamp)
            source = _source(folder, entry, table, stamp)
            if dataset.history_of and source.valid_to:
                source = replace(source, valid_to=validity.end_of(folder, entry.file, dataset.history_of))
            if (folder, entry.file.id) in stale:
                still_valid.add(source.id)
            sources.append(source)
            for each in table.slices or ():
                slices[folder, each.output].append((each, source.id))
    if dataset.history_of:
        ended = _ended_by_moves(catalog, sources)
        sources = [replace(each, valid_to=None) if each.id in still_valid else each for each in ended]
    objects = [
        ViewObject(
            name=output,
            folder=folder,
            format="jsonl" if output.endswith(".jsonl") else "parquet",
            size=catalog.folders[folder].outputs[output].size,
            generation=catalog.folders[folder].outputs[output].generation,
            runs=[
                ViewRun(source=source, rows=each.rows)
                for each, source in sorted(held, key=lambda pair: (pair[0].start, pair[0].rows))
            ],
        )
        for (folder, output), held in slices.items()
    ]
    return View(
        dataset=name,
        version=dataset.version,
        committed_at=dataset.changed_at,
        columns=to_bigquery(dataset.columns),
        shape=dataset.shape,
        history_of=dataset.history_of,
        sources=sources,
        objects=objects,
    )


class _Validity:
    """Works out the `valid_to` of versions in a history.

    A version stays valid until the next one that was admitted. One that was held or failed does not end it.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._versions: dict[str, dict[tuple[str, datetime | None], CatalogEntry]] = {}

    def end_of(self, name: str, version: MirroredFile, dataset: str) -> datetime | None:
        folder = self._catalog.folders[name]
        if name not in self._versions:
            in_history = (entry for entry in folder.entries if entry.file.valid_from)
            self._versions[name] = {(each.file.path, each.file.valid_from): each for each in in_history}
        while following := self._versions[name].get((version.path, version.valid_to)):
            reading, history = following.reading, dataset + HISTORY_SUFFIX
            has_failed = reading.error or any(it.error and it.dataset == history for it in reading.tables)
            if not (has_failed or is_withheld(folder.withheld, following.file, dataset)):
                break
            version = following.file
        return version.valid_to


def _stale_versions(catalog: Catalog, dataset: str, history: Published) -> set[tuple[str, str]]:
    """The folder and the ID of each version in a history whose rows count in the place of a held file.

    Such a version stays valid even if that file has taken its rows to another folder.
    """
    stale = {
        (entry.file.drive_id, entry.file.md5)
        for _, entry, table in catalog.published()
        if entry.file.precedes and table.dataset == dataset
    }
    versions = [(name, it.file) for name, it, _ in history if (it.file.drive_id, it.file.md5) in stale]
    versions.sort(key=lambda each: each[1].valid_from or each[1].modified_time)
    latest = {(file.drive_id, file.md5): (name, file.id) for name, file in versions}
    return set(latest.values())


def _ended_by_moves(catalog: Catalog, sources: list[ViewSource]) -> list[ViewSource]:
    """End each version of a history at the time when its file turned up in another folder.

    Its own folder may notice the move later, or never.
    """
    starts: dict[str, set[tuple[datetime, str]]] = defaultdict(set)
    for source in sources:
        if source.valid_from:
            starts[source.drive_id].add((source.valid_from, source.folder))
    counted = {
        (name, entry.file.drive_id)
        for name, folder in catalog.folders.items()
        for entry in folder.files
        if not entry.not_counted
    }

    def end_at_move(source: ViewSource) -> ViewSource:
        if not source.valid_from or (not source.valid_to and (source.folder, source.drive_id) in counted):
            return source
        moves = [
            time
            for time, folder in starts[source.drive_id]
            if folder != source.folder and time > source.valid_from
        ]
        return replace(source, valid_to=min(filter(None, [source.valid_to, *moves]), default=None))

    return [*map(end_at_move, sources)]


def _source(folder: str, entry: CatalogEntry, table: ParsedTable, stamp: str | None) -> ViewSource:
    file, reading = entry.file, entry.reading
    # Rows keep their ID while they stay as a predecessor's, so that BigQuery need not load them again.
    file_id = file.precedes or file.id
    return ViewSource(
        id=layout.digest(ascii((folder, file_id, reading.key, table.member, table.tab, table.file_schema))),
        folder=folder,
        path=table.path_in(file),
        tab=table.tab,
        drive_id=file.drive_id,
        series=table.series,
        stamp=stamp,
        modified_time=file.modified_time,
        rows=table.rows,
        is_stale=entry.is_frozen or file.precedes is not None,
        loaded_at=entry.loaded_at,
        valid_from=file.valid_from,
        valid_to=file.valid_to,
    )
