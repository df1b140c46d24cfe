"""Lines that are cut into columns at fixed places, which the rule's `widths` give.

They count characters, unless the lines show that the program which wrote them counted bytes.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.finder.header import Header
from extractor.tables.formats.decoding import Block, content, line_blocks
from extractor.tables.formats.grid import GridRow, GridTable
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table

_BLOCKS_KEPT = 3
_WIDE_TITLES = 2  # Lines at the top that may be longer than the rows.
_LINE_END = "\r\n\x1a"  # Old programs end a file with Ctrl+Z.


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    if not rule.widths:
        raise ParseError("no_widths", "The fixed_width reader needs `widths`, such as widths = [6, 20, 10].")
    yield FixedWidthTable(source, rule)


class FixedWidthTable(GridTable):
    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream:
            blocks = line_blocks(content(stream, self.rule.encoding))
            self._first = list(islice(blocks, _BLOCKS_KEPT))
            self._unread: Iterator[Block] | None = blocks
            yield from super().batches(expected)

    def _blocks(self) -> Iterator[Block]:
        """The file's blocks from the start. The first are kept, since the header is looked for in them."""
        yield from self._first
        if self._unread is not None:
            unread, self._unread = self._unread, None
            yield from unread
        elif len(self._first) == _BLOCKS_KEPT:
            with self.source.open() as stream:
                yield from islice(line_blocks(content(stream, self.rule.encoding)), _BLOCKS_KEPT, None)

    def _header(self) -> Header | None:
        """Refuse a line that is too long unless it has proved to be a title, above the names and the data."""
        if header := super()._header():
            first_row = header.rows[0].number if header.rows else header.last_row + 1
            for number, line in self._long_lines.items():
                if number >= first_row:
                    raise _too_long(number, line, sum(self.rule.widths or ()))
        return header

    def rows(self) -> Iterator[GridRow]:
        ends = list(accumulate(self.rule.widths or (), initial=0))
        places = [slice(start, end) for start, end in pairwise(ends)]
        self._long_lines: dict[int, str] = {}
        is_at_the_top = True
        for number, (line, counts_bytes) in enumerate(self._lines(ends[-1]), 1):
            if not line or _is_ruled(line) or number <= (self.rule.skip_lines or 0):
                yield [None] * len(places)
            elif len(line) <= ends[-1]:
                is_at_the_top = False
                cells = (
                    self._cut_in_bytes(line, number, places) if counts_bytes else [line[at] for at in places]
                )
                yield [cell.strip() or None for cell in cells]
            elif is_at_the_top and len(self._long_lines) < _WIDE_TITLES and not _lines_up(line, ends):
                self._long_lines[number] = line
                yield [line.strip(), *[None] * (len(places) - 1)]
            else:
                raise _too_long(number, line, ends[-1])
        if is_at_the_top and self._long_lines:
            raise _too_long(*self._long_lines.popitem(), ends[-1])

    def _lines(self, width: int) -> Iterator[tuple[str, bool]]:
        """Each line, with whether the file has shown by then that its widths count bytes."""
        counts_bytes = False
        for block in self._blocks():
            lines = [line.rstrip(_LINE_END) for line in block.lines()]
            if not counts_bytes and not block.data.isascii():
                counts_bytes = self._are_padded_in_bytes(lines, width)
            for line in lines:
                yield line.rstrip(), counts_bytes

    def _are_padded_in_bytes(self, lines: Sequence[str], width: int) -> bool:
        """Whether most lines have the full width, and those with the like of `ü` have it only in bytes."""
        if any(len(line) == width and not line.isascii() for line in lines):
            return False
        full = [line for line in lines if len(line.encode(self.rule.encoding, "replace")) == width]
        return len(full) > len(lines) / 2 and not all(map(str.isascii, full))

    def _cut_in_bytes(self, line: str, number: int, places: Sequence[slice]) -> list[str]:
        width = places[-1].stop
        try:
            data = line.encode(self.rule.encoding)
            cells = [data[place].decode(self.rule.encoding) for place in places]
        except UnicodeError:
            raise ParseError(
                "wrong_widths",
                f"The file's widths count bytes, and `widths` cut a character of line {number:,} in two. "
                "Correct `widths`, or pass a title with `skip_lines`.",
                position=f"line {number:,}",
            ) from None
        if len(data) > width:
            raise ParseError(
                "wrong_widths",
                f"Line {number:,} has {len(data):,} bytes, and `widths` add up to {width:,}. Correct the "
                "line, or `widths`.",
                position=f"line {number:,}",
            )
        return cells


def _is_ruled(line: str) -> bool:
    """Whether it is a line of dashes, as under a header."""
    return not line.strip("-=+| ") and ("---" in line or "===" in line)


def _lines_up(line: str, ends: Sequence[int]) -> bool:
    """Whether it is padded into the columns, as a row is and a title is not: no word spans two of them."""
    return "  " in line.strip() and all(" " in line[end - 1 : end + 1] for end in ends[1:-1])


def _too_long(number: int, line: str, width: int) -> ParseError:
    return ParseError(
        "wrong_widths",
        f"Line {number:,} has {len(line):,} characters, and `widths` add up to {width:,}. It ends in {{}}. "
        "Correct the line or `widths`, or pass a title with `skip_lines`.",
        line[width:],
        position=f"line {number:,}",
    )
