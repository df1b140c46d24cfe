"""`process --dry-run`: reads what has to be read, stores nothing, and says what would change."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import Field

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.config.rules import FileRule
from extractor.flow.changes import TableChange, Tables, table_changes
from extractor.flow.local_reading import JOBS_AT_ONCE
from extractor.flow.process import find_marker
from extractor.flow.replies import FileFailure
from extractor.flow.run import rounds, start_publisher
from extractor.parse.worker import Worker
from extractor.preprocess.packs import pack
from extractor.publish.publisher import Publisher
from extractor.publish.survey import Survey
from extractor.publish.verdicts import Verdicts
from extractor.store.catalog import CatalogEntry
from extractor.store.holds import Hold, failure_of
from extractor.store.jobs import Task
from extractor.store.rulebook import Rulebook

WhyRead = Literal["new", "changed", "options", "types"]


class FileToRead(Model):
    folder: str
    path: str
    why: WhyRead


class Preview(Model):
    files: list[FileToRead]
    tables: list[TableChange]
    failures: list[FileFailure]
    """The files that would begin to be held, as `<folder>/<path>`."""
    questions: list[FileFailure] = Field(default_factory=list)
    """The files that would go on counting, and about which `status` would begin to ask."""
    unused_rules: list[str]


def preview(cloud: Cloud, target: str | None) -> Preview:
    """What `process` would do to this folder, or to all."""
    find = (lambda survey: find_marker(survey, target)) if target else Survey.read_all_markers
    publisher = start_publisher(cloud, find, by_command=True)
    publisher.survey.is_dry_run = True
    before = {name: list(folder.entries) for name, folder in publisher.catalog.folders.items()}
    old = {(name, entry.file.id): entry for name, entries in before.items() for entry in entries}
    tasks, verdicts = read_without_storing(publisher)
    after = verdicts.entries if verdicts else before
    changed = [(name, it) for name in after for it in after[name] if old.get((name, it.file.id)) != it]
    return Preview(
        files=_files_to_read(tasks, old),
        tables=_table_changes(publisher, verdicts) if verdicts else [],
        failures=[_failure(name, entry, entry.held) for name, entry in changed if entry.needs_attention],
        questions=[_failure(name, entry, entry.questions) for name, entry in changed if entry.questions],
        unused_rules=_unused_rules(publisher.rulebook, after),
    )


def read_without_storing(publisher: Publisher) -> tuple[dict[tuple[str, str], Task], Verdicts | None]:
    """Read until the plan is complete.

    Returns the first task of each version, by its folder and its ID, and what would be committed.
    """
    worker = Worker(publisher.cloud, publisher.rulebook, results=publisher.survey.results)
    tasks: dict[tuple[str, str], Task] = {}
    for _ in rounds():
        if not (plan := publisher.plan()).tasks:
            break
        for name, of_folder in plan.tasks.items():
            for task in of_folder:
                tasks.setdefault((name, task.file.id), task)
        jobs = pack(plan.tasks, plan.file_schemas, publisher.catalog, publisher.rulebook, ())
        in_parallel(worker.preview, jobs, JOBS_AT_ONCE)
    return tasks, plan.verdicts


def _files_to_read(
    tasks: Mapping[tuple[str, str], Task], old: Mapping[tuple[str, str], CatalogEntry]
) -> list[FileToRead]:
    """List each file once. An earlier version gives the reason only if the current one is not read."""
    files: dict[tuple[str, str], FileToRead] = {}
    for (name, file_id), task in sorted(tasks.items()):  # An earlier version's ID starts with the current's.
        file = FileToRead(folder=name, path=task.file.drive_path, why=_why(task, old.get((name, file_id))))
        files.setdefault((name, task.file.path), file)
    return [*files.values()]


def _failure(folder: str, entry: CatalogEntry, holds: Sequence[Hold]) -> FileFailure:
    failure = failure_of(holds)
    assert failure
    return FileFailure(path=f"{folder}/{entry.file.drive_path}", **failure.model_dump())


def _why(task: Task, earlier: CatalogEntry | None) -> WhyRead:
    if not earlier:
        return "new"
    if (earlier.file.md5, earlier.file.drive_path) != (task.file.md5, task.file.drive_path):
        return "changed"
    return "types" if task.wanted else "options"


def _table_changes(publisher: Publisher, verdicts: Verdicts) -> list[TableChange]:
    """The datasets whose rows or columns would change. Without a catalog, the old objects are counted."""
    after = Tables.of(verdicts.entries, verdicts.schemas, publisher.rulebook)
    if not (takeover := publisher.committed.takeover):
        return table_changes(Tables.in_catalog(publisher.catalog), after)
    leftovers = takeover.leftovers
    columns = {name: leftovers.columns(name) for name in leftovers.datasets}
    rows = {name: Counter({("", ""): count}) for name, count in leftovers.rows().items()}
    return table_changes(Tables(columns, rows), after, by_count=True)


def _unused_rules(rulebook: Rulebook, entries: Mapping[str, Iterable[CatalogEntry]]) -> list[str]:
    """The rules that apply to no file, whether none matches or an earlier `[[dataset]]` takes them all."""
    applied = [
        rulebook.apply(folder, entry.file, part)
        for folder in entries
        for entry in entries[folder]
        for part in (None, *entry.reading.parts)
    ]
    used: dict[str, set[int | None]] = {
        "dataset": {each.dataset_index for each in applied}
        | {table.rule for folder in entries.values() for entry in folder for table in entry.reading.tables},
        "file": {index for each in applied for index in each.file_indexes},
    }
    return [
        f"[[{kind}]] #{index + 1}, {_matcher(rule)}"
        for kind, rules in (("dataset", rulebook.rules.dataset), ("file", rulebook.rules.file))
        for index, rule in enumerate(rules)
        if index not in used[kind]
    ]


def _matcher(rule: FileRule) -> str:
    if rule.folder == "*":
        return f'pattern = "{rule.pattern}"'
    return f'pattern = "{rule.pattern}", folder = "{rule.folder}"'
