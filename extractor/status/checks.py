"""Finds all that needs a person: the problems of each folder, and those of the deployment as a whole."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime

from extractor.base.models import Failure
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.config.expectations import Silence
from extractor.status.advice import FOR_UPLOADER
from extractor.status.expectations import missing_files
from extractor.status.folder_checks import STUCK_AFTER, FolderChecks
from extractor.status.logbook import Criteria, Logbook
from extractor.status.overview import Overview
from extractor.status.problems import Problem, ProblemKind
from extractor.status.states import FolderFacts, facts_of_folders
from extractor.status.table_objects import is_exposed
from extractor.status.watches import failing_watches
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.decisions import id_of_decision, list_decisions
from extractor.store.erasures import Erasure, read_erasures
from extractor.store.leases import is_live
from extractor.store.manifest import DamagedObjectError
from extractor.store.rulebook import Rulebook
from extractor.store.views import FILES_TABLE
from extractor.warehouse.progress import TableProgress, read_progress, worth_telling

CATALOG_WARNING_SHARE = 2 / 3
"""How full the catalog may get before that is a problem. The rest is the time that an operator has to act."""

_FROM_CATALOG = ("file_failed", "file_held", "question", "batch_incomplete", "no_reader")


@dataclass(frozen=True)
class Findings:
    """The result of one check: the problems, and the facts that they were found in."""

    overview: Overview
    folders: list[FolderFacts]
    problems: list[Problem]
    criteria: Criteria
    """The settings that the check went by."""
    rules_differ_since: datetime | None
    waiting_decisions: int
    """How many decisions the tables do not follow yet."""

    def can_tell(self, kind: ProblemKind, folder: str | None) -> bool:
        """Whether a problem that has not been found is known to be over.

        A catalog that has been lost says nothing of a folder's files until they have been read again, and
        one of format version 2 has no questions.
        """
        catalog = self.overview.catalog
        if kind == "question" and catalog.format_version == 2:
            return False
        is_unread = folder in self.overview.markers and folder not in catalog.folders
        return not (is_unread and kind in _FROM_CATALOG)


def has_own_criteria(cloud: Cloud) -> bool:
    """Whether a command has its own settings to go by. If not, it uses those that the last check recorded."""
    settings = cloud.settings
    return settings.has_rules_source or bool(settings.model_fields_set & Criteria.model_fields.keys())


def check(cloud: Cloud, logbook: Logbook, *, by_command: bool) -> Findings:
    """Find every problem but lost and stray objects, which `TableObjects` finds and a sweep mends."""
    progress = in_background(lambda: read_progress(cloud))
    exposed = in_background(lambda: cloud.pipeline.stat(layout.EXPOSED))
    committed = in_background(lambda: cloud.pipeline.stat(layout.CATALOG))
    erasures = in_background(lambda: read_erasures(cloud.archive, only_unfinished=True))
    watches = in_background(lambda: failing_watches(cloud.pipeline))
    decisions = in_background(lambda: list_decisions(cloud.archive))
    overview = Overview.read(cloud)
    folders = facts_of_folders(overview)
    criteria = logbook.criteria if by_command and not has_own_criteria(cloud) else Criteria.of(cloud.settings)
    differ_since = logbook.rules_differ_since
    if cloud.settings.has_rules_source or not by_command:
        differ_since = (differ_since or overview.time) if has_other_rules(overview) else None
    of_folders = in_parallel(lambda each: [*FolderChecks(overview, each, criteria).problems()], folders)
    followed = {decision.id for decision in overview.catalog.decisions}
    waiting_decisions = [each for each in decisions.result() if id_of_decision(each) not in followed]
    problems = [
        *(problem for found in of_folders for problem in found),
        *missing_files(overview, folders, criteria.expect),
        *_of_monitor(overview, criteria.monitor_silence),
        *_loose_files(overview),
        *_stuck_decisions(overview, waiting_decisions),
        *_unfinished_erasures(overview, erasures),
        *_filling_catalog(overview.catalog, criteria.catalog_capacity),
        *_unexposed_commit(overview, committed.result(), exposed.result()),
        *_of_bigquery(overview, progress.result()),
        *watches.result(),
    ]
    if differ_since and overview.time - differ_since > STUCK_AFTER:
        problems.append(other_rules(differ_since))
    problems += _undelivered(logbook)
    return Findings(overview, folders, problems, criteria, differ_since, len(waiting_decisions))


def _undelivered(logbook: Logbook) -> Iterator[Problem]:
    """Find a webhook or a mail server that did not take what it was last sent."""
    if failure := logbook.failure:
        fix = f"{failure.message} {len(logbook.unsent):,} notice(s) wait, and each run tries again."
        yield Problem(
            kind="notices_failing", code=failure.code, since=logbook.failing_since, for_operator=fix
        )
    if logbook.mail and (failure := logbook.mail.failure):
        fix = f"{failure.message} Each run tries again, and `drive-extractor doctor` tries it now."
        yield Problem(
            kind="mail_failing", code=failure.code, since=logbook.mail.failing_since, for_operator=fix
        )


def has_other_rules(overview: Overview) -> bool:
    """Whether the tables were made under other rules, or by another engine, than this process has."""
    catalog = overview.catalog
    ours = Rulebook(overview.cloud.settings.rules, catalog.reader_code)
    return bool(catalog.generation) and ours.fingerprint != catalog.fingerprint


def other_rules(since: datetime | None) -> Problem:
    """The problem that the rules at hand have not taken effect."""
    return Problem(
        kind="stuck",
        code="rules_not_applied",
        since=since,
        for_operator="The tables were made under other rules, or by another release. "
        "`drive-extractor process --dry-run` shows what would change, and `process` changes it.",
    )


def _of_monitor(overview: Overview, longest_silence: Silence) -> Iterator[Problem]:
    """Find a monitor whose last tick has failed, or one that runs on a schedule and has stopped."""
    memory, stop = overview.memory, overview.stops.get(layout.STOPPED_TICK)
    if stop and not (memory.ticked_at and memory.ticked_at > stop.time):
        detail = "The monitor's last pass failed, so new files may go unnoticed."
        yield Problem(
            kind="mirror_failed", code=stop.error.code, detail=detail, for_operator=stop.error.message
        )
    elif _has_stopped(overview, longest_silence):
        yield Problem(
            kind="monitor_silent",
            code="monitor_silent",
            since=memory.ticked_at,
            summary="The monitor has stopped, so new files go unnoticed.",
            for_operator="Check its schedule and its logs. `drive-extractor sync` takes what is new now. If "
            'such pauses are meant, raise MONITOR_SILENCE, or set it to "never".',
        )


def _has_stopped(overview: Overview, longest_silence: Silence) -> bool:
    memory = overview.memory
    if not (memory.is_scheduled and memory.ticked_at) or longest_silence == "never":
        return False
    return overview.time - memory.ticked_at > longest_silence


def _stuck_decisions(overview: Overview, waiting: list[StoredObject]) -> Iterator[Problem]:
    """Find a decision whose command was cut off, and that no later run has carried out."""
    since = min((each.created for each in waiting), default=overview.time)
    if overview.catalog.generation and overview.time - since > STUCK_AFTER:
        yield Problem(
            kind="stuck",
            code="decision_not_applied",
            since=since,
            summary="A decision has not reached the tables.",
            for_operator=f"{len(waiting):,} decision(s) wait. Run `drive-extractor process`.",
        )


def _loose_files(overview: Overview) -> Iterator[Problem]:
    """Find the files that lie directly in the parent folder, where nothing takes them."""
    memory, fix = overview.memory, "To take such files too, set LOOSE_FILES_FOLDER."
    if more := memory.loose_count - len(memory.loose_files):
        fix += f" There are {more:,} more."
    for file in memory.loose_files:
        yield Problem(
            kind="not_taken",
            code="loose_file",
            path=file.name,
            drive_id=file.drive_id,
            link=file.link,
            summary="It lies beside the folders, and is not taken.",
            for_uploader=FOR_UPLOADER["loose_file"],
            for_operator=fix,
        )


def _unfinished_erasures(overview: Overview, reading: Future[list[Erasure]]) -> Iterator[Problem]:
    """Find the erasures that failed or crashed. One that still holds its first lease is merely under way."""
    try:
        erasures = reading.result()
    except DamagedObjectError as error:  # One damaged record must not hide the other problems.
        yield Problem(kind="erasure_unfinished", code=error.code, for_operator=error.message)
        return
    for erasure in erasures:
        lease = overview.leases.get(erasure.folder)
        taken_at = lease.metadata.get("started_at") if lease and is_live(lease) else None
        if not (taken_at and datetime.fromisoformat(taken_at) <= erasure.started_at):
            yield Problem(
                kind="erasure_unfinished",
                code="erasure_unfinished",
                folder=erasure.folder,
                path=erasure.path,
                since=erasure.started_at,
                for_operator=f"Copies may be left. Run `{erasure.command}` again.",
            )


def _filling_catalog(catalog: Catalog, capacity: int) -> Iterator[Problem]:
    """Warn before the catalog outgrows the functions' memory, which would stop every table."""
    files = sum(len(folder.entries) for folder in catalog.folders.values())
    if files >= capacity * CATALOG_WARNING_SHARE:
        yield Problem(
            kind="catalog_filling",
            code="catalog_filling",
            detail=f"It lists {files:,} files and versions, and there is memory for about {capacity:,}.",
            for_operator="Give `preprocess` and `parse` more memory in Terraform's `sizes`, and raise "
            "CATALOG_CAPACITY in proportion.",
        )


def _unexposed_commit(
    overview: Overview, committed: StoredObject | None, exposed: StoredObject | None
) -> Iterator[Problem]:
    """Find a commit that has waited too long to reach `parsed/` and the views."""
    if committed and not is_exposed(committed, exposed) and overview.time - committed.created > STUCK_AFTER:
        fix = "The last commit has not reached parsed/ and the views. Run `drive-extractor process`."
        yield Problem(kind="stuck", code="commit_unfinished", since=committed.created, for_operator=fix)


def _of_bigquery(overview: Overview, progress: dict[str, TableProgress]) -> Iterator[Problem]:
    """Find the tables whose last update failed, or that have lacked a change for too long.

    Any table with a progress note counts, whatever the settings here: the deployment's may differ, and a
    table that exists keeps following its dataset even if BIGQUERY_TABLES leaves it out.
    """
    settings = overview.cloud.settings
    failures = worth_telling({name: noted.failure for name, noted in progress.items() if noted.failure})
    if failure := failures.get(FILES_TABLE):
        files = progress[FILES_TABLE]
        yield _behind(overview, FILES_TABLE, files.table, failure, files.changed_at)
    for name, dataset in overview.catalog.datasets.items():
        noted = progress.get(name)
        if noted:
            is_awaited, table = not noted.has(dataset.version), noted.table
        else:
            is_awaited = bool(settings.wants_table(name) and dataset.columns)
            table = settings.bigquery_table(name)
        if not is_awaited:
            continue
        if noted and noted.failure:
            yield _behind(overview, name, table, noted.failure, noted.changed_at)
        elif overview.time - dataset.changed_at > STUCK_AFTER:
            fix = "It lacks the last change. With BIGQUERY_DATASET set, run `drive-extractor process`."
            yield _behind(
                overview, name, table, Failure(code="table_behind", message=fix), dataset.changed_at
            )


def _behind(overview: Overview, name: str, table: str, failure: Failure, since: datetime) -> Problem:
    fix = failure.message
    if not overview.cloud.settings.bigquery_dataset:
        note = overview.cloud.pipeline.uri(layout.warehouse_progress(name))
        fix += f" If BigQuery is no longer used, delete {note}."
    return Problem(
        kind="bigquery_behind",
        code=failure.code,
        dataset=name,
        since=since,
        detail=f"The table is {table}.",
        for_operator=fix,
    )
