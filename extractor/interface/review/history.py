"""A file's versions and the decisions about it, from the archive."""

from dataclasses import dataclass, replace
from datetime import datetime

from extractor.base.errors import NotFoundError
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.interface.review.files import FileVersion, KnownFile
from extractor.publish.files import file_of
from extractor.status.manifests import MANIFESTS_AT_ONCE
from extractor.store import layout
from extractor.store.decisions import Decision, list_decisions, read_decisions
from extractor.store.files import MirroredFile
from extractor.store.manifest import Manifest


@dataclass(frozen=True)
class ArchivedVersion:
    file: MirroredFile
    taken_at: datetime


@dataclass(frozen=True)
class FileHistory:
    """A file's versions and the decisions about it, each with the newest first."""

    versions: list[ArchivedVersion]
    decisions: list[Decision]

    def version(self, folder: str, md5: str) -> FileVersion:
        for each in self.versions:
            if each.file.md5 == md5:
                return FileVersion(folder, replace(each.file, is_removed=False))
        raise NotFoundError("no_such_version", "The archive has no such version of this file.")


def history_of(cloud: Cloud, known: KnownFile) -> FileHistory:
    """Read a file's history. It includes the versions of the files that had its path before it."""
    archive, file = cloud.archive, known.file

    def versions_in(stored: StoredObject) -> list[ArchivedVersion]:
        if stored.metadata.get("status", "success") != "success":
            return []
        manifest = Manifest.from_bytes(archive.download(stored), stored.uri)
        arrived = (file_of(entry) for entry in manifest.files if entry.arrived)
        own = (it for it in arrived if it.drive_id == file.drive_id or it.drive_path == file.drive_path)
        return [ArchivedVersion(it, manifest.finished_at) for it in own if manifest.status == "success"]

    manifests = archive.list(layout.manifests(known.folder), need_md5=False)
    versions = [each for some in in_parallel(versions_in, manifests, MANIFESTS_AT_ONCE) for each in some]
    decisions = read_decisions(archive, list_decisions(archive, file.drive_id))
    return FileHistory(sorted(versions, key=lambda each: each.taken_at, reverse=True), decisions[::-1])
