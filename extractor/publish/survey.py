"""Finds the folders that may have changed since the last commit, and gathers what their drafts need.

That is each folder's marker, the manifest that it names, and the parse results that are not committed yet.
"""

from collections.abc import Collection, Container
from dataclasses import dataclass, field, replace

from extractor.base.errors import ExtractorError
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.storage import Bucket
from extractor.publish.drafts import Draft, Drafter, Redo
from extractor.publish.files import past_versions
from extractor.publish.inventory import WHOLE_LISTING_FROM, Inventory
from extractor.publish.receipts import receipts_after
from extractor.publish.removals import present_files
from extractor.publish.results import Results, read_results
from extractor.store import layout
from extractor.store.catalog import Catalog, Folder
from extractor.store.commits import Marker, list_markers, read_manifest, read_marker
from extractor.store.files import MirroredFile
from extractor.store.manifest import DamagedObjectError
from extractor.store.rulebook import Rulebook

FOLDERS_AT_ONCE = 16

_FolderAndFiles = tuple[Folder, list[MirroredFile]]
"""A folder as of one batch, and the files that the tables need from it."""


@dataclass
class Survey:
    """Reads markers, manifests and results for a publisher, and caches them for its later plans."""

    cloud: Cloud
    is_dry_run: bool = False
    markers: dict[str, Marker | None] = field(default_factory=dict)
    results: Results = field(default_factory=dict)
    """The results that have been read from the bucket, and those that this process has written."""
    errors: dict[str, ExtractorError] = field(default_factory=dict)
    """The folders whose manifests cannot be read. They stay as they are committed."""
    just_read: set[str] = field(default_factory=set)
    """Folders whose jobs have all just run in this process, so that their results need not be listed."""
    _batches: dict[tuple[str, str, str | None], _FolderAndFiles] = field(default_factory=dict)

    def read_all_markers(self) -> None:
        self.markers |= {marker.folder: marker for marker in list_markers(self.cloud.archive)}

    def read_markers(self, folders: Collection[str]) -> None:
        """Read those of these folders' markers that have not been looked for yet."""
        missing = [name for name in folders if name not in self.markers]
        if len(missing) >= WHOLE_LISTING_FROM:
            self.markers |= dict.fromkeys(missing)
            self.read_all_markers()
        else:
            found = in_parallel(lambda name: read_marker(self.cloud.archive, name), missing)
            self.markers |= zip(missing, found, strict=True)

    def drafts(self, drafter: Drafter, folders: Collection[str], decided: Container[str]) -> dict[str, Draft]:
        """Return a draft of each of these folders that may differ from its committed state.

        `decided` are the folders with a file about which a person has made a new decision.
        """
        catalog, rulebook, redo = drafter.catalog, drafter.rulebook, drafter.redo
        self.read_markers(folders)
        are_all = len(folders) > 1 and catalog.folders.keys() <= set(folders)
        inventory = Inventory(self.cloud.pipeline, len(folders), are_all=are_all)
        with_losses = redo.folders_with_losses

        def draft(name: str) -> Draft | None:
            committed, marker = catalog.folders.get(name), self.markers.get(name)
            has_left = False
            if marker and committed and committed.covers(marker):
                if marker.execution_id == committed.execution_id and marker.leaving and not committed.leaving:
                    has_left, committed = True, replace(committed, leaving=marker.leaving)
                marker = None
            if not (marker or committed):
                return None
            pending = in_background(lambda: self._uncommitted_results(inventory, catalog, name, redo))
            batch = (
                self._folder_and_files(catalog, name, marker, rulebook)
                if marker or drafter.rules_changed
                else None
            )
            results = pending.result()
            if batch:
                return drafter.draft(name, *batch, results)
            has_news = results or has_left or drafter.rules_changed or name in with_losses or name in decided
            if committed and (has_news or redo.retries_any(name, committed)):
                files = [entry.file for entry in committed.entries if not entry.file.precedes]
                return drafter.draft(name, committed, files, results)
            return None

        names = sorted(folders)
        found = zip(names, in_parallel(draft, names, FOLDERS_AT_ONCE), strict=True)
        return {name: draft for name, draft in found if draft}

    def _folder_and_files(
        self, catalog: Catalog, name: str, marker: Marker | None, rulebook: Rulebook
    ) -> _FolderAndFiles | None:
        """Return the folder and its files as of the marker's batch, or else of the committed batch.

        If a manifest is damaged, the error is noted in `errors` and the result is None.
        """
        committed = catalog.folders.get(name)
        batch = marker or catalog.folders[name]
        # The versions in its histories need not be worked out again, unless the rules have changed.
        known = committed if catalog.fingerprint == rulebook.fingerprint else None
        key = name, batch.execution_id, known.execution_id if known else None
        if key not in self._batches:
            try:
                self._batches[key] = _read_batch(self.cloud.archive, name, batch, committed, known, rulebook)
            except DamagedObjectError as error:
                self.errors[name] = error
                return None
        folder, files = self._batches[key]
        latest_marker = self.markers.get(name)
        if latest_marker and latest_marker.execution_id == folder.execution_id and latest_marker.leaving:
            folder = replace(folder, leaving=latest_marker.leaving)
        if committed:
            folder = replace(
                folder, entries=committed.entries, outputs=committed.outputs, withheld=committed.withheld
            )
        return folder, files

    def _uncommitted_results(self, inventory: Inventory, catalog: Catalog, name: str, redo: Redo) -> Results:
        """Return the folder's parse results that no commit has taken, and note lost outputs in `redo`."""
        prefix = layout.work(name, catalog.revision_of(name))
        if name not in self.just_read or redo.lost:
            read_results(inventory, prefix, self.results, redo.lost, is_dry_run=self.is_dry_run)
        self.just_read.discard(name)
        known = self.results.copy()  # Other folders' threads add to it meanwhile.
        results = {each: result for each, result in known.items() if each.startswith(prefix)}
        has_curable_failure = any(file.reading.retry for result in results.values() for file in result.files)
        if name in catalog.folders and has_curable_failure:
            # A file that cannot be opened falls back on its old rows, which may be the ones that are lost.
            found, outputs = inventory.under(layout.outputs(name)), catalog.folders[name].outputs
            redo.lost.update(
                each for each in outputs if each.startswith(layout.OUTPUTS) and each not in found
            )
        return results


def _read_batch(
    archive: Bucket,
    name: str,
    batch: Marker | Folder,
    committed: Folder | None,
    known: Folder | None,
    rulebook: Rulebook,
) -> _FolderAndFiles:
    """Read a batch's manifest, and those before it that the catalog has not taken in.

    `committed` is the folder as the catalog has it. `known` is the same, or None if the rules have changed.
    """
    manifest = read_manifest(archive, name, batch.execution_id)
    present = present_files(archive, manifest, rulebook, committed, known)
    if isinstance(batch, Folder):
        receipts = batch.receipts
    else:
        receipts = receipts_after(archive, manifest, batch.committed_at, committed, present.gone)
    folder = Folder(
        execution_id=batch.execution_id,
        committed_at=batch.committed_at,
        held_at=manifest.last_held,
        revision=0,  # The commit gives it.
        departures=present.departures,
        erased=tuple(manifest.erased),
        leaving=batch.leaving,
        receipts=receipts,
    )
    return folder, present.files + past_versions(archive, manifest, rulebook, known)
