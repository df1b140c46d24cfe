"""Looks up which versions count now, and for which file each of them counts.

An `Admission` is the record of such a version. `AdmissionReader` derives them from the catalog. Where that
has been lost, they come from the verdicts in the archive. Among them are the *remembered* ones of files that
have left their folder, which `moves` explains.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from extractor.store.admissions import Admission, AdmittedTable, Formats, digest_of
from extractor.store.catalog import Catalog, CatalogEntry, Folder
from extractor.store.decisions import Decision
from extractor.store.files import MirroredFile
from extractor.store.readings import ParsedTable
from extractor.tables.datasets.series import original_of
from extractor.tables.evidence import leaves
from extractor.tables.schema import flattened


class Admissions:
    """Looks admissions up by the file that they belong to."""

    def __init__(self, admissions: Iterable[Admission]) -> None:
        self._all = list(admissions)
        self._by_id: dict[str, list[Admission]] = defaultdict(list)
        self._by_folder: dict[str, list[Admission]] = defaultdict(list)
        self._by_name: dict[str, dict[str, list[Admission]]] = {}
        self._remembered: dict[str, list[Admission]] = defaultdict(list)
        for each in self._all:
            if each.is_remembered:  # Only its own file can take it up again.
                self._remembered[each.owner].append(each)
                continue
            for drive_id in {each.owner, each.file.drive_id}:
                self._by_id[drive_id].append(each)
            self._by_folder[each.folder].append(each)

    def __iter__(self) -> Iterator[Admission]:
        return iter(self._all)

    def of(self, folder: str, file: MirroredFile, present: Container[str]) -> list[Admission]:
        """Return the admissions that belong to a file: its own, or those of a deleted file that it replaces.

        It replaces a file that had its exact path, or that had its bytes and its name but for copy marks.
        `present` has the Drive IDs of the files that are still there, and so cannot have been replaced.
        """
        moved_with_it = (each for each in self._remembered.get(file.drive_id, ()) if not each.rows_stay_out)
        own = [*self._by_id.get(file.drive_id, ()), *moved_with_it]
        found = own or [
            each
            for each in self._by_original_name(folder).get(original_of(file.drive_path), ())
            if each.owner not in present
            and (each.file.drive_path == file.drive_path or each.file.md5 == file.md5)
        ]
        if file.is_removed:  # What it has taken to another folder does not count for what a rule keeps here.
            found = [each for each in found if not (each.left_at and each.folder == folder)]
        # A replaced file that is back from the trash counts for itself again.
        return [it for it in found if it.file.drive_id == file.drive_id or it.file.drive_id not in present]

    def owned_by(self, drive_id: str) -> list[Admission]:
        """The versions that counted for a file at the last commit, or when it left its folder."""
        counting = (each for each in self._by_id.get(drive_id, ()) if each.owner == drive_id)
        return [*counting, *self._remembered.get(drive_id, ())]

    def rows_before_leaving(self, file: MirroredFile, dataset: str) -> int:
        """How many rows a file had in a dataset when it left its folder. 0 if it is back with those bytes."""
        return sum(
            table.rows
            for each in self._remembered.get(file.drive_id, ())
            for table in each.listed_tables
            if each.file.md5 != file.md5 and table.dataset == digest_of(dataset)
        )

    def undoing(self, undone: Iterable[tuple[Decision, Decision]]) -> "Admissions":
        """Return the admissions as they are after these (decision, undo) pairs, applied in this order."""
        changed: dict[str, list[Admission]] = {}
        for decision, undo in undone:
            owner = decision.file.drive_id
            changed[owner] = _undone(changed.get(owner, self.owned_by(owner)), decision, undo)
        if not changed:
            return self
        others = (each for each in self._all if each.owner not in changed)
        return Admissions(chain(others, *changed.values()))

    def _by_original_name(self, folder: str) -> dict[str, list[Admission]]:
        """Group a folder's admissions by their path without copy marks."""
        if folder not in self._by_name:
            by_name = defaultdict(list)
            for each in self._by_folder.get(folder, ()):
                by_name[original_of(each.file.drive_path)].append(each)
            self._by_name[folder] = by_name
        return self._by_name[folder]


def _undone(own: list[Admission], decision: Decision, undo: Decision) -> list[Admission]:
    """Return a file's admissions after an undo, each marked for review.

    They go back to what counted before the decision, unless a later version has been admitted since. For a
    file that had left its folder by then, that is only remembered.
    """
    # A version without any table, such as an empty zip, has no admission even once it is accepted.
    counting = {each.file.md5 for each in own} or {undo.md5}
    if decision.action == "accept" and decision.md5 in counting:
        after = list(decision.counted)
    elif decision.action == "ignore_rows":  # Others may have taken its place, so it is judged afresh.
        after = [each for each in decision.counted if each.file.md5 != decision.md5]
    else:
        after = own
    has_left = not undo.md5 and all(each.is_remembered for each in own)
    if has_left:  # An upload at its path must not inherit rows that are in no table.
        stay_out = any(each.rows_stay_out for each in (*own, *after))
        after = [replace(it, left_at=it.left_at or undo.time, rows_stay_out=stay_out) for it in after]
    return [replace(each, needs_review=True) for each in after]


class AdmissionReader:
    """Tells from a catalog's entries which versions count."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._tables: dict[object, AdmittedTable] = {}
        self._formats: dict[object, Formats] = {}

    def all(self) -> Iterator[Admission]:
        for name, folder in self._catalog.folders.items():
            yield from self.in_folder(name, folder).values()

    def in_folder(self, name: str, folder: Folder) -> dict[str, Admission]:
        """Return, by ID, the admission of each version that has rows in a dataset or is still remembered."""
        owners = {entry.file.id: entry for entry in folder.files}
        return self._catalog.passed_on.get(name, {}) | {
            entry.file.id: self._of_entry(name, entry, owners[entry.file.precedes or entry.file.id])
            for entry in folder.entries
            if not entry.file.valid_from and entry.published
        }

    def _of_entry(self, folder: str, entry: CatalogEntry, owner: CatalogEntry) -> Admission:
        return Admission(
            folder=folder,
            file=entry.file,
            owner=owner.file.drive_id,
            tables=tuple(map(self._of_table, entry.published)),
            loaded_at=entry.loaded_at,
            needs_review=any(hold.needs_review for hold in owner.holds),
        )

    def _of_table(self, table: ParsedTable) -> AdmittedTable:
        """Describe a published table. Equal ones share one object, as there can be very many."""
        key = table.member, table.tab, table.dataset, table.evidence, table.file_schema, table.rows
        if key not in self._tables:
            types = table.evidence, table.file_schema
            if types not in self._formats:
                self._formats[types] = self._borrowed_formats(table)
            self._tables[key] = AdmittedTable(
                digest_of(table.member, table.tab), digest_of(table.dataset), self._formats[types], table.rows
            )
        return self._tables[key]

    def _borrowed_formats(self, table: ParsedTable) -> Formats:
        """Return the formats that a table's own values left open, and that other files settled for it."""
        if not (table.evidence and table.file_schema):
            return ()
        evidence, file_schema = (
            self._catalog.evidence[table.evidence],
            self._catalog.file_schemas[table.file_schema],
        )
        left_open = {path for path, column in leaves(evidence.columns) if column.is_open}
        return tuple(
            (digest_of(path), column.format)
            for path, column in flattened(file_schema)
            if path in left_open and column.format
        )
