"""The scope: the child folders of PARENT_FOLDER, and its loose files if LOOSE_FILES_FOLDER is set.

Targets are picked from one listing of the parent and never looked up by themselves. So no name, ID or link
can lead outside, and Drive's name search, which lags by minutes, is not relied on.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from extractor.base.errors import BadRequestError, ConflictError, NotFoundError, SettingsError
from extractor.base.threads import in_background
from extractor.cloud.drive import Drive
from extractor.cloud.drive_items import DriveItem
from extractor.config.links import Reference, is_link, parse_reference
from extractor.config.patterns import name_key
from extractor.store import layout

MAX_DEPTH = 100


@dataclass(frozen=True)
class Scope:
    """The parent folder, and the folders that may be mirrored."""

    parent: DriveItem
    folders: dict[str, DriveItem]
    """By Drive ID. The folder of loose files has the parent's."""

    @classmethod
    def of(cls, parent: DriveItem, folders: Iterable[DriveItem], loose_files_folder: str | None) -> Self:
        """A scope from a listing that the caller has made."""
        loose = [replace(parent, name=loose_files_folder, files_only=True)] if loose_files_folder else []
        return cls(parent, {folder.id: folder for folder in (*folders, *loose)})

    @classmethod
    def read(cls, drive: Drive, parent_folder: str, loose_files_folder: str | None = None) -> Self:
        """Look up PARENT_FOLDER and list its child folders. Given an ID or a link, both calls go at once."""
        reference = parse_reference(parent_folder)
        early = in_background(lambda: drive.child_folders(*reference)) if reference else None
        parent = find_parent(drive, parent_folder)
        if early and reference and parent.id == reference.id:
            folders = early.result()
        else:
            folders = drive.child_folders(parent.id, parent.resource_key)
        return cls.of(parent, folders, loose_files_folder)

    def named(self, name: str) -> list[DriveItem]:
        """The folders of this name, as Drive has it or as it is stored, in any letter case."""
        keys = _name_keys(name)
        return [each for each in self.folders.values() if keys & _name_keys(each.name)]

    def find(self, target: str) -> DriveItem:
        """The one folder with this name, ID or link."""
        reference = parse_reference(target)
        if reference and reference.id in self.folders:
            return self.folders[reference.id]
        matches = self.named(target)
        if len(matches) > 1:
            raise duplicate_folder(matches)
        if matches:
            return matches[0]
        close = difflib.get_close_matches(target[:200], [each.name for each in self.folders.values()], n=1)
        advice = (
            f'Did you mean "{close[0]}"?'
            if close
            else "Give the name, ID or link of a folder directly in it."
        )
        raise NotFoundError(
            "folder_not_found",
            f'There is no folder "{target}" in "{self.parent.name}" ({self.parent.link}). {advice}',
        )

    def folder_holding(self, drive: Drive, file: Reference) -> DriveItem:
        """Find a file's child folder by climbing through its parents.

        This does not show that the file is in scope. The caller must still find it in that folder's listing.
        """
        item = drive.item(*file)
        for _ in range(MAX_DEPTH):
            if not item or not item.parents:
                break
            if item.parents[0] in self.folders:
                return self.folders[item.parents[0]]
            if item.parents[0] == self.parent.id:
                break
            item = drive.item(item.parents[0])
        raise file_not_found(file.id)


def find_parent(drive: Drive, parent_folder: str) -> DriveItem:
    """Look PARENT_FOLDER up, and check that it can be listed.

    Every run does so, because listing a folder that is gone or not shared gives an empty page, not an error.
    """
    reference = parse_reference(parent_folder)
    parent = drive.item(*reference) if reference else None
    if not parent and not is_link(parent_folder):
        matches = drive.folders_named(parent_folder)
        if len(matches) > 1:
            links = ", ".join(each.link for each in matches)
            raise SettingsError(
                "parent_ambiguous", f"PARENT_FOLDER names several folders; set it to one of: {links}"
            )
        parent = matches[0] if matches else None
    if not parent or (parent.is_folder and not parent.can_list):
        raise SettingsError(
            "parent_not_found",
            f'PARENT_FOLDER "{parent_folder}" cannot be opened: check it, and {drive.share_advice()}.',
        )
    if parent.trashed or not parent.is_folder:
        problem = "is in the trash: restore it" if parent.trashed else "is not a folder: give a folder's link"
        raise SettingsError("parent_not_found", f"PARENT_FOLDER ({parent.link}) {problem}.")
    return parent


def file_reference(text: str) -> Reference:
    """Read the `file` parameter of `extract`."""
    if reference := parse_reference(text):
        return reference
    raise BadRequestError(
        "bad_request", "Give `file` as a Drive ID, or as the link from Drive's Share dialog."
    )


def file_not_found(file_id: str) -> NotFoundError:
    return NotFoundError(
        "file_not_found",
        f"There is no file {file_id} in scope. It must lie in a child folder of PARENT_FOLDER, "
        "outside the trash and outside any subfolder that the settings leave out.",
    )


def duplicate_folder(folders: list[DriveItem]) -> ConflictError:
    """The error for folders in scope that want one name in the buckets."""
    if loose := next((each for each in folders if each.files_only), None):
        links = ", ".join(each.link for each in folders if not each.files_only)
        return ConflictError(
            "duplicate_folder",
            f'LOOSE_FILES_FOLDER ("{loose.name}") clashes with the name of the folder {links}. '
            "Rename that folder, or set another name.",
        )
    count = "Two" if len(folders) == 2 else str(len(folders))
    links = ", ".join(each.link for each in sorted(folders, key=lambda each: each.age_order))
    return ConflictError(
        "duplicate_folder", f'{count} folders are named "{folders[0].name}": {links}. Rename one.'
    )


def _name_keys(name: str) -> set[str]:
    """What a name is compared by: as it is, and as it would be stored."""
    return {name_key(name), name_key(layout.folder_name(name))}
