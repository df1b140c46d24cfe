"""A folder's state after a listing, and whether a run should start."""

from datetime import datetime, timedelta

from extractor.base.models import Failure
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.monitor.memory import LONGEST_PAUSE, Attempt, FolderRecord
from extractor.monitor.survey import Survey
from extractor.source.listing import Listing
from extractor.store import layout
from extractor.store.manifest import Manifest

NO_BATCH = Failure(
    code="no_batch",
    message="A run was started and no batch came of it. Look at the logs of `extract`, and check that it "
    "receives EXTRACT_TOPIC and has the same settings as `monitor`.",
)


class Decision:
    """Works out the state of one folder that has just been listed."""

    def __init__(self, cloud: Cloud, survey: Survey, record: FolderRecord, listing: Listing) -> None:
        self._archive, self._settings, self._survey = cloud.archive, cloud.settings, survey
        self._record, self._listing, self._now = record, listing, record.listed_at

    def make(self) -> bool:
        """Sets the record's state. True if a run should start now."""
        record, attempt = self._record, self._record.attempt
        if self._needs_no_run():
            record.forget_runs()
            return False
        record.pending_since = record.pending_since or self._now
        record.behind_since = record.behind_since or self._now
        if record.folder in self._survey.running:
            if attempt and attempt.heard_at:
                attempt.heard_at = self._now
            record.become("running")
            return False
        if attempt and self._is_under_way(attempt):
            record.become("queued")
            return False
        return self._start_if_due(attempt)

    def _needs_no_run(self) -> bool:
        """True, with the state set, if no run could commit anything."""
        record, ready_file = self._record, self._settings.ready_file
        is_committed = record.folder in self._survey.markers
        if not is_committed and not record.changes:
            record.become("waiting", f"It has {self._listing.why_empty}.")
        elif is_committed and record.changes and not self._settings.monitor_refresh:
            record.become(
                "mirrored", "Late changes are not taken, as MONITOR_REFRESH is off. Use `extract --refresh`."
            )
        elif not record.changes and record.folder not in self._survey.interrupted:
            record.become("mirrored")
        elif ready_file and not self._listing.has_ready_file:
            record.become("waiting", f'It has no "{ready_file}" yet.')
        else:
            return False
        return True

    def _is_under_way(self, attempt: Attempt) -> bool:
        """Whether a queued run may still commit. If it has failed or gone missing, the attempt is ended.

        A run that a message started can be heard of only through its lease and its manifest.
        """
        if not attempt.heard_at:
            return False
        if (latest := self._latest_manifest()) and latest.name != attempt.last_manifest:
            manifest = Manifest.from_bytes(self._archive.download(latest), latest.uri)
            attempt.last_manifest, attempt.heard_at = latest.name, self._now
            if not manifest.single_file:
                attempt.error = manifest.error
                if manifest.error and manifest.status != "incomplete":
                    attempt.fail(manifest.error, self._now)
                    self._record.note_failure(manifest.error, manifest)
        elif self._is_lost(attempt.heard_at):
            attempt.fail(attempt.error or NO_BATCH, self._now)
            self._record.note_failure(attempt.error or NO_BATCH)
        return attempt.heard_at is not None

    def _is_lost(self, heard_at: datetime) -> bool:
        """Whether a run has been silent for longer than waiting behind other runs would explain."""
        patience, silence = timedelta(seconds=2 * self._settings.deadline_seconds), self._now - heard_at
        return silence >= patience and (
            silence >= LONGEST_PAUSE or not self._survey.is_busy(since=self._now - patience)
        )

    def _start_if_due(self, attempt: Attempt | None) -> bool:
        record, due_at = self._record, self._settled_at()
        if attempt and attempt.retry_at and attempt.fingerprint == record.fingerprint:
            due_at = max(due_at, attempt.retry_at)
        if self._now >= due_at:
            self._begin(attempt)
            return True
        if attempt and attempt.error:
            record.become("failed", error=attempt.error, due_at=due_at)
        else:
            record.become("settling", due_at=due_at)
        return False

    def _settled_at(self) -> datetime:
        record, quiet = self._record, timedelta(seconds=self._settings.settle_seconds)
        longest = max(quiet, timedelta(seconds=self._settings.max_settle_seconds))
        return min(record.quiet_since + quiet, (record.pending_since or self._now) + longest)

    def _begin(self, earlier: Attempt | None) -> None:
        latest = self._latest_manifest()
        self._record.become("queued")
        self._record.queued_at = self._now
        self._record.attempt = Attempt(
            fingerprint=self._record.fingerprint,
            started_at=earlier.started_at if earlier else None,
            failures=earlier.failures if earlier else 0,
            last_manifest=latest.name if latest else None,
        )

    def _latest_manifest(self) -> StoredObject | None:
        return latest_manifest(self._archive, self._record.folder or "")


def latest_manifest(archive: Bucket, folder: str) -> StoredObject | None:
    """The manifest of the last run over a folder, whether or not it committed."""
    manifests = archive.list(layout.manifests(folder))
    return max(manifests, key=lambda each: (each.updated, each.generation), default=None)
