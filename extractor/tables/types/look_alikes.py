"""Finds codes that look like fractions: `4010.10` and `4010.1` are two accounts, but one number."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.types.forms import extremes, matches
from extractor.tables.types.leaves import RowOf

# Codes come from a list. A column with more different values than this holds amounts.
_MOST_CODES = 10_000
_MOST_KEPT_WITH_REPEATS = 12_000
_FIRST_VALUES = 100
_NOTHING = pa.nulls(0, pa.string())
_CENTS = re.compile(r"\d{0,2}")
_FRACTION = re.compile(r"(?=[^1-9]*[1-9]).*[.,]\d+")
_ACCOUNT_DIGITS = 4
_PADDING = "000000"
"""A fraction that ends so was filled up by a program, as the rate `1.00000000` is. No code does."""


class Pair(NamedTuple):
    """A value with its row, and another spelling of the same number."""

    row: int
    value: str
    earlier: str


class LookAlikes:
    """Watches a column of fractions for two spellings that differ only in their last zeros."""

    def __init__(self) -> None:
        self.pair: Pair | None = None
        self.last_zero: Pair | None = None
        """The first fraction that ends in a zero, and how another file might write it."""
        self._seen: pa.Array | None = _NOTHING
        """The values so far. None once there are too many for a list of codes."""
        self._compared = 0
        """How many of them are in `_spellings`."""
        self._spellings: dict[str, str] = {}
        """The first spelling of each fraction, by its text without last zeros."""
        self._mark = "."

    def see(self, values: pa.Array, mark: str, row_of: RowOf) -> None:
        """Take a batch. Values with equally many decimals cannot look alike, so those are only put aside."""
        if mark != self._mark:  # What seemed fractions may have been thousands.
            self._start_again(mark)
        for some in (values[:_FIRST_VALUES], values):
            if self.last_zero is None:
                self._find_last_zero(some, row_of)
        if self._seen is None:
            return
        self._seen = pa.concat_arrays([self._seen, values])
        if len(self._seen) <= _MOST_KEPT_WITH_REPEATS and not _vary_in_decimals(self._seen, mark):
            return
        self._seen = self._seen.unique()
        if len(self._seen) > _MOST_CODES:
            self.give_up()
        elif _vary_in_decimals(self._seen, mark):
            self._compare(self._seen[self._compared :].to_pylist(), values, row_of)

    def give_up(self) -> None:
        """Stop looking, as the column has shown that it holds amounts."""
        self.pair, self._spellings, self._seen = None, {}, None

    def _start_again(self, mark: str) -> None:
        self.pair = self.last_zero = None
        self._spellings, self._compared, self._mark = {}, 0, mark

    def _find_last_zero(self, values: pa.Array, row_of: RowOf) -> None:
        with_zero = pc.and_(pc.ends_with(values, "0"), pc.match_substring(values, self._mark))
        if with_zero.true_count:
            index = pc.index(with_zero, True).as_py()
            value = values[index].as_py()
            self.last_zero = Pair(row_of(index), value, value.rstrip("0").removesuffix(self._mark))

    def are_accounts(self, *, is_in_a_key: bool) -> bool:
        """Whether a last zero tells codes apart, though the twin without it may only be in another file.

        Accounts such as `4010.10` all have one length, of four digits or more. A program writes amounts
        with equally many decimals or with no last zeros, so those are spared, unless they are in a key.
        """
        if self.last_zero is None or self._seen is None:
            return False
        whole_digits = self.last_zero.value.index(self._mark)
        account = rf"\d{{{whole_digits}}}(?:[{self._mark}]\d+)?"
        if whole_digits < _ACCOUNT_DIGITS or matches(self._seen, account).false_count:
            return False
        fractions = self._seen.filter(pc.match_substring(self._seen, self._mark))
        return is_in_a_key or _vary_in_decimals(fractions, self._mark)

    def _compare(self, new: list[str | None], values: pa.Array, row_of: RowOf) -> None:
        self._compared += len(new)
        for value in new:
            if value and self._mark in value:
                earlier = self._spellings.setdefault(value.rstrip("0"), value)
                if earlier != value and not self.pair and _FRACTION.fullmatch(value):
                    self.pair = Pair(row_of(max(0, pc.index(values, value).as_py())), value, earlier)

    def are_codes(self) -> bool:
        """Whether there are look-alikes, in a column that does not show itself to hold amounts.

        Accounts and tariff codes have one length before the mark. Sections and versions count after it, so
        that `2.10` or `2.50` follows `2.9` or `2.49`, and none is `2.05`. Amounts do neither.
        """
        if not self.pair or self._seen is None:
            return False
        values = {value.strip() for value in self._seen.drop_null().to_pylist()}
        parts = {(whole, decimals) for whole, _, decimals in (each.partition(self._mark) for each in values)}
        if any(whole.startswith("-") or decimals.endswith(_PADDING) for whole, decimals in parts):
            return False
        have_one_length = len({len(whole) for whole, _ in parts}) == 1
        could_be_cents = all(_CENTS.fullmatch(decimals) for _, decimals in parts)
        if have_one_length or not could_be_cents:
            return True
        look_alikes = [
            (whole, each) for whole, each in parts if each[1:] == "0" and (whole, each[0]) in parts
        ]
        may_count = any(each == "10" or (whole, str(int(each) - 1)) in parts for whole, each in look_alikes)
        return may_count and not any(len(each) == 2 and each[0] == "0" for _, each in parts)

    def needless_zero(self) -> str | None:
        """A value such as `1.10` beside one such as `1.9`. No program prints amounts so, but versions are."""
        if self.pair:
            return max(self.pair.value, self.pair.earlier, key=len)
        widths = {value: len(value) - value.rindex(self._mark) for value in self._spellings.values()}
        fewest = min(widths.values(), default=0)
        padded = (value for value, width in widths.items() if width > fewest and value.endswith("0"))
        return next(filter(_FRACTION.fullmatch, padded), None)


def _vary_in_decimals(values: pa.Array, mark: str) -> bool:
    fewest, most = extremes(pc.subtract(pc.binary_length(values), pc.find_substring(values, mark)))
    return bool(fewest != most)
