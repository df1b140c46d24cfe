"""`process --dry-run`: reads what has to be read, stores nothing, and says what would change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.flow.local_reading import JOBS_AT_ONCE
from extractor.flow.process import find_marker
from extractor.flow.replies import FileFailure
from extractor.flow.run import rounds, start_publisher
from extractor.parse.worker import Worker
from extractor.preprocess.packs import pack
from extractor.publish.counting import Place
from extractor.publish.events import column_changes, types_of
from extractor.publish.publisher import Committed, Publisher
from extractor.publish.survey import Survey
from extractor.publish.verdicts import Verdicts
from extractor.store.catalog import Entry
from extractor.store.jobs import Task
from extractor.store.rulebook import Rulebook
from extractor.tables.schema import Schema

Reason = Literal["new", "changed", "options", "types"]


class FileToRead(Model):
    folder: str
    path: str
    why: Reason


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
    """What `process` would do to this folder, or to all."""
    find = (lambda survey: find_marker(survey, target)) if target else Survey.read_all_markers
    publisher = start_publisher(cloud, find, by_command=True)
    publisher.survey.is_dry_run = True
    before = {name: list(folder.entries) for name, folder in publisher.catalog.folders.items()}
    old = {(name, entry.file.id): entry for name, entries in before.items() for entry in entries}
    tasks, verdicts = _read_all(publisher)
    after = verdicts.entries if verdicts else before
    return Preview(
        files=[
            FileToRead(folder=name, path=task.file.drive_path, why=_why(task, old.get((name, file_id))))
            for (name, file_id), task in sorted(tasks.items())
        ],
        tables=_table_changes(publisher.committed, before, verdicts) if verdicts else [],
        failures=[
            FileFailure(path=f"{name}/{entry.file.drive_path}", **entry.error.model_dump())
            for name, entries in after.items()
            for entry in entries
            if entry.error and entry.needs_attention and old.get((name, entry.file.id)) is not entry
        ],
        unused_rules=_unused_rules(publisher.rulebook, after),
    )


def _read_all(publisher: Publisher) -> tuple[dict[Place, Task], Verdicts | None]:
    """Read until the plan is complete. Returns each file's first task, and what would be committed."""
    worker = Worker(publisher.cloud, publisher.rulebook, results=publisher.survey.results)
    tasks: dict[Place, Task] = {}
    for _ in rounds():
        if not (plan := publisher.plan()).tasks:
            break
        for name, of_folder in plan.tasks.items():
            for task in of_folder:
                tasks.setdefault((name, task.file.path if task.file.origin else task.file.id), task)
        jobs = pack(plan.tasks, plan.typings, publisher.catalog, publisher.rulebook, ())
        in_parallel(worker.preview, jobs, JOBS_AT_ONCE)
    return tasks, plan.verdicts


def _why(task: Task, earlier: Entry | None) -> Reason:
    if not earlier:
        return "new"
    if (earlier.file.md5, earlier.file.drive_path) != (task.file.md5, task.file.drive_path):
        return "changed"
    return "types" if task.wanted else "options"


def _table_changes(
    committed: Committed, before: Mapping[str, list[Entry]], verdicts: Verdicts
) -> list[TableChange]:
    """The datasets whose rows or columns would change. Without a catalog, the old objects are counted."""
    old, new, leftovers = _sources(before), _sources(verdicts.entries), committed.leftovers
    if leftovers:
        rows = leftovers.rows()
        columns = {name: leftovers.columns(name) for name in leftovers.datasets}
    else:
        rows = Counter({name: sources.total() for name, sources in old.items()})
        columns = {name: dataset.columns for name, dataset in committed.catalog.datasets.items()}
    changes = (
        TableChange(
            dataset=name,
            rows_before=rows[name],
            rows_after=new[name].total(),
            columns=_column_notes(columns.get(name, ()), verdicts.schemas.get(name, ())),
        )
        for name in sorted(columns.keys() | new.keys())
    )
    return [
        each
        for each in changes
        if each.columns
        or each.rows_before != each.rows_after
        or (not leftovers and old[each.dataset] != new[each.dataset])
    ]


def _column_notes(before: Schema, after: Schema) -> list[str]:
    return [note for _, note in column_changes(types_of(before), types_of(after))]


def _sources(entries: Mapping[str, list[Entry]]) -> dict[str, Counter[tuple[str, str]]]:
    """For each dataset, the rows that each reading gives it."""
    rows: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for folder, entry in ((name, each) for name in entries for each in entries[name]):
        for table in entry.published:
            rows[table.dataset][folder, (entry.last_good or entry.reading).key] += table.rows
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
