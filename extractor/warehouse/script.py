"""The SQL of one turn: a script that takes a table from what its ledger says to what a view says.

A turn changes either columns or rows. Rows change in one transaction, or by one CREATE, so a reader sees one
commit or the next. A script's last act is to end the turn in the ledger, so the next cannot overlap it.
"""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from extractor.base.errors import DataError
from extractor.cloud.bigquery import QueryParameters
from extractor.warehouse.columns import definitions, described, quote, type_name
from extractor.warehouse.destination import OWNER_LABEL, BigQueryNames
from extractor.warehouse.ledger import FACTS, UNKNOWN
from extractor.warehouse.merged_table import MergedTable
from extractor.warehouse.modes import BATCH, SOURCE, is_merged
from extractor.warehouse.plan import TurnPlan
from extractor.warehouse.statements import TurnSql

OVERTAKEN = "Another run has changed the table meanwhile"
LONGEST_SCRIPT = 2**20
"""In bytes. https://docs.cloud.google.com/bigquery/quotas#query_jobs"""

_IS_MY_TURN = "turn = @turn AND version = @old_version"
_IS_MY_CLAIM = "turn = @turn AND claim = @claim"
_ASSERT_ONE_ROW = f"ASSERT @@row_count = 1 AS '{OVERTAKEN}'"


@dataclass(frozen=True)
class Script:
    sql: str
    parameters: QueryParameters


def script_for_columns(names: BigQueryNames, plan: TurnPlan) -> Script:
    """Add and widen the table's columns, or drop some."""
    sql = TurnSql(names, plan, None, None)
    # A table takes only five changes in ten seconds, so columns share a statement where the syntax allows.
    actions = [
        ", ".join(f"ADD COLUMN IF NOT EXISTS {described(column)}" for column in plan.new_columns),
        *(f"ALTER COLUMN {quote(each.name)} SET DATA TYPE {type_name(each)}" for each in plan.widened or ()),
        ", ".join(f"DROP COLUMN IF EXISTS {quote(name)}" for name in plan.dropped),
    ]
    sql.parameters["all_rows_turn"] = plan.ledger.all_rows_turn
    statements = [
        _assert_turn(sql),
        *(f"ALTER TABLE {sql.table} {action}" for action in actions if action),
        f"UPDATE {sql.ledger} SET turn = turn + 1, all_rows_turn = @all_rows_turn WHERE {_IS_MY_TURN}",
    ]
    return _script(sql, statements)


def script_for_rows(names: BigQueryNames, plan: TurnPlan, changes: str | None, rows: str | None) -> Script:
    """Change the table's rows, or make it anew. `changes` and `rows` name the turn's staging tables."""
    sql = TurnSql(names, plan, changes, rows)
    merged = MergedTable(sql) if is_merged(plan.view) else None
    statements = merged.declarations() if merged else []
    if plan.must_build or plan.gathers_all_rows:
        is_my_turn = _IS_MY_CLAIM
        statements += _claim_turn(sql)
    else:
        is_my_turn = _IS_MY_TURN
        statements.append(_assert_turn(sql))
    if merged:
        statements += merged.preparations()
    if plan.gathers_all_rows:
        statements.append(_disown_if_overtaken(sql))
    if plan.must_build:
        statements += _build(sql, merged.shown_rows() if merged else _new_rows(sql))
        row_changes = []
    else:
        row_changes = merged.changes() if merged else _change_rows(sql)
    sql.parameters |= {
        "new_version": plan.view.version,
        "is_merged": merged is not None,
        "merge_digest": plan.merge_digest,
        "all_rows_turn": merged.all_rows_turn if merged else plan.ledger.turn,
    }
    statements += [
        "BEGIN TRANSACTION",
        f"UPDATE {sql.ledger} SET turn = turn + 1, version = @new_version, is_merged = @is_merged, "
        f"merge_digest = @merge_digest, all_rows_turn = @all_rows_turn WHERE {is_my_turn}",
        _ASSERT_ONE_ROW,
        *row_changes,
        *_change_ledger(sql),
        "COMMIT TRANSACTION",
    ]
    return _script(sql, statements)


def _script(sql: TurnSql, statements: Sequence[str]) -> Script:
    """Join the statements. Raises if BigQuery would refuse them for their length."""
    text, ledger = "".join(f"{statement};\n" for statement in statements), sql.plan.ledger
    if len(text.encode()) > LONGEST_SCRIPT:
        raise DataError(
            "script_too_long",
            f"{sql.names.table} has so many columns and fields that its update needs more than 1 MB of SQL, "
            "which is BigQuery's limit. Keep fewer of them with `select` in its [[dataset]] rule.",
        )
    return Script(text, sql.parameters | {"turn": ledger.turn, "old_version": ledger.version})


def _assert_turn(sql: TurnSql) -> str:
    return f"ASSERT EXISTS (SELECT 1 FROM {sql.ledger} WHERE {_IS_MY_TURN}) AS '{OVERTAKEN}'"


def _claim_turn(sql: TurnSql) -> list[str]:
    """Name this script in the ledger as the only one that may end the turn.

    A CREATE cannot be rolled back, and another account's script can run beside this one. So a script that
    replaces a table claims the turn first, and follows each CREATE with `_disown_if_overtaken`.
    """
    sql.parameters["claim"] = secrets.token_hex(16)
    return [f"UPDATE {sql.ledger} SET claim = @claim WHERE {_IS_MY_TURN}", _ASSERT_ONE_ROW]


def _disown_if_overtaken(sql: TurnSql) -> str:
    """If another script has the turn or has ended it, its rows may just have been replaced. Start over."""
    return (
        f"UPDATE {sql.ledger} SET version = {UNKNOWN}, claim = '' "
        f"WHERE source IS NULL AND NOT ({_IS_MY_CLAIM})"
    )


def _build(sql: TurnSql, rows: str | None) -> list[str]:
    """Make the table. CREATE cannot be part of a transaction, so the ledger disowns it meanwhile."""
    verb = "CREATE OR REPLACE" if sql.plan.table else "CREATE"
    create = (
        f"{verb} TABLE {sql.table} ({definitions(sql.columns)}) "
        f"CLUSTER BY {', '.join(map(quote, sql.plan.clustering))} "
        f"OPTIONS (labels = [('{OWNER_LABEL}', '{sql.names.owner}')])"
    )
    return [
        f"UPDATE {sql.ledger} SET version = {UNKNOWN} WHERE {_IS_MY_CLAIM}",
        _ASSERT_ONE_ROW,
        f"{create} AS {rows}" if rows else create,
        _disown_if_overtaken(sql),
    ]


def _change_rows(sql: TurnSql) -> list[str]:
    """For a table that is not merged: delete the rows that leave, and insert those that come."""
    plan, statements = sql.plan, []
    if plan.starts_over:
        statements.append(f"DELETE FROM {sql.table} WHERE TRUE")
    if leaving := plan.leaving:
        conditions = [*_in_blocks_of(sql, leaving), f"{SOURCE.name} IN ({sql.leaving_sources()})"]
        statements.append(f"DELETE FROM {sql.table} AS _extractor_rows WHERE {' AND '.join(conditions)}")
    statements += _update_facts(sql)
    if rows := _new_rows(sql):
        statements.append(sql.insert(rows))
    return statements


def _update_facts(sql: TurnSql) -> list[str]:
    """Update the rows of the sources that stay, but have moved to another folder or been superseded."""
    kept = sql.plan.kept
    changed = [
        source
        for source, new in sql.plan.changes.items()
        if new and source in kept and kept[source]._replace(newness=new.newness) != new
    ]
    if not changed:
        return []
    values = ", ".join(f"{name} = {value}" for name, value in sql.fact_values().items())
    conditions = [*_in_blocks_of(sql, changed), f"_extractor_rows.{SOURCE.name} = _extractor_facts.source"]
    return [
        f"UPDATE {sql.table} AS _extractor_rows SET {values} FROM {sql.changes} AS _extractor_facts "
        f"WHERE {' AND '.join(conditions)}"
    ]


def _in_blocks_of(sql: TurnSql, sources: Collection[str]) -> list[str]:
    """Conditions that name these sources' values of both clustering columns."""
    batches = {sql.plan.kept[source].batch for source in sources}
    return [*sql.naming(BATCH, batches), *sql.naming(SOURCE, sources)]


def _new_rows(sql: TurnSql) -> str | None:
    if not sql.staged_rows:
        return None
    rows = sql.with_facts(sql.staged((*sql.data, SOURCE)), sql.changed_facts())
    return f"SELECT {sql.column_list} FROM ({rows}) AS _extractor_new"


def _change_ledger(sql: TurnSql) -> list[str]:
    """Make the ledger list the sources that the table holds after this turn."""
    plan, statements = sql.plan, []
    if plan.starts_over:
        statements.append(f"DELETE FROM {sql.ledger} WHERE source IS NOT NULL")
    elif plan.changes.keys() - plan.added:
        statements.append(f"DELETE FROM {sql.ledger} WHERE source IN ({sql.changed_sources()})")
    if any(plan.changes.values()):
        statements.append(f"INSERT INTO {sql.ledger} ({FACTS}) {sql.changed_facts()}")
    return statements
