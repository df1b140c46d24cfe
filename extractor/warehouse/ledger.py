"""A table's ledger: a working table that says which sources the table holds, and at which version.

Its head row, the one without a source, holds the turn and the version. Every change to the table updates
that row in the same transaction. That refuses a writer whose knowledge is out of date, and it makes two
writers conflict even if both only insert, which BigQuery would otherwise let through.
"""

import time
from dataclasses import dataclass

from extractor.cloud.bigquery import MissingError
from extractor.warehouse.columns import quote
from extractor.warehouse.destination import BigQueryNames, Destination
from extractor.warehouse.modes import SourceFacts

UNKNOWN = 0
"""The version of a table that has not been filled yet, or whose rebuild may have stopped halfway."""

FACTS = "source, batch, newness, valid_from, valid_to, loaded_at"

_LATER_COLUMNS = {
    "loaded_at": "TIMESTAMP",
    "merge_digest": "STRING",
    "all_rows_turn": "INT64",
    "claim": "STRING",
}
"""The columns that a ledger of release 0.3 lacks."""


@dataclass(frozen=True)
class Ledger:
    turn: int
    """The number of the next turn. It starts from the clock, so that no job's ID is ever used again."""
    version: int
    is_merged: bool
    merge_digest: str | None
    """A hash of the columns and the options by which a merged table's rows were picked."""
    all_rows_turn: int
    """The turn that made a merged table's working table of all rows."""
    sources: dict[str, SourceFacts]
    lacks_columns: bool


def read_ledger(destination: Destination, names: BigQueryNames) -> Ledger | None:
    """Read a table's ledger with one query. None if it has none."""
    try:
        rows = destination.bigquery.rows(f"SELECT * FROM {quote(names.ledger)}", destination.jobs.location)
    except MissingError:
        return None
    (head,) = (row for row in rows if row["source"] is None)
    source_rows = (row for row in rows if row["source"] is not None)
    return Ledger(
        turn=head["turn"],
        version=head["version"],
        is_merged=head["is_merged"],
        merge_digest=head.get("merge_digest"),
        all_rows_turn=head.get("all_rows_turn") or head["turn"] - 1,
        sources={row["source"]: SourceFacts._make(map(row.get, SourceFacts._fields)) for row in source_rows},
        lacks_columns=not _LATER_COLUMNS.keys() <= head.keys(),
    )


def create_ledger(destination: Destination, names: BigQueryNames) -> None:
    """Make a ledger with only its head row, unless another run has made one."""
    later = ", ".join(f"CAST(NULL AS {kind}) AS {name}" for name, kind in _LATER_COLUMNS.items())
    sql = (
        f"CREATE TABLE IF NOT EXISTS {quote(names.ledger)} AS SELECT CAST(NULL AS STRING) AS source, "
        "CAST(NULL AS STRING) AS batch, CAST(NULL AS STRING) AS newness, "
        "CAST(NULL AS TIMESTAMP) AS valid_from, CAST(NULL AS TIMESTAMP) AS valid_to, "
        f"CAST(@turn AS INT64) AS turn, CAST({UNKNOWN} AS INT64) AS version, FALSE AS is_merged, {later}"
    )
    destination.bigquery.rows(sql, destination.jobs.location, {"turn": time.time_ns() // 1000})


def upgrade_ledger(destination: Destination, names: BigQueryNames) -> None:
    """Give a ledger of an earlier release the columns that it lacks."""
    actions = ", ".join(f"ADD COLUMN IF NOT EXISTS {name} {kind}" for name, kind in _LATER_COLUMNS.items())
    destination.bigquery.rows(f"ALTER TABLE {quote(names.ledger)} {actions}", destination.jobs.location)
