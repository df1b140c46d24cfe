"""A column that its format has typed. It takes the nearest BigQuery type, or text if that would change it."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.arrays import ARROW_TYPES, as_text, widen
from extractor.tables.inference.context import Place
from extractor.tables.inference.leaves import Faults, Part, first_value, to_text
from extractor.tables.inference.numbers import FLOAT_DIGITS
from extractor.tables.inference.values import Values, kinds_of
from extractor.tables.schema import Column, ColumnType, common_type

_TESTS: dict[ColumnType, tuple[str, ...]] = {
    "BOOLEAN": ("is_boolean",),
    "INTEGER": ("is_integer",),
    "FLOAT": ("is_floating",),
    "DATE": ("is_date",),
    "TIME": ("is_time",),
    "BYTES": ("is_binary", "is_large_binary", "is_fixed_size_binary", "is_binary_view"),
}


class NativeLeaf(Part):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._column = Column("", empty=True)
        self._given_up: str | None = None

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        array = _to_arrow(values)
        if array.type == pa.null():
            return array
        kind = _nearest_type(array.type)
        example = self._column.example or first_value(as_text(array.drop_null()[:1]))
        seen = Column("", kind, long=_is_long(array, kind), example=example)
        common = kind if self._column.empty else common_type(self._column, seen)
        typed = _cast(array, common) if common else None
        if typed is None or common is None:
            self._given_up, common, typed = self._given_up or str(array.type), "STRING", to_text(values).array
        self._column = replace(seen, type=common, long=self._column.long or seen.long, empty=example is None)
        return typed

    def column(self) -> Column:
        return self._column

    def notes(self) -> list[str]:
        note = (
            f"{self.place.path} is text, as no BigQuery type holds all its {self._given_up} values exactly."
        )
        return [note] if self._given_up else []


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
        return "NUMERIC" if kind.scale <= 9 else "BIGNUMERIC"
    found = (name for name, tests in _TESTS.items() if any(getattr(pa.types, test)(kind) for test in tests))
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


def _is_long(array: pa.Array, kind: ColumnType) -> bool:
    if kind not in ("INTEGER", "NUMERIC"):
        return False
    return bool(_largest(array) >= 10 ** (FLOAT_DIGITS - getattr(array.type, "scale", 0)))


def _fits(decimals: pa.Array, kind: pa.DataType) -> bool:
    """Arrow's own check misses some overflows."""
    return not pa.types.is_decimal(kind) or _largest(decimals) < 10 ** (kind.precision - kind.scale)


def _largest(array: pa.Array) -> int:
    return max(abs(int(end or 0)) for end in pc.min_max(array).as_py().values())
