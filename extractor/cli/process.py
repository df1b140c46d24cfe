"""`drive-extractor process`."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.base.logs import log
from extractor.cli.terminal import JsonOption, counted, err, out, plain, print_json, print_status, table
from extractor.store import layout

if TYPE_CHECKING:
    from extractor.base.models import Failure
    from extractor.cloud.clients import Cloud
    from extractor.flow.process import ProcessOutcome
    from extractor.flow.replies import ProcessReply
    from extractor.store.catalog import Event
    from extractor.store.reports import PartReport, Report

_OUTCOMES = {"success": "done", "skipped": "parsed already"}
_WHERE_RULES_GO = (
    "Rules go in extractor.toml: a line [[dataset]] or [[file]], a `pattern` for the files such as "
    '"orders*", and the options (see docs/rules.md). Then run this again.'
)
MAX_FILES_SHOWN = 50
MAX_NOTES_SHOWN = 20
MAX_FOLDERS_DETAILED = 30


def process(
    folder: Annotated[
        str | None, typer.Argument(help="Name, ID or link of a mirrored folder. Default: all of them.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring the tables up to date with the mirrored files and the rules."""
    from extractor.interface.pipeline import Pipeline

    pipeline, started = Pipeline(), time.monotonic()
    if dry_run:
        from extractor.cli.preview import show_preview

        return show_preview(pipeline.preview(folder), as_json=as_json)
    log.addFilter(_not_in_reply)
    with _progress_bar() as progress:
        outcome = pipeline.process_in_detail(folder, progress)
    asked = outcome.replies[:1] if folder else outcome.replies
    if as_json:
        documents = [reply.model_dump(mode="json", exclude_none=True) for reply in asked]
        print_json(documents[0] if folder else documents)
    else:
        screen = ProcessScreen(pipeline.cloud, outcome.reports, pipeline.settings.parse_topic)
        _show(screen, outcome, time.monotonic() - started, is_one_folder=folder is not None)
    raise typer.Exit(0 if all(reply.ok for reply in asked) and not outcome.warehouse_failures else 1)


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


def _show(screen: "ProcessScreen", outcome: "ProcessOutcome", seconds: float, *, is_one_folder: bool) -> None:
    shown = [reply for reply in outcome.replies if is_one_folder or reply.status != "skipped"]
    screen.show_folders(shown, with_table=is_one_folder)
    screen.show_changes(outcome.events, outcome.warehouse_failures)
    counts = Counter(_OUTCOMES.get(reply.status, reply.status) for reply in outcome.replies)
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if not tally:
        out.print("No folder is mirrored yet. Run `drive-extractor sync`.")
    elif is_one_folder:
        out.print(plain(f"It took {seconds:.1f} s."))
    else:
        out.print(plain(f"Folders: {tally}. It took {seconds:.1f} s."))
    screen.show_where_rules_go()


class ProcessScreen:
    """Shows what a run has done to the tables, for `process` and for `sync`."""

    def __init__(self, cloud: "Cloud", written: "Mapping[str, Report]", topic: str | None) -> None:
        """`written` are the reports that need not be fetched, and `topic` is where the jobs have gone."""
        self._cloud, self._written, self._topic = cloud, written, topic
        self._notes_shown: set[str] = set()
        self._needs_rule = False

    def show_folders(self, replies: "list[ProcessReply]", *, with_table: bool) -> None:
        """Give each folder a line. `with_table` also lists the files of the first."""
        for number, reply in enumerate(replies):
            reports = self._reports(reply, with_successes=number < MAX_FOLDERS_DETAILED)
            if number == 0 and with_table:
                _show_tables(_parts_taken(reply, reports), len(reply.paths))
            self._show_folder(reply, reports)

    def show_changes(self, events: "list[Event]", warehouse_failures: "Mapping[str, Failure]") -> None:
        for event in events[:MAX_NOTES_SHOWN]:
            out.print(plain(event.message, "yellow"), soft_wrap=True)
        if (more := len(events) - MAX_NOTES_SHOWN) > 0:
            out.print(plain(f"There are {more:,} more such changes.", "yellow"))
        for dataset, failure in warehouse_failures.items():
            print_status("failed", f"BigQuery table {dataset}", failure.message)

    def show_where_rules_go(self) -> None:
        if self._needs_rule:
            out.print(plain(_WHERE_RULES_GO, "dim"))

    def _reports(self, reply: "ProcessReply", *, with_successes: bool) -> "list[Report]":
        from extractor.base.threads import in_parallel
        from extractor.store.reports import read_report

        def report_of(path: str) -> "Report | None":
            folder = reply.folder or ""
            return self._written.get(layout.report(folder, path)) or read_report(
                self._cloud.pipeline, folder, path
            )

        paths = [failure.path for failure in reply.failures]
        if with_successes:
            paths += reply.paths[:MAX_FILES_SHOWN]
        return [*filter(None, in_parallel(report_of, list(dict.fromkeys(paths))))]

    def _show_folder(self, reply: "ProcessReply", reports: "list[Report]") -> None:
        from extractor.config.mentions import advises_a_rule
        from extractor.store.reports import BatchReport, about

        print_status(reply.status, reply.folder, _summary(reply, self._topic))
        # A terminal may show the cells that replies and logs leave out, so the causes come from the reports.
        causes = [about(report.drive_path or report.path, report.error) for report in reports if report.error]
        if found := reply.error and self._cloud.pipeline.read(layout.batch_report(reply.folder or "")):
            causes += [problem.message for problem in BatchReport.from_bytes(found.data, found.uri).problems]
        if reply.error and (reply.http_status >= 500 or not causes):
            causes.append(reply.error.message)
        for line in filter(None, [*causes, reply.message]):
            out.print(plain(line), soft_wrap=True)
        self._needs_rule |= any(map(advises_a_rule, causes))
        self._show_notes(reports, _parts_taken(reply, reports), reply.folder or "")

    def _show_notes(self, reports: "list[Report]", parts: "list[PartReport]", folder: str) -> None:
        """Show what was left out or assumed, once for each dataset."""
        from extractor.interface.local_files import notes_of
        from extractor.tables import text_notes

        every = [
            *(f"{report.drive_path}: {note}" for report in reports for note in report.notes),
            *(
                f"{each.dataset}: {note}"
                for part in parts
                for each in part.tables
                for note in notes_of(dict(each))
            ),
            *(f"{part.path}: {note}" for part in parts if part.reader for note in part.notes),
        ]
        notes = []
        for note in every:
            gist = text_notes.gist_of(note)
            if gist not in self._notes_shown:
                self._notes_shown.add(gist)
                notes.append(note)
        for note in notes[:MAX_NOTES_SHOWN]:
            out.print(plain(f"  {note}", "yellow"), soft_wrap=True)
        if len(notes) > MAX_NOTES_SHOWN:
            uri = self._cloud.pipeline.uri(layout.reports(folder))
            out.print(plain(f"  More notes are in {uri}", "dim"), soft_wrap=True)


def _summary(reply: "ProcessReply", topic: str | None) -> str:
    counts = reply.counts
    numbers = {"parsed": counts.success, "passed through": counts.passed_through, "failed": counts.failed}
    if topic:
        numbers[f"queued on {topic}"] = counts.queued
    summary = ", ".join(f"{count:,} {name}" for name, count in numbers.items() if count)
    return summary + (f" ({counted(counts.rows, 'row')})" if counts.rows else "")


def _parts_taken(reply: "ProcessReply", reports: "list[Report]") -> "list[PartReport]":
    """The files and members that this run has taken, without their tables that are held or ignored."""
    parts = []
    for report in (report for report in reports if report.path in reply.paths):
        kept_out = {hold.dataset for hold in report.holds if hold.state != "question"}
        for part in report.parts:
            tables = [each for each in part.tables if each.dataset not in kept_out]
            if tables or not kept_out:
                parts.append(part.model_copy(update={"tables": tables}))
    return parts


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
    if parts:
        out.print(rows)
