"""Reads what a plan is made from: markers, manifests, and the results that no commit has taken yet."""

from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Lock

from extractor.base.errors import ExtractorError
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.publish.drafts import Draft, Drafter
from extractor.publish.files import past_versions, present_files
from extractor.publish.inventory import WHOLE_LISTING_FROM, Inventory, discard
from extractor.publish.receipts import receipts_after
from extractor.store import layout
from extractor.store.catalog import Catalog, Entry, File, Reading, Receipts
from extractor.store.commits import Marker, list_markers, read_manifest, read_marker
from extractor.store.jobs import Details, FileResult, Result
from extractor.store.manifest import DamagedObjectError, Departure, ErasedVersion
from extractor.store.rulebook import Rulebook

FOLDERS_AT_ONCE = 16


@dataclass
class Survey:
    """Keeps what it has read, none of which changes, so that a second plan in one process costs little."""

    cloud: Cloud
    is_dry_run: bool = False
    markers: dict[str, Marker | None] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    errors: dict[str, ExtractorError] = field(default_factory=dict)
    """The folders whose manifests cannot be read. They stay as they are committed."""
    erased: dict[str, list[ErasedVersion]] = field(default_factory=dict)
    """For each folder whose manifest has been read, what that says is erased."""
    _files: dict[tuple[str, str, str | None], list[File]] = field(default_factory=dict)
    _departures: dict[tuple[str, str], dict[str, Departure]] = field(default_factory=dict)
    _receipts: dict[tuple[str, str], Receipts] = field(default_factory=dict)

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
        self,
        catalog: Catalog,
        folders: Collection[str],
        rulebook: Rulebook,
        lost: Collection[str],
        is_retried: Callable[[str, Reading], bool],
    ) -> dict[str, Draft]:
        """A draft of each of these folders that may differ from its committed state."""
        self.read_markers(folders)
        inventory = Inventory(self.cloud.pipeline, len(folders))
        has_losses = {name.split("/")[1] for name in lost}
        rules_changed = catalog.fingerprint != rulebook.fingerprint

        def draft(name: str) -> Draft | None:
            committed, marker = catalog.folders.get(name), self._newer_marker(catalog, name)
            if not (batch := marker or committed):
                return None
            listing = in_background(lambda: self._pending(inventory, name, catalog.revision_of(name), lost))
            files = (
                self._wanted_files(catalog, name, batch.execution_id, rulebook)
                if marker or rules_changed
                else None
            )
            results = listing.result()
            if files is None:
                if not committed:
                    return None
                retried = any(is_retried(name, entry.reading) for entry in committed.entries)
                if not (results or retried or rules_changed or name in has_losses):
                    return None
                batch, files = committed, [entry.file for entry in committed.entries]
            drafter = Drafter(
                name,
                committed,
                results,
                rulebook,
                rules_changed,
                lost,
                lambda reading: is_retried(name, reading),
            )
            drafted = drafter.draft(batch.execution_id, batch.committed_at, files)
            key = name, batch.execution_id
            departures = self._departures.get(key, committed.departures if committed else {})
            return replace(drafted, departures=departures, receipts=self._receipts.get(key))

        names = sorted(folders)
        found = zip(names, in_parallel(draft, names, FOLDERS_AT_ONCE), strict=True)
        return {name: draft for name, draft in found if draft}

    def details_in(self, results: Collection[str]) -> Callable[[str, Entry], Details | None]:
        """Looks the details of an entry up in these results, which are read when first needed."""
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

    def _wanted_files(
        self, catalog: Catalog, name: str, execution_id: str, rulebook: Rulebook
    ) -> list[File] | None:
        committed = catalog.folders.get(name) if catalog.fingerprint == rulebook.fingerprint else None
        known = [entry.file for entry in committed.entries if entry.file.valid_from] if committed else []
        key = name, execution_id, committed.execution_id if committed else None
        try:
            if key not in self._files:
                manifest = read_manifest(self.cloud.archive, name, execution_id)
                self.erased[name] = manifest.erased
                self._departures[name, execution_id] = manifest.departures
                past = past_versions(self.cloud.archive, manifest, rulebook, known, key[2])
                self._files[key] = present_files(manifest, rulebook) + past
                if marker := self._newer_marker(catalog, name):
                    self._receipts[name, execution_id] = receipts_after(
                        self.cloud.archive, manifest, marker.committed_at, catalog.folders.get(name)
                    )
        except ExtractorError as error:
            if error.code not in ("missing_manifest", "damaged_manifest"):
                raise
            self.errors[name] = error
        return self._files.get(key)

    def _pending(
        self, inventory: Inventory, name: str, revision: int, lost: Container[str]
    ) -> dict[str, Result]:
        """The folder's results for this revision. A useless one is deleted, so that its job runs again."""
        prefix = layout.work(name, revision)
        listed = [
            each for each in inventory.under(prefix).values() if each.name.endswith(layout.RESULT_SUFFIX)
        ]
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
