"""Reads the amounts of a wide table several columns at a time.

A batch of 200 columns has few rows, and each call into Arrow then costs as much as the work that it does.
So columns that start with equally many decimals are joined end to end, and read as one. If any of their
values is written otherwise, nothing is lost: each column is then read by itself, as in any other table.
"""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from extractor.tables.types.fixed_point import decimals_of, read_fixed_point
from extractor.tables.types.numbers import DECIMAL, FLOAT_DIGITS
from extractor.tables.types.values import Text, Values

_VALUES_AT_ONCE = 100_000
"""Many more would not stay in the processor's cache."""


def with_amounts_read(columns: Sequence[Values], rows: int) -> Sequence[Values]:
    """A batch's columns. Those that could be read together come back as `Text` that has its `amounts`."""
    if rows * len(columns) < _VALUES_AT_ONCE:
        return columns
    result = list(columns)
    for group in _groups(columns, size=_VALUES_AT_ONCE // rows):
        joined = pa.concat_arrays([columns[index] for index in group])
        amounts = read_fixed_point(joined, DECIMAL, most_digits=FLOAT_DIGITS)
        if amounts is not None:
            for position, index in enumerate(group):
                result[index] = Text(columns[index], amounts=amounts.slice(position * rows, rows))
    return result


def _groups(columns: Sequence[Values], size: int) -> list[list[int]]:
    """The indices of text columns whose first values have equally many decimals, up to `size` in a group."""
    if size < 2:
        return []
    by_decimals: defaultdict[int, list[int]] = defaultdict(list)
    for index, column in enumerate(columns):
        if isinstance(column, pa.StringArray) and (decimals := decimals_of(column)):
            by_decimals[decimals].append(index)
    groups = [
        alike[start : start + size] for alike in by_decimals.values() for start in range(0, len(alike), size)
    ]
    return [group for group in groups if len(group) > 1]
