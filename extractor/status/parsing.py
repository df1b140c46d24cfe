"""Why a committed batch has not parsed, if a report says so."""

from extractor.base.errors import ServiceError
from extractor.base.models import Failure
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.manifest import FileEntry, Manifest
from extractor.store.reports import BatchReport, Report

PARSE_FAILED = "parse_failed"


def parse_failure(pipeline: Bucket, manifest: Manifest) -> Failure | None:
    """Reports are matched by source generation, as the deployed rules may not be the ones at hand."""
    reports = {each.name: each for each in pipeline.list(layout.reports(manifest.folder), need_md5=False)}
    suspects = [
        (file, stored)
        for file in manifest.files
        if file.status != "removed"
        and (stored := reports.get(layout.report(manifest.folder, file.path)))
        and stored.metadata.get("status") == "failed"
    ]
    for index, (file, stored) in enumerate(suspects):
        if failure := _of_file(pipeline, file, stored):
            more = len(suspects) - index - 1
            others = f" {more} more failed: see {pipeline.uri(layout.reports(manifest.folder))}" * bool(more)
            return Failure(
                code=failure.code, message=f'"{file.path}" did not parse. {failure.message}{others}'
            )
    whole = reports.get(layout.batch_report(manifest.folder))
    return _of_batch(pipeline, manifest, whole) if whole else None


def _of_file(pipeline: Bucket, file: FileEntry, stored: StoredObject) -> Failure | None:
    try:
        report = Report.from_bytes(pipeline.download(stored), stored.uri)
    except ServiceError:
        return _unread(stored)
    return report.error if report.source_generation == file.archival_generation else None


def _of_batch(pipeline: Bucket, manifest: Manifest, stored: StoredObject) -> Failure | None:
    try:
        report = BatchReport.from_bytes(pipeline.download(stored), stored.uri)
    except ServiceError:
        return _unread(stored)
    if report.execution_id != manifest.execution_id or not report.problems:
        return None
    message = " ".join(f"{problem.dataset}: {problem.message}" for problem in report.problems)
    return Failure(code=report.problems[0].code, message=message)


def _unread(stored: StoredObject) -> Failure:
    """Reports can quote cells, so the mirror's account may list them and not read them."""
    return Failure(code=PARSE_FAILED, message=f"The reason is in {stored.uri}, which could not be read.")
