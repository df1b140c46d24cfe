"""Works out one turn: what must be loaded and changed for a table to show a view."""

from dataclasses import dataclass
from functools import cached_property

from extractor.cloud.bigquery import Json, TableMetadata
from extractor.store import layout
from extractor.store.views import FILES_TABLE, View
from extractor.tables.schema import Column, Schema
from extractor.warehouse.columns import columns_of, definitions, grown, widenings
from extractor.warehouse.ledger import UNKNOWN, Ledger
from extractor.warehouse.modes import (
    BATCH,
    SOURCE,
    SourceFacts,
    data_columns,
    fact_columns,
    is_merged,
    shown_sources,
)

_CLUSTERABLE = ("STRING", "BOOLEAN", "INTEGER", "NUMERIC", "BIGNUMERIC", "DATE", "DATETIME", "TIMESTAMP")


@dataclass(frozen=True)
class Refused:
    """What BigQuery has refused in this run, and the next plan must do without."""

    sources: frozenset[str] = frozenset()
    """The IDs of the sources whose rows cannot be loaded."""
    altering: bool = False
    """Columns cannot be added or widened, so the table is made anew."""
    dropping: bool = False
    """Columns cannot be dropped, so they stay, empty."""


@dataclass(frozen=True)
class TurnPlan:
    """The difference between a view and what BigQuery holds."""

    view: View
    ledger: Ledger
    table: TableMetadata | None
    all_rows: TableMetadata | None
    """The working table of all rows, if the ledger says that the table is merged."""
    refused: Refused

    @cached_property
    def data(self) -> Schema:
        """The columns that come from the files."""
        return data_columns(self.view)

    @cached_property
    def wanted(self) -> Schema:
        """All columns that the table is to have."""
        if self.view.dataset == FILES_TABLE:
            dataset, *others = self.data
            return (dataset, BATCH, *others, SOURCE)
        return (*self.data, *fact_columns(self.view), SOURCE)

    @cached_property
    def existing(self) -> Schema:
        """The columns that the table has now."""
        return columns_of(self.table.fields) if self.table else ()

    @cached_property
    def widened(self) -> list[Column] | None:
        """The columns that ALTER must widen, or None if the table has to be made anew."""
        return widenings(self.existing, self.wanted) if self.table and not self.refused.altering else None

    @property
    def must_build(self) -> bool:
        """Whether the table has to be created or replaced."""
        return self.widened is None

    @property
    def new_columns(self) -> list[Column]:
        """The columns that ALTER must add."""
        existing = {column.name for column in self.existing}
        return [] if self.must_build else [column for column in self.wanted if column.name not in existing]

    @property
    def lacks_fields(self) -> bool:
        """Whether a record of the table must gain a field, which ALTER cannot add."""
        return not self.must_build and columns_of(self.fields)[: len(self.existing)] != self.existing

    @cached_property
    def sort_key(self) -> Column | None:
        """The column of a merged table's key by which its rows are clustered, if one can serve."""
        known = {column.name: column for column in self.data if column.mode != "REPEATED"}
        keys = [known[name] for name in self.view.shape.primary_key if name in known]
        return next((key for key in keys if is_merged(self.view) and key.type in _CLUSTERABLE), None)

    @property
    def clustering(self) -> tuple[str, ...]:
        """The columns by which the rows of a change are found. None of them can be altered meanwhile."""
        if self.sort_key and self.sort_key not in (*self.new_columns, *(self.widened or ())):
            return (self.sort_key.name,)
        return BATCH.name, SOURCE.name

    @cached_property
    def merge_digest(self) -> str:
        """A hash of all that decides, besides the rows, what a merged table shows."""
        return layout.digest(f"{definitions(self.wanted)} {self.view.shape.model_dump_json()}")

    @cached_property
    def fields(self) -> list[Json]:
        """The table's fields, once it has gained those that it lacks."""
        return grown(self.table.fields if self.table and not self.must_build else [], self.wanted)

    @property
    def starts_over(self) -> bool:
        """Whether all rows must be loaded, since none that BigQuery holds can be built on."""
        has_rows = self.all_rows is not None if is_merged(self.view) else not self.ledger.is_merged
        return self.must_build or self.ledger.version == UNKNOWN or not has_rows

    @cached_property
    def kept(self) -> dict[str, SourceFacts]:
        """The sources that the turn starts from."""
        return {} if self.starts_over else self.ledger.sources

    @cached_property
    def _replaced_by_refused(self) -> dict[str, str]:
        """For each refused source that corrects one in the table: the ID of that one."""
        in_view = {source.id for source in self.view.sources}
        outdated = {facts.place: each for each, facts in self.ledger.sources.items() if each not in in_view}
        return {
            each: outdated[facts.place]
            for each, facts in shown_sources(self.view).items()
            if each in self.refused.sources and facts.place in outdated
        }

    @property
    def _can_keep_outdated_rows(self) -> bool:
        """Whether the rows of a source that the view lacks would come through the turn with their values."""
        if self.starts_over:
            return False
        if is_merged(self.view) and self.all_rows:
            return widenings(columns_of(self.all_rows.fields), self.data) == []
        return True

    @cached_property
    def _shown(self) -> dict[str, SourceFacts]:
        """The sources that the table is to hold. Where a correction is refused, the earlier rows stay."""
        staying = self._replaced_by_refused if self._can_keep_outdated_rows else {}
        shown = shown_sources(self.view, without=self.refused.sources - staying.keys())
        for refused, earlier in staying.items():
            del shown[refused]
            shown[earlier] = self.kept[earlier]
        return shown

    @property
    def is_emptied_by_refusals(self) -> bool:
        """Whether the table would lose all of its rows only because BigQuery refuses what replaces them."""
        was_loaded = self._replaced_by_refused or self.refused.sources & self.ledger.sources.keys()
        return bool(was_loaded) and not self._shown

    @cached_property
    def changes(self) -> dict[str, SourceFacts | None]:
        """The facts of each source that comes or changes, and None for each that leaves."""
        shown = self._shown
        sources = sorted(shown.keys() | self.kept.keys())
        return {each: shown.get(each) for each in sources if shown.get(each) != self.kept.get(each)}

    @property
    def added(self) -> set[str]:
        """The sources whose rows must be loaded."""
        return self.changes.keys() - self.kept.keys()

    @property
    def leaving(self) -> list[str]:
        """The sources whose rows must be deleted."""
        return [source for source, facts in self.changes.items() if facts is None]

    @property
    def gathers_all_rows(self) -> bool:
        """Whether a merged table gets a new working table of all rows, and is filled from that again."""
        return is_merged(self.view) and (self.starts_over or self.ledger.merge_digest != self.merge_digest)

    @property
    def has_rows_to_change(self) -> bool:
        is_same_version = self.ledger.version == self.view.version
        return not is_same_version or self.starts_over or self.gathers_all_rows or bool(self.changes)

    @property
    def dropped(self) -> list[str]:
        """The columns to drop. They go in a turn of their own, once no row has a value in them.

        A dataset whose last file has gone keeps its columns, so that queries of it still run.
        """
        if self.has_rows_to_change or self.refused.dropping or not self.data:
            return []
        wanted = {column.name for column in self.wanted}
        return [column.name for column in self.existing if column.name not in wanted]
