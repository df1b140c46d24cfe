"""Running sums of a table's columns, and how closely a row's figures restate the sums of some rows."""

import re
from collections.abc import Callable, Sequence
from operator import add, sub
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DecimalMark
from extractor.tables.readers.cells import figures_of
from extractor.tables.readers.rows import Profile, TextRow

# Reading numbers twice would slow a large table that has no totals. A few columns are evidence enough.
_COLUMNS_OF_A_LARGE_TABLE = 3
_MOST_COLUMNS = 40


class Lane(NamedTuple):
    """A column, read with one decimal mark. A column of `1.234` alone has a lane for each mark."""

    column: int
    mark: DecimalMark


Figures = list[float]
"""One for each lane."""


class Sums(NamedTuple):
    """Of all rows above some place in the table."""

    rows: int
    figures: Figures
    counts: list[int]
    """How many figures each lane has had, other than 0."""

    @classmethod
    def of_row(cls, figures: Figures) -> "Sums":
        return cls(1, figures, [figure != 0 for figure in figures])

    def __sub__(self, other: "Sums") -> "Sums":
        return self._combined(other, sub)

    def plus(self, other: "Sums") -> "Sums":
        return self._combined(other, add)

    def _combined(self, other: "Sums", how: Callable[[Any, Any], Any]) -> "Sums":
        figures, counts = map(how, self.figures, other.figures), map(how, self.counts, other.counts)
        return Sums(how(self.rows, other.rows), list(figures), list(counts))


class Match(NamedTuple):
    """How a row's figures compare with the sums of a run of rows."""

    digits: int
    """In the figures that agree. The more there are, the less likely is chance."""
    share: float
    """Of the figures that agree. The others may be averages and rates."""
    rows: int
    addends: int = 0
    """How many of the run's figures went into those that agree. With one, the row merely repeats it."""


def lanes_of(profile: Profile, *, are_few: bool) -> list[Lane]:
    """For the columns of numbers. If they are to be few, amounts with a fraction come first."""
    texts = {
        index: [row.cell(index) for row in profile.rows]
        for index, kind in reversed(profile.typed.items())
        if index in profile.figures
    }
    ranked = sorted(
        texts, key=lambda index: (profile.typed[index] != "number", "".join(texts[index]).isdigit())
    )
    wanted = ranked[: _COLUMNS_OF_A_LARGE_TABLE if are_few else _MOST_COLUMNS]
    return [Lane(index, mark) for index in wanted for mark in _marks(texts[index], are_few)]


def _marks(cells: list[str], are_few: bool) -> list[DecimalMark]:
    """The decimal marks under which most cells are numbers. Whole numbers may have a total of `1.234`."""
    if are_few and not re.search("[.,]", "".join(cells)):
        return ["."]
    marks: list[DecimalMark] = [".", ","]
    unread = {mark: figures_of(pa.array(cells), mark).null_count for mark in marks}
    return [mark for mark in marks if unread[mark] == min(unread.values())]


class RunningSums:
    def __init__(self, lanes: list[Lane]) -> None:
        self.lanes = lanes
        self.zero = self.total = Sums(0, [0.0] * len(lanes), [0] * len(lanes))

    def add(self, columns: Sequence[pa.Array], positions: Sequence[int]) -> list[Sums]:
        """Add a block. Gives the sums of all rows above each of these positions in it."""
        before, size = self.total, len(columns[0])
        arrays = [figures_of(columns[lane.column], lane.mark) for lane in self.lanes]
        filled = [pc.not_equal(array, 0.0) for array in arrays]
        sums = [pc.sum(array).as_py() or 0.0 for array in arrays]
        self.total = before.plus(Sums(size, sums, [each.true_count for each in filled]))
        if not positions:
            return []
        indices = pa.array(positions, pa.int64())
        figures = [_sums_above(array, indices) for array in arrays]
        counts = [_sums_above(each.cast(pa.int64()), indices) for each in filled]
        return [
            before.plus(Sums(position, [lane[at] for lane in figures], [lane[at] for lane in counts]))
            for at, position in enumerate(positions)
        ]

    def figures(self, rows: Sequence[TextRow]) -> list[Figures]:
        """Of each row. A cell that holds none counts as 0."""
        arrays = (
            figures_of(pa.array([row.cell(lane.column) or None for row in rows], pa.string()), lane.mark)
            for lane in self.lanes
        )
        lanes = [array.fill_null(0.0).to_pylist() for array in arrays]
        return [figures for _, *figures in zip(rows, *lanes, strict=True)]

    def match(self, row: TextRow, figures: Figures, run: Sums, *, may_round: bool) -> Match:
        """Compare a row with the sums of a run. Rows that are shown rounded may miss their total a little."""
        digits: dict[int, int] = {}
        for (column, mark), figure, total in zip(self.lanes, figures, run.figures, strict=True):
            if figure:
                miss = abs(figure - total)
                agreeing = (
                    _agreeing_digits(row.cell(column), mark, miss, run.rows * may_round)
                    if miss <= abs(figure) / 1000
                    else 0
                )
                digits[column] = max(digits.get(column, 0), agreeing)
        share = sum(map(bool, digits.values())) / len(digits) if digits else 0
        addends = {lane.column: count for lane, count in zip(self.lanes, run.counts, strict=True) if count}
        agreeing_addends = sum(count for column, count in addends.items() if digits.get(column))
        return Match(sum(digits.values()), share, run.rows, agreeing_addends)


def _sums_above(values: pa.Array, positions: pa.Array) -> list[Any]:
    padded = pa.concat_arrays([pa.array([0], values.type), values.fill_null(0)])
    return list(pc.cumulative_sum(padded).take(positions).to_pylist())


def _agreeing_digits(text: str, mark: DecimalMark, miss: float, rows: int) -> int:
    digits = len(re.sub(r"\D", "", text).lstrip("0"))
    decimals = len(re.sub(r"\D", "", text.partition(mark)[2]))
    unit = 10.0 ** -min(decimals, max(12 - digits + decimals, 0))  # A float's last digits are noise.
    return digits if miss < unit / 2 else 3 if miss <= unit * rows / 2 else 0
