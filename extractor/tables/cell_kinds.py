"""What a cell looks like, and the figure that it holds."""

import re
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DecimalMark
from extractor.tables.types.kinds import as_floats, is_null, is_number

CellKind = Literal["words", "number", "percent", "date", "time", "boolean", "address", "hash"]
"""A cell of any kind but `words` is a value. Kinds are looser than types: `$5` and `3/4/26` count."""

FIGURES: tuple[CellKind, ...] = ("number", "percent", "time")
"""The kinds that can be summed."""

_LONGEST_VALUE = 100
_CURRENCY_CODE = r"^[A-Z]{3} | [A-Z]{3}$"
_DURATION = r"^(?P<hours>\d{1,6}):(?P<minutes>\d\d)(?::(?P<seconds>\d\d))?$"
_KINDS: dict[CellKind, str] = {
    "date": r"(?:\d{1,4}([-/.])\d\d?\2\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}"
    r"|[a-z]{3,9} \d\d?,? \d{4}|(?:19|20)\d\d-[01]\d)(?:[t ,]+\d.*)?",
    "time": r"\d+:\d\d[\d:.]* ?(?:[ap]m)?",
    "percent": r"[-+]?\d[\d.,]* ?%",
    "address": r"[^\s@]+@\S+\.\S+|https?://\S+",
    "hash": r"[\da-f]{8}[\da-f-]{16,}",
}
_FRACTION_OR_NO_DIGIT = re.compile(r"[.,](?!\d{3}\b)\d+|\D")
_SIGN_OF_A_VALUE = re.compile(r"[\d@:]")
_OTHER_VALUE = re.compile("|".join(f"(?P<{kind}>{each})" for kind, each in _KINDS.items()), re.IGNORECASE)
_KIND_NAMED: dict[str | None, CellKind] = {kind: kind for kind in _KINDS}


def kind_of(cell: str) -> CellKind | None:
    """None for a cell that is empty, or spells null."""
    text = cell.strip()[:_LONGEST_VALUE]
    if is_null(text):
        return None
    if text[-1].isdigit() and is_number(text):
        return "number"
    if not _SIGN_OF_A_VALUE.search(text):
        return "boolean" if text.lower() in ("true", "false") else "words"
    if value := _OTHER_VALUE.fullmatch(text):
        return _KIND_NAMED[value.lastgroup]
    digits = re.sub(_CURRENCY_CODE, "", text) if " " in text else text
    return "number" if is_number(digits) else "words"


def whole_digits(number: str) -> str:
    """The digits before a number's fraction, whichever its decimal mark. Three digits are no fraction."""
    return _FRACTION_OR_NO_DIGIT.sub("", number[:_LONGEST_VALUE])


def figures_of(column: pa.Array, mark: DecimalMark) -> pa.Array:
    """The numbers in a column of text, as floats, and durations as hours. Any other cell is null."""
    figures = as_floats(column, mark)
    if figures.null_count == column.null_count:
        return figures
    text = pc.utf8_trim_whitespace(column)
    return pc.coalesce(as_floats(pc.replace_substring_regex(text, _CURRENCY_CODE, ""), mark), _hours(text))


def _hours(text: pa.Array) -> pa.Array:
    parts = pc.extract_regex(text, _DURATION).flatten()
    hours, minutes, seconds = (pc.utf8_lpad(part, 1, "0").cast(pa.float64()) for part in parts)
    return pc.add(hours, pc.divide(pc.add(minutes, pc.divide(seconds, 60)), 60))
