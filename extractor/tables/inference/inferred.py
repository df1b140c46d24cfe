"""A column without a declared type: it keeps every form that all its values have fitted."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.arrays import ARROW_TYPES
from extractor.tables.failures import quoted
from extractor.tables.inference import dates, numbers
from extractor.tables.inference.context import Place
from extractor.tables.inference.forms import BOOLEAN, Form, longest
from extractor.tables.inference.labels import suited_to
from extractor.tables.inference.leaves import (
    NUMBER_TYPES,
    Faults,
    FormLeaf,
    choices,
    first_value,
    setting_for,
    to_text,
)
from extractor.tables.inference.values import Text, Values
from extractor.tables.schema import Column, common_type, reading_of

_NEARLY_TYPED = re.compile(r"[^\w\s]{0,2} ?\d[\d\s.,:/'’TZE+-]*[^\w\s]?|(?i:true|false)")
_SHORT_YEAR = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d")
_IS_CODE = re.compile(r"[0+]\d+|\d{19,}|.*%")
_SERIALS_OF_2010_TO_2040 = range(40179, 51136)


class InferredLeaf(FormLeaf):
    def __init__(self, place: Place) -> None:
        dated = dates.inferred_forms(place.date_format)
        # A rule's own format, such as %Y%m%d, goes before numbers.
        own = [form for form in dated if form.format == place.date_format]
        usual = suited_to(place.original_path, [*numbers.INFERRED, BOOLEAN, dates.TIME, *dated])
        super().__init__(place, list(dict.fromkeys([*own, *usual])))
        self._form: Form | None = None
        self._spelling: str | None = None
        self._obstacle: str | None = None
        self._conflict: str | None = None
        self._has_literals = self._looks_typed = self._is_padded = self._is_messy = False
        self._could_be_serials = True

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        if self._form and isinstance(values, pa.Array) and values.type == ARROW_TYPES[self._form.type]:
            return self._take_decoded(values)
        text = to_text(values)
        typed = self._read(self.under_the_rule(text)) if self.forms else None
        return self._as_text(self.tidied(text.array)) if typed is None else typed

    def _take_decoded(self, values: pa.Array) -> pa.Array:
        if values.type != pa.bool_():
            low, high = (abs(value or 0) for value in pc.min_max(values).as_py().values())
            if max(low, high) >= 10**numbers.FLOAT_DIGITS and values.type != pa.float64():
                self._keep([form for form in self.forms if form.type != "FLOAT"])
        self._could_be_serials = False
        return values

    def _read(self, text: Text) -> pa.Array | None:
        self._has_literals |= text.has_literals
        if text.fractions and not self.has_point:
            self.has_point = True
            self._keep(self.forms)
        if self._form and not self._is_messy and not self.place.context.rule.null_values:
            values = self._form.read(text.array)
            if values is not None:
                return self._narrow(text.array, None, {self._form: values})
            self._is_messy = True
        array, spellings = self.without_nulls(text)
        self._spelling = self._spelling or first_value(spellings.filter(pc.not_equal(spellings, "")))
        return self._narrow(array, spellings, {})

    def _narrow(
        self, array: pa.Array, spellings: pa.Array | None, read: dict[Form, pa.Array]
    ) -> pa.Array | None:
        first = first_value(array)
        if first is None:
            known = self._form or (self.place.stored if self.first is None else None)
            is_typed = known is not None and known.type != "STRING"
            return self.count(pa.nulls(len(array)), spellings) if is_typed else None
        if self.first is None:
            self.first, self._looks_typed = first, _looks_typed(array)
        before = self.eligible(self.forms)
        self._keep(self._fitting(array, first, read))
        self._explain(before, array)
        if self._form is None:
            return None
        values = read[self._form] if self._form in read else self._form.convert(array)
        assert values.null_count == array.null_count, "a form reads whatever those that it includes do"
        self._watch_for_serials(values)
        return self.count(values, spellings)

    def _fitting(self, array: pa.Array, first: str, read: dict[Form, pa.Array]) -> list[Form]:
        fit_a_float = longest(array) <= numbers.FLOAT_DIGITS
        fitting: list[Form] = []
        for form in self.forms:
            implied = any(narrower in fitting for narrower in form.includes)
            if form in read or (implied and (fit_a_float or form.type != "FLOAT")):
                fitting.append(form)
            elif form.might_read(first) and (values := form.read(array)) is not None:
                read[form] = values
                fitting.append(form)
        return fitting

    def _keep(self, forms: list[Form]) -> None:
        self.forms, earlier = forms, self._form
        eligible = self.eligible(forms)
        self._form = self.choose(eligible) if eligible and self.first is not None else None
        if earlier and self._form and earlier.reading not in (None, self._form.reading):
            self.place.context.changes_of_mind += 1

    def _explain(self, before: list[Form], array: pa.Array) -> None:
        """Remember the value that made the column text, and the one that set it against the dataset."""
        now = self.eligible(self.forms)
        plain = [form for form in before if form.reading is None]
        if before and not now:
            self._obstacle = _last_straw(before, array)
        elif self._form is None and plain:
            self._obstacle = _last_straw(plain, array)
        agreeable = [form for form in before if self._agrees(form)]
        if agreeable and not any(form in now for form in agreeable):
            self._conflict = _last_straw(agreeable, array)

    def _agrees(self, form: Form) -> bool:
        stored = self.place.stored
        if stored is None or common_type(stored, Column("", form.type)) is None:
            return False
        return form.reading is None or reading_of(stored.format) in (None, form.reading)

    def _watch_for_serials(self, values: pa.Array) -> None:
        if self._could_be_serials:
            ends = pc.min_max(values).as_py().values() if values.type == pa.int64() else [0]
            self._could_be_serials = all(end in _SERIALS_OF_2010_TO_2040 for end in ends)

    def _as_text(self, array: pa.Array) -> pa.Array:
        if not self._is_padded and array.null_count < len(array):
            self._is_padded = any(test(array, " ").true_count for test in (pc.starts_with, pc.ends_with))
        return array

    def column(self) -> Column:
        stored, form = self.place.stored, self._form
        column = Column("", example=self._conflict or self._obstacle or self.first or self._spelling)
        if self.first is None:
            return replace(column, empty=self._spelling is None or bool(stored and stored.type != "STRING"))
        if form is None:
            rivals = self.eligible(self.forms)
            return replace(column, unsettled=setting_for(rivals[0]) if rivals else self._missing_setting())
        long = form.type in NUMBER_TYPES and not any(other.type == "FLOAT" for other in self.forms)
        settled = bool(stored and stored.unsettled)
        return replace(column, type=form.type, format=self.format_of(form), long=long, declared=settled)

    def _missing_setting(self) -> str | None:
        return "date_format" if _SHORT_YEAR.fullmatch(self.first or "") else None

    def json_type(self) -> pa.DataType:
        kind = self._form.type if self._form and self._has_literals else "STRING"
        if self.has_point and kind in NUMBER_TYPES:
            return pa.float64() if kind == "FLOAT" else numbers.DECIMAL
        return ARROW_TYPES[kind if kind in ("INTEGER", "BOOLEAN") else "STRING"]

    def notes(self) -> list[str]:
        path = self.place.path
        if self._form is None:
            padded = (
                f"Some values of {path} begin or end with spaces, which are kept. `trim = true` removes them."
            )
            return [*self._why_text(), *[padded] * self._is_padded]
        if self._could_be_serials:
            return [
                f"{path} is read as integers. If they are spreadsheet dates, set "
                f'types = {{ "{path}" = {{ type = "date", date_format = "excel" }} }}.'
            ]
        why = ", as earlier files were" if len(self.readings()) > 1 else ""
        unusual = self._form.format not in (None, ".", dates.ISO)
        return [f'{path} is read with {setting_for(self._form)} = "{self._form.format}"{why}.'] * (
            unusual or bool(why)
        )

    def _why_text(self) -> list[str]:
        start, first = f"{self.place.path} stays text", quoted(self._obstacle or self.first)
        if self.first is not None and (rivals := self.eligible(self.forms)):
            return [f"{start}: values such as {first} can be read in two ways. Set {choices(rivals)}."]
        if self._missing_setting():
            return [f'{start}: the year of {first} is unclear. Set date_format, such as "%d/%m/%y".']
        if not self._looks_typed:
            return []
        damaged = re.fullmatch(numbers.SHORTENED_ID, self._obstacle or "")
        hint = ", which looks like an ID that a spreadsheet has rounded" if damaged else ""
        advice = "" if _IS_CODE.fullmatch(self._obstacle or "") else " `types` can give it a type."
        return [f"{start} because of {quoted(self._obstacle)}{hint}.{advice}"]


def _looks_typed(array: pa.Array) -> bool:
    sample = array.drop_null()[:50].to_pylist()
    return 2 * sum(bool(_NEARLY_TYPED.fullmatch(value[:60])) for value in sample) >= len(sample)


def _last_straw(forms: Sequence[Form], array: pa.Array) -> str:
    """The value at which the last of the forms gave out."""
    values = array.drop_null()
    first = values[0].as_py()
    reached = [
        pc.index(form.read_each(values).is_null(), True).as_py() for form in forms if form.might_read(first)
    ]
    return str(values[max([0, *reached])].as_py())
