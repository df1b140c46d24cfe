"""The forms that all of a column's values have fitted so far. The first of them gives the column its type.

To teach inference a new way of writing values, add its form to `_all_forms`. Nothing else need change.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import pyarrow.compute as pc

from extractor.tables.evidence import Interpretation, Kind
from extractor.tables.schema import NUMBER_TYPES, Column
from extractor.tables.types import amounts, dates, numbers
from extractor.tables.types.cells import Cells, without_nulls
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.conventions import Conventions
from extractor.tables.types.forms import BOOLEAN, Form
from extractor.tables.types.leaves import CODE
from extractor.tables.types.notation import Notation
from extractor.tables.types.values import Text

_LONGEST_START = 40
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)


@cache
def _all_forms(conventions: Conventions) -> list[Form]:
    """In order of preference. A rule's own date format, such as %Y%m%d, goes before numbers."""
    own = dates.own_forms(conventions)
    usual = dates.usual_forms(conventions.locale, conventions.year)
    usual = [form for form in usual if form.format not in conventions.date_formats]
    return [
        *own,
        *numbers.INFERRED,
        *amounts.inferred_forms(conventions.currency_symbols),
        BOOLEAN,
        dates.TIME,
        *usual,
    ]


@cache
def _any_start(conventions: Conventions) -> re.Pattern[str]:
    return re.compile("|".join({form.start for form in _all_forms(conventions)}))


@lru_cache(maxsize=1024)
def _starting_like(start: str, conventions: Conventions) -> list[Form]:
    return [form for form in _all_forms(conventions) if form.might_start(start)]


def _forms_for(value: str, conventions: Conventions) -> list[Form]:
    """The forms that start as the value does. Their starts treat all digits alike, so few are looked up."""
    is_code = not conventions.date_formats and value.startswith("0") and CODE.fullmatch(value)
    if is_code or not _any_start(conventions).match(value):
        return []
    return _starting_like(value[:_LONGEST_START].translate(_DIGITS_AS_ZEROS), conventions)


class BatchExamples(NamedTuple):
    """What one batch has shown that a report may quote."""

    first_kind: Kind | None
    """The type of the column's first value, if this batch has it."""
    obstacle: int | None
    """The index of a value that has made the column text, or has left its format open."""


class Candidates:
    """The forms that one column may still have, in order of preference."""

    def __init__(self, position: ColumnPosition) -> None:
        self._position = position
        self._forms: Sequence[Form] = _all_forms(position.conventions)
        self._has_values = False
        self.notation = Notation(position)

    @property
    def are_left(self) -> bool:
        """Whether any form is left. Once none is, the column is text for good."""
        return bool(self._forms)

    @property
    def best(self) -> Form | None:
        """The preferred form. None if the column is text so far, or has had no value."""
        if not (self._has_values and self._forms) or self.are_doubtful:
            return None
        return self._forms[0]

    @property
    def are_doubtful(self) -> bool:
        """Whether the values would be amounts, but all could be something else."""
        return self._is_money and not self.notation.units.are_amounts

    @property
    def _is_money(self) -> bool:
        return bool(self._forms) and self._forms[0].unit == "money"

    @property
    def is_presumed(self) -> bool:
        """Whether the values can be read in two ways, of which one is the usual one."""
        return bool(self.best and self.notation.usual(self.notation.rivals(self._forms)))

    def cells_of(self, text: Text) -> Cells:
        """Prepare a batch for `narrow`.

        Most batches fit a form as they stand, or plainly fit none, and so need no search for nulls.
        """
        text = self.notation.under_the_rule(text)
        cells, context = Cells.of(text), self._position.context
        if cells.first.strip() == cells.first and cells.first not in context.null_spellings:
            form = _first_to_read(cells.first, self._to_try(cells.first))
            is_text = form is None and not text.fractions
            if is_text or (form and not context.rule.null_values and cells.read(form) is not None):
                return cells
        return without_nulls(text, self._position)

    def narrow(self, cells: Cells) -> BatchExamples:
        """Strike out the forms that a batch does not fit. It must hold a value."""
        before = self._to_try(cells.first)
        self._forms = _fitting(before, cells)
        is_newly_open = self.notation.compare(cells, self._forms)
        second_currency = self._see_units(cells)
        first_kind: Kind | None = None
        if not self._has_values:
            form = _first_to_read(cells.first, self._forms or before)
            first_kind = form.type if form and not is_newly_open else "STRING"
            self._has_values = True
        if second_currency is not None:
            self.strike_out_all()
            return BatchExamples(first_kind, second_currency)
        if is_newly_open:
            unambiguous = [form for form in before if form.sense is None]
            return BatchExamples(first_kind, _last_misfit(unambiguous, cells))
        return BatchExamples(first_kind, None if self._forms else _last_misfit(before, cells))

    def _see_units(self, cells: Cells) -> int | None:
        """Show a batch to `units`. Gives the index of a value in a second currency, if there is one."""
        if self._is_money:
            return self.notation.units.see(cells)
        if self._forms and self._forms[0].type in NUMBER_TYPES and self._forms[0].format:
            self.notation.units.are_amounts = True  # Fractions or thousands, which a later `(5)` may join.
        return None

    def strike_out_all(self) -> None:
        self._forms = []

    def interpretations(self) -> tuple[Interpretation, ...]:
        """The ways to read the column: usually one, two if its format is open, and none for text."""
        rivals = self.notation.in_order(self._forms) if self.best else []
        if len(rivals) > 1 and not self.notation.rivals_differ:
            return (Interpretation(rivals[0].type),)
        return tuple(
            Interpretation(form.type, self.notation.format_of(form), self._is_long(form)) for form in rivals
        )

    def form_for(self, column: Column) -> Form:
        """The form that reads the values as the chosen column wants them."""
        forms = [*self.notation.rivals(self._forms), *self._forms]
        return next(form for form in forms if column.format in (None, form.format))

    def _to_try(self, value: str) -> Sequence[Form]:
        """The forms that are left; for a column's first value, those that start as it does."""
        forms = self._forms if self._has_values else _forms_for(value, self._position.conventions)
        return self.notation.eligible(forms)

    def _is_long(self, form: Form) -> bool:
        """Whether the form reads numbers with more digits than a float keeps."""
        floats = (other for other in self._forms if other.type == "FLOAT")
        return form.type in NUMBER_TYPES and not any(form.sense in (None, other.sense) for other in floats)


def _first_to_read(value: str, forms: Sequence[Form]) -> Form | None:
    return next((form for form in forms if form.might_read(value)), None)


def _fitting(forms: Sequence[Form], cells: Cells) -> list[Form]:
    """The forms that read every value.

    A form that includes one that fits need not be tried, unless it is a float and digits may be lost.
    """
    fitting: dict[Form, None] = {}
    for form in forms:
        is_implied = not fitting.keys().isdisjoint(form.includes)
        is_sure = is_implied and (form.type != "FLOAT" or not cells.are_long)
        if is_sure or _reads_all(form, cells):
            fitting[form] = None
    return list(fitting)


def _reads_all(form: Form, cells: Cells) -> bool:
    return form.might_read(cells.first) and cells.fits(form)


def _last_misfit(forms: Sequence[Form], cells: Cells) -> int:
    """The index of the value at which the last of the forms gave out."""
    head = cells.head
    if head and head.first_index is not None and not any(_reads_all(form, head) for form in forms):
        cells = head
    typed = (form.read_each(cells.values) for form in forms if form.might_read(cells.first))
    misfits = (pc.and_(values.is_null(), cells.values.is_valid()) for values in typed)
    return max([cells.first_index or 0, *(pc.index(misfit, True).as_py() for misfit in misfits)])
