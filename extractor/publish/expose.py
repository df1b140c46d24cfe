"""Makes everything that readers see equal to a catalog: after a commit, and again whenever a sweep looks.

Several processes may do this at once, and one may stall and wake commits later. Three rules make that safe:

- A view, schema, report or `.parsed` carries its catalog's version, and is never replaced by an older one.
- An output that leaves the catalog is patched first, and copies to `parsed/` require an unpatched source.
- Nothing is deleted from `parsed/` unless the catalog was still the newest after the listing.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from extractor.base.errors import PreconditionError
from extractor.base.threads import Pool, in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject, generation_of
from extractor.publish import datasets
from extractor.publish.inventory import Inventory, discard
from extractor.publish.reporting import Reporter
from extractor.publish.results import ReportDetails
from extractor.publish.verdict_record import record_verdicts
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.reports import Report

RETIRED = "retired"
RETIRED_LIFETIME = timedelta(hours=1)
"""How long a reader of an earlier view can still fetch its objects."""
ORPHAN_LIFETIME = timedelta(days=1)
"""How long an output that nothing names is left alone, since a job that is still running may have made it."""
STEPS_AT_ONCE = 16


@dataclass(frozen=True)
class AuditScope:
    """What an audit is to compare with the bucket. By default that is nothing."""

    folders: frozenset[str] = frozenset()
    datasets: frozenset[str] = frozenset()
    """Further datasets, besides those that the folders give rows to."""
    is_everything: bool = False

    def adding(self, folders: Iterable[str] = (), datasets: Iterable[str] = ()) -> "AuditScope":
        return replace(self, folders=self.folders.union(folders), datasets=self.datasets.union(datasets))


NO_AUDIT = AuditScope()
FULL_AUDIT = AuditScope(is_everything=True)


class Exposer:
    """Exposes one catalog."""

    def __init__(
        self, cloud: Cloud, catalog: Catalog, details: ReportDetails, reports: dict[str, Report]
    ) -> None:
        self._bucket, self._archive = cloud.pipeline, cloud.archive
        self._catalog, self._details = catalog, details
        self._reports = reports
        self.lost: set[str] = set()
        """The outputs and reports that have gone from the bucket. Their files must be read again."""
        self.copied: list[str] = []
        """The folder of each object that it has put into `parsed/`."""

    def finish_commit(self, exposed: StoredObject | None) -> StoredObject:
        """Expose what the last commit changed, add its verdicts to the archive, and say so in `exposed`.

        Raises `PreconditionError` if another process has recorded it first, and so may have gone on.
        """
        changes = self._catalog.changes
        recording = in_background(lambda: record_verdicts(self._archive, self._catalog))
        try:
            in_parallel(lambda retired: self._retire(*retired), changes.retired.items())
            inventory = Inventory(self._bucket, len(changes.reports))
            self._expose(inventory, changes.datasets, changes.reports.keys(), Reporter.write_changed_reports)
        finally:
            recording.result()
        metadata = {"version": str(self._catalog.version), "by": secrets.token_hex(8)}
        return self._bucket.write(layout.EXPOSED, if_generation=generation_of(exposed), metadata=metadata)

    def audit(self, scope: AuditScope) -> None:
        """Compare the catalog with the bucket: mend what differs, and delete what is left over."""
        known = self._catalog.folders
        names = [name for name in known if scope.is_everything or name in scope.folders]
        if not names:
            return
        inventory = Inventory(self._bucket, len(names), are_all=scope.is_everything, is_audit=True)
        in_parallel(lambda name: self._audit_outputs(inventory, name), names, STEPS_AT_ONCE)
        concerned = {
            table.dataset for name in names for entry in known[name].entries for table in entry.published
        }
        concerned.update(self._catalog.datasets if scope.is_everything else scope.datasets)
        self._expose(inventory, concerned, names, Reporter.write_all_reports)
        self._require_newest_catalog()

    def _retire(self, name: str, generation: int) -> None:
        """Mark an output that has left the catalog, so that it cannot be copied. Rejected rows go at once."""
        with suppress(PreconditionError):
            if name.startswith(layout.REJECTED):
                self._bucket.delete(name, if_generation=generation)
            else:
                self._bucket.patch(name, {RETIRED: "true"}, if_generation=generation)

    def _expose(
        self,
        inventory: Inventory,
        dataset_names: Collection[str],
        folders: Collection[str],
        write_reports: Callable[[Reporter], set[str]],
    ) -> None:
        """Expose these datasets and these folders' reports, and then update each folder's `.parsed`."""
        catalog = self._catalog
        tables: dict[str, datasets.Published] = defaultdict(list)
        for folder, entry, table in catalog.published():
            tables[table.dataset].append((folder, entry, table))
        reporters = {
            name: Reporter(inventory, catalog, name, self._details, self._reports) for name in folders
        }
        steps: list[Callable[[], set[str] | None]] = []
        for name in dataset_names:
            steps += [
                partial(datasets.write_view, inventory, catalog, name, tables[name]),
                partial(self._copy_to_parsed, inventory, name, tables[name]),
                partial(datasets.write_schema, inventory, catalog, name),
            ]
        steps += [partial(write_reports, reporter) for reporter in reporters.values()]
        with Pool(STEPS_AT_ONCE) as pool:
            markers = {name: pool.submit(inventory.find, layout.parsed_marker(name)) for name in folders}
            for lost in in_parallel(lambda step: step(), steps, STEPS_AT_ONCE):
                self.lost |= lost or set()
        if self.lost:
            self._require_newest_catalog()  # Otherwise a later commit may merely have let go of them.

        def mark(name: str) -> None:
            is_whole = self.lost.isdisjoint(catalog.folders[name].outputs)
            reporters[name].mark_parsed(markers[name].result(), is_whole=is_whole)

        in_parallel(mark, folders)

    def _copy_to_parsed(self, inventory: Inventory, name: str, tables: datasets.Published) -> set[str]:
        copied, lost = datasets.copy_to_parsed(
            inventory, self._catalog, name, tables, self._require_newest_catalog
        )
        self.copied += copied
        return lost

    def _require_newest_catalog(self) -> None:
        """Raise unless the catalog is still the newest."""
        if generation_of(self._bucket.stat(layout.CATALOG)) != self._catalog.generation:
            raise PreconditionError("overtaken", "Another run has committed meanwhile. Run again.")

    def _audit_outputs(self, inventory: Inventory, name: str) -> None:
        """Note which of a folder's outputs are lost, and delete the old objects that nothing needs."""
        folder, now = self._catalog.folders[name], datetime.now(UTC)
        outputs, rejected, work = in_parallel(
            inventory.under, [layout.outputs(name), layout.rejected(name), layout.work(name)]
        )
        found = outputs | rejected
        self.lost |= {
            output
            for output, known in folder.outputs.items()
            if generation_of(found.get(output)) != known.generation or RETIRED in found[output].metadata
        }
        leftovers = [
            stored
            for stored in found.values()
            if stored.name not in folder.outputs and _has_expired(stored, now)
        ]
        # A result is kept for a while after its commit, so that a repeated delivery finds its work done.
        leftovers += [
            stored
            for stored in work.values()
            if not stored.name.startswith(layout.work(name, folder.revision))
            and now - stored.created > RETIRED_LIFETIME
        ]
        if leftovers:
            self._require_newest_catalog()
            in_parallel(lambda stored: discard(self._bucket, stored), leftovers)


def _has_expired(output: StoredObject, now: datetime) -> bool:
    """Whether an output that the catalog does not name has been kept long enough."""
    if RETIRED in output.metadata:
        return now - (output.last_touched or output.created) > RETIRED_LIFETIME
    return now - output.created > ORPHAN_LIFETIME
