"""Finds the values that keep a column from being numbers or dates, to show them all to its owner."""

from collections.abc import Mapping

import pyarrow as pa

from extractor.tables.bad_cells import BadCells
from extractor.tables.evidence import ColumnEvidence
from extractor.tables.schema import NUMBER_TYPES, Column, ColumnType, Schema
from extractor.tables.types.context import ColumnPosition, Context
from extractor.tables.types.declared import DECLARED_TYPES, DeclaredLeaf
from extractor.tables.types.leaves import RowFaults, RowOf

_MOST_COUNTED = 1000
_ROWS_AT_ONCE = 4096
_CALLED = {"BOOLEAN": "true or false", "DATE": "a date", "TIME": "a time of day"}


class Misfits:
    """Looks at the text columns that the dataset has in another type, or whose first value had one."""

    def __init__(self, context: Context, tab: str | None, wanted: Schema | None) -> None:
        self._context, self._tab = context, tab
        self._wanted = {column.name: column.type for column in wanted or () if not column.empty}
        self.by_column: dict[str, BadCells] = {}

    def see(self, columns: tuple[ColumnEvidence, ...], arrays: Mapping[str, pa.Array], row_of: RowOf) -> None:
        for column in columns:
            is_text = column.holds in ("values", "codes") and not (column.interpretations or column.kinds)
            if is_text and not column.is_declared and (kind := self._aim(column.name)):
                self._look_at(column.name, kind, arrays[column.name], row_of)

    def _aim(self, name: str) -> ColumnType | None:
        first = next((example["type"] for example in self._context.examples.get(name, ())), None)
        kind = self._wanted.get(name, first)
        if kind in NUMBER_TYPES:
            return "FLOAT"
        return next((each for each in DECLARED_TYPES.values() if each == kind), None)

    def _look_at(self, name: str, kind: ColumnType, texts: pa.Array, row_of: RowOf) -> None:
        found = self.by_column.setdefault(name, BadCells())
        why = (
            "It is not a number." if kind == "FLOAT" else f"It is not {_CALLED.get(kind, 'a date and time')}."
        )
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            if found.total > _MOST_COUNTED:
                return
            place = ColumnPosition(Context(self._context.rule, typed=False), name, name, depth=1)
            faults: RowFaults = {}
            DeclaredLeaf(place, kind).observe(texts.slice(start, _ROWS_AT_ONCE), int)(
                Column(name, kind), faults
            )
            for index in sorted(faults):
                found.add(self._tab, row_of(start + index), name, texts[start + index].as_py(), why)
