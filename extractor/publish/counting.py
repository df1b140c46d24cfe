"""Finds the files that must not count: copies, and files that have moved to another folder."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from enum import IntEnum

from extractor.publish.drafts import Draft
from extractor.publish.files import copies_among
from extractor.store.catalog import NotCounted
from extractor.store.files import MirroredFile

FolderAndId = tuple[str, str]
"""A folder, and the ID of an entry in it."""


class _Claim(IntEnum):
    """How strong a folder's claim to a file is, from weakest to strongest. Among equals the latest wins."""

    PASSED_ON = 0
    """It went to another child folder, which may have been the one that it came from."""
    PAST = 1
    """It was trashed here, or it was here when the folder left the parent."""
    PRESENT = 2
    """The folder is in the parent, and its latest batch lists the file."""


def not_counted(
    drafts: Mapping[str, Draft], stays: Callable[[MirroredFile, MirroredFile], bool]
) -> dict[FolderAndId, NotCounted]:
    """Return the reason for each file that does not count because another counts in its place.

    `stays(copy, original)` tells whether a copy is to count in spite of its original.
    """
    homes, reasons = _homes(drafts), {}
    for folder, draft in drafts.items():
        own_files = []
        for file in _files(draft):
            if (home := homes[file.drive_id]) == folder:
                own_files.append(file)
            else:
                reasons[folder, file.id] = NotCounted("moved", f"It has moved to the folder {home}.")
        originals = copies_among(own_files)
        for file in own_files:
            if (original := originals.get(file.id)) and not stays(file, original):
                reason = f"It is a copy of {original.drive_path}, which counts in its place."
                reasons[folder, file.id] = NotCounted("copy", reason)
    return reasons


def _homes(drafts: Mapping[str, Draft]) -> dict[str, str]:
    """Return, for each Drive ID, the one folder in which that file may count.

    A moved file is in two manifests until its old folder has a new batch, which a departed folder never has.
    """
    strongest: dict[str, tuple[_Claim, datetime, str]] = {}
    for folder, draft in drafts.items():
        for drive_id, (claim, time) in _claims_of(draft).items():
            ranked = claim, time, folder
            strongest[drive_id] = max(ranked, strongest.get(drive_id, ranked))
    return {drive_id: folder for drive_id, (_, _, folder) in strongest.items()}


def _claims_of(draft: Draft) -> dict[str, tuple[_Claim, datetime]]:
    """Return, by Drive ID, the folder's claim to each file that it has had, and when it last held it."""
    folder, claims = draft.folder, {}
    for file in _files(draft):
        if file.is_removed:  # Format version 1 did not record how it went.
            claims[file.drive_id] = _Claim.PASSED_ON, file.modified_time
        elif file.left_behind_at:
            claims[file.drive_id] = _Claim.PAST, file.left_behind_at
        else:
            claims[file.drive_id] = _Claim.PAST if folder.leaving else _Claim.PRESENT, folder.last_held
    for drive_id, departure in folder.departures.items():
        claims[drive_id] = _Claim.PAST if departure.is_final else _Claim.PASSED_ON, departure.last_held
    return claims


def _files(draft: Draft) -> Iterator[MirroredFile]:
    files = (candidate.file for candidate in draft.candidates)
    return (file for file in files if file.is_current)
