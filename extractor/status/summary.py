"""What `status` shows."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from extractor.base.models import Model
from extractor.base.threads import in_background
from extractor.cloud.clients import Cloud
from extractor.status.checks import check, has_own_criteria, other_rules
from extractor.status.focus import Focus
from extractor.status.logbook import Criteria, Logbook
from extractor.status.mail_record import History, may_be_mailed
from extractor.status.overview import Overview
from extractor.status.problems import Problem, by_key, grouped
from extractor.status.states import FolderFacts, FolderState
from extractor.status.table_objects import TableObjects
from extractor.store.catalog import Catalog, Event


class LeftBehindFiles(Model):
    """The files that a folder was made again without, and whose rows stay."""

    folder: str
    committed_at: datetime
    """When the folder had its last batch."""
    paths: list[str]
    rows: int


class Summary(Model):
    """All that `status` shows. It holds no cell value."""

    ok: bool
    time: datetime
    problems: list[Problem]
    """The most urgent first, and like ones together."""
    changes: list[Event]
    """The changes to the tables in the last 30 days."""
    departed: list[FolderState]
    left_behind: list[LeftBehindFiles]
    counts: dict[str, int]
    """How many folders are in each state."""
    on_their_way: list[str]
    """The folders that have changes which the tables do not show yet. That needs nobody until it is stuck."""
    waiting_decisions: int
    is_up_to_date: bool
    """Nothing is on its way to the tables. If `ok` is true too, they are whole as of `looked_at`."""
    ticked_at: datetime | None
    looked_at: datetime | None
    """When Drive was last looked at: by the monitor, or by a run that took something."""
    uses_recorded_settings: bool


def summarise(cloud: Cloud, name: str | None = None) -> Summary:
    """Run every check, and change nothing. `name` narrows the answer to a folder or a dataset."""
    objects = in_background(lambda: TableObjects.find(cloud))
    logbook = Logbook.read(cloud.pipeline)
    findings = check(cloud, logbook, by_command=True)
    overview, problems = findings.overview, findings.problems
    if logbook.mail:
        history = History(logbook.mail)
        for key, problem in by_key(filter(may_be_mailed, problems)).items():
            problem.mail = history.note_on(key, problem)
    if listed := objects.result():
        problems += listed.compare_with(overview.catalog)
    # Whoever has other rules at hand should hear so at once, and not only when a deployment is late.
    is_listed = any(each.key == other_rules(None).key for each in problems)
    if findings.rules_differ_since and cloud.settings.has_rules_source and not is_listed:
        problems.append(other_rules(None))
    folders, changes = findings.folders, overview.catalog.events
    if name is not None:
        focus = Focus(overview, name, problems)
        problems = [each for each in problems if focus.may_concern(each)]
        folders = [each for each in folders if focus.covers(each.shown.folder)]
        changes = [each for each in changes if each.folder in focus.folders or each.dataset == focus.dataset]
    on_their_way = [each.shown.folder for each in folders if _is_ahead_of_the_tables(overview, each)]
    looks = [overview.memory.ticked_at, *(each.marker.committed_at for each in folders if each.marker)]
    return Summary(
        ok=not problems,
        time=overview.time,
        problems=[problem for group in grouped(problems) for problem in group],
        changes=changes,
        departed=[each.shown for each in folders if each.shown.left_at],
        left_behind=[*_left_behind(overview.catalog)],
        counts=dict(Counter(each.shown.state for each in folders)),
        on_their_way=on_their_way,
        waiting_decisions=findings.waiting_decisions,
        is_up_to_date=not (on_their_way or findings.waiting_decisions),
        ticked_at=overview.memory.ticked_at,
        looked_at=max(filter(None, looks), default=None),
        uses_recorded_settings=not has_own_criteria(cloud) and findings.criteria != Criteria(),
    )


def _is_ahead_of_the_tables(overview: Overview, facts: FolderFacts) -> bool:
    shown = facts.shown
    has_new_batch = facts.marker and overview.catalog.generation and not overview.catalogued(shown.folder)
    return bool(has_new_batch or facts.is_on_its_way or shown.changes)


def _left_behind(catalog: Catalog) -> Iterator[LeftBehindFiles]:
    for name, folder in catalog.folders.items():
        if entries := [entry for entry in folder.files if entry.file.left_behind_at and entry.published]:
            yield LeftBehindFiles(
                folder=name,
                committed_at=folder.committed_at,
                paths=[entry.file.drive_path for entry in entries],
                rows=sum(table.rows for entry in entries for table in entry.published),
            )
