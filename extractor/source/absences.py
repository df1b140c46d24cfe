"""Asking Drive about each committed file that a listing lacks, before it is believed to be gone.

A listing proves no absence. It does not enter the subfolders that the filters leave out, and Drive has
dropped items from listings without saying so (https://github.com/tidyverse/googledrive/issues/288).
A file's rows leave the tables with it, so each is looked up by its ID.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from extractor.base.errors import ConflictError, NotFoundError
from extractor.base.threads import in_parallel
from extractor.cloud.drive import Drive
from extractor.cloud.drive_items import DriveItem
from extractor.source.listing import THREADS, Listing
from extractor.source.scope import MAX_DEPTH
from extractor.store.manifest import FileEntry, Manifest

Fate = Literal["trashed", "moved", "moved_out", "left_behind", "replaced"]
"""How a file has gone: trashed, deleted or unshared by itself; moved to another child folder; moved out of
the parent folder; or gone with its whole folder, whose name another folder has now. A plan turns that last
into `replaced` if the other folder has the file too."""


@dataclass(frozen=True, slots=True)
class Place:
    """What a file is called now, and where it lies below the child folder."""

    name: str
    drive_path: str


@dataclass(frozen=True)
class Absences:
    """What Drive said of the committed files that a listing lacks."""

    still_held: dict[str, Place] = field(default_factory=dict)
    """By Drive ID, the files that the folder holds although the listing lacks them. The others have left."""
    fates: Mapping[str, Fate] = field(default_factory=dict)
    """By Drive ID, the files that have left since the last batch."""
    unlisted_count: int = 0
    """How many files no listing shows, so that they could leave or come back unnoticed."""


def check_absences(
    drive: Drive,
    folder: DriveItem,
    listing: Listing,
    committed: Manifest | None,
    child_folders: Container[str],
    known_gone: dict[str, Fate] | None = None,
) -> Absences:
    """Find out which of the committed files that `listing` lacks are still in `folder`.

    `child_folders` are the IDs of all folders in scope. `known_gone` holds the files that need no asking, and
    gains those found gone. A run lists its folder several times, and passes the same one each time.
    """
    gone = {} if known_gone is None else known_gone
    if not committed:
        return Absences()
    listed = {each.item.id for each in listing.found}
    unentered = tuple(f"{each.drive_path}/" for each in listing.skipped if each.item.is_folder)

    def is_in_doubt(entry: FileEntry) -> bool:
        if entry.left_behind and entry.left_behind.folder_id != folder.id:
            return False
        # Format version 1 wrote `removed` for any file that a listing lacked, without asking.
        was_confirmed = entry.status == "removed" and committed.format_version > 1
        return entry.drive_id not in gone and (not was_confirmed or entry.drive_path.startswith(unentered))

    doubtful = [entry for entry in committed.files if entry.drive_id not in listed and is_in_doubt(entry)]
    if not doubtful:
        return Absences(fates=gone)
    locator = _Locator(drive, folder, listing)
    is_other_folder = committed.folder_id != folder.id
    has_folder_gone = is_other_folder and _is_gone(drive.item(committed.folder_id))

    def look_up(entry: FileEntry) -> Place | Fate:
        """Where the file is in the folder, or how it has left."""
        item, is_live = drive.item(entry.drive_id), entry.status != "removed"
        if not item or item.trashed:
            return "left_behind" if has_folder_gone and is_live and not entry.left_behind else "trashed"
        if place := locator.place_of(item):
            return place
        if is_other_folder and is_live and listing.files and locator.lies_in(item, {committed.folder_id}):
            raise _would_replace_moved_folder(folder, item)
        return "moved" if locator.lies_in(item, child_folders) else "moved_out"

    found = dict(
        zip((each.drive_id for each in doubtful), in_parallel(look_up, doubtful, THREADS), strict=True)
    )
    held = {file_id: place for file_id, place in found.items() if isinstance(place, Place)}
    if len(held) < len(doubtful):
        _require_still_there(drive, folder)
    gone |= {file_id: fate for file_id, fate in found.items() if not isinstance(fate, Place)}
    return Absences(
        held, gone, sum(e.drive_id in held or e.drive_path.startswith(unentered) for e in doubtful)
    )


def _is_gone(folder: DriveItem | None) -> bool:
    return not folder or folder.trashed or not folder.can_list


class _Locator:
    """Climbs from a file through its parents, until it meets a folder whose place the listing gave."""

    def __init__(self, drive: Drive, folder: DriveItem, listing: Listing) -> None:
        self._folder, self._ancestor = folder, cache(drive.item)
        self._prefixes = {folder.id: ""} | {
            each.item.id: f"{each.drive_path}/" for each in listing.found if each.item.is_folder
        }

    def place_of(self, file: DriveItem) -> Place | None:
        """Where the file lies in the folder, or None if it is outside."""
        item: DriveItem | None = file
        names: list[str] = []
        while item and item.parents and len(names) <= MAX_DEPTH:
            names.insert(0, item.name)
            if (prefix := self._prefixes.get(item.parents[0])) is not None:
                return Place(names[-1], prefix + "/".join(names))
            item = None if self._folder.files_only else self._ancestor(item.parents[0])
        return None

    def lies_in(self, file: DriveItem, folder_ids: Container[str]) -> bool:
        """Whether the file lies in one of these folders, at any depth."""
        return any(each in folder_ids for each in self._parents(file))

    def _parents(self, item: DriveItem | None) -> Iterator[str]:
        for _ in range(MAX_DEPTH):
            if not (item and item.parents):
                return
            yield item.parents[0]
            item = self._ancestor(item.parents[0])


def _would_replace_moved_folder(folder: DriveItem, file: DriveItem) -> ConflictError:
    """The error for a new folder that has the name of a mirrored one that was moved away.

    Last year's "January" keeps its rows when it is filed away. This year's must not replace them unasked.
    """
    return ConflictError(
        "duplicate_folder",
        f'"{folder.name}" ({folder.link}) has the name of a mirrored folder that was moved away, and would '
        f'replace its files, such as "{file.name}" ({file.link}). To keep both, rename the new folder. '
        "To go on under this name, put the old folder in the trash.",
    )


def _require_still_there(drive: Drive, folder: DriveItem) -> None:
    """Refuse a folder that was trashed or unshared during the run, which makes all its files look removed."""
    if _is_gone(drive.item(folder.id, folder.resource_key)):
        raise NotFoundError(
            "folder_not_found",
            f'The folder "{folder.name}" ({folder.link}) was trashed or unshared while it was being listed. '
            "Its last batch stands. Restore the folder to go on with it.",
        )
