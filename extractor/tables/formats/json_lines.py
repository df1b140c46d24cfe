"""JSON Lines. Once the types are known Arrow decodes each block; Python takes any that does not fit them."""

import json
import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from extractor.base.threads import Pool
from extractor.tables import limits
from extractor.tables.formats.decoding import BLOCK_BYTES, Block
from extractor.tables.formats.json_arrow import decode_lines
from extractor.tables.formats.json_cursor import DECODER
from extractor.tables.formats.sparse_records import RUN_BYTES, are_sparse, sparse_blocks
from extractor.tables.table import (
    BATCH_RECORDS,
    Expected,
    Rejected,
    RowBlock,
    arrow_batch,
    record_batch,
)

_FIRST_LINES = 1000
_DECODING_THREADS = 2
_SHORT_LINE_BYTES = 16  # Lines are counted only if there could be too many, at this length.
# Rows with few keys each, out of thousands, take far more room as columns than as text.
_BATCH_CELLS = 4_000_000


class _Piece(NamedTuple):
    """Lines that Arrow may be decoding already, as the types that were expected when they were read."""

    block: Block
    expected: tuple[pa.StructType, list[str]]
    rows: Future[pa.RecordBatch | None] | None


class _Decoded(NamedTuple):
    """What Python has made of some lines."""

    records: list[Any]
    lines: dict[int, int]
    """The line of each record, by its number. They differ below a blank line or a comment."""
    rejected: list[Rejected]


def line_batches(blocks: Iterator[Block], expected: Expected, *, of_records: bool) -> Iterator[RowBlock]:
    """The rows of these lines. `of_records` says that each line is to be an object, as the first is."""
    first, rest = next(blocks, Block(b"", 1)).split(_FIRST_LINES)
    start, blocks = _by_python(first, 1, of_records=of_records), chain([rest], blocks)
    if are_sparse(start.records):
        yield from _sparse_batches(chain([first], blocks))
        return
    batch = _as_batch(start)
    yield batch
    record = 1 + batch.size + len(batch.rejected)
    with closing(_pieces(blocks, expected, of_records=of_records)) as pieces:
        for block, rows in pieces:
            if rows:
                batch = _by_arrow(rows, block.line, record)
                yield batch
                record += batch.size
                continue
            for part in _split(block, BATCH_RECORDS):
                batch = _as_batch(_by_python(part, record, of_records=of_records))
                yield batch
                record += batch.size + len(batch.rejected)


def _sparse_batches(blocks: Iterator[Block]) -> Iterator[RowBlock]:
    record = 1
    while run := list(islice(blocks, 1 + RUN_BYTES // BLOCK_BYTES)):
        joined = Block(b"".join(block.data for block in run), run[0].line)
        decoded = _by_python(joined, record, of_records=True)
        record += len(decoded.records) + len(decoded.rejected)
        rejected = decoded.rejected
        for batch in sparse_blocks(decoded.records, list(decoded.lines)):
            yield replace(batch, rejected=rejected, line_of=decoded.lines.__getitem__)
            rejected = []


def _pieces(
    blocks: Iterator[Block], expected: Expected, *, of_records: bool
) -> Generator[tuple[Block, pa.RecordBatch | None], None, None]:
    """The lines in pieces, each with its rows if Arrow could decode them. It works a few pieces ahead."""
    pool, coming = Pool(_DECODING_THREADS), deque[_Piece]()

    def next_piece() -> tuple[Block, pa.RecordBatch | None]:
        piece, now = coming.popleft(), expected()
        if piece.rows and now != piece.expected:
            return piece.block, _decoded_by_arrow(piece.block, *now)
        return piece.block, piece.rows.result() if piece.rows else None

    try:
        for block in blocks:
            types = expected()
            for part in _split(block, _BATCH_CELLS // _count_fields(types[0])):
                rows = pool.submit(_decoded_by_arrow, part, *types) if of_records else None
                coming.append(_Piece(part, types, rows))
                if len(coming) > _DECODING_THREADS:
                    yield next_piece()
        while coming:
            yield next_piece()
    finally:
        pool.shutdown(cancel_futures=True)


def _split(block: Block, most_lines: int) -> Iterator[Block]:
    while len(block.data) > _SHORT_LINE_BYTES * most_lines and block.line_ends > most_lines:
        part, block = block.split(most_lines)
        yield part
    if block.data:
        yield block


def _count_fields(kind: pa.DataType) -> int:
    return 1 + sum(_count_fields(kind.field(index).type) for index in range(kind.num_fields))


def _is_filler(line: str) -> bool:
    """Whether the line is blank or a comment."""
    return line.isspace() or line.lstrip().startswith("//")


def _by_python(block: Block, first_record: int, *, of_records: bool) -> _Decoded:
    """Decode the lines one by one. A rejected line counts as a record, so mending it renumbers no other."""
    records: list[Any] = []
    lines: dict[int, int] = {}
    rejected: list[Rejected] = []
    for number, line in enumerate(block.lines(), block.line):
        try:
            records.append(_decode(line, of_records))
        except ValueError as error:
            if not _is_filler(line):
                rejected.append(Rejected(number, [_reason(error, line)], line.rstrip("\r\n")))
        else:
            lines[first_record + len(lines) + len(rejected)] = number
    return _Decoded(records, lines, rejected)


def _as_batch(decoded: _Decoded) -> RowBlock:
    batch = record_batch(decoded.records, list(decoded.lines), decoded.rejected)
    return replace(batch, line_of=decoded.lines.__getitem__)


def _decode(line: str, of_records: bool) -> Any:
    try:
        value = DECODER.decode(line)
    except RecursionError:
        raise limits.too_deep() from None
    if of_records and not isinstance(value, dict):
        raise ValueError("it is not an object, as the first line is")
    return value


def _reason(error: ValueError, line: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    if re.search(r",\s*[}\]]?$", line[: error.pos + 1].rstrip()):
        return f"it is not valid JSON: a comma follows the last item, at column {error.pos + 1}"
    return f"it is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.pos + 1}"


def _decoded_by_arrow(block: Block, kind: pa.StructType, left_out: list[str]) -> pa.RecordBatch | None:
    rows = decode_lines(block, kind, left_out)
    # Arrow also takes several objects on a line, and one over several lines.
    line_count = block.line_feeds if block.data.endswith(b"\n") else block.line_feeds + 1
    return rows if rows and len(rows) == line_count else None


def _by_arrow(rows: pa.RecordBatch, first_line: int, first_record: int) -> RowBlock:
    return replace(arrow_batch(rows, first_record), line_of=lambda number: number - first_record + first_line)
