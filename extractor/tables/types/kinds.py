"""The one answer to "is this a number?", for code that looks at cells before their column has a type.

A number is whatever a column declared as one would take, such as `007`, `$1,234.50`, `(5,00)`,
`EUR 12` or `15%`.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.currencies import is_currency_code
from extractor.tables.types import amounts
from extractor.tables.types.context import ERROR_CELLS, NULL_SPELLINGS
from extractor.tables.types.forms import LARGE_BATCH, only
from extractor.tables.types.shapes import Shapes

_NO_VALUE = frozenset({"", *NULL_SPELLINGS, *ERROR_CELLS})
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?", re.ASCII)
_FIRST_CELLS = 100
_LONGEST_NUMBER = 100
# Compiling the patterns of amounts is slow, so words, dates and times are turned away before that.
_MAY_BE_AN_AMOUNT = re.compile(rf"(?!.*\d[-/:]\d)(?=.*[-\d])(?:[\W\dA-Ze]|{amounts.SIGN_IN_LETTERS})+")
_CODE = re.compile(r"[A-Z]{3}(?=[\s\d()+-]|$)")
_ID = re.compile(amounts.ID)


def is_null(cell: str) -> bool:
    """Whether a cell is blank, or says that it has no value, as `n/a` and `#DIV/0!` do."""
    return cell.strip() in _NO_VALUE


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    text = cell.strip()
    if _PLAIN.fullmatch(text):
        return True
    if len(text) > _LONGEST_NUMBER or not _MAY_BE_AN_AMOUNT.fullmatch(text) or _ID.fullmatch(text):
        return False
    has_a_form = any(form.might_read(text) for form in amounts.declared_forms("NUMERIC") if form.format)
    return has_a_form and all(map(is_currency_code, _CODE.findall(text)))


def as_floats(cells: pa.Array, mark: str) -> pa.Array:
    """Text as floats under one decimal mark, with null for whatever is no number. `15%` gives 15."""
    if mark == "." and (values := _cast(cells)) is not None:
        return only(values, pc.is_finite(values))
    form = next(form for form in amounts.declared_forms("FLOAT") if form.format == mark)

    def read(text: pa.Array) -> pa.Array:
        values = form.read_each(pc.utf8_trim_whitespace(pc.replace_substring(text, "%", "")))
        return only(values, pc.is_finite(values))

    by_shape = Shapes(cells).as_floats(read) if len(cells) >= LARGE_BATCH else None
    return read(cells) if by_shape is None else by_shape


def _cast(cells: pa.Array) -> pa.Array | None:
    """The quick way for plain numbers. None if any cell is written otherwise."""
    try:
        cells[:_FIRST_CELLS].cast(pa.float64())  # Arrow takes long over each cell that fails.
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
