"""Refuses a sheet that was saved while its formulas showed `Loading...` or errors in place of its data."""

from collections.abc import Sequence

from extractor.tables.failures import ParseError
from extractor.tables.text_rows import TextRow
from extractor.tables.types.context import ERROR_CELLS

_PLACEHOLDERS = frozenset({"Loading...", "Loading…", *ERROR_CELLS})


def is_placeholder(row: TextRow) -> bool:
    """Whether the row holds nothing but `Loading...` or errors."""
    return all(row.cell(column) in _PLACEHOLDERS for column in row.filled)


def check_has_loaded(rows: Sequence[TextRow], tab: str | None) -> None:
    """Raise if these first rows end in placeholders, with no more than titles and a header above them."""
    above = list(rows)
    while above and is_placeholder(above[-1]):
        above.pop()
    if len(above) == len(rows) or _hold_data(above):
        return
    first = rows[len(above)]
    subject = f"Tab {tab}" if tab else "The sheet"
    raise ParseError(
        "no_data_yet",
        f"{subject} shows no data yet: row {first.number:,} holds only {{}}. Open the Sheet, and let its "
        "formulas load or correct them. IMPORTRANGE may be waiting to be allowed access.",
        first.text,
        position=f"row {first.number:,}",
    )


def _hold_data(rows: Sequence[TextRow]) -> bool:
    """Whether the last of these rows is data. A header has no values, and is wider than any title."""
    if not rows:
        return False
    *upper, last = rows
    return last.has_values or any(len(row.filled) >= len(last.filled) for row in upper)
