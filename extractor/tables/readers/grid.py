"""Finds the table in a grid of cells: a workbook's tab, an HTML table, or lines cut at fixed widths."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any

import pyarrow as pa

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.inference.values import Text
from extractor.tables.readers.footer import data_rows
from extractor.tables.readers.header import Header, find_header, no_header
from extractor.tables.readers.sample import SAMPLE_ROWS, Line
from extractor.tables.readers.table import Expected, RowBlock, RowBlocks, Table
from extractor.tables.source import Source

Row = list[Any]
Spans = dict[int, list[tuple[int, int]]]
"""The column and the last row of each cell that is merged over rows, by its own row. All count from 0."""

_BATCH_CELLS = 200_000


class GridTable(Table):
    """A subclass gives the cells. This class finds the header, and leaves out titles, totals and notes."""

    remarks: Iterable[str] = ()
    """What the report is to say about the grid as a whole."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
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
        skipped = self.rule.skip_lines or 0
        lines = (
            Line(at, at, [self.spell(cell) or "" for cell in row])
            for at, row in enumerate(islice(self.rows(), skipped, None), skipped + 1)
        )
        sample = list(islice((line for line in lines if line.filled), SAMPLE_ROWS))
        self.notes += self.remarks
        if sample:
            width = max(len(line.cells) for line in sample)
            if width > limits.COLUMNS:
                raise limits.too_many_columns()
            sample = [line._replace(cells=[*line.cells, *[""] * width][:width]) for line in sample]
            yield from data_rows(self._data(self._header(sample)), self)

    def _header(self, sample: list[Line]) -> Header:
        header = find_header(sample, self.rule)
        rival = header.rival_line
        if header.looks_like_data:  # Failing would hold up every other tab for, say, a summary.
            header = no_header(sample, self.rule)
            header.notes.append(
                "The first row looks like data, so it is not the header. `header = true` makes it so."
            )
        if rival:
            header.notes.append(
                f"Row {rival} is read as data. If the table starts there, set skip_lines = {rival - 1}."
            )
        self.notes += header.notes
        self.dialect = {"header_line": header.line}
        return header

    def _data(self, header: Header) -> Iterator[RowBlock]:
        width, line = len(header.names), header.last_line + 1
        rows: Iterator[Row] = (
            row + [None] * (width - len(row)) for row in islice(self.rows(), header.last_line, None)
        )
        if spans := self.merged_down(header.last_line):
            rows = _with_labels(rows, spans, header.last_line)
            self.notes.append(
                "Cells merged over rows repeat their text in each. A number is in the first only."
            )
        wanted = takewhile(_has_cells, rows) if self.rule.stop_at_empty_row else rows
        groups = iter(lambda: list(islice(wanted, max(64, _BATCH_CELLS // width))), [])
        for group in chain([next(groups, [])], groups):
            cells = zip(*group, strict=True) if group else [()] * width
            columns = [
                self.column(name, list(values)) for name, values in zip(header.names, cells, strict=True)
            ]
            yield RowBlock(header.names, columns, len(group), partial(range, line, line + len(group)))
            line += len(group)
        if left := sum(map(_has_cells, rows)):
            self.notes.append(f"Stopped at the empty row {line:,}, and left out {left:,} row(s) below it.")


class TextGrid(GridTable):
    """A grid of text. `read_rows` gives its rows from the first, and may be called more than once."""

    def __init__(
        self,
        source: Source,
        rule: DatasetRule,
        read_rows: Callable[[], Iterable[Row]],
        tab: str | None = None,
    ) -> None:
        super().__init__(source, rule, tab)
        self._read_rows = read_rows

    def rows(self) -> Iterator[Row]:
        return iter(self._read_rows())


def _with_labels(rows: Iterable[Row], spans: Spans, first_row: int) -> Iterator[Row]:
    """Repeat a merged cell in each of its rows. A number is not repeated, as a sum would count it twice."""
    labels: dict[int, tuple[object, int]] = {}
    for number, row in enumerate(rows, first_row):
        for column, (label, last) in labels.items() if _has_cells(row) else ():
            if number <= last and row[column] is None:
                row[column] = label
        for column, last in spans.get(number, ()):
            if type(row[column]) not in (int, float):
                labels[column] = row[column], last
        yield row


def _has_cells(row: Row) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)
