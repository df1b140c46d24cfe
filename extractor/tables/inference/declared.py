"""A column whose type the rule declares. A value that does not fit rejects its row."""

import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.failures import ParseError, quoted
from extractor.tables.inference import dates, numbers
from extractor.tables.inference.context import Place
from extractor.tables.inference.forms import DECLARED_BOOLEAN, Form, longest, matches
from extractor.tables.inference.leaves import NUMBER_TYPES, Faults, FormLeaf, choices, first_value, to_text
from extractor.tables.inference.values import Values
from extractor.tables.schema import Column, ColumnType

DECLARED_TYPES: dict[str, ColumnType] = {
    "integer": "INTEGER",
    "decimal": "NUMERIC",
    "float": "FLOAT",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME",
    "datetime": "DATETIME",
    "timestamp": "TIMESTAMP",
}


def declared_forms(kind: ColumnType, date_format: str | None) -> Sequence[Form]:
    if kind in NUMBER_TYPES:
        return numbers.declared_forms(kind)
    if kind in dates.ARROW_TYPES:
        return dates.declared_forms(kind, date_format)
    return [DECLARED_BOOLEAN if kind == "BOOLEAN" else dates.DECLARED_TIME]


class DeclaredLeaf(FormLeaf):
    """Reads by the form that has had the fewest misfits."""

    def __init__(self, place: Place, kind: ColumnType) -> None:
        super().__init__(place, declared_forms(kind, place.date_format))
        self._best = self.forms[:1]
        self._form = self.forms[0]
        self._long = self._is_final = False

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        text = self.under_the_rule(to_text(values))
        self.has_point |= bool(text.fractions)
        array, spellings = self.without_nulls(text)
        array = _plain_digits(array)
        read = {} if self._is_final else self._compare(array)
        self.first = self.first or first_value(array)
        self._long |= longest(array) > numbers.FLOAT_DIGITS and self._form.type in ("INTEGER", "NUMERIC")
        typed = read[self._form] if self._form in read else self._form.read_each(array)
        if typed.null_count > array.null_count:
            for index in pc.indices_nonzero(pc.and_(typed.is_null(), array.is_valid())).to_pylist():
                value = quoted(array[index].as_py())
                faults.setdefault(
                    index, f"{self.place.path} is declared {self._form.type}, but holds {value}"
                )
        return self.count(typed, spellings)

    def _compare(self, array: pa.Array) -> dict[Form, pa.Array]:
        misfits = self.place.context.tally.misfits
        forms = self.eligible(self.forms) or self.forms
        read: dict[Form, pa.Array] = {}
        flawless: set[Form] = set()
        for form in forms:
            if flawless.isdisjoint(form.includes):
                read[form] = form.read_each(array)
            missed = read.get(form, array).null_count - array.null_count
            misfits[self, form] += missed
            if not missed:
                flawless.add(form)
        fewest = min(misfits[self, form] for form in forms)
        hopeless = fewest + self.place.context.rule.max_rejected_rows
        self.forms = [form for form in self.forms if misfits[self, form] <= hopeless]
        self._best = [form for form in forms if misfits[self, form] == fewest]
        self._adopt(self.choose(self._best) or self._best[0])
        return read

    def _adopt(self, form: Form) -> None:
        if form is not self._form and self.first is not None:
            self.place.context.changes_of_mind += 1
        self._form = form

    def rivals(self) -> list[Form]:
        return self._best

    def finish(self) -> None:
        if self.first is not None and self.choose(self._best) is None:
            raise ParseError(
                "ambiguous_format",
                f"Column {self.place.path} is declared {self._form.type}, but values such as {{}} can be "
                f"read in two ways. Set {choices(self._best)} in the file's [[dataset]] rule.",
                self.first,
            )
        self._is_final = True

    def column(self) -> Column:
        format = self.format_of(self._form) if self.first is not None else None
        return Column("", self._form.type, format=format, long=self._long, declared=True)


def _plain_digits(array: pa.Array) -> pa.Array:
    """Full-width digits, as East Asian keyboards type them, and the typographic minus."""
    if not matches(array, ".*[−０-９].*").true_count:
        return array
    spelled = [
        value and unicodedata.normalize("NFKC", value).replace("−", "-") for value in array.to_pylist()
    ]
    return pa.array(spelled, pa.string())
