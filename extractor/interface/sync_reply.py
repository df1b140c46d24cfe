"""What `sync` returns, and how the outcomes of its two stages make one status."""

from pydantic import Field

from extractor.base.errors import ExtractorError
from extractor.base.models import Failure
from extractor.base.replies import Reply
from extractor.flow.process import ProcessOutcome
from extractor.flow.replies import ProcessReply
from extractor.interface.sync_mirror import Mirror
from extractor.mirror.reply import ExtractReply
from extractor.monitor.memory import LooseFile
from extractor.monitor.reply import FolderStatus
from extractor.store.catalog import Event
from extractor.store.reports import Report


class SyncReply(Reply):
    """What `sync` has done. `error` is the first thing that went wrong, and the lists have the rest."""

    mirrored: list[ExtractReply] = Field(default_factory=list)
    """The mirror's reply for each folder that it has run on."""
    waiting: list[FolderStatus] = Field(default_factory=list)
    """The folders that have something which was not taken, each with the reason."""
    loose_files: list[LooseFile] = Field(default_factory=list)
    loose_count: int = 0
    processed: list[ProcessReply] = Field(default_factory=list)
    """The table stage's reply for each folder whose tables have changed, or that has a held file."""
    changes: list[Event] = Field(default_factory=list)
    warehouse_failures: dict[str, Failure] = Field(default_factory=dict)
    reports: dict[str, Report] = Field({}, exclude=True, repr=False)
    """Some of the reports that it has written, by object name. They may quote cells."""
    is_held: bool = Field(False, exclude=True)
    """Whether all that went wrong is that a file which it took is held."""


def reply_after(mirror: Mirror, outcome: ProcessOutcome) -> SyncReply:
    reply = SyncReply(
        status="success",
        mirrored=mirror.replies,
        waiting=mirror.waiting,
        loose_files=mirror.loose_files,
        loose_count=mirror.loose_count,
        processed=[each for each in outcome.replies if each.status != "skipped"],
        changes=outcome.events,
        warehouse_failures=outcome.warehouse_failures,
        reports=outcome.reports,
    )
    return _concluded(reply, mirror.stops, outcome)


def _concluded(reply: SyncReply, stops: list[Reply], outcome: ProcessOutcome) -> SyncReply:
    """The reply with its status. A file that an earlier run has held does not count against this one."""
    stops = stops + [each for each in reply.processed if each.error and not each.is_held]
    for dataset, failure in outcome.warehouse_failures.items():
        cause = ExtractorError(failure.code, f"BigQuery table {dataset}: {failure.message}")
        stops.append(reply.stopped_by(cause))
    batches = {each.folder for each in reply.mirrored if each.status == "success"}
    held = [each for each in reply.processed if each.error and _has_just_failed(each, outcome, batches)]
    if failures := [*stops, *held]:
        first = failures[0]
        ending = {name: getattr(first, name) for name in ("status", "error", "http_status", "is_permanent")}
        return reply.model_copy(update=ending | {"is_held": not stops})
    if not outcome.changed and not batches:
        reply.status, reply.message = "skipped", "Nothing new was taken."
    return reply


def _has_just_failed(reply: ProcessReply, outcome: ProcessOutcome, batches: set[str | None]) -> bool:
    """Whether a folder's failure may be of a file that this sync has mirrored or read."""
    changed = outcome.changed.get(reply.folder or "")
    if changed is None:  # If it has a new batch, then a deployment has published that first.
        return reply.folder in batches
    if not changed:
        return False
    lists_every_cause = 0 < len(reply.failures) == reply.counts.failed
    return not lists_every_cause or any(each.path in changed for each in reply.failures)
