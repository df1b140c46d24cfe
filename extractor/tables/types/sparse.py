"""Columns of records that each have a few keys out of thousands.

As ordinary columns they would be nearly all nulls, and too large for more than a few rows at a time. So a
long run of records is kept as just its values, which are typed in one go and written in windows of rows.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import limits
from extractor.tables.schema import Column
from extractor.tables.types.leaves import Render, RowFaults
from extractor.tables.types.values import kinds_of


@dataclass(eq=False)
class SparseColumn:
    """The values that a field has in a run of records, with the index of each in the run."""

    row_numbers: Sequence[int]
    window_rows: int
    indices: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    render: Render | None = None
    """Set once the values have been observed."""
    _rendered: tuple[Column, pa.Array, RowFaults] | None = None

    @cached_property
    def kinds(self) -> set[type]:
        return kinds_of(self.values)

    @cached_property
    def fields(self) -> dict[str, "SparseColumn"]:
        """The same for each key of the values, which are all records."""
        fields: dict[str, SparseColumn] = defaultdict(
            lambda: SparseColumn(self.row_numbers, self.window_rows)
        )
        for row, record in zip(self.indices, self.values, strict=True):
            for key, value in record.items():
                column = fields[key]
                if value is not None:
                    column.indices.append(row)
                    column.values.append(value)
        return fields

    @cached_property
    def indices_in_windows(self) -> pa.Array:
        return pa.array([row % self.window_rows for row in self.indices], pa.int32())

    def check_filling(self, path: str) -> None:
        values = sum(len(each.values) for each in self.fields.values())
        limits.check_filling(len(self.row_numbers) * len(self.fields), values + len(self.row_numbers), path)

    def row_of(self, index: int) -> int:
        return self.row_numbers[self.indices[index]]

    def rendered(self, column: Column) -> tuple[pa.Array, RowFaults]:
        assert self.render
        if not self._rendered or (self._rendered[0] is not column and self._rendered[0] != column):
            faults: RowFaults = {}
            self._rendered = column, self.render(column, faults), faults
        return self._rendered[1:]


class Window(list[Any]):
    """A sparse column's rows from `start` on, with None where it has no value.

    It is a list so that it can stand wherever Python values do, but it stores no items: give Arrow a copy.
    """

    def __init__(self, whole: SparseColumn, start: int, size: int) -> None:
        self.whole, self._start, self._size = whole, start, size
        self._held = slice(bisect_left(whole.indices, start), bisect_left(whole.indices, start + size))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._dense[index]
        indices, at = self.whole.indices, bisect_left(self.whole.indices, self._start + index)
        return self.whole.values[at] if at < len(indices) and indices[at] == self._start + index else None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._dense)

    @property
    def _dense(self) -> list[Any]:
        dense: list[Any] = [None] * self._size
        for row, value in zip(self.whole.indices[self._held], self.whole.values[self._held], strict=True):
            dense[row - self._start] = value
        return dense

    def fields(self) -> tuple[list[str], list[Any]]:
        """The names of its records' fields, and the same window of each."""
        fields = self.whole.fields
        return list(map(str, fields)), [Window(each, self._start, self._size) for each in fields.values()]

    def render(self, column: Column, faults: RowFaults) -> pa.Array:
        typed, all_faults = self.whole.rendered(column)
        for index in range(self._held.start, self._held.stop) if all_faults else ():
            if index in all_faults:
                faults.setdefault(self.whole.indices[index] - self._start, []).extend(all_faults[index])
        if self._held.start == self._held.stop:
            return pa.nulls(self._size, typed.type)
        indices = self.whole.indices_in_windows[self._held]
        return pc.scatter(typed[self._held], indices, max_index=self._size - 1)
