"""Pairs each version that a folder needs with the readings that exist for it.

The result is a *draft* of the folder's next state. A version without a reading has to be parsed before the
draft can be judged.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from extractor.publish.admissions import Admissions
from extractor.publish.predecessors import Freezer, is_erased, predecessor_of
from extractor.store import layout
from extractor.store.catalog import Catalog, CatalogEntry, Folder
from extractor.store.files import MirroredFile
from extractor.store.jobs import Result, Task
from extractor.store.readings import ParsedTable, Reading
from extractor.store.rulebook import Rulebook


@dataclass
class Redo:
    """The reasons to read a committed file again, although neither it nor its rules have changed."""

    lost: set[str] = field(default_factory=set)
    """The outputs and reports that have gone from the bucket."""
    retried: dict[str, Collection[str]] = field(default_factory=dict)
    """For each folder, the kinds of `Reading.retry` that get another try."""

    @property
    def folders_with_losses(self) -> set[str]:
        return {layout.folder_of(name) for name in self.lost}

    def has_lost_rows(self, reading: Reading) -> bool:
        return not self.lost.isdisjoint(reading.outputs)

    def is_retried(self, folder: str, reading: Reading) -> bool:
        return reading.retry in self.retried.get(folder, ())

    def retries_any(self, name: str, folder: Folder) -> bool:
        return name in self.retried and any(self.is_retried(name, entry.reading) for entry in folder.entries)

    def applies_to(self, folder: str, entry: CatalogEntry) -> bool:
        """Whether this committed entry must be read again. Only a current version has a report to lose."""
        has_lost_report = entry.file.is_current and layout.report(folder, entry.file.path) in self.lost
        return has_lost_report or self.has_lost_rows(entry.reading) or self.is_retried(folder, entry.reading)


@dataclass(frozen=True, slots=True)
class Candidate:
    """One version of a file in a draft, with the readings that it could be committed with."""

    file: MirroredFile
    readings: tuple[Reading, ...]
    """Its readings under the present rules, which differ only in types and outputs. Empty if it is unread."""
    entry: CatalogEntry | None
    """The catalog's entry for this version, or for the version that it replaces."""
    is_frozen: bool = False
    """Its bytes cannot be read again, so its one reading describes the rows that are already published."""
    lost_tables: tuple[ParsedTable, ...] = ()
    """The tables that it had, if it must be read again because its rows or its report have been lost.

    They are asked for in the same types. Otherwise the next publisher, which may not know of the loss, would
    prefer the committed reading.
    """

    @property
    def has_failed(self) -> bool:
        """Whether it has been read, and has failed as a whole or in some tab or member."""
        return bool(self.readings) and self.readings[0].has_failures


@dataclass(frozen=True)
class Draft:
    """A folder's proposed next state, before the gate has judged its files."""

    folder: Folder
    """The new batch's facts and every output that a reading may name. Its entries are still the old ones."""
    candidates: list[Candidate]
    results: Mapping[str, Result] = field(default_factory=dict)
    """The results that no commit has taken yet, by object name."""

    @classmethod
    def unchanged(cls, folder: Folder) -> "Draft":
        """Return a draft of a folder as it is committed.

        Such a folder is judged too, because new files elsewhere can change the types of its datasets.
        """
        return cls(folder, [Candidate(it.file, (it.reading,), it, it.is_frozen) for it in folder.entries])

    @property
    def unread(self) -> list[Task]:
        """A task for each file that has no reading."""
        return [Task.of(each.file, each.lost_tables) for each in self.candidates if not each.readings]

    @property
    def datasets(self) -> set[str]:
        """The datasets that the folder has tables for, before or after. Every file must have a reading."""
        before = (table for it in self.folder.entries for table in it.reading.tables)
        after = (table for each in self.candidates for table in each.readings[0].tables)
        return {table.dataset for tables in (before, after) for table in tables}


@dataclass(frozen=True)
class Drafter:
    """Pairs files, and the earlier versions that count for them, with their readings."""

    catalog: Catalog
    rulebook: Rulebook
    admissions: Admissions
    redo: Redo

    @property
    def rules_changed(self) -> bool:
        return self.catalog.fingerprint != self.rulebook.fingerprint

    def draft(
        self, name: str, folder: Folder, files: Sequence[MirroredFile], results: Mapping[str, Result]
    ) -> Draft:
        """Return the draft of a folder with these files, from its committed readings and these results."""
        outputs, fresh = dict(folder.outputs), defaultdict(list)
        # Big jobs come first, so that where deliveries have overlapped, whole objects are chosen.
        for _, result in sorted(results.items(), key=lambda each: (-len(each[1].files), each[0])):
            outputs |= result.outputs
            for read in result.files:
                fresh[read.file_id].append(read.reading)
        entries = {entry.file.id: entry for entry in folder.entries}
        present = {file.drive_id for file in files if not file.valid_from}
        with_rows: dict[tuple[str, str], list[CatalogEntry]] = defaultdict(list)
        for entry in folder.entries:
            if not entry.file.valid_from and self._has_rows(entry):
                with_rows[entry.file.drive_id, entry.file.md5].append(entry)

        candidates = []
        for file in files:
            own = self._candidate(name, file, fresh.get(file.id, ()), entries.get(file.id))
            if file.valid_from:
                earlier = [own.entry] if own.entry and self._has_rows(own.entry) else []
                candidates.append(self._frozen_candidate(name, file, own, earlier) or own)
                continue
            candidates.append(own)
            for version in self._predecessor_versions(name, folder, own, present):
                earlier = with_rows.get((version.drive_id, version.md5), [])
                readings = fresh.get(version.id, ())
                if predecessor := self._predecessor_candidate(name, version, own, readings, earlier):
                    candidates.append(predecessor)
        return Draft(replace(folder, outputs=outputs), candidates, results)

    def _predecessor_versions(
        self, name: str, folder: Folder, own: Candidate, present: set[str]
    ) -> list[MirroredFile]:
        """Return the admitted versions whose rows stay until the file's current version is admitted.

        The current version is among them if it was admitted and now fails to read, so that its rows stay.

        `present` has the Drive IDs of the folder's files.
        """
        admissions = self.admissions.of(name, own.file, present)
        earlier = (each for each in admissions if own.has_failed or each.file.md5 != own.file.md5)
        versions = {each.file.md5: predecessor_of(own.file, each) for each in earlier}
        return [each for each in versions.values() if not is_erased(each, folder.erased)]

    def _predecessor_candidate(
        self,
        name: str,
        version: MirroredFile,
        successor: Candidate,
        fresh: Sequence[Reading],
        earlier: list[CatalogEntry],
    ) -> Candidate | None:
        """Return the candidate for a predecessor, or None if its rows can be neither read again nor kept.

        It is read again from the archive. If that fails, or an earlier release did not record where it is,
        its published rows are frozen. `earlier` are its catalog entries that have rows.
        """
        if version.md5 == successor.file.md5:  # Reading these very bytes has just failed.
            return self._frozen_candidate(name, version, successor, earlier)
        if not version.archival_generation:
            return self._frozen_candidate(name, version, None, earlier)
        attempt = self._candidate(name, version, fresh, earlier[0] if earlier else None)
        return self._frozen_candidate(name, version, attempt, earlier) or attempt

    def _frozen_candidate(
        self, name: str, file: MirroredFile, attempt: Candidate | None, earlier: Sequence[CatalogEntry]
    ) -> Candidate | None:
        """Return a candidate that keeps the published rows of the `earlier` entries, or None if it is not to.

        Rows are frozen only if the `attempt` to read their version again has failed, or none can be made.
        """
        if not earlier or (attempt and not attempt.has_failed):
            return None
        reading = self._freezer.frozen(name, file, attempt.readings[0] if attempt else None, earlier)
        if not reading:
            return None
        reading = with_rule_positions(self.rulebook, name, file, reading)
        return Candidate(file, (reading,), earlier[0], is_frozen=True)

    def _candidate(
        self, name: str, file: MirroredFile, fresh: Sequence[Reading], entry: CatalogEntry | None
    ) -> Candidate:
        """Pair a version with its readings: those of new jobs, and the committed one if that still serves.

        The committed one is left out if its outputs are lost, or if either it or a new one has failed.
        """
        readings = readings_of(self.rulebook, name, file, fresh)
        if entry is None:
            return Candidate(file, readings, None)
        is_as_before = file == entry.file and not self.rules_changed
        committed = (
            (entry.reading,) if is_as_before else readings_of(self.rulebook, name, file, [entry.reading])
        )
        if self.redo.applies_to(name, entry):
            return Candidate(file, readings, entry, lost_tables=committed[0].tables if committed else ())
        if readings and (readings[0].error or entry.reading.error or entry.is_frozen):
            return Candidate(file, readings, entry)
        return Candidate(file, readings + committed, entry, is_frozen=entry.is_frozen and bool(committed))

    def _has_rows(self, entry: CatalogEntry) -> bool:
        return bool(entry.published) and not self.redo.has_lost_rows(entry.reading)

    @cached_property
    def _freezer(self) -> Freezer:
        return Freezer(self.catalog, self.rulebook)


def readings_of(
    rulebook: Rulebook, folder: str, file: MirroredFile, readings: Sequence[Reading]
) -> tuple[Reading, ...]:
    """Return the readings that were made of these bytes under these rules. If one has failed, only that."""
    valid = [
        with_rule_positions(rulebook, folder, file, reading)
        for reading in readings
        if reading.md5 == file.md5 and reading.key == rulebook.key(folder, file, reading.parts)
    ]
    failed = [reading for reading in valid if reading.error]
    return (failed[0],) if failed else tuple(valid)


def with_rule_positions(rulebook: Rulebook, folder: str, file: MirroredFile, reading: Reading) -> Reading:
    """Return the reading with each table's `rule` set to the present position of its `[[dataset]]`.

    An edit of the settings can move a rule without changing it, and then the file is not read again.
    """
    tables = (replace(it, rule=rulebook.position_of(folder, file, it)) for it in reading.tables)
    return replace(reading, tables=tuple(tables))
