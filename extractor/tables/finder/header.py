"""Picks the header among the first rows of a sheet or a delimited file.

Of the rows of names above the data, the header is the one that names most columns, and of equals the first.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from extractor.config.rules import DatasetRule
from extractor.tables.cell_kinds import kind_of
from extractor.tables.finder.placeholders import check_has_loaded, is_placeholder
from extractor.tables.finder.top_rows import TopRows
from extractor.tables.text_rows import DataProfile, TextRow, usual_width

_MOST_ROWS_JOINED = 3
_NEARLY_ALL = 0.99
_FEWEST_ROWS_OF_A_PLAIN_TABLE = 3
_WORD_FOR_A_DATE = re.compile(r"date|day|month|period|time|datum|fecha", re.IGNORECASE)
# Excel gives these to the columns of a table that it has found no names for.
_NO_NAME = re.compile(r"Column\d+")
_NUMBERED = "The first row looks like data, so the columns are numbered. `header = true` makes it the header."
_YEAR_OR_AMOUNT = (
    "A number in the first row may be a year or an amount, so the columns are numbered. `header = true` "
    "makes that row the header."
)


class HeaderDoubt(NamedTuple):
    """Why the top of a table can be read in a second way, and the row that is in question."""

    about: Literal["no_header", "year_or_amount", "table_above", "second_header", "one_column"]
    row: TextRow
    rows_to_join: int = 1
    """For a second header: how many rows below the first may hold names, down to this one."""


@dataclass
class Header:
    """The names of a table's columns, and the rows above its data."""

    names: list[str]
    last_row: int
    """Data starts below this row."""
    rows: Sequence[TextRow] = ()
    """Those that give the names. There are none if the table has no header."""
    titles: Sequence[TextRow] = ()
    units: Sequence[TextRow] = ()
    wordy_rows: Sequence[int] = ()
    """The numbers of some rows further down that have no values, and so may be other headers."""
    doubt: HeaderDoubt | None = None
    note: str | None = None


def plain_header(
    rows: Sequence[TextRow], rule: DatasetRule, recur: Callable[[Sequence[str]], bool]
) -> Header | None:
    """The first row, if a few rows are enough to see that it names every column of an unbroken table.

    This is the quick way for an ordinary file. None means that `find_header` has to look further.
    The row must stand over a column of values or, in a table of words, have no cell that comes again
    further down. `recur` says whether any of some cells does.
    """
    if len(rows) < _FEWEST_ROWS_OF_A_PLAIN_TABLE or rule.header is False or rule.header_rows:
        return None
    first, *data = rows
    width = len(first.cells)
    is_unbroken = rows[-1].number - first.number == len(data) and all(len(row.cells) == width for row in data)
    has_only_names = len(first.kinds) == width and not first.has_values and not first.first.endswith(":")
    if not is_unbroken or not has_only_names or is_placeholder(data[0]):
        return None
    header = Header(list(first.cells), first.number, [first])
    for column in range(width):
        kind = kind_of(data[0].cells[column])
        if kind not in (None, "words") and all(kind_of(row.cells[column]) == kind for row in data[1:]):
            return header
    if width < 2 or re.search(r"\d", first.text) or data[0].has_values or data[-1].has_values:
        return None
    return None if recur(first.cells) else header


def find_header(rows: Sequence[TextRow], rule: DatasetRule, tab: str | None = None) -> Header:
    """The header among a table's first rows that are not blank, with any doubt about it."""
    check_has_loaded(rows, tab)
    if rule.header is False:
        return _no_header(rows, 0, rule)
    top = TopRows(rows)
    at = _header_index(top) if rule.skip_lines is None else 0
    if rule.header_rows:
        start = at - 1 if rule.header_rows > 1 and top.touches_row_above(at) else at
        return _header_of(rows, start, start + rule.header_rows)
    if (upper := _table_above(top, at)) is not None:
        return replace(_header_of(rows, upper, upper + 1), doubt=HeaderDoubt("table_above", rows[at]))
    if rule.header is None and rule.skip_lines is None and top.is_first_heading(at):
        return replace(_no_header(rows, at, rule), note=_NUMBERED)
    if rule.header is None and top.has_a_date_beside_an_amount(at):
        return replace(_no_header(rows, at, rule), note=_NUMBERED)
    if rule.header is None and top.is_data(at):
        header = replace(_no_header(rows, at, rule), note=_NUMBERED)
        if not top.values_may_be_names(at):
            return header
        if top.has_years_or_amounts(at):
            return replace(header, doubt=HeaderDoubt("year_or_amount", rows[at]), note=_YEAR_OR_AMOUNT)
        return replace(header, doubt=HeaderDoubt("no_header", rows[at]))
    return _header_around(top, at, rule)


def _header_around(top: TopRows, at: int, rule: DatasetRule) -> Header:
    """The header whose main row is at this index, with the rows that belong to it."""
    start, end = _span(top, at)
    header = _header_of(top.rows, start, end)
    if end == len(top.rows):
        return header
    if top.profile.typed:
        header.wordy_rows = [row.number for row in top.rows[end + 1 :] if not row.has_values]
    below = top.rows[end]
    if top.is_units(end) or top.describes_columns(end):
        header.units, header.last_row = [below], below.number
        return header
    if top.profile.typed:
        header.doubt = _doubt_over_values(top, end)
    else:
        header.doubt = _doubt_over_words(top, at, end, may_skip=rule.skip_lines is None)
    if top.names_typed_columns(end):
        header.note = f"Row {below.number} is read as data. If it holds names, set `header_rows`."
    return header


def _header_index(top: TopRows) -> int:
    """The index of the header, or of the first row of data if no row above that can be the header."""
    with_names: list[int] = []
    for index in range(len(top.rows)):
        if top.is_title(index):
            continue
        if top.is_data(index):
            return _best_names(top, with_names) if with_names else _thin_header(top, index)
        with_names.append(index)
    return _best_names(top, with_names) if with_names else 0


def _best_names(top: TopRows, indices: list[int]) -> int:
    """Choose the header among the rows at these indices, which are neither titles nor data."""
    first, *others = indices
    if top.profile.typed and len(top.used) > 1:
        return max([first, *filter(top.names_typed_columns, others)], key=lambda index: _rank(top, index))
    # Over words or in one column, any row may be names. Only a blank row can show that the first is a title.
    second = first + 1
    if second in others and top.follows_blank(second):
        is_fuller = len(top.rows[second].filled) > len(top.rows[first].filled)
        if is_fuller or top.names_typed_columns(second):
            return second
    return first


class _Rank(NamedTuple):
    """What speaks for a row as the header. Ranks compare field by field, so the first weighs most."""

    fits_the_data: bool
    names: int
    is_set_apart: bool
    names_the_dates: bool


def _rank(top: TopRows, index: int) -> _Rank:
    row = top.rows[index]
    # The first column often has no name, so it is not counted.
    names = {row.cell(column) for column in row.filled if column != min(top.used)}
    return _Rank(
        fits_the_data=len(row.cells) == top.width and len(top.profile.words_for_values(row)) > 1,
        names=sum(not _NO_NAME.fullmatch(name) for name in names),
        is_set_apart=index > 1 and top.follows_blank(index),
        names_the_dates=_is_first_to_name_the_dates(top, index),
    )


def _is_first_to_name_the_dates(top: TopRows, index: int) -> bool:
    """Whether the row has `Date` or the like over a column of dates, below rows of other words alone."""
    above = top.rows[:index]
    if any(row.has_values for row in above):
        return False
    return any(
        _WORD_FOR_A_DATE.fullmatch(top.rows[index].cell(column))
        and not any(_WORD_FOR_A_DATE.search(row.cell(column)) for row in above)
        for column, kind in top.profile.typed.items()
        if kind == "date"
    )


def _thin_header(top: TopRows, index: int) -> int:
    """For a table with no full row of names: the index of a row such as `name,,` just above the data.

    `index` is that of the first row of data, and is returned if there is no such row.
    """
    while index and top.is_data(index) and not top.is_comment(index - 1):
        if not (top.touches_row_above(index) or len(top.rows[index - 1].filled) > 1 or len(top.used) == 1):
            break
        index -= 1
    return index


def _table_above(top: TopRows, at: int) -> int | None:
    """The index at which another table starts above the header, if those rows are unlike titles."""
    for filled, alike in groupby(range(at), lambda index: top.rows[index].filled):
        start, *rest = alike
        first, below = top.rows[start], [top.rows[index] for index in rest]
        if len(filled) < 2 or any(row.is_caption or row.first[0] == "#" for row in (first, *below[:1])):
            continue
        if not below and all(map(_NO_NAME.fullmatch, first.cells)):
            continue
        # Pairs such as `Holder,Ann` often stand above a table, so two columns need a row more.
        is_pairs = len(filled) == 2
        fewest_rows = 3 if is_pairs else 2
        fills_the_table = set(filled) == top.used and at - start >= fewest_rows
        has_rows = len(below) > 1 and not is_pairs
        if not first.has_values and (fills_the_table or has_rows):
            return start
        if len(below) > 2 and DataProfile(below, _NEARLY_ALL).typed:
            return start
    return None


def _span(top: TopRows, at: int) -> tuple[int, int]:
    """The start and end of the header's rows, around the one at `at`.

    Rows beside it belong to it where its names repeat or leave gaps, as merged cells do.
    """
    start, end = at, at + 1
    while _unnamed(top, start, end) and top.touches_row_above(start):
        above = top.rows[start - 1]
        if above.filled == [min(top.used)] or above.is_caption or top.is_comment(start - 1):
            break
        start -= 1
    for index in range(end, min(end + _MOST_ROWS_JOINED, len(top.rows))):
        row = top.rows[index]
        has_names = not top.is_data(index) and not top.is_units(index) and len(row.filled) > 1
        if has_names and _unnamed(top, start, index) & top.profile.typed.keys() & set(row.filled):
            end = index + 1
        elif row.has_values or min(top.used) in row.filled:
            break
    return start, end


def _unnamed(top: TopRows, start: int, end: int) -> set[int]:
    """The columns that these rows do not tell apart."""
    names = dict(enumerate(name.strip() for name in _joined_names(top.rows[start:end])))
    counts = Counter(names.get(column) for column in top.used)
    return {column for column in top.used if not names.get(column) or counts[names[column]] > 1}


def _doubt_over_values(top: TopRows, end: int) -> HeaderDoubt | None:
    """Whether the row at `end`, which would be the first of the data, may hold names too."""
    row = top.rows[end]
    if top.names_typed_columns(end):
        # One word over typed columns, such as `unknown`, is an odd value unless its row stands apart.
        has_several_words = len({row.cell(column) for column in top.profile.words_for_values(row)}) > 1
        is_apart = top.follows_blank(end) or len(top.rows[end - 1].cells) != len(row.cells)
        if has_several_words or (is_apart and not _unnamed(top, end, end + 1)):
            return HeaderDoubt("second_header", row)
        stacked = list(takewhile(top.names_typed_columns, range(end, len(top.rows))))
        if len(stacked) > 1 and min(top.used) not in row.filled:
            return HeaderDoubt("second_header", top.rows[stacked[-1]], len(stacked))
    # Two different words at the top of a first column of dates start rows that describe the columns.
    first = min(top.used)
    words = {each.cell(first) for each in top.rows[end : end + 2] if each.kinds.get(first) == "words"}
    if top.profile.typed.get(first) == "date" and len(words) > 1 and len(row.filled) > 1:
        return HeaderDoubt("second_header", row)
    return None


def _doubt_over_words(top: TopRows, at: int, end: int, *, may_skip: bool) -> HeaderDoubt | None:
    """Whether, in a table of words, a title may be the header, or the header a title."""
    title = top.rows[0]
    is_one_field_over_several = len(title.cells) == 1 and top.width > 1
    if at == 1 and is_one_field_over_several and top.touches_row_above(1) and not top.is_comment(0):
        return HeaderDoubt("one_column", title)
    names_only_the_second_column = len(top.used) == 2 and top.rows[end - 1].filled == [max(top.used)]
    next_may_be_names = not _unnamed(top, end, end + 1) and end + 1 < len(top.rows) and not top.is_data(end)
    if may_skip and names_only_the_second_column and next_may_be_names:
        return HeaderDoubt("second_header", top.rows[end])
    return None


def _header_of(rows: Sequence[TextRow], start: int, end: int) -> Header:
    """The header that these rows make up. All rows above them are titles."""
    own = rows[start:end]
    return Header(_joined_names(own), own[-1].number, own, titles=rows[:start])


def _no_header(rows: Sequence[TextRow], at: int, rule: DatasetRule) -> Header:
    """Numbered or declared names, for a table whose data starts with `rows[at]`."""
    declared = [column.name for column in rule.columns]
    names = [f"column_{number}" for number in range(1, usual_width(rows[at:]) + 1)]
    return Header(declared[: len(names)] + names[len(declared) :], rows[at].number - 1, titles=rows[:at])


def _joined_names(rows: Sequence[TextRow]) -> list[str]:
    """A name for each column. A group's name reaches over the empty cells to its right, as if merged."""
    if len(rows) == 1:
        return list(rows[0].cells)
    names: list[str] = []
    parts = [""] * len(rows)
    for column in range(max(len(row.cells) for row in rows)):
        cells = [row.cell(column) for row in rows]
        first_filled = next((level for level, cell in enumerate(cells) if cell), 0)
        parts = parts[:first_filled] + cells[first_filled:]  # The upper parts stay those of the last column.
        names.append(" ".join(filter(None, parts)))
    return names
