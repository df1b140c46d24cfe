"""Which folders a tick lists, so that its cost does not follow the size of the history."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from extractor.cloud.drive_items import DriveItem
from extractor.monitor.memory import FolderRecord, Memory
from extractor.monitor.survey import Survey

LISTINGS = 50
"""For folders at rest. Drive may answer one listing in several pages, and the limit is 100 calls."""
RECENT = timedelta(hours=48)
ALWAYS_NEWEST = 3
ROUND = timedelta(hours=20)
LONGEST_GAP = timedelta(hours=23)
LISTING_LAG = timedelta(minutes=15)
"""How long a hinted folder is listed at every tick. A listing has shown an old MD5 for ten minutes after an
edit: https://github.com/googleapis/google-api-go-client/issues/906"""


def choose(survey: Survey, memory: Memory, now: datetime, queried: bool) -> list[DriveItem]:
    """The folders to list now, those listed longest ago first, so that ticks cut short still get round."""
    records, folders = memory.folders, survey.scope.folders
    unseen = [folder for folder in folders.values() if folder.id not in records]
    known = sorted((each for each in folders if each in records), key=lambda each: records[each].listed_at)
    chosen = {each for each in known if _is_active(records[each], folders[each], survey, now)}
    resting = {each: records[each] for each in known if each not in chosen}
    rota = _Rota(resting, calls_per_directory=2 if queried else 1)
    rota.take_share(now, interval=now - (memory.ticked_at or now))
    rota.take_likeliest(now, {each: _last_event(records[each], folders[each], survey) for each in resting})
    return unseen + [folders[each] for each in known if each in chosen or each in rota.chosen]


def _is_active(record: FolderRecord, folder: DriveItem, survey: Survey, now: datetime) -> bool:
    """Whether a folder must be listed at this tick, whatever that costs."""
    if (record.name, record.batch) != (folder.name, survey.batch(folder)):
        return True
    if record.state in ("settling", "queued", "running") or record.folder in survey.interrupted:
        return True
    if folder.files_only or (record.hinted_at and record.listed_at < record.hinted_at + LISTING_LAG):
        return True
    if record.fingerprint is None and record.state != "failed":  # It comes from an earlier format.
        return True
    if record.due_at and record.due_at <= now:
        return True
    is_held_up = record.state == "failed" or (record.state == "waiting" and record.changes > 0)
    return is_held_up and now - record.quiet_since < RECENT


def _last_event(record: FolderRecord, folder: DriveItem, survey: Survey) -> datetime:
    marker = survey.own_marker(folder)
    return marker.committed_at if marker and not record.changes else record.quiet_since


class _Rota:
    def __init__(self, records: dict[str, FolderRecord], calls_per_directory: int) -> None:
        """`records` are in the order of their last listing."""
        self._records = records
        self._costs = {each: record.directories * calls_per_directory for each, record in records.items()}
        self._spent = 0
        self.chosen: set[str] = set()

    def take_share(self, now: datetime, interval: timedelta) -> None:
        """This tick's part of a round, and whatever would be overdue by the next tick."""
        share = sum(self._costs.values()) * (interval / ROUND)
        for folder_id, record in self._records.items():
            if self._spent < share or now + interval - record.listed_at >= LONGEST_GAP:
                self._take(folder_id)

    def take_likeliest(self, now: datetime, events: dict[str, datetime]) -> None:
        """Spend what is left where a new file is most likely."""
        recent = [each for each in self._records if now - events[each] < RECENT]
        for folder_id in sorted(recent, key=events.__getitem__)[-ALWAYS_NEWEST:]:
            self._take(folder_id)
        self._fill(recent)
        self._fill(each for each, record in self._records.items() if record.state != "mirrored")
        self._fill(self._records)

    def _fill(self, folder_ids: Iterable[str]) -> None:
        for folder_id in folder_ids:
            if self._spent + self._costs[folder_id] <= LISTINGS:
                self._take(folder_id)

    def _take(self, folder_id: str) -> None:
        if folder_id not in self.chosen:
            self.chosen.add(folder_id)
            self._spent += self._costs[folder_id]
