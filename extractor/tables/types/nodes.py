"""The tree of a table's columns.

A `Node` stands for one column. Its first values show whether it holds single values, records or lists, and it
then hands its work to a leaf, a `Record` or a `lists.Repeated`. The last two have nodes of their own.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import limits
from extractor.tables.datasets.names import column_names
from extractor.tables.evidence import ColumnEvidence, Kind
from extractor.tables.schema import Column, Schema
from extractor.tables.types.arrays import as_lists_of_one
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.declared import DECLARED_TYPES, DeclaredLeaf
from extractor.tables.types.inferred import InferredLeaf
from extractor.tables.types.leaves import (
    ColumnNode,
    Render,
    RowFaults,
    RowOf,
    TextLeaf,
    no_value,
    reject,
    to_text,
)
from extractor.tables.types.lists import Repeated, item_of
from extractor.tables.types.native import NativeLeaf
from extractor.tables.types.sparse import Window
from extractor.tables.types.structure import Structure, as_python, split_records, structure_of
from extractor.tables.types.values import Text, Values

Key = tuple[str, int]
"""A field's original name, and how many fields before it have the same."""
_EXAMPLE_ROWS = 20


def walk(part: ColumnNode) -> Iterator[ColumnNode]:
    """A node, and all the nodes inside it."""
    yield part
    for child in part.parts():
        yield from walk(child)


class Node(ColumnNode):
    """One column. If its values differ in structure, it becomes JSON text."""

    def __init__(self, position: ColumnPosition) -> None:
        super().__init__(position)
        self._structure: Structure | None = None
        self._inner: ColumnNode = self._leaf()
        self._is_json = bool(position.declared and position.declared.type == "json")
        """Records and lists are written as JSON text, and are not taken apart."""
        self._evidence: ColumnEvidence | None = None
        """Kept until it sees new values. Most windows of a sparse column show it none."""

    def observe(self, values: Values, row_of: RowOf) -> Render:
        if isinstance(values, Window) and values.whole.kinds != {dict}:
            return self._observe_window(values, row_of)
        self._evidence, structure = None, structure_of(values)
        if structure is None:
            return lambda column, faults: pa.nulls(len(values))
        if not self._is_json and structure != self._structure:
            self._take_structure(structure if self._structure is None else "mixed", values, row_of)
        inner = self._inner
        is_spelled_as_json = self._is_json and structure != "single"
        render = inner.observe(as_python(values) if is_spelled_as_json else values, row_of)

        def render_in_own_structure(column: Column, faults: RowFaults) -> pa.Array:
            if isinstance(inner, Record | Repeated) and column.is_text:
                return pa.nulls(len(values)) if column.empty else to_text(as_python(values)).array
            return render(column, faults)

        # It must not call itself: that cycle would keep every batch's values until a garbage collection.
        def render_as_wanted(column: Column, faults: RowFaults) -> pa.Array:
            if self._inner is not inner:  # A later batch of the sample has had another structure.
                return self.observe(values, row_of)(column, faults)
            is_a_list_elsewhere = column.mode == "REPEATED" and not isinstance(inner, Repeated)
            if is_a_list_elsewhere and not inner.evidence().abstains:
                return as_lists_of_one(render_in_own_structure(item_of(column), faults))
            return render_in_own_structure(column, faults)

        return render_as_wanted

    def _observe_window(self, window: Window, row_of: RowOf) -> Render:
        """Observe a part of a sparse column. Single values are observed once, for all the parts."""
        whole = window.whole
        if whole.render is None and whole.kinds.isdisjoint([dict, list, tuple]):
            whole.render = self.observe(whole.values, whole.row_of)
        return window.render if whole.render else self.observe(window[:], row_of)

    def can_take_any_structure(self) -> bool:
        return self._structure is None and not self._is_json

    def _take_structure(self, structure: Structure, values: Values, row_of: RowOf) -> None:
        """Choose the node for values of this structure, and keep one of them for a message to quote."""
        self._structure = structure
        if structure == "list":
            self._inner = Repeated(Node(self.position))
        elif structure == "record" and not self.position.declared:
            self._inner = Record(self.position)
        elif structure != "single":
            self._is_json = True
            self._inner = self._leaf() if self.position.declared else TextLeaf(self.position)
        if not self._is_json and structure != "single" and not isinstance(values, Text):
            kind: Kind = "LIST" if structure == "list" else "RECORD"
            for index, value in enumerate(as_python(values[:_EXAMPLE_ROWS])):
                if value:
                    self.position.remember(row_of(index), to_text([value]).array[0], kind)
                    break

    def _leaf(self) -> ColumnNode:
        position, rule = self.position, self.position.context.rule
        if position.declared and position.declared.type in DECLARED_TYPES:
            return DeclaredLeaf(position, DECLARED_TYPES[position.declared.type])
        if position.declared or rule.all_text:
            return TextLeaf(position, declared=True)
        return NativeLeaf(position) if position.context.typed else InferredLeaf(position)

    def finish(self) -> None:
        self._evidence = None

    def evidence(self) -> ColumnEvidence:
        self._evidence = self._evidence or self._inner.evidence()
        return self._evidence

    def named_evidence(self, name: str, original: str) -> ColumnEvidence:
        """The evidence, with the name that the column has in its record."""
        if (evidence := self.evidence()).name != name:
            context = self.position.context
            self._evidence = evidence = replace(
                evidence,
                name=name,
                original=original if original != name else None,
                may_repeat=context.may_repeat and self.position.path not in context.keys,
            )
        return evidence

    def json_type(self, column: Column) -> pa.DataType:
        return pa.string() if column.is_text else self._inner.json_type(column)

    def notes(self, column: Column) -> list[str]:
        if self._structure == "mixed":
            return [
                f"{self.position.path} mixes single values, lists or records, so it is kept as JSON text."
            ]
        if self._structure != "single" and column.is_text:
            return []
        return self._inner.notes(column)

    def parts(self) -> Sequence[ColumnNode]:
        return [self._inner]


RenderFields = Callable[[Schema, pa.BooleanArray | None, RowFaults], dict[str, pa.Array]]
"""Gives a batch's fields by name. The mask marks the rows that have no record at all."""


class Record(ColumnNode):
    """A column of records, with a node for each field that is kept."""

    def __init__(self, position: ColumnPosition) -> None:
        super().__init__(position)
        if position.depth > limits.NESTING:
            raise limits.too_deep(position.path.partition(".")[0])
        self.names: dict[Key, str] = {}
        """The clean name of each field, kept or not."""
        self.nodes: dict[Key, Node] = {}

    def observe(self, values: Values, row_of: RowOf) -> Render:
        if isinstance(values, pa.Array):
            originals, columns, missing = values.type.names, values.flatten(), values.is_null()
        else:
            assert isinstance(values, list)
            missing = pa.array([record is None for record in values], pa.bool_())
            originals, columns = self._split(values)
        render_fields = self.observe_fields(*self.united(originals, columns), len(values), row_of)

        def render(column: Column, faults: RowFaults) -> pa.Array:
            if not self.nodes:
                return pa.nulls(len(values))
            arrays = render_fields(column.fields, missing, faults)
            return pa.StructArray.from_arrays(list(arrays.values()), list(arrays), mask=missing)

        return render

    def united(
        self, originals: Sequence[str], columns: Sequence[Values]
    ) -> tuple[Sequence[str], Sequence[Values]]:
        """A batch's fields, with one for keys that differ only in case."""
        key_case = self.position.context.key_case
        if key_case is None:
            return originals, columns
        fields = key_case.unite(self.position.original_path, originals, columns)
        if key_case.united_wrongly:
            self.position.context.reading_changes += 1
        return fields

    def _split(self, records: list[Any]) -> tuple[list[str], list[Values]]:
        if not isinstance(records, Window):
            return split_records(records, self.position.path)
        if len(records.whole.fields) > limits.COLUMNS:
            raise limits.too_many_columns(self.position.path)
        records.whole.check_filling(self.position.path)
        return records.fields()

    def observe_fields(
        self, originals: Sequence[str], columns: Sequence[Values], size: int, row_of: RowOf
    ) -> RenderFields:
        """Show each field its values. A field that the batch lacks will be null."""
        given = dict(zip(keys_of(originals), columns, strict=True))
        self.add_fields([key for key in given if key not in self.names])
        renders = {key: self.nodes[key].observe(given[key], row_of) for key in given if key in self.nodes}

        def render(fields: Schema, missing: pa.BooleanArray | None, faults: RowFaults) -> dict[str, pa.Array]:
            arrays = {}
            for key, node, column in self.typed_nodes(fields):
                array = renders[key](column, faults) if key in renders else pa.nulls(size)
                arrays[column.name] = array
                if node.position.declared and not node.position.declared.nullable and array.null_count:
                    lacking = array.is_null() if missing is None else pc.and_not(array.is_null(), missing)
                    reject(lacking, no_value(node.position.path), faults)
            return arrays

        return render

    def typed_nodes(self, fields: Schema) -> list[tuple[Key, Node, Column]]:
        """Each field with its column in a file schema."""
        columns = {column.name: column for column in fields}
        named = ((key, node, self.names[key]) for key, node in self.nodes.items())
        return [(key, node, columns[name]) for key, node, name in named if name in columns]

    def add_fields(self, new: Sequence[Key]) -> None:
        """Name these fields, and give a node to each that is kept."""
        if not new:
            return
        keys, context = [*self.names, *new], self.position.context
        self.names = dict(zip(keys, self.clean_names(keys), strict=True))
        wanted = [key for key in new if self.wants(key)]
        context.paths.update((self.position.path, key) for key in wanted)
        if len(context.paths) > limits.COLUMNS:
            raise limits.too_many_columns(self.position.path)
        self.nodes |= {key: Node(self.position.child(key[0], self.names[key])) for key in wanted}

    def clean_names(self, keys: Sequence[Key]) -> list[str]:
        return column_names([original for original, _ in keys], self.position.context.rule)

    def wants(self, key: Key) -> bool:
        """Whether a field is kept. Only the top level leaves any out."""
        return True

    def fields(self) -> dict[Key, ColumnEvidence]:
        return {key: node.named_evidence(self.names[key], key[0]) for key, node in self.nodes.items()}

    def evidence(self) -> ColumnEvidence:
        fields = tuple(self.fields().values())
        return ColumnEvidence(holds="values" if fields else "nothing", fields=fields)

    def json_type(self, column: Column) -> pa.DataType:
        decoded = {key: node.json_type(field) for key, node, field in self.typed_nodes(column.fields)}
        return pa.struct([(key[0], decoded.get(key, pa.string())) for key in self.nodes])

    def notes(self, column: Column) -> list[str]:
        return [note for _, node, field in self.typed_nodes(column.fields) for note in node.notes(field)]

    def parts(self) -> Sequence[ColumnNode]:
        return list(self.nodes.values())


def keys_of(originals: Sequence[str]) -> list[Key]:
    """A key for each name, so that two columns of one name stay apart."""
    seen, keys = Counter[str](), []
    for original in originals:
        keys.append((original, seen[original]))
        seen[original] += 1
    return keys
