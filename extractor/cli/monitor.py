"""`drive-extractor monitor`."""

import json
import signal
import time
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.cli import states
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
    from extractor.cloud.clients import Cloud
    from extractor.monitor.reply import MonitorReply


def monitor(
    every: Annotated[
        float | None,
        typer.Option(min=0.1, max=86400, metavar="SECONDS", help="Tick at this interval until Ctrl-C."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Mirror each new or changed folder once it is quiet."""
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings

    cloud = Cloud.connect(load_settings(Settings))
    hide_outcome_logs()
    # Ctrl-C ends the process at once. No KeyboardInterrupt would reach the runs' threads, and it is safe
    # to cut a tick off at any point.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if every:
        _repeat(cloud, every, as_json)
    reply = _tick(cloud)
    if as_json:
        print_json(reply.model_dump(mode="json", exclude_none=True))
    else:
        _show(reply, cloud.settings.timezone)
        _show_next_steps(reply)
    raise typer.Exit(0 if reply.ok else 1)


def _tick(cloud: "Cloud") -> "MonitorReply":
    from extractor.mirror.run import extract
    from extractor.monitor.tick import tick
    from extractor.status.hooks import notifying_afterwards
    from extractor.status.stops import noting_failed_tick

    with err.status("Looking at Drive"), notifying_afterwards(cloud, "command"), noting_failed_tick(cloud):
        return tick(cloud, cloud.settings.command_seconds, extract)


def _repeat(cloud: "Cloud", seconds: float, as_json: bool) -> NoReturn:
    """Tick at an interval for ever, even after a failed tick.

    JSON is printed as one line for each tick, and a table only when it has changed.
    """
    shown = None
    while True:
        started = time.monotonic()
        try:
            reply = _tick(cloud)
        except ExtractorError as error:
            log.error("%s", error)
        else:
            news = reply.model_dump(exclude={"time", "listed"})
            if as_json:
                print(json.dumps(reply.model_dump(mode="json", exclude_none=True)), flush=True)
            elif news != shown:
                _show(reply, cloud.settings.timezone)
            shown = news
        time.sleep(max(0, started + seconds - time.monotonic()))


def _show_next_steps(reply: "MonitorReply") -> None:
    if reply.counts.get("settling"):
        out.print(
            plain(
                "Run this again then, or with --every 60. SETTLE_SECONDS=0 skips the wait.",
                "dim",
            )
        )
    if reply.started:
        out.print(plain("Unless a deployment parses them, run `drive-extractor process` next.", "dim"))


def _show(reply: "MonitorReply", zone: tzinfo) -> None:
    if reply.folders:
        rows = table("Folder", "State", "Detail")
        for folder in reply.folders:
            rows.add_row(plain(folder.name), states.state(folder.state), states.detail(folder, zone))
        out.print(rows)
    states.show_loose_files(reply.loose_files, reply.loose_count)
    summary = f"{states.tally(reply.counts)}. Listed {reply.listed:,}, started {reply.started:,}."
    out.print(plain(states.moment(reply.time, zone), "dim"), summary, sep="  ", soft_wrap=True)
    if reply.message:
        print_status(reply.status, reply.message)
