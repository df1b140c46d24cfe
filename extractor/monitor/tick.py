"""One tick: survey, list the folders that are due, start their runs, remember."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.base.replies import Reply
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.monitor import rota
from extractor.monitor.decide import NO_BATCH, latest_manifest
from extractor.monitor.departures import note_departures
from extractor.monitor.examine import Clock, Examiner, Look
from extractor.monitor.hints import follow_feed
from extractor.monitor.memory import MAX_NAMES, FolderRecord, LooseFile, Memory, recall, remember
from extractor.monitor.reply import MonitorReply, log_news
from extractor.monitor.sizes import by_size
from extractor.monitor.survey import Survey
from extractor.source.exports import TickLimits
from extractor.source.extract_request import ExtractRequest
from extractor.source.selection import Selection
from extractor.store.commits import read_marker
from extractor.store.manifest import Manifest

Extract = Callable[[Cloud, ExtractRequest, datetime, float | None], Reply]
"""Runs a folder in this process, within the given seconds."""

RUNS_AT_ONCE = 8
LONGEST_STANDSTILL = timedelta(hours=1)
EXPORT_SECONDS = 90
"""For comparing Sheets with their committed exports. What takes longer is left to a run."""
JITTER = 0.05
"""As a part of SETTLE_SECONDS."""


def system_clock() -> datetime:
    return datetime.now(UTC)


def tick(cloud: Cloud, seconds: float | None, extract: Extract, clock: Clock = system_clock) -> MonitorReply:
    """Run one tick within `seconds`. Raises if Drive or the buckets cannot be surveyed.

    `extract` is used when EXTRACT_TOPIC is unset. Quiet is measured by `clock` and never by the trigger's
    own time, which can be late or early.
    """
    current = _Tick(cloud, clock, Deadline(seconds))
    ready = current.look()
    reply = current.reply
    try:
        if topic := cloud.settings.extract_topic:
            current.queue(topic, ready)
        elif ready:
            current.save()
            current.run(extract, ready)
    finally:
        current.save()
    fields = reply.model_dump(include={"status", "listed", "started", "counts"})
    log.info("Listed %d folder(s), started %d.", reply.listed, reply.started, extra={"fields": fields})
    return reply


class _Tick:
    def __init__(self, cloud: Cloud, clock: Clock, deadline: Deadline) -> None:
        self._cloud = cloud.until(deadline)
        self._closing = self._cloud.closing()
        self._settings, self._clock, self._not_before = cloud.settings, clock, clock()
        memory = in_background(lambda: recall(self._cloud.pipeline))
        self._survey = Survey(self._cloud)
        self._memory = self._checked_against_clock(memory.result())
        self._note_loose_files()
        hinted = in_background(
            lambda: follow_feed(self._cloud, self._survey.scope, self._memory, self._now())
        )
        note_departures(self._cloud, self._survey, self._memory, self._now())
        hinted.result()
        in_scope = self._survey.scope.folders
        self._memory.folders = {
            each: record for each, record in self._memory.folders.items() if each in in_scope
        }
        self._wait_out_jitter()
        self.reply = MonitorReply(status="success", time=self._now())
        selection = Selection(self._settings, self.reply.time)
        self._examiner = Examiner(self._cloud, self._survey, selection, self._now, self._export_limits())
        self._started: set[str] = set()

    def look(self) -> list[Look]:
        """Examine the folders whose turn it is, and return those that are ready for a run."""
        records, examiner = self._memory.folders, self._examiner
        due = rota.choose(self._survey, self._memory, self.reply.time, bool(self._settings.drive_query))
        if not self._settings.extract_topic:  # Half of the time is kept for the runs.
            examiner = replace(
                examiner, cloud=self._cloud.until(Deadline(self._cloud.deadline.remaining / 2))
            )
        found = by_size(
            lambda folder, size: examiner.examine(folder, records.get(folder.id), size),
            due,
            {folder_id: record.items for folder_id, record in records.items()},
        )
        looks = [look for look in found if look]
        for look in looks:
            self._note(look)
        self._memory.ticked_at, self.reply.listed = self.reply.time, len(looks)
        if len(looks) < len(due):
            self._leave_unfinished()
        return [look for look in looks if look.is_ready]

    def queue(self, topic: str, ready: list[Look]) -> None:
        """Publish a message for each folder. A crash before `save` repeats it, which `extract` skips."""
        requests = (self._request(look).model_dump(mode="json", exclude_defaults=True) for look in ready)
        try:
            self._closing.pubsub.publish(topic, requests)
        except ExtractorError as error:
            for look in ready:
                look.record.become("failed", error=Failure.of(error), due_at=self._now())
            raise
        for look in ready:
            assert look.record.attempt
            look.record.attempt.heard_at, look.record.pending_since = self._now(), None
            self._started.add(look.folder.id)

    def run(self, extract: Extract, ready: list[Look]) -> None:
        """Mirror the folders here. Those that have had a turn go last, so a big or bad one holds up none."""

        def turn(look: Look) -> tuple[bool, float]:
            started_at = look.record.attempt and look.record.attempt.started_at
            return look.record.folder in self._survey.interrupted, started_at.timestamp() if started_at else 0

        in_parallel(lambda look: self._run(extract, look), sorted(ready, key=turn), RUNS_AT_ONCE)

    def save(self) -> None:
        remember(self._closing.pipeline, self._memory)
        self.reply.describe(self._memory, self._started)

    def _now(self) -> datetime:
        """The clock's time, but none before the last tick, which another machine may have made."""
        return max(self._clock(), self._not_before)

    def _export_limits(self) -> TickLimits:
        deadline = Deadline(min(EXPORT_SECONDS, self._cloud.deadline.remaining / 4))
        pause = timedelta(seconds=self._settings.max_settle_seconds)
        return TickLimits(self._cloud.until(deadline).drive, pause)

    def _checked_against_clock(self, memory: Memory) -> Memory:
        """The memory to go on from. One dated far ahead is dropped, or time would stand still until then."""
        if memory.ticked_at and memory.ticked_at - self._now() > LONGEST_STANDSTILL:
            log.warning("The last tick is dated %s, so every folder is looked at afresh.", memory.ticked_at)
            return Memory(generation=memory.generation)
        self._not_before = max(self._not_before, memory.ticked_at or self._not_before)
        return memory

    def _wait_out_jitter(self) -> None:
        """Wait for a folder that is about to have settled, rather than leave it to the next tick.

        Two five-minute ticks can be 299 seconds apart, a second short of the default quiet time.
        """
        longest = min(self._settings.settle_seconds * JITTER, self._cloud.deadline.remaining / 10, 15)
        settling = (each.due_at for each in self._memory.folders.values() if each.state == "settling")
        waits = ((due_at - self._clock()).total_seconds() for due_at in settling if due_at)
        self._cloud.deadline.sleep(max((wait for wait in waits if wait <= longest), default=0))

    def _note_loose_files(self) -> None:
        memory, items = self._memory, self._survey.loose_files
        newest = [LooseFile(name=each.name, drive_id=each.id, link=each.link) for each in items[-MAX_NAMES:]]
        if items and (newest, len(items)) != (memory.loose_files, memory.loose_count):
            log.warning(
                "%d file(s) lie directly in PARENT_FOLDER and are not taken. "
                "Move them into a folder, or set LOOSE_FILES_FOLDER: %s",
                len(items),
                ", ".join(each.name for each in newest),
                extra={"fields": {"code": "loose_files"}},
            )
        memory.loose_files, memory.loose_count = newest, len(items)

    def _note(self, look: Look) -> None:
        log_news(self._memory.folders.get(look.folder.id), look.record)
        self._memory.folders[look.folder.id] = look.record

    def _leave_unfinished(self) -> None:
        self.reply.status, self.reply.http_status = "incomplete", 202
        self.reply.message = "DEADLINE_SECONDS passed before all was done. The next tick goes on."

    def _request(self, look: Look) -> ExtractRequest:
        """A first batch is no `refresh`, so that a repeated message cannot take unsettled files."""
        refresh = look.record.folder in self._survey.markers
        return ExtractRequest(
            target_child_folder=look.folder.id, refresh=refresh, triggered_at=self.reply.time
        )

    def _run(self, extract: Extract, look: Look) -> None:
        record, seconds = look.record.model_copy(deep=True), self._cloud.deadline.remaining
        assert record.attempt
        if seconds <= 0:
            return self._leave_unfinished()
        self._started.add(look.folder.id)
        record.attempt.started_at = self._now()
        reply = extract(
            self._cloud, self._request(look), self.reply.time, seconds if math.isfinite(seconds) else None
        )
        look = Look(look.folder, record)
        if reply.ok:
            look = self._look_after_run(look)
        elif reply.status == "in_progress":
            record.become("running")
        elif reply.error and reply.error.code == "deadline":
            self._leave_unfinished()
        else:
            self._fail(look, reply)
        return self._note(look)

    def _look_after_run(self, look: Look) -> Look:
        """Examine the folder against its new batch at once, since files may have come during the run."""
        try:
            if marker := read_marker(self._closing.archive, look.record.folder or ""):
                self._survey.note_run(marker)
        except ExtractorError:
            return look  # The next tick finds the marker.
        before = look.record
        after = replace(self._examiner, cloud=self._closing).examine(look.folder, before) or look
        if after.is_ready and (after.record.batch, after.record.fingerprint) == (
            before.batch,
            before.fingerprint,
        ):
            self._fail(after, None)
        return after

    def _fail(self, look: Look, reply: Reply | None) -> None:
        record, error = look.record, (reply and reply.error) or NO_BATCH
        assert record.attempt
        record.attempt.fail(error, self._now())
        record.pending_since = None
        record.note_failure(error, self._manifest_of_failure(record, error))
        record.become("failed", error=error, due_at=record.attempt.retry_at)

    def _manifest_of_failure(self, record: FolderRecord, error: Failure) -> Manifest | None:
        """The manifest of the run that has just failed so, if it wrote one and that can be read."""
        with suppress(ExtractorError):
            if latest := latest_manifest(self._closing.archive, record.folder or ""):
                manifest = Manifest.from_bytes(self._closing.archive.download(latest), latest.uri)
                return manifest if manifest.error == error else None
        return None
