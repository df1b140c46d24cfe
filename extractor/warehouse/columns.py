"""Columns as BigQuery has them: their SQL, and how a table's columns can become a view's."""

import json
from dataclasses import replace

from extractor.cloud.bigquery import Json
from extractor.tables.schema import Column, Schema, from_bigquery

_SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_ALTERABLE = {"INTEGER": ("NUMERIC", "BIGNUMERIC", "FLOAT"), "NUMERIC": ("BIGNUMERIC", "FLOAT")}
"""https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/data-definition-language"""
_LONGEST_DESCRIPTION = 1024


def quote(name: str) -> str:
    """Quote a column's name, or a table's full name, for BigQuery's SQL."""
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def type_name(column: Column) -> str:
    """A column's type in BigQuery's SQL."""
    name = (
        f"STRUCT<{definitions(column.fields)}>" if column.fields else _SQL_NAMES.get(column.type, column.type)
    )
    return f"ARRAY<{name}>" if column.mode == "REPEATED" else name


def definitions(columns: Schema) -> str:
    """The names and types of columns, as CREATE TABLE and STRUCT list them."""
    return ", ".join(f"{quote(column.name)} {type_name(column)}" for column in columns)


def described(column: Column) -> str:
    """A column's name, type and description, as ADD COLUMN takes them."""
    if not column.description:
        return definitions((column,))
    # JSON's escapes in a string are BigQuery's too.
    text = json.dumps(column.description[:_LONGEST_DESCRIPTION], ensure_ascii=False)
    return f"{definitions((column,))} OPTIONS (description = {text})"


def columns_of(fields: list[Json]) -> Schema:
    """Convert BigQuery's fields to columns. Their descriptions are for people, so they are not read."""

    def bare(field: Json) -> Json:
        inner = [bare(each) for each in field.get("fields", [])]
        return {
            "name": field["name"],
            "type": field["type"],
            "mode": field.get("mode") or "NULLABLE",
            "fields": inner,
        }

    return from_bigquery([bare(field) for field in fields])


def as_staged(columns: Schema) -> Schema:
    """Return the columns with the types that a load gives them in a staging table."""
    return tuple(
        replace(
            each, type="TIMESTAMP" if each.type == "DATETIME" else each.type, fields=as_staged(each.fields)
        )
        for each in columns
    )


def widenings(existing: Schema, wanted: Schema) -> list[Column] | None:
    """The columns whose type ALTER must widen. None if ALTER and new columns cannot give `wanted`."""
    old = {column.name: column for column in existing}
    changed = [new for new in wanted if new.name in old and not _can_grow_into(old[new.name], new)]
    can_alter = all(
        new.type in _ALTERABLE.get(old[new.name].type, ())
        and "REPEATED" not in (new.mode, old[new.name].mode)
        for new in changed
    )
    return changed if can_alter else None


def _can_grow_into(old: Column, new: Column) -> bool:
    """Whether a column can become another by gaining fields alone."""
    fields = {field.name: field for field in new.fields}
    return _kind(old) == _kind(new) and all(
        field.name in fields and _can_grow_into(field, fields[field.name]) for field in old.fields
    )


def _kind(column: Column) -> tuple[str, bool]:
    return column.type, column.mode == "REPEATED"


def grown(fields: list[Json], wanted: Schema) -> list[Json]:
    """A table's fields with the missing ones added last and the original names as descriptions.

    All else is kept, such as the policy tags that someone has set.
    """
    result = {field["name"]: dict(field) for field in fields}
    for column in wanted:
        mode = "REPEATED" if column.mode == "REPEATED" else "NULLABLE"
        field = result.setdefault(column.name, {"name": column.name, "type": column.type, "mode": mode})
        if column.description:
            field["description"] = column.description[:_LONGEST_DESCRIPTION]
        if column.fields:
            field["fields"] = grown(field.get("fields", []), column.fields)
    return list(result.values())


def has_column_policies(fields: list[Json]) -> bool:
    """Whether any column or field has a policy tag or a data policy."""
    return any(
        (field.get("policyTags") or {}).get("names")
        or field.get("dataPolicies")
        or has_column_policies(field.get("fields", []))
        for field in fields
    )


def converted(parent: str, existing: Schema, wanted: Schema, depth: int = 0) -> str:
    """A select list that gives `wanted` from a row or record with the columns `existing`.

    SQL matches a record's fields by position, so a record is taken apart where they differ. A column that
    is missing or has another type gives null: a source whose values change type is a new source.
    """
    old = {column.name: column for column in existing}
    return ", ".join(
        f"{_value(f'{parent}.{quote(new.name)}', old.get(new.name), new, depth)} AS {quote(new.name)}"
        for new in wanted
    )


def _value(sql: str, old: Column | None, new: Column, depth: int) -> str:
    """The SQL that turns the value `sql` from the type of `old` into that of `new`."""
    if old and type_name(old) == type_name(new):
        return sql
    if old is None or _kind(old) != _kind(as_staged((new,))[0]):
        return f"CAST(NULL AS {type_name(new)})"
    if new.mode == "REPEATED":
        item, offset = f"_extractor_item{depth}", f"_extractor_offset{depth}"
        each = _value(item, replace(old, mode="NULLABLE"), replace(new, mode="NULLABLE"), depth + 1)
        return f"ARRAY(SELECT {each} FROM UNNEST({sql}) AS {item} WITH OFFSET AS {offset} ORDER BY {offset})"
    if new.fields:
        return f"IF({sql} IS NULL, NULL, STRUCT({converted(sql, old.fields, new.fields, depth)}))"
    return f"DATETIME({sql}, 'UTC')"
