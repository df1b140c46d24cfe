"""`drive-extractor extract`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from extractor.cli.terminal import (
    JsonOption,
    err,
    hide_outcome_logs,
    out,
    plain,
    print_json,
    print_status,
    table,
)

if TYPE_CHECKING:
    from extractor.mirror.reply import ExtractReply, Tally


def extract(
    folder: Annotated[
        str | None, typer.Argument(help="Name, ID or link. Default: TARGET_CHILD_FOLDER.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be mirrored; write nothing.")
    ] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Commit what has come, changed, moved or gone since the marker.")
    ] = False,
    file: Annotated[
        str | None, typer.Option(help="Mirror only this file (ID or link), with no marker.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Mirror a child folder of PARENT_FOLDER into both buckets."""
    from extractor.base.triggers import checked_parameters
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings
    from extractor.mirror import run
    from extractor.mirror.reply import Tally
    from extractor.source.extract_request import ExtractRequest
    from extractor.status.hooks import check_and_notify
    from extractor.status.stops import note_run

    settings = load_settings(Settings)
    values = {"target_child_folder": folder, "dry_run": dry_run, "refresh": refresh, "file": file}
    request, tally, started = checked_parameters(ExtractRequest, values), Tally(), time.monotonic()
    hide_outcome_logs()
    cloud = Cloud.connect(settings)
    with _progress_bar(tally):
        reply = run.extract(cloud, request, datetime.now(UTC), settings.command_seconds, tally)
    note_run(cloud, request, reply)
    if as_json:
        print_json(reply.model_dump(mode="json", exclude_none=True))
    else:
        show_reply(reply, time.monotonic() - started)
    if not dry_run:
        check_and_notify(cloud, "command")
    raise typer.Exit(0 if reply.ok else 1)


@contextmanager
def _progress_bar(tally: "Tally") -> Iterator[None]:
    if not err.is_terminal:
        yield
        return
    from rich import progress
    from rich.live import Live

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    bar = progress.Progress("{task.description}", *columns, progress.TimeRemainingColumn())
    task = bar.add_task("", total=None)

    def current() -> progress.Progress:
        files = f"{tally.files_done:,}/{tally.files:,} files" if tally.files else "Listing"
        bar.update(task, description=files, total=tally.bytes or None, completed=tally.bytes_done)
        return bar

    with Live(get_renderable=current, console=err, transient=True):
        yield


def show_reply(reply: "ExtractReply", seconds: float) -> None:
    if reply.files is not None:
        _show_plan(reply)
    counts = reply.counts.model_dump(exclude={"files", "bytes"})
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    summary += f" ({decimal(reply.counts.bytes)}) in {seconds:.1f} s" if reply.counts.files else ""
    print_status(reply.status, reply.folder, summary)
    for line in filter(None, [reply.error and reply.error.message, reply.message]):
        out.print(plain(line), soft_wrap=True)
    for warning in reply.warnings:
        out.print(plain("Warning:", "yellow"), plain(warning), soft_wrap=True)
    if reply.manifest:
        out.print(plain(f"Manifest: {reply.manifest}", "dim"), soft_wrap=True)


def _show_plan(reply: "ExtractReply") -> None:
    rows = table("Path", "Size", "Would be", right=("Size",))
    for file in reply.files or ():
        size = "export" if file.size is None else decimal(file.size)
        outcome = f"{file.status}, now called {file.drive_path}" if file.moved_from else file.status
        rows.add_row(plain(file.path), size, plain(outcome))
    for each in reply.skipped or ():
        rows.add_row(plain(each.drive_path), "", f"skipped: {each.reason}", style="dim")
    out.print(rows)
