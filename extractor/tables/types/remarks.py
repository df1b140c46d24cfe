"""What the report says about an inferred column: why it is text, or how it is read. It decides nothing."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.advice import advice_on_date
from extractor.tables.datasets.borrowing import choices
from extractor.tables.datasets.objection import Example
from extractor.tables.evidence import ColumnEvidence, Kind
from extractor.tables.failures import quoted
from extractor.tables.schema import Column
from extractor.tables.text_notes import because_of, stays_text
from extractor.tables.types import dates, kinds, numbers
from extractor.tables.types.cells import Cells
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.forms import extremes
from extractor.tables.types.leaves import CODE, RowOf
from extractor.tables.types.look_alikes import LookAlikes, Pair
from extractor.tables.types.units import Units

_NEARLY_TYPED = re.compile(r"[^\w\s]{0,2} ?\d[\d\s.,:/'’TZE+-]*[^\w\s]?|(?i:true|false)")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_SERIAL_OF_2010, _SERIAL_OF_2040 = 40179, 51136
_SAMPLE = 15


class Remarks:
    """Is shown what a column finds, and keeps values for its notes and for the vote's objections to quote."""

    def __init__(self, position: ColumnPosition, look_alikes: LookAlikes) -> None:
        self._position, self._path, self._look_alikes = position, position.path, look_alikes
        self._first = ""
        self._obstacle: str | None = None
        self._sample: pa.Array | None = None
        self._is_padded: bool | None = None
        self._could_be_serials = True
        self._is_doubtful = False
        self._codes: Pair | None = None

    def see_first(self, cells: Cells, kind: Kind, row_of: RowOf) -> None:
        """Take the first batch that has a value. `kind` is that value's type."""
        self._first, self._sample = cells.first, cells.values[:_SAMPLE]
        self._position.remember(row_of(cells.first_index or 0), cells.first, kind)

    def see_obstacle(self, value: str, row: int) -> None:
        """Take the value that has made the column text, or has left its format open."""
        self._obstacle = value
        examples = self._position.context.examples[self._path]
        if examples[0]["type"] == "STRING":
            examples.clear()
        self._position.remember(row, value, "STRING")

    def see_doubt(self) -> None:
        """The values only look like amounts, and that has made the column text."""
        self._is_doubtful = True
        examples = self._position.context.examples[self._path]
        examples[:] = [Example(row=examples[0]["row"], value=examples[0]["value"], type="STRING")]

    def see_codes(self, pair: Pair) -> None:
        """Take the look-alikes that have made the column text."""
        self._codes = pair
        example = Example(row=pair.row, value=pair.value, type="STRING", twin=pair.earlier)
        self._position.context.examples[self._path][1:] = [example]

    def see_typed(self, values: pa.Array) -> None:
        """Check whether the numbers could all be a spreadsheet's dates."""
        if self._could_be_serials:
            self._could_be_serials = (
                bool(_SERIAL.fullmatch(self._first))
                and not pa.types.is_temporal(values.type)
                and all(_SERIAL_OF_2010 <= end < _SERIAL_OF_2040 for end in extremes(values))
            )

    def see_text(self, text: pa.Array) -> None:
        """Look for spaces around values. The first batch with any text is enough to show such a habit."""
        if self._is_padded is None and text.null_count < len(text):
            self._is_padded = not pc.ascii_trim_whitespace(text).equals(text)

    def notes(self, column: Column, evidence: ColumnEvidence, units: Units) -> list[str]:
        if column.type != "STRING":
            return self._how_read(column, evidence) + self._on_serials(evidence)
        notes = self._why_text(evidence, units)
        if self._is_padded:
            notes.append(
                f"Some values of {self._path} begin or end with spaces, which are kept. `trim = true` "
                "removes them."
            )
        return notes

    def _how_read(self, column: Column, evidence: ColumnEvidence) -> list[str]:
        path, interpretations = self._path, evidence.interpretations
        if not interpretations:
            return []
        if value := self._look_alikes.needless_zero():
            return [
                f"{path} is read as numbers, so {quoted(value)} loses its last zero. If they are codes or "
                f'versions, set types = {{ "{path}" = "string" }}.'
            ]
        notes = []
        if "%" in self._first:
            notes.append(f"{path} holds percentages, which are read as fractions: 15% is 0.15.")
        read = f'{path} is read with the `{interpretations[0].setting}` "{column.format}"'
        if evidence.is_presumed and column.format == interpretations[0].format:
            notes.append(f"{read}, as is usual for values such as {quoted(self._obstacle or self._first)}.")
        elif evidence.is_open:
            notes.append(f"{read}, as its name, other columns or other files show.")
        elif column.format not in (None, ".", dates.ISO):
            notes.append(f"{read}.")
        return notes

    def _on_serials(self, evidence: ColumnEvidence) -> list[str]:
        if not (evidence.interpretations and self._could_be_serials):
            return []
        kind = "date" if evidence.interpretations[0].type == "INTEGER" else "datetime"
        return [
            f"{self._path} is read as numbers. If they are spreadsheet dates, set "
            f'types = {{ "{self._path}" = {{ type = "{kind}", date_format = "excel" }} }}.'
        ]

    def _why_text(self, evidence: ColumnEvidence, units: Units) -> list[str]:
        start, value = stays_text(self._path), self._obstacle or self._first
        as_amounts = f'If they are amounts, set types = {{ "{self._path}" = "decimal" }}.'
        if evidence.kinds:
            return [f"{self._path} is text, as it is in the dataset."]
        if evidence.is_open:
            cure = f"Set `locale`, or {choices(evidence.interpretations)}."
            return [f"{start}: values such as {quoted(value)} can be read in two ways. {cure}"]
        if pair := self._codes:
            both = f"{quoted(pair.earlier)} and {quoted(pair.value)}"
            return [f"{start}: {both} would become one number. {as_amounts}"]
        if units.are_mixed:
            return [f"{start}: it holds more than one currency, as {quoted(value)} shows."]
        if self._is_doubtful:
            return [f"{start}: values such as {quoted(value)} may be labels. {as_amounts}"]
        if advice := advice_on_date(value):
            return [f"{because_of(self._path, value)}. {advice}"]
        if not self._looks_typed():
            return []
        return [because_of(self._path, value) + self._hint(value)]

    def _hint(self, value: str) -> str:
        """The end of the sentence that names the value in the way."""
        if re.fullmatch(numbers.SHORTENED_ID, value):
            return ", which looks like an ID that a spreadsheet has rounded."
        if _is_long_fraction(value):
            return (
                ", which has more digits than a column of numbers keeps. To round it, set "
                f'types = {{ "{self._path}" = "float" }}.'
            )
        if CODE.fullmatch(value) or value == self._first:
            return "."
        if ("%" in value) != ("%" in self._first):
            return ". Either all its numbers must have a % or none."
        if kinds.is_number(value) and re.search("[.,]", value):
            return ". Write all its numbers in one way, with the same decimal mark."
        return ". If that means no value, list it in `null_values`."

    def _looks_typed(self) -> bool:
        values = self._sample.to_pylist() if self._sample else ()
        sample = [value[:60] for value in values if value] or [self._first]
        return 2 * sum(bool(_NEARLY_TYPED.fullmatch(value)) for value in sample) >= len(sample)


def _is_long_fraction(value: str) -> bool:
    digits = re.sub(r"\D", "", value).strip("0")
    return len(digits) > numbers.FLOAT_DIGITS and kinds.is_number(value) and bool(re.search("[.,]", value))
