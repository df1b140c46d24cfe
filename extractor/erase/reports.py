"""Takes erased column names out of other files' reports.

A report that release 0.2.0 wrote can have a note that lists the columns which its file lacks.
"""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.reports import Report, TableReport

_LACKING = re.compile(r"Columns that the file lacks, which are null: (.*?)( and [\d,]+ more)?\.", re.DOTALL)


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
    outdated = [note for note in notes if not columns.issuperset(_lacking_in(note))]
    for note in outdated:
        notes.remove(note)
    return len(outdated)


def _lacking_in(note: str) -> list[str]:
    found = _LACKING.fullmatch(note)
    return found[1].split(", ") if found else []
