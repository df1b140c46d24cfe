"""The record of one run. A manifest that a marker has named is a batch, and lists all the live files.

A file that has left is listed once more, by the batch that removes it. Formats 1 and 2 repeated it for ever.
"""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from extractor.base.errors import ExtractorError
from extractor.base.models import Failure, Model, RunStatus
from extractor.store.files import MirroredFile

FORMAT_VERSION = 3
"""What this release writes. It reads every earlier version too."""
LAST_FORMAT_TO_REPEAT_REMOVALS = 2

REPAIR = "Run `drive-extractor repair` on its folder."

FileStatus = Literal["new", "replaced", "unchanged", "removed", "pending", "failed"]
LeavingReason = Literal["trashed", "moved", "deleted_or_unshared", "loose_files_off"]
"""`deleted_or_unshared` is Drive's 404, which it also gives for a folder that was moved out of sight."""


class DamagedObjectError(ExtractorError):
    """A stored object is unreadable or missing, and someone must restore or delete it."""

    is_permanent = True


class Versioned(Model):
    """Base of what is stored in a bucket for a later run, which may be of another release."""

    if_damaged: ClassVar[tuple[str, str]] = "damaged_report", "Delete it and process the folder again."
    """An error code, and what to do."""

    format_version: int = FORMAT_VERSION

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @classmethod
    def from_bytes(cls, data: bytes, uri: str, without: Collection[str] = ()) -> Self:
        """Read a stored object. Fields named in `without` are dropped at any depth, which saves memory."""

        def kept(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {name: value for name, value in pairs if name not in without}

        try:
            fields = json.loads(data, object_pairs_hook=kept if without else None)
            require_known_format(fields["format_version"], uri)
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            raise cls.damaged(uri) from None

    @classmethod
    def damaged(cls, uri: str) -> DamagedObjectError:
        """The error for an object of this kind that cannot be read."""
        code, advice = cls.if_damaged
        return DamagedObjectError(code, f"{uri} is damaged. {advice}")


class Leaving(Model):
    """Records that a child folder has left the parent folder."""

    reason: LeavingReason
    noticed_at: datetime
    last_seen: datetime | None = None
    """When the monitor last found it to hold the files of its last batch."""


@dataclass(frozen=True, slots=True)
class LeftBehind:
    """The folder that a file left the parent with, before another folder took over its name."""

    folder_id: str
    last_held: datetime
    """When that folder was last seen to hold its files."""
    was_trashed: bool = False
    """It was seen in the trash. Only then can an upload replace one of its files."""


class ManifestEntry(Model):
    """A data file in a manifest. The fields are described in docs/buckets.md."""

    name: str
    """What the file is called in Drive as of this batch, or was last called if it has left."""
    path: str
    """Below `raw/<folder>/`. It stays the same when the file is renamed or moved."""
    drive_path: str
    """Drive's own names from the child folder down, as of this batch."""
    moved_from: str | None = None
    """The last batch's `drive_path`, if the file has been renamed or moved since."""
    drive_id: str
    mime_type: str
    export_mime_type: str | None = None
    size: int | None
    md5: str | None
    version: str
    created_time: datetime
    modified_time: datetime
    uploader: str | None = None
    """Who last changed the file in Drive, as "Name <email>" or as much of that as Drive tells."""
    status: FileStatus
    """`removed` means that the file has left the folder. One that a filter passes over is `unchanged`."""
    left_behind: LeftBehind | None = Field(None, exclude_if=lambda value: value is None)
    """Set if it stays live although the folder was made again without it."""
    archival_uri: str | None = None
    archival_generation: int | None = None
    pipeline_uri: str | None = None
    pipeline_generation: int | None = None
    superseded_uri: str | None = None
    """Where the bytes that this batch replaced are kept."""
    drive_metadata: dict[str, Any] = Field(default_factory=dict)
    error: Failure | None = None

    def model_post_init(self, _context: Any) -> None:
        """Forget which fields were given. Nothing asks, and that set is over half of an entry's memory."""
        self.model_fields_set.clear()

    @classmethod
    def of(cls, file: MirroredFile) -> Self:
        """The entry for a file that only the catalog tells of. It lacks Drive's version and the two URIs."""
        return cls(
            **{field: value for field, value in asdict(file).items() if field in cls.model_fields},
            name=file.drive_path.rpartition("/")[2],
            version="",
            status="removed" if file.is_removed else "unchanged",
            left_behind=LeftBehind("", file.left_behind_at) if file.left_behind_at else None,
        )

    @property
    def is_in_folder(self) -> bool:
        """Whether the folder that made the batch held the file."""
        return self.status != "removed" and not self.left_behind

    @property
    def arrived(self) -> bool:
        """Whether these bytes came with this batch."""
        return self.status in ("new", "replaced")


class SkippedEntry(Model):
    name: str
    drive_path: str
    drive_id: str
    reason: str


class SubfolderEntry(Model):
    name: str
    drive_path: str
    drive_id: str


class WatchMatch(Model):
    """A watch, and the files that arrived in this batch and match it."""

    process: str
    topic: str | None
    paths: list[str]


class ErasedVersion(Model):
    """A version of a file that earlier manifests list, and whose bytes `erase` has destroyed."""

    path: str
    archival_generation: int
    md5: str | None


@dataclass(frozen=True, slots=True)
class Departure:
    """How a file left a folder. With it, the tables tell which of several folders held the file last."""

    last_held: datetime
    """When the last batch that held it ended."""
    is_trashed: bool
    """It was trashed, became clutter, or can no longer be seen."""
    is_moved_out: bool = False
    """It was seen outside the parent folder."""
    is_replaced: bool = False
    """It went with its folder, and was sent again to the next folder of that name. No rule keeps its rows."""

    @property
    def is_final(self) -> bool:
        """Whether no child folder holds the file any more."""
        return self.is_trashed or self.is_moved_out


class Manifest(Versioned):
    if_damaged = "damaged_manifest", REPAIR

    execution_id: str
    previous_execution_id: str | None = None
    folder: str
    folder_id: str
    shared_drive_id: str | None = None
    """The shared drive that the folder is in, or None in My Drive."""
    single_file: bool = False
    """Whether the run was asked for one `file`. No marker follows such a run."""
    status: RunStatus
    started_at: datetime
    finished_at: datetime
    held_at: datetime | None = Field(None, exclude_if=lambda value: value is None)
    """Only for a batch that did not look at the folder, as an erasure's: when the last one that did ended."""
    returned_from: Leaving | None = Field(None, exclude_if=lambda value: value is None)
    """Only for the first batch after the folder has been out of the parent."""
    error: Failure | None = None
    files: list[ManifestEntry] = Field(default_factory=list)
    skipped: list[SkippedEntry] = Field(default_factory=list)
    subfolders: list[SubfolderEntry] = Field(default_factory=list)
    watches: list[WatchMatch] = Field(default_factory=list)
    departures: dict[str, Departure] = Field(default_factory=dict)
    """By Drive ID, the files that have left since the last batch, even if another has taken their path."""
    erased: list[ErasedVersion] = Field(default_factory=list)
    """All that has ever been erased from the folder, so that the latest manifest alone tells."""

    @property
    def repeats_removals(self) -> bool:
        """Whether it lists the removed files and the departures of all earlier batches too."""
        return self.format_version <= LAST_FORMAT_TO_REPEAT_REMOVALS

    @property
    def last_held(self) -> datetime:
        """When the folder was last seen to hold its live files."""
        return self.held_at or self.finished_at


def require_known_format(version: object, uri: str) -> None:
    """Refuse an object that a later release has written."""
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ExtractorError(
            "unknown_format",
            f"{uri} has format version {version}, and this release reads up to version {FORMAT_VERSION}. "
            "Upgrade drive-extractor.",
        )
