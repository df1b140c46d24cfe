"""A table's rows as its file has them, before anything is left out or typed, and in pages on disk."""

import io
import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from extractor.interface.review.parts import ROW
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.decoding import encoding_of
from extractor.tables.formats.delimited import DelimitedTable
from extractor.tables.formats.dialect import Dialect, dialect_of, sniff_delimiter
from extractor.tables.formats.grid import GridTable
from extractor.tables.source import Source
from extractor.tables.table import Table
from extractor.tables.text_rows import SAMPLE_ROWS
from extractor.tables.types.arrays import as_text

PAGE_ROWS = 100
LONGEST_CELL = 500
_BIG_PAGE_BYTES = 2**18
_CHARACTERS_AT_ONCE = 2**20
_LONGEST_MARK = 3
_STAND_IN = "\x1f"
_PAGES_BETWEEN_REPORTS = 500


class RawRow(NamedTuple):
    number: int
    """The row's number as a spreadsheet shows it, or else the record's."""
    line: int
    """The line on which it starts. That is what `skip_lines` counts."""
    cells: list[str]


class RowPages:
    """Rows in a file, so that any page of them can be had at once and none stay in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: list[int] = []
        self._first_rows: list[int] = []
        self.last_row = 0

    def __len__(self) -> int:
        return len(self._offsets)

    def fill(self, rows: Iterator[RawRow], report: Callable[[str], None]) -> None:
        with self._path.open("ab") as file:
            while page := list(islice(rows, PAGE_ROWS)):
                self._offsets.append(file.tell())
                self._first_rows.append(page[0].number)
                self.last_row = page[-1].number
                file.write(_encoded(page))
                if len(self) % _PAGES_BETWEEN_REPORTS == 0:
                    report(f"{self.last_row:,} rows are laid out")

    def page_of(self, row: int) -> int:
        """Return the index of the page that has this row, counted from 0."""
        return max(0, bisect_right(self._first_rows, row) - 1)

    def first_row(self, page: int) -> int | None:
        return self._first_rows[page] if 0 <= page < len(self) else None

    def page(self, page: int) -> list[RawRow]:
        if page >= len(self):
            return []
        with self._path.open("rb") as file:
            file.seek(self._offsets[page])
            return [RawRow(*row) for row in json.loads(file.readline())]


def _encoded(page: list[RawRow]) -> bytes:
    text = json.dumps(page)
    if len(text) > _BIG_PAGE_BYTES:
        text = json.dumps(
            [(number, line, [it[:LONGEST_CELL] for it in cells]) for number, line, cells in page]
        )
    return f"{text}\n".encode()


def has_grid(table: Table) -> bool:
    """Whether its file is rows of cells, and not records."""
    return isinstance(table, GridTable | DelimitedTable)


def grid_rows(table: Table) -> Iterator[RawRow]:
    """Every row of a sheet or a delimited file, from the first."""
    if not isinstance(table, GridTable):
        yield from _delimited_rows(table)
        return
    for number, row in enumerate(table.rows(), 1):
        yield RawRow(number, number, [table.spell(cell) or "" for cell in row])


def record_rows(parquet: Path, columns: Sequence[str]) -> Iterator[RawRow]:
    """The rows that the engine has written. For JSON and its like, those are the nearest thing to a grid."""
    with parquet.open("rb") as stream:
        for batch in pq.ParquetFile(stream).iter_batches(PAGE_ROWS):
            texts = [as_text(batch[name]).fill_null("").to_pylist() for name in columns]
            for number, *cells in zip(batch[ROW].to_pylist(), *texts, strict=True):
                yield RawRow(number, number, cells)


def text_rows(source: Source) -> Iterator[RawRow]:
    """Each line as one cell, for a text that no reader could take apart."""
    for number, line in enumerate(_lines(source, source.applied.rule.encoding), 1):
        yield RawRow(number, number, [line.rstrip("\r\n")])


def _lines(source: Source, encoding: str) -> Iterator[str]:
    """Decode the file's lines. Bytes that do not decode become �, so that a person can see them."""
    with source.open() as stream:
        encoding = encoding_of(stream.read(_LONGEST_MARK), encoding)
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding, errors="replace", newline="") as text:
            lines = iter(partial(text.readline, limits.ROW_BYTES), "")
            yield from (line.removeprefix("\ufeff") for line in islice(lines, 1))
            yield from lines


def _delimited_rows(table: Table) -> Iterator[RawRow]:
    dialect, number, line = _dialect(table), 0, 1
    waiting: list[str] = []
    for lines in _in_blocks(_prepared_lines(table, dialect)):
        is_runaway = sum(map(len, waiting)) > limits.ROW_BYTES  # Only an unclosed quote holds back so much.
        waiting += lines
        end = 0
        for record in dialect.records(waiting, is_last=is_runaway or not lines):
            number, end = number + 1, record.end
            yield RawRow(number, line + record.start, record.cells)
        waiting, line = waiting[end:], line + end


def _in_blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield the rows in blocks, the last of which is empty."""
    block, size = [], 0
    for line in lines:
        block.append(line)
        if (size := size + len(line)) > _CHARACTERS_AT_ONCE:
            yield block
            block, size = [], 0
    yield block
    yield []


def _prepared_lines(table: Table, dialect: Dialect) -> Iterator[str]:
    lines = _lines(table.source, table.rule.encoding)
    if dialect.delimiter == _STAND_IN:
        lines = (line.replace(table.rule.delimiter or _STAND_IN, _STAND_IN) for line in lines)
    return map(dialect.prepared, lines) if dialect.escapes_only_marks else lines


def _dialect(table: Table) -> Dialect:
    """Return the dialect that the reader has found or, if it failed before that, the one it would try."""
    rule, skipped = table.rule, table.rule.skip_lines or 0
    lines = list(islice(_lines(table.source, rule.encoding), skipped, skipped + SAMPLE_ROWS))
    try:
        delimiter = str(table.dialect.get("delimiter") or rule.delimiter or sniff_delimiter(lines, rule, ","))
    except ParseError:
        delimiter = ","
    dialect = dialect_of(lines, rule, delimiter if len(delimiter) == 1 else _STAND_IN)
    if table.dialect:
        quote, escape = (str(mark) if (mark := table.dialect[it]) else None for it in ("quote", "escape"))
        is_detected = bool(escape) and not rule.escape
        dialect = replace(dialect, quote=quote, escape=escape, escapes_only_marks=is_detected)
    return replace(dialect, is_padded=table.trim)
