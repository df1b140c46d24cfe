"""Takes erased column names out of other files' reports, which note the columns that a file lacks."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.reports import Report, TableReport
from extractor.tables.drift import lacking_in


def amend_reports(pipeline: Bucket, catalog: Catalog, datasets: Collection[str]) -> None:
    """Drop each such note that names a column which its dataset no longer has."""
    names = [
        layout.report(name, entry.file.path)
        for name, folder in catalog.folders.items()
        for entry in folder.files
        if any(table.dataset in datasets for table in entry.reading.tables)
    ]

    def amend(name: str) -> None:
        while True:
            with suppress(PreconditionError):  # A publisher has replaced it, perhaps with the same notes.
                return _amend(pipeline, catalog, name)

    in_parallel(amend, names)


def _amend(pipeline: Bucket, catalog: Catalog, name: str) -> None:
    if not (found := pipeline.read(name)):
        return
    report = Report.from_bytes(found.data, found.uri)
    if sum(_drop_notes(table, catalog) for table in report.tables) and (stored := pipeline.stat(name)):
        data = report.to_bytes()
        metadata = stored.metadata | {"md5": hashlib.md5(data, usedforsecurity=False).hexdigest()}
        pipeline.write(name, data, if_generation=found.generation, content_type=JSON, metadata=metadata)


def _drop_notes(table: TableReport, catalog: Catalog) -> int:
    """Returns how many it has dropped."""
    dataset = catalog.datasets.get(table.dataset)
    columns = {column.name for column in dataset.columns} if dataset else set()
    notes: list[str] = getattr(table, "notes", [])
    outdated = [note for note in notes if not columns.issuperset(lacking_in(note))]
    for note in outdated:
        notes.remove(note)
    return len(outdated)
