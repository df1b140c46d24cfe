"""`parse`: local files to Parquet or JSON Lines. `schema` shares its options and its way of reporting."""

import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.cli.terminal import JsonOption, counted, err, out, plain, print_json

if TYPE_CHECKING:
    from extractor.tables.local import Parsed
    from extractor.tables.results import TableResult

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A file, an archive or a directory.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", "-s", metavar="OPTION=VALUE", help="A dataset option for this run, such as header=false."
    ),
]


def parse(
    file: FileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the tables go.")],
    options: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Parse local files into a Parquet file for each table. Needs no cloud settings."""
    from extractor.interface import local_files

    results = []
    for parsed in local_files.parse(file, output, overrides_of(options)):
        results.append(parsed)
        if not as_json:
            _show(parsed)
    if as_json:
        print_json([parsed.as_json() for parsed in results])
    raise typer.Exit(any(parsed.has_failed for parsed in results))


def overrides_of(options: list[str] | None) -> dict[str, object]:
    """Read the `--set` options. A value is TOML if it can be, and else text, so it needs no quotes."""
    overrides: dict[str, object] = {}
    for option in options or ():
        name, _, text = option.partition("=")
        try:
            as_toml = tomllib.loads(option)
        except tomllib.TOMLDecodeError:
            as_toml = {}
        # TOML takes `5_2` for 52 and `1.10` for 1.1, and a tab can have such a name.
        if not as_toml or re.fullmatch(r"\d+\D.*", text.strip()):
            as_toml = {name.strip(): "\t" if text == r"\t" else text}
        overrides |= as_toml
    return overrides


def _show(parsed: "Parsed") -> None:
    for table in parsed.result.tables if parsed.result else ():
        out.print(heading(parsed, table), soft_wrap=True)
        show_notes(table)
    show_outcome(parsed)
    for path in parsed.files.values():
        out.print(plain(f"  → {path}", "green"), soft_wrap=True)


def heading(parsed: "Parsed", table: "TableResult") -> object:
    place = f"{parsed.path}, tab {table.tab}" if table.tab else parsed.path
    rejected = f", {table.rows_rejected:,} rejected" if table.rows_rejected else ""
    counts = f"{counted(table.rows_written, 'row')}{rejected}, {counted(len(table.columns), 'column')}"
    return plain(table.dataset, "bold") + plain(f": {counts}") + plain(f"  from {place}", "dim")


def show_notes(table: "TableResult") -> None:
    from extractor.interface.local_files import notes_of

    for note in notes_of(dict(table)):
        out.print(plain(f"  {note}", "yellow"), soft_wrap=True)
    for check in table.failed_checks:
        out.print(plain(f"  {check.message}", "red"), soft_wrap=True)
    if not table.failed_checks:
        return
    for cell in table.bad_cells.cells:
        out.print(plain(f"    {cell.place}: {cell.value!r}. {cell.why}"), soft_wrap=True)


def show_outcome(parsed: "Parsed") -> None:
    from extractor.config.mentions import advises_a_rule
    from extractor.tables.failures import detail_of

    if parsed.error:
        err.print(
            plain("Error:", "bold red"), plain(f"{parsed.path}: {detail_of(parsed.error)}"), soft_wrap=True
        )
    if parsed.error and advises_a_rule(parsed.error.message):
        err.print(
            plain("Try an option with --set NAME=VALUE, and keep it in a rule in extractor.toml.", "dim")
        )
    for note in parsed.result.notes if parsed.result else ():
        out.print(plain(f"{parsed.path}: {note}", "yellow"), soft_wrap=True)
