"""Finds where another table starts below the first. Its rows must not load under the wrong names."""

import re
from collections.abc import Sequence

from extractor.tables.cell_kinds import FIGURES
from extractor.tables.finder import labels
from extractor.tables.finder.header import Header
from extractor.tables.text_rows import DataProfile, TextRow

_BREAKDOWN = re.compile(r"(?:of which|thereof|davon|dont|waarvan|di cui)\W*", re.IGNORECASE)
_ROWS_OF_A_TABLE = 3


def repeats(row: TextRow, header: Header) -> bool:
    """Whether it is the header again, as in files that were put end to end."""
    return len(row.filled) > 1 and any(row.text == names.text for names in header.rows)


def starts_a_table(
    row: TextRow, below: Sequence[TextRow], header: Header, profile: DataProfile, *, is_apart: bool
) -> bool:
    """Whether it holds names for the rows `below`. `is_apart` says that it follows a blank row or a total.

    `Of which:` starts a table too, since the rows under it count the same things again.
    """
    if not below:
        return False
    if repeats(row, header) or _BREAKDOWN.fullmatch(row.text):
        return is_apart
    names = {row.cell(column) for column in row.kinds}
    if len(names) < 2 or row.has_values or row.is_caption or labels.BARE_TOTAL.matches(row.first):
        return False
    header_names = {name.strip() for each in header.rows for name in each.cells}
    if len(names & header_names) > len(names) / 2:
        return True
    if len(names) < len(row.filled) or not all(_lies_under(each, row) for each in below):
        return False
    return _names_values(row, below, profile, is_apart=is_apart)


def _lies_under(row: TextRow, names: TextRow) -> bool:
    """Whether the names cover all of the row's cells. Columns on the left may go without a name."""
    covered = {0, *range(names.filled[0]), *names.filled}
    return not row.is_caption and covered.issuperset(row.filled)


def _names_values(row: TextRow, below: Sequence[TextRow], profile: DataProfile, *, is_apart: bool) -> bool:
    """Whether its words stand over values as names do. One word among numbers, as in `Cy,ill`, is data."""
    over_values = [
        column for column in row.kinds if all(each.kinds.get(column, "words") != "words" for each in below)
    ]
    if not over_values or (len(over_values) == 1 and profile.holds_above(row, over_values[0])):
        return False
    has_several_rows, has_several_names = len(below) > 1, len(over_values) > 1
    if not is_apart:
        return has_several_rows and has_several_names
    is_in_typed_columns = not row.is_ragged and set(over_values) <= profile.typed.keys()
    return has_several_rows or has_several_names or is_in_typed_columns


def hold_a_table(rows: Sequence[TextRow]) -> bool:
    """Whether several of these rows have several figures each, as the panels of a dashboard do."""
    with_figures = [
        row for row in rows if len(row.columns_of(*FIGURES)) > 1 and not labels.SUMMARY.matches(row.first)
    ]
    return len(with_figures) >= _ROWS_OF_A_TABLE


def are_another_panel(rows: Sequence[TextRow], above: Sequence[TextRow]) -> bool:
    """Whether these rows hold a table, in columns that all the rows above them leave empty."""
    used = {column for row in above for column in row.filled}
    return bool(used) and all(used.isdisjoint(row.filled) for row in rows) and hold_a_table(rows)
