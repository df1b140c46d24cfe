"""One batch of a column's text, as forms read it, and the spellings of null that it may hold."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.forms import LARGE_BATCH, Form, longest, matches, only, unless
from extractor.tables.types.leaves import RowFaults, first_index, no_key, reject
from extractor.tables.types.numbers import FLOAT_DIGITS, PLAIN_DECIMAL
from extractor.tables.types.shapes import Shapes
from extractor.tables.types.values import Text

_HEAD = 500
_ONLY_A_FLOAT = r"-?\d{1,6}\.\d{10,}(?:[eE]-\d\d?)?"
_OVER_17_DIGITS = r"-?[0.]*[1-9](?:\.?\d){17}.*"


class Cells:
    """Text values that remember what each form has made of them, so that none reads them twice."""

    def __init__(self, values: pa.Array, spellings: pa.Array | None = None) -> None:
        self.values = values
        self.spellings = spellings
        """Those such as `NA` that are null in `values`."""
        self.first_index = first_index(values)
        self.first: str = "" if self.first_index is None else values[self.first_index].as_py()
        self._read: dict[Form, pa.Array | None] = {}

    @classmethod
    def of(cls, text: Text) -> "Cells":
        """The values as they are written, with what has been read of them already."""
        cells = cls(text.array)
        if text.amounts is not None:
            cells._read[PLAIN_DECIMAL] = text.amounts
            cells.are_long = False
        return cells

    @cached_property
    def head(self) -> "Cells | None":
        """The first values, if the batch is large. Most forms fail on them, at little cost."""
        return Cells(self.values[:_HEAD]) if len(self.values) > LARGE_BATCH else None

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.values)

    @cached_property
    def are_long(self) -> bool:
        """Whether a value has more digits than a float surely keeps."""
        return longest(self.values) > FLOAT_DIGITS and self.shapes.most_digits > FLOAT_DIGITS

    def read(self, form: Form) -> pa.Array | None:
        """The values in the form's type. None unless every one fits."""
        if form not in self._read:
            by_shape = self.shapes.read(form) if self._suits_shapes(form) else None
            self._read[form] = form.read(self.values) if by_shape is None else by_shape
        return self._read[form]

    def _suits_shapes(self, form: Form) -> bool:
        """Whether `shapes` reads the batch more quickly than the form would."""
        is_marked = form.type == "NUMERIC" and form.format is not None and not form.shortcut
        return is_marked and len(self.values) >= LARGE_BATCH

    def fits(self, form: Form) -> bool:
        """Whether the form reads every value."""
        if form not in self._read and self.head and not self.head.fits(form):
            return False
        return self.read(form) is not None

    def read_each(self, form: Form) -> pa.Array:
        """The values in the form's type, with null for each that does not fit."""
        whole = self.read(form)
        return form.read_each(self.values) if whole is None else whole


def without_nulls(text: Text, position: ColumnPosition) -> Cells:
    """The values, trimmed and with null spellings as null."""
    trimmed = pc.utf8_trim_whitespace(text.array)
    if text.fractions and pc.match_substring_regex(trimmed, r"\dE|\de\d").true_count:
        # A stored number is no code, however its exponent is spelled.
        signed = pc.replace_substring_regex(trimmed, r"^(-?[\d.]+)[eE]\+?(\d+)$", r"\1e+\2")
        trimmed = pc.if_else(text.fractions, signed, trimmed)
    if text.fractions and longest(trimmed) > FLOAT_DIGITS:
        trimmed = _as_floats_print(trimmed, text.fractions)
    is_null = pc.is_in(trimmed, position.context.null_values)
    if not is_null.true_count:
        return Cells(trimmed)
    return Cells(pc.if_else(is_null, None, trimmed), trimmed.filter(is_null))


def _as_floats_print(text: pa.Array, fractions: pa.BooleanArray) -> pa.Array:
    """A stored number that only a float can hold is the nearest one, whatever its 16th and 17th digits."""
    floats = unless(only(text, pc.and_(fractions, matches(text, _ONLY_A_FLOAT))), _OVER_17_DIGITS)
    return pc.coalesce(floats.cast(pa.float64()).cast(pa.string()), text)


def reject_null_keys(cells: Cells, text: Text, position: ColumnPosition, faults: RowFaults) -> None:
    """Reject the rows whose typed key is `NA` or the like, even where the dataset has the column as text."""
    if cells.spellings and position.path in position.context.keys:
        reject(pc.and_(cells.values.is_null(), text.array.is_valid()), no_key(position.path), faults)


def count_nulls(cells: Cells, position: ColumnPosition) -> None:
    """Count the spellings that are being written as null, for the report."""
    for entry in cells.spellings.value_counts().to_pylist() if cells.spellings else ():
        if entry["values"]:
            position.context.nulls_read[position.path][entry["values"]] += entry["counts"]
