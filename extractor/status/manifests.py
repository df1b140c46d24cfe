"""A folder's batches and files, from its manifests."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.status.problems import Cause
from extractor.store import layout
from extractor.store.commits import read_manifest
from extractor.store.manifest import DamagedObjectError, FileStatus, Manifest, ManifestEntry, WatchMatch

MANIFESTS_AT_ONCE = 16
RECENT_BATCHES = 10
RECENT_ENTRIES = 5000
"""About how many file entries are read for the recent batches, so a big folder gets fewer batches."""


class BatchFile(Model):
    """A file as `batches` shows it."""

    path: str
    name: str
    drive_path: str
    drive_id: str
    size: int | None
    md5: str | None
    created_time: datetime
    modified_time: datetime
    uploader: str | None
    status: FileStatus

    @classmethod
    def of(cls, entry: ManifestEntry) -> Self:
        return cls.model_validate(entry, from_attributes=True)


class ParsedFile(BatchFile):
    """A file, and what the table stage has made of it."""

    parse_status: (
        Literal["pending", "success", "passed_through", "not_counted", "failed", "ignored"] | None
    ) = None
    """What has become of its rows. None for a file that has left the folder and the tables."""
    parse_error: Failure | None = None
    causes: list[Cause] = Field(default_factory=list)
    """What holds it, what has been ignored, and the questions about it."""
    is_stale: bool = False
    datasets: dict[str, int] = Field(default_factory=dict)
    """How many rows it gives to each dataset."""
    rows: int = 0
    rows_rejected: int = 0
    notes: list[str] = Field(default_factory=list)


class Batch(Model):
    """A batch as `batches` shows it."""

    execution_id: str
    previous_execution_id: str | None
    committed_at: datetime
    manifest: str
    processes: list[WatchMatch]
    files: list[BatchFile]
    """The files that arrived with this batch."""

    @classmethod
    def of(cls, manifest: Manifest, archive: Bucket) -> Self:
        return cls(
            execution_id=manifest.execution_id,
            previous_execution_id=manifest.previous_execution_id,
            committed_at=manifest.finished_at,
            manifest=archive.uri(layout.manifest(manifest.folder, manifest.execution_id)),
            processes=manifest.watches,
            files=[BatchFile.of(each) for each in manifest.files if each.arrived],
        )


def recent_batches(archive: Bucket, last: Manifest) -> list[Batch]:
    """The latest batches, oldest first, at a cost that does not grow with their number."""
    count = min(RECENT_BATCHES, RECENT_ENTRIES // max(1, len(last.files)))
    return _chain(archive, last, {}, lambda length: length < count)


def all_batches(archive: Bucket, last: Manifest) -> list[Batch]:
    """Read all of a folder's batches, oldest first.

    Each manifest names only the one before, so all are fetched side by side and then put in order.
    """

    def read(stored: StoredObject) -> Batch | None:
        with suppress(DamagedObjectError):  # It matters only if the chain leads through it.
            return Batch.of(Manifest.from_bytes(archive.download(stored), stored.uri), archive)
        return None

    listed = archive.list(layout.manifests(last.folder)) if last.previous_execution_id else ()
    known = {each.execution_id: each for each in in_parallel(read, listed, MANIFESTS_AT_ONCE) if each}
    return _chain(archive, last, known, lambda length: True)


def _chain(
    archive: Bucket, last: Manifest, known: dict[str, Batch], wants_more: Callable[[int], bool]
) -> list[Batch]:
    """Follow the batches back from `last` while `wants_more`, and read those that are not `known`."""
    chain = [Batch.of(last, archive)]
    while (previous := chain[-1].previous_execution_id) and wants_more(len(chain)):
        chain.append(known.get(previous) or Batch.of(read_manifest(archive, last.folder, previous), archive))
    return chain[::-1]
