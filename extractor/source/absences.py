"""Asking Drive about each committed file that a listing lacks, before it is believed to be gone.

A listing proves no absence. It does not enter the subfolders that the filters leave out, and Drive has
dropped items from listings without saying so (https://github.com/tidyverse/googledrive/issues/288).
A file's rows leave the tables with it, so each is looked up by its ID.
"""

from dataclasses import dataclass, field
from functools import cache

from extractor.base.errors import ConflictError, NotFoundError
from extractor.base.threads import in_parallel
from extractor.cloud.drive import Drive
from extractor.cloud.drive_items import DriveItem
from extractor.source.listing import THREADS, Listing
from extractor.source.scope import MAX_DEPTH
from extractor.store.manifest import FileEntry, Manifest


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
    unlisted_count: int = 0
    """How many files no listing shows, so that they could leave or come back unnoticed."""


def check_absences(
    drive: Drive,
    folder: DriveItem,
    listing: Listing,
    committed: Manifest | None,
    known_gone: dict[str, bool] | None = None,
) -> Absences:
    """Find out which of the committed files that `listing` lacks are still in `folder`.

    `known_gone` holds IDs that need no asking, and gains those found gone, each with whether it is trashed
    or deleted rather than moved. A run lists its folder several times, and passes the same one each time.
    """
    gone = {} if known_gone is None else known_gone
    if not committed:
        return Absences()
    listed = {each.item.id for each in listing.found}
    unentered = tuple(f"{each.drive_path}/" for each in listing.skipped if each.item.is_folder)

    def is_in_doubt(entry: FileEntry) -> bool:
        # Format version 1 wrote `removed` for any file that a listing lacked, without asking.
        was_confirmed = entry.status == "removed" and committed.format_version > 1
        return entry.drive_id not in gone and (not was_confirmed or entry.drive_path.startswith(unentered))

    doubtful = [entry for entry in committed.files if entry.drive_id not in listed and is_in_doubt(entry)]
    if not doubtful:
        return Absences()
    locator = _Locator(drive, folder, listing)
    is_other_folder = committed.folder_id != folder.id

    def look_up(entry: FileEntry) -> Place | None:
        """Where the file is in the folder, or None if it has left."""
        item = drive.item(entry.drive_id)
        if not item or item.trashed:
            gone[entry.drive_id] = True
            return None
        place = locator.place_of(item)
        if not place and is_other_folder and listing.files and entry.status != "removed":
            raise _would_replace_moved_folder(folder, item)
        return place

    places = in_parallel(look_up, doubtful, THREADS)
    held = {entry.drive_id: place for entry, place in zip(doubtful, places, strict=True) if place}
    if len(held) < len(doubtful):
        _require_still_there(drive, folder)
    gone |= {each.drive_id: gone.get(each.drive_id, False) for each in doubtful if each.drive_id not in held}
    return Absences(held, sum(e.drive_id in held or e.drive_path.startswith(unentered) for e in doubtful))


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


def _would_replace_moved_folder(folder: DriveItem, file: DriveItem) -> ConflictError:
    """The error for a new folder that has the name of a mirrored one that was moved away.

    Last year's "January" keeps its rows when it is filed away. This year's must not remove them unasked.
    """
    return ConflictError(
        "duplicate_folder",
        f'"{folder.name}" ({folder.link}) has the name of a mirrored folder that was moved away, and would '
        f'replace its files, such as "{file.name}" ({file.link}). To keep both, rename the new folder. '
        "To replace the old files, put them in the trash.",
    )


def _require_still_there(drive: Drive, folder: DriveItem) -> None:
    """Refuse a folder that was trashed or unshared during the run, which makes all its files look removed."""
    current = drive.item(folder.id, folder.resource_key)
    if not current or current.trashed or not current.can_list:
        raise NotFoundError(
            "folder_not_found",
            f'The folder "{folder.name}" ({folder.link}) was trashed or unshared while it was being listed. '
            "Its last batch stands. Restore the folder to go on with it.",
        )
