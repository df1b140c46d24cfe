"""Finds the few rows of a block that stand out. Arrow's kernels search, so the other rows cost little."""

import re
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.patterns import name_matches
from extractor.tables.finder.blocks import TextBlock
from extractor.tables.finder.header import Header
from extractor.tables.finder.protected import matches
from extractor.tables.text_rows import TextRow

# Rows are rare if they are at most 200, or one in a hundred.
_ALWAYS_RARE = 200
_ROWS_FOR_EACH_RARE_ONE = 100
_LEAST_UNUSED_ROWS = 3
# What a checkbox or a formula shows in a row that no one has filled in: FALSE, a zero or an error.
_NO_ENTRY = r"^(?:(?i:false)|[-0.,:%$€£¥ ]*|#[A-Z/0]+[!?]?)$"


def if_rare(numbers: list[int], block: TextBlock) -> list[int]:
    """These row numbers, or none if they are many. What many rows have is normal for their table."""
    most = max(_ALWAYS_RARE, block.size // _ROWS_FOR_EACH_RARE_ONE)
    return numbers if len(numbers) <= most else []


def with_one_cell(block: TextBlock) -> list[int]:
    """The rows that fill a single cell, in a table of several columns."""
    numbers = if_rare([row.number for row in block.ragged_rows if len(row.filled) == 1], block)
    if block.width > 1 and (counts := block.filled_counts(most=1)) is not None:
        numbers += if_rare(block.where(pc.equal(counts, 1)), block)
    return numbers


def of_dashes(block: TextBlock) -> list[TextRow]:
    """The lines that reports and SQL clients draw under a header or above a total."""
    if block.width < 2:
        return []
    first = block.used_columns[0]
    found = block.where(pc.or_(pc.starts_with(first, "--"), pc.starts_with(first, "==")))
    rows = block.rows(if_rare(found, block)) if found else []
    return [row for row in rows if len(row.filled) > 1 and not row.text.strip("-=, ")]


def like_the_header(block: TextBlock, header: Header) -> list[int]:
    """The rows that start with one of the header's names."""
    if not header.rows:
        return []
    names = header.rows[0]
    column = block.columns[min(names.filled[0], len(block.columns) - 1)]
    return block.where(pc.is_in(column, pa.array([names.cells[at] for at in names.filled], pa.string())))


def unused_at_the_end(block: TextBlock) -> list[int]:
    """The rows below the data into which only checkboxes or formulas were filled down.

    They hold no entry, and leave empty a column that every row above them fills.
    """
    if block.size <= _LEAST_UNUSED_ROWS:
        return []
    columns = block.used_columns
    if not any(column.null_count for column in columns):
        return []
    if any(has_an_entry(block, number) for number in reversed(block.numbers[-_LEAST_UNUSED_ROWS:])):
        return []
    used = _rows_up_to_the_last_entry(columns)
    ends_with_the_data = (
        not column[:used].null_count and column.null_count == block.size - used for column in columns
    )
    return list(block.numbers[used:]) if any(ends_with_the_data) else []


def has_an_entry(block: TextBlock, number: int) -> bool:
    """Whether the row of this number has anything that a person may have entered."""
    (row,) = block.rows([number])
    return not all(re.match(_NO_ENTRY, cell) for cell in row.cells)


def _rows_up_to_the_last_entry(columns: Sequence[pa.Array]) -> int:
    entries = (pc.invert(pc.match_substring_regex(column, _NO_ENTRY)).fill_null(False) for column in columns)
    positions = pc.indices_nonzero(reduce(pc.or_, entries))
    return int(positions[-1].as_py()) + 1 if len(positions) else 0


def matching(block: TextBlock, patterns: Sequence[str]) -> list[int]:
    """The rows that match a pattern of `drop_rows`, in one cell or as a whole."""
    numbers = {row.number for row in block.ragged_rows if matches(row, patterns)}
    for pattern in patterns:
        part = _longest_plain_part(pattern)
        for column in block.columns:
            tried = column.filter(pc.match_substring(column, part, ignore_case=True)).unique().to_pylist()
            if found := [cell for cell in tried if name_matches(cell.strip(), pattern)]:
                numbers.update(block.where(pc.is_in(column, pa.array(found, pa.string()))))
            if ", " in pattern:
                with_its_last_cell = block.where(pc.match_substring(column, pattern.rpartition(", ")[2]))
                numbers.update(row.number for row in block.rows(with_its_last_cell) if row.text == pattern)
    return sorted(numbers)


def _longest_plain_part(pattern: str) -> str:
    """The longest part of a glob that is plain text. A cell without it cannot match."""
    outside_brackets = re.sub(r"\[.*\]|\{.*\}", "*", pattern)
    return str(max(re.findall(r"[A-Za-z0-9 ]*", outside_brackets), key=len))
