"""What `preprocess`, `parse` and `process` answer about a folder. It holds no cell value."""

from pydantic import Field

from extractor.base.errors import DataError
from extractor.base.models import Failure, Model
from extractor.base.replies import Reply
from extractor.flow.run import Run
from extractor.store import layout
from extractor.store.catalog import Folder
from extractor.store.reports import about

MAX_FAILURES_IN_REPLY = 100


class ProcessCounts(Model):
    """`failed` counts all of the folder's files that fail. The others count those that this run changed."""

    queued: int = 0
    success: int = 0
    passed_through: int = 0
    failed: int = 0
    rows: int = 0


class FileFailure(Failure):
    path: str


class ProcessReply(Reply):
    """The answer about one folder."""

    folder: str | None = None
    execution_id: str | None = None
    counts: ProcessCounts = Field(default_factory=ProcessCounts)
    failures: list[FileFailure] = Field(default_factory=list)
    paths: list[str] = Field([], exclude=True)
    """The files that this run parsed or passed through, wholly or in part."""
    parsed: bool = False
    """Whether the whole batch now has its `.parsed`."""

    @property
    def is_held(self) -> bool:
        """Whether its error is about what the files hold, and not about the run."""
        return self.http_status == DataError.http_status


def reply_about(run: Run, name: str) -> ProcessReply:
    """What the run has done for a folder, and how that folder stands now."""
    publisher, marker = run.publisher, run.publisher.survey.markers.get(name)
    reply = ProcessReply(status="success", folder=name, execution_id=marker and marker.execution_id)
    reply.counts.queued = run.queued[name]
    if error := publisher.survey.errors.get(name):
        return reply.stopped_by(error)
    folder = run.catalog.folders.get(name)
    if not folder or (run.is_waiting and (run.queued[name] or (marker and not folder.covers(marker)))):
        return reply
    changes = [commit.changes.reports[name] for commit in publisher.commits if name in commit.changes.reports]
    _count(reply, folder, {path for paths in changes for path in paths})
    if restored := publisher.restored[name]:
        reply.message = f"{restored:,} object(s) had gone from parsed/, and are back."
    elif reply.parsed and not changes:
        reply.status, reply.message = "skipped", "Every file of this batch is parsed already."
    reply.is_logged = not folder.is_parsed
    if reply.failures:
        first, reports = reply.failures[0], publisher.cloud.pipeline.uri(layout.reports(name))
        others = f" {reply.counts.failed - 1} more failed." if reply.counts.failed > 1 else ""
        return reply.stopped_by(
            DataError(first.code, f"{about(first.path, first)}{others} Reports: {reports}")
        )
    if folder.problems:
        return reply.stopped_by(DataError(folder.problems[0].code, folder.problems[0].message))
    return reply


def _count(reply: ProcessReply, folder: Folder, changed: set[str]) -> None:
    """Fill in the counts and the failures. `changed` are the stored paths that this run has committed."""
    failing = [entry for entry in folder.files if entry.needs_attention]
    done = [
        entry
        for entry in folder.files
        if entry.file.path in changed and (entry.published or entry.status in ("success", "passed_through"))
    ]
    reply.execution_id, reply.parsed = folder.execution_id, folder.is_parsed
    reply.paths = [entry.file.path for entry in done]
    reply.counts.success = sum(entry.status == "success" for entry in done)
    reply.counts.passed_through = sum(entry.status == "passed_through" for entry in done)
    reply.counts.failed = len(failing)
    reply.counts.rows = sum(table.rows for entry in done for table in entry.published)
    reply.failures = [
        FileFailure(path=entry.file.path, **entry.error.model_dump())
        for entry in failing[:MAX_FAILURES_IN_REPLY]
        if entry.error
    ]
