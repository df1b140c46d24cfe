"""Finds the header among the first rows of a sheet or a delimited file.

Each row is an aside (a title, a comment, a detail of the export), a row of names, or data. The header is the
first row of names, unless a better one follows before the data.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from extractor.config.rules import DatasetRule
from extractor.tables.readers.cells import kind_of
from extractor.tables.readers.rows import TextRow, usual_width
from extractor.tables.readers.top_rows import TopRows, joined_names


class Doubt(NamedTuple):
    """A second way to read the top of a table, and the row that it turns on."""

    about: Literal["no_header", "table_above", "second_header", "one_column"]
    row: TextRow


@dataclass
class Header:
    names: list[str]
    last_row: int
    """Data starts below this row."""
    rows: Sequence[TextRow] = ()
    """Those that give the names. There are none if the table has no header."""
    titles: Sequence[TextRow] = ()
    units: Sequence[TextRow] = ()
    doubt: Doubt | None = None
    note: str | None = None


def plain_header(
    rows: Sequence[TextRow], rule: DatasetRule, recur: Callable[[Sequence[str]], bool]
) -> Header | None:
    """The first row, if a few rows are enough to see that it names every column of an unbroken table.

    It must stand over a column of values or, in a table of words, not recur further down.
    """
    if len(rows) < 3 or rule.header is False or rule.header_rows:
        return None
    first, *data = rows
    width = len(first.cells)
    is_unbroken = rows[-1].number - first.number == len(data) and all(len(row.cells) == width for row in data)
    if not is_unbroken or len(first.kinds) < width or first.has_values or first.first.endswith(":"):
        return None
    for index in range(width):
        kind = kind_of(data[0].cells[index])
        if kind not in (None, "words") and all(kind_of(row.cells[index]) == kind for row in data[1:]):
            return Header(list(first.cells), first.number, [first])
    if width < 2 or re.search(r"\d", first.text) or data[0].has_values or data[-1].has_values:
        return None
    return None if recur(first.cells) else Header(list(first.cells), first.number, [first])


def find_header(rows: Sequence[TextRow], rule: DatasetRule) -> Header:
    """The header among a table's first rows that are not blank, with any doubt about it."""
    if rule.header is False:
        return no_header(rows, 0, rule)
    top, may_skip = TopRows(rows), rule.skip_lines is None
    at = top.header_index() if may_skip else 0
    if rule.header_rows:
        start = at - (rule.header_rows > 1 and top.touches_row_above(at))
        end = min(start + rule.header_rows, len(rows))
        return Header(joined_names(rows[start:end]), rows[end - 1].number, rows[start:end], rows[:start])
    if (upper := top.table_above(at)) is not None:
        doubt = Doubt("table_above", rows[at])
        return Header(list(rows[upper].cells), rows[upper].number, [rows[upper]], doubt=doubt)
    if rule.header is None and top.is_data(at):
        header = no_header(rows, at, rule)
        header.note = (
            "The first row looks like data, so the columns are numbered. `header = true` makes it the header."
        )
        header.doubt = None if top.is_surely_data(at) else Doubt("no_header", rows[at])
        return header
    start, end = top.header_span(at)
    units = [row for row in rows[end : end + 1] if top.is_units(row)]
    header = Header(
        joined_names(rows[start:end]), rows[end - 1 + len(units)].number, rows[start:end], rows[:start]
    )
    header.units = units
    if at == 1 and top.may_be_one_column():
        header.doubt = Doubt("one_column", rows[0])
    elif may_skip and end == at + 1 and top.may_be_indented_title(at):
        header.doubt = Doubt("second_header", rows[end])
    elif not units and end < len(rows) and top.names_typed_columns(end):
        if top.may_be_second_header(end):
            header.doubt = Doubt("second_header", rows[end])
        header.note = f"Row {rows[end].number} is read as data. If it holds names, set `header_rows`."
    return header


def no_header(rows: Sequence[TextRow], at: int, rule: DatasetRule) -> Header:
    """Numbered or declared names, for a table whose data starts with `rows[at]`."""
    declared = [column.name for column in rule.columns]
    names = [f"column_{number}" for number in range(1, usual_width(rows[at:]) + 1)]
    return Header(declared[: len(names)] + names[len(declared) :], rows[at].number - 1, titles=rows[:at])
