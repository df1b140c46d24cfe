"""Judges the labelled rows that end a table, which may be totals although they do not add up.

The file is believed where it says so plainly: with a label that no one is called, such as `Grand total` or
`Total Expenses`, or with a block of several such rows. A single `Suma`, `Total Wine` or `Max` beside an empty
cell may be a person or a shop, so it needs the sums, or a blank row or a sure total above it.
"""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from extractor.tables.finder import labels
from extractor.tables.finder.marks import RowVerdicts, TotalCandidate
from extractor.tables.finder.restating import Restatements, Segment, follows_a_gap, sums_of
from extractor.tables.finder.sums import NEAR, Sums

_MOST_LEVELS = 5
"""How many times a table may hold each amount: once as data, and once for each level of subtotals."""


class ClosingRows:
    """The rows at a table's end that are labelled as totals, as results or as statistics."""

    def __init__(self, segments: Sequence[Segment], restatements: Restatements, so_far: RowVerdicts) -> None:
        """`segments` are the whole table, and `so_far` the verdicts that the sums have given."""
        self._segments, self._restatements, self._so_far = segments, restatements, so_far
        statistics = {each.label for each in so_far if each.is_sparse and labels.SUMMARY.matches(each.label)}
        self._has_several_statistics = len(statistics) > 1
        self._closing = self._closing_segments()
        self._rows = [segment.candidate for segment in self._closing if segment.candidate]

    def verdicts(self) -> RowVerdicts:
        """New verdicts for those of the closing rows that their labels and their place settle."""
        if not self._closing:
            return {}
        above = sums_of(self._segments).minus(sums_of(self._closing))
        if not above.rows or any(_shows_hidden_subtotals(segment, above) for segment in self._closing):
            return {}
        if self._are_set_apart() or self._are_statistics(above) or self._are_a_block_of_totals(above):
            return dict.fromkeys(self._rows, "total")
        return self._from_the_first_sure_total()

    def _closing_segments(self) -> list[Segment]:
        """The unbroken run of such rows at the table's end, from the top down."""
        from_the_end: list[Segment] = []
        for segment in reversed(self._segments):
            if segment.candidate and self._may_close_the_table(segment.candidate):
                from_the_end.append(segment)
            elif segment.sums.rows:
                break
        return list(dropwhile(self._cannot_start_the_run, reversed(from_the_end)))

    def _may_close_the_table(self, row: TotalCandidate) -> bool:
        """Whether it is a total already, or is labelled as one or as a statistic and is not plainly data."""
        if self._so_far[row] == "total":
            return True
        is_summary = labels.SUMMARY.matches(row.label)
        if is_summary and row.is_sparse and self._has_several_statistics:
            return True
        if self._is_counted_as_data(row):
            return False
        return row.is_labelled or is_summary or row.mark == "result" or _starts_with_a_plain_label(row)

    def _is_counted_as_data(self, row: TotalCandidate) -> bool:
        """Whether the row is one of those that a total adds up, which shows that it is data.

        It does not show that if the total only adds up other totals, such as `Total North` and `Total South`.
        """
        total = self._restatements.restated_by.get(row)
        if (
            total is None
            or total.mark == "result"
            or not (total.is_labelled or self._so_far[total] == "total")
        ):
            return False
        # An income is the sum of the expenses and the profit below it, which are no data for that.
        if total.row.number < row.row.number:
            return not (_starts_with_a_plain_label(row) or row.mark == "result")
        end = next(index for index, segment in enumerate(self._segments) if segment.candidate is total)
        above = (segment for segment in reversed(self._segments[:end]) if segment.sums.rows)
        parts = list(takewhile(_is_the_total_of_a_part, above))
        return not (len(parts) > 1 and _add_up_to(sums_of(parts), self._segments[end].sums, times=1))

    def _cannot_start_the_run(self, segment: Segment) -> bool:
        """Whether it may be data unless it follows a total, as `Net income` or a dated `Total Wine` may."""
        row = segment.candidate
        if row is None or self._so_far[row] == "total":
            return False
        is_a_dated_name = bool(row.row.columns_of("date")) and labels.may_be_a_name(row.label)
        return row.mark == "result" or is_a_dated_name

    def _are_set_apart(self) -> bool:
        """Whether they start below a blank row, with a figure and a word for a total beside an empty cell."""
        first = self._rows[0]
        is_marked = first.is_strong and first.is_sparse and first.has_figure
        return is_marked and follows_a_gap(self._closing[0], self._segments)

    def _are_statistics(self, above: Sums) -> bool:
        """Whether rows such as `Max` and `Average` stand below a blank row, or just above the true total."""
        if len(self._rows) < 2 or not labels.SUMMARY.matches(self._rows[0].label):
            return False
        ends_with_the_total = _add_up_to(above, self._closing[-1].sums, times=1)
        return ends_with_the_total or follows_a_gap(self._closing[0], self._segments)

    def _are_a_block_of_totals(self, above: Sums) -> bool:
        """Whether there are several, of which the first is a total by more than a word in its label."""
        first, *others = self._rows
        if not labels.TOTAL_WORD.occurs_in(first.label):
            return False
        if all(labels.FIRST_NAME.matches(row.label) for row in others):
            return False
        # `Total sales` is faint where it has a month or a shop of its own, as in a list of metrics.
        if _starts_with_a_plain_label(first) and first.mark != "faint":
            return True
        if first.is_grand and any(row.is_grand for row in others):  # As with `Suma` above `Total`.
            return False
        if first.is_sparse and first.has_figure:
            return True
        # `Total North` and `Total South` fill every cell of a narrow table, but share the rows between them.
        parts = list(filter(_is_the_total_of_a_part, self._closing))
        return len(parts) > 1 and _add_up_to(above, sums_of(parts), times=1)

    def _from_the_first_sure_total(self) -> RowVerdicts:
        """A sure total and all rows below it are totals. A row above it with an empty cell is unclear."""
        verdicts: RowVerdicts = {}
        for index, row in enumerate(self._rows):
            is_one_of_several = row.is_sparse and row is not self._rows[-1]
            is_sure = self._so_far[row] == "total" or _says_so_plainly(row)
            if is_sure or (is_one_of_several and not labels.may_be_a_name(row.label)):
                return verdicts | dict.fromkeys(self._rows[index:], "total")
            if is_one_of_several:
                verdicts[row] = "unclear"
        return verdicts


def _says_so_plainly(row: TotalCandidate) -> bool:
    """Whether it is `Total: Account`, or a strongly marked `Grand total`, `Total Expenses` or the like."""
    return labels.NAMED_TOTAL.matches(row.label) or (row.is_strong and labels.is_plain_total(row.label))


def _starts_with_a_plain_label(row: TotalCandidate) -> bool:
    """Whether its first cell is a label such as `Total for March`, which further along may be a memo.

    `Total: Account` counts in any cell.
    """
    is_first_cell = row.label == row.row.first
    return labels.NAMED_TOTAL.matches(row.label) or (is_first_cell and labels.is_plain_total(row.label))


def _is_the_total_of_a_part(segment: Segment) -> bool:
    """Whether it is labelled like `Total North` or `Subtotal`, and not like `Total`."""
    row = segment.candidate
    return row is not None and labels.TOTAL_WORD.occurs_in(row.label) and not row.is_grand


def _shows_hidden_subtotals(total: Segment, above: Sums) -> bool:
    """Whether the rows above add up to a multiple of the total, as they do if subtotals are among them."""
    row = total.candidate
    if row and (row.mark == "result" or labels.SUMMARY.matches(row.label)):
        return False
    # All rows together hold their average as many times as there are rows, so that number is not tried.
    multiples = range(2, min(_MOST_LEVELS + 1, above.rows))
    return any(_add_up_to(above, total.sums, times) for times in multiples)


def _add_up_to(rows: Sums, total: Sums, times: int) -> bool:
    """Whether the rows add up to so many times the total, in most of its figures."""
    pairs = [(figure, summed) for figure, summed in zip(total.figures, rows.figures, strict=True) if figure]
    agreeing = [figure for figure, summed in pairs if abs(times * figure - summed) <= abs(summed) * NEAR]
    return len(agreeing) > len(pairs) / 2
