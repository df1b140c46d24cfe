"""Finds the rows of a block that are worth examining as totals: by their words, their gaps or their place."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.cell_kinds import FIGURES, CellKind, kind_of, whole_digits
from extractor.tables.finder import labels
from extractor.tables.finder.blocks import TextBlock
from extractor.tables.finder.sums import NEAR, Sums, sums_above
from extractor.tables.raw_bytes import occurs_in_text
from extractor.tables.text_rows import SAMPLE_ROWS, TextRow

ReadFigures = Callable[[], Sequence[pa.Array]]
"""Reads the block's columns of figures, which is seldom needed."""

_STEM = f"(?i:{'|'.join(labels.STEMS)})"
_STEM_AT_AN_END = rf"^\W*(?:(?i:sub|grand|zwischen).?)?{_STEM}|{_STEM}\pL{{0,8}}\W*$"
_NEVER_A_NAME = rf"^\W*(?i:sub|grand|zwischen).?{_STEM}|{_STEM}\pL{{0,8}} ?:"
_WORDS_FOR_NO_GROUP = ("NULL", "All", "ALL", "(All)")
_FEW_MARKS = 20
"""Up to this many rows with one sign of a total are all examined. With more, the sign may be normal."""
_TRIED_MARKS = 50
"""How many of those rows are added up, to tell whether it is."""
_FEW_COLUMNS = 8
"""How many columns of a wide table are looked at."""
_LABEL_COLUMNS = 2
"""In this many columns on the left, even long texts are searched for a label."""
_ROWS_AT_AN_END = 4
_MOST_SUMMARIES = 12
_LEAST_SHARE_FILLED = Fraction(1, 3)
"""In a column that is emptier than this, an empty cell means nothing."""
_LEAST_SHARE_OF_LARGE_NUMBERS = Fraction(1, 3)
_SMALL_COLUMN_BYTES = 2**16
# A column whose cells are longer than this on average holds prose.
_LABEL_BYTES = 32


class Labelled(NamedTuple):
    """The rows of a block that have a word for a total."""

    numbers: list[int]
    data_labels: set[str]
    """Those of their labels that many other rows bear too, which do not add up and are taken as data."""


def labelled(block: TextBlock, figures: ReadFigures) -> Labelled:
    """Find the rows with a word for a total. If the word is normal for the data, they need another sign."""
    result = Labelled([row.number for row in block.ragged_rows if labels.has_total_word(row)], set())
    columns = [*block.columns[:_LABEL_COLUMNS], *map(_without_prose, block.columns[_LABEL_COLUMNS:])]
    if not _has_a_stem(columns):
        return result
    for column in columns:
        if not _has_a_stem([column]):
            continue
        found = pc.match_substring_regex(column, _STEM).fill_null(False)
        if found.true_count > _FEW_MARKS:
            found = pc.match_substring_regex(column, _STEM_AT_AN_END).fill_null(False)
        if _is_normal_for_the_data(found, figures):
            stands_out = pc.and_(found, _has_another_mark(block, column, found.true_count))
            passed_over = column.filter(pc.and_not(found, stands_out))
            examined = column.filter(stands_out)
            result.data_labels.update(examined.filter(pc.is_in(examined, passed_over)).to_pylist())
            found = stands_out
        rows = block.rows(block.where(found))
        result.numbers.extend(row.number for row in rows if labels.has_total_word(row))
    return result


def _has_another_mark(block: TextBlock, column: pa.Array, count: int) -> pa.BooleanArray:
    """Which rows stand at an end, have a label that is never a name, or lack a cell that few rows lack.

    `count` is how many cells of the column have a word for a total.
    """
    marks = [_first_and_last(block.size), pc.match_substring_regex(column, _NEVER_A_NAME).fill_null(False)]
    marks += [each.is_null() for each in block.columns if each.null_count < 2 * count < block.size]
    return reduce(pc.or_, marks)


def without_a_label(block: TextBlock, figures: ReadFigures) -> Iterator[int]:
    """The rows that name no group, as `East,,300` in SQL's ROLLUP and `East,All,300` in a pivot table.

    A row with a date or an ID of its own is not among them.
    """
    often_filled = list(filter(_is_often_filled, block.columns[:_FEW_COLUMNS]))
    for index, column in enumerate(often_filled):
        words = _words_for_no_group(column)
        if not (words or column.null_count) or (index > 0 and _kind(column) in FIGURES):
            continue
        found = reduce(pc.or_kleene, (pc.equal(column, word) for word in words), column.is_null())
        for other_index, other in enumerate(often_filled):
            if other_index != index and found.true_count and _holds_dates_or_ids(other, other_index):
                found = pc.and_not(found, _is_unlike_neighbours(other))
        if _is_normal_for_the_data(found, figures):
            found = pc.and_(found, _first_and_last(len(found)))
        yield from block.where(found)


def _is_often_filled(column: pa.Array) -> bool:
    return bool(len(column) - column.null_count >= _LEAST_SHARE_FILLED * len(column))


def at_the_ends(block: TextBlock) -> Iterator[int]:
    """The first and the last row, if it lacks a cell that its neighbour has, or outweighs three of them.

    In a short statement, where a row is just a name and figures, every row may be a total.
    """
    for numbers in (block.numbers[-_ROWS_AT_AN_END:][::-1], block.numbers[:_ROWS_AT_AN_END]):
        (end,) = block.rows(numbers[:1])
        texts = [kind for kind in end.kinds.values() if kind not in FIGURES]
        if not set(texts) <= {"words"}:  # Where rows have dates, a total shows by lacking one.
            return
        is_a_name_and_figures = len(texts) == 1 and len(end.kinds) > 1
        if is_a_name_and_figures and block.size <= SAMPLE_ROWS:
            yield from block.numbers
            return
        if others := block.rows(numbers[1:]):
            neighbour = min(others, key=lambda row: abs(row.number - end.number))
            if neighbour.kinds.keys() - end.kinds.keys() or _outweighs(end, others):
                yield end.number


def summaries_at_the_ends(block: TextBlock) -> Iterator[int]:
    """The rows such as `Opening balance` and `Average` that start or end the block, beside any totals."""
    for numbers in (block.numbers[:_MOST_SUMMARIES], reversed(block.last(_MOST_SUMMARIES))):
        for number in numbers:
            (row,) = block.rows([number])
            if labels.SUMMARY.matches(row.first):
                yield number
            elif not labels.has_total_word(row):
                break


def _outweighs(row: TextRow, others: Sequence[TextRow]) -> bool:
    """Whether a third of its numbers, or more, are as large as those of the other rows together."""
    columns = row.columns_of("number")[-_FEW_COLUMNS:]
    large = [
        column
        for column in columns
        if _size(row.cell(column)) >= sum(_size(other.cell(column)) for other in others) > 0
    ]
    return bool(large) and len(large) >= _LEAST_SHARE_OF_LARGE_NUMBERS * len(columns)


def _size(cell: str) -> int:
    """Roughly how large a number is, whichever its decimal mark."""
    return int(whole_digits(cell) or 0)


def _is_normal_for_the_data(marked: pa.BooleanArray, figures: ReadFigures) -> bool:
    """Whether a mark is normal for the data: many rows have it, and the rows between seldom add up."""
    if marked.true_count <= _FEW_MARKS:
        return False
    positions = pc.indices_nonzero(marked)[:_TRIED_MARKS].to_pylist()
    edges = [edge for position in positions for edge in (position, position + 1)]
    above = sums_above([column[: edges[-1]] for column in figures()], edges)
    parts = [lower.minus(upper) for upper, lower in pairwise(above)]
    marked_rows, runs = parts[::2], parts[1::2]  # A marked row and the rows up to the next one alternate.
    outcomes = [
        _adds_up_to(run, upper) or _adds_up_to(run, lower)
        for run, (upper, lower) in zip(runs, pairwise(marked_rows), strict=True)
        if run.rows > 1
    ]
    return outcomes.count(True) <= outcomes.count(False)


def _adds_up_to(run: Sums, row: Sums) -> bool:
    """Whether a run of rows adds up to the row's figure, in any column."""
    pairs = zip(run.figures, row.figures, strict=True)
    return any(total and abs(total - figure) <= abs(total) * NEAR for total, figure in pairs)


def _words_for_no_group(column: pa.Array) -> list[str]:
    """Which of `NULL`, `All` and the like the column may hold. A quick test, which errs towards more."""
    text = column.buffers()[2]
    if text.size <= _SMALL_COLUMN_BYTES:
        data = text.to_pybytes()
        if b"L" not in data and b"A" not in data:
            return []
        return [word for word in _WORDS_FOR_NO_GROUP if word.encode() in data]
    shortest, longest = (each.as_py() for each in pc.min_max(pc.binary_length(column)).values())
    return [word for word in _WORDS_FOR_NO_GROUP if shortest <= len(word) <= longest]


def _holds_dates_or_ids(column: pa.Array, index: int) -> bool:
    """Whether its values tell rows apart. Numbers do so only in the first column."""
    kind = _kind(column)
    return kind != "words" and (index == 0 or kind not in FIGURES)


def _kind(column: pa.Array) -> CellKind:
    """The kind of the column's first cell that has one, from its middle on."""
    kinds = (kind_of(cell.as_py() or "") for cell in column[len(column) // 2 :][:SAMPLE_ROWS])
    return next(filter(None, kinds), "words")


def _is_unlike_neighbours(column: pa.Array) -> pa.BooleanArray:
    """For each cell, whether it is filled, and differs from those above and below it in the block."""
    steps, end = pc.not_equal(column[1:], column[:-1]).fill_null(True), pa.array([False])
    is_unlike = pc.and_(pa.concat_arrays([end, steps]), pa.concat_arrays([steps, end]))
    return pc.and_(is_unlike, column.is_valid())


def _first_and_last(size: int) -> pa.BooleanArray:
    """True for the first and the last of several rows."""
    end = pa.array([True])
    return pa.concat_arrays([end, pa.repeat(False, size - 2), end])


def _without_prose(column: pa.Array) -> pa.Array:
    """A column of long texts with only its short ones, which saves searching the others."""
    if column.buffers()[2].size <= max(_LABEL_BYTES * len(column), _SMALL_COLUMN_BYTES):
        return column
    is_short = pc.less_equal(pc.binary_length(column), _LABEL_BYTES)
    return pc.if_else(is_short, column, None) if is_short.true_count else pa.nulls(len(column), pa.string())


def _has_a_stem(columns: Sequence[pa.Array]) -> bool:
    """Whether any cell may be a label. Python searches a little text faster than RE2 compiles a pattern."""
    texts = [column.buffers()[2] for column in columns if column.null_count < len(column)]
    if sum(map(len, texts)) > _SMALL_COLUMN_BYTES:
        return any(occurs_in_text(_STEM, text) for text in texts if _has_letters(text))
    text = b"".join(texts).translate(None, b"0123456789-.").decode(errors="ignore").lower()
    return any(stem in text for stem in labels.STEMS)


def _has_letters(text: pa.Buffer) -> bool:
    """Whether any byte comes after the digits, as none does in numbers. That is quicker than a search."""
    if not text:
        return False
    return bool(pc.max(pa.Array.from_buffers(pa.uint8(), len(text), [None, text])).as_py() >= ord("A"))
