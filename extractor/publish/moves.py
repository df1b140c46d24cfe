"""Remembers the admissions of a file that has left its folder, in case it turns up there or in another.

A file's rows go with its old folder's batch. It would then arrive as a new file, with nothing to be compared
with. So its admissions are *remembered*, in `Catalog.passed_on`, until it counts again:

- If it has moved to another child folder, the admitted rows come back with it.
- If it has been in no child folder, as in the trash, the *rows stay out*. Their number only tells whether the
  file has been cut short. The same goes for rows that another file has brought during a move.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from extractor.publish.plan import CommitPlan
from extractor.publish.predecessors import is_erased
from extractor.store.admissions import Admission, digest_of
from extractor.store.catalog import Catalog

LONGEST_ABSENCE = timedelta(days=30)
"""A file is forgotten after this, which is as long as Drive keeps it in the trash."""
MOST_REMOVED_FILES = 1_000
"""So that a feed which deletes its old files does not fill the catalog with them."""


@dataclass
class _Whereabouts:
    """What the next catalog has of one Drive ID."""

    counts_in: set[str] = field(default_factory=set)
    """A digest of each dataset in which it has rows, as where a rule keeps them."""
    judged_in: set[str] = field(default_factory=set)
    """The folders in which this commit has compared it with its admissions."""
    is_kept_out: bool = False
    """It is in a folder, where it is held or ignored."""


def note_moves(before: Catalog, after: Catalog, plan: CommitPlan) -> None:
    """Set `after.passed_on`, and have what differs from `before` added to the archive's verdicts."""
    left = [each for each in plan.start.admissions if each.is_remembered or _has_left(each, after)]
    for each in _within_limit(_still_needed(left, after, plan.taken.keys())):
        key = digest_of(each.owner, each.file.md5, *(table.dataset for table in each.listed_tables))
        after.passed_on.setdefault(each.folder, {})[f"\npassed on {key}"] = each  # No path has a line break.
    for name in before.passed_on.keys() | after.passed_on.keys():
        old, new = before.passed_on.get(name, {}), after.passed_on.get(name, {})
        if changed := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
            after.changes.verdicts.setdefault(name, []).extend(changed)


def _has_left(admission: Admission, catalog: Catalog) -> bool:
    folder = catalog.folders.get(admission.folder)
    return folder is not None and admission.owner in folder.departures


def _still_needed(left: Sequence[Admission], after: Catalog, taken: Collection[str]) -> Iterator[Admission]:
    """Yield the admissions to remember, each with only the tables whose rows have gone."""
    now = after.committed_at
    assert now
    whereabouts = _whereabouts({each.owner for each in left}, after, taken)
    for each in left:
        found = whereabouts[each.owner]
        tables = tuple(it for it in each.listed_tables if it.dataset not in found.counts_in)
        if not tables or _is_erased(each, after):
            continue
        has_turned_up = bool(found.judged_in - {each.folder}) or not _has_left(each, after)
        left_at = each.left_at or now
        if found.is_kept_out and (has_turned_up or each.rows_stay_out):
            # Its hold may rest on this, and must not end with time or with the limit.
            yield replace(each, tables=tables, left_at=None, rows_stay_out=True)
        elif not has_turned_up and now - left_at <= LONGEST_ABSENCE:
            stay_out = each.rows_stay_out or _is_in_no_folder(each, after)
            yield replace(each, tables=tables, left_at=left_at, needs_review=True, rows_stay_out=stay_out)


def _whereabouts(drive_ids: set[str], catalog: Catalog, taken: Collection[str]) -> dict[str, _Whereabouts]:
    found: dict[str, _Whereabouts] = defaultdict(_Whereabouts)
    for name, folder in catalog.folders.items() if drive_ids else ():
        files = [it for it in folder.entries if it.file.drive_id in drive_ids and it.file.is_current]
        predecessors = folder.predecessors() if files else {}
        for entry in (it for it in files if not (it.not_counted and it.not_counted.kind == "moved")):
            of_file = found[entry.file.drive_id]
            for version in (entry, *predecessors.get(entry.file.id, ())):
                of_file.counts_in.update(digest_of(table.dataset) for table in version.published)
            of_file.is_kept_out |= any(hold.state != "question" for hold in entry.holds)
            if name in taken:
                of_file.judged_in.add(name)
    return found


def _within_limit(admissions: Iterable[Admission]) -> list[Admission]:
    """Forget the files that were removed first, if there are too many. Held files are the last to go."""
    removed: list[Admission] = []
    others: list[Admission] = []
    for each in admissions:
        (removed if each.rows_stay_out and each.left_at else others).append(each)
    removed.sort(key=lambda each: (each.file.precedes is not None, each.left_at))
    return [*others, *removed[-MOST_REMOVED_FILES:]]


def _is_erased(admission: Admission, catalog: Catalog) -> bool:
    version = admission.file
    stored_in = catalog.folders.get(version.origin[0] if version.origin else admission.folder)
    return stored_in is not None and is_erased(version, stored_in.erased)


def _is_in_no_folder(admission: Admission, catalog: Catalog) -> bool:
    """Whether its own folder, or a later one, has seen its file leave all child folders."""
    own = catalog.folders[admission.folder].departures[admission.owner]
    departures = (folder.departures.get(admission.owner) for folder in catalog.folders.values())
    return own.is_final or any(it and it.is_final and it.last_held > own.last_held for it in departures)
