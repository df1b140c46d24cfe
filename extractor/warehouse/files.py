"""The table `_files`, which tells an analyst what has become of each file. It holds no cell value.

Nothing is stored for it: both engines work it out from the catalog, so it follows every commit, also one that
only holds a file. To BigQuery it looks like a dataset in which each folder is one source, so a commit loads
only the folders whose rows have changed. There it also tells which files BigQuery has refused.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from extractor.cloud.clients import Cloud
from extractor.cloud.drive_items import file_link
from extractor.store import layout
from extractor.store.catalog import Catalog, CatalogEntry, Folder
from extractor.store.views import FILES_TABLE, View, ViewSource, read_view
from extractor.tables.schema import Column, Schema, to_bigquery
from extractor.tables.types.arrays import arrow_schema
from extractor.warehouse.modes import BATCH
from extractor.warehouse.progress import FILE_NOT_LOADED, file_key, read_progress, refused_files

FILE_COLUMNS: Schema = (
    *(Column(name, "STRING") for name in ("dataset", "path", "tab", "state", "code")),
    Column("rows", "INTEGER"),
    Column("modified_time", "TIMESTAMP"),
    Column("loaded_at", "TIMESTAMP"),
    Column("link", "STRING"),
)
"""The columns of `_files`, except `batch`, which every table has."""


class FileRow(NamedTuple):
    """What has become of one version of a file, member or tab in one dataset."""

    dataset: str | None
    path: str
    tab: str | None
    state: str
    code: str | None
    rows: int | None
    modified_time: datetime
    loaded_at: datetime | None
    link: str


class FilesView(View):
    """A view whose rows come from the catalog, and not from objects."""

    catalog: Catalog
    refused: frozenset[str]
    """The `file_key` of each file whose rows BigQuery has refused."""

    def rows_of(self, source: ViewSource) -> pa.RecordBatch:
        return _as_arrow(_rows_in_bigquery(source.folder, self.catalog.folders[source.folder], self.refused))


def view_of(cloud: Cloud, name: str, catalog: Catalog | None = None) -> View | None:
    """A dataset's view or that of `_files`, for which the catalog is read unless it is given."""
    if name != FILES_TABLE:
        return read_view(cloud.pipeline, name)
    catalog = catalog or Catalog.read(cloud.pipeline)
    if not catalog.folders:
        return None
    refused = refused_files(read_progress(cloud))
    sources = [_source(folder, catalog.folders[folder], refused) for folder in catalog.folders]
    return FilesView(
        dataset=FILES_TABLE,
        version=catalog.version,
        committed_at=max(folder.committed_at for folder in catalog.folders.values()),
        columns=to_bigquery(FILE_COLUMNS),
        sources=sources,
        catalog=catalog,
        refused=refused,
    )


def files_table(catalog: Catalog) -> pa.Table:
    """Return all rows of `_files`, for DuckDB."""
    batches = []
    for name, folder in catalog.folders.items():
        rows = _as_arrow(_file_rows(folder))
        batches.append(rows.add_column(1, BATCH.name, pa.repeat(name, len(rows))))
    return pa.Table.from_batches(batches)


def _rows_in_bigquery(name: str, folder: Folder, refused: frozenset[str]) -> Iterator[FileRow]:
    """A folder's rows, in which a file that counts is held if BigQuery has refused its rows."""
    for row in _file_rows(folder):
        if refused and row.state == "counted" and file_key(row.dataset, name, row.path, row.tab) in refused:
            yield row._replace(state="held", code=FILE_NOT_LOADED, loaded_at=None)
        else:
            yield row


def _source(name: str, folder: Folder, refused: frozenset[str]) -> ViewSource:
    rows = list(_rows_in_bigquery(name, folder, refused))
    return ViewSource(
        id=layout.digest(f"{name!a} {_spelled(rows)}"),
        folder=name,
        path="",
        drive_id="",
        series="",
        modified_time=max((row.modified_time for row in rows), default=folder.committed_at),
        rows=len(rows),
    )


def _spelled(rows: list[FileRow]) -> str:
    """The rows as a text that is the same whether their catalog was just built or has been read."""
    return json.dumps(rows, default=datetime.timestamp)


def _as_arrow(rows: Iterable[FileRow]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([row._asdict() for row in rows], arrow_schema(FILE_COLUMNS))


def _file_rows(folder: Folder) -> Iterator[FileRow]:
    """The rows of a folder's files, each followed by those of earlier versions that count in its place."""
    predecessors = folder.predecessors()
    for entry in folder.files:
        earlier = [row for each in predecessors.get(entry.file.id, ()) for row in _rows_of_tables(each)]
        counted = [row for row in earlier if row.state == "counted"]
        yield from _rows_of_tables(entry)
        for dataset in _datasets_without_table(entry, counted):
            yield from _row(entry, dataset, entry.file.drive_path, None, None)
        yield from counted


def _datasets_without_table(entry: CatalogEntry, earlier: list[FileRow]) -> list[str | None]:
    """The datasets that a version concerns although it has failed as a whole, or has lost their tab.

    It gives one None if nothing tells of any dataset.
    """
    with_table = {table.dataset for table in entry.reading.tables}
    concerned = {each.dataset for each in earlier} | {hold.dataset for hold in entry.holds}
    if not (with_table or any(concerned)):
        return [None]
    return [*sorted(name for name in concerned - with_table if name)]


def _rows_of_tables(entry: CatalogEntry) -> Iterator[FileRow]:
    for table in entry.reading.tables:
        rows = None if table.error else table.rows
        yield from _row(entry, table.dataset, table.path_in(entry.file), table.tab, rows)


def _row(
    entry: CatalogEntry, dataset: str | None, path: str, tab: str | None, rows: int | None
) -> Iterator[FileRow]:
    """The entry's row for a dataset, unless it has nothing to give there."""
    if state := entry.state_in(dataset):
        codes = (
            hold.code for hold in entry.holds if hold.dataset in (None, dataset) and hold.state != "question"
        )
        yield FileRow(
            dataset=dataset,
            path=path,
            tab=tab,
            state=state,
            code=next(codes, None),
            rows=rows,
            modified_time=entry.file.modified_time,
            loaded_at=entry.loaded_at if state == "counted" else None,
            link=file_link(entry.file.drive_id),
        )
