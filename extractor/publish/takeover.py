"""The first commit in a pipeline bucket that has no catalog: a new one, one that was lost, or an old one.

The verdicts in the archive say which versions counted. Where there are none, because an earlier release
made the tables, the files that it had published are taken as admitted. The commit waits for every folder
that had tables, so that no file is judged against a part of its dataset.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from extractor.base.threads import in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.publish.admissions import Admissions
from extractor.publish.drafts import Draft, Drafter
from extractor.publish.starting_point import StartingPoint
from extractor.publish.survey import Survey
from extractor.publish.upgrade import Leftovers
from extractor.store.catalog import Catalog
from extractor.store.commits import stand_in_marker
from extractor.store.verdict_log import ReplayedVerdicts


@dataclass(frozen=True)
class Takeover:
    """What is known of the earlier tables, from the objects that they left and the archive's verdicts."""

    leftovers: Leftovers
    replay: ReplayedVerdicts | None
    """None if the archive has no verdicts."""

    @classmethod
    def find(cls, cloud: Cloud) -> Self:
        replaying = in_background(lambda: ReplayedVerdicts.read(cloud.archive))
        leftovers, replay = Leftovers.find(cloud.pipeline), replaying.result()
        return cls(leftovers, replay if replay.last.time else None)

    @property
    def folders(self) -> set[str]:
        """The folders that had tables. The first commit waits for all of them."""
        return self.leftovers.folders | (self.replay.withheld.keys() if self.replay else set())

    def were_made_under_rules(self) -> bool:
        """Whether there were rules. Only a catalog records what they were."""
        return self.replay.last.has_rules if self.replay else self.leftovers.were_made_under_rules()

    def prepare(self, empty: Catalog) -> None:
        """Set an empty catalog's version and time to those that the lost one had reached."""
        last = self.replay.last if self.replay else None
        empty.version = empty.base_version = max(self.leftovers.version, last.version if last else 0)
        empty.committed_at = last.time if last else None

    def drafts(
        self, survey: Survey, drafter: Drafter, scope: Collection[str], start: StartingPoint
    ) -> tuple[dict[str, Draft], StartingPoint]:
        """The drafts for the first commit, and a starting point with what an earlier release published."""
        folders = self.folders
        survey.read_markers(scope)
        unmarked = [name for name in folders if not survey.markers.get(name)]
        stand_ins = in_parallel(lambda name: stand_in_marker(survey.cloud.archive, name), unmarked)
        survey.markers |= zip(unmarked, stand_ins, strict=True)
        drafts = survey.drafts(drafter, scope, ())
        if unreadable := folders & survey.errors.keys():
            raise survey.errors[min(unreadable)]
        file_schemas = drafter.catalog.file_schemas
        drafts = {
            name: self.leftovers.with_old_rows(name, draft, file_schemas, is_dry_run=survey.is_dry_run)
            for name, draft in drafts.items()
        }
        if replay := self.replay:
            for name, draft in drafts.items():
                folder = replace(draft.folder, withheld=replay.withheld.get(name, {}))
                drafts[name] = replace(draft, folder=folder)
            return drafts, start
        published = (each for name, draft in drafts.items() for each in self.leftovers.published(name, draft))
        return drafts, replace(start, admissions=Admissions(published))

    def add_cleanup_to(self, first: Catalog) -> None:
        """Add to the first commit's changes all that has gone since: datasets, reports and admissions."""
        self.leftovers.add_cleanup_to(first)
        if not self.replay:
            return
        recorded = {name: set(file_ids) for name, file_ids in first.changes.verdicts.items()}
        for name, file_id in self.replay.admissions:
            if name in first.folders and file_id not in recorded.get(name, ()):
                first.changes.verdicts.setdefault(name, []).append(file_id)
