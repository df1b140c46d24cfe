"""Says where the copies of a subject are, and changes nothing."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Literal

from pydantic import Field

from extractor.base.errors import ExtractorError
from extractor.base.models import Failure, Model
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.erase.kept import KeptFile
from extractor.erase.leftovers import find_leftovers
from extractor.erase.reach import OutOfReach, out_of_reach
from extractor.erase.subject import Subject
from extractor.erase.tables import datasets_of
from extractor.erase.warehouse import unreachable_table
from extractor.store import layout
from extractor.store.catalog import Catalog


class ListedFile(Model):
    folder: str
    path: str
    drive_id: str
    names: list[str] = Field(default_factory=list)
    """All that it has been called in Drive."""


class ListedObject(Model):
    uri: str
    generation: int | None = None
    size: int | None = None
    is_noncurrent: bool = False


class ListedRows(Model):
    dataset: str
    rows: int
    bigquery_table: str | None = None


class ErasureListing(Model):
    """What `erase` shows: all that it would destroy or has destroyed, and what it cannot reach."""

    status: Literal["listed", "refused", "erased"]
    folder: str
    path: str | None
    error: Failure | None = None
    files: list[ListedFile]
    copies: list[ListedObject]
    """The files' own bytes."""
    derived: list[ListedObject]
    """The objects that hold their rows and reports. Other files' rows in them are written anew."""
    rows: list[ListedRows]
    leftovers: list[ListedObject]
    """Objects that are no longer in use, and may hold their rows."""
    has_catalog: bool
    """If not, `derived` and `rows` are unknown, and tables that the folder has are made anew."""
    alike: list[KeptFile]
    """The files that stay, though they have the same bytes or a similar name."""
    out_of_reach: list[OutOfReach]
    erased_at: datetime | None
    """When an earlier erasure of these files ended, unless one is still unfinished."""
    record: str | None = None
    """The audit record's URI."""


def refusal_of(cloud: Cloud, subject: Subject, catalog: Catalog) -> ExtractorError | None:
    """Why the erasure must not begin, if there is a reason."""
    return subject.refusal or unreachable_table(cloud, datasets_of(subject, catalog))


def list_copies(cloud: Cloud, subject: Subject, catalog: Catalog) -> ErasureListing:
    """List the subject's copies, what was made from them, and its rows."""
    refusal, settings = refusal_of(cloud, subject, catalog), cloud.settings
    rows, derived = Counter[str](), set[str]()
    for folder, entry in subject.entries_in(catalog):
        is_own, is_history = (folder, entry.file.drive_id) in subject.files, bool(entry.file.valid_from)
        if is_own:
            derived.update(entry.reading.rejected)
            if not is_history:
                derived.add(layout.report(folder, entry.file.path))
        for table in entry.published:
            rows[table.dataset] += table.rows
            for each in table.slices or ():
                derived.add(each.output)
                if not is_history:
                    derived.add(layout.parsed_copy(table.dataset, folder, each.output))
    endings = [erasure.finished_at for erasure in subject.earlier]
    return ErasureListing(
        status="refused" if refusal else "listed",
        folder=subject.folder,
        path=subject.path,
        error=refusal and Failure.of(refusal),
        files=_files(subject),
        copies=[_object(copy.stored) for copy in subject.copies],
        derived=[ListedObject(uri=cloud.pipeline.uri(name)) for name in sorted(derived)],
        rows=[
            ListedRows(
                dataset=dataset,
                rows=count,
                bigquery_table=settings.bigquery_table(dataset) if settings.wants_table(dataset) else None,
            )
            for dataset, count in sorted(rows.items())
        ],
        leftovers=[*map(_object, find_leftovers(cloud.pipeline, subject.folders))],
        has_catalog=bool(catalog.generation),
        alike=subject.alike,
        out_of_reach=out_of_reach(cloud),
        erased_at=max(filter(None, endings)) if endings and all(endings) else None,
    )


def _files(subject: Subject) -> list[ListedFile]:
    names: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for trace in subject.traces:
        names[trace.folder, trace.path, trace.drive_id].update(trace.names[:1])
    return [
        ListedFile(folder=folder, path=path, drive_id=drive_id, names=sorted(called))
        for (folder, path, drive_id), called in names.items()
    ]


def _object(stored: StoredObject) -> ListedObject:
    return ListedObject(
        uri=stored.uri, generation=stored.generation, size=stored.size, is_noncurrent=stored.is_noncurrent
    )
