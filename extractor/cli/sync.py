"""`drive-extractor sync`."""

import json
import time
from typing import TYPE_CHECKING, Annotated, cast

import typer

from extractor.cli import states
from extractor.cli.extract import counts_of, show_messages, transfer_bar
from extractor.cli.process import ProcessScreen
from extractor.cli.repeating import EveryOption, end_at_ctrl_c, repeat
from extractor.cli.terminal import JsonOption, hide_outcome_logs, out, plain, print_json, print_status

if TYPE_CHECKING:
    from extractor.interface.pipeline import Pipeline
    from extractor.interface.sync_reply import SyncReply


def sync(
    folder: Annotated[str | None, typer.Argument(help="Name, ID or link. Default: every folder.")] = None,
    every: EveryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take whatever is new in Drive to the tables now. With --every, wait until a folder is quiet."""
    from extractor.interface.pipeline import Pipeline

    pipeline, started = Pipeline(), time.monotonic()
    hide_outcome_logs()
    if every or folder is None:  # The monitor then mirrors on threads.
        end_at_ctrl_c()
    if every:
        _show_rounds(pipeline, folder, every, as_json=as_json)
    reply = _run(pipeline, folder, wait_for_quiet=False)
    if as_json:
        print_json(reply.model_dump(mode="json", exclude_none=True))
    else:
        _show(pipeline, reply)
        out.print(plain(f"It took {time.monotonic() - started:.1f} s."))
    raise typer.Exit(0 if reply.ok else 1)


def _run(pipeline: "Pipeline", folder: str | None, *, wait_for_quiet: bool) -> "SyncReply":
    from extractor.interface.pipeline import RunError
    from extractor.mirror.reply import Tally

    try:
        with transfer_bar(tally := Tally()):
            return pipeline.sync(folder, wait_for_quiet=wait_for_quiet, tally=tally)
    except RunError as error:
        return cast("SyncReply", error.reply)


def _show_rounds(pipeline: "Pipeline", folder: str | None, seconds: float, *, as_json: bool) -> None:
    """Print a line of JSON for each round, or else a screen for each that differs from the one before."""
    from extractor.interface.pipeline import Pipeline

    def run_round() -> "SyncReply":
        """Run one sync under settings read anew, lest it undo what another command did under newer rules."""
        nonlocal pipeline
        if (current := Pipeline()).settings != pipeline.settings:
            pipeline = current
        return _run(pipeline, folder, wait_for_quiet=True)

    shown = None
    for reply in repeat(run_round, seconds):
        if as_json:
            print(json.dumps(reply.model_dump(mode="json", exclude_none=True)), flush=True)
        elif reply != shown:
            _show(pipeline, reply)
        shown = reply


def _show(pipeline: "Pipeline", reply: "SyncReply") -> None:
    for run in reply.mirrored:
        if run.status != "skipped" or run.warnings:
            print_status("mirrored" if run.ok else run.status, run.folder, counts_of(run))
            show_messages(run)
    told = [run.error for run in reply.mirrored if run.error]
    for each in reply.waiting:
        if each.error not in told:
            detail = states.detail(each, pipeline.settings.timezone)
            out.print(states.state(each.state), plain(each.name), detail, sep="  ", soft_wrap=True)
    states.show_loose_files(reply.loose_files, reply.loose_count)
    screen = ProcessScreen(pipeline.cloud, reply.reports, topic=None)
    screen.show_folders(reply.processed, with_table=len(reply.processed) == 1)
    screen.show_changes(reply.changes, reply.warehouse_failures)
    screen.show_where_rules_go()
    if reply.status in ("incomplete", "in_progress") and reply.error and reply.error not in told:
        print_status(reply.status, reply.error.message)
    if reply.message:
        out.print(plain(reply.message))
