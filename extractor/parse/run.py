"""Takes one file from its message to its report."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from extractor.base.errors import DeadlineError, PreconditionError, TransientError
from extractor.base.logs import log, log_context
from extractor.base.models import Failure
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import MissingObjectError
from extractor.parse.claim import Claim, Found, publish
from extractor.parse.drafts import Drafter, FileFailedError, report_of
from extractor.parse.schemas import SchemaCache
from extractor.parse.staging import Pending
from extractor.store import layout
from extractor.store.commits import read_manifest, read_marker
from extractor.store.parse_jobs import (
    Contents,
    FileJob,
    ParseJob,
    closing_view,
    delete_all,
    is_passing,
    is_saved_draft,
    too_slow,
)
from extractor.store.reports import (
    SUCCESSFUL,
    Report,
    Status,
    about,
    key_of,
    list_reports,
    read_report,
    rule_set,
)

MAX_TAKEOVERS = 10
NEVER_STAGED_BYTES = 2**17


@dataclass(frozen=True)
class FileOutcome:
    """Holds no cell value."""

    path: str
    status: Status | None
    """None if there was nothing to do: the file is parsed already, or has been replaced."""
    rows: int = 0
    error: Failure | None = None


@dataclass(frozen=True)
class _Result:
    report: Report
    outputs: list[Pending]
    error: Failure | None = None


def never_reported(cloud: Cloud, jobs: Sequence[ParseJob]) -> set[str]:
    """The paths that are current and have no report. Two calls for a batch save two for each file."""
    if len(jobs) < 2:
        return set()
    folder = jobs[0].folder
    reports = list_reports(cloud.pipeline, folder)  # Before the marker, as in `_Run._attempt`.
    marker = read_marker(cloud.archive, folder)
    current = (job.file for job in jobs if job.file and marker and marker.execution_id == job.execution_id)
    return {file.entry.path for file in current if layout.report(folder, file.entry.path) not in reports}


def parse_job(cloud: Cloud, job: ParseJob, cache: SchemaCache, new: Container[str]) -> FileOutcome:
    """`new` is from `never_reported`."""
    assert job.file
    with log_context(folder=job.folder, execution_id=job.execution_id, path=job.file.entry.path):
        outcome = _Run(cloud, job, job.file, cache).finish(job.file.entry.path in new)
        if outcome.error:
            _log_failure(outcome.path, outcome.error)
        elif outcome.status:
            log.info("%s: %s, %d rows", outcome.path, outcome.status, outcome.rows)
        return outcome


def _log_failure(path: str, failure: Failure) -> None:
    log.error("%s", about(path, failure), extra={"fields": {"status": "failed", "code": failure.code}})


@dataclass
class _Run:
    cloud: Cloud
    job: ParseJob
    file: FileJob
    cache: SchemaCache
    result: _Result | None = None
    losses: int = 0

    def finish(self, is_new: bool) -> FileOutcome:
        for attempt in range(MAX_TAKEOVERS):
            with suppress(PreconditionError):
                return self._replace(None) if is_new and not attempt else self._attempt()
        raise TransientError(
            "busy",
            f"{self.file.entry.path} or its report keeps changing. "
            "If this repeats, run `drive-extractor process` on the folder.",
        )

    def _attempt(self) -> FileOutcome:
        # The report is read before the marker: then a newer version either shows there, or fails our claim.
        earlier = read_report(self.cloud.pipeline, self.job.folder, self.file.entry.path)
        done = earlier and earlier[0].key == self._key and earlier[0].status in SUCCESSFUL
        if done or not self._is_current():
            if earlier:
                Claim(self.cloud.pipeline, *earlier).retire()
            self._tidy(everything=not done)
            return FileOutcome(self.file.entry.path, None)
        return self._replace(earlier)

    def _replace(self, earlier: Found | None) -> FileOutcome:
        started_at = datetime.now(UTC)
        try:
            result = self.result = self.result or self._parse(earlier)
            report = publish(self.cloud.pipeline, result.report, result.outputs, earlier)
        except MissingObjectError:  # Most likely another delivery has finished, and cleared the workspace.
            self._forget_drafts()
            raise
        except DeadlineError:
            self._report_if_too_slow(earlier, started_at)
            raise
        is_small_and_plain = self.file.plain and self.file.size <= NEVER_STAGED_BYTES
        if not is_small_and_plain or any(each.staged for each in result.outputs):
            self._tidy(everything=False)
        rows = sum(table.rows_written for table in report.tables)
        return FileOutcome(report.path, report.status, rows, result.error)

    def _report_if_too_slow(self, earlier: Found | None, started_at: datetime) -> None:
        """The delivery still comes again. Outputs that are on their way in are left for it to finish."""
        if earlier and earlier[0].status == "publishing":
            return
        if failure := too_slow(self.cloud, self.file.workspace, started_at):
            with suppress(PreconditionError):  # This run or another has begun to publish.
                publish(closing_view(self.cloud).pipeline, self._report("failed", error=failure), [], earlier)
                _log_failure(self.file.entry.path, failure)

    def _is_current(self) -> bool:
        marker = read_marker(self.cloud.archive, self.job.folder)
        if marker is None or marker.execution_id == self.job.execution_id:
            return marker is not None
        files = read_manifest(self.cloud.archive, self.job.folder, marker.execution_id).files
        return any(key_of(file, self._rule_set) == self._key for file in files)

    def _parse(self, earlier: Found | None) -> _Result:
        try:
            contents = self._contents(earlier)
            drafts = Drafter(self.cloud, self.job.folder, self.file, self._key, self.cache).draft_all(
                contents.parts
            )
        except FileFailedError as error:
            return _Result(self._report("failed", error=error.failure), error.rejected, Failure.of(error))
        parts = list(map(report_of, contents.parts, drafts))
        status: Status = "success" if any(part.reader for part in parts) else "passed_through"
        report = self._report(status, parts=parts, skipped=contents.skipped)
        return _Result(report, [output for draft in drafts for output in draft.outputs])

    def _contents(self, earlier: Found | None) -> Contents:
        if self.file.error:
            raise FileFailedError(self.file.error.code, self.file.error.message)
        if self.file.plain:
            return Contents(parts=[self.file.plain])
        if self.losses < 2 and (found := self.cloud.pipeline.read(layout.contents(self.file.workspace))):
            return Contents.from_bytes(found.data, found.uri)
        if earlier and earlier[0].key == self._key and (error := earlier[0].error):
            raise FileFailedError(error.code, "It failed before; see its report.", error.message)
        raise FileFailedError(
            "prepared_gone",
            "Its unwrapped copy has left prepared/. Run `drive-extractor process` on the folder.",
        )

    def _report(self, status: Status, **more: object) -> Report:
        fields = {
            "folder": self.job.folder,
            "path": self.file.entry.path,
            "execution_id": self.job.execution_id,
            "source_generation": self.file.entry.archival_generation,
            "rule_set": self._rule_set,
            "key": self._key,
            "status": status,
        }
        return Report.model_validate(fields | more)

    def _forget_drafts(self) -> None:
        self.result, self.losses = None, self.losses + 1
        scratch = self.cloud.pipeline.list(layout.scratch(self.file.workspace))
        delete_all(
            self.cloud.pipeline, (stored for stored in scratch if is_saved_draft(stored, self.file.workspace))
        )

    def _tidy(self, *, everything: bool) -> None:
        bucket, workspace = self.cloud.pipeline, self.file.workspace
        delete_all(
            bucket, (each for each in bucket.list(workspace) if everything or is_passing(each, workspace))
        )

    @cached_property
    def _rule_set(self) -> str:
        return rule_set(self.cloud.settings.dataset)

    @cached_property
    def _key(self) -> str:
        return key_of(self.file.entry, self._rule_set)
