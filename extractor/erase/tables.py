"""Takes erased files out of the catalog, and so out of the views, `parsed/` and the reports."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from extractor.base.errors import ExtractorError, PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.erase.subject import Subject
from extractor.flow.run import Run, start_publisher
from extractor.publish.committed import Committed
from extractor.publish.expose import AuditScope
from extractor.publish.inventory import version_of
from extractor.publish.publisher import Publisher
from extractor.publish.survey import Survey
from extractor.store import layout
from extractor.store.catalog import Catalog, Changes, Event
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.names import dataset_name
from extractor.tables.schema import flattened
from extractor.unwrap.by_rule import paths_of
from extractor.unwrap.detect import named_step


def datasets_of(subject: Subject, catalog: Catalog, elsewhere: Collection[str] = ()) -> set[str]:
    """The datasets that may hold the files' rows, or may still show names from inside them.

    `elsewhere` are datasets that exist, whether or not the catalog knows of them.
    """
    places = {(trace.folder, trace.path) for trace in subject.traces}
    names = {(trace.folder, trace.names[-1]) for trace in subject.traces if trace.names}
    datasets = {name for erasure in subject.earlier for name in erasure.datasets}
    datasets |= {
        table.dataset
        for name, folder in catalog.folders.items()
        for entry in folder.entries
        if (name, entry.file.path) in places
        for table in (*entry.reading.tables, *entry.published)
    }
    datasets |= {table.dataset for _, entry in subject.entries_in(catalog) for table in entry.published}
    datasets |= {event.dataset for event in catalog.events if (event.folder, event.path) in names}
    # Events lapse and catalogs get lost, which leaves only the names that the rules give.
    rules = Rulebook.recorded_in(catalog).rules
    datasets |= {
        dataset_name(paths_of(path)[-1], rules.apply([folder], paths_of(path)).rule, None, ())
        for folder, path in names
    }
    # An empty dataset does not say who filled it. One named after a tab or a history starts with the file's
    # own, but a member of a zip can have given it any name.
    starts = tuple(f"{name}_" for name in datasets)
    has_members = any(named_step(layer) in ("zip", "tar") for _, path in names for layer in paths_of(path))
    empty = {*catalog.datasets, *elsewhere} - _in_use(catalog)
    histories = {name for name, dataset in catalog.datasets.items() if dataset.history_of in datasets}
    return datasets | histories | {name for name in empty if has_members or name.startswith(starts)}


def _in_use(catalog: Catalog) -> set[str]:
    """The datasets that have columns, or that some file is meant for."""
    entries = (entry for folder in catalog.folders.values() for entry in folder.entries)
    named = {table.dataset for entry in entries for table in (*entry.reading.tables, *entry.published)}
    return named | {name for name, dataset in catalog.datasets.items() if dataset.columns}


def publisher_for(cloud: Cloud, folders: Collection[str]) -> Publisher | None:
    """Make a publisher that reads files on this machine. None if these folders never had tables.

    It uses the recorded rules. The local extractor.toml counts only where there are none, so that erasing
    rolls out no edit.
    """
    cloud = replace(cloud, settings=cloud.settings.model_copy(update={"parse_topic": None}))
    committed = Committed.read(cloud)
    has_jobs = any(next(cloud.pipeline.list_versions(layout.work(name)), None) for name in folders)
    if not (takeover := committed.takeover):
        rulebook = Rulebook.recorded_in(committed.catalog)
        has_tables = has_jobs or not committed.catalog.folders.keys().isdisjoint(folders)
        return Publisher(cloud, rulebook, Survey(cloud), committed, {*folders}) if has_tables else None
    if cloud.settings.bigquery_dataset:  # Its tables would lose the rows of any folder that is left out.
        return start_publisher(cloud, Survey.read_all_markers, by_command=True)
    if has_jobs or not takeover.folders.isdisjoint(folders):
        return start_publisher(cloud, lambda survey: survey.read_markers(folders), by_command=True)
    return None


def publish_without(publisher: Publisher, subject: Subject) -> None:
    """Publish the folders' latest batches, and make sure that nothing of the files is left in the catalog."""
    Run(publisher).to_the_end(AuditScope(frozenset(subject.folders)))
    if unreadable := publisher.survey.errors.keys() & subject.folders:
        raise publisher.survey.errors[min(unreadable)]
    if remaining := subject.entries_in(publisher.catalog):
        folder, entry = remaining[0]
        raise ExtractorError(
            "not_published",
            f"The tables still hold {folder}/{entry.file.drive_path}. Run `drive-extractor repair` on that "
            "folder, and `drive-extractor process`. Then run this again.",
        )


def forget_names(publisher: Publisher, subject: Subject, datasets: Collection[str]) -> set[str]:
    """Take the names that came from inside the files out of the catalog, and destroy the views under them.

    A dataset can be named after a tab or a member, so each of these datasets that is left empty goes
    altogether. Returns those.
    """
    pipeline = publisher.cloud.pipeline
    while True:
        before = publisher.catalog
        forgotten = set(datasets) - _in_use(before)
        remaining = {name: each for name, each in before.datasets.items() if name not in forgotten}
        after = before.model_copy(
            update={"version": before.version + 1, "datasets": remaining, "changes": Changes()}
        )
        after.events = [
            each for each in before.events if not may_name_erased_content(each, after, subject, datasets)
        ]
        if (len(after.datasets), len(after.events)) == (len(before.datasets), len(before.events)):
            break
        with suppress(PreconditionError):
            after.commit(pipeline, before)
        publisher.committed = Committed.read(publisher.cloud)
        publisher.publish()

    def destroy_view(dataset: str) -> None:
        view = pipeline.stat(layout.view(dataset))
        if view and version_of(view) <= publisher.catalog.version:  # A later one is of a file that is new.
            pipeline.destroy(view)

    in_parallel(destroy_view, forgotten)
    return forgotten


def may_name_erased_content(
    event: Event, catalog: Catalog, subject: Subject, datasets: Collection[str]
) -> bool:
    """Whether an event may name a dataset or a column that has gone with the files.

    A file's column names are content too: in a file without a header, they are its first row.
    """
    if event.dataset not in datasets:
        return False
    if event.dataset not in catalog.datasets:
        return True
    if event.path:  # It is about rows. All but the note of a drop name other datasets too.
        return event.kind != "rows_dropped" and (event.folder, event.path) in subject.names
    return event.column not in dict(flattened(catalog.datasets[event.dataset].columns))
