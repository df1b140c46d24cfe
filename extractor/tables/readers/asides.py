"""Recognises the rows below a header that are neither data nor totals: notes, headings and other headers."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from extractor.tables.readers.cells import FIGURES
from extractor.tables.readers.header import Header
from extractor.tables.readers.rows import Profile, TextRow
from extractor.tables.readers.suspects import label_of

# Words, as opposed to a code such as `A103` or a date that was cut off.
_PROSE = re.compile(
    r"\D*[^\W\d]\D*|.*[^\W\d]{3}.*\s.*[^\W\d]{2}.*|.*(?:\s[^\W\d]{4}|[^\W\d]{4}:?\s).*", re.DOTALL
)
_NOTE_MARK = re.compile(r"[*#†©]+\s*[^\W\d]|\(?[\da-z][.)] \w+ |[^\W\d][\w ]{2,30}:(?: |$)|[-=_*]{3,}")
_STATISTIC = re.compile(r"(?:average|avg|mean|median|min|max|minimum|maximum|count)\W*", re.IGNORECASE)
_SENTENCE_WORDS = 3
_ROWS_OF_A_TABLE = 3


def starts_a_breakdown(row: TextRow) -> bool:
    """Whether it is a heading such as `Of which:`. The rows under that count the same things again."""
    return bool(re.fullmatch(r"(?:of which|thereof|davon|dont|waarvan|di cui)\W*", row.text, re.IGNORECASE))


def repeats(row: TextRow, header: Header) -> bool:
    return any(row.text == names.text and len(row.filled) > 1 for names in header.rows)


def starts_a_table(
    row: TextRow, below: Sequence[TextRow], header: Header, profile: Profile, is_apart: bool
) -> bool:
    """Whether it holds names for the rows `below`. A row that is not set apart needs more evidence."""
    names = {row.cell(index) for index in row.kinds}
    if len(names) < 2 or not below or row.has_values or row.is_detail or label_of(row) == row.filled[0]:
        return False
    if 2 * len(names & {name.strip() for name in header.names}) > len(names):
        return True
    named = [
        index
        for index in row.kinds
        if all(each.kinds.get(index, "words") != "words" for each in below)
        and not profile.holds_above(row, index)
    ]
    is_other_shape = row.is_misfit or not set(named) <= profile.typed.keys()
    is_whole = len(names) == len(row.filled) and all(set(each.filled) <= {0, *row.filled} for each in below)
    if not named or not is_whole or any(each.is_detail for each in below):
        return False
    if not is_apart:
        return len(below) > 1 and len(named) > 1
    return len(below) > 1 or len(named) > 1 or not is_other_shape


def may_end_notes(row: TextRow, width: int) -> bool:
    return _is_thin(row, width) or bool(_STATISTIC.fullmatch(row.first))


def _is_thin(row: TextRow, width: int) -> bool:
    """Whether it has too few cells for a row of a table with this many columns, or the wrong number."""
    return row.is_misfit or (
        width > 1 and (len(row.filled) <= max(width // 2, min(2, width - 1)) or row.is_detail)
    )


def is_heading(row: TextRow, profile: Profile) -> bool:
    """Whether a row of one cell is a heading, and not a row of data whose other cells are empty."""
    return row.is_detail or (bool(row.filled) and _has_prose_for_a_value(row, profile))


def _has_prose_for_a_value(row: TextRow, profile: Profile) -> bool:
    """Whether it starts with words in a column of dates or numbers."""
    return row.filled[0] in profile.named(row) and bool(_PROSE.fullmatch(row.first[:200]))


def notes_among(
    rows: Sequence[TextRow], gaps: Collection[int], width: int, profile: Profile
) -> Sequence[TextRow]:
    """The notes at the end of these last rows of a table. `gaps` are the rows that follow a blank one.

    They are thin rows, and start at one that reads like a note. If a blank row or a total sets the thin rows
    apart from the table, they start there. An average below a total is a note too.
    """
    thin = list(takewhile(lambda row: _may_be_a_note(row, width, profile), reversed(rows)))[::-1]
    above = rows[: len(rows) - len(thin)]
    usual = [row.filled for row in profile.rows if thin and row.number < thin[0].number]
    reads_like = [_reads_like_a_note(row, profile) for row in thin]
    for at, row in enumerate(thin):
        follows_total = at == 0 and bool(above) and label_of(above[-1]) is not None
        is_line = row.is_misfit or row.is_detail or len(row.filled) == 1
        is_unusual = row.filled not in usual
        if row.number in gaps:
            starts = (reads_like[at] and (is_line or " " in row.first)) or (
                row.is_misfit and len(row.filled) <= 2
            )
            starts |= is_unusual and (any(reads_like[at + 1 :]) or follows_total)
        elif row.has_values:
            starts = reads_like[at] and (row.is_misfit or row.is_detail or " " in row.first)
        else:
            is_stray = width > 3 and len(row.filled) == 1 and not row.is_misfit and any(reads_like[at:])
            starts = reads_like[at] and is_line
            starts |= is_unusual and (is_stray or follows_total)
        if starts or (follows_total and _STATISTIC.fullmatch(row.first)):
            return thin[at:]
    return []


def hold_a_table(rows: Sequence[TextRow]) -> bool:
    """Whether several of these rows have several figures each, as the panels of a dashboard do."""
    others = (row for row in rows if not _STATISTIC.fullmatch(row.first))
    figures = (sum(kind in FIGURES for kind in row.kinds.values()) for row in others)
    return sum(count > 1 for count in figures) >= _ROWS_OF_A_TABLE


def are_another_panel(rows: Sequence[TextRow], profile: Profile) -> bool:
    """Whether these rows hold a table, in columns that all the rows above them leave empty."""
    if not rows:
        return False
    used = {index for row in profile.rows if row.number < rows[0].number for index in row.filled}
    return bool(used) and all(used.isdisjoint(row.filled) for row in rows) and hold_a_table(rows)


def _may_be_a_note(row: TextRow, width: int, profile: Profile) -> bool:
    if not row.filled or _STATISTIC.fullmatch(row.first):
        return True
    if label_of(row) is not None and len(row.filled) > 1 and row.has_values:
        return False
    signs = (_is_thin(row, width), _reads_like_a_note(row, profile))
    return all(signs) if profile.fitting(row) and not row.is_misfit else any(signs)


def _reads_like_a_note(row: TextRow, profile: Profile) -> bool:
    """Whether its first cell is prose in place of a value, a mark such as `Source:`, or a sentence."""
    if not row.filled:
        return False
    column = row.filled[0]
    if _has_prose_for_a_value(row, profile):
        return len(row.filled) <= 2 or not profile.fitting(row)
    others = [other.cell(column) for other in profile.rows if other.number < row.number]
    if _NOTE_MARK.match(row.first) and not any(map(_NOTE_MARK.match, others)):
        return True
    longest = max((len(cell.split()) for cell in others), default=0)
    is_sentence = (
        len(row.first.split()) >= max(_SENTENCE_WORDS, longest + 1) and row.kinds.get(column) == "words"
    )
    return is_sentence and not profile.fitting(row) and (len(row.filled) == 1 or row.is_misfit)
