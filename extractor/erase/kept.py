"""Finds the files that resemble the erased ones. A likeness is only a guess, so they stay and are shown."""

from collections.abc import Collection
from typing import Literal

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.erase.holdings import Holdings, StoredCopy, Trace
from extractor.erase.names import command_for
from extractor.store import layout
from extractor.tables.datasets.series import original_of

Likeness = Literal["last_seen_elsewhere", "same_bytes", "similar_name"]


class KeptFile(Model):
    """A file that stays, and the command that would erase it."""

    folder: str
    path: str
    drive_id: str
    likeness: Likeness
    command: str


def kept_files(
    archive: Bucket, holdings: Holdings, erased: list[Trace], going: list[StoredCopy], spared: Collection[str]
) -> list[KeptFile]:
    """Return each file in the archive that resembles an erased one, and is not erased itself.

    `going` are the copies to be destroyed. `spared` has the Drive IDs of files that fit the request, but were
    last seen in another folder.
    """
    going_versions = {(copy.stored.uri, copy.stored.generation) for copy in going}
    in_archive = (copy for copy in holdings.copies if copy.stored.bucket == archive.name)
    staying = [copy for copy in in_archive if (copy.stored.uri, copy.stored.generation) not in going_versions]
    namesakes = _namesakes(holdings, erased)
    contents = {(trace.size, trace.md5) for trace in erased if trace.size and trace.md5}
    sizes = {size for size, _ in contents}

    def likeness_of(copy: StoredCopy) -> Likeness | None:
        if copy.drive_id in spared:
            return "last_seen_elsewhere"
        if copy.stored.size in sizes and (copy.stored.size, _md5_of(archive, copy)) in contents:
            return "same_bytes"
        return "similar_name" if (copy.folder, copy.drive_id) in namesakes else None

    def is_at_home(copy: StoredCopy) -> bool:
        stay = holdings.last_stay(copy.drive_id)
        return stay is not None and stay.folder == copy.folder

    suspects = [
        copy
        for copy in staying
        if copy.drive_id in spared or copy.stored.size in sizes or (copy.folder, copy.drive_id) in namesakes
    ]
    suspects.sort(key=is_at_home, reverse=True)  # Each file is shown once, where it was last seen.
    kept: dict[str, KeptFile] = {}
    for copy, likeness in zip(suspects, in_parallel(likeness_of, suspects), strict=True):
        key = copy.drive_id or f"{copy.folder}/{copy.path}"
        if likeness and key not in kept:
            command = command_for(copy.folder, copy.drive_id or copy.path)
            kept[key] = KeptFile(
                folder=copy.folder, path=copy.path, drive_id=copy.drive_id, likeness=likeness, command=command
            )
    return sorted(kept.values(), key=lambda file: (file.folder, file.path, file.drive_id))


def _namesakes(holdings: Holdings, erased: list[Trace]) -> set[tuple[str, str]]:
    """The folder and the Drive ID of each file that one of the erased ones' folders has named alike."""
    stems = {(trace.folder, _stem(name)) for trace in erased for name in trace.names}
    return {
        (folder, trace.drive_id)
        for folder in {folder for folder, _ in stems}
        for trace in holdings.traces(folder)
        if any((folder, _stem(name)) in stems for name in trace.names)
    }


def _stem(drive_path: str) -> str:
    """Equal for paths that differ only by letter case, copy marks and extensions."""
    return layout.split_extensions(original_of(drive_path))[0]


def _md5_of(archive: Bucket, copy: StoredCopy) -> str | None:
    """Under a customer-managed key a listing has no checksums, so the object is asked for its own."""
    if copy.stored.md5:
        return copy.stored.md5
    live = archive.stat(copy.stored.name)
    return live.md5 if live else None
