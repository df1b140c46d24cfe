"""The columns that stay text although they look like dates or numbers. They hold no file, so nothing asks."""

from dataclasses import dataclass

from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.interface.review.files import KnownFile, all_files
from extractor.interface.review.options import named_in
from extractor.store.catalog import Catalog
from extractor.store.reports import read_report
from extractor.tables.text_notes import stays_text

_MAX_DATASETS = 200


@dataclass(frozen=True)
class TextColumn:
    dataset: str
    note: str
    """Why it stays text, and which option would give it a type. It quotes a cell."""
    known: KnownFile
    member: str
    tab: str | None


def find_text_columns(cloud: Cloud, catalog: Catalog) -> list[TextColumn]:
    """Return the text columns that the report on each dataset's newest file tells of."""
    files = sorted(all_files(catalog), key=lambda known: known.file.modified_time)
    newest = {table.dataset: known for known in files for table in known.entry.published}

    def in_dataset(dataset: str) -> list[TextColumn]:
        known, columns = newest[dataset], catalog.datasets[dataset].columns
        starts = [stays_text(column.name) for column in columns if column.type == "STRING"]
        report = read_report(cloud.pipeline, known.folder, known.file.path) if starts else None
        found = {
            start: TextColumn(dataset, note, known, part.member, table.tab)
            for part in (report.parts if report else ())
            for table in part.tables
            for note in dict(table).get("notes", ())
            if table.dataset == dataset and named_in([note])
            for start in filter(note.startswith, starts)
        }
        return list(found.values())

    datasets = sorted(newest.keys() & catalog.datasets.keys())[:_MAX_DATASETS]
    return [each for some in in_parallel(in_dataset, datasets) for each in some]
