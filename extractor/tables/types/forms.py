"""A form is one way of writing values of one type, such as `1.234,5` or `31/01/2026`.

It has a pattern that says which text it takes, and a function that converts that text. Arrow's casts alone
would take too much: they read the code `007` as 7.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.datasets.borrowing import sense_of
from extractor.tables.schema import ColumnType

LARGE_BATCH = 2000
"""From this many values on, the quicker ways of reading are worth what they cost to set up."""


@dataclass(frozen=True, eq=False)
class Form:
    type: ColumnType
    format: str | None
    pattern: str
    """Understood by both `re` and Arrow's RE2."""
    convert: Callable[[pa.Array], pa.Array]
    """Takes text that matches the pattern. Gives null for the likes of 30 February, and never raises."""
    includes: tuple["Form", ...] = ()
    """Narrower forms: whatever they read, this one reads as the same value."""
    start: str = ""
    """A short pattern for how a value begins. It spares compiling the long one, and names no digit."""
    surely_matches: Callable[[pa.Array], bool] = lambda text: False
    """A quicker test than the pattern for the usual case. It may leave faults for `convert` to find."""
    shortcut: Callable[[pa.Array], pa.Array | None] | None = None
    """Checks and converts a large batch of the usual kind in one go, and gives None for any other."""
    unit: Literal["money", "percent"] | None = None
    """Set for the forms of amounts, whose marks are stripped."""
    has_short_year: bool = False
    """It reads a year of two digits that no rule has announced."""

    @cached_property
    def sense(self) -> str | None:
        """The decimal mark, or the order of day and month, if the form has one."""
        return sense_of(self.format)

    @cached_property
    def might_start(self) -> Callable[[str], object]:
        return re.compile(self.start).match

    @cached_property
    def _fullmatch(self) -> Callable[[str], object]:
        return re.compile(self.pattern, re.ASCII).fullmatch

    def might_read(self, value: str) -> bool:
        """Whether the value matches the pattern. It may still be no value, as 30 February is not."""
        return bool(self.might_start(value) and self._fullmatch(value))

    def read(self, text: pa.Array) -> pa.Array | None:
        """The values in this form's type. None unless every one fits."""
        if self.shortcut and len(text) >= LARGE_BATCH and (values := self.shortcut(text)) is not None:
            return values
        if not self.surely_matches(text) and self._matches(text).false_count:
            return None
        values = self.convert(text)
        return values if values.null_count == text.null_count else None

    def read_each(self, text: pa.Array) -> pa.Array:
        """The values in this form's type, with null for each that does not fit."""
        return self.convert(only(text, self._matches(text)))

    def but_not(self, pattern: str) -> "Form":
        """This form, without the values that match a pattern. None that an included form reads may match."""
        return replace(self, convert=lambda text: self.convert(unless(text, pattern)))

    def _matches(self, text: pa.Array) -> pa.BooleanArray:
        return matches(text, self.pattern)


def matches(text: pa.Array, pattern: str) -> pa.BooleanArray:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def only(values: pa.Array, wanted: pa.BooleanArray) -> pa.Array:
    """The wanted values, with null in place of the others."""
    return pc.if_else(wanted, values, None) if wanted.false_count else values


def unless(text: pa.Array, pattern: str) -> pa.Array:
    """The text, with null in place of each value that matches the pattern."""
    return only(text, pc.invert(matches(text, pattern)))


def cast_each(text: pa.Array, kind: pa.DataType, castable: str) -> pa.Array:
    """Cast the text, with null for each value that cannot be cast.

    Arrow's cast fails as a whole, and does not say where. So `castable` matches the values that it takes.
    """
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return only(text, matches(text, castable)).cast(kind)


def extremes(values: pa.Array) -> tuple[Any, Any]:
    """The least and the greatest value, or None for both."""
    found = pc.min_max(values)
    return found[0].as_py(), found[1].as_py()


def longest(text: pa.Array) -> int:
    return pc.max(pc.binary_length(text)).as_py() or 0


def lengths(text: pa.Array) -> set[int]:
    """The lengths of the shortest and the longest value, in bytes."""
    return {end for end in extremes(pc.binary_length(text)) if end is not None}


def by_distinct_value(convert: Callable[[pa.Array], pa.Array]) -> Callable[[pa.Array], pa.Array]:
    """Make a conversion take each value once, however often it occurs."""

    def convert_distinct(text: pa.Array) -> pa.Array:
        encoded = text.dictionary_encode()
        return convert(encoded.dictionary).take(encoded.indices)

    return convert_distinct


BOOLEAN = Form(
    "BOOLEAN",
    None,
    "(?i:true|false)",
    lambda text: text.cast(pa.bool_()),
    start="[TtFf]",
)
DECLARED_BOOLEAN = Form(
    "BOOLEAN", None, "(?i:true|false|yes|no|[tfyn01])", lambda text: matches(text, "(?i:[ty1].*)")
)
