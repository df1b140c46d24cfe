"""How a column writes its values: with which decimal mark, and with the day or the month first.

That is a form's *sense*. Two forms of opposite senses that both fit a column are *rivals*, as those for
`1.249` or `4/1/2026` are.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.evidence import Padding
from extractor.tables.schema import NUMBER_TYPES
from extractor.tables.types.cells import Cells
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.dates import years_of
from extractor.tables.types.forms import Form, extremes
from extractor.tables.types.units import Units
from extractor.tables.types.values import Text

_PADDINGS: dict[Padding, str] = {"padded": r"^(?:\d\d?\D)?0\d\D", "bare": r"^(?:\d\d?\D)?\d\D"}
_RECENT_YEARS = 2
# No country puts the month first between dots, though some people do.
_USUAL_DATE_FORMAT = "%d.%m.%Y"


def _rivals_among(forms: Sequence[Form]) -> list[Form]:
    """The first form and, if there is one, the first of the opposite sense."""
    if not forms or forms[0].sense is None:
        return list(forms[:1])
    other = next((form for form in forms if form.sense not in (None, forms[0].sense)), None)
    return [forms[0], other] if other else [forms[0]]


class Notation:
    """What the rule and the values so far say about a column's sense."""

    def __init__(self, position: ColumnPosition) -> None:
        self._position = position
        self.has_point = False
        """A fraction was stored as a number, so its `.` is a decimal point."""
        self.rivals_differ = False
        """Two forms have read a value differently. They agree on `05/05/2026`, for one."""
        self.padding: Padding | None = None
        """Whether days and months below 10 have a zero in front."""
        self.units = Units(position.conventions.currency_symbols)
        self._far_from_the_file: set[Form] = set()

    def under_the_rule(self, text: Text) -> Text:
        """Note any stored fractions or, where the rule's mark is a comma, spell them with one too."""
        if text.fractions and self._position.decimal_mark == ",":
            respelled = pc.if_else(text.fractions, pc.replace_substring(text.array, ".", ","), text.array)
            return Text(respelled, None, text.has_literals)
        self.has_point |= bool(text.fractions)
        return text

    def eligible(self, forms: Sequence[Form]) -> Sequence[Form]:
        """The forms that agree with the rule, and with any fraction that was stored as a number."""
        mark = "." if self.has_point else self._position.decimal_mark
        order = self._position.conventions.date_order
        if not (mark or order):
            return forms
        if order == "year first":  # That says nothing of dates with long years.
            forms = [form for form in forms if not form.has_short_year or form.sense in (None, order)]
            order = None
        wanted = ((form, mark if form.type in NUMBER_TYPES else order) for form in forms)
        return [form for form, sense in wanted if not sense or form.sense in (None, sense)]

    def rivals(self, forms: Sequence[Form]) -> list[Form]:
        """The one or two forms that are in question.

        `15/01/26` could be of 2015. An order that puts all dates close to the file's own has no such rival.
        """
        return _rivals_among([form for form in forms if form not in self._far_from_the_file] or forms)

    def usual(self, rivals: Sequence[Form]) -> Form | None:
        """Which of two rivals to take if no other column or file settles it."""
        if len(rivals) < 2 or not self.rivals_differ:
            return None
        format = self.units.usual_mark() if rivals[0].unit == "money" else _USUAL_DATE_FORMAT
        return next((form for form in rivals if form.format == format), None)

    def compare(self, cells: Cells, forms: Sequence[Form]) -> bool:
        """Learn from the forms that read a batch. True if it is the first that rivals read differently."""
        for form in forms:
            if form.has_short_year and self._lies_far(cells.read_each(form)):
                self._far_from_the_file.add(form)
        rivals = self.rivals(forms)
        if rivals and rivals[0].sense and rivals[0].type not in NUMBER_TYPES and self.padding != "bare":
            for padding, pattern in _PADDINGS.items():
                if padding != self.padding and pc.match_substring_regex(cells.values, pattern).true_count:
                    self.padding = padding
        if len(rivals) < 2 or self.rivals_differ:
            return False
        self.rivals_differ = not cells.read_each(rivals[0]).equals(cells.read_each(rivals[1]))
        return self.rivals_differ

    def in_order(self, forms: Sequence[Form]) -> list[Form]:
        """The rivals, with any usual one first."""
        rivals = self.rivals(forms)
        usual = self.usual(rivals)
        return sorted(rivals, key=lambda form: form is not usual)

    def _lies_far(self, dates: pa.Array) -> bool:
        own = self._position.conventions.year
        return any(year and abs(year - own) > _RECENT_YEARS for year in extremes(years_of(dates)))

    def is_set_by_rule(self, form: Form) -> bool:
        conventions = self._position.conventions
        if form.type in NUMBER_TYPES:
            return bool(self._position.decimal_mark)
        return bool(conventions.date_formats or conventions.locale)

    def format_of(self, form: Form) -> str | None:
        """The form's format, unless it is the point of a stored number, which says nothing of the file."""
        return None if self.has_point and form.type in NUMBER_TYPES else form.format
