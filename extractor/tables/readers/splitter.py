"""Splits delimited text into columns: by Arrow where a block is plainly well formed, else row by row."""

import codecs
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from extractor.tables import limits
from extractor.tables.readers.decoding import Block, count_lines, occurs
from extractor.tables.readers.dialect import Dialect
from extractor.tables.readers.table import Rejected, RowBlock

# Each column costs something in each batch, so wide tables take larger ones.
_BYTES_PER_COLUMN = 8192
_MOST_STEPS_BACK = 100


class Splitter:
    def __init__(self, dialect: Dialect, names: Sequence[str], width: int) -> None:
        """`width` is that of the data rows, which a trailing separator can set apart from the header's."""
        self._dialect, self._names, self._width = dialect, names, width
        self._least_bytes = min(width * _BYTES_PER_COLUMN, limits.ROW_BYTES // 2)
        self._options = _arrow_options(dialect, width)

    def batches(self, blocks: Iterator[Block]) -> Iterator[RowBlock]:
        rest, is_empty = Block(b"", 0), True
        for block in blocks:
            is_runaway = len(rest.data) > limits.ROW_BYTES  # Only an unclosed quote holds back so much.
            rest = Block(rest.data + block.data, rest.line) if rest.data else block
            if len(rest.data) >= self._least_bytes:
                batch, rest = self._quickly(rest) or self._strictly(rest, is_last=is_runaway)
                is_empty = False
                yield batch
        if rest.data or is_empty:
            quick = self._quickly(rest)
            yield quick[0] if quick and not quick[1].data else self._strictly(rest, is_last=True)[0]

    def _quickly(self, block: Block) -> tuple[RowBlock, Block] | None:
        """The block's whole records, and what is left of it."""
        whole = block
        if not self._is_well_quoted(whole.data):
            whole = Block(block.data[: self._last_record_end(block.data)], block.line)
            if whole == block or not self._is_well_quoted(whole.data):
                return None
        columns = self._by_arrow(whole)
        if columns is None:
            return None
        batch = RowBlock(
            self._names, columns, len(columns[0]), lambda: self._strictly(whole, is_last=True)[0].lines()
        )
        rest = block.data[len(whole.data) :]
        return batch, Block(rest, block.line + count_lines(whole.data) if rest else 0)

    def _by_arrow(self, block: Block) -> list[pa.Array] | None:
        if not block.data or block.data.startswith(codecs.BOM_UTF8):  # Arrow would drop the mark.
            return None
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(block.buffer()), **self._options)
        except pa.ArrowInvalid:
            return None
        columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
        count = len(self._names)
        if any(column.null_count < len(column) for column in columns[count:]):
            return None
        return columns[:count] + [pa.nulls(len(table), pa.string())] * (count - len(columns))

    def _last_record_end(self, data: bytes) -> int:
        """A guess, which `_is_well_quoted` confirms: the last line end that is outside quotes."""
        quote, cut = (self._dialect.quote or '"').encode(), len(data)
        is_open = data.count(quote) % 2 == 1
        for _ in range(_MOST_STEPS_BACK):
            if not is_open:
                return cut
            earlier = data.rfind(b"\n", 0, data.rfind(quote, 0, cut)) + 1
            is_open, cut = data.count(quote, earlier, cut) % 2 == 0, earlier
        return len(data)

    def _is_well_quoted(self, data: bytes) -> bool:
        marks = filter(None, (self._dialect.quote, self._dialect.escape))
        return not any(mark.encode() in data for mark in marks) or occurs(self._dialect.well_quoted, data)

    def _strictly(self, block: Block, *, is_last: bool) -> tuple[RowBlock, Block]:
        lines, count, end = block.lines(), len(self._names), 0
        rows, numbers, rejected = [], [], []
        for start, end, cells, fault in self._dialect.records(lines, is_last=is_last):
            if not fault and len(cells) in (count, self._width) and not "".join(cells[count:]).strip():
                rows.append(cells if len(cells) == count else (cells + [""] * count)[:count])
                numbers.append(block.line + start)
            elif fault or "".join(cells).strip("\x1a\0 \t"):
                reason = fault or f"it has {len(cells)} field(s), and the table has {count}"
                text = "".join(lines[start:end]).rstrip("\r\n")
                rejected.append(Rejected(block.line + start, reason, text))
        batch = RowBlock(self._names, _columns_of(rows, count), len(rows), lambda: numbers, rejected)
        return batch, Block.of(lines[end:], block.line + end)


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
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    }
