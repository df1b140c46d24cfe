"""Takes out of a sheet or a delimited file whatever lies below the header and is not data.

The last blocks are held back, so the rows of a table of a few megabytes are all classed before any is given.
For a larger one the totals are guessed, and if a guess proves wrong, the table is read a second time.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import limits
from extractor.tables.finder import labels, notes, searches, second_tables, unclear
from extractor.tables.finder.blocks import TextBlock, joined
from extractor.tables.finder.header import Header
from extractor.tables.finder.left_out import MOST_LISTED, notes_on, record
from extractor.tables.finder.marks import RowVerdicts
from extractor.tables.finder.outline import Landmarks, Outline, WorkbookTotals
from extractor.tables.finder.protected import ProtectedRows
from extractor.tables.results import LeftOut, LeftOutReason
from extractor.tables.table import RowBlock, Table
from extractor.tables.text_rows import MOST, DataProfile, TextRow

_MOST_NOTES = 100
"""How many of a table's last rows are looked at as notes."""
_PROFILED_ROWS = 50
_PANEL_ROWS = 6
"""How many rows below a blank one are looked at, to tell whether a dashboard's next panel starts there."""
_MOST_BYTES_HELD = 16 * limits.MIB
_ROWS_BELOW_A_HEADER = 2
"""How many rows are looked at, to tell whether the row above them names their columns."""


def data_rows(
    blocks: Iterable[RowBlock], table: Table, header: Header, workbook_totals: WorkbookTotals | None = None
) -> Iterator[RowBlock]:
    """The blocks with their data alone. What is left out is listed in `table.left_out`."""
    table.left_out = LeftOut(header_rows=[row.number for row in header.rows])
    record(table.left_out, "title", header.titles)
    record(table.left_out, "units", header.units)
    if header.note:
        table.notes.append(header.note)
    body = _Body(table, header, workbook_totals or WorkbookTotals())
    footer_rows = table.rule.footer_rows or 0
    held: deque[TextBlock] = deque()
    for block in blocks:
        held.append(body.without_unwanted(TextBlock(block)))
        while not body.has_ended and _have_room_for_the_footer(list(held)[1:], footer_rows):
            yield from body.data_of(held.popleft(), following=held[0])
        if body.has_ended:
            break
    if held and not body.has_ended:
        yield from body.data_of(joined(held), following=None)
    table.left_out.rows.sort(key=lambda row: row.row)
    table.notes += notes_on(table.left_out)


def _have_room_for_the_footer(blocks: Sequence[TextBlock], footer_rows: int) -> bool:
    """Whether these blocks are long enough for the whole footer, so that none of it lies above them."""
    rows = sum(block.size + len(block.source.rejected) for block in blocks)
    size = sum(column.nbytes for block in blocks for column in block.columns)
    if rows <= footer_rows:
        return False
    if size > _MOST_BYTES_HELD:
        return True
    return rows > _MOST_NOTES and not _may_be_unused(blocks)


def _may_be_unused(blocks: Sequence[TextBlock]) -> bool:
    """Whether each of these blocks starts with a row into which only checkboxes or formulas were filled."""
    return all(block.size and not searches.has_an_entry(block, block.numbers[0]) for block in blocks)


def _profile_of(block: TextBlock, header: Header) -> DataProfile:
    """The profile of the fuller half of the first rows, without those that may well not be data."""
    rows = block.rows(block.numbers[:_PROFILED_ROWS])
    doubtful = set(searches.like_the_header(block, header))
    if len(rows) > 2:
        doubtful.update(block.last(1))
    plain = [
        row for row in rows if not (row.number in doubtful or row.is_caption or labels.has_total_word(row))
    ]
    if not plain:
        return DataProfile(rows, MOST)
    usual_cells = median_high(len(row.kinds) for row in plain)
    return DataProfile([row for row in plain if len(row.kinds) >= usual_cells], MOST)


class _Body:
    """One pass over the rows below a header, with what it must remember from block to block."""

    def __init__(self, table: Table, header: Header, workbook_totals: WorkbookTotals) -> None:
        self._table, self._rule, self._header = table, table.rule, header
        self._workbook_totals = workbook_totals
        self._protected = ProtectedRows(table.rule, header.names)
        self.has_ended = False
        """A second table has started, so no more is read."""
        self._has_rows = False
        self._after_blank: set[int] = set()
        """The numbers of the rows that follow a blank one."""
        self._stop: tuple[int, int] | None = None
        """The row and the line at which `stop_at_empty_row` has ended the table."""
        self._first_lone_row: TextRow | None = None
        """The first row of data that fills a single cell, once there is one."""
        self._is_an_excerpt = False
        """A note below the table says that it has only some of the rows."""
        self._outline: Outline | None = None
        self._withheld: list[TextBlock] = []
        """The rows of earlier blocks that were guessed to be totals."""

    def without_unwanted(self, block: TextBlock) -> TextBlock:
        """Leave out blank rows, lines of dashes, and the rows that the rule does not want."""
        block, blanks = self._without_blank(block)
        self._has_rows |= block.size > 0
        if self._rule.stop_at_empty_row and blanks and not self._stop:
            self._stop = (blanks[0], block.source.line_of(blanks[0]))
        is_double_spaced = len(blanks) > 2 and len(blanks) + 1 >= block.size
        if self._stop:
            row, line = self._stop
            block = self._leave_out(block, block.below(row), "stop_at_empty_row").above(row, line)
        elif not is_double_spaced:
            self._after_blank.update(number + 1 for number in searches.if_rare(blanks, block))
        block = self._leave_out(block, self._protected.others(searches.of_dashes(block)), "dashes")
        return self._leave_out(block, searches.matching(block, self._rule.drop_rows), "drop_rows")

    def _without_blank(self, block: TextBlock) -> tuple[TextBlock, list[int]]:
        """The block without its blank rows, and the number of the last row of each gap that follows data."""
        if (blank := block.blank()) is None:
            return block, []
        record(self._table.left_out, "blank", [], blank.true_count)
        next_is_blank = pa.concat_arrays([blank[1:], pa.array([False])])
        ends = block.where(pc.and_not(blank, next_is_blank))
        block = block.filtered(pc.invert(blank))
        return block, [number for number in ends if self._has_rows or block.position(number)]

    def data_of(self, block: TextBlock, following: TextBlock | None) -> Iterator[RowBlock]:
        """The block's rows of data. `following` is the next block, or None if this one ends the table."""
        footer_rows, is_last = self._rule.footer_rows, following is None
        if is_last and footer_rows:
            block = self._leave_out(block, block.last(footer_rows), "footer_rows")
        elif is_last and footer_rows is None:
            block = self._leave_out(block, searches.unused_at_the_end(block), "unused")
        if not self._outline:
            if not block.size:
                yield block.source
                return
            profile = cache(partial(_profile_of, block, self._header))
            self._outline = Outline(profile, self._workbook_totals, self._protected)

        last_row = max(block.last(1), default=0)
        after_blank = {number for number in self._after_blank if number <= last_row}
        self._after_blank -= after_blank
        lone, labelled = searches.with_one_cell(block), self._outline.labelled(block, is_last=is_last)
        block = self._without_headers(block, after_blank, lone, labelled)
        if footer_rows == 0:
            yield block.source
            return

        among_notes: set[int] = set()
        if (is_last or self.has_ended) and not footer_rows:
            block, among_notes = self._without_notes(block, after_blank)
        block = self._without_panel(block, after_blank)
        headings = [row for row in block.rows(lone) if notes.is_heading(row, self._profile)]
        block = self._leave_out(block, self._protected.others(headings), "heading")
        self._first_lone_row = self._first_lone_row or next(iter(block.rows(lone)), None)

        landmarks = Landmarks(labelled, {*after_blank, *lone}, among_notes)
        if is_last or self.has_ended:
            self._outline.add(block, landmarks, following=None)
            yield from self._without_totals(block, self._outline.verdicts())
        else:
            yield self._without_guessed_totals(block, self._outline.add(block, landmarks, following))

    @property
    def _profile(self) -> DataProfile:
        assert self._outline is not None
        return self._outline.profile()

    def _without_headers(
        self, block: TextBlock, after_blank: set[int], lone: list[int], labelled: list[int]
    ) -> TextBlock:
        """Leave out repeats of the header. Any other header ends the table.

        `lone` are the rows of one cell, and `labelled` those with a word for a total.
        """
        # A row stands apart if it follows a blank row or a total, perhaps with titles in between.
        apart = after_blank | {number + 1 for number in labelled}
        for title in sorted(lone):
            if title in apart:
                apart.add(title + 1)
        places = {*apart, *self._header.wordy_rows}
        places.update(title + 1 for title in lone)
        places.update(row.number for row in block.ragged_rows)
        numbers = searches.like_the_header(block, self._header) + searches.if_rare(sorted(places), block)
        rows = [row for row in block.rows(numbers) if row not in self._protected]

        repeats = {row.number for row in rows if second_tables.repeats(row, self._header)}
        # A repeat below a row of words is the header of a table that has its own title.
        apart.update(number + 1 for number in set(self._header.wordy_rows) - repeats if number + 1 in repeats)
        for row in rows:
            if row.has_values and row.number not in repeats:
                continue
            below = block.rows(block.after(row.number, _ROWS_BELOW_A_HEADER))
            is_apart = row.number in apart
            if second_tables.starts_a_table(row, below, self._header, self._profile, is_apart=is_apart):
                return self._ended_at(row, block.without(repeats), after_blank)
        return self._leave_out(block, sorted(repeats), "header")

    def _without_notes(self, block: TextBlock, after_blank: set[int]) -> tuple[TextBlock, set[int]]:
        """Leave out the notes at the table's end. Those with a figure stay; their numbers are returned."""
        last = block.rows(block.last(1))
        if not any(notes.is_thin(row, block.width) or row.number in after_blank for row in last):
            return block, set()
        last_rows = block.rows(block.last(_MOST_NOTES))
        found = notes.notes_at_the_end(last_rows, after_blank, block.width, self._profile)
        if second_tables.hold_a_table(found) and found[0] not in self._protected:
            return self._ended_at(found[0], block, after_blank, len(found)), set()
        self._is_an_excerpt = any(labels.EXCERPT.matches(row.first) for row in found)
        with_figures = {row.number for row in found if notes.has_valid_figure(row, self._profile)}
        numbers = [number for number in self._protected.others(found) if number not in with_figures]
        return self._leave_out(block, numbers, "note"), with_figures

    def _without_panel(self, block: TextBlock, after_blank: set[int]) -> TextBlock:
        """End the table at a dashboard's next panel, which starts in other columns near the top."""
        top = self._header.last_row
        for start in sorted(number for number in after_blank if number <= top + _PROFILED_ROWS):
            rows, above = block.rows(range(start, start + _PANEL_ROWS)), block.rows(range(top, start))
            if second_tables.are_another_panel(rows, above) and rows[0] not in self._protected:
                return self._ended_at(rows[0], block, after_blank)
        return block

    def _ended_at(
        self, row: TextRow, block: TextBlock, after_blank: set[int], size: int | None = None
    ) -> TextBlock:
        """Note that a second table starts here. The rows above it are still checked for other problems."""
        line = block.source.line_of(row.number)
        has_gap = any(number <= row.number for number in after_blank)
        self._table.problems.append(unclear.second_table(self._table, row, line, size, has_gap=has_gap))
        self.has_ended = True
        return block.above(row.number, line)

    def _without_guessed_totals(self, block: TextBlock, guessed: set[int]) -> RowBlock:
        """An early block of a large table, without the rows that are probably totals.

        On the first reading they are guessed. If the table is read again, the first has found them for sure.
        """
        totals = guessed if self._table.totals is None else self._table.totals
        if totals:
            self._withheld.append(block.only(totals))
        return block.without(totals).source

    def _without_totals(self, block: TextBlock, verdicts: RowVerdicts) -> Iterator[RowBlock]:
        """The last block without its totals.

        If a guess about an earlier block was wrong, a block marked `is_late` follows, which has the table
        read again.
        """
        if self._is_an_excerpt:  # The total above its rows cannot add up.
            on_top = (each for each in verdicts if each.row.number == self._header.last_row + 1)
            verdicts = verdicts | {each: "total" for each in on_top if each.is_grand and each.is_strong}
        if doubtful := [candidate for candidate, verdict in verdicts.items() if verdict == "unclear"]:
            self._table.problems.append(unclear.totals(self._table, doubtful))
        if note := unclear.kept_as_data([each for each in verdicts if verdicts[each] == "data"]):
            self._table.notes.append(note)
        rows = sorted((each.row for each in verdicts if verdicts[each] != "data"), key=lambda row: row.number)
        record(self._table.left_out, "total", rows)
        if len(rows) > 1 and self._first_lone_row and not labels.has_total_word(self._first_lone_row):
            self._table.notes.append(unclear.kept_headings(self._first_lone_row))
        totals = self._table.totals = {row.number for row in rows}
        data = block.without(totals)
        yield data.source

        for withheld in self._withheld:
            wrongly_withheld = withheld.without(totals)
            if wrongly_withheld.last(1):
                yield replace(wrongly_withheld.source, is_late=True)
        if totals:
            wrongly_given = totals.difference(*(each.below(0) for each in (block, *self._withheld)))
            if wrongly_given:
                yield replace(data.only([]).source, is_late=True)

    def _leave_out(self, block: TextBlock, numbers: Sequence[int], reason: LeftOutReason) -> TextBlock:
        """The block without these rows, which are recorded for the report."""
        if numbers:
            listed = block.rows(numbers[:MOST_LISTED])
            record(self._table.left_out, reason, listed, len(numbers) - len(listed))
        return block.without(numbers)
