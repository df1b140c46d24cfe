"""Finds the rows that each candidate for a total restates, which means that it repeats their sums.

The table comes as a list of segments, each a candidate or a run of other rows. They are pushed on a stack
from the top down. A candidate whose figures are the sums of the last segments takes their place:

    10, 20, Subtotal 30, 5, 7, Subtotal 12, Total 42
    Subtotal 30, Subtotal 12, Total 42
    Total 42

The same is then done from the bottom up, for totals that stand above their rows. If marked rows are left
over, both passes run once more and accept weak matches too, which at first would have hidden plainer totals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, product
from typing import Literal, NamedTuple

from extractor.tables.finder.marks import TotalCandidate
from extractor.tables.finder.sums import NEAR, Adder, Agreement, Sums

SumMatch = Literal["convincing", "few_digits", "copy", "partial", "none"]
"""How a candidate restates other rows, from the best evidence to none:

- `convincing`: in too many digits for chance.
- `few_digits`: as the sum of a whole group, but in few digits, as in 1, 2, 3.
- `copy`: as the copy of a group's only row.
- `partial`: in few digits, and as the sum of only part of a group.
"""

_NIL = 1e-6
"""A sum of floats that is smaller than this counts as 0."""

# These keep the work for each candidate small, however many there are.
_MOST_SEGMENTS_BACK = 400
_MOST_STARTS_TRIED = 8
_MOST_TERMS = 4  # Up to this many are tried with every choice of signs.
_MOST_SUBTRACTED = 12  # Up to this many are tried as the first one less all the others.
_MOST_SUBTRACTED_IN_A_RESULT = 120

# How many digits must agree, beyond the first of each figure, to rule out chance.
_DIGITS_FOR_A_GROUP = 2
_DIGITS_FOR_ANY_RUN = 3
_DIGITS_WITH_NO_OTHER_SIGN = 5
_DIGITS_WITH_SIGNS_AGAINST = 10


@dataclass(eq=False)
class Segment:
    """A candidate, a run of other rows, or, with no rows, the place of a blank row or a heading."""

    sums: Sums
    candidate: TotalCandidate | None = None
    restates: bool = False
    """It has taken the place of the segments that it restates."""

    @property
    def has_figures(self) -> bool:
        return any(self.sums.figures)

    @property
    def is_boundary(self) -> bool:
        """Whether a group of rows may start or end beside it."""
        if self.restates:
            return True
        return self.candidate.is_strong if self.candidate else not self.sums.rows


def sums_of(segments: Sequence[Segment]) -> Sums:
    return reduce(Sums.plus, (segment.sums for segment in segments))


def follows_a_gap(segment: Segment, segments: Sequence[Segment]) -> bool:
    """Whether a blank row or a heading lies just above it."""
    return not segments[segments.index(segment) - 1].sums.rows


class _Found(NamedTuple):
    """The segments that a candidate restates, and how well it does."""

    start: int
    """The index in the stack of the first segment that is restated."""
    match: SumMatch


class _Stack:
    """The segments that have been passed, with their running sums."""

    def __init__(self, zero: Sums) -> None:
        self.segments: list[Segment] = []
        self._sums_before = [zero]

    def push(self, segment: Segment) -> None:
        self.segments.append(segment)
        self._sums_before.append(self._sums_before[-1].plus(segment.sums))

    def drop_from(self, start: int) -> None:
        del self.segments[start:], self._sums_before[start + 1 :]

    def sums_from(self, start: int) -> Sums:
        return self._sums_before[-1].minus(self._sums_before[start])

    def is_first_row(self, start: int) -> bool:
        """Whether no row lies before the segment at this index."""
        return not self._sums_before[start].rows

    def starts_a_group(self, start: int) -> bool:
        return start == 0 or self.segments[start].is_boundary or self.segments[start - 1].is_boundary

    def starts_near(self, figures: Sequence[float]) -> list[int]:
        """The indices from which the segments add up to about one of these figures, the latest first.

        This is a quick sieve. Only the runs that start at these indices are compared closely.
        """
        if not self.segments:
            return []
        starts = {0, *range(len(self.segments))[-_MOST_SEGMENTS_BACK:]}
        near = set() if any(figures) else starts
        before = self._sums_before
        for index, (figure, total) in enumerate(zip(figures, before[-1].figures, strict=True)):
            if figure:
                low, high = total - figure - abs(figure) * NEAR, total - figure + abs(figure) * NEAR
                near.update([start for start in starts if low <= before[start].figures[index] <= high])
        latest_first = sorted(near, reverse=True)
        # Rows of zeros give many starts with the same sums. Of the earlier ones, only a group's is tried.
        of_groups = filter(self.starts_a_group, latest_first[_MOST_STARTS_TRIED:])
        return [*latest_first[:_MOST_STARTS_TRIED], *islice(of_groups, _MOST_STARTS_TRIED)]

    def differences(self, most: int) -> Iterator[tuple[int, Sums]]:
        """Ways to add and subtract up to `most` of the last segments, as a profit does with costs.

        Yields the index of the first segment that takes part, and the outcome.
        """
        recent = range(len(self.segments))[-_MOST_SEGMENTS_BACK:]
        starts = list(islice((start for start in reversed(recent) if self.segments[start].has_figures), most))
        for count, start in enumerate(starts, 1):
            first = self.segments[start]
            candidate = None if first.restates else first.candidate
            if candidate and (candidate.is_labelled or candidate.mark == "no_label"):
                return  # It may be the total of the rows below it, any of which would then be a difference.
            if count > _MOST_TERMS:
                yield start, first.sums.plus(self.sums_from(start + 1).negated())
                continue
            terms = [self.segments[each].sums for each in starts[:count]]
            for signed in product(*((term, term.negated()) for term in terms)):
                yield start, reduce(Sums.plus, signed)


class Restatements:
    """Which candidates of a table restate which rows."""

    def __init__(self, segments: Sequence[Segment], adder: Adder) -> None:
        self._adder = adder
        self.matches: dict[TotalCandidate, SumMatch] = {
            each.candidate: "none" for each in segments if each.candidate
        }
        self.restated_by: dict[TotalCandidate, TotalCandidate] = {}
        """The candidates that lie among the rows which another restates, each with that other."""
        self.of_everything: set[TotalCandidate] = set()
        """The candidates that restate everything on one side of them."""
        self._takes_weak_matches = False
        segments = self._down_and_up(segments)
        if any(each.mark != "none" and match == "none" for each, match in self.matches.items()):
            self._takes_weak_matches = True
            self._down_and_up(segments)

    def adds_up(self, candidate: TotalCandidate) -> bool:
        return self.matches[candidate] != "none"

    def _down_and_up(self, segments: Sequence[Segment]) -> list[Segment]:
        segments = self._collapsed(segments, tries_differences=True)
        return self._collapsed(segments[::-1], tries_differences=False)[::-1]

    def _collapsed(self, segments: Sequence[Segment], *, tries_differences: bool) -> list[Segment]:
        """Go through the segments, and put each candidate that restates the last ones in their place."""
        stack = _Stack(self._adder.zero)
        for segment in segments:
            candidate = None if segment.restates else segment.candidate
            if candidate and (found := self._best_match(candidate, segment.sums, stack, tries_differences)):
                self._record(candidate, found, stack)
                sums = segment.sums._replace(rows=stack.sums_from(found.start).rows)
                segment = replace(segment, sums=sums, restates=True)
                stack.drop_from(found.start)
            stack.push(segment)
        return stack.segments

    def _record(self, candidate: TotalCandidate, found: _Found, stack: _Stack) -> None:
        """Note the match, and which other candidates lie among the rows that it covers."""
        self.matches[candidate] = found.match
        first = found.start if stack.starts_a_group(found.start) else found.start + 1
        self.restated_by |= {each.candidate: candidate for each in stack.segments[first:] if each.candidate}
        if stack.is_first_row(found.start):
            self.of_everything.add(candidate)

    def _best_match(
        self, candidate: TotalCandidate, own: Sums, stack: _Stack, tries_differences: bool
    ) -> _Found | None:
        """The last segments of the stack that the candidate restates. `own` are its own figures."""
        figures = self._without_ids(candidate, own.figures)
        partial = None
        for start in stack.starts_near(figures):
            is_group, is_all = stack.starts_a_group(start), stack.is_first_row(start)
            match = self._match(candidate, figures, stack.sums_from(start), is_group=is_group, is_all=is_all)
            if match == "partial":
                partial = partial or _Found(start, match)
            elif match != "none":
                return _Found(start, match)
        if tries_differences and any(figures) and (found := self._as_a_difference(candidate, figures, stack)):
            return found
        return partial if self._takes_weak_matches else None

    def _without_ids(self, candidate: TotalCandidate, figures: list[float]) -> list[float]:
        """Its figures with 0 for those to the left of its label, unless it has no others."""
        amounts = [
            figure if summed.column >= candidate.label_column else 0.0
            for summed, figure in zip(self._adder.columns, figures, strict=True)
        ]
        return amounts if any(amounts) else figures

    def _as_a_difference(
        self, candidate: TotalCandidate, figures: list[float], stack: _Stack
    ) -> _Found | None:
        """Match the figures with a difference of the last segments.

        That is tried only for a result such as `Net income`, and for a row close below a total.
        """
        is_result = candidate.mark == "result"
        if not is_result and not any(each.restates for each in stack.segments[-2 * _MOST_TERMS :]):
            return None
        for start, sums in stack.differences(_MOST_SUBTRACTED_IN_A_RESULT if is_result else _MOST_SUBTRACTED):
            if is_result or any(each.restates for each in stack.segments[start:]):
                is_group = is_result or candidate.is_labelled
                match = self._match(candidate, figures, sums, is_group=is_group, is_all=False)
                if match == "convincing" or (is_result and match != "none"):
                    return _Found(start, match)
        return None

    def _match(
        self, candidate: TotalCandidate, figures: list[float], sums: Sums, *, is_group: bool, is_all: bool
    ) -> SumMatch:
        """How the figures match the sums of some rows, which may be a whole group or the whole table."""
        if not any(figures):
            return "few_digits" if is_group and self._is_total_of_nil(candidate, sums) else "none"
        agreement = self._adder.agreement(candidate.row, figures, sums, may_round=candidate.is_labelled)
        if candidate.mark == "none":
            return "convincing" if _convinces_with_no_mark(agreement, sums.rows, is_all=is_all) else "none"

        # Round numbers often add up by chance. Their zeros count only where a marked row ends a group.
        digits = _telling_digits(agreement, counts_zeros=is_group)
        digits_needed = _DIGITS_FOR_A_GROUP if is_group else _DIGITS_FOR_ANY_RUN
        is_convincing = digits >= digits_needed
        if not agreement.is_in_most_figures and digits < _DIGITS_WITH_NO_OTHER_SIGN:
            has_some_evidence = is_convincing or (bool(agreement.digits) and candidate.is_strong)
            if not (self._takes_weak_matches and has_some_evidence):
                return "none"
        if is_convincing:
            return "convincing"
        if is_group:
            return "few_digits" if agreement.digits else "copy"
        if agreement.digits and (candidate.is_labelled or candidate.mark == "result"):
            return "partial"
        return "none"

    def _is_total_of_nil(self, candidate: TotalCandidate, sums: Sums) -> bool:
        """Whether a labelled row of zeros stands beside rows of zeros, or of figures that cancel out."""
        if not (candidate.is_labelled and candidate.has_figure and sums.rows):
            return False
        pairs = zip(self._adder.columns, sums.figures, strict=True)
        totals = [total for summed, total in pairs if summed.column in candidate.row.kinds]
        if not totals and candidate.row.is_ragged:  # It lacks a field, so its figure stands out of place.
            return False
        return all(abs(total) < _NIL for total in totals)


def _convinces_with_no_mark(agreement: Agreement, rows: int, *, is_all: bool) -> bool:
    """Whether the sums alone show that a row is no data. One column of several may add up by chance."""
    digits = _telling_digits(agreement, counts_zeros=False)
    if not agreement.is_in_most_figures:
        return len(set(agreement.digits)) > 1 and digits >= _DIGITS_WITH_SIGNS_AGAINST
    if is_all and rows > 2:
        return digits >= _DIGITS_FOR_ANY_RUN
    return digits >= _DIGITS_WITH_NO_OTHER_SIGN


def _telling_digits(agreement: Agreement, *, counts_zeros: bool) -> int:
    """How many digits agree, beyond the first of each figure. Equal figures count once."""
    figures = set(agreement.digits)
    return sum(len(each if counts_zeros else each.rstrip("0")) - 1 for each in figures)
