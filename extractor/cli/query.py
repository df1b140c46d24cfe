"""`drive-extractor query`."""

import base64
import csv
import json
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len

from extractor.base.errors import BadRequestError
from extractor.base.formulas import inert
from extractor.base.logs import printable
from extractor.cli.terminal import JsonOption, counted, out, plain, table

if TYPE_CHECKING:
    import pyarrow as pa

MAX_ROWS_SHOWN = 200
WIDEST_TEXT = 20
"""In a table that is too wide for the screen, longer text is cut to this many characters."""
COLUMN_GAP = 3
ELLIPSIS = "…"

_ALL_BUT_LAYOUT = re.compile(r"[^\t\r\n]+")

ResultRows = Iterator[tuple[Any, ...]]


def query(
    sql: Annotated[
        str, typer.Argument(help="DuckDB's SQL, in which each dataset is a table. - reads it in.")
    ],
    as_json: JsonOption = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")
    ] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="With --csv: leave all text as it is, for programs.")
    ] = False,
) -> None:
    """Run SQL over the committed tables, with no warehouse."""
    from extractor.interface.pipeline import Pipeline

    if as_json and as_csv:
        raise BadRequestError("bad_request", "Choose one of --json and --csv.")
    if exact and not as_csv:
        raise BadRequestError("bad_request", "--exact goes with --csv. --json is always exact.")
    with Pipeline().query_in_batches(sys.stdin.read() if sql == "-" else sql) as result:
        if result is None:
            return
        rows = (row for batch in result for row in zip(*map(_values, batch.columns), strict=True))
        if as_json:
            _print_json(result.schema, rows)
        elif as_csv:
            _print_csv(result.schema, rows, exact=exact)
        else:
            _print_table(result.schema, rows)


def _values(column: "pa.Array") -> list[Any]:
    try:
        return list(column.to_pylist())
    except OverflowError:
        raise BadRequestError(
            "query_failed", "The result has a date outside the years 1 to 9999. Cast its column to VARCHAR."
        ) from None


@dataclass
class _ShownColumn:
    """A column of the table on the screen. A null is None."""

    name: str
    cells: list[str | None]
    is_number: bool = False

    @property
    def width(self) -> int:
        texts = ["null" if cell is None else cell for cell in self.cells]
        return max(map(cell_len, [self.name, *texts])) + COLUMN_GAP

    def shortened(self) -> "_ShownColumn":
        """The column with its long texts cut. A number is never cut."""
        if self.is_number:
            return self
        return _ShownColumn(self.name, [cell and _shortened(cell) for cell in self.cells])


def _print_table(schema: "pa.Schema", rows: ResultRows) -> None:
    """Print the first rows, each on one line. Columns that do not fit are left out from the middle."""
    from pyarrow import types

    first_rows = list(islice(rows, MAX_ROWS_SHOWN))
    columns = []
    for index, field in enumerate(schema):
        cells = [None if row[index] is None else printable(_text(row[index])) for row in first_rows]
        is_number = any(test(field.type) for test in (types.is_integer, types.is_floating, types.is_decimal))
        columns.append(_ShownColumn(printable(field.name), cells, is_number))
    notes = []
    if next(rows, None) is not None:
        notes.append(f"The first {MAX_ROWS_SHOWN} rows.")
    if len(columns) > 1 and not _fit(columns):
        shortened = [column.shortened() for column in columns]
        if not _fit(shortened):
            left, right = _outer_columns(shortened)
            notes.append(f"{len(left) + len(right)} of {len(columns)} columns.")
            shortened = [*left, _ShownColumn(ELLIPSIS, [ELLIPSIS] * len(first_rows)), *right]
        elif shortened != columns:
            notes.append("Long texts are cut.")
        columns = shortened
    shown = table(
        *(each.name for each in columns), right=tuple(each.name for each in columns if each.is_number)
    )
    for row in zip(*(column.cells for column in columns), strict=True):
        shown.add_row(*(plain("null", "dim") if cell is None else plain(cell) for cell in row))
    out.print(shown)
    footer = (
        " ".join([*notes, "--csv and --json print it all."]) if notes else counted(len(first_rows), "row")
    )
    out.print(plain(footer, "dim"))


def _fit(columns: list[_ShownColumn]) -> bool:
    return sum(column.width for column in columns) < out.width


def _outer_columns(columns: list[_ShownColumn]) -> tuple[list[_ShownColumn], list[_ShownColumn]]:
    """The first and the last columns, taken from each end in turn while they fit beside an ellipsis."""
    left, middle = columns[:1], columns[1:]
    right: list[_ShownColumn] = []
    while middle:
        takes_last = len(right) < len(left)
        column = middle.pop() if takes_last else middle.pop(0)
        if not _fit([*left, _ShownColumn(ELLIPSIS, []), column, *right]):
            break
        if takes_last:
            right.append(column)
        else:
            left.append(column)
    return left, right[::-1]


def _shortened(text: str) -> str:
    return text if len(text) <= WIDEST_TEXT else text[: WIDEST_TEXT - 1] + ELLIPSIS


def _print_csv(schema: "pa.Schema", rows: ResultRows, *, exact: bool) -> None:
    as_cell = _text if exact else _inert_text
    # The writer quotes the characters of its own line ending, so it must be given both.
    writer = csv.writer(_LineFeedOutput(), lineterminator="\r\n")
    writer.writerow(map(as_cell, schema.names))
    writer.writerows([None if value is None else as_cell(value) for value in row] for row in rows)


class _LineFeedOutput:
    """Prints the lines of a CSV writer, each ended by a line feed alone."""

    def write(self, line: str) -> None:
        sys.stdout.write(line.removesuffix("\r\n") + "\n")


def _inert_text(value: object) -> str:
    """A value as text that neither a spreadsheet nor a terminal will run. Numbers stay as they are."""
    text = _text(value)
    if not isinstance(value, str | bytes):
        return text
    return inert(_ALL_BUT_LAYOUT.sub(lambda match: printable(match[0]), text))


def _print_json(schema: "pa.Schema", rows: ResultRows) -> None:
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
