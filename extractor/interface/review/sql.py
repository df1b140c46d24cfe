"""A person's SQL, which can read the tables and nothing else, and whole tables as files."""

import csv
import io
from dataclasses import dataclass
from typing import IO, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.base.formulas import inert
from extractor.cloud.clients import Cloud
from extractor.interface.review.raw_rows import LONGEST_CELL
from extractor.tables.types.arrays import as_text
from extractor.warehouse.query import run_query

MAX_ROWS = 500
QUERY_SECONDS = 60
DownloadFormat = Literal["csv", "parquet"]


@dataclass(frozen=True)
class RowPlace:
    """Where a row of a table was read."""

    folder: str
    path: str
    tab: str | None
    row: str


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    are_numbers: list[bool]
    rows: list[list[str | None]]
    """The cells as text, with None for null."""
    has_more: bool

    def place_of(self, row: list[str | None]) -> RowPlace | None:
        """Return where a row was read, if the query has selected `batch`, `_path` and `_row`.

        The rows of a history have no such place.
        """
        cells = dict(zip(self.columns, row, strict=True))
        folder, path, number = cells.get("batch"), cells.get("_path"), cells.get("_row")
        if folder and path and number and not cells.get("_valid_to"):
            return RowPlace(folder, path, cells.get("_tab"), number)
        return None


def select(cloud: Cloud, sql: str, most_rows: int = MAX_ROWS) -> QueryResult:
    """The first rows of a query. It is stopped after `QUERY_SECONDS`."""
    with run_query(cloud.pipeline, sql, tables_only=True, seconds=QUERY_SECONDS) as batches:
        if batches is None:
            return QueryResult([], [], [], has_more=False)
        rows: list[list[str | None]] = []
        for batch in batches:
            columns = map(_texts, batch.slice(0, most_rows + 1 - len(rows)).columns)
            rows += ([cell and cell[:LONGEST_CELL] for cell in row] for row in zip(*columns, strict=True))
            if len(rows) > most_rows:
                break
        are_numbers = list(map(_is_number, batches.schema.types))
        return QueryResult(batches.schema.names, are_numbers, rows[:most_rows], len(rows) > most_rows)


def all_of(dataset: str) -> str:
    """The query for a whole table."""
    return 'SELECT * FROM "' + dataset.replace('"', '""') + '"'


def write_table(cloud: Cloud, dataset: str, format: DownloadFormat, output: IO[bytes]) -> None:
    """Write all the rows that an analyst sees. The CSV is safe to open in a spreadsheet."""
    with run_query(cloud.pipeline, all_of(dataset), tables_only=True) as batches:
        assert batches is not None
        if format == "csv":
            _write_csv(batches, output)
            return
        with pq.ParquetWriter(output, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)


def _write_csv(batches: pa.RecordBatchReader, output: IO[bytes]) -> None:
    text = io.TextIOWrapper(output, "utf-8-sig", newline="")  # Without the mark, Excel guesses wrongly.
    writer = csv.writer(text)
    writer.writerow(map(inert, batches.schema.names))
    for batch in batches:
        columns = ([cell and inert(cell) for cell in _texts(column)] for column in batch.columns)
        writer.writerows(zip(*columns, strict=True))
    text.detach()


def _texts(array: pa.Array) -> list[str | None]:
    try:
        texts: list[str | None] = as_text(array).to_pylist()
    except (pa.ArrowException, AttributeError, TypeError):  # A query can give types that no table has.
        texts = [None if value is None else str(value) for value in array.to_pylist()]
    return texts


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
