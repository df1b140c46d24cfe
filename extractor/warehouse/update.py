"""Takes one table to its dataset's view, in turns. A turn loads what is new, and then runs one script.

There is no lease. A script's job ID comes from the turn's number, so only one runs at a time, and it checks
the ledger, so only one takes effect. A run that loses, or finds that another has died, just plans again.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from extractor.base.errors import (
    ConflictError,
    DeadlineError,
    ExtractorError,
    PreconditionError,
    ServiceError,
    TransientError,
)
from extractor.base.logs import log
from extractor.base.threads import in_parallel
from extractor.cloud.bigquery import JobState
from extractor.cloud.bigquery_jobs import JobError
from extractor.store.catalog import Catalog
from extractor.store.views import View
from extractor.warehouse.columns import has_column_policies
from extractor.warehouse.destination import Destination, not_ours
from extractor.warehouse.files import FilesView, view_of
from extractor.warehouse.ledger import Ledger, create_ledger, read_ledger, upgrade_ledger
from extractor.warehouse.plan import Refused, TurnPlan
from extractor.warehouse.progress import (
    FILE_NOT_LOADED,
    TABLE_FORMAT,
    FilesRefusedError,
    TableProgress,
    digest_of_refusals,
    file_key,
)
from extractor.warehouse.script import OVERTAKEN, Script, script_for_columns, script_for_rows
from extractor.warehouse.staging import Staging

TRIES_A_TURN = 4
MAX_ROUNDS = 25
MAX_REFUSED_SOURCES = 20
"""If more sources than this fail to load, the fault is hardly theirs, and the table stays as it is."""
LONGEST_FILE_LIST = 500
"""How many characters an error may spend on naming files, since it is kept in an object's metadata."""


def update_table(destination: Destination, dataset: str, catalog: Catalog | None) -> TableProgress | None:
    """Bring a dataset's table up to its view. Returns how far it has come, or None if it needs none."""
    return _Update(destination, dataset, catalog).run()


class _Update:
    def __init__(self, destination: Destination, dataset: str, catalog: Catalog | None) -> None:
        self._destination, self._names = destination, destination.names(dataset)
        self._cloud, self._bigquery = destination.cloud, destination.bigquery
        self._catalog = catalog
        self._ledger: Ledger | None = None
        self._view: View | None = None
        self._refused = Refused()
        self._failed_loads: dict[str, str] = {}
        """The job that refused each source."""

    def run(self) -> TableProgress | None:
        try:
            return self._take_turns()
        except (DeadlineError, TransientError):
            raise  # What is staged so far stays, for the next run to go on from.
        except ExtractorError:
            with suppress(ExtractorError):
                self._clear(this_turn_too=True)
            raise

    def _take_turns(self) -> TableProgress | None:
        """Plan and take turns until nothing is left to change. One that may yet succeed is tried again."""
        failures: dict[int | None, int] = {}
        for _ in range(MAX_ROUNDS):
            try:
                plan = self._plan()
                if plan is None:
                    return self._withdraw()
                if plan.new_columns or plan.widened or plan.dropped:
                    self._change_columns(plan)
                elif plan.has_rows_to_change:
                    self._change_rows(plan)
                else:
                    return self._finish(plan)
            except (JobError, PreconditionError) as error:
                turn = self._ledger.turn if self._ledger else None
                failures[turn] = failures.get(turn, 0) + 1
                if failures[turn] == TRIES_A_TURN or not self._may_yet_succeed(error):
                    raise
                log.debug("Planning again: %s", error)
                self._view = None
                if isinstance(error, JobError) and error.is_transient:
                    self._cloud.deadline.sleep(
                        self._bigquery.api.retry_seconds / 2 ** (TRIES_A_TURN - failures[turn])
                    )

        raise TransientError("table_busy", f"{self._names.table} keeps changing. Try again later.")

    def _may_yet_succeed(self, error: JobError | PreconditionError) -> bool:
        """Whether a failure was BigQuery's own, or came from another run's work on the same table."""
        if not isinstance(error, JobError) or error.is_transient:
            return True
        if error.refusal.reason in ("notFound", "duplicate") or OVERTAKEN in error.refusal.message:
            return True
        now = read_ledger(self._destination, self._names)
        return not (now and self._ledger and now.turn == self._ledger.turn)

    def _plan(self) -> TurnPlan | None:
        """Plan the next turn. None if the dataset is not to have a table.

        The ledger is read first, so that it refuses the script if anything read later is out of date.
        """
        names = self._names
        ledger = self._ledger = read_ledger(self._destination, names)
        table = self._bigquery.table(names.table)
        is_ours = table and names.owns(table)
        if not (is_ours or self._cloud.settings.wants_table(names.dataset)):
            return None
        if self._view is None or ledger is None or ledger.version != self._view.version:
            if ledger and self._catalog and self._catalog.version < ledger.version:
                self._catalog = None  # Another run has brought a later one.
            self._view = view_of(self._cloud, names.dataset, self._catalog)
        if self._view is None or not (is_ours or self._view.columns):
            return None
        if table and not is_ours:
            raise not_ours(table)
        if ledger is None:
            create_ledger(self._destination, names)
            return self._plan()
        if ledger.lacks_columns:
            upgrade_ledger(self._destination, names)
        all_rows = self._bigquery.table(names.all_rows(ledger.all_rows_turn)) if ledger.is_merged else None
        return TurnPlan(self._view, ledger, table, all_rows, self._refused)

    def _change_columns(self, plan: TurnPlan) -> None:
        """Take a turn that alters the table. If BigQuery refuses, the next plan finds another way."""
        self._set_clustering(plan)
        try:
            self._run_script(plan, script_for_columns(self._names, plan))
        except JobError as error:
            if not error.is_invalid or self._may_yet_succeed(error):
                raise
            if plan.new_columns or plan.widened:
                log.warning("%s cannot be altered, so it is made anew. %s", self._names.table, error)
                self._refused = replace(self._refused, altering=True)
            else:
                log.info("%s keeps its empty columns. %s", self._names.table, error)
                self._refused = replace(self._refused, dropping=True)

    def _change_rows(self, plan: TurnPlan) -> None:
        """Take a turn that loads the new rows into staging tables, and runs the script that applies them."""
        self._refuse_to_open(plan)
        if plan.is_emptied_by_refusals:
            raise self._not_loaded(min(self._failed_loads.values()))
        if plan.lacks_fields and not self._set_fields(plan):
            self._refused = replace(self._refused, altering=True)
            return
        self._set_clustering(plan)
        staging = Staging(self._destination, self._names, plan)
        loads: list[Callable[[], str | None]] = [staging.load_changes, lambda: self._load_rows(staging, plan)]
        changes, rows = in_parallel(lambda load: load(), loads)
        if self._refused == plan.refused:
            self._run_script(plan, script_for_rows(self._names, plan, changes, rows))
            log.info("%s: %d source(s) loaded.", self._names.table, len(plan.added))
            self._refused = replace(self._refused, altering=False)

    def _load_rows(self, staging: Staging, plan: TurnPlan) -> str | None:
        """Load the new rows. If BigQuery refuses some sources, they are noted for the next plan."""
        try:
            return staging.load_rows(plan.added)
        except JobError as error:
            if not error.is_invalid:
                raise
            found = dict(islice(staging.find_refused(sorted(plan.added), error), MAX_REFUSED_SOURCES + 1))
            self._failed_loads |= found
            if not found or len(self._failed_loads) > MAX_REFUSED_SOURCES:
                raise self._not_loaded(error.job_id) from None
            self._refused = replace(self._refused, sources=frozenset(self._failed_loads))
            return None

    def _run_script(self, plan: TurnPlan, script: Script) -> None:
        jobs = self._destination.jobs

        def start(job_id: str) -> JobState:
            if plan.must_build and plan.table:  # Again, since the loads may have taken minutes.
                self._refuse_to_open(replace(plan, table=self._bigquery.table(plan.table.name)))
            return self._bigquery.start_script(job_id, jobs.location, script.sql, script.parameters)

        jobs.run(self._names.job(plan.ledger.turn, "script"), start, lambda: True)

    def _finish(self, plan: TurnPlan) -> TableProgress:
        """Describe the columns and tidy up. Raises if the table lacks the rows of a refused file."""
        if plan.table and plan.fields != plan.table.fields and not has_column_policies(plan.table.fields):
            self._set_fields(plan)
        self._set_clustering(plan)
        if refused := [source for source in plan.view.sources if source.id in self._failed_loads]:
            files = ", ".join(sorted({f"{source.folder}/{source.path}" for source in refused}))
            error = FilesRefusedError(
                FILE_NOT_LOADED,
                f"BigQuery refuses the rows of {files[:LONGEST_FILE_LIST]}. The table has those of all other "
                "files, and keeps those of an earlier version where it can. The job "
                f"{self._failed_loads[refused[0].id]} in BigQuery's history says why. Correct the file, or "
                "declare the column a string with `types` in its [[dataset]] rule.",
            )
            error.files = sorted({file_key(plan.view.dataset, it.folder, it.path, it.tab) for it in refused})
            raise error
        self._clear()
        return self._progress(plan.view)

    def _not_loaded(self, job_id: str) -> ServiceError:
        """The error for a failed load that no few files explain. BigQuery's own may quote a cell."""
        return ServiceError(
            "bigquery_job_failed",
            f"BigQuery refuses the new rows of {self._names.dataset}. Its job {job_id} says why.",
        )

    def _progress(self, view: View, *, needs_table: bool = True) -> TableProgress:
        return TableProgress(
            table=self._names.table,
            version=view.version,
            needs_table=needs_table,
            table_format=TABLE_FORMAT,
            refusals_shown=digest_of_refusals(view.refused) if isinstance(view, FilesView) else None,
        )

    def _set_fields(self, plan: TurnPlan) -> bool:
        """Add records' fields and descriptions, which SQL cannot. False if BigQuery refuses.

        The call must repeat every policy tag of the table, for which this account may lack the permission.
        """
        table = plan.table
        assert table
        return self._try_patch(lambda: self._bigquery.set_fields(table, plan.fields))

    def _set_clustering(self, plan: TurnPlan) -> None:
        """Cluster the table as the plan says. A refusal makes updates dearer, and stops none."""
        if plan.table and not plan.must_build and plan.table.clustering != plan.clustering:
            self._try_patch(lambda: self._bigquery.set_clustering(self._names.table, plan.clustering))

    def _try_patch(self, patch: Callable[[], None]) -> bool:
        try:
            patch()
        except (TransientError, PreconditionError):
            raise
        except ServiceError as error:
            log.warning("%s cannot be changed in place. %s", self._names.table, error)
            return False
        return True

    def _refuse_to_open(self, plan: TurnPlan) -> None:
        """Raise if the plan would replace a table that has access policies.

        Replacing it drops them, which would show everyone what they hide.
        """
        table = plan.table
        if not (table and plan.must_build):
            return
        if has_column_policies(table.fields) or self._bigquery.has_row_policies(table.name):
            raise ConflictError(
                "table_protected",
                f"A column of {table.name} has changed in a way that needs a new table, and that would lose "
                "its row access policies or policy tags. Undo the change, or fix the column's type with "
                "`types`. Or close the dataset to readers, drop the table, run `drive-extractor process`, "
                "and set the policies again.",
            )

    def _clear(self, *, this_turn_too: bool = False) -> None:
        if ledger := self._ledger:
            in_use = self._names.all_rows(ledger.all_rows_turn) if ledger.is_merged else None
            before_turn = ledger.turn + 1 if this_turn_too else ledger.turn
            self._destination.clear(self._names, before_turn, but=in_use)

    def _withdraw(self) -> TableProgress | None:
        """Remove what was kept for a table that someone has dropped, and that is not to be made again."""
        if self._ledger and not self._bigquery.table(self._names.table):
            self._destination.clear(self._names, self._ledger.turn + 1)
            self._bigquery.delete_table(self._names.ledger)
        if self._view and self._cloud.settings.wants_table(self._names.dataset):
            return self._progress(self._view, needs_table=False)
        return None
