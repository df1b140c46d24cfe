"""Tells the headings within a table, and the notes below it, from its data."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from extractor.tables.cell_kinds import kind_of
from extractor.tables.finder import labels
from extractor.tables.text_rows import DataProfile, TextRow

_LETTER = r"[^\W\d]"
_LONG_WORD = re.compile(rf"\s{_LETTER}{{4}}|{_LETTER}{{4}}:?\s")
# The atomic groups keep a long cell from being tried in every possible split.
_TWO_WORDS = re.compile(rf"(?>.*?{_LETTER}{{3}})(?>.*?\s).*?{_LETTER}{{2}}", re.DOTALL)
# How a note starts: `* Estimated`, `1. Prices include`, `Source:` or a line of dashes.
_NOTE_MARK = re.compile(
    rf"[*#†©]+\s*{_LETTER}|\(?[\da-z][.)] \w+ |{_LETTER}[\w ]{{2,30}}:(?: |$)|[-=_*]{{3,}}"
)
_SEARCHED_CHARACTERS = 200
_SENTENCE_WORDS = 3
_NARROW_TABLE = 3
"""With up to this many columns, a row of one cell may well be data."""


def is_heading(row: TextRow, profile: DataProfile) -> bool:
    """Whether a row of one cell is a heading, and not a row of data whose other cells are empty."""
    if row.is_ragged and _may_be_broken_data(row, profile):
        return False
    return row.is_caption or _has_prose_for_a_value(row, profile)


def _may_be_broken_data(row: TextRow, profile: DataProfile) -> bool:
    """Whether a line of one field may be a row with other delimiters, or the rest of the text above it."""
    if re.search(r"\d", row.first):
        return True
    above = [each for each in profile.rows if each.number < row.number]
    return bool(above) and len(above[-1].cells) - 1 not in profile.typed


def is_thin(row: TextRow, width: int) -> bool:
    """Whether it has too few cells for the data of a table of this many columns, or the wrong number."""
    if row.is_ragged:
        return True
    if width < 2:
        return False
    count = len(row.filled)
    is_a_pair_in_a_wider_table = count == 2 and width > 2
    return row.is_caption or count <= width / 2 or is_a_pair_in_a_wider_table


def notes_at_the_end(
    rows: Sequence[TextRow], after_blank: Collection[int], width: int, profile: DataProfile
) -> Sequence[TextRow]:
    """Those of a table's last rows that look like notes. `after_blank` are the rows below a blank one.

    They are the rows that are unlike data, from the first that reads like a note. Below a blank row or a
    total, it is enough that a row fills other columns than the data does.
    """
    unlike_data = list(takewhile(lambda row: _is_unlike_data(row, width, profile), reversed(rows)))[::-1]
    if not unlike_data:
        return []
    above = rows[: -len(unlike_data)]
    is_below_a_total = bool(above) and labels.has_total_word(above[-1])
    shapes_of_data = [row.filled for row in profile.rows if row.number < unlike_data[0].number]
    reads_like_a_note = [_reads_like_a_note(row, profile) for row in unlike_data]
    for index, row in enumerate(unlike_data):
        follows_blank = row.number in after_blank
        if reads_like_a_note[index] and _is_a_line_of_text(row, follows_blank=follows_blank):
            return unlike_data[index:]
        if row.filled in shapes_of_data:
            continue
        if index == 0 and is_below_a_total and not row.has_values:
            return unlike_data
        is_lone_text = width > _NARROW_TABLE and len(row.filled) == 1 and not row.has_values
        if (follows_blank or is_lone_text) and (row.is_ragged or any(reads_like_a_note[index + 1 :])):
            return unlike_data[index:]
    return []


def has_valid_figure(row: TextRow, profile: DataProfile) -> bool:
    """Whether the row has a figure that a sum over one of the table's columns would count.

    In a ragged row a figure may have slipped into another column, so `99.00` counts wherever it stands.
    A whole number counts there only in a column of amounts, and not beside a label such as `Page`.
    """
    numbers = row.columns_of("number", "percent")
    if not row.is_ragged:
        return not profile.amounts.isdisjoint([*numbers, *profile.values_in_place(row)])
    if not all(row.cell(column).isdigit() for column in numbers):
        return bool(profile.amounts)
    return not (profile.amounts.isdisjoint(numbers) or labels.ABOUT_THE_FILE.occurs_in(row.first))


def _is_a_line_of_text(row: TextRow, *, follows_blank: bool) -> bool:
    """Whether it is a line such as `Exported on,2026-02-01`, and no sparse data such as `unknown,pad,`."""
    if row.is_ragged or row.is_caption or len(row.filled) == 1:
        return True
    starts_with_a_phrase = " " in row.first
    if follows_blank:
        return starts_with_a_phrase or row.has_values
    return starts_with_a_phrase and row.has_values


def _is_unlike_data(row: TextRow, width: int, profile: DataProfile) -> bool:
    """Whether the row is thin or reads like a note. If it has a value in its place, it must do both."""
    if not row.filled:
        return True
    if labels.has_total_word(row) and len(row.filled) > 1 and row.has_values:
        return False
    if profile.values_in_place(row) and not row.is_ragged:
        return is_thin(row, width) and _reads_like_a_note(row, profile)
    return is_thin(row, width) or _reads_like_a_note(row, profile)


def _reads_like_a_note(row: TextRow, profile: DataProfile) -> bool:
    """Whether its first cell is prose in place of a value, a mark such as `Source:`, or a sentence."""
    if not row.filled:
        return False
    has_values_in_place = bool(profile.values_in_place(row))
    if _has_prose_for_a_value(row, profile):
        return len(row.filled) <= 2 or not has_values_in_place
    column = row.filled[0]
    cells_above = [other.cell(column) for other in profile.rows if other.number < row.number]
    for is_marked in (_NOTE_MARK.match, _is_a_date_stamp):
        if is_marked(row.first) and not any(map(is_marked, cells_above)):
            return True
    if has_values_in_place or row.kinds.get(column) != "words" or not (len(row.filled) == 1 or row.is_ragged):
        return False
    most_words_above = max((len(cell.split()) for cell in cells_above), default=0)
    return len(row.first.split()) >= max(_SENTENCE_WORDS, most_words_above + 1)


def _is_a_date_stamp(cell: str) -> bool:
    """Whether it is like `Printed on: 2026-03-06`, which stands out even below data like `Wages: Staff`."""
    return bool(_NOTE_MARK.match(cell)) and kind_of(cell.partition(": ")[2]) == "date"


def _has_prose_for_a_value(row: TextRow, profile: DataProfile) -> bool:
    """Whether it starts with words in a column of dates or numbers."""
    return bool(row.filled) and row.filled[0] in profile.words_for_values(row) and _is_prose(row.first)


def _is_prose(cell: str) -> bool:
    """Whether it is words, as opposed to a code such as `A103` or a date that was cut off."""
    text = cell[:_SEARCHED_CHARACTERS]
    if not re.search(r"\d", text):
        return bool(re.search(_LETTER, text))
    return bool(_LONG_WORD.search(text) or _TWO_WORDS.match(text))
