"""The answer of `extract`, and the running totals behind it."""

import logging
import threading
from collections import Counter
from typing import Self

from pydantic import Field

from extractor.base.logs import log
from extractor.base.models import Model
from extractor.base.replies import Reply
from extractor.mirror.job import MirrorJob
from extractor.mirror.planner import NO_DATA_FILES
from extractor.mirror.tap import Tap
from extractor.source.selection import SHORTCUT
from extractor.store.manifest import Manifest, ManifestEntry, SkippedEntry

MAX_WARNINGS = 20

_WARNINGS = {
    SHORTCUT: 'The shortcut "{}" was not followed. Put the file itself in the folder.',
    "deleted_everywhere": '"{}" is gone from Drive and from both buckets, so it has left the manifest.',
}


class ExtractCounts(Model):
    files: int = 0
    new: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    moved: int = 0
    """Renamed or moved since the last batch. These count under their status too."""
    pending: int = 0
    failed: int = 0
    skipped: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(
            files=len(manifest.files),
            moved=sum(file.moved_from is not None for file in manifest.files),
            skipped=len(manifest.skipped),
            bytes=sum(file.size or 0 for file in manifest.files),
            **Counter(str(file.status) for file in manifest.files),
        )


class ExtractReply(Reply):
    execution_id: str
    folder: str | None = None
    manifest: str | None = None
    counts: ExtractCounts = ExtractCounts()
    warnings: list[str] = Field(default_factory=list)
    dry_run: bool = False
    files: list[ManifestEntry] | None = None
    """On a dry run, what the manifest would hold."""
    skipped: list[SkippedEntry] | None = None


def warnings_of(manifest: Manifest) -> list[str]:
    warnings = [
        _WARNINGS[each.reason].format(each.drive_path)
        for each in manifest.skipped
        if each.reason in _WARNINGS
    ]
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"{len(warnings) - MAX_WARNINGS} more: see `skipped` in the manifest."]
    return warnings


def describe(reply: ExtractReply, manifest: Manifest) -> None:
    """Put a manifest's counts and warnings into the reply."""
    reply.counts, reply.warnings = ExtractCounts.of(manifest), warnings_of(manifest)


def log_outcome(reply: ExtractReply) -> None:
    for warning in reply.warnings:
        log.warning("%s", warning, extra={"fields": {"folder": reply.folder}})
    code = reply.error.code if reply.error else None
    level = logging.INFO if reply.ok else logging.WARNING
    if reply.status == "failed" and code != NO_DATA_FILES:
        level = logging.ERROR
    text = " ".join(filter(None, [reply.error.message if reply.error else None, reply.message]))
    fields = reply.model_dump(include={"status", "folder", "manifest", "counts"}) | {"code": code}
    summary = text or f"{reply.counts.files} files, {reply.counts.bytes:,} bytes."
    log.log(level, "%s: %s", reply.status, summary, extra={"fields": fields})


class Tally:
    """How far the transfers are. A progress bar reads it while they run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.files = self.files_done = self.bytes = self.bytes_done = 0
        self.progressed = False
        """Whether anything was stored that a later run can build on."""
        self.tap: Tap | None = None
        """What else follows the transfers, and sees their bytes."""

    def expect(self, job: MirrorJob) -> None:
        if self.tap:
            self.tap.expect(job)
        with self._lock:
            self.files += 1
            self.bytes += job.size

    def advance(self, size: int, files: int = 0) -> None:
        with self._lock:
            self.files_done += files
            self.bytes_done += size
