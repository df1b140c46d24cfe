"""Gives the verdict on every version: which rows are published, in which types, and what waits for a person.

`judge` lists the steps. It touches no bucket. Where a verdict needs rows in types that no reading has, it
names the files to read again.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from extractor.publish.assessments import Assessment, Assessor
from extractor.publish.gate.admitting import admit, question_checks
from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.decisions import DecisionsInForce
from extractor.publish.gate.repeats import Repeats
from extractor.publish.history import WithheldByFolder, history_assessments, withheld_after
from extractor.store.catalog import CatalogEntry
from extractor.store.holds import Hold
from extractor.store.jobs import Task
from extractor.store.readings import Reading
from extractor.tables.schema import Schema

FileSchemas = Mapping[int, str | None]
"""For some tables of a reading, by position: the ID of the file schema that each must have."""


@dataclass
class Verdicts:
    """The next catalog's entries and schemas. They can be committed only if no second reading is needed."""

    entries: dict[str, list[CatalogEntry]]
    """The next entries of each folder. A table that is not published has no slices."""
    withheld: WithheldByFolder = field(default_factory=dict)
    schemas: dict[str, Schema] = field(default_factory=dict)
    second_readings: dict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))
    """For each folder, the files whose rows are missing or have other types than their dataset."""
    waiting: set[str] = field(default_factory=set)
    """The datasets that cannot change until those have been read."""
    widened: set[tuple[str, str]] = field(default_factory=set)
    """The folder and the ID of each version whose frozen rows are to be cast to its entry's file schema."""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    def read_again(self, assessed: Assessment, wanted: FileSchemas) -> None:
        """Ask for a second reading of a version, to write its tables in the `wanted` file schemas."""
        tables = [
            replace(assessed.reading.tables[position], file_schema=file_schema)
            for position, file_schema in wanted.items()
        ]
        self.second_readings[assessed.folder].append(Task.of(assessed.file, tables))
        self.waiting.update(table.dataset for table in tables)


def judge(assessor: Assessor) -> Verdicts:
    """Give the verdict on every file of every folder. Each must have a reading."""
    verdicts, voting = Verdicts({folder: [] for folder in assessor.drafts}), assessor.voting
    files = assessor.assessments()
    assessments = [version for assessed in files for version in (assessed, *assessed.predecessors)]
    datasets = _by_dataset(assessments)
    for name, contributions in datasets.items():
        voting.set_lenders(name, contributions)

    # 1. Admit or hold each new version, once its checks have run on the right types.
    for assessed in files:
        _choose_reading_for_checks(assessed, assessor, verdicts)
    if verdicts.second_readings:
        return verdicts
    admit(datasets, assessor.rulebook, voting, assessor.decisions)

    # 2. Add the versions that histories hold.
    verdicts.withheld = withheld_after(files, assessor.drafts, assessor.decisions)
    histories = [*history_assessments(assessor.drafts, verdicts.withheld, assessor.rulebook)]
    for name, contributions in _by_dataset(histories).items():
        voting.set_lenders(name, contributions)
        datasets[name] += contributions

    # 3. Choose each dataset's schema from what counts.
    file_schemas: dict[Contribution, dict[int, str | None]] = {}
    for name, contributions in datasets.items():
        if counted := [each for each in contributions if each.counts]:
            types = voting.types(counted)
            verdicts.schemas[name] = types.schema
            file_schemas |= types.file_schemas

    # 4. Make the entries. A predecessor keeps one only while some of its rows count.
    for assessed in (*assessments, *histories):
        wanted: dict[int, str | None] = {}
        for contribution in assessed.contributions.values():
            wanted |= file_schemas.get(contribution, {})
        if wanted or not assessed.file.precedes:
            verdicts.entries[assessed.folder].append(_entry(assessed, wanted, verdicts, assessor.decisions))
    return verdicts


def _by_dataset(assessments: Iterable[Assessment]) -> dict[str, list[Contribution]]:
    datasets = defaultdict(list)
    for assessed in assessments:
        for name, contribution in assessed.contributions.items():
            datasets[name].append(contribution)
    return datasets


def _choose_reading_for_checks(assessed: Assessment, assessor: Assessor, verdicts: Verdicts) -> None:
    """Pick the reading of a new version whose checks ran on the right types, or ask for such a reading.

    Read by itself, a file leaves a column such as `4/1/2026` text. If other files settle its format, the
    rule's checks must see it as dates or numbers.
    """
    voting = assessor.voting
    wanted = {
        position: voting.own_file_schema(each, position)
        for each in assessed.contributions.values()
        if each.is_waiting
        for position, table in each.tables.items()
        if assessor.rulebook.dataset_rule(table.rule).checks
        and voting.settled(each, position) != voting.evidence_of(table)
    }
    if not wanted:
        return
    if reading := next(
        (each for each in assessed.candidate.readings if _has_file_schemas(each, wanted)), None
    ):
        _use_reading(assessed, reading)
    else:
        verdicts.read_again(assessed, wanted)


def _use_reading(assessed: Assessment, reading: Reading) -> None:
    assessed.reading = reading
    for each in assessed.contributions.values():
        each.tables = {position: reading.tables[position] for position in each.tables}


def _entry(
    assessed: Assessment, wanted: FileSchemas, verdicts: Verdicts, decisions: DecisionsInForce
) -> CatalogEntry:
    """Build a version's next catalog entry, in which only the `wanted` tables are published.

    If no reading has their rows, a second reading is asked for, and this entry is never committed.
    """
    if assessed.candidate.is_frozen:
        _widen(assessed, wanted, verdicts)
    elif wanted:
        _choose_reading_with_rows(assessed, wanted, verdicts)
    holds = [*assessed.holds]
    for each in assessed.contributions.values():
        holds += each.holds
        if each.counts and assessed.file.is_current:
            holds += question_checks(each, decisions)
    holds += _questions_on_predecessors(assessed)
    earlier = assessed.candidate.entry
    loaded_at = assessed.loaded_at
    if earlier and assessed.file.valid_from:  # A version in a history has no admission to tell it.
        loaded_at = earlier.loaded_at
    entry = CatalogEntry(
        file=assessed.file,
        reading=_with_rows_only_of(assessed.reading, wanted),
        holds=() if assessed.file.precedes else tuple(holds),
        not_counted=assessed.not_counted,
        is_frozen=assessed.candidate.is_frozen,
        loaded_at=(loaded_at or verdicts.time) if wanted else None,
    )
    return earlier if earlier and entry == earlier else entry  # The same object saves memory.


def _questions_on_predecessors(assessed: Assessment) -> list[Hold]:
    """Return the `repeats` questions about a file's predecessors, which have no report of their own."""
    earlier = (each for version in assessed.predecessors for each in version.contributions.values())
    return [hold for each in earlier if each.counts for hold in each.holds if hold.code == Repeats.code]


def _choose_reading_with_rows(assessed: Assessment, wanted: FileSchemas, verdicts: Verdicts) -> None:
    """Take a reading that has these tables' rows in these file schemas. If there is none, it is asked for."""
    for reading in assessed.candidate.readings:
        if _has_file_schemas(reading, wanted) and all(
            reading.tables[position].slices is not None for position in wanted
        ):
            if reading is not assessed.reading:
                _use_reading(assessed, reading)
            return
    verdicts.read_again(assessed, wanted)


def _widen(assessed: Assessment, wanted: FileSchemas, verdicts: Verdicts) -> None:
    """Give frozen tables the file schemas that the commit is to cast their rows to."""
    if not _has_file_schemas(assessed.reading, wanted):
        tables = (
            replace(table, file_schema=wanted.get(position, table.file_schema))
            for position, table in enumerate(assessed.reading.tables)
        )
        assessed.reading = replace(assessed.reading, tables=tuple(tables))
        verdicts.widened.add((assessed.folder, assessed.file.id))


def _has_file_schemas(reading: Reading, wanted: FileSchemas) -> bool:
    tables = reading.tables
    return all(
        position < len(tables) and tables[position].file_schema == file_schema
        for position, file_schema in wanted.items()
    )


def _with_rows_only_of(reading: Reading, positions: Container[int]) -> Reading:
    """Return the reading with only the tables at these positions published."""
    if all(position in positions or table.slices is None for position, table in enumerate(reading.tables)):
        return reading
    tables = (
        table if position in positions else replace(table, slices=None)
        for position, table in enumerate(reading.tables)
    )
    return replace(reading, tables=tuple(tables))
