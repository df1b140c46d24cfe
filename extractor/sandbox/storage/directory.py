"""Shows each bucket as a directory, and keeps the buckets from one run to the next."""

import hashlib
import json
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from extractor.sandbox.calls import Json
from extractor.sandbox.content import Content
from extractor.sandbox.storage.buckets import Storage
from extractor.sandbox.storage.objects import SandboxObject

_ODD_NAMES = "%odd-names"
_NONCURRENT = ".noncurrent"


class BucketDirectory:
    """Writes each object to a file, and each change to a journal from which the next run loads them."""

    def __init__(self, storage: Storage, directory: Path, spool_directory: Path) -> None:
        self._directory, self._spool_directory = directory, spool_directory
        self._journal = directory / ".objects.jsonl"
        self._paths: dict[tuple[str, str], Path] = {}
        for bucket in storage.buckets:
            (directory / bucket).mkdir(exist_ok=True)
        self._load(storage)
        storage.observers.append(self._show)

    def _load(self, storage: Storage) -> None:
        """Restore the objects in the journal, but for those whose files someone has deleted since."""
        lines = self._journal.read_text().splitlines() if self._journal.exists() else []
        latest = {
            (entry["bucket"], entry["name"], entry.get("deleted") and entry["generation"]): entry
            for entry in map(json.loads, lines)
        }
        for (bucket, name, noncurrent), entry in latest.items():
            path = self._directory / entry["path"]
            if entry["action"] not in ("delete", "destroy") and path.is_file():
                if not noncurrent:
                    self._paths[bucket, name] = path
                storage.create_bucket(bucket)
                storage.restore(self._stored(entry, path))

    def _stored(self, entry: Json, path: Path) -> SandboxObject:
        content = Content(_link(path, self._spool_directory / uuid.uuid4().hex))
        created, updated = map(datetime.fromisoformat, entry["times"])
        deleted = datetime.fromisoformat(entry["deleted"]) if entry.get("deleted") else None
        identity = entry["bucket"], entry["name"], entry["generation"]
        return SandboxObject(
            *identity, content, entry["properties"], entry["metageneration"], created, updated, deleted
        )

    def _show(self, action: str, stored: SandboxObject) -> None:
        path = self._show_noncurrent(action, stored) if stored.deleted else self._show_live(action, stored)
        entry = {"action": action, "path": str(path.relative_to(self._directory))}
        names = ("bucket", "name", "generation", "metageneration", "properties", "deleted")
        record = {name: getattr(stored, name) for name in names} | {"times": [stored.created, stored.updated]}
        with self._journal.open("a") as journal:
            print(json.dumps(entry | record, default=str), file=journal)

    def _show_live(self, action: str, stored: SandboxObject) -> Path:
        key = stored.bucket, stored.name
        if action == "write":
            self._paths[key] = self._write(stored)
        path = self._paths[key]
        if action == "delete":
            self._remove(self._paths.pop(key), self._directory / stored.bucket)
        return path

    def _show_noncurrent(self, action: str, stored: SandboxObject) -> Path:
        path = self._directory / _NONCURRENT / stored.bucket / str(stored.generation)
        if action == "retire":
            _move(self._stage(stored.content), path)
        if action == "destroy":
            self._remove(path, self._directory)
        return path

    def _stage(self, content: Content) -> Path:
        staged = self._spool_directory / uuid.uuid4().hex
        if isinstance(content.source, bytes):
            staged.write_bytes(content.source)
        else:
            _link(content.source, staged)
        return staged

    def _write(self, stored: SandboxObject) -> Path:
        """Write an object's file under its own name or, if no file can have that, under `%odd-names`."""
        staged = self._stage(stored.content)
        root, segments = self._directory / stored.bucket, stored.name.split("/")
        path = self._paths.get((stored.bucket, stored.name))
        if path is None and not {"", ".", "..", _ODD_NAMES}.intersection(segments):
            # Fails for a name that is too long, holds NUL, or is both a file and a directory.
            with suppress(OSError, ValueError):
                return _move(staged, root.joinpath(*segments))
        digest = hashlib.sha256(stored.name.encode()).hexdigest()[:16]
        return _move(staged, path or root / _ODD_NAMES / f"{digest}-{quote(stored.name, safe='')[-200:]}")

    @staticmethod
    def _remove(path: Path, root: Path) -> None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            while (path := path.parent) != root:
                path.rmdir()


def _move(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return source.replace(target)


def _link(source: Path, target: Path) -> Path:
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
    return target
