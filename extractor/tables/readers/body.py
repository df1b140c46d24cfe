"""Takes out of a sheet or a delimited file whatever lies below the header and is not data.

Arrow's kernels find the few rows that stand out: those with a label such as `Total`, with a single cell, with
the wrong number of fields, or after a blank row. Only these are looked at one by one.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import limits
from extractor.tables.failures import quoted
from extractor.tables.readers import asides, odd_rows, unclear
from extractor.tables.readers.blocks import Cells, joined
from extractor.tables.readers.header import Header
from extractor.tables.readers.left_out import MOST_LISTED, notes_on, record
from extractor.tables.readers.rows import Profile, TextRow
from extractor.tables.readers.suspects import Suspect, label_of
from extractor.tables.readers.table import RowBlock, Table
from extractor.tables.readers.totals import Totals
from extractor.tables.results import LeftOut, Reason

_MOST_NOTES = 100
_PROFILED_ROWS = 50
_PANEL_ROWS = 6
_MOST_BYTES_HELD = 16 * limits.MIB


def data_rows(
    blocks: Iterable[RowBlock], table: Table, header: Header, formulas: Collection[int] = ()
) -> Iterator[RowBlock]:
    """The blocks with their data alone. `formulas` are the numbers of the rows that sum other rows."""
    table.left_out = LeftOut()
    record(table.left_out, "title", header.titles)
    record(table.left_out, "units", header.units)
    table.notes += [header.note] if header.note else []
    body = _Body(table, header, formulas)
    held: deque[Cells] = deque()
    for block in blocks:
        held.append(body.without_unwanted(Cells(block)))
        while _holds_the_end(list(held)[1:], table.rule.footer_rows or 0):
            yield from body.sift(held.popleft(), is_last=False)
    if held:
        yield from body.sift(joined(held), is_last=True)
    table.left_out.rows.sort(key=lambda row: row.row)
    table.notes += notes_on(table.left_out)
    table.notes += [
        f"Kept row {row.number:,} as data, as it is no sum of other rows: {quoted(row.text)}. `drop_rows` "
        "leaves it out."
        for row in body.kept[:1]
    ]


def _holds_the_end(later: Sequence[Cells], footer_rows: int) -> bool:
    """Whether any footer lies within these blocks, so that the one before them can go."""
    rows = sum(cells.block.size + len(cells.block.rejected) for cells in later)
    if rows <= footer_rows:
        return False
    return (
        rows > _MOST_NOTES or sum(each.nbytes for cells in later for each in cells.columns) > _MOST_BYTES_HELD
    )


def _last_row(cells: Cells) -> TextRow | None:
    return next(iter(cells.rows(cells.last(1))), None)


class _Body:
    """What one pass over the rows below a header remembers from block to block."""

    def __init__(self, table: Table, header: Header, formulas: Collection[int]) -> None:
        self._table, self._rule, self._header, self._formulas = table, table.rule, header, formulas
        self._after_gaps: set[int] = set()
        """The numbers of the rows that follow a blank one."""
        self._has_rows = False
        self._stop: tuple[int, int] | None = None
        """The row and the line at which `stop_at_empty_row` has ended the table."""
        self.kept: list[TextRow] = []
        """Some of the rows that are labelled like totals, and are data."""
        self._first: tuple[Cells, set[int]] | None = None
        """The first block, and its rows that stand out."""
        self._totals: Totals | None = None
        self._withheld: dict[Suspect, RowBlock] = {}
        """Rows of earlier blocks that may be the totals of rows to come."""

    def without_unwanted(self, cells: Cells) -> Cells:
        """Leave out blank rows, and those that the rule does not want."""
        cells, gaps = self._without_blank(cells)
        self._has_rows |= cells.block.size > 0
        if self._rule.stop_at_empty_row and gaps and not self._stop:
            self._stop = (gaps[0], cells.block.line_of(gaps[0]))
        if self._stop:
            row, line = self._stop
            below = [each for each in cells.last(cells.block.size + len(cells.misfits)) if each > row]
            block = self._leave_out(cells, below, "stop_at_empty_row").block
            cells = Cells(replace(block, rejected=[each for each in block.rejected if each.line < line]))
        elif len(gaps) < 3 or len(gaps) + 1 < cells.block.size:  # Else there is a blank line after each.
            self._after_gaps.update(gap + 1 for gap in odd_rows.if_rare(gaps, cells))
        cells = self._leave_out(cells, self._unless_kept(odd_rows.of_dashes(cells)), "dashes")
        return self._leave_out(cells, odd_rows.matching(cells, self._rule.drop_rows), "drop_rows")

    def _without_blank(self, cells: Cells) -> tuple[Cells, list[int]]:
        """Also gives the last row of each run of blank ones that has data above it."""
        if (blank := cells.blank()) is None:
            return cells, []
        record(self._table.left_out, "blank", [], blank.true_count)
        gaps = cells.where(pc.and_not(blank, pa.concat_arrays([blank[1:], pa.array([False])])))
        cells = cells.filtered(pc.invert(blank))
        return cells, [gap for gap in gaps if self._has_rows or cells.position(gap)]

    def _leave_out(self, cells: Cells, numbers: Sequence[int], reason: Reason) -> Cells:
        if numbers:
            listed = cells.rows(numbers[:MOST_LISTED])
            record(self._table.left_out, reason, listed, len(numbers) - len(listed))
        return cells.without(numbers)

    @cached_property
    def _profile(self) -> Profile:
        """Of the first rows that do not stand out."""
        assert self._first is not None
        cells, odd = self._first
        first = cells.numbers[:_PROFILED_ROWS]
        rows = cells.rows([number for number in first if number not in odd] or first)
        return Profile(
            [row for row in rows if not row.is_detail and label_of(row) is None] or rows, share=0.75
        )

    def sift(self, cells: Cells, *, is_last: bool) -> Iterator[RowBlock]:
        """The block's data. The last block holds the whole footer."""
        footer_rows = self._rule.footer_rows
        if is_last and footer_rows:
            cells = self._leave_out(cells, cells.last(footer_rows), "footer_rows")
        if not self._first and not cells.block.size:
            yield cells.block
            return
        end = max(cells.last(1), default=0)
        gaps = {number for number in self._after_gaps if number <= end}
        self._after_gaps -= gaps
        lone, headers = odd_rows.with_one_cell(cells), odd_rows.like_the_header(cells, self._header)
        marked = {*odd_rows.without_a_label(cells), *(each for each in self._formulas if cells.holds(each))}
        marked.update(odd_rows.rolled_up(cells, is_first=not self._first, is_last=is_last))
        self._first = self._first or (
            cells,
            {*lone, *headers, *marked, *gaps, *([end] if cells.block.size > 2 else [])},
        )
        labelled = odd_rows.labelled(cells, lambda: self._profile)
        marked.update(labelled)
        cells = self._without_headers(cells, headers, gaps, lone, labelled)
        if footer_rows == 0:
            yield cells.block
            return
        last = _last_row(cells) if is_last else None
        if last and footer_rows is None and (asides.may_end_notes(last, cells.width) or last.number in gaps):
            cells = self._without_notes(cells, gaps)
            last = _last_row(cells)
        self._check_panels(cells, gaps)
        if lone:
            headings = (row for row in cells.rows(lone) if asides.is_heading(row, self._profile))
            cells = self._leave_out(cells, self._unless_kept(headings), "heading")
        if last and odd_rows.ends_in_a_leap(cells, last):
            marked.add(last.number)
        if marked or self._totals or not is_last:
            breaks = gaps | {number + 1 for number in lone}
            yield from self._without_totals(cells, self._suspects(cells, marked, last), breaks, is_last)
        else:
            yield cells.block

    def _without_notes(self, cells: Cells, gaps: set[int]) -> Cells:
        """Leave out the notes at the table's end, and fail if they hold a table."""
        notes = asides.notes_among(cells.rows(cells.last(_MOST_NOTES)), gaps, cells.width, self._profile)
        if asides.hold_a_table(notes):
            raise unclear.table_among_notes(self._table, notes, cells.block.line_of(notes[0].number))
        return self._leave_out(cells, self._unless_kept(notes), "note")

    def _check_panels(self, cells: Cells, gaps: set[int]) -> None:
        """Fail at a dashboard: below a blank row near the top, a table starts in other columns."""
        for gap in sorted(gaps):
            if gap > self._header.last_row + _PROFILED_ROWS:
                return
            rows = cells.rows(range(gap, gap + _PANEL_ROWS))
            if asides.are_another_panel(rows, self._profile) and self._unless_kept(rows[:1]):
                raise unclear.second_table(
                    self._table, rows[0], cells.block.line_of(rows[0].number), has_gap=True
                )

    def _unless_kept(self, rows: Iterable[TextRow]) -> list[int]:
        return [row.number for row in rows if not odd_rows.matches(row, self._rule.keep_rows)]

    def _without_headers(
        self, cells: Cells, named: list[int], gaps: set[int], lone: list[int], labelled: list[int]
    ) -> Cells:
        """Leave out repeats of the header, as files put end to end have, and fail at any other header."""
        apart = gaps | {number + 1 for number in labelled}
        titles = sorted([*lone, *(row.number for row in cells.misfits if len(row.filled) == 1)])
        for title in titles:
            apart.update([title + 1] * (title in apart))
        others = {*apart, *(title + 1 for title in titles), *(row.number for row in cells.misfits)}
        if not (numbers := [*named, *odd_rows.if_rare(sorted(others), cells)]):
            return cells
        rows = [row for row in cells.rows(numbers) if self._unless_kept([row])]
        repeats = {row.number for row in rows if asides.repeats(row, self._header)}
        rows = [row for row in rows if row.number in repeats or not row.has_values]
        below = {row.number: row for row in cells.rows(row.number + step for row in rows for step in (1, 2))}
        for row in rows:
            under = [below[number] for number in (row.number + 1, row.number + 2) if number in below]
            if row.number in repeats or asides.starts_a_breakdown(row):
                is_table = row.number in apart and bool(under)
            else:
                is_table = asides.starts_a_table(row, under, self._header, self._profile, row.number in apart)
            if is_table:
                line, has_gap = cells.block.line_of(row.number), min(gaps, default=inf) <= row.number
                raise unclear.second_table(self._table, row, line, has_gap=has_gap)
        return self._leave_out(cells, sorted(repeats), "header")

    def _suspects(self, cells: Cells, marked: set[int], last: TextRow | None) -> list[Suspect]:
        rows = {row.number: row for row in cells.rows(each + step for each in marked for step in (-1, 0, 1))}
        suspects = []
        for number in self._unless_kept(rows[each] for each in sorted(marked & rows.keys())):
            beside = [rows[each] for each in (number - 1, number + 1) if each in rows]
            suspect = Suspect.of(rows[number], beside, self._profile, has_formula=number in self._formulas)
            suspect.is_last = last is not None and last.number == number
            suspects.append(suspect)
        return suspects

    def _without_totals(
        self, cells: Cells, suspects: list[Suspect], breaks: set[int], is_last: bool
    ) -> Iterator[RowBlock]:
        """The block without its totals. A suspect whose verdict needs later blocks is withheld until then."""
        has_totals = any(each.is_marked and each.may_stand_above for each in suspects)
        self._totals = self._totals or Totals(self._profile, is_large=not (is_last or has_totals))
        verdicts = dict(self._totals.judge(cells, suspects, breaks, is_last=is_last))
        if doubtful := [suspect for suspect, verdict in verdicts.items() if verdict == "unclear"]:
            raise unclear.totals(self._table, doubtful)
        record(self._table.left_out, "total", (each.row for each in verdicts if verdicts[each] == "total"))
        self.kept += [each.row for each in verdicts if verdicts[each] == "data" and each.is_worth_a_note][:1]
        for suspect in verdicts.keys() & self._withheld.keys():
            block = self._withheld.pop(suspect)
            if verdicts[suspect] == "data":
                self._table.late_rows.add(suspect.row.number)
                yield replace(block, is_late=True)
        unsure = [each for each in suspects if each.row.number not in self._table.late_rows]
        self._withheld |= {each: cells.only(each.row.number) for each in unsure if each not in verdicts}
        yield cells.without([each.row.number for each in unsure if verdicts.get(each) != "data"]).block
