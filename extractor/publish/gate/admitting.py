"""Judges each dataset's waiting contributions against those that count, and admits what nothing holds.

A newcomer never pushes out a file that counts. That file stays in the table, and at most a person is asked
about it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from extractor.config.rules import Doubt
from extractor.publish.gate.checks import failed_checks
from extractor.publish.gate.columns import LosesColumn, OtherCurrency
from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.decisions import DecisionsInForce
from extractor.publish.gate.order import Unordered
from extractor.publish.gate.percentages import MixesPercentages
from extractor.publish.gate.reason import DatasetContext, Reason
from extractor.publish.gate.repeats import Repeats
from extractor.publish.gate.shrinks import Shrinks
from extractor.publish.gate.timeline import Timeline
from extractor.publish.gate.voting import Voting
from extractor.store.holds import Hold, HoldState
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.objection import Objection

REASONS: tuple[type[Reason], ...] = (
    OtherCurrency,
    MixesPercentages,
    Repeats,
    Shrinks,
    LosesColumn,
    Unordered,
)
"""A file's holds are listed in this order, after those about its types and before its failed checks."""

_OPTIONAL_CODES = get_args(Doubt)
"""The codes that a rule's `hold_if` can turn off."""


def admit(
    datasets: Mapping[str, Sequence[Contribution]],
    rulebook: Rulebook,
    voting: Voting,
    decisions: DecisionsInForce,
) -> None:
    """Set `counts` and `holds` on every contribution.

    One that comes with holds of its own, because it did not parse or has been dismissed, is not admitted.
    """
    gates = [
        _Gate(contributions, rulebook, voting, decisions)
        for contributions in datasets.values()
        if any(each.needs_review or each.is_waiting for each in contributions)
    ]
    has_changed = True
    while has_changed:  # What is admitted can settle another file's doubt, so those are judged again.
        has_changed = False
        for gate in gates:
            has_changed |= gate.admit_waiting()
    for contributions in datasets.values():
        _question_types([each for each in contributions if each.counts], voting, decisions)


def question_checks(counted: Contribution, decisions: DecisionsInForce) -> list[Hold]:
    """A question for each check that a counted version fails, as after a new rule."""
    return _after_decisions(counted, failed_checks(counted), "question", decisions)


class _Gate:
    """The gate of one dataset."""

    def __init__(
        self,
        contributions: Sequence[Contribution],
        rulebook: Rulebook,
        voting: Voting,
        decisions: DecisionsInForce,
    ) -> None:
        self._contributions, self._rulebook = contributions, rulebook
        self._voting, self._decisions = voting, decisions
        counted = [each for each in contributions if each.counts]
        to_review = [each for each in counted if each.needs_review]
        to_review.sort(key=lambda each: (each.is_back_from_move, each.age))
        to_judge = [*to_review, *(each for each in contributions if each.is_waiting)]

        self._timeline = Timeline()
        rule = rulebook.shaping_rule(table.rule for each in contributions for table in each.tables.values())
        context = DatasetContext(rule, to_judge, self._timeline, voting, decisions)
        self._reasons = [reason(context) for reason in REASONS]
        for each in counted:
            if rule.mode != "append":
                self._timeline.add(each)
            if not each.needs_review:
                self._note(each)
        for each in to_review:
            each.holds = _after_decisions(each, self._review(each), "question", decisions)
            repeats_another = any(hold.code == Repeats.code and hold.others for hold in each.holds)
            if each.is_back_from_move and repeats_another:
                each.counts, each.holds = False, []  # Another file has taken its place.
            else:
                self._note(each)
        self._waiting = sorted((each for each in to_judge if each.is_waiting), key=lambda each: each.age)

    def admit_waiting(self) -> bool:
        """Judge each waiting contribution, the oldest first. Tell whether any was admitted."""
        if not self._waiting:
            return False
        counted = [each for each in self._contributions if each.counts]
        objections = self._voting.objections(self._waiting, counted)
        frozen = [each for each in counted if each.is_frozen]
        for each in self._waiting:
            conflicts = [*_conflicts(each, objections.get(each, {}))]
            if not conflicts:
                conflicts = self._conflicts_with_frozen(each, frozen)
            holds = [*conflicts, *self._doubts(each), *failed_checks(each)]
            each.holds = _after_decisions(each, holds, "held", self._decisions)
            if not each.holds:
                each.admit()
                self._timeline.add(each)
                self._note(each)
        has_admitted = any(each.counts for each in self._waiting)
        self._waiting = [each for each in self._waiting if not each.counts]
        return has_admitted

    def _note(self, counted: Contribution) -> None:
        for reason in self._reasons:
            reason.note(counted)

    def _doubts(self, contribution: Contribution) -> Iterator[Hold]:
        """Yield the holds of each reason that the contribution's rules have not turned off."""
        tables = contribution.tables or (contribution.predecessor or contribution).tables
        wanted = {code for it in tables.values() for code in self._rulebook.dataset_rule(it.rule).hold_if}
        for reason in self._reasons:
            if reason.code in wanted or reason.code not in _OPTIONAL_CODES:
                yield from reason.holds(contribution)

    def _review(self, counted: Contribution) -> Iterator[Hold]:
        """Yield the doubts about a contribution that counts. For a predecessor, only `repeats` matters."""
        for hold in self._doubts(counted):
            if not counted.file.precedes:
                yield hold
            elif hold.code == Repeats.code:
                yield replace(hold, message=f"The rows of its earlier version still count. {hold.message}")

    def _conflicts_with_frozen(self, newcomer: Contribution, frozen: Sequence[Contribution]) -> list[Hold]:
        """Hold a newcomer that would change a column to a type which frozen rows cannot be cast to."""
        frozen = [each for each in frozen if each.counts and not newcomer.replaces(each)]
        if not frozen:
            return []
        counted = [each for each in self._contributions if each.counts and not newcomer.replaces(each)]
        lost = self._voting.frozen_that_do_not_fit([*counted, newcomer])
        lost -= self._voting.frozen_that_do_not_fit(counted)
        if not (first := next((each for each in frozen if each in lost), None)):
            return []
        return [
            Hold(
                code="schema_conflict",
                message=f"Its types do not suit the rows of {first.name}, which cannot be read again.",
                advice="Correct it, make that file readable, or take that file out with `ignore --rows`.",
                others=(first.name,),
            )
        ]


def _question_types(counted: Sequence[Contribution], voting: Voting, decisions: DecisionsInForce) -> None:
    """Add questions about types to the counted contributions.

    They go to the few files that alone keep a column text, and to those whose borrowed format is now in
    doubt.
    """
    for each in (each for each in counted if each.formats):
        each.holds += _after_decisions(each, _doubtful_formats(each, voting), "question", decisions)
    for each, objections in voting.minority(counted).items():
        each.holds += _after_decisions(
            each, _conflicts(each, objections, is_question=True), "question", decisions
        )


def _doubtful_formats(counted: Contribution, voting: Voting) -> Iterator[Hold]:
    for position in counted.formats:
        if columns := voting.contradicted(counted, position):
            yield Hold(
                code="ambiguous_format",
                message=f"{counted.tables[position].where}Its values for {', '.join(columns)} can be read in "
                "two ways. They were read as the files beside it were written, and those now show the other.",
                advice="If that was right, `accept` it. Otherwise set its `locale` in a [[file]] rule.",
                table=position,
                subjects=tuple(columns),
            )


def _conflicts(
    contribution: Contribution, objections: Mapping[int, Objection], *, is_question: bool = False
) -> Iterator[Hold]:
    """Yield a hold for each table that the vote on types objects to."""
    for position, objection in objections.items():
        message = contribution.tables[position].where + objection.error().message
        yield Hold(
            code=objection.code,
            message=f"A column is text only because of a few files. {message}" if is_question else message,
            table=position,
            subjects=tuple(conflict.path for conflict in objection.conflicts),
            objection=objection,
        )


def _after_decisions(
    contribution: Contribution, holds: Iterable[Hold], state: HoldState, decisions: DecisionsInForce
) -> list[Hold]:
    """Give the holds their dataset and state, and drop or mark those that a person has decided about."""
    stated = [replace(hold, dataset=contribution.dataset, state=state) for hold in holds]
    return decisions.applied(contribution.name, contribution.file, stated) if stated else []
