"""Every folder with its state, joined from markers, manifests, leases, reports and the monitor's memory."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from extractor.base.errors import ExtractorError, NotFoundError
from extractor.base.models import Failure, Model
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.config.links import parse_reference
from extractor.config.patterns import name_key
from extractor.monitor.memory import FolderRecord, LooseFile, State, recall
from extractor.status.history import Batch, File, History
from extractor.status.parsing import parse_failure
from extractor.store import layout
from extractor.store.commits import list_markers
from extractor.store.leases import is_live, list_leases
from extractor.store.manifest import SkippedEntry

DIED = Failure(code="abandoned", message="A run died or stalled. The next run takes the folder over.")


class Folder(Model):
    folder: str
    """As it is stored, or will be."""
    name: str
    """In Drive, when it was last seen."""
    folder_id: str | None
    state: State | Literal["parsed"] = "mirrored"
    note: str | None = None
    error: Failure | None = None
    due_at: datetime | None = None
    listed_at: datetime | None = None
    changes: int = 0
    """Files that the monitor has seen in Drive, and that no batch holds yet."""
    changed_paths: list[str] = Field(default_factory=list)
    batches: list[Batch] = Field(default_factory=list)
    files: list[File] = Field(default_factory=list)
    skipped: list[SkippedEntry] = Field(default_factory=list)


class Register(Model):
    folders: list[Folder]
    ticked_at: datetime | None
    loose_files: list[LooseFile]
    loose_count: int


@dataclass(frozen=True)
class _Row:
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


def read_register(cloud: Cloud, target: str | None = None) -> Register:
    """`target` is a stored name, a name in Drive, an ID or a link."""
    buckets = _Buckets(cloud)
    rows = [row for row in buckets.rows() if not target or row.answers_to(target)]
    if target and not rows:
        raise NotFoundError(
            "folder_not_found",
            f'No run or tick has seen a folder "{target}". `drive-extractor batches` lists those that have '
            "been seen, and `drive-extractor monitor` looks in Drive.",
        )
    memory = buckets.memory
    return Register(
        folders=sorted(in_parallel(buckets.describe, rows), key=lambda each: each.folder),
        ticked_at=memory.ticked_at,
        loose_files=memory.loose_files,
        loose_count=memory.loose_count,
    )


class _Buckets:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud, archive, pipeline = cloud, cloud.archive, cloud.pipeline
        memory = in_background(lambda: recall(pipeline))
        leases = in_background(lambda: list_leases(pipeline))
        parsed = in_background(lambda: list(pipeline.list(layout.STATUS, glob=layout.parsed_marker("*"))))
        markers = in_background(lambda: list_markers(archive))
        self._manifests: dict[str, list[StoredObject]] = defaultdict(list)
        for stored in archive.list(layout.MANIFESTS):
            self._manifests[stored.name.split("/")[1]].append(stored)
        self.memory, self._leases = memory.result(), leases.result()
        self._parsed = {each.name: each for each in parsed.result()}
        self._markers = {each.folder: each for each in markers.result()}

    def rows(self) -> list[_Row]:
        seen = [
            _Row(record.folder or layout.folder_name(record.name), folder_id, record, bool(record.folder))
            for folder_id, record in self.memory.folders.items()
        ]
        ids = dict.fromkeys(self._manifests, None) | {
            **{folder: lease.metadata.get("folder_id") for folder, lease in self._leases.items()},
            **{folder: marker.folder_id for folder, marker in self._markers.items()},
        }
        # A folder that the monitor has not placed yet may have had a run since, or a run that found nothing.
        rows = [
            _Row(row.folder, row.folder_id, row.record)
            if row.folder in ids and ids[row.folder] in (None, row.folder_id)
            else row
            for row in seen
        ]
        placed = {row.folder for row in rows if row.is_stored}
        return rows + [_Row(folder, ids[folder], None) for folder in ids if folder not in placed]

    def describe(self, row: _Row) -> Folder:
        stored_as = row.folder if row.is_stored else ""
        folder = Folder(
            folder=row.folder, name=row.record.name if row.record else row.folder, folder_id=row.folder_id
        )
        try:
            history = History(
                self._cloud.archive, self._markers.get(stored_as), self._manifests.get(stored_as, [])
            )
            if manifest := history.committed:
                folder.files, folder.skipped = [*map(File.of, manifest.files)], manifest.skipped
            folder.batches = history.batches()
            self._judge(folder, row.record, history, self._leases.get(stored_as))
        except ExtractorError as error:  # One damaged manifest must not hide the other folders.
            folder.state, folder.error = "failed", Failure.of(error)
        return folder

    def _judge(
        self, folder: Folder, record: FolderRecord | None, history: History, lease: StoredObject | None
    ) -> None:
        if record and history.marker and record.batch != history.marker.execution_id:
            record = None  # It is of the time before this batch.
        if record:
            _take_from_monitor(folder, record)
        if lease:
            folder.state, folder.error = ("running", None) if is_live(lease) else ("failed", DIED)
            folder.due_at = None
        elif history.last_run and (not record or _is_news(history.last_run[1], record)):
            _take_from_run(folder, history, record)
        elif folder.state == "mirrored":
            self._take_from_parser(folder, history)

    def _take_from_parser(self, folder: Folder, history: History) -> None:
        if not (manifest := history.committed):
            folder.state, folder.note = "waiting", "Only single files have been mirrored, and no batch."
        elif (parsed := self._parsed.get(layout.parsed_marker(folder.folder))) and parsed.metadata.get(
            "execution_id"
        ) == manifest.execution_id:
            folder.state = "parsed"
        elif failure := parse_failure(self._cloud.pipeline, manifest):
            folder.state, folder.error = "failed", failure


def _is_news(manifest: StoredObject, record: FolderRecord) -> bool:
    if record.attempt and record.state in ("queued", "running"):
        return manifest.name != record.attempt.last_manifest
    return manifest.updated > record.listed_at


def _take_from_monitor(folder: Folder, record: FolderRecord) -> None:
    folder.state = "queued" if record.state == "running" else record.state  # The lease says what runs.
    folder.note, folder.error, folder.due_at = record.note, record.error, record.due_at
    folder.listed_at, folder.changes, folder.changed_paths = (
        record.listed_at,
        record.changes,
        record.changed_paths,
    )


def _take_from_run(folder: Folder, history: History, record: FolderRecord | None) -> None:
    assert history.last_run
    run = history.last_run[0]
    folder.folder_id = folder.folder_id or run.folder_id
    if not run.error:  # Its marker came after the listing of markers.
        folder.state, folder.error = "running", None
    elif run.status == "failed":
        folder.state, folder.error = "failed", run.error
    elif run.status == "not_ready" or not (record and folder.state == "queued"):
        folder.state, folder.error, folder.note = "waiting", None, run.error.message
