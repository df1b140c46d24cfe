"""Chooses the versions that go into `<dataset>_history`: all that were ever admitted, whatever their types.

The archive also has the versions that were held. So each folder lists those, in `Folder.withheld`.
"""

from collections.abc import Iterable, Iterator, Mapping

from extractor.publish.assessments import Assessment
from extractor.publish.drafts import Draft
from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.decisions import DecisionsInForce
from extractor.store.admissions import digest_of
from extractor.store.catalog import HISTORY_SUFFIX
from extractor.store.holds import EVERY_DATASET, Withheld, is_withheld
from extractor.store.rulebook import Rulebook

WithheldByFolder = dict[str, dict[str, Withheld]]


def withheld_after(
    assessments: Iterable[Assessment], drafts: Mapping[str, Draft], decisions: DecisionsInForce
) -> WithheldByFolder:
    """Each folder's `Folder.withheld`, brought up to date with the verdicts on its present files."""
    withheld = {name: dict(draft.folder.withheld) for name, draft in drafts.items()}
    for assessed in (assessed for assessed in assessments if not assessed.not_counted):
        of_folder, batch = withheld[assessed.folder], drafts[assessed.folder].folder
        key = assessed.file.stored_as
        datasets = _never_admitted_to(assessed, decisions)
        if assessed.file.is_removed and key in of_folder:
            datasets = tuple(sorted({*datasets, *_still_kept_out_of(assessed, of_folder[key])}))
        if datasets:
            since = of_folder[key].since if key in of_folder else batch.held_at or batch.committed_at
            of_folder[key] = Withheld(since, datasets)
        elif not assessed.holds:
            of_folder.pop(key, None)
    return withheld


def _never_admitted_to(assessed: Assessment, decisions: DecisionsInForce) -> tuple[str, ...]:
    """Return a digest of each dataset that this version is held out of and has never counted in."""
    if assessed.holds:
        taken_out = decisions.rows_ignored(assessed.file)
        has_counted = assessed.admissions or (taken_out and taken_out.md5 == assessed.file.md5)
        return () if has_counted else (EVERY_DATASET,)
    admitted = {table.dataset for admission in assessed.admissions for table in admission.listed_tables}
    admitted -= {digest_of(name) for name, each in assessed.contributions.items() if each.is_back_from_move}
    held = (digest_of(name) for name, each in assessed.contributions.items() if not each.counts)
    return tuple(sorted(each for each in held if each not in admitted))


def _still_kept_out_of(removed: Assessment, earlier: Withheld) -> set[str]:
    """Return the datasets that a removed file was held out of, and has not been admitted to since.

    It is judged again only for the datasets that keep the rows of removed files. For others its verdict
    stands.
    """
    admitted = {digest_of(name) for name, each in removed.contributions.items() if each.counts}
    if admitted:
        admitted.add(EVERY_DATASET)
    return set(earlier.datasets) - admitted


def history_assessments(
    drafts: Mapping[str, Draft], withheld: WithheldByFolder, rulebook: Rulebook
) -> Iterator[Assessment]:
    """Yield an assessment of each archived version, whose contributions are what its histories get of it."""
    for folder, draft in drafts.items():
        for candidate in (each for each in draft.candidates if each.file.valid_from):
            assessed, file = Assessment(folder, candidate, candidate.readings[0]), candidate.file
            tables = () if assessed.reading.error else assessed.reading.tables
            failed = {table.dataset for table in tables if table.error}
            for position, table in enumerate(tables):
                name = table.dataset
                is_wanted = table.file_schema and rulebook.dataset_rule(table.rule).history
                is_held = is_withheld(withheld[folder], file, name.removesuffix(HISTORY_SUFFIX))
                if is_wanted and not is_held and name not in failed:
                    if name not in assessed.contributions:
                        assessed.contributions[name] = Contribution(
                            folder, file, name, {}, counts=True, is_frozen=candidate.is_frozen
                        )
                    assessed.contributions[name].tables[position] = table
            yield assessed
