"""Reads the results that jobs have left under `work/`."""

from collections.abc import Collection, Container
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.publish.inventory import Inventory, discard
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.jobs import Details, ReadFile, Result
from extractor.store.manifest import DamagedObjectError
from extractor.store.readings import Reading

OUTPUTS_AT_ONCE = 8

Results = dict[str, Result]
"""By object name. A result never changes, so the functions here keep what they read in such a mapping."""


def read_results(
    inventory: Inventory, prefix: str, known: Results, lost: Container[str], *, is_dry_run: bool
) -> None:
    """Add the results under a prefix to `known`.

    One that is damaged or has lost an output is deleted, so that its job runs again.
    """
    bucket = inventory.bucket

    def is_usable(name: str) -> bool:
        is_checked = name in known
        if not (result := _read(bucket, name, known)) or any(output in lost for output in result.outputs):
            return False
        return is_checked or all(in_parallel(bucket.stat, result.outputs, OUTPUTS_AT_ONCE))

    listed = [each for each in inventory.under(prefix).values() if each.name.endswith(layout.RESULT_SUFFIX)]
    for stored, usable in zip(listed, in_parallel(is_usable, [each.name for each in listed]), strict=True):
        if not usable:
            known.pop(stored.name, None)
            if not is_dry_run:
                discard(bucket, stored)


@dataclass
class ReportDetails:
    """Finds the details for a report in the results that a commit has taken. They are read when needed."""

    bucket: Bucket
    names: Collection[str]
    known: Results
    _index: dict[object, ReadFile] | None = None
    _lock: Lock = field(default_factory=Lock)

    def find(self, folder: str, entry: CatalogEntry) -> Details | None:
        with self._lock:
            if self._index is None:
                results = in_parallel(lambda name: _read(self.bucket, name, self.known), self.names)
                self._index = {
                    _identity(layout.folder_of(name), each.file_id, each.reading): each
                    for name, result in zip(self.names, results, strict=True)
                    if result
                    for each in result.files
                }
        found = self._index.get(_identity(folder, entry.file.id, entry.reading))
        return found.details if found else None


def _identity(folder: str, file_id: str, reading: Reading) -> object:
    """Return a key for one reading of a file, which may have several that differ only in their types."""
    return (
        folder,
        file_id,
        reading.key,
        bool(reading.error),
        tuple(each.file_schema for each in reading.tables),
    )


def _read(bucket: Bucket, name: str, known: Results) -> Result | None:
    if name not in known and (found := bucket.read(name)):
        with suppress(DamagedObjectError):
            known[name] = Result.from_bytes(found.data, found.uri)
    return known.get(name)
