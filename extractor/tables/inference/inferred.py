"""A column without a declared type. It keeps every form that all its values have fitted, or is text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.arrays import ARROW_TYPES, widen
from extractor.tables.evidence import ColumnEvidence, Holds, Interpretation
from extractor.tables.inference import dates, numbers
from extractor.tables.inference.cells import Cells, FormLeaf
from extractor.tables.inference.context import Place
from extractor.tables.inference.forms import BOOLEAN, Form
from extractor.tables.inference.leaves import CODE, Faults, Render, RowOf, holds_codes, to_text
from extractor.tables.inference.look_alikes import LookAlikes
from extractor.tables.inference.remarks import Remarks
from extractor.tables.inference.values import Text, Values
from extractor.tables.objection import Example
from extractor.tables.schema import NUMBER_TYPES, Column

_LONGEST_START = 40
_SHAPE = str.maketrans("123456789", "0" * 9)
_NO_CELLS = Cells(pa.nulls(0))


@cache
def all_forms(date_format: str | None) -> list[Form]:
    """In order of preference. A rule's own date format, such as %Y%m%d, goes before numbers."""
    dated = dates.inferred_forms(date_format)
    own = [form for form in dated if form.format == date_format]
    return list(dict.fromkeys([*own, *numbers.INFERRED, BOOLEAN, dates.TIME, *dated]))


@cache
def _any_start(date_format: str | None) -> re.Pattern[str]:
    return re.compile("|".join({form.start for form in all_forms(date_format)}))


@lru_cache(maxsize=1024)
def _starting_like(shape: str, date_format: str | None) -> list[Form]:
    return [form for form in all_forms(date_format) if form.might_start(shape)]


def _forms_for(value: str, date_format: str | None) -> list[Form]:
    """The forms that start as the value does. A start does not tell digits apart, so few shapes recur."""
    is_code = not date_format and value.startswith("0") and CODE.fullmatch(value)
    if is_code or not _any_start(date_format).match(value):
        return []
    return _starting_like(value[:_LONGEST_START].translate(_SHAPE), date_format)


class InferredLeaf(FormLeaf):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._forms: Sequence[Form] = all_forms(place.date_format)
        self._holds: Holds = "nothing"
        self._has_literals = False
        self._look_alikes = LookAlikes()
        self._remarks = Remarks(place.path, self._look_alikes)

    def observe(self, values: Values, row_of: RowOf) -> Render:
        if self._is_decoded(values):
            return lambda column, faults: widen(values, ARROW_TYPES[column.type])
        text = to_text(values)
        self._has_literals |= text.has_literals
        cells = self._narrow(self.under_the_rule(text), row_of) if self._forms else _NO_CELLS
        if not self._forms and self._holds != "codes" and holds_codes(self.tidied(text.array)):
            self._holds = "codes"
        return partial(self._render, text, cells)

    def _is_decoded(self, values: Values) -> bool:
        """Whether a JSON reader has given the column's type, in values that could strike out no form."""
        if not (self.has_values and self._forms and isinstance(values, pa.Array)):
            return False
        return values.type == ARROW_TYPES[self._forms[0].type] and numbers.floats_hold(values)

    def _narrow(self, text: Text, row_of: RowOf) -> Cells:
        """Strike out the forms that the batch does not fit."""
        cells = self._cells(text)
        if cells.first_index is None:
            if self._holds == "nothing" and self.tidied(text.array).null_count < len(text):
                self._holds = "nulls"
            return cells
        before = self._candidates(cells.first)
        self._forms = _fitting(before, cells)
        rivals, was_open = self.rivals(self._forms), self.rivals_differ
        self.compare(cells, rivals)
        if not self.has_values:
            self._take_first(cells, before, row_of)
        if not rivals or (len(rivals) > 1 and self.rivals_differ and not was_open):
            self._take_obstacle(cells, before, row_of)
        if rivals:
            self._remarks.see_typed(cells.read(rivals[0]))
        if rivals and rivals[0].type in ("NUMERIC", "FLOAT") and not self.has_point:
            self._look_alikes.see(cells.values, rivals[0].format or ".", row_of)
        return cells

    def finish(self) -> None:
        if self._forms and (pair := self._look_alikes.pair) and self._look_alikes.are_codes():
            self._forms = []
            self.place.context.hidden_changes += 1
            example = Example(row=pair.row, value=pair.value, type="STRING", twin=pair.earlier)
            self.place.context.examples[self.place.path][1:] = [example]

    def _candidates(self, value: str) -> Sequence[Form]:
        """The forms that are left; for a column's first value, those that start as it does."""
        if self.has_values:
            return self.eligible(self._forms)
        return self.eligible(_forms_for(value, self.place.date_format))

    def _cells(self, text: Text) -> Cells:
        """Most batches fit a form as they stand, or plainly fit none, and need no search for nulls."""
        cells, context = Cells(text.array), self.place.context
        if cells.first.strip() == cells.first and cells.first not in context.null_spellings:
            form = next(
                (form for form in self._candidates(cells.first) if form.might_read(cells.first)), None
            )
            is_text = form is None and not text.fractions
            if is_text or (form and not context.rule.null_values and cells.read(form) is not None):
                return cells
        return self.without_nulls(text)

    def _take_first(self, cells: Cells, forms: Sequence[Form], row_of: RowOf) -> None:
        self.has_values, self._holds = True, "values"
        form = next((form for form in self._forms or forms if form.might_read(cells.first)), None)
        kind = form.type if form and not self.rivals_differ else "STRING"
        self.remember(row_of(cells.first_index or 0), cells.first, kind)
        self._remarks.see_first(cells.values, cells.first)

    def _take_obstacle(self, cells: Cells, forms: Sequence[Form], row_of: RowOf) -> None:
        """Find the value that has made the column text, or has left its format open."""
        index = _last_straw([form for form in forms if not self._forms or form.sense is None], cells)
        self._remarks.obstacle = value = cells.values[index].as_py()
        examples = self.place.context.examples[self.place.path]
        if examples[0]["type"] == "STRING":
            examples.clear()
        self.remember(row_of(index), value, "STRING")
        if CODE.fullmatch(value):
            self._holds = "codes"

    def _interpretations(self) -> tuple[Interpretation, ...]:
        rivals = self.rivals(self._forms) if self.has_values else []
        if len(rivals) > 1 and not self.rivals_differ:
            return (Interpretation(rivals[0].type),)
        return tuple(Interpretation(form.type, self.format_of(form), self._is_long(form)) for form in rivals)

    def _is_long(self, form: Form) -> bool:
        floats = (other for other in self._forms if other.type == "FLOAT")
        return form.type in NUMBER_TYPES and not any(form.sense in (None, other.sense) for other in floats)

    def evidence(self) -> ColumnEvidence:
        interpretations = self._interpretations()
        return ColumnEvidence(
            holds=self._holds,
            interpretations=interpretations,
            padding=self.padding if interpretations else None,
            is_format_set=bool(interpretations) and self.is_format_set(self._forms[0]),
        )

    def _render(self, text: Text, cells: Cells, column: Column, faults: Faults) -> pa.Array:
        if self.place.path in self.place.context.keys and self._interpretations():
            self.reject_nulls(cells, text, faults)
        if column.type == "STRING" and column.mode != "REPEATED":
            return self._remarks.see_text(self.tidied(text.array))
        self.count_nulls(cells)
        if not self.has_values:
            return pa.nulls(len(text))
        form = next(form for form in self._forms if column.format in (None, form.format))
        return widen(cells.read_each(form), ARROW_TYPES[column.type])

    def json_type(self, column: Column) -> pa.DataType:
        is_typed = self.has_values and self._forms and self._has_literals and column.type != "STRING"
        kind = self._forms[0].type if is_typed else "STRING"
        if self.has_point and kind in NUMBER_TYPES:
            return pa.float64() if kind == "FLOAT" else numbers.DECIMAL
        return ARROW_TYPES[kind if kind in ("INTEGER", "BOOLEAN") else "STRING"]

    def notes(self, column: Column) -> list[str]:
        return self._remarks.notes(column, self._interpretations())


def _fitting(forms: Sequence[Form], cells: Cells) -> list[Form]:
    """A form that includes one that fits need not be tried, unless it is a float and digits may be lost."""
    fitting: dict[Form, None] = {}
    for form in forms:
        is_implied = not fitting.keys().isdisjoint(form.includes)
        is_sure = is_implied and (form.type != "FLOAT" or cells.longest <= numbers.FLOAT_DIGITS)
        if is_sure or (form.might_read(cells.first) and cells.fits(form)):
            fitting[form] = None
    return list(fitting)


def _last_straw(forms: Sequence[Form], cells: Cells) -> int:
    """Where the last of the forms gave out."""
    head = cells.head
    if (
        head
        and head.first_index is not None
        and not any(form.might_read(head.first) and head.fits(form) for form in forms)
    ):
        cells = head
    typed = (form.read_each(cells.values) for form in forms if form.might_read(cells.first))
    misfits = (pc.and_(values.is_null(), cells.values.is_valid()) for values in typed)
    return max([cells.first_index or 0, *(pc.index(misfit, True).as_py() for misfit in misfits)])
