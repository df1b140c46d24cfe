"""Remembers what counted for a file that has left one child folder, until the next one lists it.

The old folder's batch may be committed first, and takes the file's rows out. Without its admissions the file
would then come to the new folder as a new one, with nothing to be compared with and no stale rows to keep.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from extractor.publish.plan import CommitPlan
from extractor.publish.predecessors import is_erased
from extractor.store.admissions import Admission, digest_of
from extractor.store.catalog import Catalog

LONGEST_MOVE = timedelta(days=30)
"""A file is forgotten after this. It may have been deleted on the way, or lie where nothing is mirrored."""


def note_moves(before: Catalog, after: Catalog, plan: CommitPlan) -> None:
    """Set `after.passed_on`, and have what differs from `before` added to the archive's verdicts."""
    moved = [each for each in plan.start.admissions if _has_been_passed_on(each, after)]
    for each in _on_their_way(moved, after, plan.taken.keys()):
        key = digest_of(each.owner, each.file.md5, *(table.dataset for table in each.listed_tables))
        after.passed_on.setdefault(each.folder, {})[f"\npassed on {key}"] = each  # No path has a line break.
    for name in before.passed_on.keys() | after.passed_on.keys():
        old, new = before.passed_on.get(name, {}), after.passed_on.get(name, {})
        if changed := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
            after.changes.verdicts.setdefault(name, []).extend(changed)


def _has_been_passed_on(admission: Admission, catalog: Catalog) -> bool:
    """Whether its file has left the folder for another child folder."""
    folder = catalog.folders.get(admission.folder)
    departure = folder.departures.get(admission.owner) if folder else None
    return departure is not None and not departure.is_final


def _on_their_way(moved: Sequence[Admission], after: Catalog, taken: Collection[str]) -> Iterator[Admission]:
    """Yield the admissions that are still needed, each with only the tables whose rows have gone.

    `taken` are the folders whose files this commit has compared with their admissions.
    """
    if not moved:
        return
    now = after.committed_at
    assert now
    judged_in: dict[str, set[str]] = defaultdict(set)
    for name in taken:
        for entry in after.folders[name].files:
            if not (entry.not_counted and entry.not_counted.kind == "moved"):
                judged_in[entry.file.drive_id].add(name)
    counting = _datasets_with_rows_of({each.owner for each in moved}, after)
    for each in moved:
        left_at = each.left_at or now
        has_arrived = bool(judged_in[each.owner] - {each.folder})
        if has_arrived or now - left_at > LONGEST_MOVE or _has_gone_for_good(each, after):
            continue
        if tables := tuple(it for it in each.listed_tables if it.dataset not in counting[each.owner]):
            yield replace(each, tables=tables, left_at=left_at, needs_review=True)


def _datasets_with_rows_of(drive_ids: Collection[str], catalog: Catalog) -> dict[str, set[str]]:
    """For each file, a digest of each dataset in which it still counts, as where a rule keeps its rows."""
    found: dict[str, set[str]] = defaultdict(set)
    for folder in catalog.folders.values():
        owners = {it.file.id: it.file.drive_id for it in folder.files if it.file.drive_id in drive_ids}
        for entry in folder.entries if owners else ():
            if owner := owners.get(entry.file.precedes or entry.file.id):
                found[owner].update(digest_of(table.dataset) for table in entry.published)
    return found


def _has_gone_for_good(admission: Admission, catalog: Catalog) -> bool:
    """Whether the version has been erased, or a later folder has seen its file leave all child folders."""
    version = admission.file
    stored_in = catalog.folders.get(version.origin[0] if version.origin else admission.folder)
    if stored_in and is_erased(version, stored_in.erased):
        return True
    last_held = catalog.folders[admission.folder].departures[admission.owner].last_held
    departures = (folder.departures.get(admission.owner) for folder in catalog.folders.values())
    return any(each and each.is_final and each.last_held > last_held for each in departures)
