"""Prepares each file for the gate.

It splits a version's tables into one `Contribution` for each dataset, marks those that count already, links
the others to the earlier rows that they would replace, and holds what failed to parse.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from extractor.publish.counting import not_counted
from extractor.publish.drafts import Candidate, Draft
from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.decisions import DecisionsInForce
from extractor.publish.gate.voting import Voting
from extractor.publish.predecessors import is_erased
from extractor.publish.starting_point import StartingPoint
from extractor.store.admissions import Admission, digest_of
from extractor.store.catalog import HISTORY_SUFFIX, NotCounted
from extractor.store.files import MirroredFile
from extractor.store.holds import IGNORED, FileName, Hold, is_withheld
from extractor.store.readings import ParsedTable, Reading
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.series import original_of


@dataclass(eq=False, slots=True)
class Assessment:
    """The working state of one version while it is judged. `verdicts` turns it into a catalog entry."""

    folder: str
    candidate: Candidate
    reading: Reading
    """The one of the candidate's readings that it is judged by."""
    contributions: dict[str, Contribution] = field(default_factory=dict)
    """By dataset."""
    holds: list[Hold] = field(default_factory=list)
    """The holds on the whole file. Those that concern one dataset are on its contribution."""
    not_counted: NotCounted | None = None
    admissions: Sequence[Admission] = ()
    """The records that these very bytes have been admitted before."""
    predecessors: Sequence["Assessment"] = ()

    @property
    def file(self) -> MirroredFile:
        return self.candidate.file

    @property
    def loaded_at(self) -> datetime | None:
        return next((each.loaded_at for each in self.admissions), None)


@dataclass
class Assessor:
    """Makes the assessments of all files. The versions in histories get theirs later, from `history`."""

    drafts: Mapping[str, Draft]
    rulebook: Rulebook
    voting: Voting
    start: StartingPoint

    @cached_property
    def decisions(self) -> DecisionsInForce:
        return DecisionsInForce(self.start.decisions, self.start.admissions)

    def assessments(self) -> list[Assessment]:
        """Return an assessment of each current file, with those of its predecessors inside it."""
        reasons = not_counted(self.drafts, self._copy_stays)
        assessments = [
            Assessment(folder, each, each.readings[0], not_counted=reasons.get((folder, each.file.id)))
            for folder, draft in self.drafts.items()
            for each in draft.candidates
            if each.file.is_current
        ]
        eligible = [assessed for assessed in assessments if not assessed.not_counted]
        present = {assessed.file.drive_id for assessed in eligible}
        earlier = self._predecessors_by_successor()
        for assessed in eligible:
            self._fill_in(assessed, earlier.get((assessed.folder, assessed.file.id), ()), present)
        versions = [version for assessed in eligible for version in (assessed, *assessed.predecessors)]
        _follow_renamed_datasets(versions)
        self._refuse_names_of_histories(versions)
        for assessed in eligible:
            self._link_predecessors(assessed)
            self._apply_dismissal(assessed)
        _let_copies_take_over(eligible)
        return assessments

    def _copy_stays(self, copy: MirroredFile, original: MirroredFile) -> bool:
        """Whether a copy that counts is to stay, because a person has taken out its original's rows."""
        admissions = self.start.admissions.owned_by(copy.drive_id)
        counts = any(each.file.md5 == copy.md5 and not each.rows_stay_out for each in admissions)
        return counts and self.decisions.rows_ignored(original) is not None

    def _predecessors_by_successor(self) -> dict[tuple[str, str], list[Candidate]]:
        """Group the drafts' predecessors by folder and by their successor's ID, leaving out erased ones."""
        found = defaultdict(list)
        for folder, draft in self.drafts.items():
            for each in (each for each in draft.candidates if each.file.precedes):
                stored_in = self.drafts.get(each.file.origin[0] if each.file.origin else folder)
                if not (stored_in and is_erased(each.file, stored_in.folder.erased)):
                    found[folder, each.file.precedes or ""].append(each)
        return found

    def _fill_in(self, assessed: Assessment, earlier: Sequence[Candidate], present: set[str]) -> None:
        """Fill in a present file's contributions and predecessors."""
        file = assessed.file
        if self.decisions.rows_ignored(file):
            assessed.holds = [Hold(code=IGNORED, message="A person has taken its rows out.", state="ignored")]
            return
        admissions = self.start.admissions.of(assessed.folder, file, present)
        assessed.predecessors = [Assessment(assessed.folder, each, each.readings[0]) for each in earlier]
        for version in (assessed, *assessed.predecessors):
            version.admissions = [each for each in admissions if each.file.md5 == version.file.md5]
            self._add_contributions(version)
        if error := assessed.reading.error:
            assessed.holds = self._after_decisions(assessed, [Hold(code=error.code, message=error.message)])

    def _add_contributions(self, assessed: Assessment) -> None:
        """Group a version's tables by dataset, and mark each group as failed, counting or waiting."""
        file, is_frozen = assessed.file, assessed.candidate.is_frozen
        if assessed.reading.error:
            return
        for position, table in enumerate(assessed.reading.tables):
            # A zip is read as a whole, though a rule may keep only some of its members once it is removed.
            if file.is_removed and self.rulebook.dataset_rule(table.rule).on_removed != "keep":
                continue
            if table.dataset not in assessed.contributions:
                assessed.contributions[table.dataset] = Contribution(
                    assessed.folder, file, table.dataset, {}, is_frozen=is_frozen
                )
            assessed.contributions[table.dataset].tables[position] = table
        needs_review = any(self._needs_review(assessed, each) for each in assessed.admissions)
        for each in assessed.contributions.values():
            each.needs_review = needs_review
            if failures := [*_failures(each)]:
                each.holds = self._after_decisions(assessed, failures)
            else:
                covering = [it for it in assessed.admissions if it.covers(each.dataset)]
                each.counts = bool(covering)
                each.is_back_from_move = each.counts and all(it.is_remembered for it in covering)
                if not each.counts:
                    each.rows_before_leaving = self.start.admissions.rows_before_leaving(file, each.dataset)
                each.was_held = not each.counts and self._was_held(each)
                _keep_formats(each, assessed.admissions)

    def _was_held(self, contribution: Contribution) -> bool:
        """Whether an earlier commit has held this contribution.

        The folder forgets a hold once a person has accepted it. So after an undo, only the decision shows it.
        """
        file, withheld = contribution.file, self.drafts[contribution.folder].folder.withheld
        return is_withheld(withheld, file, contribution.dataset) or self.decisions.was_ever_accepted(file)

    def _needs_review(self, assessed: Assessment, admission: Admission) -> bool:
        """Whether a version that counts is to be judged again.

        That is so if the rules or its place have changed since it was admitted, or its admission asks for it.
        """
        has_moved = (
            admission.folder != assessed.folder or admission.file.drive_path != assessed.file.drive_path
        )
        return self.start.rules_changed or has_moved or admission.needs_review

    def _refuse_names_of_histories(self, versions: Sequence[Assessment]) -> None:
        """Hold each file whose dataset would have the name of another's history."""
        histories = {
            table.dataset
            for draft in self.drafts.values()
            for each in draft.candidates
            if each.file.valid_from
            for table in each.readings[0].tables
            if self.rulebook.dataset_rule(table.rule).history
        }
        for assessed in versions:
            for dataset in histories.intersection(assessed.contributions):
                hold = Hold(
                    code="name_of_a_history",
                    message=f"Its dataset would be {dataset}, which is the history of "
                    f"{dataset.removesuffix(HISTORY_SUFFIX)}.",
                    advice="Give it a [[dataset]] rule with another `name`.",
                    dataset=dataset,
                )
                assessed.contributions[dataset].counts = False
                assessed.contributions[dataset].holds = self._after_decisions(assessed, [hold])

    def _link_predecessors(self, assessed: Assessment) -> None:
        """Tell each of a file's contributions which earlier rows it would replace."""
        for version in assessed.predecessors:
            version.contributions = {name: it for name, it in version.contributions.items() if it.counts}
        earlier = {
            name: it for version in assessed.predecessors for name, it in version.contributions.items()
        }
        if assessed.holds:  # It has failed as a whole, so it replaces nothing.
            return
        for dataset, rows in earlier.items():
            successor = assessed.contributions.get(dataset) or self._renamed_contribution(
                rows, assessed, earlier
            )
            if successor is None:  # Its tab has gone, which would leave none of those rows.
                successor = assessed.contributions[dataset] = Contribution(
                    assessed.folder, assessed.file, dataset, {}
                )
            successor.predecessor = rows
            if successor.counts:
                rows.counts = False

    def _apply_dismissal(self, assessed: Assessment) -> None:
        """Mark a version that a person has dismissed with `ignore`, so that the gate does not judge it."""
        if dismissal := self.decisions.dismissal(assessed.file):
            for each in (each for each in assessed.contributions.values() if each.is_waiting):
                message, others = "A person has dismissed it.", dismissal.others
                code = dismissal.codes[0]
                each.holds = [
                    Hold(code=code, message=message, dataset=each.dataset, state="ignored", others=others)
                ]

    def _renamed_contribution(
        self, rows: Contribution, assessed: Assessment, earlier: Mapping[str, Contribution]
    ) -> Contribution | None:
        """Find the file's contribution to a new dataset that has most of the columns of the earlier `rows`.

        Renaming a tab gives such a contribution, where the dataset is named after the tab.
        """
        columns = self._column_names(rows)
        for each in assessed.contributions.values():
            is_free = each.dataset not in earlier and not (each.counts or each.predecessor)
            if is_free and len(columns & self._column_names(each)) > len(columns) / 2:
                return each
        return None

    def _column_names(self, contribution: Contribution) -> set[str]:
        evidence = map(self.voting.evidence_of, contribution.tables.values())
        return {column.name for each in evidence for column in each.columns if not column.is_added}

    def _after_decisions(self, assessed: Assessment, holds: Sequence[Hold]) -> list[Hold]:
        return self.decisions.applied(FileName.of(assessed.folder, assessed.file), assessed.file, holds)


def _failures(contribution: Contribution) -> Iterator[Hold]:
    """A hold for each tab or member that did not parse."""
    for position, table in contribution.tables.items():
        if error := table.error:
            yield Hold(code=error.code, message=error.message, dataset=table.dataset, table=position)


def _table_digest(table: ParsedTable) -> str:
    return digest_of(table.member, table.tab)


def _keep_formats(contribution: Contribution, admissions: Sequence[Admission]) -> None:
    """Give each table the date orders and decimal marks that it had borrowed when it was admitted."""
    for admitted in (each for admission in admissions for each in admission.listed_tables if each.formats):
        for position, table in contribution.tables.items():
            if _table_digest(table) == admitted.table:
                contribution.formats[position] = admitted.formats


def _follow_renamed_datasets(versions: Sequence[Assessment]) -> None:
    """Let admitted tables go on counting when a new file name or rule moves them to an empty dataset.

    In a dataset that has rows already, they are judged like any new file.
    """
    has_rows = {it.dataset for assessed in versions for it in assessed.contributions.values() if it.counts}
    for assessed in (assessed for assessed in versions if assessed.admissions):
        admitted = {table.table for admission in assessed.admissions for table in admission.listed_tables}
        for each in assessed.contributions.values():
            if each.dataset not in has_rows and not each.holds:
                each.counts = all(_table_digest(table) in admitted for table in each.tables.values())


def _let_copies_take_over(assessments: Sequence[Assessment]) -> None:
    """Make a new upload the successor of another file's predecessor, if it is a copy of that predecessor.

    Someone has uploaded the good version again, as `sales (1).csv`, beside the held `sales.csv`. Its rows
    must replace the predecessor's, or they would count twice.
    """
    kept = {
        (assessed.folder, version.file.md5, original_of(assessed.file.drive_path)): version
        for assessed in assessments
        for version in assessed.predecessors
        if version.file.md5 != assessed.file.md5
    }
    md5s = {md5 for _, md5, _ in kept}
    for assessed in (assessed for assessed in assessments if assessed.file.md5 in md5s):
        if version := kept.get((assessed.folder, assessed.file.md5, original_of(assessed.file.drive_path))):
            for dataset, each in assessed.contributions.items():
                each.predecessor = each.predecessor or version.contributions.get(dataset)
