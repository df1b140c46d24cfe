"""Finds the mistakes that show only when a dataset's files are compared with one another.

Each file concerned parses well by itself, yet a sum over the table is wrong: too high if a file was sent
twice, and too low if a column was renamed. Neither can be told for certain from what someone meant to do, so
the tables stay as they are and a person is asked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from extractor.cloud.drive_items import file_link
from extractor.status.advice import FOR_UPLOADER
from extractor.status.problems import Kind, Problem
from extractor.store.catalog import Catalog, File
from extractor.tables.series import DATE_STAMP, original_of, series_of, stamp_of

_NAMES_SHOWN = 5


class _Located(NamedTuple):
    folder: str
    file: File

    def __str__(self) -> str:
        return f"{self.folder}/{self.file.drive_path}"


def resent_files(catalog: Catalog, departed: Collection[str]) -> Iterator[Problem]:
    """A problem for each file whose name has a date stamp, and which counts in another folder too.

    Folders such as `north` and `south` may well each have their own `sales 2026-03-02.csv`. So the two must
    have equal bytes, or lie in folders whose names differ only by a date. A snapshot or a merge counts no row
    twice, so only tables in `append` mode are checked.
    """
    namesakes: dict[str, list[_Located]] = defaultdict(list)
    for name, folder in catalog.folders.items():
        for entry in folder.files:
            datasets = (catalog.datasets[table.dataset] for table in entry.published if table.rows)
            if any(dataset.shape.mode == "append" for dataset in datasets):
                namesakes[original_of(entry.file.drive_path)].append(_Located(name, entry.file))

    def has_left_drive(each: _Located) -> bool:
        return each.file.is_removed or each.folder in departed

    def likely_original_first(each: _Located) -> tuple[bool, bool, str]:
        is_in_its_days_folder = stamp_of("", each.file.drive_path) == stamp_of(each.folder, "")
        return not has_left_drive(each), not is_in_its_days_folder, each.folder

    for path, group in namesakes.items():
        if len(group) == 1 or not DATE_STAMP.search(path):
            continue
        by_bytes: dict[str, _Located] = {}
        by_folder_series: dict[str, _Located] = {}
        for each in sorted(group, key=likely_original_first):
            earlier = (
                by_bytes.setdefault(each.file.md5, each),
                by_folder_series.setdefault(series_of(each.folder), each),
            )
            other = next((it for it in earlier if it.folder != each.folder), None)
            if other and not has_left_drive(each):
                fix = (
                    "Nothing is wrong if both hold rows of their own. Renaming one in Drive then ends this. "
                    'If each such file replaces the last, set mode = "snapshot" in their [[dataset]] rule.'
                )
                yield _problem("duplicate", "resent", each, fix, detail=f"The other is {other}.")


def renamed_columns(catalog: Catalog) -> Iterator[Problem]:
    """A problem for each set of files that lack some of their dataset's usual columns, and have others.

    The usual columns are those of the largest set of files. Two columns are known to be different things if
    some file has both, or if a rule declares the type of the unusual one.
    """
    files: dict[str, dict[str, list[_Located]]] = defaultdict(lambda: defaultdict(list))
    for folder, entry, table in catalog.published():
        if table.evidence and table.rows and not entry.file.valid_from:
            files[table.dataset][table.evidence].append(_Located(folder, entry.file))
    for dataset, by_evidence in files.items():
        by_columns: dict[frozenset[str], list[_Located]] = defaultdict(list)
        declared: set[str] = set()
        for evidence, located in by_evidence.items():
            own = [column for column in catalog.evidence[evidence].columns if not column.is_added]
            by_columns[frozenset(column.name for column in own)] += located
            declared |= {column.name for column in own if column.is_declared}
        usual = max(by_columns, key=lambda columns: len(by_columns[columns]))
        unusual = set().union(*by_columns) - usual - declared
        never_beside = {
            name: usual.difference(*(columns for columns in by_columns if name in columns))
            for name in unusual
        }
        for columns, located in by_columns.items():
            if new := sorted(name for name in columns & unusual if never_beside[name]):
                old = sorted(set().union(*(never_beside[name] for name in new)))
                yield _renamed(dataset, located, old, new)


def _renamed(dataset: str, located: list[_Located], old: list[str], new: list[str]) -> Problem:
    more = len({*map(str, located)}) - 1
    detail = (
        f"It has {_listed(new)} where other files of {dataset} have {_listed(old)}, which is null in its "
        f"rows.{f' The same holds for {more:,} more file(s).' if more else ''}"
    )
    example = old[0] if len(old) == 1 else "USUAL_NAME"
    fix = (
        f'If it is one column, join the two with rename = {{ "{new[0]}" = "{example}" }} in the [[dataset]] '
        f"rule. If {new[0]} is a column of its own, declaring its type in `types` ends this."
    )
    first = min(located, key=str)
    return _problem("columns_differ", "renamed_column", first, fix, dataset=dataset, detail=detail)


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _problem(kind: Kind, code: str, about: _Located, fix: str, **more: Any) -> Problem:
    return Problem(
        kind=kind,
        code=code,
        folder=about.folder,
        path=about.file.drive_path,
        link=file_link(about.file.drive_id),
        uploader=about.file.uploader,
        for_uploader=FOR_UPLOADER[code],
        for_operator=fix,
        **more,
    )
