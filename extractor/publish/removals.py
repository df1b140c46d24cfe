"""Which files a folder has for the tables: its live ones, and the removed ones whose rows a rule keeps.

A manifest lists a removed file only once. So this goes back through the batches, as far as the one that the
catalog has taken in. Usually that is the last but one, and no further manifest is read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from extractor.cloud.storage import Bucket
from extractor.config.rules import DatasetRule
from extractor.publish.files import copies_among, file_of
from extractor.store import layout
from extractor.store.catalog import Folder
from extractor.store.commits import batches_back
from extractor.store.files import MirroredFile
from extractor.store.manifest import Departure, Manifest
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.series import find_stamp


@dataclass(frozen=True)
class PresentFiles:
    """What a folder's batches add up to."""

    files: list[MirroredFile]
    """The live files, and the removed ones whose rows a rule may keep. A replaced file is not among them."""
    departures: dict[str, Departure]
    """By Drive ID, every file that has ever left the folder and is not back."""
    gone: list[MirroredFile]
    """The files that the batches which were read list, and that are no longer live."""


def present_files(
    archive: Bucket, latest: Manifest, rulebook: Rulebook, committed: Folder | None, known: Folder | None
) -> PresentFiles:
    """The folder's files as of the batch `latest`.

    `committed` is the folder as the catalog has it. `known` is the same, or None if the rules have changed.
    """
    start = known if any(map(_keeps, rulebook.rules.dataset)) else committed
    walk = _WalkBack(latest, rulebook)
    for manifest in batches_back(archive, latest, start.execution_id if start else None):
        walk.take_batch(map(file_of, manifest.files), manifest.departures)
        if manifest.repeats_removals:
            return walk.result()
    if start:
        walk.take_batch((entry.file for entry in start.files), start.departures)
    return walk.result()


def _keeps(rule: DatasetRule) -> bool:
    return rule.on_removed == "keep"


class _WalkBack:
    """Collects the files that have left a folder, from its latest batch backwards."""

    def __init__(self, latest: Manifest, rulebook: Rulebook) -> None:
        self._folder, self._rulebook = latest.folder, rulebook
        self._erased = {(each.path, each.archival_generation) for each in latest.erased}
        self._live = {it.drive_id: file_of(it) for it in latest.files if it.status != "removed"}
        self._departures: dict[str, Departure] = {}
        self._gone: dict[str, MirroredFile] = {}
        self._superseded: set[str] = set()
        """The Drive IDs of the files whose rows no rule keeps: they were replaced, or were mere copies."""
        self._later_ids = set(self._live)
        self._later_drive_paths: set[str] = set()
        """These two are of the files that were live in a later batch than the one at hand."""
        self._last_holder = {file.path: file.drive_id for file in self._live.values()}
        """For each stored path, the Drive ID of the last file to have it."""

    def take_batch(self, batch: Iterable[MirroredFile], departures: Mapping[str, Departure]) -> None:
        """Take in the next earlier batch."""
        for drive_id in departures.keys() - self._live.keys():
            self._departures.setdefault(drive_id, departures[drive_id])
        files = list(batch)
        live = [file for file in files if not file.is_removed]
        gone = [file for file in files if file.drive_id not in self._later_ids]
        copies = copies_among(live) if gone else {}
        for file in gone:
            self._gone.setdefault(file.drive_id, file)
            if file.id in copies or self._is_replaced(file):
                self._superseded.add(file.drive_id)
        for file in files:
            self._last_holder.setdefault(file.path, file.drive_id)
        self._later_ids.update(file.drive_id for file in live)
        self._later_drive_paths.update(file.drive_path for file in live)

    def result(self) -> PresentFiles:
        kept = [self._as_kept(file) for file in self._gone.values() if self._is_kept(file)]
        files = sorted([*self._live.values(), *kept], key=lambda file: file.path)
        return PresentFiles(files, self._departures, list(self._gone.values()))

    def _is_replaced(self, file: MirroredFile) -> bool:
        """Whether a removed file has been replaced by a later one, so that no rule keeps its rows.

        A later file with the same path replaces it only if their name has a date, which makes that a
        correction.
        """
        departure = self._departures.get(file.drive_id)
        if departure and departure.is_replaced:
            return True
        if departure and not departure.is_final:  # It is alive in another folder.
            return False
        if file.drive_path not in self._later_drive_paths:
            return False
        stamp = find_stamp("", file.drive_path, in_path=self._rulebook.apply(self._folder, file).in_path)
        return stamp is not None and stamp.is_in_name

    def _is_kept(self, file: MirroredFile) -> bool:
        _, stored_path = file.origin or (self._folder, file.path)
        if file.drive_id in self._superseded or (stored_path, file.archival_generation) in self._erased:
            return False
        return self._rulebook.may_concern(self._folder, file, _keeps)

    def _as_kept(self, file: MirroredFile) -> MirroredFile:
        """Mark a file as removed. If a later file has taken its stored path, add its Drive ID to that."""
        file = replace(file, is_removed=True, left_behind_at=None)
        if self._last_holder[file.path] == file.drive_id:
            return file
        own_path = layout.fit(file.path, layout.path_limit(self._folder), f"~{file.drive_id}")
        return replace(file, path=own_path, origin=(self._folder, file.path))
