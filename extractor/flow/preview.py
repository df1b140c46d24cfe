"""`process --dry-run`: reads what has to be read, stores nothing, and says what would change."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.flow.local_reading import JOBS_AT_ONCE
from extractor.flow.process import find_marker
from extractor.flow.replies import FileFailure
from extractor.flow.run import start_publisher
from extractor.parse.worker import Worker
from extractor.preprocess.packs import pack
from extractor.publish.events import column_changes, types_of
from extractor.publish.survey import Survey
from extractor.publish.upgrade import Leftovers
from extractor.store.catalog import Catalog, Entry
from extractor.store.rulebook import Rulebook
from extractor.tables.schema import Schema


class FileToRead(Model):
    folder: str
    path: str
    why: Literal["new", "changed", "options", "types"]


class TableChange(Model):
    dataset: str
    rows_before: int
    rows_after: int
    columns: list[str] = Field(default_factory=list)


class Preview(Model):
    files: list[FileToRead]
    tables: list[TableChange]
    failures: list[FileFailure]
    """The files that would begin to fail, as `<folder>/<path>`."""
    unused_rules: list[str]


def preview(cloud: Cloud, target: str | None) -> Preview:
    find = (lambda survey: find_marker(survey, target)) if target else Survey.read_all_markers
    publisher = start_publisher(cloud, find, by_command=True)
    catalog, rulebook, survey = publisher.catalog, publisher.rulebook, publisher.survey
    survey.is_dry_run = True
    plan = publisher.plan()
    first_readings = plan.tasks
    if first_readings:
        worker = Worker(cloud, rulebook, results=survey.results)
        in_parallel(worker.preview, pack(first_readings, plan.typings, catalog, rulebook, ()), JOBS_AT_ONCE)
        plan = publisher.plan()
    before = {name: list(folder.entries) for name, folder in catalog.folders.items()}
    after = plan.foreseen.entries if plan.foreseen else before
    old = {(name, entry.file.id): entry for name, entries in before.items() for entry in entries}
    files: dict[tuple[str, str], FileToRead] = {}
    for tasks in (first_readings, plan.tasks):
        for name, task in ((folder, each) for folder in tasks for each in tasks[folder]):
            earlier = old.get((name, task.file.id))
            is_same = earlier and (earlier.file.md5, earlier.file.drive_path) == (
                task.file.md5,
                task.file.drive_path,
            )
            why = (
                "new" if not earlier else "changed" if not is_same else "types" if task.wanted else "options"
            )
            files.setdefault(
                (name, task.file.id), FileToRead(folder=name, path=task.file.drive_path, why=why)
            )
    failures = [
        FileFailure(path=f"{name}/{entry.file.drive_path}", **entry.error.model_dump())
        for name, entries in after.items()
        for entry in entries
        if entry.error and entry.needs_attention and old.get((name, entry.file.id)) is not entry
    ]
    if not plan.foreseen:
        tables = []
    elif leftovers := publisher.committed.leftovers:
        tables = _takeover_changes(leftovers, after, plan.foreseen.schemas)
    else:
        tables = _table_changes(catalog, before, after, plan.foreseen.schemas)
    return Preview(
        files=[files[key] for key in sorted(files)],
        tables=tables,
        failures=failures,
        unused_rules=_unused_rules(rulebook, after),
    )


def _table_changes(
    catalog: Catalog,
    before: Mapping[str, list[Entry]],
    after: Mapping[str, list[Entry]],
    schemas: Mapping[str, Schema],
) -> list[TableChange]:
    old, new = _sources(before), _sources(after)
    changes = []
    for name in sorted(old.keys() | new.keys()):
        columns = catalog.datasets[name].columns if name in catalog.datasets else ()
        notes = _column_notes(columns, schemas.get(name, ()))
        rows = old.get(name, Counter()), new.get(name, Counter())
        if notes or rows[0] != rows[1]:
            changes.append(
                TableChange(
                    dataset=name, rows_before=rows[0].total(), rows_after=rows[1].total(), columns=notes
                )
            )
    return changes


def _takeover_changes(
    leftovers: Leftovers, after: Mapping[str, list[Entry]], schemas: Mapping[str, Schema]
) -> list[TableChange]:
    """What the first commit would do to the tables of a bucket that has no catalog to describe them."""
    old, new = leftovers.rows(), _sources(after)
    changes = (
        TableChange(
            dataset=name,
            rows_before=old[name],
            rows_after=new.get(name, Counter()).total(),
            columns=_column_notes(leftovers.columns(name), schemas.get(name, ())),
        )
        for name in sorted(leftovers.datasets | new.keys())
    )
    return [each for each in changes if each.columns or each.rows_before != each.rows_after]


def _column_notes(before: Schema, after: Schema) -> list[str]:
    return [note for _, note in column_changes(types_of(before), types_of(after))]


def _sources(entries: Mapping[str, list[Entry]]) -> dict[str, Counter[tuple[str, str]]]:
    """For each dataset, the rows that each reading gives it."""
    rows: dict[str, Counter[tuple[str, str]]] = {}
    for folder, entry in ((name, each) for name in entries for each in entries[name]):
        for table in entry.published:
            rows.setdefault(table.dataset, Counter())[folder, (entry.last_good or entry.reading).key] += (
                table.rows
            )
    return rows


def _unused_rules(rulebook: Rulebook, entries: Mapping[str, Iterable[Entry]]) -> list[str]:
    """The rules that apply to no file, whether none matches or an earlier `[[dataset]]` takes them all."""
    applied = [
        rulebook.apply(folder, entry.file, part)
        for folder in entries
        for entry in entries[folder]
        for part in (None, *entry.reading.parts)
    ]
    used: dict[str, set[int | None]] = {
        "dataset": {each.dataset_index for each in applied},
        "file": {index for each in applied for index in each.file_indexes},
    }
    return [
        f'[[{kind}]] #{index + 1}, pattern = "{rule.pattern}"'
        + f', folder = "{rule.folder}"' * (rule.folder != "*")
        for kind, rules in (("dataset", rulebook.rules.dataset), ("file", rulebook.rules.file))
        for index, rule in enumerate(rules)
        if index not in used[kind]
    ]
