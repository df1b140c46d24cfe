"""What has been committed: markers, and the chain of manifests behind each."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from extractor.base.errors import NotFoundError
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import JSON, Bucket
from extractor.config.links import parse_reference
from extractor.config.patterns import name_key
from extractor.store import layout
from extractor.store.manifest import (
    FORMAT_VERSION,
    REPAIR,
    DamagedObjectError,
    Leaving,
    Manifest,
    require_known_format,
)

_GLOB_CHARACTERS = 100
READ_AHEAD = 16
"""How many manifests are read side by side, once a walk along a chain has gone back that far."""


@dataclass(frozen=True)
class Marker:
    """A folder's marker, which names its latest batch."""

    folder: str
    execution_id: str
    folder_id: str
    generation: int
    committed_at: datetime
    leaving: Leaving | None = None
    """Set if the folder has left the parent since this batch."""

    @classmethod
    def of(cls, stored: StoredObject) -> Self:
        require_known_format(stored.metadata.get("format_version", FORMAT_VERSION), stored.uri)
        return cls(
            layout.marked_folder(stored.name) or "",
            stored.metadata.get("execution_id", ""),
            stored.metadata.get("folder_id", ""),
            stored.generation,
            stored.created,
            Leaving.model_validate_json(stored.metadata["left"]) if "left" in stored.metadata else None,
        )

    @property
    def is_whole(self) -> bool:
        """Whether it has its metadata. A copy that was made by way of a local file has none."""
        return bool(self.execution_id and self.folder_id)


def read_marker(archive: Bucket, folder: str) -> Marker | None:
    stored = archive.stat(layout.marker(folder))
    return Marker.of(stored) if stored else None


def list_markers(archive: Bucket) -> list[Marker]:
    return [Marker.of(each) for each in archive.list(layout.STATUS) if layout.marked_folder(each.name)]


def find_marker(archive: Bucket, drive_name: str) -> Marker | None:
    """The marker of the folder that is stored under this name, in any letter case. One call."""
    folder = layout.folder_name(drive_name)
    alike = {
        name: stored
        for stored in archive.list(layout.STATUS, glob=layout.marker(_any_case(folder)))
        if (name := layout.marked_folder(stored.name)) and name_key(name) == name_key(folder)
    }
    stored = alike.get(folder) or next(iter(alike.values()), None)
    return Marker.of(stored) if stored else None


def _any_case(folder: str) -> str:
    """A glob for a folder's name in any letter case. It may match other names too.

    All but ASCII letters and digits becomes `*`, so that nothing in the name acts as a wildcard of its own.
    """
    start = unicodedata.normalize("NFC", folder)[:_GLOB_CHARACTERS]
    outline = re.sub(r"[^A-Za-z0-9]+", "*", start + "*")
    return re.sub(r"[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", outline)


def require_marker(archive: Bucket, target: str) -> Marker:
    """The marker for a stored name, a Drive ID or a link, found without Drive."""
    marker = find_marker(archive, target)
    if not marker and (reference := parse_reference(target)):
        binding = archive.stat(layout.binding(reference.id))
        marker = read_marker(archive, binding.metadata["folder"]) if binding else None
    if not marker:
        raise NotFoundError(
            "not_mirrored",
            f'No batch of "{target}" has been committed. Run `drive-extractor extract` on it first; '
            "if the folder was renamed since, give its earlier name or its ID.",
        )
    return marker


def batches_in_archive(archive: Bucket, folder: str, *, with_deleted: bool = False) -> Iterator[Manifest]:
    """The folder's successful manifests that can be read, in no order. They are found without its marker.

    `with_deleted` adds those that a versioned bucket keeps only as earlier versions.
    """
    prefix = layout.manifests(folder)
    listed = archive.list_versions(prefix) if with_deleted else archive.list(prefix, need_md5=False)
    for stored in (each for each in listed if each.metadata.get("status", "success") == "success"):
        with suppress(DamagedObjectError):
            manifest = Manifest.from_bytes(archive.download(stored), stored.uri)
            if manifest.status == "success" and not manifest.single_file:
                yield manifest


def newest(batches: Iterable[Manifest]) -> Manifest | None:
    return max(batches, key=lambda manifest: manifest.finished_at, default=None)


def stand_in_marker(archive: Bucket, folder: str) -> Marker | None:
    """Work out a folder's lost marker from its manifests. None if the archive has no file of the folder."""
    if manifest := newest(batches_in_archive(archive, folder)):
        return Marker(folder, manifest.execution_id, manifest.folder_id, 0, manifest.finished_at)
    if next(archive.list(layout.raw(folder), need_md5=False), None):
        raise DamagedObjectError(
            "missing_manifest",
            f"The folder {folder} has tables, but neither a marker nor a manifest. Run `drive-extractor "
            "repair` on it or, to give up its rows, delete its objects under reports/ and parsed/.",
        )
    return None


def write_marker(archive: Bucket, manifest: Manifest, replacing: Marker | None) -> Marker:
    """Commit a batch. Raises `PreconditionError` unless the marker is still the one in `replacing`.

    A batch that did not look at Drive leaves a departed folder departed.
    """
    metadata = {
        "execution_id": manifest.execution_id,
        "folder_id": manifest.folder_id,
        "format_version": str(FORMAT_VERSION),
    }
    if manifest.held_at and replacing and replacing.leaving:
        metadata["left"] = replacing.leaving.model_dump_json()
    generation = replacing.generation if replacing else 0
    return Marker.of(
        archive.write(layout.marker(manifest.folder), if_generation=generation, metadata=metadata)
    )


def note_leaving(archive: Bucket, marker: Marker, leaving: Leaving) -> None:
    """Record on its marker that a folder has left the parent.

    Only the metadata changes, so the bucket sends no notification of a new batch.
    """
    archive.patch(
        layout.marker(marker.folder), {"left": leaving.model_dump_json()}, if_generation=marker.generation
    )


def read_manifest(archive: Bucket, folder: str, execution_id: str, without: Collection[str] = ()) -> Manifest:
    """Read a manifest that must exist. The fields in `without` are left out, to save memory."""
    name = layout.manifest(folder, execution_id)
    if not (found := archive.read(name)):
        raise DamagedObjectError("missing_manifest", f"{archive.uri(name)} is missing. {REPAIR}")
    return Manifest.from_bytes(found.data, found.uri, without)


def batches_back(archive: Bucket, latest: Manifest, until: str | None) -> Iterator[Manifest]:
    """Yield `latest` and the batches before it, newest first, and stop short of the batch `until`."""
    manifest, reader = latest, _ChainReader(archive, latest.folder)
    while manifest.execution_id != until:
        yield manifest
        previous = manifest.previous_execution_id
        if previous is None or previous == until:
            return
        manifest = reader.read(previous)


class _ChainReader:
    """Reads a folder's manifests from the newest back. In a long walk it reads ahead, by their times."""

    def __init__(self, archive: Bucket, folder: str) -> None:
        self._archive, self._folder, self._count = archive, folder, 0
        self._ahead: dict[str, bytes] = {}

    def read(self, execution_id: str) -> Manifest:
        name = layout.manifest(self._folder, execution_id)
        self._count += 1
        if self._count > READ_AHEAD and name not in self._ahead and name in self._newest_first:
            start = self._newest_first.index(name)
            names = self._newest_first[start : start + READ_AHEAD]
            found = zip(names, in_parallel(self._archive.read, names), strict=True)
            self._ahead = {each: download.data for each, download in found if download}
        if name in self._ahead:
            return Manifest.from_bytes(self._ahead.pop(name), self._archive.uri(name))
        return read_manifest(self._archive, self._folder, execution_id)

    @cached_property
    def _newest_first(self) -> list[str]:
        listed = self._archive.list(layout.manifests(self._folder), need_md5=False)
        batches = (each for each in listed if each.metadata.get("status", "success") == "success")
        return [each.name for each in sorted(batches, key=lambda each: each.created, reverse=True)]


def write_manifest(archive: Bucket, manifest: Manifest) -> str:
    """Write a manifest and return its URI. Raises `PreconditionError` if it exists, as none is replaced."""
    name = layout.manifest(manifest.folder, manifest.execution_id)
    metadata = {"status": manifest.status}  # So that a search for batches need not download the other runs.
    return archive.write(name, manifest.to_bytes(), if_generation=0, content_type=JSON, metadata=metadata).uri
