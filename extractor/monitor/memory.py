"""What the monitor knows between ticks. Losing it costs one pass over every folder, and nothing else."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from extractor.base.errors import PreconditionError
from extractor.base.logs import log
from extractor.base.models import Failure, Model
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.manifest import FORMAT_VERSION, DamagedObjectError, Versioned

State = Literal["waiting", "settling", "queued", "running", "failed", "mirrored"]

MAX_NAMES = 20
FIRST_PAUSE = timedelta(minutes=5)
LONGEST_PAUSE = timedelta(hours=6)


class Attempt(Model):
    """The latest run that the monitor started for a folder, until a batch comes of it."""

    fingerprint: str | None
    started_at: datetime | None = None
    """Of the latest run that the monitor made itself."""
    failures: int = 0
    heard_at: datetime | None = None
    """The last sign of life. None once the run is over."""
    last_manifest: str | None = None
    """The newest manifest that has been taken into account."""
    error: Failure | None = None
    retry_at: datetime | None = None

    def fail(self, error: Failure, now: datetime) -> None:
        pause = min(FIRST_PAUSE * 2 ** min(self.failures, 10), LONGEST_PAUSE)
        self.failures += 1
        self.heard_at, self.error, self.retry_at = None, error, now + pause


class FolderRecord(Model):
    name: str
    """In Drive."""
    folder: str | None = None
    """In the buckets. None until that has been worked out."""
    state: State = "waiting"
    note: str | None = None
    error: Failure | None = None
    due_at: datetime | None = None
    """When a run starts if nothing changes."""

    listed_at: datetime
    directories: int = 1
    fingerprint: str | None = None
    quiet_since: datetime
    batch: str | None = None
    changes: int = 0
    """How many files of the listing with that fingerprint are not in that batch, or the reverse."""
    changed_paths: list[str] = Field(default_factory=list)
    recheck_at: datetime | None = None
    """When to count the changes again even if the listing is the same, since it does not show every file."""
    pending_since: datetime | None = None
    attempt: Attempt | None = None

    def become(
        self,
        state: State,
        note: str | None = None,
        error: Failure | None = None,
        due_at: datetime | None = None,
    ) -> None:
        self.state, self.note, self.error, self.due_at = state, note, error, due_at


class LooseFile(Model):
    """An item directly in PARENT_FOLDER, where nothing is taken from."""

    name: str
    drive_id: str
    link: str


class Memory(Versioned):
    ticked_at: datetime | None = None
    folders: dict[str, FolderRecord] = Field(default_factory=dict)
    """By Drive ID."""
    loose_files: list[LooseFile] = Field(default_factory=list)
    loose_count: int = 0
    generation: int = Field(0, exclude=True)


def recall(pipeline: Bucket) -> Memory:
    if not (found := pipeline.read(layout.MONITOR)):
        return Memory()
    try:
        memory = Memory.from_bytes(found.data, found.uri)
    except DamagedObjectError:
        log.warning("%s is damaged, so the monitor looks at every folder afresh.", found.uri)
        memory = Memory()
    memory.generation = found.generation
    if memory.format_version == 1:
        _upgrade(memory)
    return memory


def _upgrade(memory: Memory) -> None:
    """Have each folder compared anew: version 1 did not count removals and renames as changes."""
    memory.format_version = FORMAT_VERSION
    for record in memory.folders.values():
        record.fingerprint = None


def remember(pipeline: Bucket, memory: Memory) -> None:
    """Where another tick has written meanwhile, the later look at each folder stands."""
    while True:
        data = memory.model_dump_json(exclude_none=True).encode()
        with suppress(PreconditionError):
            memory.generation = pipeline.write(
                layout.MONITOR, data, if_generation=memory.generation, content_type=JSON
            ).generation
            return
        _merge(memory, recall(pipeline))


def _merge(ours: Memory, theirs: Memory) -> None:
    ours.generation = theirs.generation
    for folder_id, record in theirs.folders.items():
        if folder_id not in ours.folders or record.listed_at > ours.folders[folder_id].listed_at:
            ours.folders[folder_id] = record
    ours.ticked_at = max(filter(None, [ours.ticked_at, theirs.ticked_at]), default=None)
