"""Chooses each dataset's column types, and finds the tables that do not fit them.

The rules of the vote are in `tables.datasets`. This module applies them to the catalog's tables, which name
their evidence and file schemas by ID. A column is *open* if its values can be read in two ways, as `4/1/2026`
can. It is *settled* by borrowing the format from other files of the same feed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from extractor.publish.gate.contribution import Contribution
from extractor.store.admissions import digest_of
from extractor.store.jobs import file_schema_id
from extractor.store.readings import ParsedTable
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets import fold, vote
from extractor.tables.datasets.borrowing import Lenders, with_formats
from extractor.tables.datasets.mixed_units import with_mixed_units_as_text
from extractor.tables.datasets.objection import Objection
from extractor.tables.datasets.series import undated
from extractor.tables.evidence import Evidence, file_schema_of, leaves
from extractor.tables.schema import Schema

Objections = dict[Contribution, dict[int, Objection]]
"""For each contribution that has any, the objection to each of its tables, by position."""

_NO_EVIDENCE = Evidence()


@dataclass(frozen=True)
class Types:
    """A dataset's schema, and the ID of the file schema that each counted table must be written in."""

    schema: Schema
    file_schemas: dict[Contribution, dict[int, str | None]]
    """A frozen table that does not fit the schema is missing. A table without columns has None."""


class Voting:
    """The vote on types, in every dataset."""

    def __init__(
        self, rulebook: Rulebook, evidence: Mapping[str, Evidence], file_schemas: dict[str, Schema]
    ) -> None:
        """The file schemas that the vote chooses are added to `file_schemas`."""
        self._rulebook, self._evidence, self._file_schemas = rulebook, evidence, file_schemas
        self._lenders: dict[str, Lenders] = {}
        self._is_open: dict[str, bool] = {}

    def set_lenders(self, dataset: str, contributions: Iterable[Contribution]) -> None:
        """Register the tables that may lend a format in this dataset. Call it before `settled`."""
        shown = {(each.folder, table.series, table.evidence) for each, _, table in _voters(contributions)}
        self._lenders[dataset] = Lenders(
            (_feed(folder, series), self._evidence[evidence])
            for folder, series, evidence in shown
            if evidence
        )

    def evidence_of(self, table: ParsedTable) -> Evidence:
        return self._evidence[table.evidence] if table.evidence else _NO_EVIDENCE

    def is_open(self, table: ParsedTable) -> bool:
        """Whether some column of the table can be read in two ways, if no other file is asked."""
        key = table.evidence or ""
        if key not in self._is_open:
            self._is_open[key] = any(each.is_open for _, each in leaves(self.evidence_of(table).columns))
        return self._is_open[key]

    def settled(self, contribution: Contribution, position: int) -> Evidence:
        """Return a table's evidence with its open columns settled as far as they can be.

        The formats that it was admitted with come first, and then those that the other files of its feed
        show.
        """
        table = contribution.tables[position]
        evidence = self.evidence_of(table)
        if not self.is_open(table):
            return evidence
        if kept := dict(contribution.formats.get(position, ())):
            evidence = with_formats(evidence, lambda path, _: kept.get(digest_of(path)))
        return self._borrowing(contribution, table, evidence)

    def contradicted(self, contribution: Contribution, position: int) -> list[str]:
        """The columns that were admitted in one format, while their feed now shows only another."""
        table, kept = contribution.tables[position], dict(contribution.formats.get(position, ()))
        if not self.is_open(table):
            return []
        afresh = self._borrowing(contribution, table, self.evidence_of(table))
        return [
            path
            for path, column in leaves(afresh.columns)
            if len(column.interpretations) == 1
            and kept.get(digest_of(path)) not in (None, column.interpretations[0].format)
        ]

    def _borrowing(self, contribution: Contribution, table: ParsedTable, evidence: Evidence) -> Evidence:
        return self._lenders[contribution.dataset].settled(_feed(contribution.folder, table.series), evidence)

    def own_file_schema(self, contribution: Contribution, position: int) -> str:
        """The file schema that a table would have by itself, once its formats are settled."""
        return self._remember(file_schema_of(self.settled(contribution, position).columns, None))

    def objections(self, waiting: Sequence[Contribution], counted: Sequence[Contribution]) -> Objections:
        """Return the objections to the waiting tables' types, given the types of those that count."""
        published = Counter(self.settled(each, position) for each, position, _ in _voters(counted))
        ballots = self._ballots(waiting)
        return _by_table(ballots, vote.objections(Counter(ballots.values()), published))

    def minority(self, counted: Sequence[Contribution]) -> Objections:
        """The counted tables that keep a column from having the type of most files."""
        ballots = self._ballots([each for each in counted if not each.is_frozen], all_belong=True)
        return _by_table(ballots, vote.objections(Counter(ballots.values())))

    def frozen_that_do_not_fit(self, counted: Sequence[Contribution]) -> set[Contribution]:
        """Return the frozen contributions that cannot be cast to the schema which `counted` would give."""
        file_schemas = self.types(counted).file_schemas
        return {each for each in counted if len(file_schemas[each]) < len(each.tables)}

    def types(self, counted: Sequence[Contribution]) -> Types:
        """The narrowest schema that holds all of these. A column on which they disagree is text."""
        readable = [each for each in counted if not each.is_frozen]
        settled = {(each, position): self.settled(each, position) for each, position, _ in _voters(readable)}
        frozen_tables = (table for each in counted if each.is_frozen for table in each.tables.values())
        frozen_ids = {table.file_schema for table in frozen_tables if table.file_schema}
        frozen = [self._file_schemas[schema_id] for schema_id in frozen_ids]
        tables = with_mixed_units_as_text(
            (each.tables[position].captures, evidence) for (each, position), evidence in settled.items()
        )
        schema, fitting = fold.schema_of(tables, frozen)

        chosen = {it: self._remember(file_schema_of(it.columns, schema)) for it in set(settled.values())}
        widened = {file_schema_id(it): self._remember(fold.widened(it, schema)) for it in fitting}
        file_schemas: dict[Contribution, dict[int, str | None]] = {each: {} for each in counted}
        for each in counted:
            for position, table in each.tables.items():
                if (each, position) in settled:
                    file_schemas[each][position] = chosen[settled[each, position]]
                elif not table.file_schema:
                    file_schemas[each][position] = None
                elif wider := widened.get(file_schema_id(self._file_schemas[table.file_schema])):
                    file_schemas[each][position] = wider
        return Types(schema, file_schemas)

    def _ballots(
        self, contributions: Iterable[Contribution], *, all_belong: bool = False
    ) -> dict[tuple[Contribution, int], vote.Ballot]:
        return {
            (each, position): vote.Ballot(
                self.settled(each, position),
                is_named=all_belong or bool(self._rulebook.dataset_rule(table.rule).name),
            )
            for each, position, table in _voters(contributions)
        }

    def _remember(self, columns: Schema) -> str:
        """Store a file schema under its ID, and return the ID."""
        schema_id = file_schema_id(columns)
        self._file_schemas[schema_id] = columns
        return schema_id


def _voters(contributions: Iterable[Contribution]) -> Iterator[tuple[Contribution, int, ParsedTable]]:
    """Each table that has a say on types, with its contribution and its position."""
    for each in contributions:
        for position, table in each.tables.items():
            if table.evidence:
                yield each, position, table


def _feed(folder: str, series: str) -> str:
    """Return a key for the tables that may borrow formats from each other: a series in an undated folder."""
    return f"{undated(folder)}/{series}"


def _by_table(
    ballots: Mapping[tuple[Contribution, int], vote.Ballot], found: Mapping[vote.Ballot, Objection]
) -> Objections:
    objections: Objections = defaultdict(dict)
    for (each, position), ballot in ballots.items():
        if ballot in found:
            objections[each][position] = found[ballot]
    return objections
