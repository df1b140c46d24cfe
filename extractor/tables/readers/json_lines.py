"""JSON Lines. Once the types are known Arrow decodes each block; Python takes any that does not fit them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from extractor.tables import limits
from extractor.tables.readers.decoding import Block, count_lines
from extractor.tables.readers.json_arrow import decode_lines
from extractor.tables.readers.json_cursor import DECODER
from extractor.tables.readers.table import (
    BATCH_RECORDS,
    Expected,
    Rejected,
    RowBlock,
    arrow_batch,
    record_batch,
)

_FIRST_LINES = 1000
# Rows with few keys each, out of thousands, take far more room as columns than as text.
_BATCH_CELLS = 4_000_000


def line_batches(blocks: Iterator[Block], expected: Expected, *, of_records: bool) -> Iterator[RowBlock]:
    for block in blocks:
        if block.line == 1:
            first, block = block.split(_FIRST_LINES)
            yield _by_python(first, of_records=of_records)
        while block.data:
            most = _BATCH_CELLS // _count_fields(expected()[0])
            piece, block = block.split(most) if count_lines(block.data) > most else (block, Block(b"", 0))
            if of_records and (quick := _by_arrow(piece, expected)):
                yield quick
                continue
            while piece.data:
                part, piece = piece.split(BATCH_RECORDS)
                yield _by_python(part, of_records=of_records)


def _count_fields(kind: pa.DataType) -> int:
    return 1 + sum(_count_fields(kind.field(index).type) for index in range(kind.num_fields))


def _is_filler(line: str) -> bool:
    return line.isspace() or line.lstrip().startswith("//")


def _by_python(block: Block, *, of_records: bool) -> RowBlock:
    records: list[Any] = []
    numbers, rejected = [], []
    for number, line in enumerate(block.lines(), block.line):
        try:
            records.append(_decode(line, of_records))
            numbers.append(number)
        except ValueError as error:
            if not _is_filler(line):
                rejected.append(Rejected(number, _reason(error, line), line.rstrip("\r\n")))
    return record_batch(records, numbers, rejected)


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
    if re.search(r",\s*[}\]]?\s*$", line[: error.pos + 1]):
        return f"it is not valid JSON: a comma follows the last item, at column {error.pos + 1}"
    return f"it is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.pos + 1}"


def _by_arrow(block: Block, expected: Expected) -> RowBlock | None:
    rows = decode_lines(block, expected)
    # Arrow also takes several objects on a line, and one over several lines.
    if rows is None or len(rows) != block.data.count(b"\n") + (not block.data.endswith(b"\n")):
        return None
    return arrow_batch(rows, block.line)
