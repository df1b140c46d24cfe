"""Settles whether stamps such as `03-02-2026` put the day or the month first. This module needs no pyarrow.

The files of one series, in folders that differ only by a date, are taken to write their stamps alike.
"""

from collections import Counter, defaultdict
from typing import Literal, get_args

from extractor.tables.datasets.series import Stamp, undated

Order = Literal["day_first", "month_first", "year_first"]
ORDERS: tuple[Order, ...] = get_args(Order)

_Feed = tuple[str, str]
"""A folder's name without its date, and a series."""


class StampOrders:
    """The stamps of one dataset's files, and the orders in which those can be read."""

    def __init__(self) -> None:
        self._stamps: dict[_Feed, Counter[Stamp]] = defaultdict(Counter)
        self._ruled_out: dict[_Feed, Counter[Order]] = defaultdict(Counter)

    def add(self, folder: str, series: str, stamp: Stamp | None, count: int = 1) -> None:
        """Take note of a stamp. A negative count takes that back."""
        if stamp and _depends_on_order(stamp):
            feed = undated(folder), series
            self._stamps[feed][stamp] += count
            for order in ORDERS:
                if not getattr(stamp, order):
                    self._ruled_out[feed][order] += count

    def is_open(self, folder: str, series: str) -> bool:
        """Whether some stamp of this series can still be read in several ways."""
        feed = undated(folder), series
        return feed in self._stamps and len(self._possible(feed)) > 1

    def spelled(
        self, folder: str, series: str, stamp: Stamp | None, order: Order | None = None
    ) -> str | None:
        """Return the stamp in a spelling by which later ones sort last.

        It is read in the one order that suits its series. If several do, it is read in `order` or, without
        that, in the order that puts the stamps of the series closest together.
        """
        if stamp is None:
            return None
        if len(stamp.spellings) == 1:
            return stamp.text
        feed = undated(folder), series
        possible = self._possible(feed)
        if len(possible) == 1:
            order = possible[0]
        elif order is None or order not in possible:
            order = min(possible, key=lambda each: self._months_spanned(feed, each))
        return getattr(stamp, order) or min(stamp.spellings)

    def _possible(self, feed: _Feed) -> list[Order]:
        """The orders that suit every stamp. If the stamps contradict each other, they settle nothing."""
        return [order for order in ORDERS if not self._ruled_out[feed][order]] or [*ORDERS]

    def _months_spanned(self, feed: _Feed, order: Order) -> int:
        """Over how many months the stamps lie, if they are read in this order."""
        return len({(getattr(stamp, order) or "")[: len("2026-01")] for stamp in +self._stamps[feed]})


def _depends_on_order(stamp: Stamp) -> bool:
    return not stamp.day_first == stamp.month_first == stamp.year_first
