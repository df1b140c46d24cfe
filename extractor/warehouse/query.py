"""SQL over the committed tables with no warehouse: an embedded DuckDB, in which each dataset is a view."""

import json
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from extractor.base.errors import BadRequestError, DataError
from extractor.base.threads import in_parallel
from extractor.cloud.connections import is_loopback
from extractor.cloud.storage import Bucket
from extractor.store.catalog import Catalog
from extractor.store.views import FILES_TABLE, View, ViewObject, list_views, read_view
from extractor.tables.schema import Column, Schema
from extractor.warehouse.filesystem import ViewFiles
from extractor.warehouse.merge import MergeSql, SqlDialect
from extractor.warehouse.modes import (
    LOADED_AT,
    NEWNESS,
    POSITION,
    SourceRun,
    data_columns,
    fact_columns,
    is_merged,
    runs_of,
    shown_sources,
)

if TYPE_CHECKING:
    import pyarrow as pa

THREADS_FOR_A_REMOTE_BUCKET = 16
"""Each of DuckDB's threads has one request under way at a time."""
ROWS_AT_ONCE = 8192
_NO_LIMIT = "`drive-extractor query` has no time limit."

_TYPE_NAMES = {
    "STRING": "VARCHAR", "BYTES": "BLOB", "INTEGER": "BIGINT", "NUMERIC": "DECIMAL(38, 9)", "FLOAT": "DOUBLE",
    "BIGNUMERIC": "VARCHAR", "DATETIME": "TIMESTAMP", "TIMESTAMP": "TIMESTAMPTZ",
}  # fmt: skip
_SCHEMA = "MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))"
_SPANS = (
    "STRUCT(path VARCHAR, start BIGINT, stop BIGINT, position BIGINT, newness INTEGER, "
    "valid_from TIMESTAMPTZ, valid_to TIMESTAMPTZ, loaded_at TIMESTAMPTZ)[]"
)


@contextmanager
def run_query(
    pipeline: Bucket, sql: str, *, tables_only: bool = False, seconds: float | None = None
) -> Iterator["pa.RecordBatchReader | None"]:
    """The last statement's rows as they come, if it gives any. Each dataset stays at one version.

    With `tables_only`, the SQL can read the tables and nothing else: it opens no file, reaches no network,
    changes no setting and writes nothing. After `seconds`, it is stopped.
    """
    versions = list_views(pipeline)
    # More names than the query uses may match, which costs a small read each and fetches no rows.
    named = [name for name in versions if _mentions(sql, name)]
    is_about_all = re.search(r"\b(show|information_schema|duckdb_\w+)\b", sql, re.IGNORECASE)
    read = in_parallel(lambda name: read_view(pipeline, name), versions if is_about_all else named)
    views = [view for view in read if view and view.columns]
    with tempfile.TemporaryDirectory(prefix="query-") as scratch, _connect(pipeline, scratch) as database:
        files = ViewFiles(pipeline, Path(scratch))
        database.register_filesystem(files)
        unusable: list[DataError] = []
        is_late = threading.Event()
        timer = threading.Timer(seconds or 0, _stop, (database, is_late))
        timer.daemon = True
        try:
            for view in views:
                try:
                    _refuse_namesakes(view, views)
                    _Definer(database, files, view).define()
                except DataError as error:  # It matters only if the query turns out to use this dataset.
                    unusable.append(error)
            if is_about_all or _mentions(sql, FILES_TABLE):
                _define_files(database, Catalog.read(pipeline))
            if tables_only:
                _confine(database, sql)
            if seconds:
                timer.start()
            result = database.sql(sql)
            yield None if result is None else result.to_arrow_reader(ROWS_AT_ONCE)
        except duckdb.CatalogException as error:
            unknown = _failed(str(error), "Run `drive-extractor tables` to see the datasets.")
            raise next(iter(unusable), unknown) from None
        except (duckdb.Error, OSError) as error:  # Arrow raises an OSError for a failure in mid-stream.
            if is_late.is_set():
                raise _failed(f"The query was stopped after {seconds:g} s.", _NO_LIMIT) from None
            raise files.error or _failed(str(error)) from None
        finally:
            timer.cancel()


def _stop(database: duckdb.DuckDBPyConnection, is_late: threading.Event) -> None:
    is_late.set()
    database.interrupt()


def _mentions(sql: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE) is not None


def _define_files(database: duckdb.DuckDBPyConnection, catalog: Catalog) -> None:
    from extractor.warehouse.files import files_table

    if catalog.folders:
        database.register(FILES_TABLE, files_table(catalog))


def _confine(database: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Close the connection to all but the views' objects, and raise unless the SQL only selects."""
    database.execute("SET allowed_directories = ?", [[f"{ViewFiles.protocol}://"]])
    database.execute("SET autoload_known_extensions = false")
    database.execute("SET enable_external_access = false")
    database.execute("SET lock_configuration = true")
    if any(each.type != duckdb.StatementType.SELECT for each in database.extract_statements(sql)):
        raise BadRequestError(
            "query_not_allowed",
            "Only SELECT can run here. For other statements, use `drive-extractor query`.",
        )


def _refuse_namesakes(view: View, views: list[View]) -> None:
    """Raise if another dataset has this one's name but for letter case, which DuckDB cannot tell apart."""
    names = sorted(each.dataset for each in views if each.dataset.lower() == view.dataset.lower())
    if len(names) > 1:
        raise DataError(
            "ambiguous_dataset",
            f"The datasets {' and '.join(names)} differ only in letter case, which a query cannot tell "
            "apart. Give one another `name` in its [[dataset]] rule, or give both the same.",
        )


def _failed(message: str, advice: str = "") -> BadRequestError:
    """Turn DuckDB's error into one line, without its picture of where the statement failed."""
    cause = message.partition("\n\nLINE ")[0]
    return BadRequestError("query_failed", " ".join(f"{cause} {advice}".split()))


def _connect(pipeline: Bucket, scratch: str) -> duckdb.DuckDBPyConnection:
    threads = max(os.cpu_count() or 1, 0 if is_loopback(pipeline.api.origin) else THREADS_FOR_A_REMOTE_BUCKET)
    settings = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    database = duckdb.connect(config={**settings, "temp_directory": scratch, "threads": threads})
    database.execute("SET TimeZone = 'UTC'")  # As in BigQuery.
    return database


class _Definer:
    """Makes one dataset's view. A view cannot take parameters, so values reach it as variables."""

    def __init__(self, database: duckdb.DuckDBPyConnection, files: ViewFiles, view: View) -> None:
        self._database, self._files, self._view = database, files, view
        self._data, self._shown = data_columns(view), shown_sources(view)
        self._variables = 0

    def define(self) -> None:
        """Create the SQL view, which shows the rows that the dataset's mode picks."""
        view, columns = self._view, (*self._data, *fact_columns(self._view))
        names = [column.name for column in columns]
        objects = [
            (stored, runs) for stored, runs in runs_of(view) if any(r.source in self._shown for r in runs)
        ]
        if not objects:
            nulls = ", ".join(f"CAST(NULL AS {_type_name(each)}) AS {_quote(each.name)}" for each in columns)
            select = f"SELECT {nulls} WHERE FALSE"
        elif is_merged(view):
            merge = MergeSql(view, SqlDialect(_quote, _type_name, self._bind))
            select = merge.shown_rows(self._rows_by_source(objects), names)
        else:
            whole = [each for each in objects if self._is_uniform(each[1])]
            mixed = [each for each in objects if not self._is_uniform(each[1])]
            selects = []
            if whole:
                selects.append(self._rows_by_object(whole))
            if mixed:
                selects.append(f"SELECT {', '.join(map(_quote, names))} FROM ({self._rows_by_source(mixed)})")
            select = " UNION ALL ".join(selects)
        self._database.execute(f"CREATE VIEW {_quote(view.dataset)} AS {select}")

    def _is_uniform(self, runs: list[SourceRun]) -> bool:
        """Whether all of an object's rows are shown with the same facts, so that they need no join."""
        if self._view.history_of or any(run.source not in self._shown for run in runs):
            return False
        times = {self._shown[run.source].loaded_at for run in runs}
        return len(times) == 1 and None not in times

    def _rows_by_object(self, objects: list[tuple[ViewObject, list[SourceRun]]]) -> str:
        """All rows of uniform objects, whose facts are in their paths."""
        paths = [
            self._files.add(stored, self._data, {LOADED_AT.name: str(self._shown[runs[0].source].loaded_at)})
            for stored, runs in objects
        ]
        loaded_at = f"CAST({LOADED_AT.name} AS TIMESTAMPTZ) AS {LOADED_AT.name}"
        return f"SELECT {self._named_columns()}, batch, {loaded_at} FROM {self._scan(paths)}"

    def _rows_by_source(self, objects: list[tuple[ViewObject, list[SourceRun]]]) -> str:
        """The shown sources' rows, each with its position and the facts of its source."""
        paths = [self._files.add(stored, self._data) for stored, _ in objects]
        ranks = {each: rank for rank, each in enumerate(sorted({f.newness for f in self._shown.values()}))}
        spans = [
            {
                "path": path,
                "start": run.start,
                "stop": run.start + run.rows,
                "position": run.position,
                "newness": ranks[facts.newness],
                "valid_from": facts.valid_from,
                "valid_to": facts.valid_to,
                "loaded_at": facts.loaded_at,
            }
            for path, (_, runs) in zip(paths, objects, strict=True)
            for run in runs
            if (facts := self._shown.get(run.source))
        ]
        of_source = ", ".join(
            f"{each.name.removeprefix('_')} AS {each.name}" for each in fact_columns(self._view)
        )
        return (
            f"SELECT {self._named_columns()}, {of_source}, newness AS {NEWNESS}, "
            f"file_row_number - start + position AS {POSITION.name} FROM {self._scan(paths)} "
            f"JOIN (SELECT unnest({self._bind_json(spans, _SPANS)}, recursive := true)) "
            "ON filename = path AND file_row_number >= start AND file_row_number < stop"
        )

    def _scan(self, paths: list[str]) -> str:
        """Read these objects, with the columns numbered, lest one hide `filename` or `file_row_number`."""
        schema = {
            each.name: {"name": f"c{index}", "type": _type_name(each), "default_value": None}
            for index, each in enumerate(self._data)
        }
        files, columns = self._bind_json(paths, "VARCHAR[]"), self._bind_json(schema, _SCHEMA)
        return f"read_parquet({files}, schema = {columns}, hive_partitioning = 1, hive_types_autocast = 0)"

    def _named_columns(self) -> str:
        return ", ".join(f"c{index} AS {_quote(each.name)}" for index, each in enumerate(self._data))

    def _bind_json(self, value: object, kind: str) -> str:
        return f"CAST(CAST({self._bind(json.dumps(value, default=str))} AS JSON) AS {kind})"

    def _bind(self, text: str) -> str:
        name = f"dataset_{self._view.dataset.encode().hex()}_{self._variables}"
        self._variables += 1
        self._database.execute(f"SET VARIABLE {name} = ?", [text])
        return f"getvariable('{name}')"


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _type_name(column: Column) -> str:
    name = (
        f"STRUCT({_definitions(column.fields)})"
        if column.fields
        else _TYPE_NAMES.get(column.type, column.type)
    )
    return f"{name}[]" if column.mode == "REPEATED" else name


def _definitions(columns: Schema) -> str:
    return ", ".join(f"{_quote(column.name)} {_type_name(column)}" for column in columns)
