"""Keeps account of the rows that are not data, for the report."""

from collections.abc import Iterable

from extractor.tables.failures import quoted
from extractor.tables.results import LeftOut, LeftOutReason, LeftOutRow
from extractor.tables.text_rows import TextRow

MOST_LISTED = 100
_MOST_IN_A_NOTE = 10
_LONGEST_TEXT = 200
_WORDING: dict[LeftOutReason, tuple[str, str]] = {
    "title": ("above the table", " `skip_lines` says where the table starts."),
    "units": ("of units", ""),
    "blank": ("in which every cell is empty", ""),
    "unused": ("that no one has filled in, below the data", " footer_rows = 0 keeps them."),
    "total": ("of totals", " `keep_rows` keeps them."),
    "dashes": ("of dashes", ""),
    "heading": ("with nothing but a heading", " `keep_rows` keeps them."),
    "header": ("repeating the header", ""),
    "note": ("below the table", " `keep_rows` keeps them."),
    "drop_rows": ("for `drop_rows`", ""),
    "footer_rows": ("for `footer_rows`", ""),
    "stop_at_empty_row": ("for `stop_at_empty_row`", ""),
}


def record(left_out: LeftOut, reason: LeftOutReason, rows: Iterable[TextRow], unlisted: int = 0) -> None:
    """Add rows that are left out for this reason. `unlisted` more rows are only counted."""
    count = left_out.counts.get(reason, 0)
    for row in rows:
        count += 1
        if count <= MOST_LISTED:
            left_out.rows.append(LeftOutRow(row=row.number, reason=reason, text=row.text[:_LONGEST_TEXT]))
    if count + unlisted:
        left_out.counts[reason] = count + unlisted


def notes_on(left_out: LeftOut) -> list[str]:
    """A sentence for each reason, with its first rows."""
    notes = []
    for reason, count in left_out.counts.items():
        rows = [row for row in left_out.rows if row.reason == reason][:_MOST_IN_A_NOTE]
        shown = [f"row {row.row:,}, {quoted(row.text)}" for row in rows]
        if 0 < len(rows) < count:
            shown.append(f"and {count - len(rows):,} more")
        what, advice = _WORDING[reason]
        listing = f": {'; '.join(shown)}" if shown else ""
        notes.append(f"Left out {count:,} row(s) {what}{listing}.{advice}")
    return notes
