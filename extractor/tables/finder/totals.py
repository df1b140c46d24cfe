"""Says of each candidate whether it is a total, data or unclear.

A first verdict is looked up by the row's mark and by how well it restates other rows. Later steps may change
it, in the light of rows with the same weak mark, the other totals, the row's place, and rows of its label.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import get_args

from extractor.tables.finder import labels
from extractor.tables.finder.closing import ClosingRows
from extractor.tables.finder.marks import Mark, RowVerdict, RowVerdicts, TotalCandidate
from extractor.tables.finder.restating import Restatements, Segment, SumMatch, follows_a_gap, sums_of
from extractor.tables.finder.sums import Adder, Sums
from extractor.tables.text_rows import TextRow

# fmt: off
_FIRST_VERDICTS: dict[Mark, tuple[RowVerdict, ...]] = {
    #            convincing few_digits copy     partial    none
    "outright": ("total",   "total",   "total", "total",   "total"),
    "strong":   ("total",   "total",   "total", "total",   "unclear"),
    "likely":   ("total",   "data",    "data",  "unclear", "data"),
    "possible": ("total",   "data",    "data",  "data",    "data"),
    "result":   ("unclear", "data",    "data",  "unclear", "data"),
    "no_label": ("data",    "data",    "data",  "data",    "data"),
    "faint":    ("unclear", "data",    "data",  "data",    "data"),
    "none":     ("unclear", "data",    "data",  "data",    "data"),
}
# fmt: on

# How large a row at an end of the table must be, to be a stale or a partial total.
_LEAST_AVERAGE_ROWS = 1.8  # A bare `Total` must be as large as this many average rows.
_LEAST_SHARE_WITH_A_LONG_LABEL = 0.2  # `Total so far` must also be this share of all other rows.
_LEAST_SHARE_WITH_NO_LABEL = 0.9

_MATCHES_THAT_OUTWEIGH_A_MISS = 3
_MOST_ROUNDS = 10


def verdicts_on(segments: Sequence[Segment], adder: Adder, data_labels: Collection[str]) -> RowVerdicts:
    """The verdict on each candidate. `data_labels` are also borne by rows that were passed over as data."""
    by_chance: RowVerdicts = {}
    judge = _Judge(segments, Restatements(segments, adder))
    for _ in range(_MOST_ROUNDS):
        if not (cleared := judge.data_that_adds_up()):
            break
        # These took the place of other rows, and so may have hidden the sums from a true total.
        by_chance |= dict.fromkeys(cleared, "data")
        segments = [Segment(each.sums) if each.candidate in cleared else each for each in segments]
        judge = _Judge(segments, Restatements(segments, adder))
    return _shared_by_label(by_chance | judge.final_verdicts(), data_labels)


def _first_verdict(candidate: TotalCandidate, match: SumMatch) -> RowVerdict:
    # A person's figure may well be that of the two rows above together.
    if match == "partial" and candidate.mark == "strong" and labels.may_be_a_name(candidate.label):
        return "unclear"
    return _FIRST_VERDICTS[candidate.mark][get_args(SumMatch).index(match)]


class _Judge:
    """Reaches the verdicts in steps, each of which may overrule those before it."""

    def __init__(self, segments: Sequence[Segment], found: Restatements) -> None:
        self._segments, self._found = segments, found
        self._verdicts = {each: _first_verdict(each, match) for each, match in found.matches.items()}
        self._verdicts |= self._by_their_peers()
        self._verdicts |= self._by_the_other_totals()
        self._verdicts |= ClosingRows(segments, found, self._verdicts).verdicts()
        self._verdicts |= self._among_the_notes()

    def data_that_adds_up(self) -> set[TotalCandidate]:
        """The rows that restate others by chance."""
        data = (candidate for candidate, verdict in self._verdicts.items() if verdict == "data")
        return set(filter(self._found.adds_up, data))

    def final_verdicts(self) -> RowVerdicts:
        """The verdicts, with those rows unclear that stand below the total that ends the table."""
        out_of_place = [*self._below_the_grand_total(), *self._alone_below_a_total()]
        return self._verdicts | dict.fromkeys(out_of_place, "unclear")

    def _by_their_peers(self) -> RowVerdicts:
        """Judge the weakly marked rows of one label, or of none, together, since data has such marks too."""
        groups: dict[str, list[TotalCandidate]] = defaultdict(list)
        for segment in self._segments:
            candidate = segment.candidate
            if candidate and candidate.mark in ("likely", "no_label", "faint") and segment.has_figures:
                is_marked_by_a_gap = candidate.is_sparse and not labels.has_total_word(candidate.row)
                groups["" if is_marked_by_a_gap else candidate.label].append(candidate)
        verdicts: RowVerdicts = {}
        for peers in groups.values():
            verdicts |= self._on_peers(peers)
        return verdicts

    def _on_peers(self, peers: Sequence[TotalCandidate]) -> RowVerdicts:
        """Verdicts on rows of one weak mark. They are totals if several add up and few do not.

        The more of them miss their sums, the likelier it is that the others add up by chance.
        """
        matches = {each: self._found.matches[each] for each in peers if self._found.adds_up(each)}
        counts, misses = Counter(matches.values()), len(peers) - len(matches)
        has_two_sums = counts["convincing"] + counts["few_digits"] > 1
        several_add_up = has_two_sums or (counts["convincing"] > 0 and counts["copy"] > 0)
        ends = (self._segments[0].candidate, self._segments[-1].candidate)
        verdicts: RowVerdicts = {}
        for candidate, match in matches.items():
            if candidate.mark == "faint":
                if misses >= len(matches):
                    verdicts[candidate] = "data"
            elif several_add_up and misses < len(matches):
                misses_are_rare = _MATCHES_THAT_OUTWEIGH_A_MISS * misses <= len(matches)
                verdicts[candidate] = "total" if misses_are_rare else "unclear"
            elif match == "convincing" and not candidate.names_its_group:
                is_grand = candidate in ends and candidate in self._found.of_everything
                verdicts[candidate] = "total" if is_grand or not misses else "unclear"
        return verdicts

    def _by_the_other_totals(self) -> RowVerdicts:
        """Judge the weakly marked rows by the table's other totals, and by their place."""
        labelled = {each for each in self._verdicts if each.is_labelled and self._found.adds_up(each)}
        has_two_labels = len({each.label for each in labelled}) > 1
        has_totals = has_two_labels or any(self._verdicts[each] == "total" for each in labelled)
        with_figures = [segment for segment in self._segments if segment.has_figures]
        below_a_total = {lower for upper, lower in pairwise(with_figures) if upper.candidate in labelled}
        verdicts: RowVerdicts = {}
        for segment in self._segments:
            candidate = segment.candidate
            if not candidate or candidate.is_strong or self._verdicts[candidate] == "total":
                continue
            if self._found.adds_up(candidate):
                if self._any_match_is_enough(candidate, has_totals=has_totals):
                    verdicts[candidate] = "unclear" if candidate.mark in ("faint", "none") else "total"
            elif candidate.mark == "result" and segment in below_a_total:
                verdicts[candidate] = "unclear"
            elif segment.has_figures and not self._is_part_of_a_total(candidate):
                is_like_the_totals = has_totals and candidate.is_labelled
                if is_like_the_totals or self._is_placed_like_a_total(candidate, segment):
                    verdicts[candidate] = "unclear"
        return verdicts

    def _any_match_is_enough(self, candidate: TotalCandidate, *, has_totals: bool) -> bool:
        """Whether even a weak match with the sums speaks against the row's being data.

        It does if a larger total covers the row, or if the row is labelled and stands where totals do.
        """
        if self._is_part_of_a_total(candidate):
            return True
        if has_totals and candidate.mark in ("likely", "possible", "result"):
            return True
        is_last = candidate is self._segments[-1].candidate
        is_data_so_far = self._verdicts[candidate] == "data"
        return is_data_so_far and candidate.is_labelled and (candidate.is_bare or is_last)

    def _is_part_of_a_total(self, candidate: TotalCandidate) -> bool:
        """Whether it lies among the rows that a total restates."""
        total = self._found.restated_by.get(candidate)
        return total is not None and (total.is_labelled or self._verdicts[total] == "total")

    def _is_placed_like_a_total(self, candidate: TotalCandidate, segment: Segment) -> bool:
        """Whether a row at an end of the table is large enough to be a stale or a partial total."""
        if candidate.mark not in ("likely", "no_label") or candidate.names_its_group:
            return False
        is_first, is_last = segment is self._segments[0], segment is self._segments[-1]
        if not (is_last or (is_first and candidate.is_bare)):
            return False
        others = sums_of(self._segments).minus(segment.sums)
        if others.rows < 2:
            return False
        if not candidate.is_labelled:
            stands_apart = not self._segments[-2].sums.rows
            return stands_apart or _is_as_large(segment.sums, others, _LEAST_SHARE_WITH_NO_LABEL)
        least = _LEAST_AVERAGE_ROWS / others.rows
        if not candidate.is_bare:
            least = max(least, _LEAST_SHARE_WITH_A_LONG_LABEL)
        return _is_as_large(segment.sums, others, least)

    def _among_the_notes(self) -> RowVerdicts:
        """Judge the rows that read like notes but have a figure. They are totals or unclear, never notes.

        A caption such as `Late fee:` may be data, unless it adds up or a total has ended the table above it.
        """
        verdicts: RowVerdicts = {}
        is_below_a_total = False
        for segment in self._segments:
            candidate = segment.candidate
            if candidate and self._verdicts[candidate] == "total":
                is_below_a_total = True
            elif candidate and candidate.is_among_notes and not self._is_part_of_a_total(candidate):
                sums_up = candidate.row.is_caption and (is_below_a_total or self._found.adds_up(candidate))
                verdicts[candidate] = "total" if sums_up or _names_a_summary(candidate.row) else "unclear"
            elif segment.has_figures:
                is_below_a_total = False
        return verdicts

    def _below_the_grand_total(self) -> list[TotalCandidate]:
        """The last rows, if the total of all others stands above them, as it does above `Last year`."""
        below: list[TotalCandidate] = []
        for segment in reversed(self._segments):
            candidate = segment.candidate
            if candidate and self._verdicts[candidate] == "total":
                if candidate in self._found.of_everything and candidate.is_grand:
                    return below
            elif segment.has_figures:
                if not candidate or candidate in self._found.restated_by:
                    break
                below.append(candidate)
        return []

    def _alone_below_a_total(self) -> list[TotalCandidate]:
        """The last row with figures, if it stands apart below a total, as `Liabilities and equity` does."""
        with_figures = [segment for segment in self._segments if segment.has_figures]
        if len(with_figures) < 2:
            return []
        above, last = with_figures[-2:]
        if not (above.candidate and last.candidate) or last.candidate in self._found.restated_by:
            return []
        is_below_a_total = self._verdicts[above.candidate] == "total"
        is_data = self._verdicts[last.candidate] == "data"
        if is_data and is_below_a_total and follows_a_gap(last, self._segments):
            return [last.candidate]
        return []


def _names_a_summary(row: TextRow) -> bool:
    """Whether the row starts with a label such as `Average`, `Closing balance` or `Rows exported:`."""
    if labels.SUMMARY.matches(row.first):
        return not labels.may_be_a_name(row.first)
    return labels.ROW_COUNT.matches(row.first)


def _shared_by_label(verdicts: RowVerdicts, data_labels: Collection[str]) -> RowVerdicts:
    """Give one verdict to the rows that have the same word for a total in the same column.

    If only some are totals, the others follow them where they are fewer and nothing speaks for their being
    data. Otherwise all are unclear.
    """
    groups: dict[tuple[int, str], list[TotalCandidate]] = defaultdict(list)
    for candidate in verdicts:
        if labels.TOTAL_WORD.occurs_in(candidate.label):
            groups[candidate.label_column, candidate.label].append(candidate)
    shared = dict(verdicts)
    for (_, label), alike in groups.items():
        others = [each for each in alike if verdicts[each] != "total"]
        if len(others) == len(alike):
            continue
        with_figures = [each for each in others if each.row.has_values]
        has_data = label in data_labels or any(verdicts[each] == "data" for each in with_figures)
        total_count = len(alike) - len(others)
        are_totals = not has_data and len(with_figures) < total_count
        verdict: RowVerdict = "total" if are_totals else "unclear"
        shared |= dict.fromkeys(alike, verdict)
    return shared


def _is_as_large(row: Sums, others: Sums, least_share: float) -> bool:
    """Whether half of the row's figures, or more, are at least this share of the other rows' sums."""
    pairs = zip(row.figures, others.figures, strict=True)
    shares = [figure / total for figure, total in pairs if figure and total]
    large = [share for share in shares if share >= least_share]
    return bool(large) and len(large) >= len(shares) / 2
