"""The tables of a web page, which many systems export under the name `.xls`.

As in a spreadsheet program, they lie below one another on one sheet. A table that holds others is layout.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lxml import etree

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.cell_kinds import kind_of
from extractor.tables.failures import ParseError
from extractor.tables.formats.decoding import content, decode
from extractor.tables.formats.extent import Extent
from extractor.tables.formats.grid import GridRow, GridTable, Spans
from extractor.tables.source import Source
from extractor.tables.table import Table

_LINE_BREAKS = frozenset(["br", "p", "div", "li"])
_NOT_SHOWN = frozenset(["script", "style"])
_SPACES = re.compile(r"[ \t\r\n\xa0]+")
_BREAK = "\0"  # The parser never gives this character.
_FILLER = "<br>" * 8  # The parser holds its last few characters back, until more are fed to it.
_MOST_DIGITS = 9


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    page = _Page()
    parser = etree.HTMLParser(target=page, no_network=True, huge_tree=True)
    with source.open() as stream:
        for text in decode(content(stream, rule.encoding), "utf-8"):
            page.size += len(text)
            parser.feed(text)
    parser.feed(_FILLER)
    if page.open_tables:
        raise ParseError(
            "bad_html", "The page ends inside a table, as a cut-off download does. Export it again."
        )
    parser.close()
    if not page.rows:
        raise ParseError(
            "bad_html",
            "The file is a web page with no table, such as a sign-in page or the frame of a page that Excel "
            "has saved. Export it again, or save it as xlsx.",
        )
    yield HtmlTable(source, rule, page)


class HtmlTable(GridTable):
    def __init__(self, source: Source, rule: DatasetRule, page: "_Page") -> None:
        super().__init__(source, rule)
        self._page = page

    def rows(self) -> Iterator[GridRow]:
        return (row + [None] * (self._page.width - len(row)) for row in self._page.rows)

    def merged_down(self, first_row: int) -> Spans:
        """The cells that span rows, but for numbers, whose repeats would count in a sum."""
        labels: Spans = {}
        for top, spans in self._page.spans.items():
            row = self._page.rows[top]
            with_text = [span for span in spans if kind_of(row[span[0]]) not in ("number", "percent")]
            if top >= first_row and with_text:
                labels[top] = with_text
        return labels


@dataclass
class _OpenTable:
    """How far the parser has come within one `<table>`."""

    row: GridRow | None = None
    """The present row, up to its last cell that holds anything."""
    column: int = 0
    """Where the next cell starts."""
    cell: list[str] | None = None
    cell_width: int = 1
    covered: dict[int, int] = field(default_factory=dict)
    """For each column that a cell from above reaches into, the last row that it does."""


class _Page:
    """Takes the parser's events, and builds the grid."""

    def __init__(self) -> None:
        self.rows: list[GridRow] = []
        self.spans: Spans = {}
        self.width = 0
        self.size = 0
        """How many characters the parser has been given."""
        self.open_tables: list[_OpenTable] = []
        self._is_shown = True

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        table = self.open_tables[-1] if self.open_tables else None
        if tag == "table":
            self.open_tables.append(_OpenTable())
        elif tag in _NOT_SHOWN:
            self._is_shown = False
        elif table and tag == "tr":
            self._end_row(table)
            table.row = []
        elif table and tag in ("td", "th"):
            self._start_cell(table, _span(attributes, "colspan"), _span(attributes, "rowspan"))
        elif table and table.cell is not None and tag in _LINE_BREAKS:
            table.cell.append(_BREAK)

    def data(self, text: str) -> None:
        if self.open_tables and self._is_shown and (cell := self.open_tables[-1].cell) is not None:
            cell.append(text)

    def end(self, tag: str) -> None:
        if tag in _NOT_SHOWN:
            self._is_shown = True
        elif self.open_tables and tag in ("td", "th"):
            self._end_cell(self.open_tables[-1])
        elif self.open_tables and tag == "tr":
            self._end_row(self.open_tables[-1])
        elif self.open_tables and tag == "table":
            self._end_row(self.open_tables.pop())
            if self.rows and self.rows[-1]:
                self.rows.append([])  # An empty row sets tables apart.

    def close(self) -> None:
        """The parser has ended every element by now."""

    def _start_cell(self, table: _OpenTable, columns: int, rows: int) -> None:
        self._end_cell(table)
        table.row = table.row or []
        while table.covered.get(table.column, -1) >= len(self.rows):
            table.column += 1
        if table.column + columns > limits.COLUMNS:
            raise limits.too_many_columns()
        if rows > 1:
            last = len(self.rows) + rows - 1
            table.covered |= dict.fromkeys(range(table.column, table.column + columns), last)
        table.cell, table.cell_width = [], columns

    def _end_cell(self, table: _OpenTable) -> None:
        if table.cell is not None and table.row is not None:
            lines = (line.strip() for line in _SPACES.sub(" ", "".join(table.cell)).split(_BREAK))
            if text := "\n".join(filter(None, lines)):
                empty_cells = [None] * (table.column - len(table.row))
                table.row += [*empty_cells, text]
            table.column += table.cell_width
        table.cell = None

    def _end_row(self, table: _OpenTable) -> None:
        self._end_cell(table)
        if table.row is not None:
            number = len(self.rows)
            reaching = ((at, table.covered.get(at, -1)) for at, cell in enumerate(table.row) if cell)
            if table.covered and (spans := [(at, last) for at, last in reaching if last > number]):
                self.spans[number] = spans
            self.rows.append(table.row)
            self.width = max(self.width, len(table.row))
            Extent(len(self.rows), self.width).check("of the page", self.size)
        table.row, table.column = None, 0


def _span(attributes: Mapping[str, str], name: str) -> int:
    """A cell's `colspan` or `rowspan`, which is 1 unless it is a number above that."""
    count = attributes.get(name, "").strip()
    return max(1, int(count[:_MOST_DIGITS])) if count.isdecimal() else 1
