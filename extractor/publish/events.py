"""What a commit has done that a person may want to know of: rows dropped, and columns that changed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from extractor.store.catalog import Catalog, CatalogEntry, Event, Folder
from extractor.tables.schema import Schema, flattened


def drop_events(folder: str, before: Catalog, after: Catalog) -> Iterator[Event]:
    """An event for each file of the folder that had rows in a dataset, and has none there now."""
    if folder not in before.folders:
        return
    old, new = before.folders[folder], after.folders[folder]
    had, has = _rows_by_file(old), _rows_by_file(new)
    now = {entry.file.path: entry for entry in new.files}
    kept = {entry.file.drive_id: entry for entry in new.files if entry.file.is_removed}
    for entry in old.files:
        successor = kept.get(entry.file.drive_id) or now.get(entry.file.path)
        rows, path = had[entry.file.id], entry.file.drive_path
        if entry.needs_attention and successor and successor.is_withdrawn:
            yield _left_while_held(after.version, folder, successor)
        rows_now = has[successor.file.id] if successor else Counter()
        gained = sorted(rows_now.keys() - rows.keys())
        had_rows_in = {dataset for dataset, count in rows.items() if count}
        for dataset in sorted(had_rows_in - rows_now.keys()):
            if gained:
                message = f"The rows of {folder}/{path} have gone from {dataset} to {', '.join(gained)}."
                yield _event(
                    after.version, dataset, kind="rows_moved", message=message, folder=folder, path=path
                )
            else:
                yield drop_event(after.version, folder, path, dataset, rows[dataset], _why(successor))


def _left_while_held(version: int, folder: str, entry: CatalogEntry) -> Event:
    """The event for a file that was removed while held, and whose rows a rule would otherwise have kept."""
    path, hold = entry.file.drive_path, entry.held[0]
    message = f"{folder}/{path} has left the folder while it was held ({hold.code}), so it does not count."
    return _event(
        version, hold.dataset or "", kind="left_while_held", message=message, folder=folder, path=path
    )


def _rows_by_file(folder: Folder) -> dict[str, Counter[str]]:
    """By the ID of each present file: how many rows it or its predecessors have in each dataset."""
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in (entry for entry in folder.entries if not entry.file.valid_from):
        for table in entry.published:
            rows[entry.file.precedes or entry.file.id][table.dataset] += table.rows
    return rows


def drop_event(version: int, folder: str, path: str, dataset: str, rows: int, why: str) -> Event:
    message = f"{dataset} has lost the {rows:,} row(s) of {folder}/{path}. {why}"
    return _event(version, dataset, kind="rows_dropped", message=message, folder=folder, path=path, rows=rows)


REMOVED = "The file has left the folder."


def _why(successor: CatalogEntry | None) -> str:
    """Say why a file's rows have left a dataset, given the file's new entry, if it has one."""
    if successor is None or (successor.file.is_removed and not successor.not_counted):
        return REMOVED
    if successor.not_counted:
        return successor.not_counted.reason
    if successor.held:
        return "The file is held."
    if successor.status == "ignored":
        return "A person has taken them out."
    return "The file no longer gives rows to that dataset."


def column_events(dataset: str, before: Catalog, after: Catalog) -> Iterator[Event]:
    """An event for each column that the dataset has gained, lost or retyped. A new dataset gets none."""
    old = types_of(before.datasets[dataset].columns) if dataset in before.datasets else {}
    new = types_of(after.datasets[dataset].columns)
    if not old:
        return
    for column, kind, message in _changes(old, new):
        yield _event(after.version, dataset, kind=kind, message=f"{dataset} {message}", column=column)


def column_changes(old: dict[str, str], new: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The kind and the wording of each change. A table that has been emptied is not said to lose columns."""
    return ((kind, message) for _, kind, message in _changes(old, new))


def _changes(old: dict[str, str], new: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    if not new:
        return
    for name in old | new:
        if name not in old:
            yield name, "column_added", f"has gained the column {name} ({new[name]})."
        elif name not in new:
            yield name, "column_dropped", f"has lost the column {name}."
        elif old[name] != new[name]:
            yield name, "column_retyped", f"has its column {name} changed from {old[name]} to {new[name]}."


def types_of(columns: Schema) -> dict[str, str]:
    """The type of each column, nested ones too, by dotted name."""
    return {
        path: f"a list of {column.type}" if column.mode == "REPEATED" else column.type
        for path, column in flattened(columns)
    }


def _event(version: int, dataset: str, **fields: Any) -> Event:
    return Event(version=version, time=datetime.now(UTC), dataset=dataset, **fields)
