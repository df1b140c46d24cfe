"""What `batches` shows: each folder's state and totals and, if asked for, its batches and files."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.config.patterns import match_path
from extractor.monitor.memory import LooseFile
from extractor.publish.reporting import notes_on
from extractor.status.held_files import cause_of
from extractor.status.manifests import Batch, ParsedFile, all_batches, recent_batches
from extractor.status.overview import Overview
from extractor.status.states import FolderFacts, FolderState, facts_of_folders
from extractor.store.catalog import CatalogEntry
from extractor.store.manifest import DamagedObjectError, Manifest, ManifestEntry, SkippedEntry


class ListedFolder(FolderState):
    """A folder as `batches` shows it."""

    committed_at: datetime | None = None
    file_count: int = 0
    size: int = 0
    rows: int | None = None
    """How many rows it has in the tables, or None if no commit has taken the folder in yet."""
    batches: list[Batch] = Field(default_factory=list)
    has_earlier_batches: bool = False
    files: list[ParsedFile] = Field(default_factory=list)
    skipped: list[SkippedEntry] = Field(default_factory=list)


class BatchListing(Model):
    """All that `batches` shows."""

    folders: list[ListedFolder]
    ticked_at: datetime | None
    loose_files: list[LooseFile]
    loose_count: int


def list_batches(
    cloud: Cloud, target: str | None, pattern: str | None, *, with_files: bool, with_all_batches: bool
) -> BatchListing:
    """Describe every folder, or the one that `target` names, with the files that match `pattern`.

    Manifests are read only `with_files`, and more than the latest only `with_all_batches`.
    """
    overview = Overview.read(cloud)

    def describe(facts: FolderFacts) -> ListedFolder | None:
        folder = _summary(overview, facts)
        if with_files and facts.marker:
            try:
                manifest = overview.manifest(folder.folder, facts.marker.execution_id)
                _add_files(overview, facts, folder, manifest, pattern)
                if folder.files or not pattern:
                    _add_batches(overview, folder, manifest, with_all_batches, is_narrowed=bool(pattern))
            except DamagedObjectError as error:
                folder.state, folder.error = "failed", Failure.of(error)
        is_coming = any(_matches(path, pattern) for path in folder.changed_paths)
        return folder if not pattern or folder.files or folder.skipped or is_coming else None

    memory = overview.memory
    return BatchListing(
        folders=[each for each in in_parallel(describe, facts_of_folders(overview, target)) if each],
        ticked_at=memory.ticked_at,
        loose_files=memory.loose_files,
        loose_count=memory.loose_count,
    )


def _summary(overview: Overview, facts: FolderFacts) -> ListedFolder:
    folder = ListedFolder(**dict(facts.shown))
    if facts.marker:
        live = [file for file in facts.files if not file.is_removed]
        folder.committed_at = facts.marker.committed_at
        folder.file_count, folder.size = len(live), sum(file.size for file in live)
        if known := overview.catalog.folders.get(folder.folder):
            present = (entry for entry in known.entries if not entry.file.valid_from)
            folder.rows = sum(table.rows for entry in present for table in entry.published)
    return folder


def _add_files(
    overview: Overview, facts: FolderFacts, folder: ListedFolder, manifest: Manifest, pattern: str | None
) -> None:
    known = overview.catalog.folders.get(folder.folder)
    entries = {entry.file.path: entry for entry in (known.files if known else facts.held_files)}
    predecessors = known.predecessors() if known else {}
    was_parsed = not known and overview.parsed.get(folder.folder) == manifest.execution_id
    listed = {file.path for file in manifest.files}
    kept = [
        ManifestEntry.of(it.file) for path, it in entries.items() if it.file.is_removed and path not in listed
    ]
    folder.files = [
        _parsed_file(file, entries.get(file.path), predecessors.get(file.path, ()), was_parsed)
        for file in (*manifest.files, *kept)
        if _matches(file.drive_path, pattern) or _matches(file.path, pattern)
    ]
    folder.skipped = [each for each in manifest.skipped if _matches(each.drive_path, pattern)]


def _parsed_file(
    mirrored: ManifestEntry,
    entry: CatalogEntry | None,
    predecessors: Sequence[CatalogEntry],
    was_parsed: bool,
) -> ParsedFile:
    """Join a file's entry in the manifest with its entry in the catalog.

    `was_parsed` says that format version 1 has parsed it, which left no totals.
    """
    file = ParsedFile.of(mirrored)
    if not entry or entry.file.md5 != mirrored.md5:
        if mirrored.status != "removed":
            file.parse_status = "success" if was_parsed else "pending"
        return file
    rows = Counter[str]()
    for table in (table for version in (entry, *predecessors) for table in version.published):
        rows[table.dataset] += table.rows
    return file.model_copy(
        update={
            "parse_status": "not_counted" if entry.not_counted else entry.status,
            "parse_error": entry.error,
            "causes": [cause_of(hold, entry) for hold in entry.holds],
            "is_stale": bool(predecessors),
            "datasets": dict(rows),
            "rows": sum(rows.values()),
            "rows_rejected": sum(table.rows_rejected for table in entry.published),
            "notes": notes_on(entry, predecessors),
        }
    )


def _add_batches(
    overview: Overview, folder: ListedFolder, manifest: Manifest, with_all_batches: bool, *, is_narrowed: bool
) -> None:
    folder.batches = (all_batches if with_all_batches else recent_batches)(overview.cloud.archive, manifest)
    folder.has_earlier_batches = folder.batches[0].previous_execution_id is not None
    if not is_narrowed:
        return
    paths = {file.path for file in folder.files}
    for batch in folder.batches:
        batch.files = [each for each in batch.files if each.path in paths]
        batch.processes = [each for each in batch.processes if paths.intersection(each.paths)]


def _matches(path: str, pattern: str | None) -> bool:
    return not pattern or match_path(path, pattern) is not None
