"""What readers hand over as a column: an Arrow array or Python values, and how either becomes text."""

import base64
import datetime
import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from extractor.tables import limits
from extractor.tables.failures import ParseError


class Number(str):
    """A number with a fraction or an exponent, exactly as its file spells it."""

    __slots__ = ()


@dataclass(frozen=True)
class Text:
    """A column as text, with what its format knew about it."""

    array: pa.Array
    fractions: pa.BooleanArray | None = None
    """Which values were stored as numbers with a fraction: their `.` is a decimal point. None for none."""
    has_literals: bool = False
    """Some values were stored as numbers or booleans."""
    amounts: pa.Array | None = None
    """The values as decimals, if they have been read already, are all like `-12.50`, and fit a float."""

    def __len__(self) -> int:
        return len(self.array)

    def take(self, indices: pa.Array) -> "Text":
        return Text(
            self.array.take(indices), self.fractions and self.fractions.take(indices), self.has_literals
        )


Values = pa.Array | Text | list[Any]

_NONE = type(None)
_FRACTIONS = {Number, float, Decimal}


def kinds_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {_NONE}


def python_to_text(values: list[Any]) -> Text:
    kinds = kinds_of(values)
    try:
        array = _as_strings(values, kinds)
    except UnicodeEncodeError:
        raise ParseError(
            "invalid_text",
            "A value holds half of a \\u surrogate pair, which is no text. Export the file again.",
        ) from None
    except RecursionError:
        raise limits.too_deep() from None
    fractions = pa.array([type(value) in _FRACTIONS for value in values]) if kinds & _FRACTIONS else None
    return Text(array, fractions, bool(kinds - {str}))


def _as_strings(values: list[Any], kinds: set[type]) -> pa.Array:
    if kinds <= {str, Number}:
        return pa.array(values, pa.string())
    if kinds in ({int}, {bool}, {datetime.date}):
        try:
            return pa.array(values).cast(pa.string())
        except OverflowError:
            pass
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def spell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list | tuple | bool):
        return as_json(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def as_json(value: object) -> str:
    """Unlike `json.dumps`, this leaves numbers as they were spelled."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(str(key))}:{as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, Number | Decimal):
        return spell(value)
    return json.dumps(value, ensure_ascii=False, default=spell)
