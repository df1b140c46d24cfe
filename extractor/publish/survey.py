"""Reads what a plan is made from: markers, manifests, and the results that no commit has taken yet."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Lock

from extractor.base.errors import ExtractorError
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.publish.drafts import Draft, Drafter, Redo
from extractor.publish.files import past_versions, present_files
from extractor.publish.inventory import WHOLE_LISTING_FROM, Inventory, discard
from extractor.publish.receipts import receipts_after
from extractor.store import layout
from extractor.store.catalog import Catalog, Entry, File, Folder, Reading, Receipts
from extractor.store.commits import Marker, list_markers, read_manifest, read_marker
from extractor.store.jobs import Details, FileResult, Result
from extractor.store.manifest import DamagedObjectError, Departure, ErasedVersion
from extractor.store.rulebook import Rulebook

FOLDERS_AT_ONCE = 16


@dataclass(frozen=True)
class _Contents:
    """What the tables need from a batch's manifests."""

    files: list[File]
    departures: dict[str, Departure]
    erased: tuple[ErasedVersion, ...]
    receipts: Receipts


@dataclass
class Survey:
    """Reads the buckets for a publisher. It keeps what it has read, so that a second plan costs little."""

    cloud: Cloud
    is_dry_run: bool = False
    markers: dict[str, Marker | None] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    """By object name, those that have been read, and those that this process has written."""
    errors: dict[str, ExtractorError] = field(default_factory=dict)
    """The folders whose manifests cannot be read. They stay as they are committed."""
    just_read: set[str] = field(default_factory=set)
    """Folders whose every job this process has just done, so that the next draft need not list results."""
    _contents: dict[tuple[str, str, str | None], _Contents] = field(default_factory=dict)

    def read_all_markers(self) -> None:
        self.markers |= {marker.folder: marker for marker in list_markers(self.cloud.archive)}

    def read_markers(self, folders: Collection[str]) -> None:
        missing = [name for name in folders if name not in self.markers]
        if len(missing) >= WHOLE_LISTING_FROM:
            self.markers |= dict.fromkeys(missing)
            self.read_all_markers()
        else:
            found = in_parallel(lambda name: read_marker(self.cloud.archive, name), missing)
            self.markers |= zip(missing, found, strict=True)

    def drafts(
        self, catalog: Catalog, folders: Collection[str], rulebook: Rulebook, redo: Redo
    ) -> dict[str, Draft]:
        """A draft of each of these folders that may differ from its committed state."""
        self.read_markers(folders)
        inventory, with_losses = Inventory(self.cloud.pipeline, len(folders)), redo.folders_with_losses
        drafter = Drafter(rulebook, catalog.fingerprint != rulebook.fingerprint, redo)

        def draft(name: str) -> Draft | None:
            committed, marker = catalog.folders.get(name), self._newer_marker(catalog, name)
            if not (marker or committed):
                return None
            pending = in_background(
                lambda: self._pending(inventory, name, catalog.revision_of(name), redo.lost)
            )
            batch = (
                self._read_batch(catalog, name, marker, rulebook) if marker or drafter.rules_changed else None
            )
            results = pending.result()
            if committed and any(each.reading.retry for it in results.values() for each in it.files):
                # A file that cannot be opened falls back on its old rows, which may have been lost.
                found = inventory.under(prefix := layout.outputs(name))
                redo.lost.update(it for it in committed.outputs if it.startswith(prefix) and it not in found)
            if batch:
                return drafter.draft(name, *batch, results)
            if not committed:
                return None
            is_retried = any(redo.is_retried(name, entry.reading) for entry in committed.entries)
            if results or is_retried or drafter.rules_changed or name in with_losses:
                return drafter.draft(name, committed, [entry.file for entry in committed.entries], results)
            return None

        names = sorted(folders)
        found = zip(names, in_parallel(draft, names, FOLDERS_AT_ONCE), strict=True)
        return {name: draft for name, draft in found if draft}

    def details_in(self, results: Collection[str]) -> Callable[[str, Entry], Details | None]:
        """A function that finds the details for an entry's report in these results, read when needed."""
        lock = Lock()

        @cache
        def index() -> dict[object, FileResult]:
            found = zip(results, in_parallel(self._result, results), strict=True)
            return {
                _identity(name.split("/")[1], each.file_id, each.reading): each
                for name, result in found
                if result
                for each in result.files
            }

        def find(folder: str, entry: Entry) -> Details | None:
            with lock:
                found = index().get(_identity(folder, entry.file.id, entry.reading))
            return found.details if found else None

        return find

    def _newer_marker(self, catalog: Catalog, name: str) -> Marker | None:
        """The folder's marker, unless the catalog has that batch or, since we looked, a later one."""
        marker, committed = self.markers.get(name), catalog.folders.get(name)
        if (
            marker
            and committed
            and (
                marker.execution_id == committed.execution_id or marker.committed_at < committed.committed_at
            )
        ):
            return None
        return marker

    def _read_batch(
        self, catalog: Catalog, name: str, marker: Marker | None, rulebook: Rulebook
    ) -> tuple[Folder, list[File]] | None:
        """The folder as of the marker's batch, or else of its committed one, and the files that it needs.

        None if a manifest cannot be read.
        """
        committed = catalog.folders.get(name)
        batch = marker or catalog.folders[name]
        folder = Folder(
            execution_id=batch.execution_id,
            committed_at=batch.committed_at,
            revision=catalog.revision_of(name),
            entries=committed.entries if committed else (),
            outputs=committed.outputs if committed else {},
        )
        # The versions in its histories need not be worked out again, unless the rules have changed.
        known = committed if catalog.fingerprint == rulebook.fingerprint else None
        key = name, batch.execution_id, known.execution_id if known else None
        try:
            if key not in self._contents:
                manifest = read_manifest(archive := self.cloud.archive, name, batch.execution_id)
                self._contents[key] = _Contents(
                    present_files(manifest, rulebook) + past_versions(archive, manifest, rulebook, known),
                    manifest.departures,
                    tuple(manifest.erased),
                    receipts_after(archive, manifest, marker.committed_at, committed)
                    if marker
                    else catalog.folders[name].receipts,
                )
        except DamagedObjectError as error:
            self.errors[name] = error
            return None
        found = self._contents[key]
        return replace(
            folder, departures=found.departures, erased=found.erased, receipts=found.receipts
        ), found.files

    def _pending(
        self, inventory: Inventory, name: str, revision: int, lost: Collection[str]
    ) -> dict[str, Result]:
        """The folder's results that no commit has taken.

        One that is damaged or has lost an output is deleted, so that its job runs again.
        """
        prefix = layout.work(name, revision)
        found = {} if name in self.just_read and not lost else inventory.under(prefix)
        self.just_read.discard(name)
        listed = [each for each in found.values() if each.name.endswith(layout.RESULT_SUFFIX)]
        known = self.results.copy()  # Other folders' threads add to it meanwhile.
        usable = {each: result for each, result in known.items() if each.startswith(prefix)}
        for stored, result in zip(
            listed, in_parallel(lambda each: self._whole_result(each.name), listed), strict=True
        ):
            if result and not any(output in lost for output in result.outputs):
                usable[stored.name] = result
            elif not self.is_dry_run:
                usable.pop(stored.name, None)
                self.results.pop(stored.name, None)
                discard(self.cloud.pipeline, stored)
        return usable

    def _whole_result(self, name: str) -> Result | None:
        """Another process's result, unless an output that it names has gone while it waited."""
        is_checked, result = name in self.results, self._result(name)
        if result and not is_checked and not all(in_parallel(self.cloud.pipeline.stat, result.outputs, 8)):
            return None
        return result

    def _result(self, name: str) -> Result | None:
        if name not in self.results and (found := self.cloud.pipeline.read(name)):
            try:
                self.results[name] = Result.from_bytes(found.data, found.uri)
            except DamagedObjectError:
                return None
        return self.results.get(name)


def _identity(folder: str, file_id: str, reading: Reading) -> object:
    """Tells a reading from the file's others, such as a first one in types that the vote did not choose."""
    return folder, file_id, reading.key, bool(reading.error), tuple(each.typing for each in reading.tables)
