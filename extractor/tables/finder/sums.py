"""Sums of a table's columns, and how closely a row's figures agree with them."""

import re
from collections.abc import Sequence
from operator import add, sub
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DecimalMark
from extractor.tables.cell_kinds import figures_of
from extractor.tables.text_rows import MANY, DataProfile, TextRow

NEAR = 0.001
"""Figures that differ by this share or less are near one another."""

_FLOAT_NOISE = 1e-11
_DIGITS_OF_A_NEAR_MISS = 2
"""A figure that only comes near its sum is as good evidence as this many digits that agree."""
# Reading numbers twice would slow a large table that has no totals. A few columns are evidence enough.
_COLUMNS_OF_A_LARGE_TABLE = 3
_MOST_COLUMNS = 40


class SummedColumn(NamedTuple):
    """A column, read with one decimal mark. A column that has only the like of `1.234` is read with each."""

    column: int
    mark: DecimalMark


class Sums(NamedTuple):
    """The sums of some rows. Each list has an entry for each `SummedColumn`."""

    rows: int
    figures: list[float]
    addends: list[int]
    """How many figures other than 0 went into each sum."""

    def plus(self, other: "Sums") -> "Sums":
        figures = list(map(add, self.figures, other.figures))
        addends = list(map(add, self.addends, other.addends))
        return Sums(self.rows + other.rows, figures, addends)

    def minus(self, other: "Sums") -> "Sums":
        figures = list(map(sub, self.figures, other.figures))
        addends = list(map(sub, self.addends, other.addends))
        return Sums(self.rows - other.rows, figures, addends)

    def negated(self) -> "Sums":
        """The same rows, to be subtracted in a sum."""
        return self._replace(figures=[-figure for figure in self.figures])


class Agreement(NamedTuple):
    """How a row's figures compare with some sums."""

    share: float
    """The share of its figures that agree. The others may be averages and rates."""
    digits: list[str]
    """The digits of each figure that agrees with a sum of several, and so does not merely repeat one."""

    @property
    def is_in_most_figures(self) -> bool:
        return self.share > 1 / 2


class Adder:
    """Reads and sums the figures of one table."""

    def __init__(self, profile: DataProfile, *, is_large: bool) -> None:
        """Choose the columns to sum: only a few in a large table."""
        columns = sorted(DataProfile(profile.rows, MANY).figures, reverse=True)
        cells = {column: [row.cell(column) for row in profile.rows] for column in columns}
        # Numbers with a fraction come first, since they are the least likely to add up by chance.
        columns.sort(key=lambda at: (profile.typed.get(at) != "number", "".join(cells[at]).isdigit()))
        most = _COLUMNS_OF_A_LARGE_TABLE if is_large else _MOST_COLUMNS
        self.columns = [
            SummedColumn(column, mark)
            for column in columns[:most]
            for mark in _decimal_marks(cells[column], is_large=is_large)
        ]
        self.zero = Sums(0, [0.0] * len(self.columns), [0] * len(self.columns))

    def of_block(self, columns: Sequence[pa.Array]) -> list[pa.Array]:
        """The figures of a block, for each summed column. A cell that holds none counts as 0."""
        return [figures_of(columns[column], mark).fill_null(0.0) for column, mark in self.columns]

    def of_rows(self, rows: Sequence[TextRow]) -> list[Sums]:
        """The figures of each of these rows."""
        by_column = []
        for column, mark in self.columns:
            cells = pa.array([row.cell(column) or None for row in rows], pa.string())
            by_column.append(figures_of(cells, mark).fill_null(0.0).to_pylist())
        by_row = ([figures[index] for figures in by_column] for index in range(len(rows)))
        return [Sums(1, figures, [int(figure != 0) for figure in figures]) for figures in by_row]

    def agreement(self, row: TextRow, figures: Sequence[float], sums: Sums, *, may_round: bool) -> Agreement:
        """Compare a row's figures with the sums.

        Rows that are shown rounded miss their total a little. That counts if most figures come as near.
        """
        compared: set[int] = set()
        exact: dict[int, str] = {}
        near: dict[int, str] = {}
        for (column, mark), figure, total, addends in zip(
            self.columns, figures, sums.figures, sums.addends, strict=True
        ):
            if not figure:
                continue
            compared.add(column)
            miss = abs(figure - total)
            if miss > abs(figure) * NEAR:
                continue
            digits = _digits(row.cell(column)).lstrip("0") if addends > 1 else ""
            decimals = len(_digits(row.cell(column).partition(mark)[2]))
            half_of_the_last_digit = 10.0**-decimals / 2
            if miss < max(half_of_the_last_digit, abs(figure) * _FLOAT_NOISE):
                exact[column] = digits
            elif may_round and digits:
                near[column] = digits[:_DIGITS_OF_A_NEAR_MISS]
        agreeing = near | exact
        if len(agreeing) <= len(compared) / 2:
            agreeing = exact
        return Agreement(len(agreeing) / max(len(compared), 1), [each for each in agreeing.values() if each])


def sums_above(columns: Sequence[pa.Array], positions: Sequence[int]) -> list[Sums]:
    """The sums of a block's rows above each of these positions. `columns` are from `Adder.of_block`."""
    figures = [_running_sums(column, positions) for column in columns]
    addends = [_running_sums(pc.not_equal(column, 0.0), positions) for column in columns]
    return [
        Sums(position, [each[index] for each in figures], [int(each[index]) for each in addends])
        for index, position in enumerate(positions)
    ]


def _running_sums(values: pa.Array, positions: Sequence[int]) -> list[float]:
    """The sum of the values before each of these positions."""
    if len(positions) == 1:
        return [pc.sum(values[: positions[0]], min_count=0).as_py()]
    padded = pa.concat_arrays([pa.array([0.0]), values.cast(pa.float64())])
    return list(pc.cumulative_sum(padded).take(pa.array(positions, pa.int64())).to_pylist())


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _decimal_marks(cells: list[str], *, is_large: bool) -> list[DecimalMark]:
    """The decimal marks under which most cells are numbers. Whole numbers may have a total of `1.234`."""
    if is_large and not re.search("[.,]", "".join(cells)):
        return ["."]
    marks: list[DecimalMark] = [".", ","]
    unread = {mark: figures_of(pa.array(cells), mark).null_count for mark in marks}
    return [mark for mark in marks if unread[mark] == min(unread.values())]
