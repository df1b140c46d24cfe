"""What can be committed now, and what has to be read first.

A folder changes as a whole or not at all, and so does a set of rules. The catalog is therefore always the
true function of some batch of each folder, and a folder that waits holds up no other.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from extractor.publish.drafts import Draft
from extractor.publish.verdicts import Judge, Verdicts
from extractor.store.catalog import Catalog
from extractor.store.jobs import Task
from extractor.store.rulebook import Rulebook
from extractor.tables.evidence import Evidence
from extractor.tables.schema import Schema


@dataclass
class Plan:
    tasks: dict[str, list[Task]]
    """For each folder, the files to read."""
    evidence: dict[str, Evidence]
    typings: dict[str, Schema]
    """Those of the catalog and of every result, by ID."""
    taken: dict[str, Draft] = field(default_factory=dict)
    """The drafts that the commit takes."""
    verdicts: Verdicts | None = None
    """On all folders, once those drafts are taken. None if there is nothing to commit."""
    foreseen: Verdicts | None = None
    """The same, had every complete draft been taken."""


def make_plan(
    catalog: Catalog, drafts: Mapping[str, Draft], rulebook: Rulebook, together: Collection[str]
) -> Plan:
    """`drafts` are of the folders that may have changed. Nothing is taken without those in `together`."""
    unread = {name: [*map(Task, files)] for name, draft in drafts.items() if (files := draft.unread)}
    plan = Plan(unread, dict(catalog.evidence), dict(catalog.typings))
    for result in (result for draft in drafts.values() for result in draft.results.values()):
        plan.evidence |= result.evidence
        plan.typings |= result.typings
    taken = {name: draft for name, draft in drafts.items() if name not in unread}
    judge = Judge(rulebook, plan.evidence, plan.typings)
    while taken and all(name in taken for name in together):
        committed = {name: Draft.of(folder) for name, folder in catalog.folders.items() if name not in taken}
        verdicts = judge.judge(dict(sorted((committed | taken).items())))
        if plan.foreseen is None:
            plan.foreseen = verdicts
            plan.tasks = verdicts.second_readings | unread
        if not verdicts.waiting:
            plan.taken, plan.verdicts = taken, verdicts
            break
        free = {name: draft for name, draft in taken.items() if not _datasets(draft) & verdicts.waiting}
        taken = free if len(free) < len(taken) else {}
    return plan


def _datasets(draft: Draft) -> set[str]:
    """Those that the folder has given rows to, or will."""
    now = {table.dataset for each in draft.candidates for table in each.readings[0].tables}
    return now | draft.former_datasets
