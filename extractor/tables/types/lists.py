"""A column of lists. Its items are typed like a column of their own, and then put back into their lists."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.evidence import ColumnEvidence
from extractor.tables.schema import Column
from extractor.tables.types.arrays import relist
from extractor.tables.types.leaves import ColumnNode, Render, RowFaults, RowOf
from extractor.tables.types.structure import structure_of
from extractor.tables.types.values import Values


class Repeated(ColumnNode):
    """BigQuery has no lists of lists, so an inner list goes into a record's field `value`."""

    def __init__(self, item: ColumnNode) -> None:
        """`item` is a new node, which is shown the items of all the lists."""
        super().__init__(item.position)
        self._item = item
        self._has_nulls = self._is_wrapped = False

    def observe(self, values: Values, row_of: RowOf) -> Render:
        lists, items = _flatten(values)
        parents = cache(lambda: pc.list_parent_indices(lists))
        render_items = self._item.observe(
            self._wrapped(items), lambda index: row_of(parents()[index].as_py())
        )

        def render(column: Column, faults: RowFaults) -> pa.Array:
            item_faults: RowFaults = {}
            array = render_items(item_of(column), item_faults)
            for index, found in item_faults.items():
                faults.setdefault(parents()[index].as_py(), []).extend(found)
            self._has_nulls |= array.null_count > 0
            return relist(lists, array)

        return render

    def _wrapped(self, items: Values) -> Values:
        """The items, each in a record if the first ones were lists."""
        if self._item.can_take_any_structure() and structure_of(items) == "list":
            self._is_wrapped = True
        if not self._is_wrapped:
            return items
        if isinstance(items, list):
            return [{"value": item} for item in items]
        return pa.StructArray.from_arrays([items], ["value"])

    def evidence(self) -> ColumnEvidence:
        return replace(self._item.evidence(), is_list=True)

    def json_type(self, column: Column) -> pa.DataType:
        item = self._item.json_type(item_of(column))
        return pa.list_(item.field(0).type if self._is_wrapped and pa.types.is_struct(item) else item)

    def notes(self, column: Column) -> list[str]:
        path = self.position.path
        note = f"Lists in {path} hold nulls. They are kept, but BigQuery's arrays cannot hold them."
        notes = self._item.notes(item_of(column))
        return [note, *notes] if self._has_nulls else notes

    def parts(self) -> Sequence[ColumnNode]:
        return [self._item]


def item_of(column: Column) -> Column:
    """The column that the items of a list make."""
    return replace(column, mode="NULLABLE")


def _flatten(values: Values) -> tuple[pa.Array, Values]:
    """Lists of the same lengths as an Arrow array, and all their items."""
    if isinstance(values, pa.Array):
        return values, values.flatten()
    assert isinstance(values, list)
    items = list(chain.from_iterable(filter(None, values)))
    offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
    missing = pa.array([value is None for value in values], pa.bool_())
    return pa.ListArray.from_arrays(offsets, pa.nulls(len(items)), mask=missing), items
