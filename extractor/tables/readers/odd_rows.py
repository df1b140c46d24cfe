"""Finds the few rows of a block that stand out, by Arrow's kernels, so that the others cost little."""

import re
from collections.abc import Callable, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.patterns import name_matches
from extractor.tables.readers.blocks import Cells
from extractor.tables.readers.cells import FIGURES, kind_of
from extractor.tables.readers.decoding import occurs
from extractor.tables.readers.header import Header
from extractor.tables.readers.rows import Profile, TextRow
from extractor.tables.readers.suspects import ALL, STEMS, label_of

_STEM = f"(?i:{'|'.join(STEMS)})"
_AT_AN_END = rf"^\W*(?:(?i:sub|grand|zwischen).?)?{_STEM}|{_STEM}\pL{{0,8}}\W*$"
_ALONE = rf"^\W*(?:(?i:sub|grand|zwischen).?{_STEM}|{_STEM}\w{{0,8}}\s*(?::|\W*$))"
_MANY_LABELS = 20
_MOST_GROUPS = 2000
_LAST_ROWS = 8
_SMALL_COLUMN_BYTES = 2**16
# A column whose cells are longer than this on average holds prose.
_LABEL_BYTES = 32


def if_rare(numbers: list[int], cells: Cells) -> list[int]:
    """These row numbers, or none if they are many: what many rows have is the table's habit."""
    return numbers if len(numbers) <= max(200, cells.block.size // 100) else []


def with_one_cell(cells: Cells) -> list[int]:
    counts = cells.filled_counts(most=1) if cells.width > 1 else None
    return [] if counts is None else if_rare(cells.where(pc.equal(counts, 1)), cells)


def without_a_label(cells: Cells) -> set[int]:
    """The rows that lack the key or half of their cells, and a first or last row that alone lacks a cell."""
    if not any(0 < column.null_count < len(column) for column in cells.columns):
        return set()
    key = next((column for column in cells.columns if 2 * column.null_count < len(column)), None)
    numbers = set(if_rare(cells.where(key.is_null()), cells) if key is not None and key.null_count else ())
    if cells.width > 3 and (counts := cells.filled_counts(most=cells.width // 2)) is not None:
        numbers.update(if_rare(cells.where(pc.less_equal(counts, cells.width // 2)), cells))
    numbers = numbers if len(numbers) <= max(_MANY_LABELS, cells.block.size // 3) else set()
    once = [column for column in cells.columns if column.null_count == 1 < len(column)]
    return numbers | {cells.numbers[at] for at in (0, -1) if any(not column[at].is_valid for column in once)}


def rolled_up(cells: Cells, *, is_first: bool, is_last: bool) -> list[int]:
    """The rows that may sum a group, as `East,,300` does in SQL's ROLLUP, and `East,All,300` in a pivot.

    Such a table starts or ends with one, which shows the column and the cell to look for.
    """
    size, figures = cells.block.size, cells.columns[-1]
    ends = (range(size)[: 1 if is_first else 0], range(size)[::-1][: _LAST_ROWS if is_last else 0])
    numbers = []
    for end in ends:
        at = next((at for at in end if figures[at].is_valid), None)  # Notes have no figure there.
        if at is not None and (column := _open_label(cells.columns, at)) is not None:
            is_alike = pc.equal(column, column[at]) if column[at].is_valid else column.is_null()
            if is_alike.true_count <= min((size + 1) / 2, _MOST_GROUPS):
                numbers += cells.where(is_alike)
    return numbers


def _open_label(columns: Sequence[pa.Array], at: int) -> pa.Array | None:
    """The column just before the closing figures of a row, if its cell is empty, null or a word for all."""
    for figures, column in enumerate(reversed(columns)):
        cell = column[at].as_py() or ""
        if (kind := kind_of(cell)) not in FIGURES:
            return column if figures and (kind is None or ALL.fullmatch(cell.strip())) else None
    return None


def of_dashes(cells: Cells) -> list[TextRow]:
    """The lines that reports and SQL clients draw under a header or above a total."""
    if cells.width < 2:
        return []
    first = next(column for column in cells.columns if column.null_count < len(column))
    found = cells.where(pc.or_(pc.starts_with(first, "--"), pc.starts_with(first, "==")))
    rows = cells.rows(if_rare(found, cells)) if found else []
    return [row for row in rows if len(row.filled) > 1 and not row.text.strip("-=, ")]


def labelled(cells: Cells, profile: Callable[[], Profile]) -> list[int]:
    """The rows with a word for a total. A label in a later column of prose leaves the key empty."""
    numbers = [row.number for row in cells.misfits if label_of(row) is not None]
    columns = [
        each
        for at, each in enumerate(cells.columns)
        if each.null_count < len(each) and (at < 2 or _is_terse(each))
    ]
    if not _has_a_stem(columns):
        return numbers
    columns = [column for column in columns if _has_a_stem([column])]
    found = _matching(columns, _STEM)
    if found.true_count > _MANY_LABELS:
        found = _likely_totals(cells, columns, profile())
    return numbers + [row.number for row in cells.rows(cells.where(found)) if label_of(row) is not None]


def _is_terse(column: pa.Array) -> bool:
    return bool(len(column) < 50 or column.buffers()[2].size <= _LABEL_BYTES * len(column))


def _has_a_stem(columns: Sequence[pa.Array]) -> bool:
    """Whether any cell may be a label. Python searches a little text faster than RE2 compiles a pattern."""
    texts = [column.buffers()[2] for column in columns]
    if sum(map(len, texts)) > _SMALL_COLUMN_BYTES:
        return any(occurs(_STEM, text) for text in texts if not _has_no_letters(text))
    text = b"".join(texts).translate(None, b"0123456789-.").decode(errors="ignore").lower()
    return any(stem in text for stem in STEMS)


def _has_no_letters(text: pa.Buffer) -> bool:
    """Whether all bytes come before `A`, as in numbers and dates. That is quicker than a search."""
    return (
        bool(pc.max(pa.Array.from_buffers(pa.uint8(), len(text), [None, text])).as_py() < ord("A"))
        if text
        else True
    )


def _matching(columns: Sequence[pa.Array], pattern: str) -> pa.BooleanArray:
    found = (pc.match_substring_regex(column, pattern).fill_null(False) for column in columns)
    return reduce(pc.or_, found, pa.repeat(False, len(columns[0]) if columns else 0))


def _likely_totals(cells: Cells, columns: Sequence[pa.Array], profile: Profile) -> pa.BooleanArray:
    """Narrow down the rows with a word for a total, where many have one.

    The word must start or end its cell, and stand alone if the row is otherwise complete.
    """
    likely = _matching(columns, _AT_AN_END)
    if len(profile.always_filled - profile.figures) > 2:
        is_sparse = reduce(pc.or_, (cells.columns[index].is_null() for index in profile.always_filled))
        return pc.or_(pc.and_(likely, is_sparse), _matching(columns, _ALONE))
    return likely


def like_the_header(cells: Cells, header: Header) -> list[int]:
    """The rows that start with one of the header's names."""
    if not header.rows:
        return []
    names = header.rows[0]
    column = cells.columns[min(names.filled[0], len(cells.columns) - 1)]
    return cells.where(
        pc.is_in(column, pa.array([names.cells[index] for index in names.filled], pa.string()))
    )


def ends_in_a_leap(cells: Cells, last: TextRow) -> bool:
    """Whether the last row is a label and figures that outweigh the rows above, as an unmarked total is."""
    if sum(last.cells[index][:1].isalpha() for index in last.filled) > 1:
        return False
    figures = [index for index, kind in last.kinds.items() if kind == "number"]
    if cells.block.size < 4 or last.is_misfit or len(last.kinds) != len(figures) + 1 or not figures:
        return False
    sizes = ([_size(cell) for cell in cells.columns[index][-4:].to_pylist()] for index in figures)
    return 2 * sum(own >= 0.999 * sum(above) > 0 for *above, own in sizes) >= len(figures)


def _size(cell: str | None) -> float:
    try:
        return float(re.sub(r"[^\d.]", "", cell or ""))
    except ValueError:
        return 0


def matches(row: TextRow, patterns: Sequence[str]) -> bool:
    return any(name_matches(row.cell(index), pattern) for pattern in patterns for index in row.filled)


def matching(cells: Cells, patterns: Sequence[str]) -> list[int]:
    """The rows with a cell that matches a glob. Only the cells that hold its longest plain part are tried."""
    numbers = {row.number for row in cells.misfits if matches(row, patterns)}
    for pattern in patterns:
        part = max(re.findall(r"[A-Za-z0-9 ]*", re.sub(r"\[.*\]|\{.*\}", "*", pattern)), key=len)
        for column in cells.columns:
            tried = column.filter(pc.match_substring(column, part, ignore_case=True)).unique().to_pylist()
            if found := [cell for cell in tried if name_matches(cell.strip(), pattern)]:
                numbers.update(cells.where(pc.is_in(column, pa.array(found, pa.string()))))
    return sorted(numbers)
