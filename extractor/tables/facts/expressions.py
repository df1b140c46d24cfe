"""Evaluates a check's SQL expression on rows, in a DuckDB that can reach no file and no network."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal

import duckdb
import pyarrow as pa

CheckScope = Literal["row", "window", "file"]
"""Whether an expression judges each row by itself, each row among the others, or all of them together."""
POSITION = "_extractor_position"
STAMP = "_extractor_stamp_"
"""Starts the name of each column that holds one way to read the file's date stamp."""

_MEMORY_LIMIT = "512MB"


class CannotCheckError(Exception):
    """Its message says why, and holds no cell value."""


def parsed(expression: str) -> str:
    """The expression as DuckDB spells it. Anything but a single expression is refused."""
    with _explained():
        return str(duckdb.SQLExpression(expression))


def scope_of(expression: str, rows: pa.Table) -> CheckScope | None:
    """None if the expression means nothing because a column that it needs has no value, and so no type."""
    queries: dict[CheckScope, str] = {
        "row": f"SELECT ({expression}) FROM rows WHERE ({expression}) IS NULL",
        "window": f"SELECT ({expression}), {POSITION} FROM rows",
        "file": f"SELECT ({expression}) FROM rows",
    }
    with _cursor([rows]) as (cursor, sources):
        for scope, query in queries.items():
            try:
                kind = str(cursor.sql(f"{sources[0]} {query}").types[0])
            except duckdb.BinderException as error:
                if scope != "file":
                    continue
                if _missing_column(error) or pa.null() not in rows.schema.types:
                    raise
                return None
            if kind not in ("BOOLEAN", '"NULL"'):
                raise CannotCheckError(f"It gives {kind}, and not true or false. Correct the check.")
            return scope
    return None


def offenders(expression: str, tables: Sequence[pa.Table]) -> pa.ChunkedArray:
    """The positions of the rows for which it is false, in order."""
    query = f"SELECT {POSITION} FROM (SELECT {POSITION}, ({expression}) AS holds FROM rows) WHERE NOT holds"
    with _cursor(tables) as (cursor, sources):
        found = (cursor.sql(f"{each} {query} ORDER BY 1").to_arrow_table()[0] for each in sources)
        return min(found, key=len)


def holds(expression: str, tables: Sequence[pa.Table]) -> bool:
    """Whether an expression over all the rows is anything but false."""
    with _cursor(tables) as (cursor, sources):
        results = (cursor.sql(f"{each} SELECT ({expression}) FROM rows").fetchall() for each in sources)
        return any(result != [(False,)] for result in results)


@contextmanager
def _cursor(tables: Sequence[pa.Table]) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[str]]]:
    """A cursor, and a WITH clause that gives `rows` for each way in which the stamp can be read."""
    by_schema: dict[pa.Schema, list[pa.Table]] = {}
    for table in tables:
        by_schema.setdefault(table.schema, []).append(table)
    with _explained(), _database().cursor() as cursor:
        for number, alike in enumerate(by_schema.values()):
            cursor.register(f"part_{number}", pa.concat_tables(alike))
        union = " UNION ALL BY NAME ".join(f"SELECT * FROM part_{number}" for number in range(len(by_schema)))
        stamps = [name for name in tables[0].column_names if name.startswith(STAMP)] or ["NULL"]
        yield cursor, [f"WITH rows AS (SELECT {name} AS _stamp, * FROM ({union}))" for name in stamps]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise CannotCheckError(f"It needs over {_MEMORY_LIMIT}. Simplify it, or split the file.") from None
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        if column := _missing_column(error):
            raise CannotCheckError(f"The file has no column {column}.") from None
        reason = str(error).splitlines()[0].partition(": ")[2].rstrip(".")
        raise CannotCheckError(f"{reason}. Correct the check, or the column's values.") from None
    except duckdb.PermissionException:
        raise CannotCheckError("A check cannot read other files. Correct it.") from None
    except duckdb.Error as error:  # What goes wrong while it runs may quote a cell.
        raise CannotCheckError(
            f"It ended in DuckDB's {type(error).__name__}. Correct the check, or the column's values."
        ) from None


def _missing_column(error: duckdb.Error) -> str | None:
    found = re.search(r'Referenced (?:column|table) "?([^" ]+)"? (?:was )?not found', str(error))
    return found and found[1]


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": _MEMORY_LIMIT,
            "temp_directory": "",
            "threads": 1,
        }
    )
    return database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")
