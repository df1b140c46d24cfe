"""A listing set against the last commit: each file's path, and whether there is anything to commit."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from extractor.cloud.drive_items import DriveItem
from extractor.source.listing import Found, Listing
from extractor.store import layout
from extractor.store.manifest import FileEntry, Manifest


@dataclass(frozen=True, slots=True)
class PlannedFile:
    found: Found
    path: str
    status: Literal["new", "replaced", "unchanged"]
    committed: FileEntry | None = None
    """What the last batch has at this path."""

    @property
    def export_mime_type(self) -> str | None:
        """A committed path never moves, so neither does the format that its extension names."""
        same_file = self.committed and self.committed.drive_id == self.found.item.id
        return (
            self.committed.export_mime_type if self.committed and same_file else self.found.export_mime_type
        )


@dataclass(frozen=True)
class Plan:
    listing: Listing
    files: list[PlannedFile]
    carried: list[FileEntry]
    """Committed files that have left the folder (`removed`), or that the filters now pass over."""

    @property
    def changes(self) -> list[PlannedFile]:
        """There is something to commit exactly when this is not empty."""
        return [file for file in self.files if file.status != "unchanged"]

    def agrees_with(self, other: "Plan") -> bool:
        return self._outline() == other._outline()

    def _outline(self) -> set[tuple[str, str, str | None, str]]:
        # Versions are left out: an export is a snapshot, or a Sheet in use would never commit.
        return {(file.path, file.found.item.id, file.found.item.md5, file.status) for file in self.files}


def make_plan(listing: Listing, committed: Manifest | None, folder: str) -> Plan:
    entries = {entry.drive_id: entry for entry in committed.files} if committed else {}
    listed = {each.item.id for each in listing.found}
    departed = _Departed([entry for entry in entries.values() if entry.drive_id not in listed])
    limit = layout.path_limit(folder)

    files, fresh = [], []
    for found in sorted(listing.files, key=lambda each: each.item.age_order):
        if entry := entries.get(found.item.id):
            files.append(
                PlannedFile(found, entry.path, "unchanged" if _same(found.item, entry) else "replaced", entry)
            )
        elif entry := departed.corrected_by(found, layout.fit(found.plain_path, limit)):
            files.append(PlannedFile(found, entry.path, "replaced", entry))
        else:
            fresh.append(found)
    files += _named(fresh, {entry.path for entry in entries.values()}, limit)

    planned = {file.path for file in files}
    carried = [
        entry.model_copy(
            update={"status": "unchanged" if entry.drive_id in listed else "removed", "superseded_uri": None}
        )
        for entry in entries.values()
        if entry.path not in planned
    ]
    return Plan(listing, files, carried)


def _same(item: DriveItem, entry: FileEntry) -> bool:
    if item.md5:
        return item.md5 == entry.md5
    return (item.version, item.modified_time) == (entry.version, entry.modified_time)


def _named(oldest_first: list[Found], taken: set[str], limit: int) -> list[PlannedFile]:
    """Plain names are handed out first, so that no tagged name can take one that a file really has."""
    paths: dict[str, str] = {}
    tags = 0
    while waiting := [found for found in oldest_first if found.item.id not in paths]:
        for found in waiting:
            tag = "" if not tags else f"~{found.item.id}" + (f"~{tags}" if tags > 1 else "")
            if (path := layout.fit(found.plain_path, limit, tag)) not in taken:
                paths[found.item.id] = path
                taken.add(path)
        tags += 1
    return [PlannedFile(found, paths[found.item.id], "new") for found in oldest_first]


class _Departed:
    """Committed files that have left. Each can be corrected by one new file that stands where it stood."""

    def __init__(self, entries: list[FileEntry]) -> None:
        self._by_path = {entry.path: entry for entry in entries}
        self._by_drive_path: dict[str, list[FileEntry]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: (entry.status == "removed", entry.created_time)):
            self._by_drive_path[entry.drive_path].append(entry)

    def corrected_by(self, found: Found, plain_path: str) -> FileEntry | None:
        # A file that carries its ID, or was renamed, stood somewhere else than its object's path says.
        namesakes = [
            entry.path
            for entry in self._by_drive_path.get(found.drive_path, ())
            if entry.export_mime_type == found.export_mime_type
        ]
        return next(
            (self._by_path.pop(path) for path in (*namesakes, plain_path) if path in self._by_path), None
        )
