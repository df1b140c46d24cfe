"""Finds the table in a grid of cells: a workbook's tab, an HTML table, or lines cut at fixed widths."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from extractor.tables import limits
from extractor.tables.finder import unclear
from extractor.tables.finder.body import data_rows
from extractor.tables.finder.header import Header, find_header
from extractor.tables.finder.outline import WorkbookTotals
from extractor.tables.table import Expected, Rejected, RowBlock, RowBlocks, Table
from extractor.tables.text_rows import SAMPLE_ROWS, TextRow
from extractor.tables.types.values import Text

GridRow = list[Any]
Spans = dict[int, list[tuple[int, int]]]
"""The column and the last row of each cell that is merged over rows, by its own row. All count from 0."""

_BATCH_CELLS = 200_000
_BATCH_CHARACTERS = 8 * limits.MIB
_ROWS_AT_ONCE = 64


class GridTable(Table):
    """A subclass gives the cells. This class finds the header, and leaves out titles, totals and notes."""

    remarks: Iterable[str] = ()
    """What the report is to say about the grid as a whole."""
    workbook_totals = WorkbookTotals()

    @abstractmethod
    def rows(self) -> Iterator[GridRow]:
        """Every row from the first, blank ones too. An empty cell is None. Rows may differ in length."""

    def spell(self, cell: Any) -> str | None:
        """One cell as text."""
        return str(cell) if cell else None

    def column(self, name: str, cells: list[Any]) -> Text:
        """A column's cells as text."""
        return Text(pa.array([cell or None for cell in cells], pa.string()))

    def merged_down(self, first_row: int) -> Spans:
        """The cells that are merged over rows, from `first_row` on."""
        return {}

    def batches(self, expected: Expected) -> RowBlocks:
        self.notes += self.remarks
        if header := self._header():
            self.dialect = {"header_line": header.rows[0].number if header.rows else None}
            yield from data_rows(self._row_blocks(header), self, header, self.workbook_totals)

    def _header(self) -> Header | None:
        """The header among the first rows, or None if the grid is empty."""
        skipped = self.rule.skip_lines or 0
        numbered = enumerate(islice(self.rows(), skipped, None), skipped + 1)
        sample = list(islice(((at, row) for at, row in numbered if _has_cells(row)), SAMPLE_ROWS))
        width = max((len(row) for _, row in sample), default=0)
        if width > limits.COLUMNS:
            raise limits.too_many_columns()
        rows = [
            TextRow(at, [self.spell(cell) or "" for cell in _filled_up(row, width)]) for at, row in sample
        ]
        if not (rows := [row for row in rows if row.filled]):
            return None
        header = find_header(rows, self.rule, self.tab)
        # A sheet often has no header, and numbered columns lose no row.
        if header.doubt and header.doubt.about not in ("no_header", "year_or_amount"):
            raise unclear.header(self, header)
        return header

    def _row_blocks(self, header: Header) -> Iterator[RowBlock]:
        width, number = len(header.names), header.last_row + 1
        rows: Iterator[GridRow] = (
            _filled_up(row, width) for row in islice(self.rows(), header.last_row, None)
        )
        if spans := self.merged_down(header.last_row):
            rows = _with_labels(rows, spans, header.last_row)
            self.notes.append(
                "Cells merged over rows repeat their text in each. A number is in the first only."
            )
        for group in _groups(rows, width):
            rejected = self._cut_to(width, group, number)
            cells = zip(*group, strict=True) if group else [()] * width
            columns = [
                self.column(name, list(values)) for name, values in zip(header.names, cells, strict=True)
            ]
            yield RowBlock(
                header.names, columns, len(group), partial(range, number, number + len(group)), rejected
            )
            number += len(group)

    def _cut_to(self, width: int, rows: list[GridRow], first: int) -> list[Rejected]:
        """Shorten the rows to this width, in place. One that would lose a cell is emptied and rejected."""
        rejected = []
        for index in [index for index, row in enumerate(rows) if len(row) > width]:
            row, rows[index] = rows[index], rows[index][:width]
            if _has_cells(row[width:]):
                ragged = TextRow(first + index, [self.spell(cell) or "" for cell in row], is_ragged=True)
                reason = f"it has {len(row)} cells, and the table has {width}"
                rejected.append(Rejected(ragged.number, [reason], ragged.text))
                rows[index] = [None] * width
        return rejected


def _groups(rows: Iterator[GridRow], width: int) -> Iterator[list[GridRow]]:
    """The rows in batches. There is at least one, so that a table with no rows still has its columns."""
    yield _next_group(rows, width)
    while group := _next_group(rows, width):
        yield group


def _next_group(rows: Iterator[GridRow], width: int) -> list[GridRow]:
    """The rows of one batch. They are fewer if their texts are long; one row in a few is measured."""
    group: list[GridRow] = []
    characters = 0
    while len(group) * width < _BATCH_CELLS and characters < _BATCH_CHARACTERS:
        if not (some := list(islice(rows, _ROWS_AT_ONCE))):
            break
        group += some
        characters += len(some) * sum(len(cell) for cell in some[-1] if isinstance(cell, str))
    return group


def _with_labels(rows: Iterable[GridRow], spans: Spans, first_row: int) -> Iterator[GridRow]:
    """Repeat a merged cell in each of its rows. A number is not repeated, as a sum would count it twice."""
    labels: dict[int, tuple[object, int]] = {}
    for number, row in enumerate(rows, first_row):
        if _has_cells(row):
            for column, (label, last) in labels.items():
                if number <= last and row[column] is None:
                    row[column] = label
        for column, last in spans.get(number, ()):
            if type(row[column]) not in (int, float):
                labels[column] = row[column], last
        yield row


def _has_cells(row: GridRow) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)


def _filled_up(row: GridRow, width: int) -> GridRow:
    return row if len(row) >= width else [*row, *[None] * (width - len(row))]
