"""What the buckets know of files: each stored copy, and each mention in a manifest or an audit record.

Every copy carries its file's Drive ID as metadata, so listings find it wherever the file has been.
"""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from extractor.base.logs import log
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.publish.files import file_of
from extractor.store import layout
from extractor.store.erasures import Erasure, read_erasures
from extractor.store.manifest import DamagedObjectError, Manifest

MANIFESTS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class StoredCopy:
    """One version of an object that holds a file's own bytes, or the address of an upload of them."""

    stored: StoredObject
    folder: str
    path: str
    """Below `raw/<folder>/`. For a staged copy it is the hash in the object's name."""
    drive_id: str
    """Empty if someone has written the object by hand."""
    upload_address: str | None = None


@dataclass(frozen=True, slots=True, order=True)
class Trace:
    """Evidence that a folder has stored a file at some path."""

    folder: str
    path: str
    drive_id: str
    names: tuple[str, ...] = ()
    """Its path in Drive and then, for an export, the same with the format's extension."""
    md5: str = ""
    size: int = 0
    archival_generation: int = 0
    """0 unless a successful run has recorded this version."""
    modified: str = ""
    """When Drive says that this version was last changed, in UTC and to the minute."""


@dataclass(frozen=True, slots=True)
class Stay:
    """The batches in which a folder has held a file."""

    folder: str
    first_held: datetime
    last_held: datetime
    last_names: tuple[str, ...]
    """What the last of them calls it, as in `Trace.names`."""


class Holdings:
    """The copies and audit records that `list_copies` last found, and the manifests that have been read."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._manifests_read: set[str] = set()
        self._in_manifests: dict[str, set[Trace]] = defaultdict(set)
        self._stays: dict[str, dict[str, Stay]] = defaultdict(dict)
        """By Drive ID and folder."""
        self._lock = threading.Lock()
        self.copies: list[StoredCopy] = []
        self.erasures: list[Erasure] = []

    def list_copies(self) -> None:
        """List the copies in all folders afresh."""
        archive, pipeline = self._cloud.archive, self._cloud.pipeline
        versions = [
            archive.list_versions(layout.RAW),
            archive.list_versions(layout.SUPERSEDED),
            pipeline.list_versions(layout.RAW),
            pipeline.list_versions(layout.STAGED),
        ]
        listings = in_parallel(list, versions)
        uploads = in_parallel(self._upload, pipeline.list_versions(layout.SESSIONS))
        self.copies = [
            StoredCopy(stored, *_place_of(stored.name), stored.metadata.get("drive_id", ""))
            for listing in listings
            for stored in listing
        ] + [*filter(None, uploads)]
        self.erasures = read_erasures(archive)

    def folders_with(self, drive_ids: set[str]) -> set[str]:
        """The folders that hold a copy of one of these files, or that an erasure has found one in."""
        erased = (file for erasure in self.erasures for file in erasure.files)
        return {copy.folder for copy in self.copies if copy.drive_id in drive_ids} | {
            file.folder for file in erased if file.drive_id in drive_ids
        }

    def traces(self, folder: str) -> set[Trace]:
        """Find every file that the folder has stored, in its manifests, its copies and earlier erasures.

        Each manifest is read only once, however often this is called.
        """
        listed = self._cloud.archive.list(layout.manifests(folder), need_md5=False)
        unread = [stored for stored in listed if stored.name not in self._manifests_read]
        in_parallel(lambda stored: self._read_manifest(folder, stored), unread, MANIFESTS_AT_ONCE)
        traces = self._in_manifests[folder] | {
            Trace(folder, file.path, file.drive_id)
            for erasure in self.erasures
            for file in erasure.files
            if file.folder == folder
        }
        copies = [copy for copy in self.copies if copy.folder == folder and copy.drive_id]
        by_hash = {layout.digest(path): path for path in {t.path for t in traces} | {c.path for c in copies}}
        for copy in copies:
            trace = Trace(folder, by_hash.get(copy.path, copy.path), copy.drive_id)
            if not copy.upload_address:
                trace = replace(trace, md5=copy.stored.md5 or "", size=copy.stored.size)
            traces.add(trace)
        return traces

    def stays(self, drive_id: str) -> dict[str, Stay]:
        """The file's stay in each of the folders whose `traces` have been found."""
        return self._stays[drive_id]

    def last_stay(self, drive_id: str) -> Stay | None:
        """Where, among those folders, a batch last held the file. None if none has."""
        return max(self.stays(drive_id).values(), key=lambda stay: stay.last_held, default=None)

    def _note_stays(self, folder: str, manifest: Manifest) -> None:
        time = manifest.last_held
        with self._lock:
            for entry in (entry for entry in manifest.files if entry.is_in_folder):
                names = entry.drive_path, file_of(entry).drive_path
                stay = self._stays[entry.drive_id].get(folder) or Stay(folder, time, time, names)
                if time > stay.last_held:
                    stay = replace(stay, last_held=time, last_names=names)
                self._stays[entry.drive_id][folder] = replace(stay, first_held=min(time, stay.first_held))

    def _read_manifest(self, folder: str, stored: StoredObject) -> None:
        try:
            manifest = Manifest.from_bytes(self._cloud.archive.download(stored), stored.uri)
        except DamagedObjectError:
            log.warning("%s is damaged, so the names in it are not searched.", stored.uri)
        else:
            if manifest.status == "success" and not manifest.single_file:
                self._note_stays(folder, manifest)
            self._in_manifests[folder].update(
                [
                    Trace(
                        folder,
                        entry.path,
                        entry.drive_id,
                        (entry.drive_path, file_of(entry).drive_path),
                        entry.md5 or "",
                        entry.size or 0,
                        (entry.archival_generation or 0) if manifest.status == "success" else 0,
                        f"{entry.modified_time.astimezone(UTC):%Y-%m-%d %H:%M}",
                    )
                    for entry in manifest.files
                ]
            )
        self._manifests_read.add(stored.name)

    def _upload(self, stored: StoredObject) -> StoredCopy | None:
        """The unfinished upload that a session object stands for. Other objects there hold no content."""
        is_upload = "/" in stored.name.removeprefix(layout.SESSIONS) and "kind" not in stored.metadata
        if not is_upload or stored.is_noncurrent:
            return None
        if not (found := self._cloud.pipeline.read(stored.name)):
            return None
        session = json.loads(found.data)
        drive_id, _, _, target, _ = session["key"]
        return StoredCopy(stored, *_place_of(target), drive_id, session["address"])


def _place_of(name: str) -> tuple[str, str]:
    """The folder and the path in the name of an object under `raw/`, `superseded/` or `state/staged/`."""
    prefix = next(each for each in (layout.RAW, layout.SUPERSEDED, layout.STAGED) if name.startswith(each))
    folder, _, path = name.removeprefix(prefix).partition("/")
    return folder, path.partition("/")[2] if prefix == layout.SUPERSEDED else path
