"""What an erasure is about: the files in each folder that has held them, and their copies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from extractor.base.errors import ConflictError
from extractor.cloud.clients import Cloud
from extractor.erase.holdings import Holdings, StoredCopy, Trace
from extractor.erase.in_drive import folders_holding
from extractor.erase.kept import KeptFile, kept_files
from extractor.erase.names import PathMatch, command_for, describe, files_named, stored_folder
from extractor.source.scope import Scope
from extractor.store import layout
from extractor.store.catalog import Catalog, CatalogEntry
from extractor.store.erasures import Erasure


@dataclass(frozen=True)
class Subject:
    """The files that one request means, wherever they have been stored."""

    folder: str
    path: str | None
    traces: list[Trace]
    copies: list[StoredCopy]
    alike: list[KeptFile]
    """The similar files, which stay."""
    successor_folders: set[str]
    """Other folders that may have these files' rows, as the predecessor of a held file that has moved."""
    earlier: list[Erasure]
    """The erasures that have dealt with some of these files before."""
    refusal: ConflictError | None

    @cached_property
    def files(self) -> set[tuple[str, str]]:
        """Each as its folder and its Drive ID."""
        return {(trace.folder, trace.drive_id) for trace in self.traces}

    @cached_property
    def folders(self) -> list[str]:
        return sorted({self.folder} | {trace.folder for trace in self.traces} | self.successor_folders)

    @cached_property
    def names(self) -> set[tuple[str, str]]:
        """Each folder, with each path that one of the files has had in it."""
        return {(trace.folder, name) for trace in self.traces for name in trace.names}

    def entries_in(self, catalog: Catalog) -> list[tuple[str, CatalogEntry]]:
        """The entries of these files, and those whose last good rows came from one, with their folders."""
        versions = {
            (trace.folder, trace.path, md5)
            for trace in self.traces
            if trace.archival_generation
            for md5 in (trace.md5, "")  # Rows of format version 1 have no MD5.
        }
        return [
            (name, entry)
            for name in self.folders
            for entry in catalog.entries_in(name)
            if (name, entry.file.drive_id) in self.files
            or (entry.file.precedes and (*(entry.file.origin or ()), entry.file.md5) in versions)
        ]


class SubjectFinder:
    """Finds the subject of one request, as often as it is asked."""

    def __init__(self, cloud: Cloud, target: str, path: str | None) -> None:
        self._cloud, self._path, self._holdings = cloud, path, Holdings(cloud)
        # To an account that cannot see the parent, every file would look as if it had left. This raises.
        self._scope = Scope.read(cloud.drive, cloud.settings.parent_folder, cloud.settings.loose_files_folder)
        self._folder = stored_folder(cloud.archive, self._scope, target)

    def find(self, catalog: Catalog) -> Subject:
        """Look at the buckets and at Drive afresh, and work out which files and copies are meant."""
        folder, holdings = self._folder, self._holdings
        holdings.list_copies()
        traces_in = cache(holdings.traces)
        match = None if self._path is None else files_named(folder, self._path, traces_in(folder))
        named = match.drive_ids if match else {trace.drive_id for trace in traces_in(folder)}
        found = [
            trace
            for name in holdings.folders_with(named) | {folder}
            for trace in traces_in(name)
            if trace.drive_id in named
        ]
        in_drive = folders_holding(self._cloud.drive, self._scope, named)
        moved_on = self._moved_on(named, in_drive)
        if match:
            meant = self._meant(match, moved_on, set(in_drive), found, catalog)
            traces = [trace for trace in found if trace.drive_id in meant]
        else:  # The folder loses its own copies even of a file that has moved on.
            meant = named - moved_on
            traces = [trace for trace in found if trace.drive_id in meant or trace.folder == folder]
        files = {(trace.folder, trace.drive_id) for trace in traces}
        copies, still_in_drive = self._copies(traces), meant & in_drive.keys()
        return Subject(
            folder=folder,
            path=self._path,
            traces=sorted(traces),
            copies=copies,
            alike=kept_files(self._cloud.archive, holdings, traces, copies, named - meant),
            successor_folders=self._successor_folders({trace.drive_id for trace in traces}, traces_in),
            earlier=[
                erasure
                for erasure in holdings.erasures
                if any((file.folder, file.drive_id) in files for file in erasure.files)
            ],
            refusal=self._refusal(still_in_drive, meant, traces) if still_in_drive else None,
        )

    def _moved_on(self, drive_ids: set[str], in_drive: dict[str, str]) -> set[str]:
        """Those of the files that were last seen alive in another folder: by Drive, or else by a batch."""
        own_holders = {holder for holder in set(in_drive.values()) if self._is_stored_here(holder)}

        def is_elsewhere(drive_id: str) -> bool:
            if drive_id in in_drive:
                return in_drive[drive_id] not in own_holders
            stay = self._holdings.last_stay(drive_id)
            return stay is not None and stay.folder != self._folder

        return set(filter(is_elsewhere, drive_ids))

    def _meant(
        self, match: PathMatch, moved_on: set[str], in_drive: set[str], traces: list[Trace], catalog: Catalog
    ) -> set[str]:
        """Of the files that PATH fits, those that were last seen there. An ID means its file, wherever it is.

        A file that was renamed goes by an earlier name only if no other file has ended under that name.
        """
        if match.kind == "id":
            return match.drive_ids
        here = match.drive_ids - moved_on
        if not here:
            if in_drive:
                return in_drive  # They are refused for that.
            raise self._all_moved_on(moved_on)
        if match.kind == "subfolder":
            return here
        stays = {drive_id: self._holdings.last_stay(drive_id) for drive_id in here}
        renamed = {each for each, stay in stays.items() if stay and match.paths.isdisjoint(stay.last_names)}
        meant = (here - renamed) or renamed
        if len(meant) > 1 and (len(match.paths) > 1 or self._have_counted_together(meant, catalog)):
            raise ConflictError(
                "ambiguous_path",
                f'Several files of "{self._folder}" have been called "{self._path}". Give the ID of one as '
                f"PATH:\n{describe(here, traces)}",
            )
        return meant

    def _have_counted_together(self, drive_ids: set[str], catalog: Catalog) -> bool:
        """Whether these files were in the folder at one time, or a rule keeps the rows of several of them.

        If not, each has replaced the one before, and they are erased as versions of one file.
        """
        found = (self._holdings.stays(drive_id).get(self._folder) for drive_id in drive_ids)
        stays = sorted(filter(None, found), key=lambda stay: stay.first_held)
        if any(later.first_held <= earlier.last_held for earlier, later in pairwise(stays)):
            return True
        entries = catalog.files_in(self._folder)
        return len([each for each in entries if each.file.drive_id in drive_ids and each.published]) > 1

    def _all_moved_on(self, drive_ids: set[str]) -> ConflictError:
        stays = {drive_id: self._holdings.last_stay(drive_id) for drive_id in sorted(drive_ids)}
        commands = [f"  {command_for(stay.folder, drive_id)}" for drive_id, stay in stays.items() if stay]
        return ConflictError(
            "moved_on",
            f'Each file that "{self._folder}" has held as "{self._path}" was last seen in another folder, '
            "so it is kept. To erase one, run:\n" + "\n".join(commands),
        )

    def _successor_folders(self, drive_ids: set[str], traces_in: Callable[[str], set[Trace]]) -> set[str]:
        """The folders whose outputs may hold these files' rows. No file of theirs is erased for that.

        A held upload keeps the rows of the file whose path it took, and takes them along when it moves. There
        the next upload can take them over, any number of times.
        """
        found, new = set(drive_ids), drive_ids
        while new:
            traces = [trace for name in self._holdings.folders_with(new) for trace in traces_in(name)]
            paths = {(each.folder, each.names[-1]) for each in traces if each.names and each.drive_id in new}
            new = {each.drive_id for each in traces if each.names and (each.folder, each.names[-1]) in paths}
            new -= found
            found |= new
        return self._holdings.folders_with(found)

    def _is_stored_here(self, folder_id: str) -> bool:
        if binding := self._cloud.archive.stat(layout.binding(folder_id)):
            return binding.metadata["folder"] == self._folder
        return any(each.id == folder_id for each in self._scope.named(self._folder))

    def _copies(self, traces: list[Trace]) -> list[StoredCopy]:
        """Pick these files' copies. One that was written by hand has no Drive ID, and goes by path."""
        files = {(trace.folder, trace.drive_id) for trace in traces}
        places = {(trace.folder, trace.path) for trace in traces}

        def is_meant(copy: StoredCopy) -> bool:
            if self._path is None and copy.folder == self._folder:
                return True
            if copy.drive_id:
                return (copy.folder, copy.drive_id) in files
            return (copy.folder, copy.path) in places

        return [*filter(is_meant, self._holdings.copies)]

    def _refusal(self, in_drive: set[str], drive_ids: set[str], traces: list[Trace]) -> ConflictError:
        """The error for files that are still in Drive, which names each and says what to do."""
        files = "This file is" if len(in_drive) == 1 else f"These {len(in_drive):,} files are"
        message = (
            f"{files} still in Drive, where the next refresh would find the data again:\n"
            f"{describe(in_drive, traces)}\n"
            f'Trash what is to be erased, or move it out of "{self._scope.parent.name}", and run this again.'
        )
        if left := drive_ids - in_drive:
            message += f" To erase only a file that has left, give its ID as PATH:\n{describe(left, traces)}"
        return ConflictError("still_in_drive", message)
