"""The tables as a function of the drafts: who fails, which types win, and which rows are published.

Nothing here depends on the order of files or on earlier types, and nothing touches a bucket.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from extractor.base.models import Failure
from extractor.publish.counting import Place, not_counted
from extractor.publish.drafts import Candidate, Draft
from extractor.publish.stale import LastGood, StaleRows
from extractor.store.catalog import HISTORY_SUFFIX, Entry, File, Reading, Table
from extractor.store.jobs import Task, Wanted, typing_id
from extractor.store.rulebook import Rulebook
from extractor.tables import vote
from extractor.tables.evidence import Evidence
from extractor.tables.schema import Schema
from extractor.tables.series import original_of

BallotKey = tuple[str, str, bool]
"""A `vote.Ballot`, with its evidence by ID, which is quicker to count."""
Votes = Mapping[str, Counter[BallotKey]]
"""For each dataset, how many tables have each ballot."""
Typings = Mapping[int, str | None]
"""For each table of a reading that is to be published, by its position, the ID of the typing it needs."""


@dataclass
class Verdicts:
    """What the tables would be. They can be committed only if no second reading is needed."""

    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """For each folder. Tables that are not published have no slices."""
    schemas: dict[str, Schema] = field(default_factory=dict)
    second_readings: dict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))
    """For each folder, the files whose rows are missing or have other types than the vote has chosen."""
    waiting: set[str] = field(default_factory=set)
    """The datasets that cannot change until those have been read."""
    widened: set[Place] = field(default_factory=set)
    """Files whose last good rows are to be cast to the typing that their entry gives."""

    def read_again(self, folder: str, file: File, reading: Reading | None, wanted: Typings) -> None:
        """Ask for a reading of the file, in which these of the tables of `reading` have these typings."""
        tables = [(reading.tables[at], typing) for at, typing in wanted.items()] if reading else []
        typings = (Wanted(it.member, it.dataset, it.tab, typing) for it, typing in tables if typing)
        self.second_readings[folder].append(Task(file, tuple(typings)))
        self.waiting.update(table.dataset for table, _ in tables)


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
    last_good: tuple[File, Reading] | None = None
    """The version whose rows stay while it fails, and those rows."""

    @property
    def reading(self) -> Reading:
        return self.candidate.readings[0]


class Judge:
    """Gives the verdict on every file of every folder."""

    def __init__(
        self,
        rulebook: Rulebook,
        evidence: Mapping[str, Evidence],
        typings: dict[str, Schema],
        stale: StaleRows,
    ) -> None:
        """The typings that the vote chooses are added to `typings`."""
        self._rulebook, self._evidence, self._typings, self._stale = rulebook, evidence, typings, stale

    def judge(self, drafts: Mapping[str, Draft]) -> Verdicts:
        """Every file of the drafts must have a reading."""
        verdicts, reasons = Verdicts({folder: [] for folder in drafts}), not_counted(drafts)
        cases = [
            self._open_case(folder, candidate, reasons.get((folder, candidate.file.id)))
            for folder, draft in drafts.items()
            for candidate in draft.candidates
        ]
        self._refuse_names_of_histories(cases)
        votes = self._votes(cases)
        self._fail_losers(cases, votes)
        survivors = self._votes(cases)
        for case in (case for case in cases if case.error):
            if last_good := self._stale.find(case.folder, case.candidate, drafts):
                self._keep_last_good(case, last_good, votes, survivors, verdicts)
        _drop_repeated_stale_rows(cases)
        settlements = self._settle(cases, votes, survivors)
        verdicts.schemas = {name: each.schema for name, each in settlements.items()}
        chosen = {
            (dataset, key): self._remember(settlements[dataset].typings[self._ballot(key)])
            for dataset, keys in survivors.items()
            for key in keys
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
        """Whether the rules want this table of a removed file or a past version.

        An archive is read as a whole, though a rule may keep only some of its members, or their history.
        """
        rule = self._rulebook.dataset_rule(table.rule)
        if candidate.file.valid_from:
            return rule.history and table.typing is not None
        return not candidate.file.is_removed or rule.on_removed == "keep"

    def _refuse_names_of_histories(self, cases: list[_Case]) -> None:
        """Fail each file whose dataset would have the name of another's history."""
        histories = {name for case in cases if case.candidate.file.valid_from for name in _datasets(case)}
        for case in (case for case in cases if histories and not case.candidate.file.valid_from):
            if clash := min(_datasets(case) & histories, default=None):
                case.error = Failure(
                    code="name_of_a_history",
                    message=f"Its dataset would be {clash}, which is the history of "
                    f"{clash.removesuffix(HISTORY_SUFFIX)}. Give it a [[dataset]] rule with another `name`.",
                )

    def _votes(self, cases: list[_Case]) -> Votes:
        """The ballots of the files that have not failed so far, by dataset."""
        votes: dict[str, Counter[BallotKey]] = defaultdict(Counter)
        for case in (case for case in cases if not case.error):
            for table in (case.reading.tables[at] for at in case.tables):
                if table.evidence:
                    votes[table.dataset][self._key(table)] += 1
        return votes

    def _fail_losers(self, cases: list[_Case], votes: Votes) -> None:
        """Fail each file that has a table on the losing side of a vote."""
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

    def _keep_last_good(
        self, case: _Case, last_good: LastGood, votes: Votes, survivors: Votes, verdicts: Verdicts
    ) -> None:
        """Give the case its stale rows, or ask for the reading that they need."""
        if not last_good.readings:
            return verdicts.read_again(case.folder, last_good.file, None, {})
        first = last_good.readings[0]
        wanted = {
            at: self._typing_beside(table, votes, survivors) if last_good.is_fresh else table.typing
            for at, table in enumerate(first.tables)
            if table.slices is not None and self._is_asked_for(case.candidate, table)
        }
        if reading := _reading_in(last_good.readings, wanted):
            case.last_good = last_good.file, _publishing(reading, wanted)
            return None
        return verdicts.read_again(case.folder, last_good.file, first, wanted)

    def _typing_beside(self, table: Table, votes: Votes, survivors: Votes) -> str | None:
        """The typing that a table with no vote would get among the others, whose formats it may borrow."""
        if not table.evidence:
            return None
        key = self._key(table)
        ballots, surviving = (
            self._ballots(Counter([key]) + each.get(table.dataset, Counter())) for each in (votes, survivors)
        )
        return self._remember(vote.settle(ballots, surviving).typings[self._ballot(key)])

    def _settle(self, cases: list[_Case], votes: Votes, survivors: Votes) -> dict[str, vote.Settlement]:
        """Choose each dataset's schema, from the files that have not failed and from the stale rows."""
        stale: dict[str, set[str]] = defaultdict(set)
        for _, reading in filter(None, (case.last_good for case in cases)):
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
        """The file's next entry. If no reading has its rows in the chosen types, another is asked for."""
        file, earlier, tables = case.candidate.file, case.candidate.entry, case.reading.tables
        published = [] if case.error else case.tables
        wanted = {at: chosen.get((tables[at].dataset, self._key(tables[at]))) for at in published}
        if not (reading := _reading_in(case.candidate.readings, wanted)):
            verdicts.read_again(case.folder, file, reading := case.reading, wanted)
        last_good = self._fitted(case, settlements, verdicts)
        entry = Entry(
            file=file,
            reading=_publishing(reading, wanted),
            objections=case.objections,
            error=case.error,
            last_good=last_good,
            last_good_file=case.last_good[0]
            if last_good and case.last_good and case.last_good[0].origin
            else None,
            not_counted=case.not_counted,
            twin=earlier.twin if earlier else None,
        )
        return earlier if earlier and entry == earlier else entry  # The same object saves memory.

    def _fitted(
        self, case: _Case, settlements: Mapping[str, vote.Settlement], verdicts: Verdicts
    ) -> Reading | None:
        """The last good rows in the present types, or None if they do not fit."""
        if not case.last_good:
            return None
        (version, stale), tables = case.last_good, []
        for table in (table for table in stale.tables if table.slices is not None):
            if table.typing:
                if (columns := settlements[table.dataset].stale.get(self._typings[table.typing])) is None:
                    continue
                table = replace(table, typing=self._remember(columns))
            tables.append(table)
        if any(table not in stale.tables for table in tables):
            verdicts.widened.add((case.folder, case.candidate.file.id))
        modified_time = stale.modified_time or version.modified_time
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
    """Take stale rows away where their version counts by itself, so that they do not count twice.

    Someone may have uploaded it again beside the bad one, or it may have been restored or moved elsewhere.
    """
    by_bytes: dict[tuple[str, str], list[_Case]] = defaultdict(list)
    by_drive_id: dict[str, _Case] = {}
    for case in cases:
        if case.last_good and not case.candidate.file.valid_from:
            version, reading = case.last_good
            by_bytes[case.folder, reading.md5].append(case)
            by_drive_id[version.drive_id] = case
    for case in (
        case for case in cases if by_bytes and not (case.not_counted or case.candidate.file.valid_from)
    ):
        file = case.candidate.file
        if (failing := by_drive_id.get(file.drive_id)) and failing is not case:
            failing.last_good = None
        for failing in by_bytes.get((case.folder, file.md5), ()) if case.tables and not case.error else ():
            if original_of(file.drive_path) == original_of(failing.candidate.file.drive_path):
                failing.last_good = None


def _datasets(case: _Case) -> set[str]:
    return {case.reading.tables[at].dataset for at in case.tables}


def _reading_in(readings: Sequence[Reading], wanted: Typings) -> Reading | None:
    """The first of the readings that has the rows of these tables in these typings."""

    def fits(tables: Sequence[Table]) -> bool:
        return all(
            at < len(tables) and tables[at].slices is not None and tables[at].typing == typing
            for at, typing in wanted.items()
        )

    return next((reading for reading in readings if fits(reading.tables)), None)


def _publishing(reading: Reading, positions: Typings) -> Reading:
    """The reading without the rows of its other tables."""
    if all(at in positions or table.slices is None for at, table in enumerate(reading.tables)):
        return reading
    tables = (
        table if at in positions else replace(table, slices=None) for at, table in enumerate(reading.tables)
    )
    return replace(reading, tables=tuple(tables))
