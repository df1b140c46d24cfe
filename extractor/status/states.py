"""Gives each folder its state. `batches`, `status` and the notices all go by this one."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import Field

from extractor.base.errors import NotFoundError
from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.config.links import parse_reference
from extractor.config.patterns import name_key
from extractor.monitor.memory import FolderFailure, FolderRecord, State
from extractor.publish.files import file_of
from extractor.source.selection import SHORTCUT
from extractor.status import uncatalogued
from extractor.status.overview import Overview
from extractor.status.stops import Stop
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.commits import Marker
from extractor.store.files import MirroredFile
from extractor.store.holds import Hold
from extractor.store.leases import is_live
from extractor.store.manifest import DamagedObjectError, SkippedEntry
from extractor.store.readings import Reading
from extractor.store.reports import DatasetProblem

DIED = Failure(code="abandoned", message="A run died or stalled. The next run takes the folder over.")

_DEPARTURES = {
    "trashed": "It is in Drive's trash.",
    "moved": "It has been moved out of the parent folder.",
    "deleted_or_unshared": "It has been moved away, unshared or deleted.",
    "loose_files_off": "LOOSE_FILES_FOLDER no longer names it.",
}


class FolderState(Model):
    """A folder's state, as `batches` and `status` show it."""

    folder: str
    """The name under which it is stored in the buckets, or will be."""
    name: str
    """Its name in Drive when it was last seen."""
    folder_id: str | None
    state: State | Literal["parsed"] = "mirrored"
    note: str | None = None
    error: Failure | None = None
    due_at: datetime | None = None
    listed_at: datetime | None = None
    left_at: datetime | None = None
    """When the monitor found that it had left the parent folder."""
    changes: int = 0
    """How many changed files the monitor has seen in Drive that no batch holds yet."""
    changed_paths: list[str] = Field(default_factory=list)


@dataclass
class FolderFacts:
    """A folder's state, and the facts behind it."""

    shown: FolderState
    marker: Marker | None
    files: list[MirroredFile] = field(default_factory=list)
    """The files of its last batch that are still there, or whose rows a rule keeps."""
    shortcuts: list[SkippedEntry] = field(default_factory=list)
    held_files: list[CatalogEntry] = field(default_factory=list)
    batch_problems: list[DatasetProblem] = field(default_factory=list)
    """What is wrong with the last parsed batch as a whole. It stands until a later batch has been read."""
    failure: FolderFailure | None = None
    """Why it gets no batch. It stands while a retry is under way."""
    behind_since: datetime | None = None
    """Since when it has needed a run."""
    has_late_files: bool = False
    """Whether the monitor has seen changes since the batch, and its settings tell it not to take them."""

    @property
    def is_on_its_way(self) -> bool:
        """Whether it is being mirrored, or its batch is being parsed."""
        return self.shown.state in ("queued", "running", "mirrored")


@dataclass(frozen=True)
class _KnownFolder:
    """A folder's stored name, with what is known of it in Drive."""

    folder: str
    folder_id: str | None
    record: FolderRecord | None
    is_stored: bool = True
    """False for a Drive folder that has no place in the buckets yet."""

    def answers_to(self, target: str) -> bool:
        reference = parse_reference(target)
        names = (self.folder, layout.folder_name(self.record.name) if self.record else self.folder)
        key = name_key(layout.folder_name(target))
        return key in map(name_key, names) or bool(reference and reference.id == self.folder_id)


def facts_of_folders(overview: Overview, target: str | None = None) -> list[FolderFacts]:
    """Work out the state of every folder, or of those that `target` names by either name, ID or link."""
    folders = [known for known in _known_folders(overview) if not target or known.answers_to(target)]
    if target and not folders:
        raise NotFoundError(
            "folder_not_found",
            f'No run or tick has seen a folder "{target}". `drive-extractor batches` lists those that have '
            "been seen, and `drive-extractor monitor` looks in Drive.",
        )
    folders.sort(key=lambda known: known.folder)
    return in_parallel(lambda known: _facts_of(overview, known), folders)


def _known_folders(overview: Overview) -> list[_KnownFolder]:
    """List each folder that the monitor knows, and each other that the buckets know."""
    ids: dict[str, str | None] = {
        **overview.bound_ids,
        **{folder: lease.metadata.get("folder_id") for folder, lease in overview.leases.items()},
        **{folder: marker.folder_id for folder, marker in overview.markers.items()},
    }
    folders = []
    for folder_id, record in overview.memory.folders.items():
        folder = record.folder or layout.folder_name(record.name)
        # A folder that the monitor has not placed yet may have had a run since.
        folders.append(
            _KnownFolder(folder, folder_id, record, bool(record.folder) or ids.get(folder) == folder_id)
        )
    placed = {known.folder for known in folders if known.is_stored}
    return folders + [_KnownFolder(folder, ids[folder], None) for folder in ids if folder not in placed]


def _facts_of(overview: Overview, known: _KnownFolder) -> FolderFacts:
    """Work out one folder's state: first how its mirror stands, and then how its tables do."""
    name = known.record.name if known.record else known.folder
    marker = overview.markers.get(known.folder) if known.is_stored else None
    facts = FolderFacts(FolderState(folder=known.folder, name=name, folder_id=known.folder_id), marker)
    try:
        _take_from_mirror(overview, facts, known)
        if marker:
            _take_from_tables(overview, facts, marker)
        elif facts.shown.state == "mirrored":
            facts.shown.state, facts.shown.note = "waiting", "No batch of it has been committed."
    except DamagedObjectError as error:  # One damaged manifest must not hide the other folders.
        _fail(facts, Failure.of(error), marker.committed_at if marker else overview.time)
    if known.record and known.record.shortcuts is not None and facts.shown.listed_at:
        facts.shortcuts = known.record.shortcuts  # The monitor has looked since the batch.
    if departed := overview.memory.departed.get(known.folder_id or ""):
        facts.shown.left_at = departed.noticed_at
        facts.shown.note = f"{_DEPARTURES[departed.reason]} Its rows stay in the tables."
    return facts


def _take_from_mirror(overview: Overview, facts: FolderFacts, known: _KnownFolder) -> None:
    """Set the state from the monitor's record, a run that has stopped since, and the folder's lease.

    Each of these overrules the one before it.
    """
    shown, marker, record = facts.shown, facts.marker, known.record
    if record and marker and record.batch != marker.execution_id:
        # It is of the time before this batch, unless the listing has failed since.
        record = record if record.error and record.listed_at > marker.committed_at else None
    if record:
        shown.state = "queued" if record.state == "running" else record.state  # The lease says what runs.
        shown.note, shown.error, shown.due_at = record.note, record.error, record.due_at
        shown.listed_at, shown.changes = record.listed_at, record.changes
        shown.changed_paths = record.changed_paths
        facts.failure, facts.behind_since = record.failure, record.behind_since
        facts.has_late_files = record.state == "mirrored" and record.changes > 0
    if not known.is_stored:
        return
    stop = overview.stops.get(layout.stopped_run(known.folder))
    if (
        stop
        and not (marker and marker.committed_at > stop.time)
        and _is_unknown_to_monitor(overview, stop, known, record)
    ):
        _take_from_stop(overview, facts, stop)
    if lease := overview.leases.get(known.folder):
        shown.due_at = None
        if is_live(lease):
            shown.state, shown.error = "running", None
        else:
            _fail(facts, DIED, lease.created)


def _is_unknown_to_monitor(
    overview: Overview, stop: Stop, known: _KnownFolder, record: FolderRecord | None
) -> bool:
    """Whether the monitor has yet to take the stopped run into account."""
    if record and record.attempt and record.state in ("queued", "running"):
        return layout.manifest(known.folder, stop.execution_id or "") != record.attempt.last_manifest
    if record:
        return stop.time > record.listed_at
    # If a tick has come since and does not know the folder, then it has left the parent.
    ticked_at = overview.memory.ticked_at
    return bool(known.record) or not ticked_at or stop.time > ticked_at


def _take_from_stop(overview: Overview, facts: FolderFacts, stop: Stop) -> None:
    """Set the state of a folder whose last run failed, ran out of time or found it not ready."""
    shown = facts.shown
    if stop.status == "failed":
        blamed = FolderRecord(
            name=shown.name, listed_at=stop.time, quiet_since=stop.time, failure=facts.failure
        )
        blamed.note_failure(stop.error, overview.manifest(shown.folder, stop.execution_id or ""))
        shown.state, shown.error, facts.failure = "failed", stop.error, blamed.failure
        return
    if stop.status == "incomplete":
        facts.behind_since = stop.time
    if stop.status == "not_ready" or shown.state != "queued":
        shown.state, shown.error, shown.note = "waiting", None, stop.error.message


def _take_from_tables(overview: Overview, facts: FolderFacts, marker: Marker) -> None:
    """Add the last batch's files and failures, and turn `mirrored` into `parsed` or `failed`."""
    shown, folder = facts.shown, marker.folder
    is_parsed = overview.parsed.get(folder) == marker.execution_id
    current = overview.catalogued(folder)
    if known := overview.catalog.folders.get(folder):
        facts.held_files = [entry for entry in known.files if entry.needs_attention]
        facts.batch_problems = [*known.problems]
    if current:
        facts.files = [entry.file for entry in current.files]
        facts.shortcuts = [*current.receipts.shortcuts]
    else:
        manifest = overview.manifest(folder, marker.execution_id)
        facts.files = [file_of(entry) for entry in manifest.files if entry.status != "removed"]
        facts.shortcuts = [each for each in manifest.skipped if each.reason == SHORTCUT]
        if not (overview.catalog.generation or is_parsed):
            pipeline = overview.cloud.pipeline
            facts.held_files = [
                CatalogEntry(
                    file=file_of(entry),
                    reading=Reading(key="", md5=entry.md5 or ""),
                    holds=(Hold(code=error.code, message=error.message),),
                )
                for entry, error in uncatalogued.failed_files(pipeline, manifest)
            ]
            facts.batch_problems = uncatalogued.batch_problems(pipeline, manifest)
    if shown.state != "mirrored" or (known and not current):
        return
    if error := _parse_failure(facts):
        shown.state, shown.error = "failed", error
    elif is_parsed:
        shown.state = "parsed"


def _parse_failure(facts: FolderFacts) -> Failure | None:
    if facts.held_files:
        first, *more = facts.held_files
        assert first.error
        message = f'"{first.file.drive_path}" is held. {first.error.message}'
        if more:
            message += f" {len(more):,} more are held."
        return Failure(code=first.error.code, message=message)
    if problems := facts.batch_problems:
        message = " ".join(f"{problem.dataset}: {problem.message}" for problem in problems)
        return Failure(code=problems[0].code, message=message)
    return None


def _fail(facts: FolderFacts, error: Failure, since: datetime) -> None:
    facts.shown.state, facts.shown.error = "failed", error
    facts.failure = FolderFailure(error=error, since=since)
