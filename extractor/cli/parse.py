"""`parse`: local files to Parquet or JSON Lines. `schema` shares its options and its way of reporting."""

import gc
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from extractor.base.errors import SettingsError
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
    results = []
    for parsed in parse_locally(file, output, overrides_of(options)):
        results.append(parsed)
        if not as_json:
            _show(parsed)
    if as_json:
        print_json([parsed.as_json() for parsed in results])
    raise typer.Exit(any(parsed.error for parsed in results))


def overrides_of(options: list[str] | None) -> dict[str, object]:
    """Read the `--set` options. A value is TOML if it can be, and else text, so it needs no quotes."""
    overrides: dict[str, object] = {}
    for option in options or ():
        try:
            overrides |= tomllib.loads(option)
        except tomllib.TOMLDecodeError:
            name, _, text = option.partition("=")
            overrides[name.strip()] = "\t" if text == r"\t" else text
    return overrides


def parse_locally(file: Path, output: Path, overrides: dict[str, object]) -> Iterator["Parsed"]:
    """Parse local files into `output`, with `overrides` laid over each rule and over the defaults."""
    from pydantic import ValidationError

    from extractor.config.rules import DatasetRule
    from extractor.config.settings import ParseSettings, load_settings
    from extractor.tables.startup import import_arrow_alone

    settings = load_settings(ParseSettings)
    try:
        rules = [
            DatasetRule.model_validate(rule.model_dump(exclude_unset=True) | overrides)
            for rule in (*settings.dataset, DatasetRule())
        ]
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"--set {'.'.join(map(str, problem['loc']))}".strip()
        raise SettingsError(
            "bad_option", f"{where}: {problem['msg'].removeprefix('Value error, ')}."
        ) from None
    settings = settings.model_copy(update={"dataset": rules})
    import_arrow_alone(settings.rules)
    from extractor.tables.local import LocalRun

    gc.freeze()  # Or every collection, and the exit, would go through all that has been imported.
    try:
        yield from LocalRun(output, settings).parse(file)
    except OSError as error:
        raise SettingsError(
            "local_file", f"Cannot use {error.filename or output}: {error.strerror}."
        ) from None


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


def notes_of(table: Mapping[str, Any]) -> list[str]:
    """The notes to print for a table, given the fields of its result or its report."""
    nulls = [
        f"Read as null in {column}: "
        + ", ".join(f"{text} ({count:,})" for text, count in spellings.items())
        + "."
        for column, spellings in table["null_spellings"].items()
    ]
    return [*table["notes"], *nulls]


def show_notes(table: "TableResult") -> None:
    for note in notes_of(dict(table)):
        out.print(plain(f"  {note}", "yellow"), soft_wrap=True)


def names_an_option(message: str) -> bool:
    """Whether an error's message advises a rule or an option."""
    return bool(re.search(r"\[\[(dataset|file)\]\]|\w = |`\w+`|max_rejected_rows", message))


def show_outcome(parsed: "Parsed") -> None:
    from extractor.tables.failures import detail_of

    if parsed.error:
        err.print(
            plain("Error:", "bold red"), plain(f"{parsed.path}: {detail_of(parsed.error)}"), soft_wrap=True
        )
    if parsed.error and names_an_option(parsed.error.message):
        err.print(
            plain("Try an option with --set NAME=VALUE, and keep it in a rule in extractor.toml.", "dim")
        )
    for note in parsed.result.notes if parsed.result else ():
        out.print(plain(f"{parsed.path}: {note}", "yellow"), soft_wrap=True)
