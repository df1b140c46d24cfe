"""Which of a view's rows an analyst sees. BigQuery and DuckDB both take it from here."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from extractor.base.errors import DataError
from extractor.store.views import FILES_TABLE, View, ViewObject, ViewSource, newness
from extractor.tables.schema import Column, Schema, from_bigquery

SOURCE = Column("_extractor_source", "STRING")
"""The ID of the source that a row came from."""
POSITION = Column("_extractor_position", "INTEGER")
"""A row's place in its source, from 0."""
NEWNESS = "_extractor_newness"
"""The column that sorts the rows of the newest source last."""
BATCH = Column("batch", "STRING")
LOADED_AT = Column("_loaded_at", "TIMESTAMP")
VALIDITY = (Column("_valid_from", "TIMESTAMP"), Column("_valid_to", "TIMESTAMP"))


class SourceFacts(NamedTuple):
    """What holds for all rows of a source. It can change while the rows stay."""

    batch: str
    newness: str
    """A text by which the newest source sorts last."""
    valid_from: datetime | None
    valid_to: datetime | None
    loaded_at: datetime | None

    @property
    def place(self) -> tuple[str, ...]:
        """The path, the folder and the tab, which a source shares with its correction."""
        _stamp, _modified, *location, _drive_id, tab = self.newness.split("\x01")
        return (*location, tab)


class SourceRun(NamedTuple):
    """Consecutive rows of an object that are consecutive rows of a source."""

    source: str
    start: int
    """The position of its first row in the object."""
    position: int
    """The position of its first row in the source."""
    rows: int


def data_columns(view: View) -> Schema:
    """The columns that come from the files."""
    columns = from_bigquery(view.columns)
    ours = {column.name for column in (*fact_columns(view), SOURCE, POSITION)}
    if taken := [column.name for column in columns if column.name in ours]:
        raise DataError(
            "reserved_column",
            f"{view.dataset} needs the column name {taken[0]} for itself. Give the files' column another "
            f'with rename = {{ "{taken[0]}" = "…" }} in its [[dataset]] rule.',
        )
    return columns


def fact_columns(view: View) -> Schema:
    """The columns that come from each row's source."""
    columns = (BATCH, *VALIDITY) if view.history_of else (BATCH,)
    # Rows that an earlier release has read may have a `_loaded_at` of their own, which they keep.
    if view.dataset == FILES_TABLE or any(column["name"] == LOADED_AT.name for column in view.columns):
        return columns
    return (*columns, LOADED_AT)


def is_merged(view: View) -> bool:
    """Whether the table shows only each key's newest row. A history never does."""
    return view.shape.mode == "merge" and not view.history_of and bool(view.columns)


def shown_sources(view: View, without: Collection[str] = ()) -> dict[str, SourceFacts]:
    """The sources that have rows to give the table. For `snapshot`, those of each series' newest file."""
    sources = [source for source in view.sources if source.id not in without]
    if view.shape.mode == "snapshot" and not view.history_of:
        newest = {source.series: _file(source) for source in sorted(sources, key=_newness)}
        sources = [source for source in sources if _file(source) == newest[source.series]]
    has_loaded_at = LOADED_AT in fact_columns(view)
    return {
        source.id: SourceFacts(
            batch=source.folder,
            newness=_newness(source),
            valid_from=source.valid_from,
            valid_to=source.valid_to,
            loaded_at=(source.loaded_at or view.committed_at) if has_loaded_at else None,
        )
        for source in sources
        if source.rows
    }


def runs_of(view: View) -> list[tuple[ViewObject, list[SourceRun]]]:
    """Each object with its runs. A source that is split into pages goes on from one object to the next."""
    result, seen = [], dict.fromkeys((source.id for source in view.sources), 0)
    for stored in view.objects:
        runs, start = [], 0
        for run in stored.runs:
            runs.append(SourceRun(run.source, start, seen[run.source], run.rows))
            start += run.rows
            seen[run.source] += run.rows
        result.append((stored, runs))
    if len(seen) != len(view.sources) or any(seen[source.id] != source.rows for source in view.sources):
        code, advice = View.if_damaged
        raise DataError(code, f"The view of {view.dataset} does not account for its rows. {advice}")
    return result


def _file(source: ViewSource) -> tuple[str, str]:
    """Identifies the file or member that a source is from. It is equal for the tabs of one workbook."""
    return source.drive_id, source.path


def _newness(source: ViewSource) -> str:
    """A text by which the newest source sorts last."""
    of_file = newness(source.stamp, source.modified_time, source.path, source.folder, source.drive_id)
    return f"{of_file}\x01{source.tab or ''}"
