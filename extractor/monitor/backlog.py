"""Keeps the runs that wait in EXTRACT_TOPIC down to what `extract` can work off.

Cloud Run refuses a push while all its instances are busy. Pub/Sub then slows the whole subscription down, and
counts each refusal towards a dead letter. So a backfill waits here, where waiting costs nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from extractor.monitor.examine import Examination
from extractor.monitor.memory import FolderRecord

MIN_RUNS, MAX_RUNS = 10, 60
"""How many runs may be queued or under way. Three instances finish 60 long ones well within their retries."""
LONG_WAIT = timedelta(minutes=20)
RUNS_BESIDE_A_LONG_WAIT = 2
"""How many runs may be queued while one has waited long.

Pub/Sub pushes new messages at once, but refused ones ever more rarely. So an instance must be left free for
those.
"""


def room_for_runs(waits: Sequence[timedelta], just_finished: int) -> int:
    """How many more runs to queue, so that the queue holds about twice what the last tick saw finished.

    `waits` has, for each run that is queued or under way, the time since its last sign of life.
    """
    recent = [wait for wait in waits if wait < LONG_WAIT]
    if len(recent) < len(waits):
        return max(0, RUNS_BESIDE_A_LONG_WAIT - len(recent))
    limit = min(max(2 * just_finished, MIN_RUNS), MAX_RUNS)
    return max(0, limit - len(waits))


def hold_back(
    examined: list[Examination], earlier: Mapping[str, FolderRecord], now: datetime
) -> list[Examination]:
    """Put off the runs that there is no room for. Those that have waited longest go first."""
    current = {**earlier, **{each.folder.id: each.record for each in examined}}
    waits = [now - heard_at for heard_at in map(_run_heard_at, current.values()) if heard_at]
    just_finished = sum(
        record.batch != current[folder_id].batch
        for folder_id, record in earlier.items()
        if _run_heard_at(record)
    )
    due = [each for each in examined if each.is_run_due]
    due.sort(key=lambda each: each.record.pending_since or now)
    put_off = {each.folder.id: _put_off(each, now) for each in due[room_for_runs(waits, just_finished) :]}
    return [put_off.get(each.folder.id, each) for each in examined]


def _run_heard_at(record: FolderRecord) -> datetime | None:
    """When the folder's run last showed a sign of life. None if it has none queued or under way."""
    if record.attempt and record.state in ("queued", "running"):
        return record.attempt.heard_at
    return None


def _put_off(examination: Examination, now: datetime) -> Examination:
    record = examination.record
    record.set_state("settling", "It waits for its turn behind other folders.", due_at=now)
    if not record.failure:
        record.behind_since = now  # Waiting for a turn is not being stuck.
    return replace(examination, is_run_due=False)
