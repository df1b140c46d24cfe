"""Splits delimited text into columns: by Arrow where a block is plainly well formed, else row by row."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.finder.protected import ProtectedRows
from extractor.tables.formats.decoding import Block, count_lines
from extractor.tables.formats.dialect import Dialect, SplitRow
from extractor.tables.formats.quoting import well_quoted_length
from extractor.tables.raw_bytes import is_utf8
from extractor.tables.table import Rejected, RowBlock
from extractor.tables.text_rows import MOST, DataProfile, TextRow

# Each column costs something in each batch, so wide tables take larger ones.
_BYTES_PER_COLUMN = 40_000
_PROFILED_ROWS = 200
_ROWS_FOR_EACH_SHORT_ONE = 50


class Splitter:
    """Turns blocks of lines into blocks of rows. Each record becomes a row or a rejected row.

    A blank line is a row of nulls.
    """

    def __init__(
        self, dialect: Dialect, names: Sequence[str], width: int, first_row: int, rule: DatasetRule
    ) -> None:
        """`width` is the number of fields in a row of data, as `Head.columns` gives it."""
        self._dialect, self._names, self._width, self._next_row = dialect, names, width, first_row
        self._least_bytes = min(width * _BYTES_PER_COLUMN, limits.ROW_BYTES // 2)
        self._options = _arrow_options(dialect, width)
        self._shortest: int | None = None
        """The fewest fields that a row may have, once that is known."""
        if rule.short_rows:
            self._shortest = 1 if rule.short_rows == "pad" else len(names)
        self._protected = ProtectedRows(rule, names)
        self.has_padded = False

    def batches(self, blocks: Iterator[Block]) -> Iterator[RowBlock]:
        rest, is_empty = Block(b"", 0), True
        for block in blocks:
            is_runaway = len(rest.data) > limits.ROW_BYTES  # Only an unclosed quote holds back so much.
            rest = Block(rest.data + block.data, rest.line) if rest.data else block
            self._check_not_too_empty(rest)
            if len(rest.data) >= self._least_bytes:
                batch, rest = self._quickly(rest, is_last=False) or self._strictly(rest, is_last=is_runaway)
                is_empty = False
                yield batch
        if rest.data or is_empty:
            yield (self._quickly(rest, is_last=True) or self._strictly(rest, is_last=True))[0]

    def _check_not_too_empty(self, block: Block) -> None:
        """Raise if a few bytes would make a great many cells, as blank lines and short rows can."""
        columns, size = len(self._names), len(block.data)
        if not limits.is_too_empty(block.line_ends, columns, size):
            return
        outside_quotes = block.data.split((self._dialect.quote or '"').encode())[::2]
        if limits.is_too_empty(count_lines(b"".join(outside_quotes)), columns, size):
            raise limits.too_empty("The table", columns)

    def _quickly(self, block: Block, *, is_last: bool) -> tuple[RowBlock, Block] | None:
        """Split with Arrow. Returns the whole records and the lines left over, or None if Arrow cannot."""
        size = well_quoted_length(block.data, self._dialect)
        if not size or (is_last and size < len(block.data)):
            return None
        columns = self._by_arrow(block, size)
        if columns is None:
            return None
        numbers = range(self._next_row, self._next_row + len(columns[0]))
        self._next_row = numbers.stop
        batch = RowBlock(
            self._names,
            columns,
            len(numbers),
            lambda: numbers,
            line_of=self._line_finder(block, numbers.start),
        )
        rest = block.data[size:]
        return batch, Block(rest, block.line + block.line_ends - count_lines(rest) if rest else 0)

    def _by_arrow(self, block: Block, size: int) -> list[pa.Array] | None:
        data = block.buffer()[:size]
        if block.data.startswith(codecs.BOM_UTF8) or not is_utf8(data):  # Arrow would drop the mark.
            return None
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(data), **self._options)
        except pa.ArrowInvalid:
            return None
        columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
        count = len(self._names)
        if any(column.null_count < len(column) for column in columns[count:]):
            return None
        return columns[:count] + [pa.nulls(len(table), pa.string()) for _ in range(count - len(columns))]

    def _line_finder(self, block: Block, first_row: int) -> Callable[[int], int]:
        """A function from a row's number to its line. Only faults need it, so it works when first called."""

        @cache
        def starts() -> list[int]:
            return [record.start for record in self._dialect.records(block.lines(), is_last=True)]

        return lambda number: block.line + starts()[number - first_row]

    def _strictly(self, block: Block, *, is_last: bool) -> tuple[RowBlock, Block]:
        """Split row by row, and reject what does not fit. Returns the rows and the lines left over."""
        lines, count, first_row = block.lines(), len(self._names), self._next_row
        records = list(self._dialect.records(lines, is_last=is_last))
        self._next_row += len(records)
        if self._shortest is None:
            self._shortest = _fewest_fields(records, self._names)
        rows, numbers, rejected = [], [], []
        for number, (start, end, cells, fault) in enumerate(records, first_row):
            if not fault and (fitted := cells if len(cells) == count else self._fitted(cells)):
                rows.append(fitted)
                numbers.append(number)
            else:
                text = "".join(lines[start:end]).rstrip("\r\n")
                ragged = TextRow(number, cells, is_ragged=True)
                reason = fault or self._wrong_width(cells)
                rejected.append(
                    Rejected(block.line + start, [reason], text, None if fault else ragged, number)
                )
        kept, end = pa.array(numbers, pa.int64()), records[-1].end if records else 0
        batch = RowBlock(self._names, _columns_of(rows, count), len(rows), lambda: kept, rejected)
        batch.line_of = self._line_finder(block, first_row)
        return batch, Block.of(lines[end:], block.line + end)

    def _fitted(self, cells: list[str]) -> list[str] | None:
        """A row that is longer or shorter than the header, cut or padded to fit. None if it is rejected."""
        count = len(self._names)
        if not "".join(cells).strip("\x1a\0 \t"):
            return [""] * count
        if len(cells) < count and self._protected.is_short_delete(cells):
            return cells + [""] * (count - len(cells))
        is_padded = (self._shortest or count) <= len(cells) < count
        self.has_padded |= is_padded
        if (is_padded or len(cells) == self._width) and not "".join(cells[count:]).strip():
            return (cells + [""] * count)[:count]
        return None

    def _wrong_width(self, cells: list[str]) -> str:
        reason = f"it has {len(cells)} field(s), and the table has {len(self._names)}"
        if len(self._names) == 1:
            return f"{reason} (see `delimiter` and `skip_lines`)"
        if len(cells) < len(self._names):
            return f'{reason} (if the file is whole, short_rows = "pad" fills such rows up)'
        return reason


def _fewest_fields(records: Sequence[SplitRow], names: Sequence[str]) -> int | None:
    """The fewest fields in a row, if the file is one that leaves off empty fields at the end. Else None.

    A row is also short if the file was cut off, if a line break split it in two, or if it lacks a field in
    the middle. So several rows must be short, no two may make one together, and their values must fit.
    """
    count = len(names)
    rows = [TextRow(record.start, record.cells) for record in records if record.cells and not record.fault]
    rows = [row for row in rows if row.filled and (len(row.cells) > 1 or row.has_values)]
    short = [row for row in rows if len(row.cells) < count]
    full = [row for row in rows if len(row.cells) == count]
    if len(short) < max(2, len(rows) // _ROWS_FOR_EACH_SHORT_ONE) or _may_be_shifted(short, full, names):
        return None
    widths = (len(record.cells) for record in records)
    halves = [pair for pair in pairwise(widths) if sum(pair) == count + 1 and max(pair) < count]
    if full and len(halves) >= len(short) / 2:
        return None
    return min(len(row.cells) for row in short if row is not rows[-1])


def _may_be_shifted(short: Sequence[TextRow], full: Sequence[TextRow], names: Sequence[str]) -> bool:
    """Whether the short rows may lack a field in the middle, which would put values under the wrong names."""
    if not full:
        named = [column for column, name in enumerate(names) if name.strip()]
        has_a_gap = bool(named) and len(named) <= named[-1]
        if has_a_gap:
            return True
    # Where empty fields at the end are often written, a short row must fill the columns that a full one does.
    ending_empty = [row for row in full if not row.cells[-1]]
    if len(ending_empty) > len(short) / 2:
        shapes = {tuple(row.filled) for row in full}
        if any(tuple(row.filled) not in shapes for row in short):
            return True
    typed = DataProfile((full or short)[:_PROFILED_ROWS], MOST).typed
    return any(
        row.kinds.get(at, kind) != kind for row in short[:_PROFILED_ROWS] for at, kind in typed.items()
    )


def _columns_of(rows: list[list[str]], count: int) -> list[pa.Array]:
    arrays = (pa.array(cells, pa.string()) for cells in (zip(*rows, strict=True) if rows else [()] * count))
    return [pc.if_else(pc.equal(array, ""), None, array) for array in arrays]


def _arrow_options(dialect: Dialect, width: int) -> dict[str, object]:
    labels = [str(index) for index in range(width)]
    return {
        "read_options": pyarrow.csv.ReadOptions(use_threads=False, block_size=2**30, column_names=labels),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    }
