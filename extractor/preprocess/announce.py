"""Tells each watch of the new files that match it. A crash may repeat a message, and never loses one.

A folder's `.announced` names the last batch that was dealt with. A watch whose topic refuses a message gets a
backlog of its own in that object, so that the other watches go on and hear of nothing twice.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from extractor.base.errors import PreconditionError, ServiceError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.config.watches import Watch
from extractor.store import layout
from extractor.store.announcements import (
    Backlog,
    has_backlogs,
    list_announced,
    read_backlogs,
    write_announced,
)
from extractor.store.commits import Marker, batches_back, read_manifest, read_marker
from extractor.store.manifest import Manifest, WatchMatch

MESSAGE_FORMAT_VERSION = 1
FILES_PER_MESSAGE = 2000  # Within Pub/Sub's 10 MB, even with the longest names.
_FILE_FIELDS = {"name", "path", "drive_id", "size", "md5", "created_time", "modified_time", "status"}


def unannounced(cloud: Cloud, markers: Iterable[Marker]) -> list[str]:
    """The folders with a watch that may not have been told of every batch, from one listing."""
    done = (stored for stored in list_announced(cloud.pipeline) if not has_backlogs(stored))
    told = {stored.metadata.get("execution_id") for stored in done}
    return [marker.folder for marker in markers if marker.execution_id not in told]


def announce(cloud: Cloud, folder: str) -> None:
    """Tell each watch of the folder's batches that it has not heard of, oldest first.

    Raises if a topic refuses its message, but only once the others have had theirs.
    """
    # This is read before the marker, so that it never names a later batch.
    announced = cloud.pipeline.stat(layout.announced_marker(folder))
    last_id = announced.metadata.get("execution_id") if announced else None
    earlier = read_backlogs(cloud.pipeline, announced) if announced else []
    marker = read_marker(cloud.archive, folder)
    if marker is None or (marker.execution_id == last_id and not earlier):
        return
    announcer = _Announcer(cloud, folder)
    for backlog in earlier:
        announcer.work_off(backlog)
    if marker.execution_id != last_id:
        latest = read_manifest(cloud.archive, folder, marker.execution_id)
        matched = [manifest for manifest in batches_back(cloud.archive, latest, last_id) if manifest.watches]
        for manifest in reversed(matched):
            for process, topic in dict.fromkeys((watch.process, watch.topic) for watch in manifest.watches):
                announcer.tell(manifest, process, topic)
    backlogs = list(announcer.backlogs.values())
    if marker.execution_id != last_id or backlogs != earlier:
        with suppress(PreconditionError):  # Another delivery has moved it on.
            write_announced(cloud.pipeline, marker, backlogs, if_generation=generation_of(announced))
    if announcer.errors:
        raise announcer.errors[0]


class _Announcer:
    """Sends one folder's messages, and keeps those that cannot be sent. A watch is a process with a topic."""

    def __init__(self, cloud: Cloud, folder: str) -> None:
        self._cloud, self._folder = cloud, folder
        self.backlogs: dict[tuple[str, str | None], Backlog] = {}
        self.errors: list[ServiceError] = []

    def work_off(self, backlog: Backlog) -> None:
        """Send a watch the batches that it has missed, until one is refused again."""
        for position, batch_id in enumerate(backlog.batch_ids):
            manifest = read_manifest(self._cloud.archive, self._folder, batch_id)
            if failure := self._send(manifest, backlog.process, backlog.topic):
                rest = {"batch_ids": backlog.batch_ids[position:], "failure": failure}
                self.backlogs[backlog.process, backlog.topic] = backlog.model_copy(update=rest)
                return

    def tell(self, manifest: Manifest, process: str, topic: str | None) -> None:
        """Send a watch a new batch, or put that behind those which it is still waiting for."""
        if backlog := self.backlogs.get((process, topic)):
            backlog.batch_ids.append(manifest.execution_id)
        elif failure := self._send(manifest, process, topic):
            self.backlogs[process, topic] = Backlog(
                process=process,
                topic=topic,
                batch_ids=[manifest.execution_id],
                failure=failure,
                since=datetime.now(UTC),
            )

    def _send(self, manifest: Manifest, process: str, topic: str | None) -> Failure | None:
        """Publish to the manifest's topic or, if that refuses, to the one that has replaced it."""
        matches = [watch for watch in manifest.watches if (watch.process, watch.topic) == (process, topic)]
        refusals = []
        for each_topic in (topic, *_corrected_topic(self._cloud.settings.watch, process, topic)):
            try:
                for match in matches:
                    _publish(self._cloud, manifest, match, each_topic)
            except ServiceError as error:
                refusals.append(error)
            else:
                return None
        self.errors.append(refusals[-1])
        return Failure.of(refusals[-1])


def _corrected_topic(watches: Sequence[Watch], process: str, topic: str | None) -> set[str | None]:
    """The one topic that the settings now give a process, if that is another. It may be None for no topic."""
    topics = {watch.topic for watch in watches if watch.process == process}
    return topics - {topic} if len(topics) == 1 else set()


def _publish(cloud: Cloud, manifest: Manifest, watch: WatchMatch, topic: str | None) -> None:
    if topic:
        attributes = {"process": watch.process, "batch_id": manifest.execution_id}
        cloud.pubsub.publish(topic, _messages(cloud, manifest, watch), attributes)
    fields = {"process": watch.process, "batch_id": manifest.execution_id, "topic": topic}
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
