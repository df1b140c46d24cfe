"""Finds codes that look like fractions: `4010.10` and `4010.1` are two accounts, but one number."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.inference.leaves import RowOf

# Codes come from a list. A column with more different values than this holds amounts.
_MOST_CODES = 10_000
_FRACTION = re.compile(r".*[1-9].*[.,]\d+|.*[.,]\d*[1-9]\d*")


class Pair(NamedTuple):
    row: int
    value: str
    earlier: str


class Twins:
    """Watches a column of fractions for two spellings that differ only in their last zeros."""

    def __init__(self) -> None:
        self.pair: Pair | None = None
        self._seen: pa.Array | None = pa.nulls(0, pa.string())
        self._spellings: dict[str, str] = {}
        self._mark = "."

    def see(self, values: pa.Array, mark: str, row_of: RowOf) -> None:
        if self._seen is None:
            return
        if mark != self._mark:  # What seemed to be fractions so far were thousands.
            self.pair, self._spellings, self._mark = None, {}, mark
        known = len(self._seen)
        self._seen = pa.concat_arrays([self._seen, values]).unique()
        if len(self._seen) > _MOST_CODES:
            self.pair, self._seen, self._spellings = None, None, {}
            return
        for value in self._seen[known:].to_pylist():
            if value and mark in value:
                earlier = self._spellings.setdefault(value.rstrip("0"), value)
                if earlier != value and not self.pair and _FRACTION.fullmatch(value):
                    self.pair = Pair(row_of(pc.index(values, value).as_py()), value, earlier)

    def needless_zero(self) -> str | None:
        """A value such as `1.10` beside one such as `1.9`. No program prints amounts so, but versions are."""
        widths = {value: len(value) - value.rindex(self._mark) for value in self._spellings.values()}
        fewest = min(widths.values(), default=0)
        padded = (value for value, width in widths.items() if width > fewest and value.endswith("0"))
        return next(filter(_FRACTION.fullmatch, padded), None)
