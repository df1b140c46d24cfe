"""A folder's batches and files, from its manifests."""

from datetime import datetime
from typing import Self

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.commits import Marker, read_manifest
from extractor.store.manifest import FileEntry, FileStatus, Manifest, WatchMatch

MANIFESTS_AT_ONCE = 16


class File(Model):
    path: str
    name: str
    drive_path: str
    drive_id: str
    size: int | None
    md5: str | None
    created_time: datetime
    modified_time: datetime
    status: FileStatus

    @classmethod
    def of(cls, entry: FileEntry) -> Self:
        return cls(**{field: getattr(entry, field) for field in cls.model_fields})


class Batch(Model):
    execution_id: str
    previous_execution_id: str | None
    committed_at: datetime
    manifest: str
    processes: list[WatchMatch]
    files: list[File]
    """Those that arrived with it."""

    @classmethod
    def of(cls, manifest: Manifest, archive: Bucket) -> Self:
        return cls(
            execution_id=manifest.execution_id,
            previous_execution_id=manifest.previous_execution_id,
            committed_at=manifest.finished_at,
            manifest=archive.uri(layout.manifest(manifest.folder, manifest.execution_id)),
            processes=manifest.watches,
            files=[File.of(each) for each in manifest.files if each.arrived],
        )


class History:
    def __init__(self, archive: Bucket, marker: Marker | None, objects: list[StoredObject]) -> None:
        """`objects` are the folder's manifests, those of failed runs too."""
        self.archive, self.marker, self.objects = archive, marker, objects
        self.committed = self._committed(marker) if marker else None
        self.last_run = self._last_run(marker.committed_at if marker else None)

    def batches(self) -> list[Batch]:
        """Oldest first. The chain is read side by side, since each manifest names only the one before."""
        if not self.committed:
            return []
        chain = [Batch.of(self.committed, self.archive)]
        known: dict[str, Batch] = {}
        if chain[0].previous_execution_id:
            others = [each for each in self.objects if each.uri != chain[0].manifest]
            read = in_parallel(
                lambda each: Batch.of(self._read(each), self.archive), others, MANIFESTS_AT_ONCE
            )
            known = {batch.execution_id: batch for batch in read}
        while previous := chain[-1].previous_execution_id:
            chain.append(
                known.get(previous)
                or Batch.of(read_manifest(self.archive, self.committed.folder, previous), self.archive)
            )
        return chain[::-1]

    def _committed(self, marker: Marker) -> Manifest:
        name = layout.manifest(marker.folder, marker.execution_id)
        stored = next((each for each in self.objects if each.name == name), None)
        return (
            self._read(stored) if stored else read_manifest(self.archive, marker.folder, marker.execution_id)
        )

    def _last_run(self, since: datetime | None) -> tuple[Manifest, StoredObject] | None:
        """The newest run since the commit that was given the whole folder."""
        later = [each for each in self.objects if not since or each.updated > since]
        for stored in sorted(later, key=lambda each: (each.updated, each.generation), reverse=True):
            if not (manifest := self._read(stored)).single_file:
                return manifest, stored
        return None

    def _read(self, stored: StoredObject) -> Manifest:
        return Manifest.from_bytes(self.archive.download(stored), stored.uri)
