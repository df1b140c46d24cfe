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
from extractor.mirror.rebuild import Rebuilder
from extractor.store import layout
from extractor.store.commits import (
    Marker,
    batches_in_archive,
    newest,
    read_manifest,
    read_marker,
    require_marker,
    write_marker,
)
from extractor.store.manifest import DamagedObjectError, Manifest


class Repairs(Model):
    """The URIs of what has been put back as it was, and of the manifests that have been rebuilt."""

    folder: str
    restored: list[str] = Field(default_factory=list)
    rebuilt: list[str] = Field(default_factory=list)


def repair(cloud: Cloud, target: str) -> Repairs:
    """Make the folder's chain of batches whole, from its marker back. A whole one is left alone."""
    archive = cloud.archive
    folder, folder_id = _find(archive, target)
    repairs, now = Repairs(folder=folder), datetime.now(UTC)
    holder = {"execution_id": str(uuid.uuid4()), "folder_id": folder_id, "started_at": now.isoformat()}
    seconds = cloud.settings.lease_seconds
    with Lease(cloud.pipeline, folder, holder, seconds, cloud.deadline, partial(fence, archive, folder)):
        marker = read_marker(archive, folder) or _restore_marker(archive, folder, repairs)
        rebuilder = Rebuilder(cloud, marker)
        execution_id: str | None = marker.execution_id
        later: dict[str, datetime] = {}
        while execution_id:
            try:
                manifest = read_manifest(archive, folder, execution_id)
            except DamagedObjectError:
                name = layout.manifest(folder, execution_id)
                restored = _earlier_version(archive, name)
                manifest = restored or rebuilder.rebuild(execution_id, later)
                damaged = generation_of(archive.stat(name))
                stored = archive.write(name, manifest.to_bytes(), if_generation=damaged, content_type=JSON)
                (repairs.restored if restored else repairs.rebuilt).append(stored.uri)
            later[execution_id] = manifest.started_at
            execution_id = manifest.previous_execution_id
    return repairs


def _find(archive: Bucket, target: str) -> tuple[str, str]:
    """The folder's stored name and its Drive ID. Without a marker, `target` must be that name."""
    try:
        marker = require_marker(archive, target)
    except NotFoundError:
        for manifest in batches_in_archive(archive, layout.folder_name(target)):
            return manifest.folder, manifest.folder_id
        raise
    return marker.folder, marker.folder_id


def _restore_marker(archive: Bucket, folder: str, repairs: Repairs) -> Marker:
    if manifest := newest(batches_in_archive(archive, folder)):
        write_marker(archive, manifest, None)
        repairs.restored.append(archive.uri(layout.marker(folder)))
    return require_marker(archive, folder)


def _earlier_version(archive: Bucket, name: str) -> Manifest | None:
    """The newest version of a manifest that a versioned bucket still keeps, and that can be read."""
    for stored in reversed([each for each in archive.list_versions(name) if each.name == name]):
        with suppress(DamagedObjectError):
            return Manifest.from_bytes(archive.download(stored), stored.uri)
    return None
