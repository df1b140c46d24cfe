"""The pieces of SQL that a turn's statements are made of, whatever the table's mode."""

from collections.abc import Collection

from extractor.tables.schema import Column, Schema
from extractor.warehouse.columns import as_staged, columns_of, converted, quote
from extractor.warehouse.destination import BigQueryNames
from extractor.warehouse.ledger import FACTS
from extractor.warehouse.modes import NEWNESS, POSITION, SOURCE, fact_columns
from extractor.warehouse.plan import TurnPlan

MAX_NAMED_VALUES = 1000
"""How many values of one column a condition may list. A script may have only 10,000 parameters."""


class TurnSql:
    """One turn's tables, columns and parameters. A turn has each staging table only if it needs it."""

    def __init__(self, names: BigQueryNames, plan: TurnPlan, changes: str | None, rows: str | None) -> None:
        self.names, self.plan = names, plan
        self.table, self.ledger = quote(names.table), quote(names.ledger)
        self.changes, self.staged_rows = changes and quote(changes), rows and quote(rows)
        self.columns, self.data = self._in_table_order(plan.wanted), self._in_table_order(plan.data)
        self.column_list = ", ".join(quote(column.name) for column in self.columns)
        self.parameters: dict[str, str | int | bool] = {}

    def bind(self, text: str) -> str:
        """Make a text a parameter, and return the SQL that stands for it."""
        name = f"value{len(self.parameters)}"
        self.parameters[name] = text
        return f"@{name}"

    def naming(self, column: Column, values: Collection[str]) -> list[str]:
        """A condition by which BigQuery skips the blocks of other values, or none if there are too many."""
        if len(values) > MAX_NAMED_VALUES:
            return []
        return [f"_extractor_rows.{column.name} IN ({', '.join(map(self.bind, sorted(values)))})"]

    def staged(self, columns: Schema) -> str:
        """A SELECT of these columns of the new rows, in the table's types."""
        assert self.staged_rows
        return select(self.staged_rows, (*as_staged(self.plan.data), SOURCE, POSITION), columns)

    def insert(self, rows: str) -> str:
        return f"INSERT INTO {self.table} ({self.column_list}) {rows}"

    def with_facts(self, rows: str, facts: str) -> str:
        """A SELECT of rows, each with the facts of its source."""
        values = ", ".join(f"{value} AS {name}" for name, value in self.fact_values().items())
        return (
            f"SELECT _extractor_rows.*, {values}, _extractor_facts.newness AS {NEWNESS} "
            f"FROM ({rows}) AS _extractor_rows JOIN ({facts}) AS _extractor_facts "
            f"ON _extractor_rows.{SOURCE.name} = _extractor_facts.source"
        )

    def fact_values(self) -> dict[str, str]:
        names = (column.name for column in fact_columns(self.plan.view))
        return {name: f"_extractor_facts.{name.removeprefix('_')}" for name in names}

    def all_facts(self) -> str:
        """A SELECT of what the ledger will say of each source once the turn is over."""
        kept = f"SELECT {FACTS} FROM {self.ledger} WHERE source IS NOT NULL"
        if not self.changes:
            return kept
        if not self.plan.kept:
            return self.changed_facts()
        return f"{kept} AND source NOT IN ({self.changed_sources()}) UNION ALL {self.changed_facts()}"

    def changed_facts(self) -> str:
        return f"SELECT {FACTS} FROM {self.changes} WHERE batch IS NOT NULL"

    def changed_sources(self) -> str:
        return f"SELECT source FROM {self.changes}"

    def leaving_sources(self) -> str:
        return f"{self.changed_sources()} WHERE batch IS NULL"

    def _in_table_order(self, columns: Schema) -> Schema:
        """A record's fields as the table has them, which is with the later ones last."""
        in_table = {column.name: column for column in columns_of(self.plan.fields)}
        return tuple(in_table[column.name] if column.fields else column for column in columns)


def select(table: str, existing: Schema, wanted: Schema) -> str:
    """A SELECT that gives the columns `wanted` from a table with the columns `existing`."""
    return f"SELECT {converted('_extractor_row', existing, wanted)} FROM {table} AS _extractor_row"
