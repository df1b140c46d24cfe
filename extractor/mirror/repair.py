"""Puts back a folder's marker, and each manifest of its batches that is missing or damaged.

A manifest is restored from the bucket's earlier versions if it can be, and otherwise rebuilt. Only a person
starts this, because a rebuilt manifest may lack a batch's removals, and a history may lose a version.
"""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from pydantic import Field

from extractor.base.errors import NotFoundError
from extractor.base.models import Model
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.cloud.storage import JSON, Bucket
from extractor.mirror.fence import fence
from extractor.mirror.lease import Lease
from extractor.mirror.lost_marker import versions_of
from extractor.mirror.rebuild import Rebuilder
from extractor.mirror.recall import recall_marker
from extractor.store import layout
from extractor.store.commits import Marker, read_manifest, read_marker, require_marker, write_marker
from extractor.store.manifest import DamagedObjectError, Manifest


class Repairs(Model):
    """The URIs of what has been put back as it was, and of the manifests that have been rebuilt."""

    folder: str
    restored: list[str] = Field(default_factory=list)
    rebuilt: list[str] = Field(default_factory=list)


def repair(cloud: Cloud, target: str) -> Repairs:
    """Make the folder's chain of batches whole, from its marker back. A whole one is left alone."""
    archive, found = cloud.archive, _find(cloud, target)
    folder, folder_id = found.folder, found.folder_id
    repairs, now = Repairs(folder=folder), datetime.now(UTC)
    holder = {"execution_id": str(uuid.uuid4()), "folder_id": folder_id, "started_at": now.isoformat()}
    seconds = cloud.settings.lease_seconds
    with Lease(cloud.pipeline, folder, holder, seconds, cloud.deadline, partial(fence, archive, folder)):
        stored = read_marker(archive, folder)
        marker = stored if stored and stored.is_whole else _recall(cloud, folder)
        _mend_chain(cloud, marker, repairs)
        # The marker comes last, as in any commit, so that its readers find the manifests.
        if not (stored and stored.is_whole):
            write_marker(archive, read_manifest(archive, folder, marker.execution_id), stored)
            repairs.restored.append(archive.uri(layout.marker(folder)))
    return repairs


def _find(cloud: Cloud, target: str) -> Marker:
    """The folder's marker, or else what it said. Without a marker, `target` must be the stored name."""
    try:
        return require_marker(cloud.archive, target)
    except NotFoundError:
        if recalled := recall_marker(cloud, layout.folder_name(target)):
            return recalled
        raise


def _recall(cloud: Cloud, folder: str) -> Marker:
    if marker := recall_marker(cloud, folder):
        return marker
    raise DamagedObjectError(
        "damaged_marker",
        f"{cloud.archive.uri(layout.marker(folder))} names no batch, and neither bucket has a trace of one. "
        "Delete it, and run `drive-extractor extract`.",
    )


def _mend_chain(cloud: Cloud, marker: Marker, repairs: Repairs) -> None:
    """Put back each manifest that cannot be read, from the marker's batch to the first."""
    archive, rebuilder = cloud.archive, Rebuilder(cloud, marker)
    execution_id: str | None = marker.execution_id
    later: dict[str, datetime] = {}
    while execution_id:
        try:
            manifest = read_manifest(archive, marker.folder, execution_id)
        except DamagedObjectError:
            name = layout.manifest(marker.folder, execution_id)
            restored = _earlier_version(archive, name)
            manifest = restored or rebuilder.rebuild(execution_id, later)
            damaged = generation_of(archive.stat(name))
            stored = archive.write(name, manifest.to_bytes(), if_generation=damaged, content_type=JSON)
            (repairs.restored if restored else repairs.rebuilt).append(stored.uri)
        later[execution_id] = manifest.started_at
        execution_id = manifest.previous_execution_id


def _earlier_version(archive: Bucket, name: str) -> Manifest | None:
    """The newest version of a manifest that a versioned bucket still keeps, and that can be read."""
    for stored in reversed(versions_of(archive, name)):
        with suppress(DamagedObjectError):
            return Manifest.from_bytes(archive.download(stored), stored.uri)
    return None
