"""What all kinds of column share, and the column that is text whatever it holds."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.evidence import ColumnEvidence, Holds
from extractor.tables.schema import Column
from extractor.tables.types.arrays import as_text
from extractor.tables.types.calendar_ends import within_the_calendar
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.forms import matches
from extractor.tables.types.values import Text, Values, python_to_text


class Fault(NamedTuple):
    """What is wrong with one cell."""

    column: str
    """The column's dotted path."""
    reason: str


RowFaults = dict[int, list[Fault]]
"""Why rows of a batch are to be rejected, by their index."""
RowOf = Callable[[int], int]
"""Gives the row in the file for an index into a batch."""
Render = Callable[[Column, RowFaults], pa.Array]
"""Gives a batch that has been observed, in a type that the column's evidence allows."""

_MIXED_CODE = r"[A-Z]*\d[\dA-Z]*"
_SHORTEST_MIXED_CODE = 6
CODE = re.compile(r"0\d+|\d{19,}|\+\d{7,}", re.ASCII)


class ColumnNode(ABC):
    """A column, or a part of a nested one."""

    def __init__(self, position: ColumnPosition) -> None:
        self.position = position

    @abstractmethod
    def observe(self, values: Values, row_of: RowOf) -> Render:
        """Learn from a batch. Seeing the same values again changes nothing."""

    @abstractmethod
    def evidence(self) -> ColumnEvidence:
        """What the values so far say. The parent adds the name."""

    def json_type(self, column: Column) -> pa.DataType:
        """What a JSON reader may decode it as, without hiding anything that the column needs."""
        return pa.string()

    def notes(self, column: Column) -> list[str]:
        """What the report should say about the column, given the type that was chosen."""
        return []

    def finish(self) -> None:  # noqa: B027
        """Called once every value has been seen."""

    def can_take_any_structure(self) -> bool:
        """Whether it is still open if the column holds records, lists or single values."""
        return False

    def parts(self) -> Sequence["ColumnNode"]:
        """The nodes directly inside this one."""
        return ()

    def loadable(self, values: pa.Array) -> pa.Array:
        """The values, with any that lie outside the calendar moved to its ends."""
        if (moved := within_the_calendar(values)) is None:
            return values
        self.position.context.outside_the_calendar.add(self.position.path)
        return moved

    def tidied(self, text: pa.Array) -> pa.Array:
        """Text as it is written: as the file spells it, unless `trim` applies."""
        if not self.position.context.trim:
            return text
        trimmed = pc.utf8_trim_whitespace(text)
        return only_filled(trimmed)


def only_filled(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def to_text(values: Values) -> Text:
    if isinstance(values, Text):
        return values
    if isinstance(values, list):
        return python_to_text(values)
    if pa.types.is_string(values.type):
        return Text(values)
    fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return Text(as_text(values), values.is_valid() if fractional else None, has_literals=True)


def first_index(array: pa.Array) -> int | None:
    """Where the first value that is not null stands."""
    if array.null_count == len(array):
        return None
    return 0 if not array.null_count or array[0].is_valid else int(pc.index(array.is_valid(), True).as_py())


def reject(rows: pa.BooleanArray, fault: Fault, faults: RowFaults) -> None:
    for index in pc.indices_nonzero(rows).to_pylist():
        if fault not in faults.setdefault(index, []):
            faults[index].append(fault)


def no_value(path: str) -> Fault:
    return Fault(path, f"{path} is declared not nullable, but has no value")


def no_key(path: str) -> Fault:
    return Fault(path, f"{path} is in the primary_key, but has no value")


def holds_codes(text: pa.Array) -> bool:
    """Whether any value is all digits and yet no number, as `01067` is."""
    digits = pc.ascii_is_decimal(text)
    if not digits.true_count:
        return False
    if matches(text.filter(digits), CODE.pattern).true_count:
        return True
    return _are_codes_of_one_length(text.drop_null(), text.filter(pc.invert(digits)))


def _are_codes_of_one_length(values: pa.Array, with_letters: pa.Array) -> bool:
    """Whether they are like `896239100` beside `31189P102`. One value with a letter may be a typing error."""
    lengths = pc.min_max(pc.binary_length(values))
    if lengths["min"] != lengths["max"] or lengths["min"].as_py() < _SHORTEST_MIXED_CODE:
        return False
    return matches(with_letters, _MIXED_CODE).false_count == 0 and len(with_letters.unique()) > 1


class TextLeaf(ColumnNode):
    def __init__(self, position: ColumnPosition, *, declared: bool = False) -> None:
        super().__init__(position)
        self._declared = declared
        self._holds: Holds = "nothing"

    def observe(self, values: Values, row_of: RowOf) -> Render:
        array = self.tidied(to_text(values).array)
        if self._holds == "nothing" and (index := first_index(array)) is not None:
            self._holds = "values"
            self.position.remember(row_of(index), array[index].as_py(), "STRING")
        if self._holds == "values" and holds_codes(array):
            self._holds = "codes"
        return lambda column, faults: array

    def evidence(self) -> ColumnEvidence:
        return ColumnEvidence(holds=self._holds, is_declared=self._declared)
