"""Turns Avro records into columns.

fastavro makes a Python object of every date and decimal, which takes as long as all the rest. So a plain
field is decoded without its logical type, as the number that is stored, and Arrow types the whole column.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.types.values import Values

_Convert = Callable[[pa.Array], pa.Array]

_STORED = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float64(),
    "double": pa.float64(),
    "string": pa.string(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "enum": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}
_DECIMAL_DIGITS = 38
_DECIMAL_BYTES = 16


class Columns:
    """Makes columns of the records of one schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        fields = schema["fields"]
        kinds = [_plain_type(field["type"]) for field in fields]
        self.names: list[str] = [field["name"] for field in fields]
        # A field that is not plain may refer to a fixed type by name, and needs that type as it is.
        self._converters = [_converter(kind, may_change_named=all(kinds)) if kind else None for kind in kinds]
        plain = {
            name: _STORED[kind["type"]]
            for name, kind, converter in zip(self.names, kinds, self._converters, strict=True)
            if kind and converter
        }
        self._stored = pa.struct(plain)
        bare = [
            field | {"type": _without_logical_type(field["type"])} if field["name"] in plain else field
            for field in fields
        ]
        self.schema = schema | {"fields": bare}
        """What the records are to be decoded with."""

    def of(self, records: list[dict[str, Any]]) -> list[Values]:
        stored = pa.array(records, self._stored)
        return [
            convert(stored.field(name)) if convert else [record[name] for record in records]
            for name, convert in zip(self.names, self._converters, strict=True)
        ]


def _plain_type(kind: Any) -> dict[str, Any] | None:
    """The type of a field that holds single values of one type, and perhaps nulls."""
    options = [option for option in (kind if isinstance(kind, list) else [kind]) if option != "null"]
    if len(options) != 1:
        return None
    only = options[0] if isinstance(options[0], dict) else {"type": options[0]}
    return only if isinstance(only["type"], str) and only["type"] in _STORED else None


def _converter(kind: dict[str, Any], *, may_change_named: bool) -> _Convert | None:
    """What turns a column of stored values into its logical type. None if fastavro has to do that."""
    stored, logical = kind["type"], kind.get("logicalType")
    if logical is None:
        return lambda values: values
    if (stored, logical) in _LOGICAL:
        return lambda values: values.cast(_LOGICAL[stored, logical])
    is_decimal = logical == "decimal" and (stored == "bytes" or (stored == "fixed" and may_change_named))
    if is_decimal and 0 <= kind.get("scale", 0) <= kind.get("precision", -1) <= _DECIMAL_DIGITS:
        return partial(_decimals, scale=kind.get("scale", 0))
    return None


def _decimals(values: pa.Array, scale: int) -> pa.Array:
    """Avro stores the digits as a big-endian integer of any length, and Arrow as 16 little-endian bytes."""
    is_negative = pc.greater_equal(values, b"\x80")
    padding = pc.if_else(is_negative, b"\xff" * _DECIMAL_BYTES, b"\0" * _DECIMAL_BYTES)
    padded = pc.binary_join_element_wise(pc.binary_reverse(values), padding, b"")
    exact = pc.binary_slice(padded, 0, _DECIMAL_BYTES)
    return exact.cast(pa.binary(_DECIMAL_BYTES)).view(pa.decimal128(_DECIMAL_DIGITS, scale))


def _without_logical_type(kind: Any) -> Any:
    if isinstance(kind, list):
        return list(map(_without_logical_type, kind))
    if not isinstance(kind, dict):
        return kind
    if "name" not in kind:
        return kind["type"]
    return {key: value for key, value in kind.items() if key != "logicalType"}
