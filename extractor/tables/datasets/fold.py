"""Merges the evidence of a dataset's tables into the narrowest schema that holds them all.

The order of the tables makes no difference. Each table's column is a *voter* on that column's type. Tables
that cannot be read again come as *frozen* file schemas, whose types can only widen. This module needs no
pyarrow.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from extractor.tables.currencies import common_currency
from extractor.tables.datasets.names import TOP_LEVEL_RESERVED
from extractor.tables.evidence import ColumnEvidence, Evidence, Kind, all_null, kind_of
from extractor.tables.schema import NUMBER_TYPES, Column, ColumnType, Schema, widenings

KINDS: tuple[Kind, ...] = (*(kind for kind in get_args(ColumnType) if kind != "STRING"), "LIST")
"""Every kind of column but text. Each comes before those that it widens to."""

Voters = Mapping[ColumnEvidence, int]
"""What the tables say about one column, and how many say each."""


def by_name(tables: Iterable[tuple[Sequence[ColumnEvidence], int]]) -> dict[str, Voters]:
    """The voters of each column. The commonest layout gives the order, and the others add theirs after it."""
    voters: defaultdict[str, Counter[ColumnEvidence]] = defaultdict(Counter)
    layouts = Counter[tuple[str, ...]]()
    for columns, count in tables:
        layouts[tuple(column.name for column in columns)] += count
        for column in columns:
            voters[column.name][column] += count
    ordered = sorted(layouts, key=lambda names: (-layouts[names], -len(names), names))
    names = dict.fromkeys(name for layout in ordered for name in layout)
    return {name: as_lists_beside(voters[name], voters[name]) for name in names}


def as_lists_beside(voters: Voters, others: Voters) -> Voters:
    """Return the voters, with those that may repeat turned into lists if any of the `others` is a list."""
    if not any(column.is_list for column in others):
        return voters
    listed = Counter[ColumnEvidence]()
    for column, count in voters.items():
        listed[column.as_list()] += count
    return listed


def fields_of(voters: Voters) -> dict[str, Voters]:
    return by_name((column.fields, count) for column, count in voters.items() if not column.is_list)


def items_of(voters: Voters) -> Voters:
    items = Counter[ColumnEvidence]()
    for column, count in voters.items():
        if column.is_list or column.abstains:
            items[column.item()] += count
    return items


def deciding_voters(voters: Voters) -> Voters:
    """Return the voters that have a say: those with values, and those with a declared type.

    A declared type does not tell whether the column is a list, so it has no say by itself beside lists.
    """
    has_lists = any(column.is_list for column in voters)
    return {
        column: count
        for column, count in voters.items()
        if not column.abstains or (column.is_declared and not has_lists)
    }


def schema_of(tables: Mapping[Evidence, int], frozen: Collection[Schema]) -> tuple[Schema, list[Schema]]:
    """Return the schema for these tables, and those of the `frozen` file schemas that fit it.

    `tables` counts how many tables have each evidence.
    """
    columns = by_name((evidence.columns, count) for evidence, count in tables.items())

    def schema_with(file_schemas: Sequence[Schema]) -> Schema:
        return _top_level(columns, sum(tables.values()), file_schemas)

    # One that does not fit must widen nothing for the others, so each is first tried alone.
    fitting = [
        file_schema
        for file_schema in sorted(set(frozen), key=repr)
        if _fits(file_schema, schema_with([file_schema]))
    ]
    while True:
        schema = schema_with(fitting)
        kept = [file_schema for file_schema in fitting if _fits(file_schema, schema)]
        if len(kept) == len(fitting):
            return schema, fitting
        fitting = kept


def widened(file_schema: Schema, schema: Schema) -> Schema:
    """Return a frozen file schema in the types of a schema that it fits."""
    now = {column.name: column for column in schema}
    return tuple(_widened(column, now[column.name]) for column in file_schema)


def _widened(old: Column, new: Column) -> Column:
    fields = widened(old.fields, new.fields) if old.fields and new.fields else all_null(new.fields)
    return replace(old, type=new.type, fields=fields, mode="REPEATED" if new.mode == "REPEATED" else old.mode)


def _fits(file_schema: Schema, schema: Schema) -> bool:
    now = {column.name: column for column in schema}
    return all(_column_fits(column, now[column.name]) for column in file_schema)


def _column_fits(old: Column, new: Column) -> bool:
    if old.mode == "REPEATED" and new.mode != "REPEATED":
        return False
    if old.empty and (old.mode == "REPEATED" or not old.fields or new.mode != "REPEATED"):
        return True
    is_alike = (old.mode == "REPEATED") == (new.mode == "REPEATED")
    return is_alike and new.type in widenings(old.type, long=old.long) and _fits(old.fields, new.fields)


def _top_level(columns: Mapping[str, Voters], tables: int, frozen: Sequence[Schema]) -> Schema:
    """Return the dataset's columns, the added ones last. One is required only if every table requires it."""

    def is_required(name: str) -> bool:
        requiring = sum(count for column, count in columns.get(name, {}).items() if column.is_required)
        held = (
            any(old.name == name and old.mode == "REQUIRED" for old in file_schema) for file_schema in frozen
        )
        return requiring == tables and all(held)

    def rank(column: Column) -> tuple[bool, bool]:
        is_added = any(each.is_added for each in columns.get(column.name, ()))
        return column.name in TOP_LEVEL_RESERVED, is_added

    return tuple(
        replace(column, mode="REQUIRED") if column.mode == "NULLABLE" and is_required(column.name) else column
        for column in sorted(_fold(columns, frozen), key=rank)
    )


def _fold(columns: Mapping[str, Voters], frozen: Iterable[Schema]) -> Schema:
    kept: defaultdict[str, list[Column]] = defaultdict(list)
    for file_schema in frozen:
        for column in file_schema:
            kept[column.name].append(column)
    names = dict.fromkeys([*columns, *kept])
    return tuple(_column(name, columns.get(name, {}), kept[name]) for name in names)


def _column(name: str, voters: Voters, frozen: Sequence[Column]) -> Column:
    kind = _kind(voters, [column for column in frozen if not column.empty or column.mode == "REPEATED"])
    originals = Counter({column.original: 0 for column in frozen})
    for column, count in voters.items():
        originals[column.original] += count
    original = min(originals, key=lambda each: (-originals[each], each or ""))
    if kind == "LIST":
        items = [replace(column, mode="NULLABLE") for column in frozen if column.mode == "REPEATED"]
        return replace(_column(name, items_of(voters), items), mode="REPEATED", original=original)
    fields = _fold(fields_of(voters), (column.fields for column in frozen)) if kind == "RECORD" else ()
    is_empty = all(each.holds == "nothing" and not each.is_list for each in voters)
    is_empty = is_empty and all(column.empty for column in frozen)
    currencies = [*(each.currency for each in voters), *(each.currency for each in frozen)]
    currency = common_currency(currencies) if kind in NUMBER_TYPES else None
    return Column(name, kind, fields=fields, original=original, empty=is_empty, currency=currency)


def _kind(voters: Voters, frozen: Sequence[Column]) -> Kind:
    live = [column.kinds for column in deciding_voters(voters)]
    own = _common(live) or "STRING"
    if any(column.is_declared for column in deciding_voters(voters)):
        return own
    if any(kind_of(column) == "STRING" for column in frozen):
        return "STRING"
    typed = [_kinds_of(column) for column in frozen]
    if live or typed:
        return _common([*live, *typed]) or (own if live else typed[0][0])
    # Avro and Parquet give a type even to a column without values.
    return _common([column.kinds for column in voters if column.kinds]) or "STRING"


def _kinds_of(column: Column) -> tuple[Kind, ...]:
    return ("LIST",) if column.mode == "REPEATED" else widenings(column.type, long=column.long)


def _common(choices: Sequence[tuple[Kind, ...]]) -> Kind | None:
    """Return the narrowest kind that is among each of the choices, if there is one."""
    return next((kind for kind in KINDS if choices and all(kind in kinds for kinds in choices)), None)
