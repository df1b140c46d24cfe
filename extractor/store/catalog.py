"""The catalog: every file that counts, what reading it gave, and which rows are published.

It is one object, replaced by compare-and-swap, and that write is the table stage's commit. Views, schemas,
reports, `parsed/` and `.parsed` are all derived from it. It holds no cell value, but for the cursors and
session keys of saved API pages.

There can be some hundred thousand entries, so they are small frozen dataclasses, and files that are alike
share their evidence and their file schema by ID.
"""

import gzip
import io
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Literal

from pydantic import Field, PrivateAttr, TypeAdapter

from extractor.base.models import Failure, Model
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.admissions import Admission
from extractor.store.catalog_v2 import migrate_folder, migrate_header
from extractor.store.commits import Marker
from extractor.store.decisions import Decision
from extractor.store.files import MirroredFile
from extractor.store.holds import Hold, Withheld, failure_of
from extractor.store.manifest import (
    Departure,
    ErasedVersion,
    Leaving,
    SkippedEntry,
    Versioned,
    require_known_format,
)
from extractor.store.readings import ParsedTable, Reading, StoredOutput
from extractor.store.reports import DatasetProblem
from extractor.store.views import TableMode
from extractor.tables.evidence import Evidence
from extractor.tables.results import PageFacts
from extractor.tables.schema import Schema

HISTORY_SUFFIX = "_history"


FileState = Literal["counted", "held", "ignored", "copy"]


@dataclass(frozen=True, slots=True)
class NotCounted:
    """Why another file counts in a file's place."""

    kind: Literal["copy", "moved"]
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class CatalogEntry:
    """One version of a file, and the verdict on it."""

    file: MirroredFile
    reading: Reading
    holds: tuple[Hold, ...] = ()
    """What keeps its rows out of a dataset, and the questions about those that count."""
    not_counted: NotCounted | None = None
    is_frozen: bool = False
    """Its bytes cannot be read again, so the reading is an earlier one, whose rows stay as they are."""
    loaded_at: datetime | None = None
    """When its rows began to count."""

    @property
    def published(self) -> list[ParsedTable]:
        return [table for table in self.reading.tables if table.slices is not None]

    @property
    def outputs(self) -> list[str]:
        return self.reading.outputs

    @property
    def held(self) -> list[Hold]:
        """The holds that keep its rows out, and that nobody has dismissed."""
        return [hold for hold in self.holds if hold.state == "held"]

    @property
    def questions(self) -> list[Hold]:
        return [hold for hold in self.holds if hold.state == "question"]

    @property
    def error(self) -> Failure | None:
        """Its holds as one error, which has the code of the first. None if it is not held."""
        return failure_of(self.held)

    @property
    def needs_attention(self) -> bool:
        """Whether a person must still settle it, so that it holds back `.parsed`."""
        return bool(self.holds and self.held) and not self.is_withdrawn

    @property
    def is_withdrawn(self) -> bool:
        """Whether it was held and has been removed from Drive, so that nobody needs to look at it any more.

        A removed file has an entry only where a rule keeps such files' rows, as for an inbox. Emptying an
        inbox is routine, and no decision about rows that may be good and count nowhere else. So in each of
        its datasets the file must only repeat rows that count, or have bytes that do not parse.
        """
        if not (self.file.is_removed and self.held):
            return False
        if self.reading.error:
            return self.reading.retry is None
        unparsed = {table.dataset for table in self.reading.tables if table.error}
        repeats = (hold for hold in self.held if hold.code == "repeats" and hold.others)
        repeated = {hold.dataset for hold in repeats if not hold.has_new_rows}
        return {hold.dataset for hold in self.held} <= unparsed | repeated

    @property
    def status(self) -> Literal["success", "passed_through", "failed", "ignored"]:
        if self.held:
            return "failed"
        if any(hold.state == "ignored" for hold in self.holds):
            return "ignored"
        return "success" if self.reading.has_reader else "passed_through"

    def state_in(self, dataset: str | None) -> FileState | None:
        """Return what has become of a current file's rows for a dataset, or None if it has none for that."""
        if self.not_counted:
            return "copy" if self.not_counted.kind == "copy" else None
        states = {hold.state for hold in self.holds if hold.dataset in (None, dataset)}
        if "held" in states:
            return "ignored" if self.is_withdrawn else "held"
        if "ignored" in states:
            return "ignored"
        return "counted" if any(table.dataset == dataset for table in self.published) else None


@dataclass(frozen=True, slots=True)
class Arrival:
    """A file, and the commit that brought its bytes or its name."""

    drive_path: str
    time: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipts:
    """When a folder's files arrived, which `status` needs for its expectations. No table depends on it."""

    first_batch_at: datetime | None = None
    arrivals: dict[str, Arrival] = field(default_factory=dict)
    """The latest of each series and extension, even if that file has left the folder since."""
    shortcuts: tuple[SkippedEntry, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Folder:
    """A child folder as of one batch."""

    execution_id: str
    committed_at: datetime
    """The batch that the entries are from, and the time of its marker."""
    held_at: datetime | None = None
    """The manifest's `last_held`. Release 0.2 did not record it."""
    revision: int
    """The catalog version that last took parse results for it.

    Jobs are named after the revision, so the results of older jobs are never taken.
    """
    entries: tuple[CatalogEntry, ...] = ()
    """Its files, each followed by its predecessors, and then the versions that histories hold."""
    outputs: dict[str, StoredOutput] = field(default_factory=dict)
    problems: tuple[DatasetProblem, ...] = ()
    """What is wrong with the batch as a whole."""
    departures: dict[str, Departure] = field(default_factory=dict)
    """By Drive ID, every file that has left the folder in any of its batches, and is not back."""
    erased: tuple[ErasedVersion, ...] = ()
    """The files that have been erased, as the batch's manifest lists them."""
    leaving: Leaving | None = None
    """Set if the folder has left the parent since the batch."""
    withheld: dict[str, Withheld] = field(default_factory=dict)
    """The versions that some dataset has not admitted, by `MirroredFile.stored_as`."""
    receipts: Receipts = field(default_factory=Receipts)

    @property
    def files(self) -> list[CatalogEntry]:
        """The entries of its current files, without predecessors and the versions in histories."""
        return [entry for entry in self.entries if entry.file.is_current]

    def predecessors(self) -> dict[str, list[CatalogEntry]]:
        """By the ID of each held file, the earlier versions whose rows count in its place."""
        found = defaultdict(list)
        for entry in self.entries:
            if entry.file.precedes:
                found[entry.file.precedes].append(entry)
        return found

    @property
    def last_held(self) -> datetime:
        """When the folder was last seen to hold its live files. A marker that is put back is later."""
        last_seen = self.leaving.last_seen if self.leaving else None
        return last_seen or self.held_at or self.committed_at

    def covers(self, marker: Marker) -> bool:
        """Whether the catalog has taken in the marker's batch, or a later one."""
        return self.execution_id == marker.execution_id or self.committed_at > marker.committed_at

    @property
    def is_parsed(self) -> bool:
        return not self.problems and not any(entry.needs_attention for entry in self.entries)


def saved_pages(entries: Iterable[CatalogEntry]) -> Iterator[tuple[str, PageFacts, int]]:
    """The dataset, the facts and the rows read of each published table that is a saved API page."""
    for entry in (entry for entry in entries if not entry.file.valid_from):
        for table in entry.published:
            if table.page:
                yield table.dataset, table.page, table.rows + table.rows_rejected


class Dataset(Model):
    """A dataset's schema and mode, and the catalog version that last changed it."""

    version: int
    changed_at: datetime
    columns: Schema = ()
    shape: TableMode = Field(default_factory=TableMode)
    history_of: str | None = None
    has_view: bool = True
    """False if it has only ever held dumps."""


class Event(Model):
    """A change to a table that a person may want to know of."""

    version: int
    time: datetime
    kind: Literal[
        "rows_dropped", "rows_moved", "left_while_held", "column_added", "column_dropped", "column_retyped"
    ]
    dataset: str
    message: str
    folder: str | None = None
    path: str | None = None
    rows: int | None = None
    column: str | None = None
    """The dotted name of the column that has changed. Format version 2 did not record it."""

    @property
    def is_about_rows(self) -> bool:
        return not self.kind.startswith("column_")


class Changes(Model):
    """What the last commit changed, so that whoever finds it unfinished can finish it."""

    datasets: list[str] = Field(default_factory=list)
    reports: dict[str, list[str]] = Field(default_factory=dict)
    """For each changed folder, the stored paths of the files whose reports are to be written or deleted."""
    results: list[str] = Field(default_factory=list)
    """The results that it took, which hold the details for those reports."""
    verdicts: dict[str, list[str]] = Field(default_factory=dict)
    """For each folder, the IDs of the versions whose verdicts are to be added to the archive."""
    decisions: list[str] = Field(default_factory=list)
    """The IDs of the decisions that it was the first to follow."""
    retired: dict[str, int] = Field(default_factory=dict)
    """The outputs that it has stopped using, with their generations."""


class Catalog(Versioned):
    if_damaged = "damaged_catalog", "Delete it, and run `drive-extractor process` beside your extractor.toml."

    version: int = 0
    base_version: int = 0
    """The version before its first commit. It is above 0 if an earlier catalog was lost."""
    committed_at: datetime | None = None
    """The time of this commit, which is later than any before. Format version 2 did not record it."""
    rules: dict[str, Any] = Field(default_factory=dict)
    reader_code: dict[str, str] = Field(default_factory=dict)
    fingerprint: str = ""
    """The rules in force, a hash of each user's reader, and a hash of both with the engine's version."""
    folders: dict[str, Folder] = Field(default_factory=dict)
    passed_on: dict[str, dict[str, Admission]] = Field(default_factory=dict)
    """For each folder, the remembered admissions of the files that have left it, by a move or otherwise.

    Each has the ID under which the archive's verdicts record it.
    """
    decisions: list[Decision] = Field(default_factory=list)
    """All the decisions that the tables follow, oldest first, without their reasons."""
    datasets: dict[str, Dataset] = Field(default_factory=dict)
    evidence: dict[str, Evidence] = Field(default_factory=dict)
    file_schemas: dict[str, Schema] = Field(default_factory=dict)
    events: list[Event] = Field(default_factory=list)
    """The changes to the tables in the last 30 days, oldest first."""
    changes: Changes = Field(default_factory=Changes)

    _generation: int = PrivateAttr(0)

    @property
    def generation(self) -> int:
        """The generation of the object that it was read from or written to, or 0 if there is none."""
        return self._generation

    def entries_in(self, folder: str) -> tuple[CatalogEntry, ...]:
        """Return all entries of a folder. One that has not been committed has none."""
        return self.folders[folder].entries if folder in self.folders else ()

    def files_in(self, folder: str) -> list[CatalogEntry]:
        """Return the entries of a folder's current files. One that has not been committed has none."""
        return self.folders[folder].files if folder in self.folders else []

    def revision_of(self, folder: str) -> int:
        return self.folders[folder].revision if folder in self.folders else self.base_version

    def published(self) -> Iterator[tuple[str, CatalogEntry, ParsedTable]]:
        """Each table whose rows are published, with its folder and its file."""
        for name, folder in self.folders.items():
            for entry in folder.entries:
                for table in entry.published:
                    yield name, entry, table

    @classmethod
    def read(cls, pipeline: Bucket) -> "Catalog":
        """The committed catalog, or an empty one if nothing has been committed."""
        if not (found := pipeline.read(layout.CATALOG)):
            return cls()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(found.data)) as lines:
                header = json.loads(lines.readline())
                require_known_format(header["format_version"], found.uri)
                if header["format_version"] == 2:
                    catalog = cls.model_validate(migrate_header(header))
                    catalog.folders = dict(map(_folder_of_version_2, lines))
                else:
                    catalog = cls.model_validate(header)
                    catalog.folders = dict(map(_folder_line().validate_json, lines))
        except (ValueError, KeyError, TypeError, OSError, EOFError, zlib.error):
            raise cls.damaged(found.uri) from None
        catalog._generation = found.generation
        return catalog

    def commit(self, pipeline: Bucket, replacing: "Catalog") -> None:
        """Store this catalog in place of `replacing`. Raises `PreconditionError` if that is no longer there.

        Each folder has a line of its own, since decoding one big document takes several times its size.
        """
        data = io.BytesIO()
        with gzip.GzipFile(fileobj=data, mode="wb", compresslevel=1, mtime=0) as lines:
            lines.write(self.model_dump_json(exclude={"folders"}).encode() + b"\n")
            for folder in self.folders.items():
                lines.write(_folder_line().dump_json(folder, exclude_defaults=True) + b"\n")
        self._generation = pipeline.write(
            layout.CATALOG,
            data.getvalue(),
            if_generation=replacing.generation,
            content_type="application/gzip",
            metadata={"version": str(self.version)},
        ).generation


@cache
def _folder_line() -> TypeAdapter[tuple[str, Folder]]:
    return TypeAdapter(tuple[str, Folder])


def _folder_of_version_2(line: bytes) -> tuple[str, Folder]:
    name, folder = json.loads(line)
    return _folder_line().validate_python((name, migrate_folder(name, folder)))
