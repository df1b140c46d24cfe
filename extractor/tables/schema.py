"""A dataset's schema: its columns, their stored form, and how two schemas become one."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from extractor.tables.failures import ParseError

ColumnType = Literal[
    "STRING", "BYTES", "BOOLEAN", "INTEGER", "NUMERIC", "BIGNUMERIC", "FLOAT",
    "DATE", "TIME", "DATETIME", "TIMESTAMP", "RECORD",
]  # fmt: skip
Mode = Literal["NULLABLE", "REQUIRED", "REPEATED"]

_WIDER: dict[ColumnType, tuple[ColumnType, ...]] = {
    "INTEGER": ("NUMERIC", "BIGNUMERIC", "FLOAT"),
    "NUMERIC": ("BIGNUMERIC", "FLOAT"),
    "DATE": ("DATETIME",),
}
_ALIASES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_REMEMBERED = ("format", "empty", "unsettled", "long")


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "STRING"
    mode: Mode = "NULLABLE"
    fields: tuple["Column", ...] = ()
    format: str | None = None
    """How the files write it: a date format, or a decimal mark. None while they needed neither."""
    empty: bool = False
    """It has held no value yet, so its type is not fixed."""
    unsettled: str | None = None
    """It is text for want of this setting: `date_format` or `decimal_mark`."""
    long: bool = False
    """It has held a number that a float would round."""
    declared: bool = field(default=False, compare=False)
    """The file's rule chose the type, which therefore overrules the stored one. Not stored."""
    example: str | None = field(default=None, compare=False)
    """The file's value that decided the type. Not stored."""


Schema = tuple[Column, ...]


def to_bigquery(schema: Schema) -> list[dict[str, Any]]:
    """The form that `bq` loads. What BigQuery has no field for is kept as JSON in `description`."""
    return [_to_field(column) for column in schema]


def from_bigquery(fields: list[dict[str, Any]]) -> Schema:
    return tuple(_from_field(entry) for entry in fields)


def _to_field(column: Column) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": column.name, "type": column.type, "mode": column.mode}
    memory = {key: getattr(column, key) for key in _REMEMBERED if getattr(column, key)}
    if column.type == "DATETIME":  # BigQuery loads every Parquet timestamp as TIMESTAMP.
        entry["type"], memory["zoneless"] = "TIMESTAMP", True
    if memory:
        entry["description"] = json.dumps(memory)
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


def merge(stored: Schema | None, incoming: Schema, prefix: str = "") -> Schema:
    """The narrowest schema that holds both; it equals `stored` if nothing has to change.

    Raises ParseError("schema_conflict"). If `incoming` was parsed against an older `stored`, parse the file
    again before giving up: it may well be readable as the newer types.
    """
    if not stored:
        return incoming
    new = {column.name: column for column in incoming}
    kept = [
        _merge_column(old, new.pop(old.name), prefix) if old.name in new else _optional(old) for old in stored
    ]
    return (*kept, *map(_optional, new.values()))


def _optional(column: Column) -> Column:
    return replace(column, mode="NULLABLE") if column.mode == "REQUIRED" else column


def _merge_column(old: Column, new: Column, prefix: str) -> Column:
    if new.empty and not new.declared and (new.mode != "REPEATED" or old.mode == "REPEATED"):
        return _optional(old)
    if old.empty and (old.mode != "REPEATED" or new.mode == "REPEATED"):
        return _optional(new)
    new = new if old.mode == "REQUIRED" else _optional(new)
    same_shape = (old.mode == "REPEATED", bool(old.fields)) == (new.mode == "REPEATED", bool(new.fields))
    if new.declared and (same_shape or (new.type == "STRING" and new.mode != "REPEATED")):
        format = _telling_format(old, new) if common_type(old, new) else new.format
        return replace(new, long=old.long or new.long, format=format)
    kind = common_type(old, new) if same_shape else None
    if kind is None:
        raise _type_conflict(old, new, prefix + old.name)
    if len({reading_of(old.format), reading_of(new.format)} - {None}) > 1:
        raise _format_conflict(old, new, prefix + old.name)
    fields = merge(old.fields, new.fields, f"{prefix}{old.name}.")
    format, long = _telling_format(old, new), old.long or new.long
    return replace(old, type=kind, mode=new.mode, fields=fields, format=format, long=long)


def _telling_format(old: Column, new: Column) -> str | None:
    """The format that can settle a later file, if either can."""
    formats = [format for format in (old.format, new.format) if format]
    return next(filter(reading_of, formats), formats[0] if formats else None)


def common_type(old: Column, new: Column) -> ColumnType | None:
    for narrow, wide in ((old, new), (new, old)):
        if narrow.type == wide.type:
            return wide.type
        if wide.type in _WIDER.get(narrow.type, ()) and not (wide.type == "FLOAT" and narrow.long):
            return wide.type
    return None


def reading_of(format: str | None) -> str | None:
    """What a format settles that values may leave open: the decimal mark, or day before month."""
    if format in (None, ".", ","):
        return format
    order = re.findall("%([dmY])", format or "")
    return {"dm": "day first", "md": "month first"}.get("".join(order[:2]))


def describe(column: Column) -> str:
    return f"a list of {column.type}" if column.mode == "REPEATED" else column.type


def _type_conflict(old: Column, new: Column, path: str) -> ParseError:
    if new.unsettled and not old.fields:
        return ParseError(
            "schema_conflict",
            f"Column {path} is {describe(old)} in the dataset, but this file has {{}}, which can be read "
            f"in two ways. Set {new.unsettled} in its [[dataset]] rule.",
            new.example,
        )
    nested = any(column.fields or column.mode == "REPEATED" for column in (old, new))
    floats = {old.type, new.type} <= {"INTEGER", "NUMERIC", "FLOAT"}
    remedy = "json" if nested else "float" if floats else "string"
    has = "{}, which is " if new.example is not None else ""
    return ParseError(
        "schema_conflict",
        f"Column {path} is {describe(old)} in the dataset, but this file has {has}{describe(new)}. Correct "
        f'the file, or change the column with types = {{ "{path}" = "{remedy}" }} in its [[dataset]] rule.',
        *([] if new.example is None else [new.example]),
    )


def _format_conflict(old: Column, new: Column, path: str) -> ParseError:
    setting = "decimal_mark" if new.format in (".", ",") else "date_format"
    return ParseError(
        "schema_conflict",
        f'Column {path} has the {setting} "{old.format}" in the dataset, but this file has {{}}. Correct the '
        f'file, or give it a [[dataset]] rule with {setting} = "{new.format}".',
        new.example,
    )
