"""The state that a publisher starts from, as it reads it from the buckets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from extractor.base.threads import in_background
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.publish.admissions import AdmissionReader
from extractor.publish.inventory import version_of
from extractor.publish.starting_point import StartingPoint
from extractor.publish.takeover import Takeover
from extractor.store import layout
from extractor.store.admissions import Admission
from extractor.store.catalog import Catalog
from extractor.store.decisions import Decision, list_decisions, read_decisions
from extractor.store.rulebook import Rulebook


@dataclass(frozen=True)
class Committed:
    """The catalog, how far it has been exposed, and the decisions that it does not follow yet."""

    catalog: Catalog
    exposed: StoredObject | None
    """The object that records the version of the last commit that was fully exposed."""
    decisions: Sequence[Decision] = ()
    takeover: Takeover | None = None
    """Only while there is no catalog."""
    lease: StoredObject | None = None
    """The commit lease, if there was one."""

    @classmethod
    def read(cls, cloud: Cloud, on_catalog: Callable[[Catalog], object] = lambda _: None) -> "Committed":
        """Read the state. `on_catalog` is called as soon as the catalog has come, before the rest."""
        exposed = in_background(lambda: cloud.pipeline.stat(layout.EXPOSED))
        lease = in_background(lambda: cloud.pipeline.stat(layout.COMMIT_LEASE))
        listed = in_background(lambda: list_decisions(cloud.archive))
        on_catalog(catalog := Catalog.read(cloud.pipeline))
        takeover = None if catalog.generation else Takeover.find(cloud)
        if takeover:
            takeover.prepare(catalog)
        followed = {decision.id for decision in catalog.decisions}
        decisions = read_decisions(cloud.archive, listed.result(), followed)
        return cls(catalog, exposed.result(), decisions, takeover, lease.result())

    def starting_point(self, rulebook: Rulebook) -> StartingPoint:
        """What the next commit starts from."""
        catalog = self.catalog
        if replay := self.takeover and self.takeover.replay:
            admissions: Iterable[Admission] = replay.admissions.values()
            followed, fingerprint = replay.decisions, replay.last.fingerprint
        else:
            admissions = AdmissionReader(catalog).all()
            followed, fingerprint = {decision.id for decision in catalog.decisions}, catalog.fingerprint
        decisions = [*catalog.decisions, *self.decisions]
        return StartingPoint.of(
            admissions, decisions, followed, rules_changed=fingerprint != rulebook.fingerprint
        )

    def unfinished_decisions(self) -> list[Decision]:
        """Return the decisions whose effect readers cannot see yet, as it is not committed or not exposed."""
        unexposed = () if self.is_exposed else self.catalog.changes.decisions
        return [*(each for each in self.catalog.decisions if each.id in unexposed), *self.decisions]

    def folders_with_new_decisions(self) -> set[str]:
        drive_ids = {decision.file.drive_id for decision in self.decisions}
        if not drive_ids:
            return set()
        return {
            name
            for name, folder in self.catalog.folders.items()
            if any(entry.file.drive_id in drive_ids for entry in folder.entries)
        }

    @property
    def is_exposed(self) -> bool:
        if not self.catalog.generation:  # Nothing has been committed.
            return True
        return self.exposed is not None and version_of(self.exposed) >= self.catalog.version
