"""Joins `preprocess` to `parse`: through PARSE_TOPIC if it is set, else in this process."""

from collections.abc import Callable
from importlib import import_module

from pydantic import Field

from extractor.base.deadline import Deadline
from extractor.base.errors import DataError, DeadlineError, ExtractorError, PreconditionError
from extractor.base.logs import log
from extractor.base.models import Failure, Model
from extractor.base.replies import Reply
from extractor.base.threads import in_background
from extractor.base.triggers import Parameters, Trigger
from extractor.cloud.clients import Cloud
from extractor.store import layout
from extractor.store.commits import require_marker
from extractor.store.parse_jobs import ParseJob, closing_view, smallest_first
from extractor.store.reports import about

MAX_FAILURES_IN_REPLY = 100

Progress = Callable[[int, int], None]
"""Told how many files are done, and of how many."""


class ProcessRequest(Parameters):
    target_child_folder: str = Field(min_length=1, max_length=4096)


class Counts(Model):
    queued: int = 0
    success: int = 0
    passed_through: int = 0
    failed: int = 0
    rows: int = 0


class FileFailure(Failure):
    path: str


class ProcessReply(Reply):
    """Holds no cell value."""

    folder: str | None = None
    execution_id: str | None = None
    counts: Counts = Field(default_factory=Counts)
    failures: list[FileFailure] = Field(default_factory=list)
    paths: list[str] = Field([], exclude=True)
    """The files that this run parsed or passed through."""
    parsed: bool = False
    """Whether the whole batch now has its `.parsed`."""


def on_trigger(cloud: Cloud, trigger: Trigger) -> Reply:
    """The `preprocess` function. Of all bucket notifications, it takes only that of a new marker."""
    cloud = cloud.until(Deadline(cloud.settings.deadline_seconds))
    event = trigger.bucket_event()
    if event is None:
        return process(cloud, trigger.parameters(ProcessRequest).target_child_folder)
    folder = layout.marked_folder(event.name)
    if not (folder and event.is_new_object and event.bucket == cloud.archive.name):
        return Reply(status="skipped", message="This is not the notification of a new marker.")
    return _guarded(
        ProcessReply(status="success", folder=folder), lambda reply: _process(cloud, reply, _quiet)
    )


def process(cloud: Cloud, target: str, progress: Progress | None = None) -> ProcessReply:
    reply = ProcessReply(status="success", folder=require_marker(cloud.archive, target).folder)
    return _guarded(reply, lambda reply: _process(cloud, reply, progress or _quiet))


def parse(cloud: Cloud, job: ParseJob) -> ProcessReply:
    """The `parse` function."""
    cloud = cloud.until(Deadline(cloud.settings.deadline_seconds))
    reply = ProcessReply(status="success", folder=job.folder, execution_id=job.execution_id)
    return _guarded(reply, lambda reply: _parse(cloud, [job], reply, _quiet))


def _guarded(reply: ProcessReply, work: Callable[[ProcessReply], None]) -> ProcessReply:
    try:
        work(reply)
    except DataError as error:  # Each cause has been logged.
        return reply.stopped_by(error)
    except (DeadlineError, PreconditionError) as error:  # The next delivery goes on from here.
        log.warning("%s", error, extra={"fields": {"code": error.code, "folder": reply.folder}})
        return reply.stopped_by(error)
    except ExtractorError as error:
        stopped = reply.stopped_by(error)
        fields = {"status": stopped.status, "code": error.code, "folder": reply.folder}
        log.error("%s", error, extra={"fields": fields})
        return stopped
    return reply


def _process(cloud: Cloud, reply: ProcessReply, progress: Progress) -> None:
    from extractor.preprocess.run import preprocess

    assert reply.folder
    jobs: list[ParseJob] = []

    def send(batch: list[ParseJob]) -> None:
        if topic := cloud.settings.parse_topic:
            closing_view(cloud).pubsub.publish(topic, (job.model_dump(mode="json") for job in batch))
        else:
            jobs.extend(batch)

    if not cloud.settings.parse_topic:
        in_background(_load_parsers)
    outcome = preprocess(cloud, reply.folder, send)
    reply.execution_id, reply.counts.queued = outcome.manifest.execution_id, outcome.queued
    if outcome.was_parsed:
        reply.status, reply.parsed = "skipped", True
        reply.message = "Every file of this batch is parsed already."
    try:
        if jobs:
            _parse(cloud, jobs, reply, progress)
    finally:
        if outcome.watch_error:  # It outranks a data error, which would be acknowledged.
            raise outcome.watch_error


def _load_parsers() -> None:
    """Takes as long as ten requests, so it is done beside the first ones."""
    import_module("extractor.parse.run")
    import_module("pyarrow").array([0])  # Its first array has it import pandas, where that is installed.


def _parse(cloud: Cloud, jobs: list[ParseJob], reply: ProcessReply, progress: Progress) -> None:
    from extractor.parse.conclude import conclude
    from extractor.parse.run import FileOutcome, never_reported, parse_job
    from extractor.parse.schemas import SchemaCache

    files = [job for job in jobs if job.file]
    outcomes: list[FileOutcome] = []
    cache = SchemaCache(cloud.pipeline)
    new = never_reported(cloud, files)

    def parse_one(job: ParseJob) -> None:
        outcomes.append(parse_job(cloud, job, cache, new))
        progress(len(outcomes), len(files))

    try:
        smallest_first(parse_one, files, lambda job: job.file.size if job.file else 0)
    finally:
        statuses = [outcome.status for outcome in outcomes]
        counts = {status: statuses.count(status) for status in ("success", "passed_through", "failed")}
        reply.counts = Counts(queued=reply.counts.queued, rows=sum(each.rows for each in outcomes), **counts)
        reply.paths = sorted(each.path for each in outcomes if each.status and not each.error)
        failures = (FileFailure(path=each.path, **each.error.model_dump()) for each in outcomes if each.error)
        reply.failures = sorted(failures, key=lambda failure: failure.path)[:MAX_FAILURES_IN_REPLY]
    conclusion = conclude(cloud, jobs[0].folder)
    reply.parsed = conclusion.parsed
    if reply.failures and not reply.parsed:
        first, reports = reply.failures[0], cloud.pipeline.uri(layout.reports(jobs[0].folder))
        others = f" {reply.counts.failed - 1} more failed." if reply.counts.failed > 1 else ""
        raise DataError(first.code, f"{about(first.path, first)}{others} Reports: {reports}")
    if conclusion.problems:
        raise DataError(conclusion.problems[0].code, conclusion.problems[0].message)
    if files and not any(statuses):
        reply.status = "skipped"
        reply.message = "Another run has parsed this, or a later batch has replaced it."


def _quiet(done: int, total: int) -> None:
    pass
