"""Takes erased files out of BigQuery."""

from collections.abc import Collection

from extractor.base.errors import ExtractorError, ServiceError, SettingsError
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.store import layout
from extractor.store.views import FILES_TABLE, View
from extractor.warehouse.destination import Destination
from extractor.warehouse.files import view_of
from extractor.warehouse.ledger import Ledger, read_ledger
from extractor.warehouse.progress import FILE_NOT_LOADED, forget_progress, read_progress
from extractor.warehouse.sync import TABLES_AT_ONCE, catch_up


def unreachable_table(cloud: Cloud, datasets: Collection[str]) -> ExtractorError | None:
    """Why not to begin, if the deployment keeps these datasets in a BigQuery that is not set up here."""
    settings = cloud.settings
    for dataset, progress in sorted(read_progress(cloud).items()):
        if dataset in (*datasets, FILES_TABLE) and not (
            settings.bigquery_dataset and settings.bigquery_table(dataset) == progress.table
        ):
            return SettingsError(
                "bigquery_not_set",
                f"The rows are also in the BigQuery table {progress.table}. Set BIGQUERY_DATASET to "
                f"{progress.table.rpartition('.')[0]}, and run this again. If that dataset no longer exists, "
                f"delete {cloud.pipeline.uri(layout.warehouse_progress(dataset))} instead.",
            )
    return None


def update_bigquery(
    cloud: Cloud, folders: Collection[str], datasets: Collection[str], gone: Collection[str]
) -> None:
    """Bring these datasets' tables up to their views, and any other with outdated rows of these folders.

    BigQuery's own ledgers say which those are, since a catalog that was lost has forgotten it. `gone`
    are those of the datasets that no longer exist, and may have left a note of progress without a table.
    """
    if not cloud.settings.bigquery_dataset:
        return
    destination = Destination(cloud)

    def clear(dataset: str) -> None:
        ledger = read_ledger(destination, destination.names(dataset))
        view = view_of(cloud, dataset)
        if not (dataset in datasets or _has_outdated_rows(ledger, view, folders)):
            return
        if not (view and view.columns):
            _drop(destination, dataset, ledger)
        if view:
            _catch_up(destination, view, folders)
        else:
            forget_progress(cloud, dataset)

    in_bigquery = _datasets_with_ledgers(destination)
    in_parallel(clear, {*in_bigquery, *gone} - {FILES_TABLE}, TABLES_AT_ONCE)
    if FILES_TABLE in in_bigquery:  # Last, since it holds only names, and must not keep rows from going.
        clear(FILES_TABLE)


def datasets_in_bigquery(cloud: Cloud) -> set[str]:
    """The datasets that BigQuery holds anything of. There are none unless BIGQUERY_DATASET is set."""
    if not cloud.settings.bigquery_dataset:
        return set()
    return set(_datasets_with_ledgers(Destination(cloud))) - {FILES_TABLE}


def _datasets_with_ledgers(destination: Destination) -> list[str]:
    """List the datasets that BigQuery holds anything of.

    A ledger is the first thing that is made for a table, and is named `<dataset>_<owner>_ledger`.
    """
    working = destination.working_tables()
    candidates = {name.rpartition(".")[2].rsplit("_", 2)[0] for name in working}
    return sorted(dataset for dataset in candidates if destination.names(dataset).ledger in working)


def _has_outdated_rows(ledger: Ledger | None, view: View | None, folders: Collection[str]) -> bool:
    current = {source.id for source in view.sources} if view else set()
    held = ledger.sources if ledger else {}
    return any(facts.batch in folders and source not in current for source, facts in held.items())


def _catch_up(destination: Destination, view: View, folders: Collection[str]) -> None:
    """Bring a table up to its view. Raises if it may still hold the erased rows."""
    cloud, names = destination.cloud, destination.names(view.dataset)
    failure = catch_up(cloud, {view.dataset: view.version}).get(view.dataset)
    if failure and failure.code == FILE_NOT_LOADED:  # The rows that leave have left all the same.
        failure = None
    if failure or _has_outdated_rows(read_ledger(destination, names), view_of(cloud, view.dataset), folders):
        raise ServiceError(
            failure.code if failure else "bigquery_behind",
            f"The buckets are clear, but {names.table} may still hold the rows. "
            + (failure.message if failure else "Drop that table, and run this again."),
        )


def _drop(destination: Destination, dataset: str, ledger: Ledger | None) -> None:
    """Drop a table and its working tables, since an empty table would keep its column names.

    It is made again when a file gives it rows.
    """
    bigquery, names = destination.bigquery, destination.names(dataset)
    if (table := bigquery.table(names.table)) and names.owns(table):
        bigquery.delete_table(names.table)
    if ledger:
        destination.clear(names, ledger.turn + 1)
        bigquery.delete_table(names.ledger)
