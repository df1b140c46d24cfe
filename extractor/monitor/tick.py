"""One tick of the monitor: list the folders that are due, start their runs, and write the memory."""

from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.base.replies import unexpected
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.drive_items import DriveItem
from extractor.monitor import rota
from extractor.monitor.backlog import hold_back
from extractor.monitor.departures import note_departures
from extractor.monitor.examine import Clock, Examination, Examiner
from extractor.monitor.hints import follow_feed
from extractor.monitor.local_runs import Extract, LocalRunner
from extractor.monitor.memory import MAX_NAMES, LooseFile, Memory, read_memory, write_memory
from extractor.monitor.reply import MonitorReply, log_state_change
from extractor.monitor.sizes import examine_by_size
from extractor.monitor.survey import ParentSurvey
from extractor.source.exports import TickLimits
from extractor.source.extract_request import ExtractRequest
from extractor.source.selection import Selection

RUNS_AT_ONCE = 8
LONGEST_STANDSTILL = timedelta(hours=1)
"""How far the last tick may be dated ahead of this machine's clock before the memory is dropped."""
EXPORT_SECONDS = 90
"""The time allowed for comparing Sheets with their committed exports. What takes longer is left to a run."""
JITTER = 0.05
"""How early a tick may be and still wait for a folder to settle, as a part of SETTLE_SECONDS."""


Pick = Callable[[ParentSurvey, Memory], list[DriveItem]]
"""Chooses the folders that a tick lists, in place of the rota."""


def system_clock() -> datetime:
    return datetime.now(UTC)


def tick(
    cloud: Cloud,
    seconds: float | None,
    extract: Extract,
    clock: Clock = system_clock,
    pick: Pick | None = None,
    *,
    is_deployed: bool = False,
) -> MonitorReply:
    """Run one tick within `seconds`. Raises if Drive or the buckets cannot be surveyed.

    `extract` is used when EXTRACT_TOPIC is unset. Quiet is measured by `clock` and never by the trigger's
    own time, which can be late or early.
    """
    current = _Tick(cloud, clock, Deadline(seconds))
    ready = current.examine(pick, is_deployed=is_deployed)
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
        """Read all that concerns the folders as a whole: the survey, the memory and the changes feed."""
        self._cloud = cloud.until(deadline)
        self._closing = self._cloud.closing()
        self._settings, self._clock, self._not_before = cloud.settings, clock, clock()
        memory = in_background(lambda: read_memory(self._cloud.pipeline))
        self._survey = ParentSurvey(self._cloud)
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

    def examine(self, pick: Pick | None, *, is_deployed: bool) -> list[Examination]:
        """Examine the folders whose turn it is, and return those that are ready for a run."""
        records, examiner = self._memory.folders, self._examiner
        if pick:
            due = pick(self._survey, self._memory)
        else:
            due = rota.folders_to_list(
                self._survey, self._memory, self.reply.time, bool(self._settings.drive_query)
            )
        if not self._settings.extract_topic:  # Half of the time is kept for the runs.
            examiner = replace(
                examiner, cloud=self._cloud.until(Deadline(self._cloud.deadline.remaining / 2))
            )
        found = examine_by_size(
            lambda folder, size: examiner.examine(folder, records.get(folder.id), size),
            due,
            {folder_id: record.items for folder_id, record in records.items()},
        )
        examined = [each for each in found if each]
        if self._settings.extract_topic:
            examined = hold_back(examined, records, self._now())
        for each in examined:
            self._keep(each)
        self._memory.note_tick(self.reply.time, is_deployed=is_deployed)
        self.reply.listed = len(examined)
        if len(examined) < len(due):
            self._leave_unfinished()
        return [each for each in examined if each.is_run_due]

    def queue(self, topic: str, ready: list[Examination]) -> None:
        """Publish a message for each folder. A crash before `save` repeats it, which `extract` skips."""
        requests = (self._request(each).model_dump(mode="json", exclude_defaults=True) for each in ready)
        try:
            self._closing.pubsub.publish(topic, requests)
        except ExtractorError as error:
            for each in ready:
                each.record.set_state("failed", error=Failure.of(error), due_at=self._now())
            raise
        for each in ready:
            assert each.record.attempt
            each.record.attempt.heard_at, each.record.pending_since = self._now(), None
            self._started.add(each.folder.id)

    def run(self, extract: Extract, ready: list[Examination]) -> None:
        """Mirror the folders in this process.

        Those that were run most recently go last, so that a big or failing folder cannot starve the others.
        """

        def priority(each: Examination) -> tuple[bool, float]:
            started_at = each.record.attempt and each.record.attempt.started_at
            return each.record.folder in self._survey.interrupted, started_at.timestamp() if started_at else 0

        runner = LocalRunner(extract, self._cloud, replace(self._examiner, cloud=self._closing))
        in_order = sorted(ready, key=priority)
        running = in_background(lambda: in_parallel(partial(self._run, runner), in_order, RUNS_AT_ONCE))
        try:
            running.result()
        except BaseException as error:  # Such as Ctrl-C, which reaches no thread but this one.
            self._cloud.deadline.stop(unexpected(error))
            wait([running])
            raise

    def save(self) -> None:
        write_memory(self._closing.pipeline, self._memory)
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
            log.warning("The last pass is dated %s, so every folder is looked at afresh.", memory.ticked_at)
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
        self._cloud.deadline.sleep(max((each for each in waits if each <= longest), default=0))

    def _note_loose_files(self) -> None:
        """Record the loose files that are not taken, and warn when they are not the same as last time."""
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

    def _keep(self, examined: Examination) -> None:
        log_state_change(self._memory.folders.get(examined.folder.id), examined.record)
        self._memory.folders[examined.folder.id] = examined.record

    def _leave_unfinished(self) -> None:
        self.reply.status, self.reply.http_status = "incomplete", 202
        self.reply.message = "DEADLINE_SECONDS passed before all was done. The next pass goes on."

    def _request(self, examined: Examination) -> ExtractRequest:
        """The request for a folder's run.

        A first batch is asked for without `refresh`. A repeated message is then skipped, and cannot take
        files that have not settled.
        """
        refresh = examined.record.folder in self._survey.markers
        return ExtractRequest(
            target_child_folder=examined.folder.id, refresh=refresh, triggered_at=self.reply.time
        )

    def _run(self, runner: LocalRunner, ready: Examination) -> None:
        if not self._cloud.deadline.is_running:
            self._leave_unfinished()
            return
        seconds = self._cloud.deadline.remaining
        self._started.add(ready.folder.id)
        after, is_out_of_time = runner.run(ready, self._request(ready), self.reply.time, seconds)
        if is_out_of_time:
            self._leave_unfinished()
        self._keep(after)
