"""Brings BigQuery up to the committed views. This module is cheap to import; the work is in `update`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from extractor.base.errors import DeadlineError, ExtractorError
from extractor.base.logs import log, log_context
from extractor.base.models import Failure
from extractor.base.replies import unexpected
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.views import FILES_TABLE
from extractor.warehouse.progress import (
    FILE_NOT_LOADED,
    FilesRefusedError,
    TableProgress,
    forget_progress,
    read_progress,
    record_progress,
    worth_telling,
)

TABLES_AT_ONCE = 4
_COSTLY_FAILURES = (
    "bigquery_job_failed",
    "bigquery_over_limit",
    "script_too_long",
    "staged_wrongly",
    FILE_NOT_LOADED,
)
"""The codes of the failures that come only after rows have been loaded or SQL has run."""


def follow_catalog(
    cloud: Cloud, catalog: Catalog, only: Collection[str] | None = None, *, backs_off: bool = False
) -> dict[str, Failure]:
    """Bring `_files` up to a catalog, and the tables of these datasets or of all. See `catch_up`."""
    versions = {
        name: dataset.version
        for name, dataset in catalog.datasets.items()
        if dataset.has_view and (only is None or name in only)
    }
    if catalog.folders:
        versions[FILES_TABLE] = catalog.version
    return catch_up(cloud, versions, backs_off=backs_off, catalog=catalog)


def catch_up(
    cloud: Cloud, versions: Mapping[str, int], *, backs_off: bool = False, catalog: Catalog | None = None
) -> dict[str, Failure]:
    """Give each dataset's table at least that version, and return the failures, which are logged and noted.

    Any number of processes may call this at once, and any of them may die at any point. If all tables have
    caught up, it costs four listings. Without BIGQUERY_DATASET it does nothing.

    With `backs_off`, a costly try that failed is repeated ever more rarely, for as long as nothing changes.
    `catalog` saves reading it again for `_files`, whose version is the catalog's.
    """
    if not (cloud.settings.bigquery_dataset and versions):
        return {}
    from extractor.warehouse.destination import Destination
    from extractor.warehouse.update import update_table

    try:
        destination = Destination(cloud)
        progress = read_progress(cloud)
        behind = destination.behind(versions, progress)
    except ExtractorError as error:
        wanted = filter(cloud.settings.wants_table, versions)
        return worth_telling(
            {dataset: _failed(cloud, dataset, versions[dataset], error) for dataset in wanted}
        )

    def bring(dataset: str) -> Failure | None:
        noted, this_try = progress.get(dataset), _describe_try(cloud, dataset, versions[dataset])
        if backs_off and noted and noted.should_wait(this_try, datetime.now(UTC)):
            return noted.failure
        with log_context(dataset=dataset):
            try:
                if reached := update_table(destination, dataset, catalog):
                    record_progress(cloud, dataset, reached)
                else:
                    forget_progress(cloud, dataset)
            except Exception as error:  # Whatever it is, it must not stop the other tables or the caller.
                return _failed(cloud, dataset, versions[dataset], error)
        return None

    outcomes = in_parallel(bring, behind, TABLES_AT_ONCE)
    failures = {name: failure for name, failure in zip(behind, outcomes, strict=True) if failure}
    with_refusals = {name for name, failure in failures.items() if failure.code == FILE_NOT_LOADED}
    with_refusals |= {name for name in behind if name in progress and progress[name].refused}
    if with_refusals - {FILES_TABLE} and FILES_TABLE in versions.keys() - failures.keys():
        # `_files` lists the refusals, which may have changed while it was being updated.
        failures |= catch_up(cloud, {FILES_TABLE: versions[FILES_TABLE]}, catalog=catalog)
    return worth_telling(failures)


def _describe_try(cloud: Cloud, dataset: str, version: int) -> str:
    """Return a hash of all that is known to decide whether a table's update succeeds."""
    settings = cloud.settings
    return layout.digest(
        f"{settings.bigquery_table(dataset)} {version} {settings.bigquery_maximum_bytes_billed}"
    )


def _failed(cloud: Cloud, dataset: str, version: int, error: Exception) -> Failure:
    """Log a table's failure, and note it for `status` and `tables`. Running out of time is not noted.

    The entry lacks `status: failed`, which would raise the alert at every try. The sweep's check finds the
    note, and raises it once. A command shows the returned failure in place of an entry that has a `code`.
    """
    table, failure = cloud.settings.bigquery_table(dataset), Failure.of(unexpected(error))
    extra = {"fields": {"code": failure.code, "dataset": dataset}}
    if isinstance(error, DeadlineError):
        log.warning(
            "Time ran out before %s had caught up. The next sweep goes on from here.", table, extra=extra
        )
        return failure
    if isinstance(error, ExtractorError):
        log.error("%s is behind: %s", table, failure.message, extra=extra)
    else:  # Without a `code`, so that a command shows the trace too.
        log.error("The update of %s stopped here:", table, exc_info=error)
    note = TableProgress(table=table, version=version, failure=failure)
    if isinstance(error, FilesRefusedError):
        note.refused = error.files
    if failure.code in _COSTLY_FAILURES:
        note.costly_try, note.tried_at = _describe_try(cloud, dataset, version), note.changed_at
    with suppress(ExtractorError):
        record_progress(cloud.closing(), dataset, note)
    return failure
