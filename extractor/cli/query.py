"""`drive-extractor query`."""

import base64
import csv
import json
import math
import sys
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from extractor.base.errors import BadRequestError
from extractor.cli.terminal import JsonOption, counted, out, plain, table

if TYPE_CHECKING:
    import pyarrow as pa

MOST_ROWS_SHOWN = 200

Rows = Iterator[tuple[Any, ...]]


def query(
    sql: Annotated[
        str, typer.Argument(help="DuckDB's SQL, in which each dataset is a table. - reads it in.")
    ],
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Run SQL over the committed tables, with no warehouse."""
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings
    from extractor.warehouse.query import run_query

    if as_json and as_csv:
        raise BadRequestError("bad_request", "Choose one of --json and --csv.")
    pipeline = Cloud.connect(load_settings(Settings)).pipeline
    with run_query(pipeline, sys.stdin.read() if sql == "-" else sql) as result:
        if result is None:
            return
        rows = (
            row for batch in result for row in zip(*(each.to_pylist() for each in batch.columns), strict=True)
        )
        (_print_json if as_json else _print_csv if as_csv else _print_table)(result.schema, rows)


def _print_table(schema: "pa.Schema", rows: Rows) -> None:
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_decimal)
    numbers = tuple(each.name for each in schema if any(test(each.type) for test in tests))
    shown = table(*schema.names, right=numbers)
    for row in islice(rows, MOST_ROWS_SHOWN):
        shown.add_row(*(plain("null", "dim") if value is None else plain(_text(value)) for value in row))
    is_all = next(rows, None) is None
    out.print(shown)
    more = f"The first {MOST_ROWS_SHOWN} rows. --csv and --json print them all."
    out.print(plain(counted(shown.row_count, "row") if is_all else more, "dim"))


def _print_csv(schema: "pa.Schema", rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(schema.names)
    writer.writerows([None if value is None else _text(value) for value in row] for row in rows)


def _print_json(schema: "pa.Schema", rows: Rows) -> None:
    """Print a list of objects, one to a line. The list is closed only once the query has succeeded."""
    names = schema.names
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadRequestError("bad_request", f"Two columns are called {repeated[0]}. Rename one with AS.")
    separator = ""
    sys.stdout.write("[")
    for row in rows:
        sys.stdout.write(f"{separator}\n  {_json(dict(zip(names, row, strict=True)))}")
        separator = ","
    sys.stdout.write("\n]\n" if separator else "]\n")


def _json(value: object) -> str:
    """A value as JSON. Unlike `json.dumps`, this writes a decimal as a number with all of its digits."""
    match value:
        case dict():
            return "{" + ", ".join(f"{json.dumps(key)}: {_json(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_json, value)) + "]"
        case Decimal():
            return _text(value)
        case float() if math.isfinite(value):
            return json.dumps(value)
        case None | int():
            return json.dumps(value)
    return json.dumps(_text(value))


def _text(value: object) -> str:
    match value:
        case Decimal():
            digits = format(value, "f")
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
        case bool() | dict() | list() | tuple():
            return _json(value)
    return str(value)
