"""Reduces a table of any size to a short list: its candidates for totals, and the sums between them."""

from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from extractor.tables import limits
from extractor.tables.finder import candidates, labels, searches
from extractor.tables.finder.blocks import TextBlock
from extractor.tables.finder.marks import MarkReader, RowVerdicts, TotalCandidate
from extractor.tables.finder.protected import ProtectedRows
from extractor.tables.finder.restating import Segment
from extractor.tables.finder.sums import Adder, Sums, sums_above
from extractor.tables.finder.totals import verdicts_on
from extractor.tables.text_rows import DataProfile, TextRow

_ROWS_AFTER_A_TOTAL = 3
"""This many rows below a total are examined too, since results such as `Net income` stand there."""


class WorkbookTotals(NamedTuple):
    """The numbers of the rows that a workbook itself shows to be totals."""

    declared: Collection[int] = ()
    """A table's totals row, or a row with a `SUBTOTAL` of its own column."""
    summing: Collection[int] = ()
    """A row with a `SUM` of its own column. Data has those too, as in the price of a set."""


class Landmarks(NamedTuple):
    """The numbers of the rows of a block that have stood out already."""

    labelled: list[int]
    """They have a word for a total."""
    group_starts: set[int]
    """They follow a blank row or are headings, so a group of rows may start there."""
    among_notes: set[int]
    """They would be notes, if they had no figure."""


class Outline:
    """Takes a table block by block, and keeps only what the verdicts on its totals will need."""

    def __init__(
        self, profile: Callable[[], DataProfile], workbook_totals: WorkbookTotals, protected: ProtectedRows
    ) -> None:
        self.profile, self._workbook_totals, self._protected = profile, workbook_totals, protected
        self._adder: Adder | None = None
        self._segments: list[Segment] = []
        self._data_labels: set[str] = set()
        self._touching: list[TextRow] = []
        """The rows of other blocks that touch the present one."""

    def labelled(self, block: TextBlock, *, is_last: bool) -> list[int]:
        """The rows of a block that have a word for a total."""
        found = candidates.labelled(block, lambda: self._figures(block, is_large=not is_last))
        self._data_labels |= {label.strip() for label in found.data_labels}
        return found.numbers

    def add(self, block: TextBlock, landmarks: Landmarks, following: TextBlock | None) -> set[int]:
        """Add the next block. Gives the numbers of its rows that are most likely to be totals."""
        is_last = following is None
        if following:
            self._touching += following.rows(following.numbers[:1])
        figures = cache(lambda: self._figures(block, is_large=not (is_last or landmarks.labelled)))
        found = self._candidates(block, landmarks, figures) if block.size else []
        if found or self._segments or not is_last:
            self._add_segments(block, found, landmarks.group_starts, figures())
        self._touching = [] if is_last else block.rows(block.numbers[-1:])
        if len(self._segments) > 2 * limits.TOTALS:  # A run of other rows may lie above each candidate.
            raise limits.too_many_totals()
        return {each.row.number for each in found if each.is_labelled}

    def verdicts(self) -> RowVerdicts:
        """The verdict on each candidate, once the last block has been added."""
        if not (self._adder and self._segments):
            return {}
        return verdicts_on(self._segments, self._adder, self._data_labels)

    def _figures(self, block: TextBlock, *, is_large: bool) -> list[pa.Array]:
        """The block's columns of figures, as numbers. The first call chooses the columns."""
        self._adder = self._adder or Adder(self.profile(), is_large=is_large)
        return self._adder.of_block(block.columns)

    def _candidates(
        self, block: TextBlock, landmarks: Landmarks, figures: candidates.ReadFigures
    ) -> list[TotalCandidate]:
        """The rows of the block that may be totals, each with its mark."""
        numbers = self._worth_examining(block, landmarks, figures)
        with_neighbours = block.rows(number + step for number in numbers for step in (-1, 0, 1))
        rows = {row.number: row for row in (*self._touching, *with_neighbours)}
        numbers -= {row.number for row in self._touching}
        found = []
        for number in sorted(numbers & rows.keys()):
            row = rows[number]
            if row in self._protected:
                continue
            neighbours = [rows[each] for each in (number - 1, number + 1) if each in rows]
            candidate = self._marked(row, neighbours)
            if number in landmarks.among_notes:
                candidate = candidate or TotalCandidate(row, "none", row.first, row.filled[0])
                candidate.is_among_notes = True
            if candidate:
                found.append(candidate)
        return found

    def _worth_examining(
        self, block: TextBlock, landmarks: Landmarks, figures: candidates.ReadFigures
    ) -> set[int]:
        """The numbers of the rows that stand out by their words, formulas, gaps or place."""
        first, last = block.numbers[0], block.numbers[-1]
        by_the_workbook = {*self._workbook_totals.declared, *self._workbook_totals.summing}
        marked = [*landmarks.labelled, *(number for number in by_the_workbook if first <= number <= last)]
        numbers = {*marked, *landmarks.among_notes}
        for number in searches.if_rare(marked, block):
            numbers.update(block.after(number, _ROWS_AFTER_A_TOTAL))
        for start in landmarks.group_starts:
            numbers.update([start - 2, start])  # The rows on both sides of a blank one.
        below_headings = block.rows(start + 1 for start in landmarks.group_starts)
        numbers.update(row.number for row in below_headings if labels.BALANCE.matches(row.first))
        numbers.update(candidates.without_a_label(block, figures))
        numbers.update(candidates.at_the_ends(block))
        numbers.update(candidates.summaries_at_the_ends(block))
        return numbers

    def _marked(self, row: TextRow, neighbours: list[TextRow]) -> TotalCandidate | None:
        if row.number in self._workbook_totals.declared:
            return TotalCandidate(row, "outright", "", 0)
        has_sum_formula = row.number in self._workbook_totals.summing
        return MarkReader(row, neighbours, self.profile(), has_sum_formula=has_sum_formula).candidate()

    def _add_segments(
        self, block: TextBlock, found: list[TotalCandidate], group_starts: set[int], figures: list[pa.Array]
    ) -> None:
        """Cut the block at each candidate and each start of a group, and keep the sums of the pieces."""
        assert self._adder is not None
        own_sums = self._adder.of_rows([each.row for each in found]) if found else []
        segments = {each.row.number: Segment(sums, each) for each, sums in zip(found, own_sums, strict=True)}
        numbers = sorted(group_starts | segments.keys())
        *above_each, whole = sums_above(figures, [*map(block.position, numbers), block.size])
        added = self._adder.zero
        for number, above in zip(numbers, above_each, strict=True):
            self._add_run(above.minus(added))
            added = above
            if number in group_starts:
                self._segments.append(Segment(self._adder.zero))
            if segment := segments.get(number):
                self._segments.append(segment)
                # The candidate must not count in the next run too. A ragged one is not among `figures`.
                if segment.candidate and not segment.candidate.row.is_ragged:
                    added = above.plus(segment.sums)
        self._add_run(whole.minus(added))

    def _add_run(self, sums: Sums) -> None:
        """Add rows that are no candidates. A run that goes on from the last block stays one segment."""
        if self._segments and not (self._segments[-1].candidate or self._segments[-1].is_boundary):
            sums = sums.plus(self._segments.pop().sums)
        if sums.rows:
            self._segments.append(Segment(sums))
