"""Reads the first lines of a delimited file: its dialect, its header, and how wide its rows are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.finder import unclear
from extractor.tables.finder.header import Header, find_header, plain_header
from extractor.tables.formats.decoding import Block
from extractor.tables.formats.dialect import Dialect, dialect_of, sniff_delimiter
from extractor.tables.raw_bytes import occurs
from extractor.tables.table import Table
from extractor.tables.text_rows import SAMPLE_ROWS, TextRow, usual_width

_HEAD_LINES = 5000
_SEARCHED_BYTES = 2**13
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Details of an export can pass for a narrow table, so more of its rows are looked at.
_PLAIN_ROWS, _PLAIN_NARROW_ROWS = 6, 24
_NARROW_COLUMNS = 2
_LINES_FOR_A_ROW = 4
"""A row may take several lines, so the delimiter is looked for in this many for each row that is wanted."""


class Head:
    """The first lines of a file. Call `header` first, which also sets `dialect` and `rows`.

    Most files are plain tables, which a few lines show. Only the others are looked at further.
    """

    def __init__(self, table: Table, block: Block, quoted_breaks: int, delimiter: str | None) -> None:
        """`quoted_breaks` is how many of the lines above the block start no row."""
        self._first_row = block.line - quoted_breaks
        self._table, self._rule, self._block, self._delimiter = table, table.rule, block, delimiter
        self._lines: list[str] = []
        self._line_of: dict[int, int] = {}
        self.rows: list[TextRow] = []
        self.dialect = Dialect(",", None, None)

    def header(self) -> Header | None:
        """Find the header, or raise if it is in doubt. None if the file is empty."""
        if not self._may_have_odd_quoting():
            self._read(_PLAIN_NARROW_ROWS, _PLAIN_ROWS)
            if self.rows and len(self.rows[0].cells) <= _NARROW_COLUMNS:
                self.rows = self._sample(_PLAIN_NARROW_ROWS)
            if header := plain_header(self.rows, self._rule, self._recur):
                return header
        self._read(_HEAD_LINES, SAMPLE_ROWS)
        if not self.rows and len(self._lines) == _HEAD_LINES:
            raise ParseError(
                "unclear_header", f"The first {_HEAD_LINES:,} rows are empty. Set `skip_lines` to pass them."
            )
        header = find_header(self.rows, self._rule) if self.rows else None
        if header and header.doubt:
            raise unclear.header(self._table, header, self.line_of)
        return header

    def line_of(self, number: int) -> int:
        """The line on which a row starts. It is one of the sample's, or the one after."""
        return self._line_of[number]

    def _recur(self, cells: Sequence[str]) -> bool:
        """Whether any of these cells of the first row is also a field further down."""
        marks = bytes.maketrans(f'{self.dialect.delimiter}"\r'.encode(), b"\n\n\n")
        fields = b"\n" + self._block.data[:_SEARCHED_BYTES].translate(marks) + b"\n"
        return any(fields.count(f"\n{cell}\n".encode()) != 1 for cell in cells)

    def _may_have_odd_quoting(self) -> bool:
        """Whether there are tabs beside quotes, or backslashes. A few lines cannot settle what those mean."""
        data = self._block.data
        return (b"\t" in data and b'"' in data) or (b"\\" in data and occurs(r"""\\["',;|\t]""", data))

    def _read(self, line_count: int, row_count: int) -> None:
        """Find the dialect from so many lines, and split so many rows of them."""
        lines = self._lines = self._block.split(line_count)[0].lines()
        if re.match(r"\s*<(!doctype html|html|\?xml)", lines[0], re.IGNORECASE):
            raise ParseError(
                "wrong_format",
                "The file holds HTML or XML, such as a failed download leaves. Export it again.",
            )
        delimiter = self._delimiter
        if (stated := _SEP_LINE.fullmatch(lines[0])) and stated[1].isascii():
            lines[0], delimiter = "\n", delimiter or stated[1]
        default = "\t" if self._table.source.name.lower().endswith((".tsv", ".tab")) else ","
        delimiter = delimiter or sniff_delimiter(lines[: _LINES_FOR_A_ROW * row_count], self._rule, default)
        self.dialect = dialect_of(lines, self._rule, delimiter)
        self.rows = self._sample(row_count)

    def _sample(self, count: int) -> list[TextRow]:
        """The first rows that are not blank, up to `count`.

        Cells keep their leading spaces, which `is_padded` looks for. If spaces stand before a quote, the row
        can be split only by skipping them, and each of its cells then gets one space instead.
        """
        dialect, first, rows = self.dialect, self._block.line, []
        lines = list(map(dialect.prepared, self._lines)) if dialect.escapes_only_marks else self._lines
        padded = replace(dialect, is_padded=dialect.delimiter != " ")
        has_spaces = any(line.startswith(" ") or f"{dialect.delimiter} " in line for line in lines)
        for number, (start, end, cells, _) in enumerate(padded.records(lines, is_last=True), self._first_row):
            self._line_of |= {number: first + start, number + 1: first + end}
            spaced = cells
            if has_spaces:
                spaced = next(dialect.records(lines[start:end], is_last=True)).cells
                if [cell.lstrip(" ") for cell in spaced] != [cell.lstrip(" ") for cell in cells]:
                    spaced = [f" {cell}" for cell in cells]
            if (row := TextRow(number, spaced)).filled:
                rows.append(row)
            if len(rows) == count:
                break
        return rows

    def is_padded(self, header: Header) -> bool:
        """Whether the spaces around half of the cells, or more, are layout and not part of their text.

        They are if the header has them too, or if they end in a tab, which banks add to each field.
        """
        data = self._data(header)
        if _most_cells(data, lambda cell: cell.endswith("\t")):
            return True
        return _most_cells(header.rows[:1], _has_spaces) and _most_cells(data, _has_spaces)

    def _data(self, header: Header) -> list[TextRow]:
        return [row for row in self.rows if row.number > header.last_row]

    def columns(self, header: Header) -> tuple[list[str], int]:
        """The names, and the number of fields in a row of data. A trailing delimiter makes them differ."""
        names, data = header.names, self._data(header)
        if len(names) > limits.COLUMNS:
            raise limits.too_many_columns()
        width = usual_width(data) if data else len(names)
        usual = [row for row in data if len(row.cells) == width]
        if self._rule.row_names or (width == len(names) + 1 and self._has_row_names(header, usual)):
            names = ["", *names]
        surplus = [*names[width:], *(cell for row in usual for cell in row.cells[len(names) :])]
        return names, len(names) if "".join(surplus).strip() else width

    def _has_row_names(self, header: Header, rows: Sequence[TextRow]) -> bool:
        """Whether rows with one field more than the header start with a name, as R writes them.

        R quotes each such name. Without quotes it is unclear, and this raises.
        """
        if self._rule.row_names is not None or len({row.cell(0) for row in rows}) < len(rows):
            return False
        ends_empty = not any(row.cells[-1].strip() for row in rows)
        if ends_empty and (len(rows) < 2 or any(row.kinds.get(0) != "words" for row in rows)):
            return False
        otherwise = "row_names = false if it does not" if ends_empty else "correct the file"
        starts = (self._lines[self.line_of(row.number) - self._block.line] for row in (*header.rows, *rows))
        if not ends_empty and all(line.startswith('"') for line in starts):
            return True
        if len(header.names) == 1 and not ends_empty:  # One column of `19,99`: its rows are rejected.
            return False
        raise ParseError(
            "unclear_header",
            "Each row has one field more than the header. Set row_names = true if the header lacks a name "
            f"for the first column, or {otherwise}.",
        )


def _most_cells(rows: Sequence[TextRow], test: Callable[[str], bool]) -> bool:
    """Whether half of the filled cells, or more, pass the test."""
    cells = [row.cells[column] for row in rows for column in row.filled]
    passing = list(filter(test, cells))
    return bool(passing) and len(passing) >= len(cells) / 2


def _has_spaces(cell: str) -> bool:
    return cell != cell.strip()
