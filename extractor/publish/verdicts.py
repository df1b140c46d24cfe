"""The tables as a function of the drafts: who fails, which types win, and which rows are published.

Nothing here depends on the order of files or on earlier types, and nothing touches a bucket.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from extractor.base.models import Failure
from extractor.publish.counting import Place, not_counted
from extractor.publish.drafts import Candidate, Draft
from extractor.store.catalog import HISTORY_SUFFIX, Entry, Reading, Table
from extractor.store.jobs import Task, Wanted, typing_id
from extractor.store.rulebook import Rulebook
from extractor.tables import vote
from extractor.tables.evidence import Evidence
from extractor.tables.schema import Schema
from extractor.tables.series import original_of

BallotKey = tuple[str, str, bool]
"""A `vote.Ballot`, with its evidence by ID, which is quicker to count."""


@dataclass
class Verdicts:
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """For each folder. Tables that are not published have no slices."""
    schemas: dict[str, Schema] = field(default_factory=dict)
    second_readings: dict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))
    """For each folder, the files whose rows are missing or have other types than the vote has chosen."""
    waiting: set[str] = field(default_factory=set)
    """The datasets that cannot change until those have been read."""
    widened: set[Place] = field(default_factory=set)
    """Files whose last good rows are to be cast to the typing that their entry gives."""


@dataclass(slots=True)
class _Case:
    """One file on its way to a verdict."""

    folder: str
    candidate: Candidate
    tables: list[int]
    """The positions of the reading's tables that count."""
    not_counted: str | None
    error: Failure | None
    objections: dict[int, vote.Objection] = field(default_factory=dict)
    is_good_version_back: bool = False

    @property
    def reading(self) -> Reading:
        return self.candidate.readings[0]

    @property
    def stale(self) -> Reading | None:
        """The last good rows, if they may stay: when new bytes fail, or the old ones cannot be opened."""
        last_good = None if self.is_good_version_back else self.candidate.last_good
        if self.error and last_good and (last_good.md5 != self.candidate.file.md5 or self.reading.retry):
            return last_good
        return None


class Judge:
    def __init__(
        self, rulebook: Rulebook, evidence: Mapping[str, Evidence], typings: dict[str, Schema]
    ) -> None:
        """The typings that the vote chooses are added to `typings`."""
        self._rulebook, self._evidence, self._typings = rulebook, evidence, typings

    def judge(self, drafts: Mapping[str, Draft]) -> Verdicts:
        """Every file of the drafts must have a reading."""
        reasons = not_counted(drafts)
        cases = [
            self._open_case(folder, candidate, reasons.get((folder, candidate.file.id)))
            for folder, draft in drafts.items()
            for candidate in draft.candidates
        ]
        self._refuse_names_of_histories(cases)
        votes = self._votes(cases)
        self._fail_losers(cases, votes)
        _drop_repeated_stale_rows(cases)
        settlements = self._settle(cases, votes)
        verdicts = Verdicts(
            {folder: [] for folder in drafts}, {name: each.schema for name, each in settlements.items()}
        )
        chosen = {
            (dataset, key): self._remember(settlements[dataset].typings[self._ballot(key)])
            for dataset, survivors in self._votes(cases).items()
            for key in survivors
        }
        for case in cases:
            verdicts.entries[case.folder].append(self._entry(case, chosen, settlements, verdicts))
        return verdicts

    def _open_case(self, folder: str, candidate: Candidate, reason: str | None) -> _Case:
        if reason:
            return _Case(folder, candidate, [], reason, None)
        reading = candidate.readings[0]
        tables = [at for at, table in enumerate(reading.tables) if self._is_asked_for(candidate, table)]
        return _Case(folder, candidate, tables, None, reading.error)

    def _is_asked_for(self, candidate: Candidate, table: Table) -> bool:
        """An archive is read as a whole, though a rule may keep only some members, or their history."""
        rule = self._rulebook.dataset_rule(table.rule)
        if candidate.file.valid_from:
            return rule.history and table.typing is not None
        return not candidate.file.is_removed or rule.on_removed == "keep"

    def _refuse_names_of_histories(self, cases: list[_Case]) -> None:
        histories = {name for case in cases if case.candidate.file.valid_from for name in _datasets(case)}
        for case in (case for case in cases if histories and not case.candidate.file.valid_from):
            if clash := min(_datasets(case) & histories, default=None):
                case.error = Failure(
                    code="name_of_a_history",
                    message=f"Its dataset would be {clash}, which is the history of "
                    f"{clash.removesuffix(HISTORY_SUFFIX)}. Give it a [[dataset]] rule with another `name`.",
                )

    def _votes(self, cases: list[_Case]) -> dict[str, Counter[BallotKey]]:
        """The ballots of the files that have not failed so far, by dataset."""
        votes: dict[str, Counter[BallotKey]] = defaultdict(Counter)
        for case in (case for case in cases if not case.error):
            for table in (case.reading.tables[at] for at in case.tables):
                if table.evidence:
                    votes[table.dataset][self._key(table)] += 1
        return votes

    def _fail_losers(self, cases: list[_Case], votes: dict[str, Counter[BallotKey]]) -> None:
        objections: dict[tuple[str, BallotKey], vote.Objection] = {}
        for dataset, counts in votes.items():
            found = vote.objections(self._ballots(counts))
            objections |= {(dataset, key): each for key in counts if (each := found.get(self._ballot(key)))}
        for case in (case for case in cases if objections and not case.error):
            tables = ((at, case.reading.tables[at]) for at in case.tables)
            case.objections = {
                at: objection
                for at, table in tables
                if (objection := objections.get((table.dataset, self._key(table))))
            }
            if case.objections:
                at, objection = min(case.objections.items())
                error = objection.error()
                case.error = Failure(code=error.code, message=case.reading.tables[at].where + error.message)

    def _settle(self, cases: list[_Case], votes: dict[str, Counter[BallotKey]]) -> dict[str, vote.Settlement]:
        survivors = self._votes(cases)
        stale: dict[str, set[str]] = defaultdict(set)
        for reading in filter(None, (case.stale for case in cases)):
            for table in reading.tables:
                if table.typing and table.slices is not None:
                    stale[table.dataset].add(table.typing)
        return {
            dataset: vote.settle(
                self._ballots(votes.get(dataset, {})),
                self._ballots(survivors.get(dataset, {})),
                [self._typings[each] for each in sorted(stale.get(dataset, ()))],
            )
            for dataset in survivors.keys() | stale.keys()
        }

    def _entry(
        self,
        case: _Case,
        chosen: Mapping[tuple[str, BallotKey], str],
        settlements: Mapping[str, vote.Settlement],
        verdicts: Verdicts,
    ) -> Entry:
        published = [] if case.error else case.tables
        tables = case.reading.tables
        wanted = {at: chosen.get((tables[at].dataset, self._key(tables[at]))) for at in published}
        reading = next((each for each in case.candidate.readings if _fits(each, wanted)), None)
        if reading is None:
            typings = (
                Wanted(tables[at].member, tables[at].dataset, tables[at].tab, typing)
                for at, typing in wanted.items()
                if typing
            )
            verdicts.second_readings[case.folder].append(Task(case.candidate.file, tuple(typings)))
            verdicts.waiting |= _datasets(case)
            # No commit follows. For a dry run, this says that the rows will be there.
            reading = replace(case.reading, tables=tuple(replace(table, slices=()) for table in tables))
        earlier = case.candidate.entry
        entry = Entry(
            file=case.candidate.file,
            reading=_publishing(reading, wanted),
            objections=case.objections,
            error=case.error,
            last_good=self._fitted(case, settlements, verdicts),
            not_counted=case.not_counted,
            twin=earlier.twin if earlier else None,
        )
        return earlier if earlier and entry == earlier else entry

    def _fitted(
        self, case: _Case, settlements: Mapping[str, vote.Settlement], verdicts: Verdicts
    ) -> Reading | None:
        """The last good rows in the present types, or None if they do not fit."""
        if not (stale := case.stale):
            return None
        tables = []
        for table in (table for table in stale.tables if table.slices is not None):
            if table.typing:
                if (columns := settlements[table.dataset].stale.get(self._typings[table.typing])) is None:
                    continue
                table = replace(table, typing=self._remember(columns))
            tables.append(table)
        if any(table not in stale.tables for table in tables):
            verdicts.widened.add((case.folder, case.candidate.file.id))
        earlier = case.candidate.entry or case.candidate
        modified_time = stale.modified_time or earlier.file.modified_time
        return (
            replace(stale, tables=tuple(tables), rejected=(), modified_time=modified_time) if tables else None
        )

    def _key(self, table: Table) -> BallotKey:
        return table.evidence or "", table.series, bool(self._rulebook.dataset_rule(table.rule).name)

    def _ballot(self, key: BallotKey) -> vote.Ballot:
        return vote.Ballot(self._evidence[key[0]], key[1], key[2])

    def _ballots(self, counts: Mapping[BallotKey, int]) -> dict[vote.Ballot, int]:
        return {self._ballot(key): count for key, count in sorted(counts.items())}

    def _remember(self, columns: Schema) -> str:
        self._typings[name := typing_id(columns)] = columns
        return name


def _drop_repeated_stale_rows(cases: list[_Case]) -> None:
    """Where someone has put the good version back beside the bad one, its rows must not count twice."""
    stale = {(case.folder, reading.md5): case for case in cases if (reading := case.stale)}
    for case in (case for case in cases if stale and case.tables and not case.error):
        file = case.candidate.file
        if (failing := stale.get((case.folder, file.md5))) and not file.valid_from:
            failing.is_good_version_back |= original_of(file.drive_path) == original_of(
                failing.candidate.file.drive_path
            )


def _datasets(case: _Case) -> set[str]:
    return {case.reading.tables[at].dataset for at in case.tables}


def _fits(reading: Reading, wanted: Mapping[int, str | None]) -> bool:
    """Whether the reading has the rows of the tables at these positions, in these typings."""
    tables = reading.tables
    return all(
        at < len(tables) and tables[at].slices is not None and tables[at].typing == typing
        for at, typing in wanted.items()
    )


def _publishing(reading: Reading, positions: Mapping[int, object]) -> Reading:
    """The reading without the rows of its other tables."""
    if all(at in positions or table.slices is None for at, table in enumerate(reading.tables)):
        return reading
    tables = (
        table if at in positions else replace(table, slices=None) for at, table in enumerate(reading.tables)
    )
    return replace(reading, tables=tuple(tables))
