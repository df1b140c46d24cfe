"""Commits whatever can be committed, and says what has to be read before the rest can."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from extractor.base.errors import PreconditionError, TransientError
from extractor.base.logs import log
from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.publish.commit import next_catalog
from extractor.publish.drafts import Draft, Redo
from extractor.publish.expose import Exposer
from extractor.publish.inventory import version_of
from extractor.publish.plan import Plan, make_plan
from extractor.publish.results import ReportDetails
from extractor.publish.survey import Survey
from extractor.publish.upgrade import Leftovers
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.commits import stand_in_marker
from extractor.store.outputs import LostOutputError
from extractor.store.reports import Report
from extractor.store.rulebook import Rulebook

MAX_ATTEMPTS = 50


@dataclass(frozen=True)
class Committed:
    """The catalog, and how far it has been exposed."""

    catalog: Catalog
    exposed: StoredObject | None
    leftovers: Leftovers | None
    """Only while there is no catalog."""

    @classmethod
    def read(cls, cloud: Cloud, on_catalog: Callable[[Catalog], object] = lambda _: None) -> "Committed":
        """`on_catalog` is shown the catalog as soon as that has come."""
        exposed = in_background(lambda: cloud.pipeline.stat(layout.EXPOSED))
        on_catalog(catalog := Catalog.read(cloud.pipeline))
        if catalog.generation:
            return cls(catalog, exposed.result(), None)
        leftovers = Leftovers.find(cloud.pipeline)
        catalog.version = catalog.base_version = leftovers.version
        return cls(catalog, exposed.result(), leftovers)

    @property
    def is_exposed(self) -> bool:
        return not self.catalog.generation or bool(
            self.exposed and version_of(self.exposed) >= self.catalog.version
        )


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
    """Some of those that it has written, by object name."""
    _to_audit: set[str] | None = field(default_factory=set)
    _datasets_to_audit: set[str] = field(default_factory=set)
    """What is still to be compared with the bucket: folders, or None for all, and further datasets."""

    @property
    def catalog(self) -> Catalog:
        return self.committed.catalog

    def publish(self, audit: Collection[str] | None = ()) -> Plan:
        """Commit and expose all that is complete. `audit` names folders to check first; None is all."""
        self._to_audit = None if audit is None else set(audit)
        for _ in range(MAX_ATTEMPTS):
            try:
                self._expose_last_commit()
                self._audit()
                plan = self.plan()
                if plan.verdicts is None:
                    self.redo.retried = {}
                    return plan
                self._commit(plan)
                self._expose_last_commit()
                if not self.redo.lost:
                    return plan
            except LostOutputError as error:
                self.redo.lost.add(error.name)
            except PreconditionError:
                self._start_again()
        raise TransientError("busy", "Other runs keep committing first. If this repeats, run it again later.")

    def plan(self) -> Plan:
        """What could be committed, and what must be read. It changes nothing that a reader sees."""
        leftovers, catalog = self.committed.leftovers, self.catalog
        changes_rules = catalog.fingerprint != self.rulebook.fingerprint
        together = leftovers.folders if leftovers else set(catalog.folders) if changes_rules else set()
        self.scope |= together | self.redo.folders_with_losses
        while True:
            drafts = self._takeover_drafts(leftovers) if leftovers else self._drafts()
            plan = make_plan(catalog, drafts, self.rulebook, together & drafts.keys())
            if plan.tasks.keys() <= self.scope:
                return plan
            self.scope |= plan.tasks.keys()  # Their second readings may be there already.

    def _drafts(self) -> dict[str, Draft]:
        return self.survey.drafts(self.catalog, self.scope, self.rulebook, self.redo)

    def _takeover_drafts(self, leftovers: Leftovers) -> dict[str, Draft]:
        """The drafts for the first commit, which clears away the tables of any folder that it lacks."""
        survey, folders = self.survey, leftovers.folders
        survey.read_markers(self.scope)
        unmarked = [name for name in folders if not survey.markers.get(name)]
        stand_ins = in_parallel(lambda name: stand_in_marker(self.cloud.archive, name), unmarked)
        survey.markers |= zip(unmarked, stand_ins, strict=True)
        drafts = self._drafts()
        for name in sorted(folders & survey.errors.keys()):
            raise survey.errors[name]
        return {
            name: leftovers.with_old_rows(name, draft, self.catalog.typings, is_dry_run=survey.is_dry_run)
            for name, draft in drafts.items()
        }

    def _commit(self, plan: Plan) -> None:
        """Store the next catalog, and log its events. Raises if another commit has come first."""
        after = next_catalog(self.cloud.pipeline, self.catalog, plan, self.rulebook)
        if leftovers := self.committed.leftovers:
            leftovers.hand_over_to(after)
        after.commit(self.cloud.pipeline, self.catalog)
        events = [event for event in after.events if event.version == after.version]
        for event in events:
            fields = event.model_dump(include={"dataset", "folder", "path", "rows"}) | {"code": event.kind}
            log.warning("%s", event.message, extra={"fields": fields})
        self.commits.append(Catalog(version=after.version, events=events, changes=after.changes))
        self.committed = Committed(after, self.committed.exposed, None)
        self.redo = Redo()

    def _expose_last_commit(self) -> None:
        if not self.committed.is_exposed:
            exposer = self._exposer()
            self.committed = Committed(self.catalog, exposer.finish_commit(self.committed.exposed), None)
            self.redo.lost |= exposer.lost

    def _audit(self) -> None:
        exposer = self._exposer()
        exposer.audit(self._to_audit, self._datasets_to_audit)
        self.redo.lost |= exposer.lost
        self.restored.update(exposer.copied)
        self._to_audit, self._datasets_to_audit = set(), set()

    def _start_again(self) -> None:
        """Go on from another run's commit.

        This one may have written to the bucket after that, so what it was exposing is audited next.
        """
        if audited := self._to_audit:  # These folders may give no rows to those datasets any more.
            published = self.catalog.published()
            self._datasets_to_audit.update(table.dataset for name, _, table in published if name in audited)
        if not self.committed.is_exposed and self._to_audit is not None:
            self._to_audit.update(self.catalog.changes.reports)
            self._datasets_to_audit.update(self.catalog.changes.datasets)
        self.committed, self.redo.lost = Committed.read(self.cloud), set()

    def _exposer(self) -> Exposer:
        details = ReportDetails(self.cloud.pipeline, self.catalog.changes.results, self.survey.results)
        return Exposer(self.cloud.pipeline, self.catalog, details, self.reports)
