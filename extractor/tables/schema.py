"""Columns and their types, and the form in which a schema is stored. This module needs no pyarrow.

A `Schema` is either a dataset's, or the *file schema* of one table: its own columns as they are written.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from extractor.tables.slugs import slug

ColumnType = Literal[
    "STRING", "BYTES", "BOOLEAN", "INTEGER", "NUMERIC", "BIGNUMERIC", "FLOAT",
    "DATE", "TIME", "DATETIME", "TIMESTAMP", "RECORD",
]  # fmt: skip
ColumnMode = Literal["NULLABLE", "REQUIRED", "REPEATED"]

NUMBER_TYPES: tuple[ColumnType, ...] = ("INTEGER", "NUMERIC", "BIGNUMERIC", "FLOAT")
_WIDER: dict[ColumnType, tuple[ColumnType, ...]] = {
    "INTEGER": ("NUMERIC", "BIGNUMERIC", "FLOAT"),
    "NUMERIC": ("BIGNUMERIC", "FLOAT"),
    "DATE": ("DATETIME",),
}
_ALIASES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_REMEMBERED = ("original", "empty", "long", "codes", "currency")


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "STRING"
    mode: ColumnMode = "NULLABLE"
    fields: tuple["Column", ...] = ()
    format: str | None = None
    """The date format or decimal mark that the table is read with. A dataset's schema has none."""
    original: str | None = None
    """The name as the file spells it, if that differs from `name`."""
    empty: bool = False
    """It holds no value, so any type would do."""
    long: bool = False
    """It holds a number that a float would round."""
    codes: bool = False
    """It holds codes such as `01067`."""
    currency: str | None = None
    """The symbol or code that its amounts carry. A dataset's column has none if its files differ."""

    @property
    def is_text(self) -> bool:
        """Whether it holds one string in each row, and not a list of them."""
        return self.type == "STRING" and self.mode != "REPEATED"

    @property
    def description(self) -> str | None:
        """For people: the name in the files and the currency, as in `Net Sales, in EUR`."""
        if self.currency:
            return f"{self.original or self.name}, in {self.currency}"
        return self.original


Schema = tuple[Column, ...]


def widenings(kind: ColumnType, *, long: bool = False) -> tuple[ColumnType, ...]:
    """A type, and then those that hold its values without loss, narrowest first."""
    return (kind, *(wider for wider in _WIDER.get(kind, ()) if not (long and wider == "FLOAT")))


def find_column(schema: Schema, name: str) -> Column | None:
    """The column of this clean name, or else of this original name, or else of one spelled much like it."""
    alike = slug(name)
    found = (
        *(column for column in schema if column.name == name),
        *(column for column in schema if column.original == name),
    )
    if found:
        return found[0]
    similar = [column for column in schema if alike and alike == slug(column.original or column.name)]
    return similar[0] if len(similar) == 1 else None


def flattened(schema: Schema, prefix: str = "") -> Iterator[tuple[str, Column]]:
    """Every column at every depth, with its dotted path."""
    for column in schema:
        yield prefix + column.name, column
        if column.fields:
            yield from flattened(column.fields, f"{prefix}{column.name}.")


def to_bigquery(schema: Schema) -> list[dict[str, Any]]:
    """The form that `bq` loads. What BigQuery has no field for is kept as JSON in `description`."""
    return [_to_field(column) for column in schema]


def from_bigquery(fields: list[dict[str, Any]]) -> Schema:
    """Also reads format version 1, whose formats are dropped: a format belongs to a file."""
    return tuple(_from_field(entry) for entry in fields)


def _to_field(column: Column) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": column.name, "type": column.type, "mode": column.mode}
    memory = {key: getattr(column, key) for key in _REMEMBERED if getattr(column, key)}
    if column.type == "DATETIME":  # BigQuery loads every Parquet timestamp as TIMESTAMP.
        entry["type"], memory["zoneless"] = "TIMESTAMP", True
    if memory:
        entry["description"] = json.dumps(memory, ensure_ascii=False)
    if column.fields:
        entry["fields"] = to_bigquery(column.fields)
    return entry


def _from_field(entry: dict[str, Any]) -> Column:
    description = entry.get("description", "")
    memory = json.loads(description) if description.startswith('{"') else {}
    kind: Any = "DATETIME" if memory.get("zoneless") else _ALIASES.get(entry["type"], entry["type"])
    remembered = {key: memory[key] for key in _REMEMBERED if key in memory}
    fields = from_bigquery(entry.get("fields", []))
    return Column(entry["name"], kind, entry.get("mode", "NULLABLE"), fields, **remembered)
