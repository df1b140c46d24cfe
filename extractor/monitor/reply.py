"""The reply of `monitor`, and its log lines about single folders."""

import logging
from collections import Counter
from datetime import datetime
from typing import Self

from pydantic import Field

from extractor.base.logs import log
from extractor.base.models import Failure, Model
from extractor.base.replies import Reply
from extractor.monitor.memory import FolderRecord, LooseFile, Memory, State

MAX_FOLDERS = 200

_URGENCY = ("failed", "running", "queued", "settling", "mirrored", "waiting")


class FolderStatus(Model):
    """The part of a folder's record that the reply shows."""

    name: str
    folder_id: str
    state: State
    note: str | None
    error: Failure | None
    due_at: datetime | None
    batch: str | None
    changes: int
    changed_paths: list[str]

    @classmethod
    def of(cls, folder_id: str, record: FolderRecord) -> Self:
        return cls(folder_id=folder_id, **record.model_dump(include=set(cls.model_fields)))


class MonitorReply(Reply):
    time: datetime
    listed: int = 0
    started: int = 0
    """How many runs this tick has queued or made."""
    counts: dict[str, int] = Field(default_factory=dict)
    """How many child folders are in each state."""
    folders: list[FolderStatus] = Field(default_factory=list)
    """The folders that are not mirrored and at rest, the most urgent first."""
    loose_files: list[LooseFile] = Field(default_factory=list)
    loose_count: int = 0

    def describe(self, memory: Memory, started: set[str]) -> None:
        """Fill in the reply from the memory. `started` holds the Drive IDs of the folders that got a run."""
        notable = [
            (folder_id, record)
            for folder_id, record in memory.folders.items()
            if record.state != "mirrored" or record.changes or folder_id in started
        ]
        notable.sort(key=lambda each: (_URGENCY.index(each[1].state), each[1].name))
        self.folders = [FolderStatus.of(*each) for each in notable[:MAX_FOLDERS]]
        self.counts = dict(Counter(record.state for record in memory.folders.values()))
        self.started = len(started)
        self.loose_files, self.loose_count = memory.loose_files, memory.loose_count


def log_state_change(earlier: FolderRecord | None, record: FolderRecord) -> None:
    """Log a folder's state if it is new, so that one bad folder raises one alert and not one a tick."""
    is_late = record.state == "mirrored" and record.changes > 0
    if earlier and (earlier.state, earlier.error) == (record.state, record.error):
        if not is_late or (earlier.changes, earlier.changed_paths) == (record.changes, record.changed_paths):
            return
    elif not earlier and record.state == "mirrored" and not is_late:
        return
    level = logging.WARNING if is_late else logging.INFO
    if record.error:
        level = logging.ERROR
    text = record.error.message if record.error else record.note or ""
    text += f" Late: {', '.join(record.changed_paths)}" if is_late else ""
    fields = {"status": record.state, "folder": record.folder or record.name}
    fields |= {"code": record.error.code} if record.error else {}
    log.log(level, '"%s": %s. %s', record.name, record.state, text, extra={"fields": fields})
