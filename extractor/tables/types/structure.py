"""Tells whether a column's values are records, lists or single values, and takes records apart."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import pyarrow as pa

from extractor.tables import limits
from extractor.tables.types.values import Text, Values, kinds_of

Structure = Literal["single", "record", "list", "mixed"]


def structure_of(values: Values) -> Structure | None:
    """The structure of a batch's values. None if there are only nulls."""
    if isinstance(values, list):
        structures = {_structure_of_type(kind) for kind in kinds_of(values)}
        return "mixed" if len(structures) > 1 else next(iter(structures), None)
    if isinstance(values, Text):
        return "single"
    if pa.types.is_nested(values.type):
        return "record" if pa.types.is_struct(values.type) else "list"
    blank = values.null_count == len(values) and values.type in (pa.null(), pa.string())
    return None if blank else "single"


def _structure_of_type(kind: type) -> Structure:
    if issubclass(kind, dict):
        return "record"
    return "list" if issubclass(kind, list | tuple) else "single"


def split_records(records: Sequence[Any], path: str = "") -> tuple[list[str], list[Values]]:
    """Python records, or None, as the names and values of their fields."""
    records = [record or {} for record in records]
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(keys) > limits.COLUMNS:
        raise limits.too_many_columns(path)
    cells = len(records) * len(keys)
    limits.check_filling(cells, sum(map(len, records)), path)
    if path and cells > limits.NESTED_CELLS:
        raise limits.too_sparse(f"{limits.NESTED_CELLS:,} nested cells in a batch of rows", path)
    return [str(key) for key in keys], [[record.get(key) for record in records] for key in keys]


def as_python(values: Values) -> Any:
    """Nested values in Python's form, from which they are spelled as JSON."""
    return values.to_pylist() if isinstance(values, pa.Array) else values
