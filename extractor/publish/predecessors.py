"""Finds the earlier rows of a file, which stay in the tables for as long as its present version is held.

A predecessor is treated like any other file. It goes by the name and the folder that its successor has now,
and it is read again from the archive whenever those, or an edit of the rules, change its options.

Rows whose bytes cannot be read again, as when a key has gone, are *frozen*: they stay as they were written.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from extractor.store.admissions import Admission
from extractor.store.catalog import Catalog, CatalogEntry
from extractor.store.files import MirroredFile
from extractor.store.manifest import ErasedVersion
from extractor.store.readings import Reading
from extractor.store.rulebook import Rulebook
from extractor.tables.results import ENGINE_VERSION


def predecessor_of(file: MirroredFile, admission: Admission) -> MirroredFile:
    """The admitted version, under the name that the file has now."""
    version = admission.file
    return replace(
        version,
        path=file.path,
        drive_path=file.drive_path,
        is_removed=file.is_removed,
        left_behind_at=file.left_behind_at,
        origin=version.origin or (admission.folder, version.path),
        precedes=file.id,
    )


def is_erased(version: MirroredFile, erased: Iterable[ErasedVersion]) -> bool:
    """Whether a predecessor is among the erased versions of the folder that stored it.

    Rows of format version 1 have no MD5, and may come from any version that their path has held.
    """
    path = version.origin[1] if version.origin else version.path
    return any(each.path == path and version.md5 in (each.md5, "") for each in erased)


@dataclass(frozen=True)
class Freezer:
    """Decides which published rows may stay although their version can no longer be read."""

    catalog: Catalog
    rulebook: Rulebook

    def frozen(
        self, folder: str, file: MirroredFile, attempt: Reading | None, entries: Sequence[CatalogEntry]
    ) -> Reading | None:
        """Return the entries' published rows as a reading of this file, or None if those rows may not stay.

        `attempt` is the failed new reading of the version, or None if nobody knows where its bytes are. The
        rows stay if the failure is not the file's own, and its name and rules still ask for the same content.
        """
        kept = [each for each in entries if self._has_same_content(folder, file, each)]
        if attempt is not None:
            kept = [each for each in kept if attempt.retry or each.reading.engine < ENGINE_VERSION]
        if not kept:
            return None
        reading = kept[0].reading
        tables = tuple(table for each in kept for table in each.published)
        # Under the present key, the old rows do not ask for another reading.
        return replace(
            reading, key=self.rulebook.key(folder, file, reading.parts), tables=tables, rejected=()
        )

    def _has_same_content(self, folder: str, file: MirroredFile, entry: CatalogEntry) -> bool:
        if self.catalog.fingerprint == self.rulebook.fingerprint and entry.file.drive_path == file.drive_path:
            return True
        parts = entry.reading.parts
        before = self._recorded_rules.content_key(folder, entry.file, parts)
        return before == self.rulebook.content_key(folder, file, parts)

    @cached_property
    def _recorded_rules(self) -> Rulebook:
        return Rulebook.recorded_in(self.catalog)
