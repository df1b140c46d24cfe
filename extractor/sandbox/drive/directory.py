"""Keeps Drive's parent folder equal to a local directory."""

import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from extractor.sandbox.drive.formats import workbook_exports
from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.tree import SandboxDrive, make_id

SHEET_SUFFIX = ".gsheet.xlsx"
# A directory with more entries than this is read once a second, instead of on every request.
_SMALL_DIRECTORY = 200


@dataclass(frozen=True)
class _Entry:
    kind: str
    inode: int
    size: int
    modified_ns: int


class DirectoryFollower:
    def __init__(self, drive: SandboxDrive, directory: Path) -> None:
        self._drive, self._directory = drive, directory
        self._known: dict[Path, tuple[_Entry, Item]] = {}
        self._used_ids: set[str] = set()
        self._read_at = 0.0
        self._lock = threading.Lock()

    def refresh(self) -> None:
        """Read the directory, and add, change, move and delete Drive's items to match it."""
        with self._lock:
            if len(self._known) <= _SMALL_DIRECTORY or time.monotonic() - self._read_at > 1:
                self._follow(dict(_walk(self._directory)))
                self._read_at = time.monotonic()

    def _follow(self, entries: dict[Path, _Entry]) -> None:
        origins = self._earlier_paths(entries)
        known: dict[Path, tuple[_Entry, Item]] = {}
        for path, entry in entries.items():
            folder = known[path.parent][1] if path.parent in known else self._drive.parent
            with suppress(FileNotFoundError, PermissionError):
                if path in origins:
                    known[path] = entry, self._update(path, entry, folder, *self._known[origins[path]])
                else:
                    known[path] = entry, self._add(path, entry, folder)
        kept = {item for _, item in known.values()}
        for _, item in self._known.values():
            if item not in kept:
                self._drive.delete(item)
        self._known = known

    def _earlier_paths(self, entries: dict[Path, _Entry]) -> dict[Path, Path]:
        """The path that each entry had at the last reading, unless it is new.

        A path that stays is the same item even with another inode, because editors save by replacing the
        file.
        """
        origins = {path: path for path, (old, _) in self._known.items() if path in entries}
        origins = {path: path for path in origins if entries[path].kind == self._known[path][0].kind}
        vacated = {old.inode: path for path, (old, _) in self._known.items() if path not in origins}
        for path, entry in entries.items():
            origin = None if path in origins else vacated.pop(entry.inode, None)
            if origin and self._was_moved(origin, path, entries):
                origins[path] = origin
        return origins

    def _was_moved(self, origin: Path, path: Path, entries: dict[Path, _Entry]) -> bool:
        """Whether an entry with a known inode is the same one, since inodes are reused.

        It must be unchanged, or be a folder that still holds something that it held.
        """
        old, item = self._known[origin]
        return old == entries[path] or any(path / child.name in entries for child in item.children.values())

    def _add(self, path: Path, entry: _Entry, folder: Item) -> Item:
        item_id = make_id(f"/{path.relative_to(self._directory)}")
        while item_id in self._used_ids:
            item_id = make_id(item_id)
        self._used_ids.add(item_id)
        name, attrs = _name(path, entry), {"id": item_id, "modified_time": _modified(entry)}
        if entry.kind == "folder":
            return self._drive.add_folder(name, folder, **attrs)
        if entry.kind == "unreadable folder":
            return self._drive.add_folder(name, folder, can_list_children=False, **attrs)
        attrs["created_time"] = _modified(entry)  # Files that are found together keep their own order.
        if entry.kind == "unreadable file":
            return self._drive.add_file(folder, name, b"", None, can_download=False, **attrs)
        if entry.kind == "sheet":
            return self._drive.add_native(
                folder, name, "spreadsheet", workbook_exports(path.read_bytes()), **attrs
            )
        return self._drive.add_file(folder, name, path, None, **attrs)

    def _update(self, path: Path, entry: _Entry, folder: Item, old: _Entry, item: Item) -> Item:
        if (item.name, item.parent) != (_name(path, entry), folder):
            self._drive.update(item, name=_name(path, entry), parent=folder)
        if item.content:
            item.content.source = path
        if entry != old and entry.kind == "file":
            self._drive.update(item, content=path, modified_time=_modified(entry))
        if entry != old and entry.kind == "sheet":
            self._drive.update(
                item, exports=workbook_exports(path.read_bytes()), modified_time=_modified(entry)
            )
        return item


def _walk(directory: Path) -> Iterator[tuple[Path, _Entry]]:
    """Parents before their children. Links are left out, so that nothing outside is served."""
    with suppress(FileNotFoundError, PermissionError), os.scandir(directory) as found:
        for each in found:
            with suppress(FileNotFoundError):
                path, status = Path(each.path), each.stat(follow_symlinks=False)
                if kind := _kind(path, status.st_mode):
                    yield path, _Entry(kind, status.st_ino, status.st_size, status.st_mtime_ns)
                if kind == "folder":
                    yield from _walk(path)


def _kind(path: Path, mode: int) -> str | None:
    if stat.S_ISDIR(mode):
        return "folder" if os.access(path, os.R_OK | os.X_OK) else "unreadable folder"
    if not stat.S_ISREG(mode):
        return None
    if not os.access(path, os.R_OK):
        return "unreadable file"
    return "sheet" if path.name.endswith(SHEET_SUFFIX) else "file"


def _name(path: Path, entry: _Entry) -> str:
    name = os.fsencode(path.name).decode(errors="replace")
    return name.removesuffix(SHEET_SUFFIX) if entry.kind == "sheet" else name


def _modified(entry: _Entry) -> datetime:
    return datetime.fromtimestamp(entry.modified_ns / 1e9, UTC)
