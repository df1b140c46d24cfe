"""Compares a listing with the last batch, to find each file's stored path and what must be fetched."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from extractor.cloud.drive_items import DriveItem
from extractor.config import formats
from extractor.source.absences import Absences, DriveLocation, Fate
from extractor.source.listing import ListedItem, Listing, with_extension
from extractor.store import layout
from extractor.store.manifest import LeftBehind, Manifest, ManifestEntry
from extractor.tables.datasets.series import original_of

FileChange = Literal["new", "replaced", "unchanged"]

_EXTENSIONS = {mime_type: extension for extension, mime_type in formats.MIME_TYPES.items()}


@dataclass(frozen=True, slots=True)
class PlannedFile:
    """A data file in the listing, with its stored path and how it differs from the last batch."""

    found: ListedItem
    path: str
    status: FileChange
    committed: ManifestEntry | None = None
    """What the last batch has at this path."""

    @property
    def moved_from(self) -> str | None:
        """The last batch's Drive path for this file, if it has another now."""
        earlier = self._own_entry.drive_path if self._own_entry else None
        return earlier if earlier != self.found.drive_path else None

    @property
    def export_mime_type(self) -> str | None:
        """The format to export in. A committed file keeps the one that its stored path names."""
        return (self._own_entry or self.found).export_mime_type

    @property
    def _own_entry(self) -> ManifestEntry | None:
        """This file's entry in the last batch. None if it is new, or corrects another file."""
        return self.committed if self.committed and self.committed.drive_id == self.found.item.id else None


@dataclass(frozen=True)
class MirrorPlan:
    """What the next batch would hold, if it were made from this listing."""

    listing: Listing
    files: list[PlannedFile]
    carried: list[ManifestEntry]
    """Committed files that this batch removes, that are left behind, or that a filter passes over."""
    amended: list[str] = field(default_factory=list)
    """The Drive paths of committed files that have left, come back, moved or been renamed.

    They keep their bytes, so a batch has only to write them down.
    """
    fates: Mapping[str, Fate] = field(default_factory=dict)
    """By Drive ID, how the files have gone that have left since the last batch."""

    @property
    def to_fetch(self) -> list[PlannedFile]:
        """The new and the replaced files."""
        return [file for file in self.files if file.status != "unchanged"]

    @property
    def differences(self) -> list[str]:
        """The Drive paths of the files that differ from the last batch. With none, no batch is needed."""
        return [file.found.drive_path for file in self.to_fetch] + self.amended

    def replacing(self, paths: Collection[str]) -> "MirrorPlan":
        """This plan, but with the committed files at `paths` to be fetched again."""
        if not paths:
            return self
        files = [replace(file, status="replaced") if file.path in paths else file for file in self.files]
        fetched = {file.found.drive_path for file in self.files if file.path in paths}
        return replace(self, files=files, amended=[each for each in self.amended if each not in fetched])

    def agrees_with(self, other: "MirrorPlan") -> bool:
        """Whether two listings led to the same batch, which shows that the folder is holding still."""
        return self._outline() == other._outline()

    def _outline(self) -> set[tuple[str | None, ...]]:
        # An export's time is left out, or a Sheet that someone is typing in would never commit.
        return {
            *((f.path, f.found.drive_path, f.status, f.found.item.id, f.found.item.md5) for f in self.files),
            *((entry.path, entry.drive_path, entry.status) for entry in self.carried),
        }


def make_plan(
    listing: Listing,
    committed: Manifest | None,
    folder: str,
    absences: Absences,
    stored_paths: Mapping[tuple[str, str | None], str] = {},
) -> MirrorPlan:
    """Plan the next batch. `absences` tells of the committed files that the listing lacks.

    `stored_paths` says, by Drive ID and MD5, where the buckets still hold files that earlier batches removed.
    """
    entries = {entry.drive_id: entry for entry in committed.files} if committed else {}
    # Where each committed file is now. One that is not among these has left the folder.
    places = {
        each.item.id: DriveLocation(each.item.name, each.drive_path)
        for each in listing.held
        if each.item.id in entries
    } | absences.still_held
    absent = [entry for entry in entries.values() if entry.drive_id not in places]
    left_behind = _left_behind(absent, absences)
    replaceable = [
        entry
        for entry in absent
        if entry.drive_id not in left_behind or left_behind[entry.drive_id].was_trashed
    ]
    files = _plan_files(listing, entries, _RemovedFiles(replaceable), stored_paths, layout.path_limit(folder))
    replaced = _sent_again([entry for entry in replaceable if entry.drive_id in left_behind], files)
    left_behind = {drive_id: each for drive_id, each in left_behind.items() if drive_id not in replaced}

    statuses = {file.path: file.status for file in files}
    carried = [
        _carried(entry, places.get(entry.drive_id), left_behind.get(entry.drive_id))
        for entry in entries.values()
        if entry.path not in statuses and (entry.status != "removed" or entry.drive_id in places)
    ]
    # A folder that was made again or has returned commits once, so that the marker says so.
    must_commit = absences.earlier_folder is not None or absences.has_returned
    amended = [
        (places.get(entry.drive_id) or entry).drive_path
        for entry in entries.values()
        if statuses.get(entry.path) != "replaced"
        and (
            must_commit or entry.drive_id in replaced or places.get(entry.drive_id) != _committed_place(entry)
        )
    ]
    amended += (file.found.drive_path for file in files if file.status == "unchanged" and not file.committed)
    return MirrorPlan(listing, files, carried, amended, {**absences.fates, **replaced})


def _plan_files(
    listing: Listing,
    entries: Mapping[str, ManifestEntry],
    removed: "_RemovedFiles",
    stored_paths: Mapping[tuple[str, str | None], str],
    path_limit: int,
) -> list[PlannedFile]:
    """Give each data file its stored path: its own, that of the file which it corrects, or a free one."""
    files, new_files = [], []
    for found in sorted(listing.files, key=lambda each: each.item.age_order):
        if entry := entries.get(found.item.id):
            status: FileChange = "unchanged" if _has_same_content(found.item, entry) else "replaced"
            files.append(PlannedFile(found, entry.path, status, entry))
        elif entry := removed.corrected_by(found):
            files.append(PlannedFile(found, entry.path, "replaced", entry))
        elif path := stored_paths.get((found.item.id, found.item.md5)):
            files.append(PlannedFile(found, path, "unchanged"))
        else:
            new_files.append(found)
    taken = {entry.path for entry in entries.values()} | {file.path for file in files}
    return files + _assign_paths(new_files, taken, path_limit)


def _left_behind(absent: list[ManifestEntry], absences: Absences) -> dict[str, LeftBehind]:
    """By Drive ID, the files that went with an earlier folder of this name.

    Trashing a whole folder or filing it away is housekeeping, so it removes no file.
    """
    left_behind = {}
    for entry in absent:
        fate = absences.fates.get(entry.drive_id)
        if fate == "left_behind" and absences.earlier_folder:
            left_behind[entry.drive_id] = absences.earlier_folder
        elif fate is None and entry.left_behind:
            left_behind[entry.drive_id] = entry.left_behind
    return left_behind


def _sent_again(trashed_with_folder: list[ManifestEntry], files: list[PlannedFile]) -> dict[str, Fate]:
    """By Drive ID, those of the old files whose exact path a file of the new folder has, and their copies."""
    if not trashed_with_folder:
        return {}
    held = {as_exported(file.found.drive_path, file.export_mime_type) for file in files}
    replaced = {
        (entry.md5, original_of(entry.drive_path))
        for entry in trashed_with_folder
        if as_exported(entry.drive_path, entry.export_mime_type) in held
    }
    return {
        entry.drive_id: "replaced"
        for entry in trashed_with_folder
        if (entry.md5, original_of(entry.drive_path)) in replaced
    }


def _has_same_content(item: DriveItem, entry: ManifestEntry) -> bool:
    """Whether the listing shows no edit. For a file without an MD5, `ExportChecker` has the last word."""
    if item.md5:
        return item.md5 == entry.md5
    return item.modified_time == entry.modified_time and item.size in (None, entry.size)


def _committed_place(entry: ManifestEntry) -> DriveLocation | None:
    return DriveLocation(entry.name, entry.drive_path) if entry.is_in_folder else None


def _carried(
    entry: ManifestEntry, place: DriveLocation | None, left_behind: LeftBehind | None
) -> ManifestEntry:
    """The next manifest's entry for a committed file that is not taken this time."""
    status = "unchanged" if place or left_behind else "removed"
    update = {"status": status, "left_behind": left_behind, **(asdict(place) if place else {})}
    moved_from = entry.drive_path if place and place.drive_path != entry.drive_path else None
    return entry.model_copy(update={"superseded_uri": None, "moved_from": moved_from, **update})


def _assign_paths(oldest_first: list[ListedItem], taken: set[str], limit: int) -> list[PlannedFile]:
    """Give each new file a free path: its own name, or else that name tagged with its ID.

    Plain names are handed out first, so that no tagged name can take one that a file really has.
    """
    paths: dict[str, str] = {}
    attempt = 0
    while waiting := [found for found in oldest_first if found.item.id not in paths]:
        for found in waiting:
            tag = "" if not attempt else f"~{found.item.id}" + (f"~{attempt}" if attempt > 1 else "")
            if (path := layout.fit(found.plain_path, limit, tag)) not in taken:
                paths[found.item.id] = path
                taken.add(path)
        attempt += 1
    return [PlannedFile(found, paths[found.item.id], "new") for found in oldest_first]


class _RemovedFiles:
    """The committed files that have left the folder, by the Drive path that they had.

    A new file at such a path is a correction: someone has trashed a file and uploaded it again.
    """

    def __init__(self, entries: list[ManifestEntry]) -> None:
        self._by_place: dict[str, deque[ManifestEntry]] = defaultdict(deque)
        for entry in sorted(entries, key=lambda entry: (entry.status == "removed", entry.created_time)):
            self._by_place[as_exported(entry.drive_path, entry.export_mime_type)].append(entry)

    def corrected_by(self, found: ListedItem) -> ManifestEntry | None:
        """Take out and return the file that this new one corrects, if there is one."""
        earlier = self._by_place.get(as_exported(found.drive_path, found.export_mime_type))
        return earlier.popleft() if earlier else None


def as_exported(drive_path: str, export_mime_type: str | None) -> str:
    """The path with an export's extension, so the Sheet `a` and the upload `a.xlsx` stand in one place."""
    return with_extension(drive_path, _EXTENSIONS.get(export_mime_type or ""))
