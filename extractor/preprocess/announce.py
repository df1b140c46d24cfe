"""Tells each watch of the new files that match it. A crash may repeat a message, and never loses one."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from extractor.base.errors import PreconditionError, ServiceError
from extractor.base.logs import log
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.store import layout
from extractor.store.commits import Marker, read_manifest, read_marker
from extractor.store.manifest import Manifest, WatchMatch

MESSAGE_FORMAT_VERSION = 1
FILES_PER_MESSAGE = 2000  # Within Pub/Sub's 10 MB, even with the longest names.
_FILE_FIELDS = {"name", "path", "drive_id", "size", "md5", "created_time", "modified_time", "status"}


def unannounced(cloud: Cloud, markers: Iterable[Marker]) -> list[str]:
    """The folders whose watches may not have been told of their latest batch, from one listing."""
    listed = cloud.pipeline.list(layout.STATUS, glob=layout.announced_marker("*"), need_md5=False)
    told = {stored.metadata.get("execution_id") for stored in listed}
    return [marker.folder for marker in markers if marker.execution_id not in told]


def announce(cloud: Cloud, folder: str) -> None:
    """Tell the watches of each of the folder's batches that they have not heard of, oldest first."""
    # This is read before the marker, so that it never names a later batch.
    announced = cloud.pipeline.stat(layout.announced_marker(folder))
    last_id = announced.metadata.get("execution_id") if announced else None
    marker = read_marker(cloud.archive, folder)
    if marker is None or marker.execution_id == last_id:
        return
    latest = read_manifest(cloud.archive, folder, marker.execution_id)
    failures = []
    for manifest in _batches_since(cloud, latest, last_id):
        for watch in manifest.watches:
            try:
                _tell(cloud, manifest, watch)
            except ServiceError as error:  # One broken topic must not silence the others.
                failures.append(error)
    if failures:
        raise failures[0]
    with suppress(PreconditionError):  # Another delivery has moved it on.
        cloud.pipeline.write(
            layout.announced_marker(latest.folder),
            if_generation=generation_of(announced),
            metadata={"execution_id": latest.execution_id},
        )


def _batches_since(cloud: Cloud, latest: Manifest, last_id: str | None) -> list[Manifest]:
    """Those with a match, oldest first."""
    found, manifest = [], latest
    while True:
        if manifest.watches:
            found.append(manifest)
        if not manifest.previous_execution_id or manifest.previous_execution_id == last_id:
            return found[::-1]
        manifest = read_manifest(cloud.archive, latest.folder, manifest.previous_execution_id)


def _tell(cloud: Cloud, manifest: Manifest, watch: WatchMatch) -> None:
    if watch.topic:
        attributes = {"process": watch.process, "batch_id": manifest.execution_id}
        cloud.pubsub.publish(watch.topic, _messages(cloud, manifest, watch), attributes)
    fields = {"process": watch.process, "batch_id": manifest.execution_id, "topic": watch.topic}
    log.info("%d new file(s) for %s", len(watch.paths), watch.process, extra={"fields": fields})


def _messages(cloud: Cloud, manifest: Manifest, watch: WatchMatch) -> list[dict[str, Any]]:
    paths = set(watch.paths)
    files = [
        file.model_dump(mode="json", include=_FILE_FIELDS) | {"uri": file.pipeline_uri}
        for file in manifest.files
        if file.path in paths
    ]
    starts = range(0, len(files), FILES_PER_MESSAGE)
    batch = {
        "format_version": MESSAGE_FORMAT_VERSION,
        "batch_id": manifest.execution_id,
        "process": watch.process,
        "source_drive": manifest.shared_drive_id or "my-drive",
        "folder": manifest.folder,
        "folder_id": manifest.folder_id,
        "manifest": cloud.archive.uri(layout.manifest(manifest.folder, manifest.execution_id)),
        "parts": len(starts),
    }
    return [
        batch | {"part": part, "files": files[start : start + FILES_PER_MESSAGE]}
        for part, start in enumerate(starts, 1)
    ]
