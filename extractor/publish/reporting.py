"""Makes one folder's reports and its `.parsed` equal to the catalog."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.publish.inventory import Inventory, delete_derived, version_of, write_derived
from extractor.publish.results import ReportDetails
from extractor.store import layout
from extractor.store.catalog import Catalog, CatalogEntry, saved_pages
from extractor.store.holds import Hold, failure_of
from extractor.store.jobs import Details
from extractor.store.manifest import DamagedObjectError
from extractor.store.reports import BatchReport, DatasetProblem, HoldReport, Report, about, read_report
from extractor.tables.datasets.pages import check_pages

LISTED_FROM = 8
"""For so many reports, a listing of the folder is quicker than a request for each."""
MAX_KEPT = 200
"""How many of the reports that it writes a run keeps in memory."""


@dataclass(frozen=True)
class Reporter:
    """Writes the reports of one folder."""

    inventory: Inventory
    catalog: Catalog
    folder: str
    details: ReportDetails
    written: dict[str, Report]
    """The first few reports that are written are kept here, by name, for a command to show."""

    def write_changed_reports(self) -> set[str]:
        """Update the reports that the last commit has changed. Returns those that need a new reading."""
        paths = self.catalog.changes.reports[self.folder]
        names = {layout.batch_report(self.folder), *(layout.report(self.folder, path) for path in paths)}
        if len(names) < LISTED_FROM:
            return self._update_reports(names, self.inventory.find)
        return self._update_reports(names, self.inventory.under(layout.reports(self.folder)).get)

    def write_all_reports(self) -> set[str]:
        """Update every report, and delete those of no file. Returns those that need a new reading."""
        found = self.inventory.under(layout.reports(self.folder))
        return self._update_reports({layout.batch_report(self.folder), *self._entries, *found}, found.get)

    @cached_property
    def _entries(self) -> dict[str, CatalogEntry]:
        """The folder's current files, by the name of their report."""
        files = self.catalog.folders[self.folder].files
        return {layout.report(self.folder, entry.file.path): entry for entry in files}

    def _update_reports(self, names: set[str], find: Callable[[str], StoredObject | None]) -> set[str]:
        entries, predecessors = self._entries, self.catalog.folders[self.folder].predecessors()

        def update(name: str) -> str | None:
            if name == layout.batch_report(self.folder):
                self._write_batch_report(find(name))
            elif name not in entries:
                delete_derived(self.inventory.bucket, find(name), self.catalog.version)
            elif not self._write_report(name, entries[name], predecessors[entries[name].file.id], find(name)):
                return name
            return None

        return set(filter(None, in_parallel(update, sorted(names))))

    def mark_parsed(self, current: StoredObject | None, *, is_whole: bool) -> None:
        """Write `.parsed` if every file has parsed and has its rows in place, and otherwise take it away."""
        bucket, folder = self.inventory.bucket, self.catalog.folders[self.folder]
        if not (is_whole and folder.is_parsed):
            delete_derived(bucket, current, self.catalog.version)
        elif write_derived(
            bucket,
            layout.parsed_marker(self.folder),
            current,
            self.catalog.version,
            metadata={"execution_id": folder.execution_id},
        ):
            log.info("Every file of %s is parsed", self.folder)

    def _write_report(
        self,
        name: str,
        entry: CatalogEntry,
        predecessors: Sequence[CatalogEntry],
        current: StoredObject | None,
    ) -> bool:
        """Write a report unless it is up to date.

        Returns False if it cannot be written, because neither a result nor the old report has its details.
        """
        state = report_state(entry, predecessors)
        if current and (version_of(current) > self.catalog.version or current.metadata.get("state") == state):
            return True
        details = self.details.find(self.folder, entry)
        if details is None and current and current.metadata.get("key") == entry.reading.key:
            details = self._details_in_report(entry)
        if details is None:
            return False
        report = self._report(entry, predecessors, details)
        metadata = {"key": entry.reading.key, "status": entry.status, "state": state}
        if write_derived(
            self.inventory.bucket, name, current, self.catalog.version, report.to_bytes(), metadata
        ):
            self._log(entry, report)
            if len(self.written) < MAX_KEPT or name in self.written:
                self.written[name] = report
        return True

    def _details_in_report(self, entry: CatalogEntry) -> Details | None:
        """The details in the stored report, for a file whose verdict has changed but not its reading."""
        with suppress(DamagedObjectError):
            report = read_report(self.inventory.bucket, self.folder, entry.file.path)
            if report and report.key == entry.reading.key and (report.parts or entry.reading.error):
                whole = (each for each in report.holds if entry.reading.error and each.dataset is None)
                error = next((Failure(code=each.code, message=each.message) for each in whole), None)
                return Details(parts=report.parts, skipped=report.skipped, error=error)
        return None

    def _report(self, entry: CatalogEntry, predecessors: Sequence[CatalogEntry], details: Details) -> Report:
        holds = [_with_cells(hold, entry, details) for hold in entry.holds]
        copies = (
            layout.parsed_copy(table.dataset, self.folder, each.output)
            for version in (entry, *predecessors)
            for table in version.published
            for each in table.slices or ()
        )
        return Report(
            folder=self.folder,
            path=entry.file.path,
            drive_path=entry.file.drive_path,
            execution_id=self.catalog.folders[self.folder].execution_id,
            source_generation=entry.file.archival_generation,
            rule_set=layout.digest(ascii(self.catalog.rules) if self.catalog.rules else ""),
            key=entry.reading.key,
            status=entry.status,
            error=failure_of([hold for hold in holds if hold.state == "held"]),
            holds=[HoldReport.of(hold, entry.reading) for hold in holds],
            is_stale=bool(predecessors),
            notes=notes_on(entry, predecessors),
            parts=details.parts,
            skipped=details.skipped,
            outputs=[*dict.fromkeys(copies), *entry.reading.rejected],
        )

    def _log(self, entry: CatalogEntry, report: Report) -> None:
        """Log a held file. Only the process that wrote the report does, so it is logged once."""
        fields = {"folder": self.folder, "path": entry.file.path, "execution_id": report.execution_id}
        if entry.needs_attention and (error := entry.error):
            fields |= {"status": "failed", "code": error.code}
            log.error("%s", about(entry.file.drive_path, error), extra={"fields": fields})

    def _write_batch_report(self, current: StoredObject | None) -> None:
        bucket, folder = self.inventory.bucket, self.catalog.folders[self.folder]
        if not folder.problems:
            delete_derived(bucket, current, self.catalog.version)
            return
        problems = [
            DatasetProblem(dataset=dataset, code=error.code, message=error.detail)
            for dataset, error in check_pages(saved_pages(folder.entries)).items()
        ]
        data = BatchReport(execution_id=folder.execution_id, problems=problems).to_bytes()
        if write_derived(bucket, layout.batch_report(self.folder), current, self.catalog.version, data):
            for problem in folder.problems:
                fields = {"status": "failed", "code": problem.code, "folder": self.folder}
                log.error("%s: %s", problem.dataset, problem.message, extra={"fields": fields})


def report_state(entry: CatalogEntry, predecessors: Sequence[CatalogEntry]) -> str:
    """A hash of all that the catalog puts into a report, so that a listing tells which are out of date."""
    holds = [(hold.state, hold.dataset, hold.code, hold.message, hold.advice) for hold in entry.holds]
    outputs = [output for version in (entry, *predecessors) for output in version.outputs]
    facts = entry.reading.key, entry.file.archival_generation, holds, notes_on(entry, predecessors), outputs
    return layout.digest(ascii(facts))


def notes_on(entry: CatalogEntry, predecessors: Sequence[CatalogEntry]) -> list[str]:
    notes = []
    if entry.not_counted:
        notes.append(entry.not_counted.reason)
    if predecessors:
        notes.append("The tables hold the rows of its last good version.")
    if entry.file.left_behind_at and entry.published:
        notes.append("Its folder was made again without it, and its rows stay.")
    return notes


def _with_cells(hold: Hold, entry: CatalogEntry, details: Details) -> Hold:
    """The hold, with a message that quotes the cells that it is about."""
    if hold.table is None:
        if hold.dataset is None and details.error and hold.code == details.error.code:
            return replace(hold, message=details.error.message)
        return hold
    table = entry.reading.tables[hold.table]
    parts = [part for part in details.parts if part.member == table.member]
    if failed := next((it for part in parts for it in part.failures if it.tab == table.tab), None):
        return replace(hold, message=failed.error.message)
    reports = (it for part in parts for it in part.tables)
    report = next((each for each in reports if each.tab == table.tab), None)
    if report and hold.objection:
        start = hold.message.removesuffix(hold.objection.error().message)
        return replace(hold, message=start + hold.objection.error(report.examples).detail)
    return hold
