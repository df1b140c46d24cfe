"""Commits whatever can be committed, and says what has to be read before the rest can."""

from collections import Counter
from dataclasses import dataclass, field, replace

from extractor.base.errors import PreconditionError, TransientError
from extractor.base.logs import log
from extractor.cloud.clients import Cloud
from extractor.publish.commit import next_catalog
from extractor.publish.commit_lease import CommitLease
from extractor.publish.committed import Committed
from extractor.publish.drafts import Drafter, Redo
from extractor.publish.expose import NO_AUDIT, AuditScope, Exposer
from extractor.publish.plan import CommitPlan, make_plan
from extractor.publish.results import ReportDetails
from extractor.publish.survey import Survey
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.outputs import LostOutputError
from extractor.store.reports import Report
from extractor.store.rulebook import Rulebook

MAX_ATTEMPTS = 50


@dataclass
class Publisher:
    """Plans, commits and exposes, and starts again whenever another process has committed first."""

    cloud: Cloud
    rulebook: Rulebook
    survey: Survey
    committed: Committed
    scope: set[str]
    """The folders to look at. It grows by those that a change of rules or of types concerns."""
    redo: Redo = field(default_factory=Redo)
    commits: list[Catalog] = field(default_factory=list)
    """The commits that this publisher has made. Each is kept without its folders."""
    restored: Counter[str] = field(default_factory=Counter)
    """For each folder, how many objects an audit has put back into `parsed/`."""
    reports: dict[str, Report] = field(default_factory=dict)
    """The first few reports that it has written, by object name, for a command to show."""
    _to_audit: AuditScope = NO_AUDIT
    """What is still to be compared with the bucket."""

    @property
    def catalog(self) -> Catalog:
        return self.committed.catalog

    def publish(self, audit: AuditScope = NO_AUDIT) -> CommitPlan:
        """Run the `audit`, then commit and expose all that is complete. Returns what is left to read."""
        self._to_audit = audit
        lease = CommitLease(self.cloud)
        try:
            for _ in range(MAX_ATTEMPTS):
                if lease.wait_if_taken(self.committed.lease):
                    self.committed = Committed.read(self.cloud)
                try:
                    if plan := self._attempt(for_others_too=lease.is_held):
                        return plan
                except LostOutputError as error:
                    self.redo.lost.add(error.name)
                except PreconditionError:
                    lease.take_or_wait()
                    self._start_again()
        finally:
            lease.release()
        raise TransientError("busy", "Other runs keep committing first. If this repeats, run it again later.")

    def _attempt(self, *, for_others_too: bool) -> CommitPlan | None:
        """Try once to commit and expose. Returns None if outputs or reports have turned out to be lost.

        `for_others_too` also commits the folders that other runs have finished reading.
        """
        self._expose_last_commit()
        self._audit()
        if for_others_too:
            self.scope |= self._ready_folders()
        plan = self.plan()
        if plan.verdicts is None:
            self.redo.retried = {}
            return plan
        self._commit(plan)
        self._expose_last_commit()
        return None if self.redo.lost else plan

    def _ready_folders(self) -> set[str]:
        """The other folders whose files have all been read, and only wait to be committed."""
        catalog = self.catalog
        names = (each.name for each in self.cloud.pipeline.list(layout.WORK, need_md5=False))
        folders = set()
        for name in (name for name in names if name.endswith(layout.RESULT_SUFFIX)):
            folder = layout.folder_of(name)
            if name.startswith(layout.work(folder, catalog.revision_of(folder))):
                folders.add(folder)
        drafter = Drafter(
            catalog, self.rulebook, self.committed.starting_point(self.rulebook).admissions, Redo()
        )
        drafts = self.survey.drafts(drafter, folders - self.scope, ())
        return {name for name, draft in drafts.items() if not draft.unread}

    def plan(self) -> CommitPlan:
        """What could be committed, and what must be read. It changes nothing that a reader sees."""
        takeover, catalog = self.committed.takeover, self.catalog
        together = decided = self.committed.folders_with_new_decisions()
        if takeover:
            together = takeover.folders
        elif catalog.fingerprint != self.rulebook.fingerprint:
            together = set(catalog.folders)
        self.scope |= together | self.redo.folders_with_losses
        start = self.committed.starting_point(self.rulebook)
        drafter = Drafter(catalog, self.rulebook, start.admissions, self.redo)
        while True:
            if takeover:
                drafts, start = takeover.drafts(self.survey, drafter, self.scope, start)
            else:
                drafts = self.survey.drafts(drafter, self.scope, decided)
            plan = make_plan(catalog, drafts, self.rulebook, start, together & drafts.keys())
            if plan.tasks.keys() <= self.scope:
                return plan
            self.scope |= plan.tasks.keys()  # Their second readings may be there already.

    def _commit(self, plan: CommitPlan) -> None:
        """Store the next catalog, and log its events. Raises if another commit has come first."""
        after = next_catalog(self.cloud.pipeline, self.catalog, plan, self.rulebook)
        if takeover := self.committed.takeover:
            takeover.add_cleanup_to(after)
        after.commit(self.cloud.pipeline, self.catalog)
        events = [event for event in after.events if event.version == after.version]
        for event in events:
            fields = event.model_dump(include={"dataset", "folder", "path", "rows"}) | {"code": event.kind}
            log.warning("%s", event.message, extra={"fields": fields})
        self.commits.append(Catalog(version=after.version, events=events, changes=after.changes))
        self.committed = Committed(after, self.committed.exposed)
        self.redo = Redo()

    def _expose_last_commit(self) -> None:
        if not self.committed.is_exposed:
            exposer = self._exposer()
            self.committed = replace(self.committed, exposed=exposer.finish_commit(self.committed.exposed))
            self.redo.lost |= exposer.lost

    def _audit(self) -> None:
        exposer = self._exposer()
        exposer.audit(self._to_audit)
        self.redo.lost |= exposer.lost
        self.restored.update(exposer.copied)
        self._to_audit = NO_AUDIT

    def _start_again(self) -> None:
        """Read the catalog again, after another run has committed first.

        This run may have written to the bucket after that commit, so what it was exposing is audited next.
        """
        if audited := self._to_audit.folders:  # These may give no rows to those datasets any more.
            datasets = {table.dataset for name, _, table in self.catalog.published() if name in audited}
            self._to_audit = self._to_audit.adding(datasets=datasets)
        if not self.committed.is_exposed:
            changes = self.catalog.changes
            self._to_audit = self._to_audit.adding(folders=changes.reports, datasets=changes.datasets)
        self.committed, self.redo.lost = Committed.read(self.cloud), set()

    def _exposer(self) -> Exposer:
        details = ReportDetails(self.cloud.pipeline, self.catalog.changes.results, self.survey.results)
        return Exposer(self.cloud, self.catalog, details, self.reports)
