"""What every command prints with. Users' text passes through `plain`, so that it stays text."""

import io
import json
import sys
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from extractor.base.logs import printable

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_STYLES = {"success": "bold green", "skipped": "bold cyan", "failed": "bold red"}

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def escape_what_cannot_be_shown() -> None:
    """Print `é` as `\\xe9` where the locale has no such character, as Python does on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def plain(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(*columns: str, title: str | None = None, right: tuple[str, ...] = ()) -> Table:
    """An empty table; the columns named in `right` hold numbers."""
    result = Table(box=box.SIMPLE_HEAD, title=plain(title, "bold") if title else None, title_justify="left")
    for column in columns:
        result.add_column(plain(column), justify="right" if column in right else "left", overflow="fold")
    return result


def print_status(status: str, *details: str | None) -> None:
    styled = plain(status, _STYLES.get(status, "bold yellow"))
    out.print(styled, *(plain(detail) for detail in details if detail), sep="  ", soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))
