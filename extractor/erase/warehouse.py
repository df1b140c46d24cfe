"""Takes erased files out of BigQuery."""

from collections.abc import Collection

from extractor.base.errors import ExtractorError, ServiceError, SettingsError
from extractor.cloud.clients import Cloud
from extractor.store import layout
from extractor.store.views import list_views, read_view
from extractor.warehouse.progress import read_progress
from extractor.warehouse.sync import catch_up


def unreachable_table(cloud: Cloud, datasets: Collection[str]) -> ExtractorError | None:
    """Why not to begin, if the deployment delivers these datasets to a BigQuery that is not set up here."""
    settings = cloud.settings
    for dataset, progress in sorted(read_progress(cloud).items()):
        if dataset in datasets and not (
            settings.bigquery_dataset and settings.bigquery_table(dataset) == progress.table
        ):
            return SettingsError(
                "bigquery_not_set",
                f"The rows are also in the BigQuery table {progress.table}. Set BIGQUERY_DATASET to "
                f"{progress.table.rpartition('.')[0]}, and run this again. If that dataset no longer exists, "
                f"delete {cloud.pipeline.uri(layout.warehouse_progress(dataset))} instead.",
            )
    return None


def deliver_without(cloud: Cloud, datasets: Collection[str]) -> None:
    """Bring BigQuery up to the views. A table that is left empty keeps its column names, so it is dropped."""
    if not cloud.settings.bigquery_dataset:
        return
    from extractor.warehouse.destination import OWNER_LABEL, Destination

    versions = {name: version for name, version in list_views(cloud.pipeline).items() if name in datasets}
    destination = Destination(cloud)
    for dataset in versions:
        names, view = destination.names(dataset), read_view(cloud.pipeline, dataset)
        table = destination.bigquery.table(names.table) if view and not view.columns else None
        if table and table.labels.get(OWNER_LABEL) == names.owner:
            destination.bigquery.delete_table(names.table)
    for dataset, failure in catch_up(cloud, versions).items():
        raise ServiceError(
            failure.code,
            f"The buckets are clear, but {cloud.settings.bigquery_table(dataset)} may still hold the rows. "
            f"{failure.message}",
        )
