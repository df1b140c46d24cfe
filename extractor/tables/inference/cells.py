"""One batch of a column's text, and the columns that read such text by forms."""

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.borrowing import sense_of
from extractor.tables.evidence import Padding
from extractor.tables.inference.context import Place
from extractor.tables.inference.forms import Form, longest
from extractor.tables.inference.leaves import Faults, Part, first_index, no_key, reject
from extractor.tables.inference.values import Text
from extractor.tables.schema import NUMBER_TYPES

_HEAD = 500
_PADDINGS: dict[Padding, str] = {"padded": r"^(?:\d\d?\D)?0\d\D", "bare": r"^(?:\d\d?\D)?\d\D"}


class Cells:
    """A batch as forms read it. Each form reads it once at most."""

    def __init__(self, values: pa.Array, spellings: pa.Array | None = None) -> None:
        self.values = values
        self.spellings = spellings
        """Those such as `NA` that are null in `values`."""
        self.first_index = first_index(values)
        self.first: str = "" if self.first_index is None else values[self.first_index].as_py()
        self._read: dict[Form, pa.Array | None] = {}

    @cached_property
    def head(self) -> "Cells | None":
        return Cells(self.values[:_HEAD]) if len(self.values) > 4 * _HEAD else None

    @cached_property
    def longest(self) -> int:
        return longest(self.values)

    def read(self, form: Form) -> pa.Array | None:
        """None unless every value fits."""
        if form not in self._read:
            self._read[form] = form.read(self.values)
        return self._read[form]

    def fits(self, form: Form) -> bool:
        """A form that is new to a large batch is tried on its head first, where most fail."""
        if form not in self._read and self.head and not self.head.fits(form):
            return False
        return self.read(form) is not None

    def read_each(self, form: Form) -> pa.Array:
        """Null for each value that does not fit."""
        whole = self.read(form)
        return form.read_each(self.values) if whole is None else whole


class FormLeaf(Part):
    """A column that is read by one of the forms which are still in the running."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.has_point = False
        """A fraction was stored as a number, so its `.` is a decimal point."""
        self.has_values = False
        self.rivals_differ = False
        """Two forms have read a value differently. They agree on `05/05/2026`, for one."""
        self.padding: Padding | None = None

    def eligible(self, forms: Sequence[Form]) -> Sequence[Form]:
        """Those that agree with the rule, and with any fraction that was stored as a number."""
        mark = "." if self.has_point else self.place.decimal_mark
        order = sense_of(self.place.date_format)
        if not (mark or order):
            return forms
        wanted = ((form, mark if form.type in NUMBER_TYPES else order) for form in forms)
        return [form for form, sense in wanted if not sense or form.sense in (None, sense)]

    def rivals(self, forms: Sequence[Form]) -> list[Form]:
        """The first form; or, if that has a decimal mark or an order, the first of each that is left."""
        if not forms or forms[0].sense is None:
            return list(forms[:1])
        other = next((form for form in forms if form.sense not in (None, forms[0].sense)), None)
        return [forms[0], other] if other else [forms[0]]

    def compare(self, cells: Cells, rivals: Sequence[Form]) -> None:
        """Note whether the choice between the rivals matters, and how their dates are written."""
        if len(rivals) > 1 and not self.rivals_differ:
            self.rivals_differ = not cells.read_each(rivals[0]).equals(cells.read_each(rivals[1]))
        if rivals and rivals[0].sense and rivals[0].type not in NUMBER_TYPES and self.padding != "bare":
            for padding, pattern in _PADDINGS.items():
                if padding != self.padding and pc.match_substring_regex(cells.values, pattern).true_count:
                    self.padding = padding

    def is_format_set(self, form: Form) -> bool:
        return bool(self.place.decimal_mark if form.type in NUMBER_TYPES else self.place.date_format)

    def format_of(self, form: Form) -> str | None:
        """The point of a stored number says nothing about how the file writes numbers as text."""
        return None if self.has_point and form.type in NUMBER_TYPES else form.format

    def under_the_rule(self, text: Text) -> Text:
        """Where the rule's mark is a comma, stored fractions are spelled with one too."""
        if text.fractions and self.place.decimal_mark == ",":
            respelled = pc.if_else(text.fractions, pc.replace_substring(text.array, ".", ","), text.array)
            return Text(respelled, None, text.has_literals)
        self.has_point |= bool(text.fractions)
        return text

    def without_nulls(self, text: Text) -> Cells:
        """The values, trimmed and with null spellings as null."""
        trimmed = pc.utf8_trim_whitespace(text.array)
        if text.fractions and pc.match_substring_regex(trimmed, r"\dE|\de\d").true_count:
            # A stored number is no code, however its exponent is spelled.
            signed = pc.replace_substring_regex(trimmed, r"^(-?[\d.]+)[eE]\+?(\d+)$", r"\1e+\2")
            trimmed = pc.if_else(text.fractions, signed, trimmed)
        is_null = pc.is_in(trimmed, self.place.context.null_values)
        if not is_null.true_count:
            return Cells(trimmed)
        return Cells(pc.if_else(is_null, None, trimmed), trimmed.filter(is_null))

    def reject_nulls(self, cells: Cells, text: Text, faults: Faults) -> None:
        """In a typed key, `NA` is no key, even where the dataset has the column as text."""
        if cells.spellings:
            reject(pc.and_(cells.values.is_null(), text.array.is_valid()), no_key(self.place.path), faults)

    def count_nulls(self, cells: Cells) -> None:
        """Count the spellings that are being written as null, for the report."""
        counts = self.place.context.nulls_read
        for entry in cells.spellings.value_counts().to_pylist() if cells.spellings else ():
            if entry["values"]:
                counts[self.place.path][entry["values"]] += entry["counts"]
