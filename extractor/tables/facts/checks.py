"""Holds a table to its rule's `checks` and `unique`. Import it only if there are any, since it needs DuckDB.

A check of single rows is made on each batch as it is written. For any other, the columns that it names are
kept until the file has ended, so that it sees all of the file's tabs and members in one dataset.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DatasetRule
from extractor.tables.bad_cells import BadCells
from extractor.tables.datasets.series import Stamp, days_of
from extractor.tables.facts import expressions
from extractor.tables.facts.expressions import POSITION, STAMP, CannotCheckError, CheckScope
from extractor.tables.results import FailedCheck, TableResult
from extractor.tables.schema import Schema
from extractor.tables.types.arrays import as_text

_ROW = "_extractor_row"
_QUOTED_TEXT = re.compile("'[^']*'")


@dataclass
class Check:
    """One check of one table."""

    sentence: str
    expression: str
    tab: str | None
    scope: CheckScope | None = None
    """None until a batch shows it, and if the check cannot be made."""
    columns: list[str] = field(default_factory=list)
    kept: list[pa.Table] = field(default_factory=list)
    offending: BadCells = field(default_factory=BadCells)
    is_false: bool = False
    problem: str | None = None

    def note(self, rows: pa.Table, positions: pa.ChunkedArray) -> None:
        """Count these of the rows as offending, and keep the values of the first few."""
        shown = rows.take(positions[: self.offending.room])
        values = [as_text(shown[name].combine_chunks()).to_pylist() for name in self.columns]
        for row, *cells in zip(shown[_ROW].to_pylist(), *values, strict=True):
            value = ", ".join(cell or "" for cell in cells)
            self.offending.add(self.tab, row, ", ".join(self.columns) or None, value, self.sentence)
        self.offending.total += len(positions) - len(shown)

    def failure(self) -> FailedCheck | None:
        if self.problem or self.is_false:
            return FailedCheck(self.sentence, problem=self.problem)
        if self.offending.total:
            return FailedCheck(self.sentence, self.offending.total, self.offending.cells[0].row)
        return None

    @contextmanager
    def attempted(self) -> Iterator[None]:
        try:
            yield
        except CannotCheckError as error:
            self.problem, self.scope, self.kept = str(error), None, []


class TableChecks:
    def __init__(
        self, rule: DatasetRule, tab: str | None, stamp: Stamp | None, name_of: Callable[[str], str]
    ) -> None:
        """`name_of` gives a column's clean name."""
        self._rule, self._tab, self._name_of = rule, tab, name_of
        self._first_days = _first_days(stamp)

    @cached_property
    def checks(self) -> list[Check]:
        """Made at the first batch, when the names of the file's columns are known."""
        written = dict(self._rule.checks)
        if names := [self._name_of(name) for name in self._rule.unique]:
            written[f"No two rows have the same {' and '.join(names)}"] = _is_first_of_its_kind(names)
        return [Check(sentence, expression, self._tab) for sentence, expression in written.items()]

    def see(self, batch: pa.RecordBatch, file_schema: Schema, row_numbers: pa.Array) -> None:
        arrays = {column.name: _for_duckdb(batch[column.name], column.empty) for column in file_schema}
        for check in self.checks:
            with check.attempted():
                if not check.scope and not check.problem:
                    check.expression = expressions.parsed(check.expression)
                    check.columns = [word for word in _words(check.expression) if word in arrays]
                    check.scope = expressions.scope_of(
                        check.expression, _numbered([self._rows(check, arrays, row_numbers)])[0]
                    )
                if check.scope == "row":
                    rows = self._rows(check, arrays, row_numbers)
                    check.note(rows, expressions.offenders(check.expression, _numbered([rows])))
                elif check.scope:
                    check.kept.append(self._rows(check, arrays, row_numbers))

    def _rows(self, check: Check, arrays: dict[str, pa.Array], row_numbers: pa.Array) -> pa.Table:
        columns = {_ROW: row_numbers} | {name: arrays[name] for name in check.columns}
        if "_stamp" in _words(check.expression):
            columns |= {name: pa.repeat(day, len(row_numbers)) for name, day in self._first_days.items()}
        return pa.table(columns)


def finish(tables: Sequence[tuple[TableResult, TableChecks]]) -> None:
    """Make the checks that need a whole file, and enter every failure in its table's result."""
    alike: defaultdict[tuple[str, str, str], list[Check]] = defaultdict(list)
    for result, table in tables:
        for check in (check for check in table.checks if check.kept):
            alike[result.dataset, check.sentence, check.expression].append(check)
    for checks in alike.values():
        with checks[0].attempted():
            _check_together(checks)
    for result, table in tables:
        failed = [check for check in table.checks if check.failure()]
        result.failed_checks = [failure for check in failed if (failure := check.failure())]
        result.bad_cells = BadCells.joined([result.bad_cells, *(check.offending for check in failed)])


def _check_together(checks: list[Check]) -> None:
    """What is false of the file as a whole is entered for its first table."""
    first, tables = checks[0], [pa.concat_tables(check.kept, promote_options="default") for check in checks]
    if first.scope == "file":
        first.is_false = not expressions.holds(first.expression, tables)
        return
    positions, start = expressions.offenders(first.expression, _numbered(tables)), 0
    for check, rows in zip(checks, tables, strict=True):
        is_own = pc.and_(pc.greater_equal(positions, start), pc.less(positions, start + len(rows)))
        check.note(rows, pc.subtract(positions.filter(is_own), start))
        start += len(rows)


def _numbered(tables: Sequence[pa.Table]) -> list[pa.Table]:
    starts = accumulate(map(len, tables), initial=0)
    return [
        rows.append_column(POSITION, pa.arange(start, start + len(rows)))
        for rows, start in zip(tables, starts, strict=False)
    ]


def _is_first_of_its_kind(names: list[str]) -> str:
    """As in SQL, rows with a null are all different."""
    columns = [f'"{name}"' for name in names]
    is_first = f"row_number() OVER (PARTITION BY {', '.join(columns)} ORDER BY {POSITION}) = 1"
    return " OR ".join([is_first, *(f"{column} IS NULL" for column in columns)])


def _first_days(stamp: Stamp | None) -> dict[str, pa.Scalar]:
    """`_stamp` under each order. A check passes if it does under one of them."""
    orders = (stamp.day_first, stamp.month_first, stamp.year_first) if stamp else (None, None, None)
    fallback = min(stamp.spellings) if stamp else None
    spellings = (each or fallback for each in orders)
    periods = (days_of(each) if each else None for each in spellings)
    return {f"{STAMP}{at}": pa.scalar(days and days[0], pa.date32()) for at, days in enumerate(periods)}


def _words(expression: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", _QUOTED_TEXT.sub("", expression).lower())))


def _for_duckdb(array: pa.Array, is_empty: bool) -> pa.Array:
    """A column with no value can be compared with anything. DuckDB has no decimal of 76 digits."""
    if is_empty and pa.types.is_string(array.type):
        return pa.nulls(len(array))
    return array.cast(pa.float64()) if pa.types.is_decimal256(array.type) else array
