"""`drive-extractor process`."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.base.logs import log
from extractor.cli.parse import names_an_option, notes_of
from extractor.cli.terminal import JsonOption, counted, err, out, plain, print_json, print_status, table
from extractor.store import layout

if TYPE_CHECKING:
    from extractor.cloud.clients import Cloud
    from extractor.flow.process import ProcessReply
    from extractor.store.reports import PartReport

_OUTCOMES = {"success": "done", "skipped": "parsed already"}
_WHERE_RULES_GO = (
    "Rules go in extractor.toml: a line [[dataset]], a `pattern` for the files such as "
    '"orders*", and the options. Then run this again.'
)
MAX_FILES_SHOWN = 50
MAX_NOTES_SHOWN = 20


def process(
    folder: Annotated[
        str | None, typer.Argument(help="Name, ID or link of a mirrored folder. Default: each in turn.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Unwrap and parse the mirrored files that are not parsed yet."""
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings

    cloud = Cloud.connect(load_settings(Settings))
    log.addFilter(_not_in_reply)
    view = _View(cloud, is_brief=folder is None)
    replies = []
    for target in _mirrored(cloud) if folder is None else [folder]:
        started = time.monotonic()
        replies.append(reply := _run(cloud, target))
        if not as_json:
            view.show(reply, time.monotonic() - started)
    if as_json:
        documents = [reply.model_dump(mode="json", exclude_none=True) for reply in replies]
        print_json(documents if folder is None else documents[0])
    else:
        view.finish(replies)
    raise typer.Exit(0 if all(reply.ok for reply in replies) else 1)


def _mirrored(cloud: "Cloud") -> list[str]:
    from extractor.store.commits import list_markers

    return sorted(marker.folder for marker in list_markers(cloud.archive))


def _run(cloud: "Cloud", target: str) -> "ProcessReply":
    from extractor.base.deadline import Deadline
    from extractor.flow import process as flow

    with _progress_bar() as progress:
        return flow.process(cloud.until(Deadline(cloud.settings.command_seconds)), target, progress)


def _not_in_reply(record: logging.LogRecord) -> bool:
    return "code" not in getattr(record, "fields", {})


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not err.is_terminal:
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    with Progress(
        "{task.description}", BarColumn(), MofNCompleteColumn(), console=err, transient=True
    ) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda done, total: bar.update(task, description="Parsing", completed=done, total=total)


class _View:
    """`is_brief` gives a line for each folder that had work, and no table."""

    def __init__(self, cloud: "Cloud", *, is_brief: bool) -> None:
        self._cloud, self._is_brief = cloud, is_brief
        self._notes_shown: set[str] = set()
        self._needs_rule = False

    def show(self, reply: "ProcessReply", seconds: float) -> None:
        if self._is_brief and reply.status == "skipped":
            return
        topic = self._cloud.settings.parse_topic
        # A terminal may show the cells that replies and logs leave out, so the causes come from the reports.
        parts, causes = (
            _read_reports(self._cloud, reply) if reply.http_status < 500 and not topic else ([], [])
        )
        if parts and not self._is_brief:
            _show_tables(parts, len(reply.paths))
        summary = _summary(reply, topic)
        print_status(reply.status, reply.folder, summary and f"{summary} in {seconds:.1f} s")
        for line in causes or filter(None, [reply.error and reply.error.message, reply.message]):
            out.print(plain(line), soft_wrap=True)
        self._needs_rule |= any(map(names_an_option, causes))
        self._show_notes(parts, reply.folder or "")

    def _show_notes(self, parts: "list[PartReport]", folder: str) -> None:
        """What was left out or assumed, once for each dataset."""
        every = [
            *(
                f"{each.dataset}: {note}"
                for part in parts
                for each in part.tables
                for note in notes_of(dict(each))
            ),
            *(f"{part.path}: {note}" for part in parts if part.reader for note in part.notes),
        ]
        notes = [note for note in dict.fromkeys(every) if note not in self._notes_shown]
        self._notes_shown.update(notes)
        for note in notes[:MAX_NOTES_SHOWN]:
            out.print(plain(f"  {note}", "yellow"), soft_wrap=True)
        if len(notes) > MAX_NOTES_SHOWN:
            uri = self._cloud.pipeline.uri(layout.reports(folder))
            out.print(plain(f"  More notes are in {uri}", "dim"), soft_wrap=True)

    def finish(self, replies: "list[ProcessReply]") -> None:
        if self._is_brief:
            counts = Counter(_OUTCOMES.get(reply.status, reply.status) for reply in replies)
            tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
            out.print(
                f"Folders: {tally}." if tally else "No folder is mirrored yet. Run `monitor` or `extract`."
            )
        if self._needs_rule:
            out.print(plain(_WHERE_RULES_GO, "dim"))


def _summary(reply: "ProcessReply", topic: str | None) -> str:
    counts = reply.counts
    numbers = {"parsed": counts.success, "passed through": counts.passed_through, "failed": counts.failed}
    if topic:
        numbers = {f"queued on {topic}": counts.queued}
    summary = ", ".join(f"{count:,} {name}" for name, count in numbers.items() if count)
    return summary + (f" ({counted(counts.rows, 'row')})" if counts.rows else "")


def _read_reports(cloud: "Cloud", reply: "ProcessReply") -> "tuple[list[PartReport], list[str]]":
    """The parts of the first files, and what went wrong."""
    from extractor.base.threads import in_parallel
    from extractor.store.reports import BatchReport, about, read_report

    folder = reply.folder or ""
    paths = dict.fromkeys([*(failure.path for failure in reply.failures), *reply.paths[:MAX_FILES_SHOWN]])
    reports = [
        found[0]
        for found in in_parallel(lambda path: read_report(cloud.pipeline, folder, path), paths)
        if found
    ]
    causes = [about(report.path, report.error) for report in reports if report.error]
    name = layout.batch_report(folder)
    if found := reply.error and cloud.pipeline.read(name):
        batch = BatchReport.from_bytes(found[0], cloud.pipeline.uri(name))
        causes += [problem.message for problem in batch.problems]
    return [part for report in reports for part in report.parts], causes


def _show_tables(parts: "list[PartReport]", files: int) -> None:
    rows = table("File", "Dataset", "Rows", "Rejected", right=("Rows", "Rejected"))
    for part in parts[: 2 * MAX_FILES_SHOWN]:
        for each in part.tables:
            rejected = f"{each.rows_rejected:,}" if each.rows_rejected else ""
            rows.add_row(plain(part.path), plain(each.dataset), f"{each.rows_written:,}", rejected)
        if not part.tables:
            rows.add_row(plain(part.path), "no table" if part.reader else "passed through", style="dim")
    if files > MAX_FILES_SHOWN:
        rows.add_row(f"and {files - MAX_FILES_SHOWN:,} more", style="dim")
    out.print(rows)
