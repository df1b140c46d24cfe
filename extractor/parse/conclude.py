"""After each file: was it the batch's last? If so, finish the batch and write `.parsed`.

Looking at every report after every file would be quadratic. So whoever finds the batch unfinished names one
awaited report, at random, and until that changes the others look no further. That leaves about ln(n) surveys.
"""

import random
from contextlib import suppress
from dataclasses import dataclass, field

from extractor.base.errors import DataError, PreconditionError
from extractor.base.logs import log, log_context
from extractor.base.models import Failure
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import JSON, Bucket
from extractor.parse.widen import bring_along
from extractor.store import layout
from extractor.store.commits import read_manifest, read_marker
from extractor.store.manifest import FORMAT_VERSION
from extractor.store.parse_jobs import delete_all
from extractor.store.reports import (
    FINISHED,
    BatchReport,
    DatasetProblem,
    Report,
    Standing,
    Survey,
    is_parsed,
    list_reports,
    rule_set,
    status_of,
    summarised_datasets,
)
from extractor.tables.failures import detail_of
from extractor.tables.pages import check_pages
from extractor.tables.results import TableResult

DATASETS_AT_ONCE = 4


@dataclass(frozen=True)
class Conclusion:
    parsed: bool
    problems: list[Failure] = field(default_factory=list)
    """What is wrong with the batch as a whole. These hold no cell value."""


def conclude(cloud: Cloud, folder: str) -> Conclusion:
    while True:
        awaited = in_background(lambda: cloud.pipeline.stat(layout.awaited(folder)))
        # Read before the marker, so that an older batch can never write over a newer one's.
        parsed = cloud.pipeline.stat(layout.parsed_marker(folder))
        marker = read_marker(cloud.archive, folder)
        if marker is None or is_parsed(parsed, marker.execution_id):
            return Conclusion(parsed=marker is not None)
        batch = _Batch(cloud, folder, marker.execution_id, parsed, awaited.result())
        with suppress(PreconditionError), log_context(folder=folder, execution_id=marker.execution_id):
            return Conclusion(parsed=False) if batch.is_still_waiting() else batch.survey()


@dataclass(frozen=True)
class _Batch:
    cloud: Cloud
    folder: str
    execution_id: str
    parsed: StoredObject | None
    awaited: StoredObject | None

    def is_still_waiting(self) -> bool:
        note = self.awaited.metadata if self.awaited else {}
        if note.get("batch") != self._identity:
            return False
        report = self._bucket.stat(note["report"])
        return (
            status_of(report, note["key"]) not in FINISHED or str(generation_of(report)) == note["generation"]
        )

    def survey(self) -> Conclusion:
        reports = in_background(lambda: list_reports(self._bucket, self.folder))
        manifest = read_manifest(self.cloud.archive, self.folder, self.execution_id)
        survey = Survey.of(manifest, reports.result(), rule_set(self.cloud.settings.dataset))
        if unfinished := [each for each in survey.files if each.status not in FINISHED]:
            self._await(random.choice(unfinished))
            return Conclusion(parsed=False)
        datasets, paged = self._tables(survey)
        problems = self._widen(datasets)
        failed = [each for each in survey.files if not each.settled]
        if not failed:  # A page that failed is not a page that is missing.
            problems |= check_pages(paged)
        self._record(problems, survey.batch_report)
        if failed:
            self._await(failed[0])
        elif not problems:
            self._mark_parsed()
        return Conclusion(not (failed or problems), [Failure.of(error) for error in problems.values()])

    def _tables(self, survey: Survey) -> tuple[set[str], list[TableResult]]:
        """All the batch's datasets, and the tables of the reports that may hold API pages."""
        reports = [
            each.report for each in sorted(survey.files, key=lambda each: each.file.path) if each.report
        ]
        unread = [stored for stored in reports if summarised_datasets(stored) is None]
        tables = [table for found in in_parallel(self._read_tables, unread, 16) for table in found]
        datasets = {dataset for stored in reports for dataset in summarised_datasets(stored) or ()}
        return datasets | {table.dataset for table in tables}, tables

    def _read_tables(self, stored: StoredObject) -> list[TableResult]:
        report = Report.from_bytes(self._bucket.download(stored), stored.uri)
        fields = {"dataset", "rows_read", "rows_written", "rows_rejected", "page"}
        return [TableResult(columns=(), **table.model_dump(include=fields)) for table in report.tables]

    def _widen(self, datasets: set[str]) -> dict[str, DataError]:
        problems: dict[str, DataError] = {}

        def widen(dataset: str) -> None:
            try:
                bring_along(self._bucket, dataset)
            except DataError as error:
                problems[dataset] = error

        in_parallel(widen, datasets, DATASETS_AT_ONCE)
        return problems

    def _record(self, problems: dict[str, DataError], earlier: StoredObject | None) -> None:
        if not problems:
            delete_all(self._bucket, filter(None, [earlier]))
            return
        found = [
            DatasetProblem(dataset=dataset, code=error.code, message=detail_of(error))
            for dataset, error in sorted(problems.items())
        ]
        data = BatchReport(execution_id=self.execution_id, problems=found).to_bytes()
        name = layout.batch_report(self.folder)
        self._bucket.write(name, data, if_generation=generation_of(earlier), content_type=JSON)
        for dataset, error in problems.items():
            log.error("%s: %s", dataset, error, extra={"fields": {"status": "failed", "code": error.code}})

    def _await(self, standing: Standing) -> None:
        note = {
            "batch": self._identity,
            "report": layout.report(self.folder, standing.file.path),
            "key": standing.key,
            "generation": str(generation_of(standing.report)),
        }
        with suppress(PreconditionError):  # Another survey's choice is as good.
            self._bucket.write(
                layout.awaited(self.folder), if_generation=generation_of(self.awaited), metadata=note
            )

    def _mark_parsed(self) -> None:
        delete_all(self._bucket, filter(None, [self.awaited]))
        metadata = {"execution_id": self.execution_id, "format_version": str(FORMAT_VERSION)}
        name = layout.parsed_marker(self.folder)
        self._bucket.write(name, if_generation=generation_of(self.parsed), metadata=metadata)
        log.info("Every file of %s is parsed", self.folder)

    @property
    def _identity(self) -> str:
        return f"{self.execution_id} {rule_set(self.cloud.settings.dataset)}"

    @property
    def _bucket(self) -> Bucket:
        return self.cloud.pipeline
