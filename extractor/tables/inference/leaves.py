"""Columns of single values. Each takes its values a batch at a time, and gives them in its type so far."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.arrays import as_text
from extractor.tables.inference.context import Place
from extractor.tables.inference.forms import Form
from extractor.tables.inference.values import Text, Values, python_to_text
from extractor.tables.schema import Column, reading_of

Faults = dict[int, str]
"""Why rows of a batch are to be rejected, by their index."""

NUMBER_TYPES = ("INTEGER", "NUMERIC", "FLOAT")


class Part(ABC):
    """A column, or a part of a nested one."""

    def __init__(self, place: Place) -> None:
        self.place = place

    @abstractmethod
    def feed(self, values: Values, faults: Faults) -> pa.Array: ...

    @abstractmethod
    def column(self) -> Column:
        """Its type so far; the parent gives it its name."""

    def json_type(self) -> pa.DataType:
        """What a JSON reader may decode it as, without hiding anything that `feed` looks for."""
        return pa.string()

    def notes(self) -> list[str]:
        return []

    def finish(self) -> None:  # noqa: B027
        """Raise if the whole column has left a question open."""

    def parts(self) -> Sequence["Part"]:
        return ()

    def tidied(self, text: pa.Array) -> pa.Array:
        if not self.place.context.trim:
            return text
        trimmed = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def to_text(values: Values) -> Text:
    if isinstance(values, Text):
        return values
    if isinstance(values, list):
        return python_to_text(values)
    fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return Text(
        as_text(values), values.is_valid() if fractional else None, not pa.types.is_string(values.type)
    )


def first_value(array: pa.Array) -> str | None:
    values = array if len(array) and array[0].is_valid else array.drop_null()
    return values[0].as_py() if len(values) else None


class TextLeaf(Part):
    def __init__(self, place: Place, *, declared: bool = False) -> None:
        super().__init__(place)
        self._column = Column("", empty=not declared, declared=declared)

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        array = self.tidied(to_text(values).array)
        if self._column.example is None and (example := first_value(array)) is not None:
            self._column = replace(self._column, empty=False, example=example[:200])
        return array

    def column(self) -> Column:
        return self._column


class FormLeaf(Part):
    """Reads text by the first of the forms that are still in the running."""

    def __init__(self, place: Place, forms: Sequence[Form]) -> None:
        super().__init__(place)
        self.forms = list(forms)
        self.has_point = False
        self.first: str | None = None

    def eligible(self, forms: Sequence[Form]) -> list[Form]:
        """Those that agree with the rule, and with any fraction that was stored as a number."""
        mark = "." if self.has_point else self.place.decimal_mark
        order = reading_of(self.place.date_format)
        return [
            form
            for form in forms
            if form.reading in _allowed(mark if form.type in NUMBER_TYPES else order, form)
        ]

    def choose(self, forms: Sequence[Form]) -> Form | None:
        """None if two of them read the values differently, and the dataset does not say which is right."""
        first = forms[0]
        if first.reading is None or all(form.reading in (None, first.reading) for form in forms):
            return first
        # Dates with other separators come from another source, which may have another order.
        known = self.place.stored.format if self.place.stored else None
        return next((form for form in forms if form.reading and form.format == known), None)

    def rivals(self) -> list[Form]:
        """The forms that fit all values so far."""
        return self.eligible(self.forms)

    def readings(self) -> set[str]:
        """How its text can be read: one way if it proves a decimal mark or an order, two if it is open."""
        found = {form.reading for form in self.rivals()}
        if self.has_point or self.first is None or None in found:
            return set()
        return set(filter(None, found))

    def format_of(self, form: Form) -> str | None:
        """What the dataset is to remember. A format that the rule sets does not contradict the stored one."""
        is_number = form.type in NUMBER_TYPES
        is_set = self.place.decimal_mark if is_number else self.place.date_format
        stored = self.place.stored
        return (
            None if (is_number and self.has_point) or (is_set and stored and stored.format) else form.format
        )

    def under_the_rule(self, text: Text) -> Text:
        """Where the rule's mark is a comma, stored fractions are spelled with one too."""
        if not text.fractions or self.place.decimal_mark != ",":
            return text
        respelled = pc.if_else(text.fractions, pc.replace_substring(text.array, ".", ","), text.array)
        return Text(respelled, None, text.has_literals)

    def without_nulls(self, text: Text) -> tuple[pa.Array, pa.Array]:
        """The values, trimmed and with null spellings as null; and those spellings."""
        trimmed = pc.utf8_trim_whitespace(text.array)
        if text.fractions and pc.match_substring_regex(trimmed, r"\dE|\de\d").true_count:
            # A stored number is no code, however its exponent is spelled.
            signed = pc.replace_substring_regex(trimmed, r"^(-?[\d.]+)[eE]\+?(\d+)$", r"\1e+\2")
            trimmed = pc.if_else(text.fractions, signed, trimmed)
        is_null = pc.is_in(trimmed, self.place.context.null_values)
        if not is_null.true_count:
            return trimmed, trimmed[:0]
        return pc.if_else(is_null, None, trimmed), trimmed.filter(is_null)

    def count(self, values: pa.Array, spellings: pa.Array | None = None) -> pa.Array:
        tally = self.place.context.tally
        for entry in spellings.value_counts().to_pylist() if spellings else ():
            if entry["values"]:
                tally.null_spellings[self.place.path][entry["values"]] += entry["counts"]
        if (
            pa.types.is_integer(values.type)
            or pa.types.is_decimal(values.type)
            or values.type == pa.float64()
        ):
            tally.sums[self.place.path] += float(pc.sum(values).as_py() or 0)
        return values


def _allowed(wanted: str | None, form: Form) -> tuple[str | None, ...]:
    return (None, wanted or form.reading)


def setting_for(form: Form) -> str:
    return "decimal_mark" if form.type in NUMBER_TYPES else "date_format"


def choices(forms: Sequence[Form]) -> str:
    """The settings that would settle a column, such as `decimal_mark = "." or ","`."""
    formats = dict.fromkeys(f'"{form.format}"' for form in forms if form.reading)
    return f"{setting_for(forms[0])} = {' or '.join(formats)}"
