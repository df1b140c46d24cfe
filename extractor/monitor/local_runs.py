"""Runs `extract` inside the monitor's own process, as a tick does when there is no EXTRACT_TOPIC."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from extractor.base.errors import ExtractorError
from extractor.base.models import Failure
from extractor.base.replies import Reply
from extractor.cloud.clients import Cloud
from extractor.monitor.decide import NO_BATCH, latest_manifest
from extractor.monitor.examine import Examination, Examiner
from extractor.monitor.memory import FolderRecord
from extractor.source.extract_request import ExtractRequest
from extractor.store.commits import read_marker
from extractor.store.manifest import Manifest

Extract = Callable[[Cloud, ExtractRequest, datetime, float | None], Reply]
"""`mirror.run.extract`. It is passed in, because this package does not import `mirror`."""


@dataclass(frozen=True)
class LocalRunner:
    extract: Extract
    cloud: Cloud
    examiner: Examiner
    """An examiner with a later deadline than `cloud` has, so that a run's outcome can still be recorded."""

    def run(
        self, ready: Examination, request: ExtractRequest, triggered_at: datetime, seconds: float
    ) -> tuple[Examination, bool]:
        """Mirror one folder. Returns how it stands afterwards, and whether the run ran out of time."""
        record = ready.record.model_copy(deep=True)
        assert record.attempt
        record.attempt.started_at = self.examiner.clock()
        reply = self.extract(self.cloud, request, triggered_at, seconds if math.isfinite(seconds) else None)
        after = Examination(ready.folder, record)
        if reply.ok:
            return self._examine_again(after), False
        if reply.status == "in_progress":
            record.set_state("running")
        elif reply.error and reply.error.code == "deadline":
            return after, True
        else:
            self._fail(record, reply.error or NO_BATCH)
        return after, False

    def _examine_again(self, before: Examination) -> Examination:
        """Compare the folder with its new batch at once, since files may have come during the run."""
        try:
            if marker := read_marker(self.examiner.cloud.archive, before.record.folder or ""):
                self.examiner.survey.add_marker(marker)
        except ExtractorError:
            return before  # The next tick finds the marker.
        after = self.examiner.examine(before.folder, before.record) or before
        old, new = before.record, after.record
        if after.is_run_due and (new.batch, new.fingerprint) == (old.batch, old.fingerprint):
            self._fail(new, NO_BATCH)  # The run changed nothing, and neither would another.
        return after

    def _fail(self, record: FolderRecord, error: Failure) -> None:
        assert record.attempt
        record.attempt.fail(error, self.examiner.clock())
        record.pending_since = None
        record.note_failure(error, self._manifest_of_failure(record, error))
        record.set_state("failed", error=error, due_at=record.attempt.retry_at)

    def _manifest_of_failure(self, record: FolderRecord, error: Failure) -> Manifest | None:
        """The manifest of the run that has just failed with `error`, if it wrote one that can be read."""
        archive = self.examiner.cloud.archive
        with suppress(ExtractorError):
            if latest := latest_manifest(archive, record.folder or ""):
                manifest = Manifest.from_bytes(archive.download(latest), latest.uri)
                return manifest if manifest.error == error else None
        return None
