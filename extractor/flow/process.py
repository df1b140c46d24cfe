"""The ways into the table stage: a marker's notification, a request for a folder, a sweep, and a job."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import Field

from extractor.base.deadline import Deadline
from extractor.base.errors import (
    BadRequestError,
    DeadlineError,
    ExtractorError,
    InProgressError,
    NotFoundError,
    PreconditionError,
)
from extractor.base.logs import log, log_context
from extractor.base.models import Failure
from extractor.base.replies import Reply
from extractor.base.threads import in_background, in_parallel
from extractor.base.triggers import Parameters, Trigger
from extractor.cloud.clients import Cloud
from extractor.cloud.storage import Bucket
from extractor.flow.local_reading import Progress
from extractor.flow.replies import ProcessReply, reply_about
from extractor.flow.run import Run, start_publisher
from extractor.preprocess.announce import announce, unannounced
from extractor.publish.expose import FULL_AUDIT, NO_AUDIT, ORPHAN_LIFETIME, AuditScope
from extractor.publish.inventory import discard
from extractor.publish.survey import Survey
from extractor.store import layout
from extractor.store.catalog import Event
from extractor.store.commits import require_marker
from extractor.store.jobs import ParseJob
from extractor.store.reports import Report
from extractor.store.rulebook import Rulebook
from extractor.warehouse.sync import follow_catalog

ANNOUNCEMENTS_AT_ONCE = 16


class ProcessRequest(Parameters):
    target_child_folder: str | None = Field(None, min_length=1, max_length=4096)
    sweep: bool = False


class SweepReply(Reply):
    folders: int = 0
    queued: int = 0
    failed: int = 0
    """How many folders there are, how many files were to be read, and how many folders fail."""


@dataclass(frozen=True)
class ProcessOutcome:
    """All that a run has done, for a command to show."""

    replies: list[ProcessReply]
    """A reply for each folder that was asked for, and then for others that this run has changed."""
    events: list[Event]
    warehouse_failures: dict[str, Failure]
    reports: dict[str, Report]
    """Some of the reports that this run has written, by object name."""
    changed: dict[str, set[str]]
    """For each folder that this run has committed, the stored paths of the files whose reports it changed."""


def on_trigger(cloud: Cloud, trigger: Trigger) -> Reply:
    """The `preprocess` function. Of all bucket notifications, it takes only that of a new marker."""
    cloud = cloud.until(Deadline(cloud.settings.deadline_seconds))
    if event := trigger.bucket_event():
        folder = layout.marked_folder(event.name)
        if not (folder and event.is_new_object and event.bucket == cloud.archive.name):
            return Reply(status="skipped", message="This is not the notification of a new marker.")
        return _reply_or_failure(folder, lambda: _after_marker(cloud, folder))
    request = trigger.parameters(ProcessRequest)
    target = request.target_child_folder
    if (request.sweep and target) or not (request.sweep or target):
        raise BadRequestError("bad_request", 'Give either target_child_folder or "sweep": true.')
    if target:
        return _reply_or_failure(target, lambda: process(cloud, target).replies[0])
    replies = sweep(cloud).replies
    queued = sum(each.counts.queued for each in replies)
    failed = sum(not each.ok for each in replies)
    return SweepReply(status="success", folders=len(replies), queued=queued, failed=failed)


def _after_marker(cloud: Cloud, folder: str) -> ProcessReply:
    """Take a folder's new batch to the watches and the tables."""
    run = Run(start_publisher(cloud, lambda survey: survey.read_markers([folder])))
    if not run.publisher.survey.markers[folder]:
        raise NotFoundError("not_mirrored", f"The marker of {folder} is gone. Extract the folder again.")
    return _run_and_reply(run, [folder], announced=[folder]).replies[0]


def process(
    cloud: Cloud, target: str, progress: Progress | None = None, *, by_command: bool = False
) -> ProcessOutcome:
    """Bring one folder's tables up to date, mend what has been lost of them, and try its failures again."""
    publisher = start_publisher(cloud, lambda survey: find_marker(survey, target), by_command=by_command)
    (folder,) = publisher.scope
    publisher.redo.retried = {folder: ("by_sweep", "on_request")}
    return _run_and_reply(
        Run(publisher, progress),
        [folder],
        announced=[folder],
        audit=AuditScope(frozenset([folder])),
        mends_warehouse=True,
        backs_off=False,
    )


def find_marker(survey: Survey, target: str) -> None:
    """Add to the survey the marker of the folder with this name, ID or link."""
    marker = require_marker(survey.cloud.archive, target)
    survey.markers[marker.folder] = marker


def sweep(cloud: Cloud, progress: Progress | None = None, *, by_command: bool = False) -> ProcessOutcome:
    """Bring every folder up to date, so that a lost message, a rollout or a deleted object heals unasked."""
    publisher = start_publisher(cloud, Survey.read_all_markers, by_command=by_command)
    publisher.scope |= publisher.catalog.folders.keys()
    publisher.redo.retried = dict.fromkeys(publisher.scope, ("by_sweep",))
    announced = unannounced(cloud, filter(None, publisher.survey.markers.values()))
    outcome = _run_and_reply(
        Run(publisher, progress),
        sorted(publisher.scope),
        announced=announced,
        audit=FULL_AUDIT,
        mends_warehouse=True,
        backs_off=not by_command,
    )
    in_parallel(lambda prefix: _discard_old(cloud.pipeline, prefix), (layout.ROUNDS, layout.PREPARED))
    return outcome


def take_batches(
    run: Run, folders: list[str] | None, *, audit: Collection[str], retries: bool
) -> ProcessOutcome:
    """Take the latest batches of these folders, or of all if `folders` is None, to the tables, for `sync`.

    No sweep may ever follow, so it deletes old leftovers too: under `prepared/`, and of the `audit` folders.
    `retries` gives another try to the files that a new secret may have cured.
    """
    publisher, cloud = run.publisher, run.publisher.cloud
    discarding = in_background(lambda: _discard_old(cloud.pipeline, layout.PREPARED))
    if folders:
        publisher.survey.read_markers(folders)
    else:
        publisher.survey.read_all_markers()
    publisher.scope |= publisher.survey.markers.keys()
    if retries:
        publisher.redo.retried = dict.fromkeys(publisher.scope, ("by_sweep",))
    announced = folders or unannounced(cloud, filter(None, publisher.survey.markers.values()))
    outcome = _run_and_reply(
        run,
        sorted(publisher.scope),
        announced=announced,
        audit=AuditScope(frozenset(audit)),
        mends_warehouse=True,
        backs_off=not retries,
    )
    discarding.result()
    return outcome


def _discard_old(pipeline: Bucket, prefix: str) -> None:
    """Delete what no running job can need. Under `prepared/`, that can be decrypted data."""
    oldest = datetime.now(UTC) - ORPHAN_LIFETIME
    old = (stored for stored in pipeline.list(prefix, need_md5=False) if stored.created < oldest)
    in_parallel(lambda stored: discard(pipeline, stored), old)


def parse(cloud: Cloud, job: ParseJob) -> ProcessReply:
    """The `parse` function: read a job's files and, if its round is then complete, publish."""
    cloud = cloud.until(Deadline(cloud.settings.deadline_seconds))
    return _reply_or_failure(job.folder, lambda: _parse(cloud, job))


def _parse(cloud: Cloud, job: ParseJob) -> ProcessReply:
    from extractor.parse.worker import Worker

    worker = Worker(cloud, Rulebook(cloud.settings.rules))
    worker.run([job])
    if not _ends_its_round(cloud, job):
        return ProcessReply(status="success" if worker.results else "skipped", folder=job.folder)
    if job.concerns_all_folders:
        publisher = start_publisher(cloud, lambda survey: survey.read_all_markers())
    else:
        publisher = start_publisher(cloud, lambda survey: survey.read_markers(job.named_folders))
    publisher.scope.add(job.folder)
    publisher.survey.results |= worker.results
    return _run_and_reply(Run(publisher), [job.folder]).replies[0]


def _ends_its_round(cloud: Cloud, job: ParseJob) -> bool:
    """Mark the job as done, and tell whether every job of its round now is.

    Each job writes its mark before it counts the marks, so the last one to finish sees them all.
    """
    if job.jobs_in_round == 1:
        return True
    with suppress(PreconditionError):
        cloud.pipeline.write(layout.round_mark(job.round, job.number), if_generation=0)
    return len([*cloud.pipeline.list(layout.round_mark(job.round), need_md5=False)]) >= job.jobs_in_round


def _run_and_reply(
    run: Run,
    folders: list[str],
    *,
    announced: Collection[str] = (),
    audit: AuditScope = NO_AUDIT,
    mends_warehouse: bool = False,
    backs_off: bool = True,
) -> ProcessOutcome:
    """Run to the end, update BigQuery, and reply about `folders`. The watches are told meanwhile.

    `mends_warehouse` also brings up to date the BigQuery tables that earlier runs have left behind.
    `backs_off` leaves out those whose costly failure is not due for another try, as nobody has asked for one.
    """
    cloud = run.publisher.cloud
    announcing = in_background(
        lambda: in_parallel(lambda folder: _try_announcing(cloud, folder), announced, ANNOUNCEMENTS_AT_ONCE)
    )
    try:
        run.to_the_end(audit)
    finally:
        watch_errors = dict(zip(announced, announcing.result(), strict=True))
    changed: dict[str, set[str]] = {}
    for commit in run.publisher.commits:
        for name, paths in commit.changes.reports.items():
            changed.setdefault(name, set()).update(paths)
    replies = [reply_about(run, name) for name in (*folders, *sorted(changed.keys() - folders))]
    # A watch's failure replaces a failure of the data in the reply, so that Pub/Sub delivers this again.
    replies = [
        reply.stopped_by(error) if (error := watch_errors.get(reply.folder or "")) else reply
        for reply in replies
    ]
    events = [event for commit in run.publisher.commits for event in commit.events]
    failures = _update_warehouse(run, everything=mends_warehouse, backs_off=backs_off)
    return ProcessOutcome(replies, events, failures, run.publisher.reports, changed)


def _try_announcing(cloud: Cloud, folder: str) -> ExtractorError | None:
    """Tell a folder's watches. A failure is returned and not raised, so that it holds no table up."""
    try:
        announce(cloud, folder)
    except ExtractorError as error:
        log.error("%s", error, extra={"fields": {"status": "failed", "code": error.code, "folder": folder}})
        return error
    return None


def _update_warehouse(run: Run, *, everything: bool, backs_off: bool) -> dict[str, Failure]:
    """Update BigQuery's tables: all, or those that this run's commits and the last commit have changed.

    The last commit counts even if another run made it, since that run may have died.
    """
    catalog = run.catalog
    changed = {name for commit in (*run.publisher.commits, catalog) for name in commit.changes.datasets}
    return follow_catalog(run.publisher.cloud, catalog, None if everything else changed, backs_off=backs_off)


def _reply_or_failure(folder: str, work: Callable[[], ProcessReply]) -> ProcessReply:
    """Turn a failure into a reply that names the folder."""
    try:
        with log_context(folder=folder):
            return work()
    except ExtractorError as error:
        reply = ProcessReply(status="failed", folder=folder).stopped_by(error)
        if isinstance(error, DeadlineError | InProgressError | PreconditionError):
            # The next delivery goes on from here.
            log.warning("%s", error, extra={"fields": {"code": error.code, "folder": folder}})
        else:
            log.error(
                "%s", error, extra={"fields": {"status": reply.status, "code": error.code, "folder": folder}}
            )
        return reply
