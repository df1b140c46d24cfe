"""What the monitor knows between ticks. Losing it costs one pass over every folder, and nothing else."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from extractor.base.errors import PreconditionError
from extractor.base.models import Failure, Model
from extractor.cloud.drive_items import file_link
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.manifest import FORMAT_VERSION, LeavingReason, Manifest, SkippedEntry
from extractor.store.state import StateObject

State = Literal["waiting", "settling", "queued", "running", "failed", "mirrored"]
"""A folder's state. docs/status.md says what each means."""

MAX_NAMES = 20
FIRST_PAUSE = timedelta(minutes=5)
"""The pause before a failed run is tried again. It doubles with each failure, up to `LONGEST_PAUSE`."""
LONGEST_PAUSE = timedelta(hours=6)
STEADY_GAP, STEADY_TIME = timedelta(hours=4, minutes=30), timedelta(days=1)


class FailedFile(Model):
    """A file that a run could not download."""

    name: str
    drive_path: str
    drive_id: str
    link: str
    uploader: str | None = None
    error: Failure


class FolderFailure(Model):
    """Why a folder gets no batch."""

    error: Failure
    since: datetime
    """When the first of the failures in a row was noticed."""
    files: list[FailedFile] = Field(default_factory=list)
    """The first `MAX_NAMES` files that are to blame. Empty if no single file is."""
    file_count: int = 0


class Attempt(Model):
    """The latest run that the monitor started for a folder, until a batch comes of it."""

    fingerprint: str | None
    """The fingerprint of the listing that the run was started for."""
    started_at: datetime | None = None
    """When the monitor last ran the folder in its own process."""
    failures: int = 0
    heard_at: datetime | None = None
    """When the queued run last showed a sign of life. None once it is over."""
    last_manifest: str | None = None
    """The newest manifest that has been taken into account."""
    error: Failure | None = None
    retry_at: datetime | None = None

    def fail(self, error: Failure, now: datetime) -> None:
        """End this attempt, and put off the next for twice as long as the last time."""
        pause = min(FIRST_PAUSE * 2 ** min(self.failures, 10), LONGEST_PAUSE)
        self.failures += 1
        self.heard_at, self.error, self.retry_at = None, error, now + pause


class FolderRecord(Model):
    """What the monitor knows of one folder in scope."""

    name: str
    """Its name in Drive."""
    folder: str | None = None
    """The stored name. None until that has been looked up."""
    state: State = "waiting"
    note: str | None = None
    error: Failure | None = None
    """Set while the state is `failed`."""
    failure: FolderFailure | None = None
    """Why it gets no batch. Unlike `error`, this stays while a retry is queued or running."""
    due_at: datetime | None = None
    """When a run starts if nothing changes."""
    behind_since: datetime | None = None
    """Since when the folder has needed a run. Retries leave it alone; a batch ends it."""
    queued_at: datetime | None = None
    """When the latest run was asked for, while the state is `queued` or `running`."""

    listed_at: datetime
    directories: int = 1
    """The folder and its subfolders, each of which costs a call to list."""
    items: int = 0
    """How many items the last listing held, or the batch if that has more. This picks its size class."""
    fingerprint: str | None = None
    """A hash of the last listing. None if that failed."""
    export_versions: str | None = None
    """A hash of the versions of its Sheets and Docs.

    They are not in `fingerprint`, so that editing one does not restart the wait for quiet.
    """
    quiet_since: datetime
    batch: str | None = None
    """The `execution_id` of the batch that the listing was compared with."""
    changes: int = 0
    """How many files that listing and that batch differ in: by content, by name, or in being there."""
    changed_paths: list[str] = Field(default_factory=list)
    shortcuts: list[SkippedEntry] | None = None
    """The first `MAX_NAMES` shortcuts in that listing. They start no batch, so a manifest may lack them."""
    recheck_at: datetime | None = None
    """When to count the changes again even if the listing is the same, since it does not show everything."""
    pending_since: datetime | None = None
    """Since when changes have waited for quiet. MAX_SETTLE_SECONDS counts from here."""
    attempt: Attempt | None = None
    item_hashes: str = ""
    """Short hashes of the IDs in the last listing, by which the changes feed is matched to this folder."""
    hinted_at: datetime | None = None
    """When the changes feed last pointed at this folder."""

    def set_state(
        self,
        state: State,
        note: str | None = None,
        error: Failure | None = None,
        due_at: datetime | None = None,
    ) -> None:
        """Enter a state, and drop what belonged to the last one."""
        self.state, self.note, self.error, self.due_at = state, note, error, due_at
        if state not in ("queued", "running"):
            self.queued_at = None
        if error and not (self.failure and self.failure.error == error):
            self.note_failure(error)
        elif not error and not (self.attempt and self.attempt.failures):
            self.failure = None

    def note_failure(self, error: Failure, manifest: Manifest | None = None) -> None:
        """Record why the folder fails, with the files that the failed run's manifest blames."""
        failed = [(file, file.error) for file in manifest.files if file.error] if manifest else []
        self.failure = FolderFailure(
            error=error,
            since=self.failure.since if self.failure else self.listed_at,
            files=[
                FailedFile(
                    **file.model_dump(include={"name", "drive_path", "drive_id", "uploader"}),
                    link=file_link(file.drive_id),
                    error=cause,
                )
                for file, cause in failed[:MAX_NAMES]
            ],
            file_count=len(failed),
        )

    def forget_runs(self) -> None:
        """Drop what is known of the runs so far, once a batch has come or none is needed any more."""
        self.pending_since = self.behind_since = self.attempt = self.failure = None


class DepartedFolder(Model):
    """A committed folder that is no longer in PARENT_FOLDER. Its last batch stands."""

    name: str
    """Its name in Drive when it was last seen."""
    folder: str
    """Its stored name."""
    reason: LeavingReason
    noticed_at: datetime


class FeedPosition(Model):
    """How far Drive's changes feed has been read."""

    parent_id: str
    shared_drive_id: str | None = None
    """The shared drive whose feed it is, or None for the account's own feed."""
    token: str


class LooseFile(Model):
    """An item directly in PARENT_FOLDER, where nothing is taken from without LOOSE_FILES_FOLDER."""

    name: str
    drive_id: str
    link: str


class Memory(StateObject):
    """The object `state/monitor/memory.json`."""

    object_name = layout.MONITOR
    if_lost = "the monitor looks at every folder afresh"

    ticked_at: datetime | None = None
    ticking_since: datetime | None = None
    """Since when no two ticks have been more than `STEADY_GAP` apart."""
    is_scheduled: bool = False
    """Ticks have come by themselves, so it is a problem if they stop."""
    folders: dict[str, FolderRecord] = Field(default_factory=dict)
    """By Drive ID."""
    departed: dict[str, DepartedFolder] = Field(default_factory=dict)
    """By Drive ID."""
    feed: FeedPosition | None = None
    loose_files: list[LooseFile] = Field(default_factory=list)
    loose_count: int = 0

    def note_tick(self, time: datetime, *, is_deployed: bool) -> None:
        """Record a tick. A command counts as scheduled once it has run more steadily than a person would."""
        if not (self.ticking_since and self.ticked_at) or time - self.ticked_at > STEADY_GAP:
            self.ticking_since = time
        self.ticked_at = time
        self.is_scheduled |= is_deployed or time - self.ticking_since >= STEADY_TIME


def read_memory(pipeline: Bucket) -> Memory:
    """Read the memory, in the present format."""
    memory = Memory.read(pipeline)
    if memory.format_version == 1:
        _upgrade(memory)
    return memory


def _upgrade(memory: Memory) -> None:
    """Have each folder compared anew: version 1 did not count removals and renames as changes."""
    memory.format_version = FORMAT_VERSION
    for record in memory.folders.values():
        record.fingerprint = None
        if record.error:
            record.note_failure(record.error)


def write_memory(pipeline: Bucket, memory: Memory) -> None:
    """Write the memory. If another tick has written meanwhile, keep the newer record of each folder."""
    while True:
        with suppress(PreconditionError):
            return memory.write(pipeline)
        _merge(memory, read_memory(pipeline))


def _merge(ours: Memory, theirs: Memory) -> None:
    ours.generation = theirs.generation
    ours.is_scheduled |= theirs.is_scheduled
    for folder_id, record in theirs.folders.items():
        if folder_id not in ours.folders or record.listed_at > ours.folders[folder_id].listed_at:
            ours.folders[folder_id] = record
    ours.ticked_at = max(filter(None, [ours.ticked_at, theirs.ticked_at]), default=None)
