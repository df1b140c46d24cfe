"""A column that its format has typed. It takes the nearest BigQuery type, or text if that would change it."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.evidence import ColumnEvidence, Holds, Interpretation
from extractor.tables.schema import Column, ColumnType, widenings
from extractor.tables.types.arrays import ARROW_TYPES, as_text, widen
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.leaves import (
    ColumnNode,
    Render,
    RowFaults,
    RowOf,
    first_index,
    holds_codes,
    to_text,
)
from extractor.tables.types.numbers import DECIMAL, floats_hold, largest
from extractor.tables.types.values import Values, kinds_of

_TESTS: dict[ColumnType, tuple[Callable[[pa.DataType], bool], ...]] = {
    "BOOLEAN": (pa.types.is_boolean,),
    "INTEGER": (pa.types.is_integer,),
    "FLOAT": (pa.types.is_floating,),
    "DATE": (pa.types.is_date,),
    "TIME": (pa.types.is_time,),
    "BYTES": (
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_fixed_size_binary,
        pa.types.is_binary_view,
    ),
}


class NativeLeaf(ColumnNode):
    def __init__(self, position: ColumnPosition) -> None:
        super().__init__(position)
        self._interpretation: Interpretation | None = None
        self._holds: Holds = "nothing"
        self._inexact_type: str | None = None
        """The Arrow type of values that have made the column text."""

    def observe(self, values: Values, row_of: RowOf) -> Render:
        array = self.loadable(_to_arrow(values))
        if array.type == pa.null():
            return lambda column, faults: array
        seen = Interpretation(_nearest_type(array.type), long=not floats_hold(array))
        earlier = None if self._holds == "nothing" else self._interpretation
        interpretation = _holding_both(earlier, seen) if earlier else seen
        typed = _cast(array, interpretation.type) if interpretation else None
        if interpretation is None or typed is None:
            self._inexact_type = self._inexact_type or str(array.type)
            interpretation, typed = Interpretation("STRING"), to_text(values).array
        is_a_new_type = earlier is None or earlier.type != interpretation.type
        if is_a_new_type and (index := first_index(array)) is not None:
            self._holds = "values"
            self.position.remember(row_of(index), as_text(typed[index : index + 1])[0], interpretation.type)
        if self._holds == "values" and seen.type == "STRING" and holds_codes(typed):
            self._holds = "codes"
        self._interpretation = interpretation
        return partial(_render, typed)

    def evidence(self) -> ColumnEvidence:
        if self._interpretation is None or self._interpretation.type == "STRING":
            return ColumnEvidence(holds=self._holds)
        return ColumnEvidence(holds=self._holds, interpretations=(self._interpretation,))

    def notes(self, column: Column) -> list[str]:
        if not self._inexact_type:
            return []
        path = self.position.path
        return [f"{path} is text, as no BigQuery type holds all its {self._inexact_type} values exactly."]


def _render(typed: pa.Array, column: Column, faults: RowFaults) -> pa.Array:
    return pa.nulls(len(typed)) if column.empty else widen(typed, ARROW_TYPES[column.type])


def _holding_both(one: Interpretation, other: Interpretation) -> Interpretation | None:
    """The narrowest type that holds the values of both, if there is one."""
    allowed = widenings(other.type, long=other.long)
    kind = next((kind for kind in widenings(one.type, long=one.long) if kind in allowed), None)
    return Interpretation(kind, long=one.long or other.long) if kind else None


def _to_arrow(values: Values) -> pa.Array:
    if isinstance(values, list) and len(kinds_of(values)) <= 1:
        try:
            values = pa.array(values)
        except (pa.ArrowException, OverflowError):
            return to_text(values).array
    if isinstance(values, pa.ExtensionArray):  # A UUID, for one.
        return to_text(values.to_pylist()).array
    return values if isinstance(values, pa.Array) else to_text(values).array


def _nearest_type(kind: pa.DataType) -> ColumnType:
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP" if kind.tz else "DATETIME"
    if pa.types.is_decimal(kind):
        return "NUMERIC" if kind.scale <= DECIMAL.scale else "BIGNUMERIC"
    found = (name for name, tests in _TESTS.items() if any(test(kind) for test in tests))
    return next(found, "STRING")


def _cast(array: pa.Array, kind: ColumnType) -> pa.Array | None:
    try:
        if pa.types.is_duration(array.type):
            return pc.binary_join_element_wise(array.cast(pa.int64()).cast(pa.string()), array.type.unit, " ")
        if pa.types.is_decimal(array.type) and not _fits(array, ARROW_TYPES[kind]):
            return None
        return widen(array, ARROW_TYPES[kind])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _fits(decimals: pa.Array, kind: pa.DataType) -> bool:
    """Whether the type has enough whole digits for the values. Arrow's own check misses some overflows."""
    return not pa.types.is_decimal(kind) or largest(decimals) < 10 ** (kind.precision - kind.scale)
