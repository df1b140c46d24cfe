"""What the report says about an inferred column: why it is text, or how it is read. It decides nothing."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.borrowing import choices
from extractor.tables.evidence import Interpretation
from extractor.tables.failures import quoted
from extractor.tables.inference import dates, numbers
from extractor.tables.inference.forms import extremes
from extractor.tables.inference.leaves import CODE
from extractor.tables.inference.look_alikes import LookAlikes
from extractor.tables.schema import Column

_NEARLY_TYPED = re.compile(r"[^\w\s]{0,2} ?\d[\d\s.,:/'’TZE+-]*[^\w\s]?|(?i:true|false)")
_SHORT_YEAR = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d")
_SERIALS_OF_2010_TO_2040 = range(40179, 51136)
_SAMPLE = 15


class Remarks:
    def __init__(self, path: str, look_alikes: LookAlikes) -> None:
        self.obstacle: str | None = None
        """The value that made the column text, or left its format open."""
        self._path, self._look_alikes = path, look_alikes
        self._first = ""
        self._sample: pa.Array | None = None
        self._is_padded: bool | None = None
        self._could_be_serials = True

    def see_first(self, values: pa.Array, first: str) -> None:
        self._first, self._sample = first, values[:_SAMPLE]

    def see_typed(self, values: pa.Array) -> None:
        if self._could_be_serials:
            self._could_be_serials = (
                values.type == pa.int64()
                and self._first[:1] in "45"
                and all(end in _SERIALS_OF_2010_TO_2040 for end in extremes(values))
            )

    def see_text(self, text: pa.Array) -> pa.Array:
        """The first batch with any text is enough to show a habit of padding."""
        if self._is_padded is None and text.null_count < len(text):
            self._is_padded = not pc.ascii_trim_whitespace(text).equals(text)
        return text

    def notes(self, column: Column, interpretations: Sequence[Interpretation]) -> list[str]:
        path = self._path
        if column.type == "STRING":
            padded = (
                f"Some values of {path} begin or end with spaces, which are kept. `trim = true` removes them."
            )
            return [*self._why_text(interpretations), *[padded] * bool(self._is_padded)]
        if interpretations and self._could_be_serials:
            return [
                f"{path} is read as integers. If they are spreadsheet dates, set "
                f'types = {{ "{path}" = {{ type = "date", date_format = "excel" }} }}.'
            ]
        if value := self._look_alikes.needless_zero():
            return [
                f"{path} is read as numbers, so {quoted(value)} loses its last zero. If they are codes or "
                f'versions, set types = {{ "{path}" = "string" }}.'
            ]
        why = ", as other columns or files show" if len(interpretations) > 1 else ""
        if why or column.format not in (None, ".", dates.ISO):
            return [f'{path} is read with {interpretations[0].setting} = "{column.format}"{why}.']
        return []

    def _why_text(self, interpretations: Sequence[Interpretation]) -> list[str]:
        start, value = f"{self._path} stays text", self.obstacle or self._first
        if len(interpretations) > 1:
            settings = choices(interpretations)
            return [f"{start}: values such as {quoted(value)} can be read in two ways. Set {settings}."]
        if interpretations:
            return [f"{self._path} is text, as it is in the dataset."]
        if (pair := self._look_alikes.pair) and not self.obstacle:
            both = f"{quoted(pair.earlier)} and {quoted(pair.value)}"
            cure = f'If they are amounts, set types = {{ "{self._path}" = "decimal" }}.'
            return [f"{start}: {both} would become one number. {cure}"]
        if _SHORT_YEAR.fullmatch(self._first):
            return [f'{start}: the year of {quoted(value)} is unclear. Set date_format, such as "%d/%m/%y".']
        if not self._looks_typed():
            return []
        is_damaged = re.fullmatch(numbers.SHORTENED_ID, value)
        hint = ", which looks like an ID that a spreadsheet has rounded" if is_damaged else ""
        advice = "" if CODE.fullmatch(value) or value.endswith("%") else " `types` can give it a type."
        return [f"{start} because of {quoted(value)}{hint}.{advice}"]

    def _looks_typed(self) -> bool:
        values = self._sample.to_pylist() if self._sample else ()
        sample = [value[:60] for value in values if value] or [self._first]
        return 2 * sum(bool(_NEARLY_TYPED.fullmatch(value)) for value in sample) >= len(sample)
