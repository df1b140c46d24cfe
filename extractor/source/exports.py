"""Finding the Sheets and Docs whose content has changed although their `modifiedTime` has not.

Drive gives no checksum for its own file types, and neither of the fields that it does give settles the
matter. `modifiedTime` can stand still while the cells change, as they do under IMPORTRANGE
(https://github.com/CartoDB/cartodb/issues/15404). `version` moves with any change on the server, such as
sharing. So when `version` alone has moved, the file is exported and compared with its committed export.

The outcome is stored under `state/exports/`, so that `extract` and the monitor compare each version once.
"""

import hashlib
import io
import threading
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, BinaryIO, Literal

from extractor.base.errors import DeadlineError, FileError, PreconditionError
from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.drive import Drive
from extractor.cloud.drive_errors import ExportUnavailableError
from extractor.cloud.drive_items import DriveItem
from extractor.cloud.objects import MissingObjectError, StoredObject, generation_of
from extractor.source.plan import MirrorPlan, PlannedFile
from extractor.store import layout
from extractor.store.manifest import ManifestEntry

ComparisonResult = Literal["same", "different", "unknown"]

EXPORTS_AT_ONCE = 4
"""In the whole process. A zip is read from its end, so each export is held in memory."""
_DOCUMENT_PROPERTIES = ("docProps/", "meta.xml")
"""The parts in which Office Open XML and OpenDocument say when a file was made, and by whom."""

_export_slots = threading.Semaphore(EXPORTS_AT_ONCE)


class ExportComparison(Model):
    """The latest comparison of a file in Drive with its committed export. It is an object's metadata."""

    committed_md5: str
    committed_digest: str = ""
    """The `content_digest` of the committed export. Empty if that was not read."""
    drive_version: str
    outcome: ComparisonResult
    compared_at: datetime


@dataclass(frozen=True)
class TickLimits:
    """What keeps the monitor's comparisons cheap. A run has no such limits."""

    drive: Drive
    """With a deadline of its own, so that a slow export holds up no other folder."""
    pause: timedelta
    """The least time between two comparisons of one file, whose `version` may move all day."""


class ExportChecker:
    """Compares the exports of one folder, for one run or for one look by the monitor."""

    def __init__(
        self, cloud: Cloud, folder: str, now: datetime, limits: TickLimits | None = None, save: bool = True
    ) -> None:
        self._cloud, self._folder, self._now, self._limits, self._save = cloud, folder, now, limits, save
        self._has_changed: dict[str, bool] = {}
        """By Drive ID. A run plans several times, and compares each file once."""
        self.recheck_times: list[datetime] = []
        """When the monitor should ask again about the files that are not settled yet."""

    def mark_changed(self, plan: MirrorPlan) -> MirrorPlan:
        """The plan, with each file `replaced` whose content has changed, or could not be compared."""
        doubtful = {file.found.item.id: file for file in plan.files if _has_only_a_new_version(file)}
        if unchecked := [file for drive_id, file in doubtful.items() if drive_id not in self._has_changed]:
            stored = {each.name: each for each in self._cloud.pipeline.list(layout.comparison(self._folder))}
            in_parallel(lambda file: self._check(file, stored), unchecked, EXPORTS_AT_ONCE)
        return plan.replacing({file.path for each, file in doubtful.items() if self._has_changed[each]})

    def _check(self, file: PlannedFile, stored: dict[str, StoredObject]) -> None:
        item, entry = file.found.item, file.committed
        assert entry
        name = layout.comparison(self._folder, item.id)
        last = ExportComparison.model_validate(stored[name].metadata) if name in stored else None
        outcome = self._without_exporting(item, entry, last)
        if not outcome:
            comparison = self._compare(item, entry, last)
            self._store(name, comparison, stored.get(name))
            outcome = comparison.outcome
        if outcome == "unknown":
            self.recheck_times.append(self._now)  # The run that follows may find that nothing has changed.
        self._has_changed[item.id] = outcome != "same"

    def _without_exporting(
        self, item: DriveItem, entry: ManifestEntry, last: ExportComparison | None
    ) -> ComparisonResult | None:
        """The outcome to go by for now, or None if the file must be exported to tell."""
        if not last:
            return None
        if last.committed_md5 == entry.md5:
            if last.outcome == "same" and last.drive_version == item.version:
                return "same"
            if last.outcome == "different" or (last.outcome == "unknown" and self._limits):
                return last.outcome
        if self._limits and last.compared_at <= self._now < last.compared_at + self._limits.pause:
            self.recheck_times.append(last.compared_at + self._limits.pause)
            return "same"
        return None

    def _compare(
        self, item: DriveItem, entry: ManifestEntry, last: ExportComparison | None
    ) -> ExportComparison:
        """Export the file and compare it. If that fails, a run fetches it, and says by name why it cannot."""
        drive = self._limits.drive if self._limits else self._cloud.drive
        committed = last.committed_digest if last and last.committed_md5 == entry.md5 else ""
        outcome: ComparisonResult = "unknown"
        with _export_slots:
            try:
                current = drive.api.retry(lambda: _digest_in_drive(drive, item, entry.export_mime_type))
                committed = committed or self._digest_in_archive(entry)
                outcome = "same" if current == committed else "different"
            except (FileError, ExportUnavailableError, MissingObjectError, DeadlineError):
                self._cloud.deadline.check()
        return ExportComparison(
            committed_md5=entry.md5 or "",
            committed_digest=committed,
            drive_version=item.version,
            outcome=outcome,
            compared_at=self._now,
        )

    def _digest_in_archive(self, entry: ManifestEntry) -> str:
        """Empty if the archive has lost the committed export, which must then be fetched again anyway."""
        stored = self._cloud.archive.stat(layout.raw(self._folder, entry.path))
        if not stored or stored.md5 != entry.md5:
            return ""
        return content_digest(io.BytesIO(self._cloud.archive.download(stored)))

    def _store(self, name: str, comparison: ExportComparison, replacing: StoredObject | None) -> None:
        if self._save:
            metadata = comparison.model_dump(mode="json", exclude_defaults=True)
            with suppress(PreconditionError):  # Another tick or run has just stored its own.
                self._cloud.pipeline.write(name, if_generation=generation_of(replacing), metadata=metadata)


def content_digest(export: BinaryIO) -> str:
    """A hash that is equal for two exports of the same content, although their bytes differ.

    A zip, such as an xlsx, is hashed by its unpacked parts, without their times and the document's
    properties. Anything else is hashed as it is.
    """
    try:
        with zipfile.ZipFile(export) as archive:
            names = sorted(name for name in archive.namelist() if not name.startswith(_DOCUMENT_PROPERTIES))
            return layout.digest(ascii([(name, _sha256(archive.open(name))) for name in names]))
    except (zipfile.BadZipFile, zlib.error):
        export.seek(0)
        return _sha256(export)


def _sha256(content: Any) -> str:
    return hashlib.file_digest(content, "sha256").hexdigest()


def _digest_in_drive(drive: Drive, item: DriveItem, export_mime_type: str | None) -> str:
    content = io.BytesIO()
    with drive.export(item, export_mime_type) if export_mime_type else drive.download(item) as chunks:
        content.writelines(chunks)
    return content_digest(content)


def _has_only_a_new_version(file: PlannedFile) -> bool:
    item, entry = file.found.item, file.committed
    return file.status == "unchanged" and not item.md5 and entry is not None and item.version != entry.version
