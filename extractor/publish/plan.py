"""Decides which folders can be committed now, and which files have to be read first.

A folder is committed as a whole or not at all, and so is a change of rules. The catalog therefore always
matches one complete batch of each folder, and a folder that waits holds up no other.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from extractor.publish.assessments import Assessor
from extractor.publish.drafts import Draft
from extractor.publish.gate.voting import Voting
from extractor.publish.starting_point import StartingPoint
from extractor.publish.verdicts import Verdicts, judge
from extractor.store.catalog import Catalog
from extractor.store.jobs import Task
from extractor.store.rulebook import Rulebook
from extractor.tables.evidence import Evidence
from extractor.tables.schema import Schema


@dataclass
class CommitPlan:
    """What is to be read, and what can be committed meanwhile."""

    tasks: dict[str, list[Task]]
    """For each folder, the files to read."""
    evidence: dict[str, Evidence]
    file_schemas: dict[str, Schema]
    """The evidence and the file schemas of the catalog and of every result, by ID."""
    start: StartingPoint
    taken: dict[str, Draft] = field(default_factory=dict)
    """The drafts that the commit takes."""
    verdicts: Verdicts | None = None
    """The verdicts on all folders, with those drafts taken. None if there is nothing to commit."""


def make_plan(
    catalog: Catalog,
    drafts: Mapping[str, Draft],
    rulebook: Rulebook,
    start: StartingPoint,
    together: Collection[str],
) -> CommitPlan:
    """Plan a commit of as many drafts as need no further reading.

    `drafts` are of the folders that may have changed. If judging them asks for second readings, the drafts
    that depend on those are left out, and the rest are judged again. Nothing is committed unless every folder
    in `together` can be.
    """
    unread = {name: tasks for name, draft in drafts.items() if (tasks := draft.unread)}
    plan = CommitPlan(dict(unread), dict(catalog.evidence), dict(catalog.file_schemas), start)
    for result in (result for draft in drafts.values() for result in draft.results.values()):
        plan.evidence |= result.evidence
        plan.file_schemas |= result.file_schemas
    taken = {name: draft for name, draft in drafts.items() if name not in unread}
    is_first_pass = True
    while taken and all(name in taken for name in together):
        others = {name: Draft.unchanged(each) for name, each in catalog.folders.items() if name not in taken}
        voting = Voting(rulebook, plan.evidence, plan.file_schemas)
        verdicts = judge(Assessor(dict(sorted((others | taken).items())), rulebook, voting, start))
        if not verdicts.second_readings:
            plan.taken, plan.verdicts = taken, verdicts
            break
        if is_first_pass:  # Later passes leave folders out, so their types are not the final ones.
            plan.tasks = verdicts.second_readings | unread
            is_first_pass = False
        unaffected = {
            name: draft
            for name, draft in taken.items()
            if name not in verdicts.second_readings and draft.datasets.isdisjoint(verdicts.waiting)
        }
        taken = unaffected if len(unaffected) < len(taken) else {}
    return plan
