"""`schema`: what a local file would become."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.cli.parse import (
    FileArgument,
    SetOption,
    heading,
    overrides_of,
    show_notes,
    show_outcome,
)
from extractor.cli.terminal import JsonOption, out, plain, print_json, table

if TYPE_CHECKING:
    from extractor.tables.local import Parsed
    from extractor.tables.results import TableResult

SampleRows = list[dict[str, str | None]]
_WIDEST_CELL = 40


def schema(
    file: FileArgument,
    rows: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many rows to show.")] = 5,
    options: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the schema and first rows of local files. Every row is checked; nothing is kept."""
    from extractor.interface import local_files

    overrides = overrides_of(options) | local_files.ONE_PARQUET_FILE
    documents, failed = [], False
    with TemporaryDirectory() as scratch:
        for parsed in local_files.parse(file, Path(scratch), overrides):
            tables = [
                (each, _first_rows(parsed, each, rows))
                for each in (parsed.result.tables if parsed.result else ())
            ]
            failed |= parsed.has_failed
            if as_json:
                documents.append(_document(parsed, tables))
            else:
                _show(parsed, tables)
    if as_json:
        print_json(documents)
    raise typer.Exit(failed)


def _first_rows(parsed: "Parsed", result: "TableResult", count: int) -> SampleRows:
    import pyarrow.parquet as pq

    from extractor.tables.types.arrays import as_text

    if not count or not result.rows_written:
        return []
    with parsed.files[result.outputs[0]].open("rb") as stream:
        batch = next(pq.ParquetFile(stream, pre_buffer=False).iter_batches(count, use_threads=False))
    columns = [as_text(column).to_pylist() for column in batch.columns]
    return [dict(zip(batch.schema.names, row, strict=True)) for row in zip(*columns, strict=True)]


def _document(parsed: "Parsed", tables: list[tuple["TableResult", SampleRows]]) -> dict[str, object]:
    from extractor.tables.schema import to_bigquery

    described = [
        result.model_dump(mode="json", exclude={"columns", "outputs", "evidence", "examples", "misfits"})
        | {"schema": to_bigquery(result.columns), "first_rows": rows}
        for result, rows in tables
    ]
    return {key: value for key, value in parsed.as_json().items() if key != "files"} | {"tables": described}


def _show(parsed: "Parsed", tables: list[tuple["TableResult", SampleRows]]) -> None:
    for result, rows in tables:
        out.print(heading(parsed, result), soft_wrap=True)
        _show_columns(result)
        _show_rows(result, rows)
        show_notes(result)
    show_outcome(parsed)


def _show_columns(result: "TableResult") -> None:
    from extractor.tables.schema import flattened

    originals = {clean: original for original, clean in result.names}
    view = table("Column", "Type", "Format", "Nulls", "In the file", right=("Nulls",))
    for path, column in flattened(result.columns):
        kind: str = "(no values yet)" if column.empty else column.type
        kind = {"REPEATED": f"list of {kind}", "REQUIRED": f"{kind}, required"}.get(column.mode, kind)
        nulls, original = result.null_counts.get(path), originals.get(path, path)
        cells = (column.format or "", f"{nulls:,}" if nulls else "", original if original != path else "")
        view.add_row(plain(path), plain(kind, "cyan"), *map(plain, cells))
    out.print(view)


def _show_rows(result: "TableResult", rows: SampleRows) -> None:
    """Print the first rows. Columns that the terminal has no room for go on in a further table."""
    numbers = tuple(
        column.name for column in result.columns if column.type in ("INTEGER", "NUMERIC", "FLOAT")
    )
    shown = [{name: _shortened(value) for name, value in row.items()} for row in rows]
    for names in _column_groups(shown):
        view = table(*names, right=numbers)
        for row in shown:
            view.add_row(*(plain("null", "dim") if row[name] is None else plain(row[name]) for name in names))
        out.print(view)


def _shortened(value: str | None) -> str | None:
    return value[: _WIDEST_CELL - 1] + "…" if value and len(value) > _WIDEST_CELL else value


def _column_groups(rows: SampleRows) -> list[list[str]]:
    """Split the columns' names into groups that each fit the terminal's width."""
    groups: list[list[str]] = []
    room = 0
    for name in rows[0] if rows else ():
        width = 3 + max(len(name), *(plain(row[name]).cell_len for row in rows))
        if width > room:
            groups.append([])
            room = out.width - 1
        groups[-1].append(name)
        room -= width
    return groups
