"""Says how the tables differ between two sets of verdicts, for a dry run and for a decision."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import Field

from extractor.base.models import Model
from extractor.publish.events import column_changes, types_of
from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.timeline import Timeline
from extractor.store.catalog import Catalog, CatalogEntry
from extractor.store.rulebook import Rulebook
from extractor.tables.schema import Schema

Entries = Mapping[str, Sequence[CatalogEntry]]
"""The catalog's entries, by folder."""


class TableChange(Model):
    dataset: str
    rows_before: int
    rows_after: int
    """For a snapshot, the rows that it shows. For a merge, those of its files, before keys are compared."""
    columns: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Tables:
    """A summary of all tables, for comparison: each dataset's columns, and where its rows come from."""

    columns: Mapping[str, Schema]
    rows: Mapping[str, Counter[tuple[str, str]]]
    """For each dataset, the number of rows by folder and by the key of their reading."""

    @classmethod
    def of(cls, entries: Entries, columns: Mapping[str, Schema], rulebook: Rulebook) -> Self:
        shown: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for dataset, contributions in _contributions(entries).items():
            rules = (table.rule for each in contributions for table in each.tables.values())
            is_history = any(each.file.valid_from for each in contributions)
            if rulebook.shaping_rule(rules).mode == "snapshot" and not is_history:
                timeline = Timeline()
                for each in contributions:
                    timeline.add(each)
                sources = [(each.contribution, each.rows) for each in timeline.newest_of_each_series()]
            else:
                sources = [(each, each.rows) for each in contributions]
            for each, rows in sources:
                shown[dataset][each.folder, contributions[each]] += rows
        return cls(columns, shown)

    @classmethod
    def in_catalog(cls, catalog: Catalog) -> Self:
        entries = {name: folder.entries for name, folder in catalog.folders.items()}
        columns = {name: dataset.columns for name, dataset in catalog.datasets.items()}
        return cls.of(entries, columns, Rulebook.recorded_in(catalog))


def table_changes(before: Tables, after: Tables, *, by_count: bool = False) -> list[TableChange]:
    """The datasets whose rows or columns differ. With `by_count`, only the number of rows is compared."""
    changes = []
    for name in sorted(before.columns.keys() | after.rows.keys()):
        old, new = before.rows.get(name, Counter()), after.rows.get(name, Counter())
        old_types, new_types = types_of(before.columns.get(name, ())), types_of(after.columns.get(name, ()))
        notes = [note for _, note in column_changes(old_types, new_types)]
        if notes or old.total() != new.total() or (old != new and not by_count):
            changes.append(
                TableChange(dataset=name, rows_before=old.total(), rows_after=new.total(), columns=notes)
            )
    return changes


def _contributions(entries: Entries) -> dict[str, dict[Contribution, str]]:
    """For each dataset, the published rows of each version, with the key of their reading."""
    datasets: dict[str, dict[Contribution, str]] = defaultdict(dict)
    for folder, of_folder in entries.items():
        for entry in of_folder:
            for dataset in {table.dataset for table in entry.published}:
                tables = {at: table for at, table in enumerate(entry.published) if table.dataset == dataset}
                contribution = Contribution(folder, entry.file, dataset, tables, counts=True)
                datasets[dataset][contribution] = entry.reading.key
    return datasets
