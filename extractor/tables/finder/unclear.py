"""The failures of a table that can be read in two ways. Each names the options that settle it."""

import re
from collections.abc import Callable, Sequence

from extractor.tables.failures import OptionValue, ParseError, quoted
from extractor.tables.finder import labels
from extractor.tables.finder.header import Header
from extractor.tables.finder.marks import TotalCandidate
from extractor.tables.table import Table
from extractor.tables.text_rows import TextRow

_MOST_SHOWN = 10


def header(table: Table, found: Header, line_of: Callable[[int], int] = int) -> ParseError:
    """The failure for a header that is in doubt.

    `line_of` gives the line on which a row starts, since the advice on `skip_lines` has to count lines.
    """
    assert found.doubt is not None
    about, row, rows_to_join = found.doubt
    place, above = _place(table, row), line_of(row.number) - 1
    top = found.rows[0].number if found.rows else row.number
    messages = {
        "no_header": f"{place} should be the header, but {{}} looks like data. Set header = false if the "
        "file has none, or header = true if these are the names.",
        "year_or_amount": f"{place} holds {{}}, where a number may be a year that names its column, or an "
        "amount. The rows below do not show which. Set header = false if the file has no header, or "
        "header = true if these are the names.",
        "table_above": f"{place} starts a table with {{}}, below another that starts at row {top}. Set "
        f"skip_lines = {above} to leave out the first, or skip_lines = {line_of(top) - 1} if they are one. "
        f"Or save each table by itself{_or_other_tabs(table)}.",
        "second_header": f"{place} holds {{}}, which may be names or data. Set header_rows = "
        f"{len(found.rows) + rows_to_join} to join it to the header, skip_lines = {above} if it is the "
        f"header, or header_rows = {len(found.rows)} if it is data.",
        "one_column": f"{place} holds only {{}}, which may be a title or the name of the only column. Set "
        f"skip_lines = {line_of(row.number + 1) - 1} for a title, or a `delimiter` that the values "
        "do not hold.",
    }
    error = ParseError("unclear_header", messages[about], row.text)
    return _pointing_at([row], table, error, "It may be the header, a title or data.")


def second_table(table: Table, row: TextRow, line: int, size: int | None, *, has_gap: bool) -> ParseError:
    """The failure for a second table at this row and line. `size` is its number of rows, if known."""
    options = []
    if has_gap:
        options.append("stop_at_empty_row = true to read the rows above the first blank one")
    if size:
        options.append(f"footer_rows = {size} to leave these rows out")
    options.append(f"skip_lines = {line - 1} to read from here on")
    error = ParseError(
        "second_table",
        f"{_place(table, row)} holds {{}}, which seems to start a table below another. Save each table by "
        f"itself{_or_other_tabs(table)}. Or set {', '.join(options)}, or, if all is one table, `drop_rows` "
        "or `keep_rows` to a cell of this row.",
        row.text,
    )
    return _pointing_at([row], table, error, "It seems to start a second table.")


def totals(table: Table, doubtful: Sequence[TotalCandidate]) -> ParseError:
    """The failure for rows that may be totals or data."""
    in_order = sorted(doubtful, key=lambda candidate: candidate.row.number)
    shown = in_order[:_MOST_SHOWN]
    sentences = [f"{_place(table, each.row)} holds {{}}, which {_why_in_doubt(each)}." for each in shown]
    if len(doubtful) > len(shown):
        sentences.append(f"So do {len(doubtful) - len(shown):,} more rows.")
    if any(each.is_labelled for each in shown):
        sentences.append("If other rows are subtotals with no such label, leave those out first.")
    sentences.append(
        "Set drop_rows = {} to leave out such a row, or keep_rows = {} to keep it. Each takes globs for a "
        "cell, or a row's whole text. footer_rows = 0 keeps all totals."
    )
    label = shown[0].label
    example = OptionValue(label if label and not re.search(r"[*?[{]", label) else shown[0].row.text)
    texts = [each.row.text for each in shown]
    error = ParseError("unclear_footer", " ".join(sentences), *texts, example, example)
    return _pointing_at(
        [each.row for each in in_order], table, error, "It may be a total, or it may be data."
    )


def _pointing_at(rows: Sequence[TextRow], table: Table, error: ParseError, why: str) -> ParseError:
    """Give a failure the rows that are in doubt, so that a report, a mail and the console can show them."""
    error.position = f"row {rows[0].number:,}"
    for row in rows:
        error.bad_cells.add(table.tab, row.number, None, None, why)
    return error


def _why_in_doubt(candidate: TotalCandidate) -> str:
    if candidate.is_among_notes:
        return "reads like a note but has a figure"
    if candidate.is_labelled and labels.may_be_a_name(candidate.label):
        return "may be a total or a name, and the sums do not show which"
    if candidate.is_labelled:
        return "looks like a total, though the sums do not bear that out"
    return "may be a total"


def kept_as_data(data: Sequence[TotalCandidate]) -> str | None:
    """A note on the first row that is labelled just like a total, and is data."""
    row = next((each.row for each in data if each.is_bare), None)
    if row is None:
        return None
    return (
        f"Kept row {row.number:,} as data, as it is no sum of other rows: {quoted(row.text)}. "
        "`drop_rows` leaves it out."
    )


def kept_headings(first: TextRow) -> str:
    """A note for a report with subtotals, whose headings are often the only place that names a group."""
    return (
        f"Kept the rows of one cell as data, since they may name the rows below them. The first is row "
        f"{first.number:,}: {quoted(first.text)}."
    )


def _place(table: Table, row: TextRow) -> str:
    return f"Row {row.number:,} of tab {table.tab}" if table.tab else f"Row {row.number:,}"


def _or_other_tabs(table: Table) -> str:
    return ", or choose other tabs with `sheet`" if table.tab else ""
