"""A folder's next state: the files that it needs, each with the readings that are at hand for it."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from extractor.store import layout
from extractor.store.catalog import Entry, File, Folder, Output, Reading, Receipts
from extractor.store.jobs import Result
from extractor.store.manifest import Departure, ErasedVersion
from extractor.store.rulebook import Rulebook


@dataclass(frozen=True, slots=True)
class Candidate:
    file: File
    readings: tuple[Reading, ...]
    """Of this version under the present rules. They differ only in their types and outputs."""
    last_good: Reading | None = None
    """The reading whose rows are published now, which stay if this version fails."""
    entry: Entry | None = None
    """What the catalog holds for it."""

    @classmethod
    def of(cls, entry: Entry) -> "Candidate":
        return cls(entry.file, (entry.reading,), _published_reading(entry), entry)


@dataclass
class Draft:
    execution_id: str
    committed_at: datetime
    candidates: list[Candidate]
    results: Mapping[str, Result] = field(default_factory=dict)
    """The results that it draws on, by object name."""
    outputs: dict[str, Output] = field(default_factory=dict)
    """Every output that its readings may name."""
    former_datasets: set[str] = field(default_factory=set)
    """Those in whose vote the folder has taken part so far."""
    departures: dict[str, Departure] = field(default_factory=dict)
    receipts: Receipts | None = None
    """Only if its batch is not the committed one."""

    @classmethod
    def of(cls, folder: Folder) -> "Draft":
        """A folder as it is committed."""
        candidates = [*map(Candidate.of, folder.entries)]
        return cls(
            folder.execution_id,
            folder.committed_at,
            candidates,
            outputs=folder.outputs,
            departures=folder.departures,
        )

    @property
    def unread(self) -> list[File]:
        return [candidate.file for candidate in self.candidates if not candidate.readings]

    def without(self, erased: Sequence[ErasedVersion]) -> "Draft":
        """The draft with no last good rows that come from these versions.

        Rows of format version 1 have no MD5, and may come from any version that their path has held.
        """
        gone = {(each.path, md5) for each in erased for md5 in (each.md5, "")}
        candidates = [
            replace(each, last_good=None)
            if each.last_good and (each.file.path, each.last_good.md5) in gone
            else each
            for each in self.candidates
        ]
        return replace(self, candidates=candidates)


@dataclass(frozen=True)
class Drafter:
    """Matches the files of one folder with their readings."""

    name: str
    committed: Folder | None
    results: Mapping[str, Result]
    rulebook: Rulebook
    rules_changed: bool
    lost: Container[str]
    """Outputs and reports that have gone from the bucket. Their files must be read again."""
    is_retried: Callable[[Reading], bool]

    def draft(self, execution_id: str, committed_at: datetime, files: Sequence[File]) -> Draft:
        entries = {entry.file.id: entry for entry in self.committed.entries} if self.committed else {}
        outputs = dict(self.committed.outputs) if self.committed else {}
        fresh: dict[str, list[Reading]] = defaultdict(list)
        # Big jobs come first, so that where deliveries have overlapped, whole objects are chosen.
        for _, result in sorted(self.results.items(), key=lambda each: (-len(each[1].files), each[0])):
            outputs |= result.outputs
            for read in result.files:
                fresh[read.file_id].append(read.reading)
        candidates = [self._candidate(file, fresh.get(file.id, []), entries.get(file.id)) for file in files]
        former = {
            table.dataset for entry in entries.values() for table in (*entry.reading.tables, *entry.published)
        }
        return Draft(execution_id, committed_at, candidates, self.results, outputs, former)

    def _candidate(self, file: File, fresh: list[Reading], entry: Entry | None) -> Candidate:
        readings = [self._with_rules(file, reading) for reading in fresh if self._is_of(file, reading)]
        if failure := next((reading for reading in readings if reading.error), None):
            readings = [failure]
        elif entry and self._still_serves(file, entry) and not (readings and entry.reading.error):
            readings.append(self._with_rules(file, entry.reading) if self.rules_changed else entry.reading)
        last_good = _published_reading(entry) if entry else None
        if last_good and self.rules_changed:
            last_good = self._with_rules(file, last_good)
        is_whole = last_good and not self._has_lost_outputs(last_good)
        return Candidate(file, tuple(readings), last_good if is_whole else None, entry)

    def _still_serves(self, file: File, entry: Entry) -> bool:
        reading = entry.reading
        has_lost_report = not file.valid_from and layout.report(self.name, file.path) in self.lost
        if has_lost_report or self.is_retried(reading) or self._has_lost_outputs(reading):
            return False
        return (file == entry.file and not self.rules_changed) or self._is_of(file, reading)

    def _is_of(self, file: File, reading: Reading) -> bool:
        return reading.md5 == file.md5 and reading.key == self.rulebook.key(self.name, file, reading.parts)

    def _has_lost_outputs(self, reading: Reading) -> bool:
        return any(name in self.lost for name in reading.outputs)

    def _with_rules(self, file: File, reading: Reading) -> Reading:
        """Note each table's `[[dataset]]`, whose position an edit can change with no second reading."""
        tables = (
            replace(table, rule=self.rulebook.apply(self.name, file, table.path).dataset_index)
            for table in reading.tables
        )
        return replace(reading, tables=tuple(tables))


def _published_reading(entry: Entry) -> Reading | None:
    return (entry.last_good or entry.reading) if entry.published else None
