"""What `tables` says of each dataset. It reads the views and BigQuery's progress, and none of the rows."""

from datetime import datetime
from typing import Literal

from extractor.base.errors import NotFoundError
from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.config.rules import Mode
from extractor.store.views import View, list_views, read_view
from extractor.tables.schema import Schema, flattened, from_bigquery
from extractor.warehouse.modes import fact_columns, shown_sources
from extractor.warehouse.progress import TableProgress, read_progress


class ColumnSummary(Model):
    name: str
    """The column's name, or `a.b` for a field of a record."""
    type: str
    is_list: bool
    original: str | None
    currency: str | None


class FileSummary(Model):
    folder: str
    path: str
    tab: str | None
    rows: int
    is_stale: bool


class BigQuerySummary(Model):
    table: str
    state: Literal["current", "behind", "failed"]
    failure: Failure | None = None


class TableSummary(Model):
    dataset: str
    mode: Mode | Literal["history"]
    version: int
    changed_at: datetime
    rows: int
    """How many rows its files give. For `merge`, that is before the rows of each key become one."""
    columns: list[ColumnSummary]
    files: list[FileSummary]
    bigquery: BigQuerySummary | None


def summarise(cloud: Cloud, dataset: str | None = None) -> list[TableSummary]:
    """Describe one dataset, or all that have files."""
    known = list_views(cloud.pipeline)
    if dataset is not None and dataset not in known:
        raise NotFoundError(
            "no_dataset", f'There is no dataset "{dataset}". Run `drive-extractor tables` to see them all.'
        )
    progress = read_progress(cloud)
    views = in_parallel(lambda name: read_view(cloud.pipeline, name), [dataset] if dataset else known)
    return [
        _summary(view, _in_bigquery(cloud, view, progress.get(view.dataset)))
        for view in views
        if view and (view.sources or dataset)
    ]


def _summary(view: View, bigquery: BigQuerySummary | None) -> TableSummary:
    shown = shown_sources(view)
    return TableSummary(
        dataset=view.dataset,
        mode="history" if view.history_of else view.shape.mode,
        version=view.version,
        changed_at=view.committed_at,
        rows=sum(source.rows for source in view.sources if source.id in shown),
        columns=_columns((*from_bigquery(view.columns), *fact_columns(view))),
        files=[FileSummary.model_validate(source, from_attributes=True) for source in view.sources],
        bigquery=bigquery,
    )


def _columns(columns: Schema) -> list[ColumnSummary]:
    return [
        ColumnSummary(
            name=path,
            type=each.type,
            is_list=each.mode == "REPEATED",
            original=each.original,
            currency=each.currency,
        )
        for path, each in flattened(columns)
    ]


def _in_bigquery(cloud: Cloud, view: View, noted: TableProgress | None) -> BigQuerySummary | None:
    """Say how a dataset stands in BigQuery.

    The deployment's progress counts even where this machine's settings do not name BigQuery.
    """
    if noted:
        if noted.failure:
            return BigQuerySummary(table=noted.table, state="failed", failure=noted.failure)
        return BigQuerySummary(table=noted.table, state="current" if noted.has(view.version) else "behind")
    if cloud.settings.wants_table(view.dataset):
        return BigQuerySummary(table=cloud.settings.bigquery_table(view.dataset), state="behind")
    return None
