"""Two files side by side: how their rows, columns and totals differ."""

from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from extractor.base.errors import DataError
from extractor.cloud.clients import Cloud
from extractor.interface.review.files import FileVersion
from extractor.interface.review.parts import ROW, TAB, Rereader
from extractor.interface.review.raw_rows import LONGEST_CELL
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook
from extractor.tables.failures import detail_of
from extractor.tables.schema import NUMBER_TYPES, ColumnType
from extractor.tables.types.arrays import as_text

ROWS_SHOWN = 50
_MEMORY_LIMIT = "256MB"
_EXACT = "DECIMAL(38, 9)"


@dataclass(frozen=True)
class ComparedRow:
    number: int
    cells: list[str | None]
    is_shared: bool


@dataclass
class Side:
    """What one of the two files gives to a dataset."""

    columns: dict[str, ColumnType] = field(default_factory=dict)
    rows: int = 0
    own_rows: int = 0
    """How many of its rows the other file lacks, going by the columns that both have."""
    sample: list[ComparedRow] = field(default_factory=list)
    """The rows to show, starting with those that the other file lacks."""
    totals: dict[str, Decimal] = field(default_factory=dict)
    """The sum of each column of numbers."""
    parquet: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Total:
    column: str
    this: Decimal | None
    other: Decimal | None

    @property
    def difference(self) -> Decimal | None:
        return None if self.this is None or self.other is None else self.this - self.other


@dataclass(frozen=True)
class TableComparison:
    dataset: str
    this: Side
    other: Side

    @property
    def shared_rows(self) -> int:
        return self.this.rows - self.this.own_rows

    @property
    def totals(self) -> list[Total]:
        this, other = self.this.totals, self.other.totals
        return [Total(name, this.get(name), other.get(name)) for name in this | other]

    @property
    def columns_added(self) -> list[str]:
        return [name for name in self.this.columns if name not in self.other.columns]

    @property
    def columns_lost(self) -> list[str]:
        return [name for name in self.other.columns if name not in self.this.columns]


@dataclass(frozen=True)
class Comparison:
    tables: list[TableComparison]
    unreadable: list[str]
    """Why some part of either file is not compared."""


def compare(cloud: Cloud, catalog: Catalog, this: FileVersion, other: FileVersion) -> Comparison:
    """Read both under the rules in force, and compare what they give to each dataset."""
    with TemporaryDirectory(prefix="review-") as scratch:
        rereader = Rereader(cloud, catalog, Rulebook.recorded_in(catalog), Path(scratch))
        unreadable: list[str] = []
        these, others = _sides(rereader, this, unreadable), _sides(rereader, other, unreadable)
        tables = [
            TableComparison(name, these.get(name, Side()), others.get(name, Side()))
            for name in these | others
        ]
        for table in tables:
            with duckdb.connect(
                config={"temp_directory": scratch, "memory_limit": _MEMORY_LIMIT}
            ) as database:
                _measure(database, table)
    return Comparison(tables, unreadable)


def _sides(rereader: Rereader, version: FileVersion, unreadable: list[str]) -> dict[str, Side]:
    sides: dict[str, Side] = {}
    errors: list[DataError] = []
    try:
        for _, source in rereader.parts(version):
            parsed = rereader.parse(source)
            errors += filter(None, [parsed.error, *(each.error for each in parsed.failures)])
            for table in parsed.tables:
                if parquet := parsed.rows_of(table):
                    side = sides.setdefault(table.dataset, Side())
                    side.columns |= {it.name: it.type for it in table.columns if it.name not in (ROW, TAB)}
                    side.rows += table.rows_written
                    side.parquet.append(str(parquet))
    except DataError as error:
        errors.append(error)
    unreadable += [f"{version.file.drive_path}: {detail_of(error)}" for error in errors]
    return sides


def _measure(database: duckdb.DuckDBPyConnection, table: TableComparison) -> None:
    """Fill in both sides' totals, own rows and samples.

    Rows are matched one to one, so a row that one file has twice and the other once is a difference.
    """
    sides = {"this": table.this, "other": table.other}
    shared = [name for name in table.this.columns if name in table.other.columns]
    values = ", ".join(_comparable(name, [side.columns[name] for side in sides.values()]) for name in shared)
    for name, side in sides.items():
        if side.parquet:
            database.read_parquet(side.parquet, union_by_name=True).create_view(f"{name}_rows")
        if shared:
            database.execute(
                f"CREATE TABLE {name}_counts AS SELECT md5_number(to_json([{values}])::VARCHAR) AS _key, "
                f"count(*) AS _count FROM {name}_rows GROUP BY 1"
            )
    for (name, side), opposite in zip(sides.items(), reversed(sides), strict=True):
        if side.parquet:
            _add_totals(database, name, side)
            _add_rows(database, name, side, opposite, values)


def _comparable(name: str, types: list[ColumnType]) -> str:
    """The column as text, in which equal numbers are equal whatever their types."""
    text = f"{_quoted(name)}::VARCHAR"
    if any(each in NUMBER_TYPES for each in types) and set(types) != {"FLOAT"}:
        return f"coalesce(TRY_CAST({_quoted(name)} AS {_EXACT})::VARCHAR, {text})"
    return text


def _add_totals(database: duckdb.DuckDBPyConnection, name: str, side: Side) -> None:
    for column in (column for column, kind in side.columns.items() if kind in NUMBER_TYPES):
        number = f"TRY_CAST({_quoted(column)} AS {_EXACT})"
        is_whole = f"count({number}) = count({_quoted(column)})"
        try:
            [(total,)] = database.sql(
                f"SELECT if({is_whole}, sum({number}), NULL) FROM {name}_rows"
            ).fetchall()
        except duckdb.OutOfRangeException:
            continue
        if total is not None:
            side.totals[column] = total


def _add_rows(database: duckdb.DuckDBPyConnection, name: str, side: Side, opposite: str, values: str) -> None:
    """Count the rows that only this side has, and pick its sample.

    `values` are the shared columns as `_comparable` gives them. If there are none, no row is shared.
    """
    marked, side.own_rows = f"SELECT *, true AS _is_own FROM {name}_rows", side.rows
    if values:
        database.execute(
            f"CREATE TABLE {name}_surplus AS SELECT _key, a._count - coalesce(b._count, 0) AS _surplus "
            f"FROM {name}_counts a LEFT JOIN {opposite}_counts b USING (_key) WHERE _surplus > 0"
        )
        [(side.own_rows,)] = database.sql(f"SELECT coalesce(sum(_surplus), 0) FROM {name}_surplus").fetchall()
        is_own = f"md5_number(to_json([{values}])::VARCHAR) IN (SELECT _key FROM {name}_surplus)"
        marked = f"SELECT *, {is_own} AS _is_own FROM {name}_rows"
    sample = database.sql(f"{marked} ORDER BY _is_own DESC, {ROW} LIMIT {ROWS_SHOWN}").to_arrow_table()
    texts = [as_text(sample[column].combine_chunks()).to_pylist() for column in side.columns]
    places = zip(sample[ROW].to_pylist(), sample["_is_own"].to_pylist(), *texts, strict=True)
    side.sample = [
        ComparedRow(number, [cell and cell[:LONGEST_CELL] for cell in cells], not is_own)
        for number, is_own, *cells in places
    ]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
