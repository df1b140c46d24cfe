"""Builds the next catalog from a plan: its folders, its datasets, and the record of what has changed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.config.rules import DatasetRule
from extractor.publish.events import column_events, drop_events
from extractor.publish.moves import note_moves
from extractor.publish.plan import CommitPlan
from extractor.publish.repack import repack
from extractor.publish.verdicts import Verdicts
from extractor.store.catalog import (
    HISTORY_SUFFIX,
    Catalog,
    CatalogEntry,
    Changes,
    Dataset,
    Folder,
    saved_pages,
)
from extractor.store.manifest import FORMAT_VERSION
from extractor.store.reports import DatasetProblem
from extractor.store.rulebook import Rulebook
from extractor.store.views import TableMode
from extractor.tables.datasets.pages import check_pages
from extractor.tables.schema import Schema, find_column

EVENT_LIFETIME = timedelta(days=30)
FOLDERS_AT_ONCE = 4


def next_catalog(pipeline: Bucket, before: Catalog, plan: CommitPlan, rulebook: Rulebook) -> Catalog:
    """The catalog to commit. Shared outputs that have lost a table are written anew on the way."""
    verdicts = plan.verdicts
    assert verdicts
    after = Catalog(
        version=before.version + 1,
        base_version=before.base_version,
        committed_at=_time_after(before.committed_at),
        decisions=plan.start.decisions,
        rules=rulebook.stored_rules,
        reader_code=rulebook.reader_code,
        fingerprint=rulebook.fingerprint,
    )
    names = [
        name
        for name, entries in verdicts.entries.items()
        if name in plan.taken or tuple(entries) != before.folders[name].entries
    ]
    built = in_parallel(
        lambda name: _next_folder(pipeline, name, before, plan, after.version), names, FOLDERS_AT_ONCE
    )
    changed = dict(zip(names, built, strict=True))
    after.folders = dict(sorted((before.folders | changed).items()))
    after.changes = Changes(
        results=[name for draft in plan.taken.values() for name in draft.results],
        decisions=[decision.id for decision in plan.start.new_decisions],
    )
    touched: set[str] = set()
    for name in names:
        touched |= _note_changes(name, before, after, plan)
    if before.format_version < FORMAT_VERSION:  # The archive has none of its verdicts yet.
        after.changes.verdicts = {name: _all_verdict_ids(it) for name, it in after.folders.items()}
    note_moves(before, after, plan)
    _update_datasets(before, after, verdicts, touched, rulebook)
    _keep_used_evidence_and_schemas(after, plan)
    _add_events(before, after, names)
    return after


def _time_after(last: datetime | None) -> datetime:
    """Return the present time, or a moment after the last commit if this machine's clock is behind."""
    now = datetime.now(UTC)
    return max(now, last + timedelta(microseconds=1)) if last else now


def _version_ids(entries: Iterable[CatalogEntry]) -> list[str]:
    """Return the IDs of the entries that get a verdict of their own, which versions in a history do not."""
    return sorted({entry.file.id for entry in entries if not entry.file.valid_from})


def _all_verdict_ids(folder: Folder) -> list[str]:
    """The IDs of a folder's versions, and of the earlier ones that its histories leave out."""
    in_history = (entry.file for entry in folder.entries if entry.file.valid_from)
    return [*_version_ids(folder.entries), *(it.id for it in in_history if it.stored_as in folder.withheld)]


def _next_folder(pipeline: Bucket, name: str, before: Catalog, plan: CommitPlan, version: int) -> Folder:
    """Build a folder's next state from its new entries.

    A folder whose draft is not taken keeps its batch, and only its verdicts have changed.
    """
    assert plan.verdicts
    folder = (
        replace(plan.taken[name].folder, revision=version) if name in plan.taken else before.folders[name]
    )
    widened = {file_id for its_folder, file_id in plan.verdicts.widened if its_folder == name}
    entries, withheld = plan.verdicts.entries[name], plan.verdicts.withheld[name]
    entries, outputs = repack(pipeline, name, entries, folder.outputs, widened, plan.file_schemas)
    used = {output: outputs[output] for entry in entries for output in entry.outputs}
    return replace(
        folder, entries=tuple(entries), outputs=used, withheld=withheld, problems=_problems(entries)
    )


def _problems(entries: list[CatalogEntry]) -> tuple[DatasetProblem, ...]:
    """The datasets whose saved API pages do not add up."""
    if any(entry.needs_attention for entry in entries):  # A page that failed is not a page that is missing.
        return ()
    return tuple(
        DatasetProblem(dataset=dataset, code=error.code, message=error.message)
        for dataset, error in check_pages(saved_pages(entries)).items()
    )


def _note_changes(name: str, before: Catalog, after: Catalog, plan: CommitPlan) -> set[str]:
    """Record a folder's changed reports and retired outputs. Returns the datasets that it changes."""
    earlier, folder, draft = before.folders.get(name), after.folders[name], plan.taken.get(name)
    old = {entry.file.id: entry for entry in earlier.entries} if earlier else {}
    new = {entry.file.id: entry for entry in folder.entries}
    results = draft.results if draft else {}
    read = {each.file_id for result in results.values() for each in result.files}
    changed = [
        entry
        for file_id in old.keys() | new.keys()
        if old.get(file_id) != new.get(file_id)
        for entry in (old.get(file_id), new.get(file_id))
        if entry
    ]
    reported = (*changed, *(new[file_id] for file_id in read & new.keys()))
    after.changes.reports[name] = sorted({entry.file.path for entry in reported if not entry.file.valid_from})
    if changed_ids := _version_ids(changed):
        after.changes.verdicts[name] = changed_ids
    if earlier:
        retired = earlier.outputs.keys() - folder.outputs.keys()
        after.changes.retired |= {output: earlier.outputs[output].generation for output in retired}
    # A version in a history stays valid while later ones at its path are held, so it changes with them.
    paths = {entry.file.path for entry in changed}
    changed += (entry for entry in folder.entries if entry.file.valid_from and entry.file.path in paths)
    # So does one whose rows a held file has brought from another folder.
    stale = {table.dataset for entry in changed if entry.file.precedes for table in entry.published}
    histories = {history for history, each in before.datasets.items() if each.history_of in stale}
    return histories | {table.dataset for entry in changed for table in entry.published}


def _update_datasets(
    before: Catalog, after: Catalog, verdicts: Verdicts, touched: set[str], rulebook: Rulebook
) -> None:
    """Give each dataset its schema and mode, and a new version if those or its rows have changed."""
    rules: dict[str, set[int]] = defaultdict(set)
    histories: set[str] = set()
    for _, entry, table in after.published():
        if entry.file.valid_from:
            histories.add(table.dataset)
        elif table.rule is not None:
            rules[table.dataset].add(table.rule)
    now = datetime.now(UTC)
    for name in sorted(before.datasets.keys() | touched):
        earlier, columns = before.datasets.get(name), verdicts.schemas.get(name, ())
        dataset = Dataset(
            version=earlier.version if earlier else 0,
            changed_at=earlier.changed_at if earlier else now,
            columns=columns,
            shape=_table_mode(rulebook.shaping_rule(rules[name]), columns),
            history_of=name.removesuffix(HISTORY_SUFFIX) if name in histories else None,
            has_view=bool(columns) or bool(earlier and earlier.has_view),
        )
        if name in touched or not earlier or dataset.model_dump() != earlier.model_dump():
            dataset = dataset.model_copy(update={"version": after.version, "changed_at": now})
            after.changes.datasets.append(name)
        after.datasets[name] = dataset


def _table_mode(rule: DatasetRule, columns: Schema) -> TableMode:
    """Return the rule's mode, key and order, with each column under the name that it has in the dataset."""

    def clean(name: str) -> str:
        column = find_column(columns, rule.rename.get(name, name))
        return column.name if column else name

    return TableMode(
        mode=rule.mode,
        primary_key=tuple(map(clean, rule.primary_key)),
        order_by=rule.order_by and clean(rule.order_by),
        delete_when={clean(name): value for name, value in rule.delete_when.items()},
    )


def _keep_used_evidence_and_schemas(after: Catalog, plan: CommitPlan) -> None:
    """Keep the evidence and file schemas that some table still names."""
    for entry in (entry for folder in after.folders.values() for entry in folder.entries):
        for table in entry.reading.tables:
            if table.evidence:
                after.evidence[table.evidence] = plan.evidence[table.evidence]
            if table.file_schema:
                after.file_schemas[table.file_schema] = plan.file_schemas[table.file_schema]


def _add_events(before: Catalog, after: Catalog, folders: list[str]) -> None:
    oldest = datetime.now(UTC) - EVENT_LIFETIME
    events = [event for event in before.events if event.time > oldest]
    events += (event for name in folders for event in drop_events(name, before, after))
    events += (event for name in after.changes.datasets for event in column_events(name, before, after))
    after.events = events
