"""Nesting: a node finds out whether its column holds records, lists or single values."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import limits
from extractor.tables.arrays import relist
from extractor.tables.inference.context import Place
from extractor.tables.inference.declared import DECLARED_TYPES, DeclaredLeaf
from extractor.tables.inference.inferred import InferredLeaf
from extractor.tables.inference.leaves import Faults, Part, TextLeaf
from extractor.tables.inference.native import NativeLeaf
from extractor.tables.inference.values import Text, Values, kinds_of
from extractor.tables.names import column_names
from extractor.tables.schema import Column

Shape = Literal["single", "record", "list", "mixed"]
Key = tuple[str, int]
"""A field's original name, and how many fields before it have the same."""


def shape_of(values: Values) -> Shape | None:
    """None if there are only nulls."""
    if isinstance(values, list):
        shapes = {_python_shape(kind) for kind in kinds_of(values)}
        return "mixed" if len(shapes) > 1 else next(iter(shapes), None)
    if isinstance(values, Text):
        return "single"
    if pa.types.is_nested(values.type):
        return "record" if pa.types.is_struct(values.type) else "list"
    blank = values.null_count == len(values) and values.type in (pa.null(), pa.string())
    return None if blank else "single"


def _python_shape(kind: type) -> Shape:
    return "record" if issubclass(kind, dict) else "list" if issubclass(kind, list | tuple) else "single"


def split_records(records: Sequence[Any]) -> tuple[list[str], list[Values]]:
    """Python records, or None, as the names and values of their fields."""
    records = [record or {} for record in records]
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(keys) > limits.COLUMNS:
        raise limits.too_many_columns()
    return [str(key) for key in keys], [[record.get(key) for record in records] for key in keys]


def walk(part: Part) -> Iterator[Part]:
    yield part
    for child in part.parts():
        yield from walk(child)


class Node(Part):
    """A column whose values differ in shape becomes JSON text."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._shape: Shape | None = None
        self._inner: Part = self._leaf()
        self._is_whole = _keeps_whole(place)

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        shape = shape_of(values)
        if shape is None:
            return pa.nulls(len(values))
        if not self._is_whole and shape != self._shape:
            self._reshape(shape if self._shape is None else "mixed")
        if self._is_whole and shape != "single" and isinstance(values, pa.Array):
            values = values.to_pylist()
        return self._inner.feed(values, faults)

    def is_open(self) -> bool:
        """Whether it can still take any shape."""
        return self._shape is None and not self._is_whole

    def _reshape(self, shape: Shape) -> None:
        self._shape = shape
        if shape == "list":
            self._inner = Repeated(self.place)
        elif shape == "record" and not self.place.declared:
            self._inner = Record(self.place)
        elif shape != "single":
            self._is_whole = True
            self._inner = self._leaf() if self.place.declared else TextLeaf(self.place)

    def _leaf(self) -> Part:
        place, rule = self.place, self.place.context.rule
        if place.declared and place.declared.type in DECLARED_TYPES:
            return DeclaredLeaf(place, DECLARED_TYPES[place.declared.type])
        if place.declared or rule.all_text or _stays_text(place):
            return TextLeaf(place, declared=bool(place.declared or rule.all_text))
        return NativeLeaf(place) if place.context.typed else InferredLeaf(place)

    def column(self) -> Column:
        stored = self.place.stored
        if self.is_open() and stored and (stored.fields or stored.mode == "REPEATED"):
            return Column("", empty=True)  # Even a declared type says nothing of its shape.
        return self._inner.column()

    def json_type(self) -> pa.DataType:
        return self._inner.json_type()

    def notes(self) -> list[str]:
        note = f"{self.place.path} mixes single values, lists or records, so it is kept as JSON text."
        if self._shape == "mixed":
            return [note]
        stored = self.place.stored
        if stored and stored.unsettled and _stays_text(self.place) and not self._inner.column().declared:
            return [f"{self.place.path} is text, as in earlier files. Set {stored.unsettled} to type it."]
        return []

    def parts(self) -> Sequence[Part]:
        return [self._inner]


def _stays_text(place: Place) -> bool:
    """Text in the dataset stays text, unless the rule now has the setting for want of which it is text."""
    stored = place.stored
    if stored is None or stored.type != "STRING":
        return False
    return not (stored.unsettled and getattr(place, stored.unsettled))


def _keeps_whole(place: Place) -> bool:
    if place.declared:
        return place.declared.type == "json"
    return _stays_text(place) and place.stored is not None and place.stored.mode != "REPEATED"


class Record(Part):
    def __init__(self, place: Place, reserved: Collection[str] = ()) -> None:
        super().__init__(place)
        if place.depth > limits.NESTING:
            raise limits.too_deep(place.path.partition(".")[0])
        self.names: dict[Key, str] = {}
        self.nodes: dict[Key, Node] = {}
        self._reserved = reserved

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        if isinstance(values, pa.Array):
            originals, columns, missing = values.type.names, values.flatten(), values.is_null()
        else:
            assert isinstance(values, list)
            missing = pa.array([record is None for record in values], pa.bool_())
            originals, columns = self._split(values)
        arrays = self.feed_fields(originals, columns, missing, faults)
        if not arrays:
            return pa.nulls(len(values))
        return pa.StructArray.from_arrays(list(arrays.values()), list(arrays), mask=missing)

    def _split(self, records: list[Any]) -> tuple[list[str], list[Values]]:
        if len(set(chain.from_iterable(filter(None, records)))) > limits.COLUMNS:
            raise limits.too_many_columns(self.place.path)
        return split_records(records)

    def feed_fields(
        self, originals: Sequence[str], columns: Sequence[Values], missing: pa.Array, faults: Faults
    ) -> dict[str, pa.Array]:
        """The fields by their clean names. `missing` marks the rows that have no record here."""
        given = dict(zip(keys_of(originals), columns, strict=True))
        self.admit([key for key in given if key not in self.names])
        arrays = {}
        for key, node in self.nodes.items():
            array = node.feed(given[key], faults) if key in given else pa.nulls(len(missing))
            if node.place.declared and not node.place.declared.nullable:
                for index in pc.indices_nonzero(pc.and_not(array.is_null(), missing)).to_pylist():
                    faults.setdefault(index, f"{node.place.path} is declared not nullable, but has no value")
            arrays[self.names[key]] = array
        return arrays

    def admit(self, new: Sequence[Key]) -> None:
        if not new:
            return
        keys, context = [*self.names, *new], self.place.context
        names = column_names([original for original, _ in keys], context.rule, self._reserved)
        self.names = dict(zip(keys, names, strict=True))
        wanted = [key for key in new if self.wants(key)]
        context.paths.update((self.place.path, key) for key in wanted)
        if len(context.paths) > limits.COLUMNS:
            raise limits.too_many_columns(self.place.path)
        self.nodes |= {key: Node(self.place.child(key[0], self.names[key])) for key in wanted}

    def wants(self, key: Key) -> bool:
        return True

    def fields(self) -> dict[Key, Column]:
        return {key: replace(node.column(), name=self.names[key]) for key, node in self.nodes.items()}

    def column(self) -> Column:
        fields = tuple(self.fields().values())
        return Column("", "RECORD", fields=fields) if fields else Column("", empty=True)

    def json_type(self) -> pa.DataType:
        return pa.struct([(original, node.json_type()) for (original, _), node in self.nodes.items()])

    def parts(self) -> Sequence[Part]:
        return list(self.nodes.values())


def keys_of(originals: Sequence[str]) -> list[Key]:
    seen, keys = Counter[str](), []
    for original in originals:
        keys.append((original, seen[original]))
        seen[original] += 1
    return keys


class Repeated(Part):
    """BigQuery has no lists of lists, so an inner list goes into a record's field `value`."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._item = Node(place.item())
        self._has_nulls = self._is_wrapped = False

    def feed(self, values: Values, faults: Faults) -> pa.Array:
        lists, items = _flatten(values)
        item_faults: Faults = {}
        array = self._item.feed(self._wrapped(items), item_faults)
        if item_faults:
            parents = pc.list_parent_indices(lists)
            faults.update({parents[index].as_py(): reason for index, reason in item_faults.items()})
        self._has_nulls |= array.null_count > 0
        return relist(lists, array)

    def _wrapped(self, items: Values) -> Values:
        self._is_wrapped |= self._item.is_open() and shape_of(items) == "list"
        if not self._is_wrapped:
            return items
        if isinstance(items, list):
            return [{"value": item} for item in items]
        return pa.StructArray.from_arrays([items], ["value"])

    def column(self) -> Column:
        return replace(self._item.column(), mode="REPEATED")

    def json_type(self) -> pa.DataType:
        item = self._item.json_type()
        return pa.list_(item.field(0).type if self._is_wrapped and pa.types.is_struct(item) else item)

    def notes(self) -> list[str]:
        note = (
            f"Lists in {self.place.path} hold nulls. They are kept, but BigQuery's arrays cannot hold them."
        )
        return [note] if self._has_nulls else []

    def parts(self) -> Sequence[Part]:
        return [self._item]


def _flatten(values: Values) -> tuple[pa.Array, Values]:
    """Lists of the same lengths as an Arrow array, and all their items."""
    if isinstance(values, pa.Array):
        return values, values.flatten()
    assert isinstance(values, list)
    items = list(chain.from_iterable(filter(None, values)))
    offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
    missing = pa.array([value is None for value in values], pa.bool_())
    return pa.ListArray.from_arrays(offsets, pa.nulls(len(items)), mask=missing), items
