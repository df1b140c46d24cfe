"""`drive-extractor accept` and `drive-extractor ignore`."""

from typing import TYPE_CHECKING, Annotated

import typer

from extractor.cli.terminal import JsonOption, out, plain, print_json, print_status

if TYPE_CHECKING:
    from extractor.flow.decide import DecisionReply

FolderArgument = Annotated[str, typer.Argument(help="Name, ID or link of a mirrored folder.")]
FilePath = Annotated[
    str | None, typer.Argument(help="A file's path in the folder, or its Drive ID. Default: every held file.")
]
Why = Annotated[str | None, typer.Option("--why", metavar="TEXT", help="The reason, for the record.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the decision back.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]

_STYLES = {"counted": "green", "held": "bold red", "ignored": "dim", "gone": "dim"}


def accept(
    folder: FolderArgument,
    path: FilePath = None,
    why: Why = None,
    undo: Undo = False,
    dry_run: DryRun = False,
    as_json: JsonOption = False,
) -> None:
    """Let a held file count, or close a question about one that does."""
    from extractor.interface.pipeline import Pipeline

    _show(Pipeline().accept(folder, path, why=why, undo=undo, dry_run=dry_run), as_json=as_json)


def ignore(
    folder: FolderArgument,
    path: FilePath = None,
    rows: Annotated[bool, typer.Option("--rows", help="Take the rows of a file that counts out.")] = False,
    why: Why = None,
    undo: Undo = False,
    dry_run: DryRun = False,
    as_json: JsonOption = False,
) -> None:
    """Dismiss a held file, and leave the table as it is."""
    from extractor.interface.pipeline import Pipeline

    _show(Pipeline().ignore(folder, path, rows=rows, why=why, undo=undo, dry_run=dry_run), as_json=as_json)


def _show(reply: "DecisionReply", *, as_json: bool) -> None:
    if as_json:
        print_json(reply.model_dump(mode="json", exclude_none=True))
    elif not reply.files:
        out.print(plain(f"Nothing in {reply.folder} waits for that."))
    else:
        _show_on_screen(reply)
    raise typer.Exit(1 if reply.refused or reply.warehouse_failures else 0)


def _show_on_screen(reply: "DecisionReply") -> None:
    from extractor.cli.preview import show_table_changes

    for file in {each.path: each for each in (*reply.files, *reply.refused)}.values():
        name = plain(f"{reply.folder}/{file.path}")
        out.print(plain(file.state, _STYLES[file.state]), name, sep="  ", soft_wrap=True)
        if file.error:
            out.print(plain(f"  {file.error.message}"), soft_wrap=True)
    show_table_changes(reply.tables, is_dry_run=reply.is_dry_run)
    for dataset, failure in reply.warehouse_failures.items():
        print_status("failed", f"BigQuery table {dataset}", failure.message)
    if reply.is_dry_run:
        out.print(plain("This was a dry run, and nothing has changed.", "dim"))
