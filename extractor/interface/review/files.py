"""The catalog's files as a person looks them up: by Drive ID, by a search, or by a row of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from extractor.base.errors import NotFoundError
from extractor.cloud.clients import Cloud
from extractor.config.patterns import name_key
from extractor.publish.gate.decisions import in_force
from extractor.status.batches import ListedFolder as ListedFolder
from extractor.status.held_files import cause_of
from extractor.status.problems import Cause
from extractor.store.catalog import Catalog, CatalogEntry
from extractor.store.decisions import Decision
from extractor.store.files import MirroredFile
from extractor.store.holds import Hold
from extractor.store.reports import HoldReport, read_report

ReviewState = Literal["held", "question", "counted", "ignored", "copy", "unread"]
"""What the console says of a file. An `unread` one has no table: no reader knows it, or it is empty."""
Choice = Literal["accept", "ignore", "ignore_rows"]


@dataclass(frozen=True)
class FileVersion:
    folder: str
    file: MirroredFile


@dataclass(frozen=True)
class KnownFile:
    """A file as it is now, and the verdict on it."""

    folder: str
    entry: CatalogEntry

    @property
    def file(self) -> MirroredFile:
        return self.entry.file

    @property
    def version(self) -> FileVersion:
        return FileVersion(self.folder, self.file)

    @property
    def state(self) -> ReviewState:
        entry = self.entry
        if entry.not_counted:
            return "copy"
        if entry.needs_attention:
            return "held"
        if entry.held or entry.status == "ignored":
            return "ignored"
        if entry.questions:
            return "question"
        return "counted" if entry.published else "unread"

    @property
    def rows(self) -> int:
        """How many rows were read, whether or not they count."""
        return sum(table.rows for table in self.entry.reading.tables)

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(table.dataset for table in self.entry.reading.tables))

    @property
    def open_holds(self) -> list[Hold]:
        return [*self.entry.held, *self.entry.questions]

    @property
    def choices(self) -> list[Choice]:
        """The decisions that can be made about it."""
        entry = self.entry
        blocked = {hold.dataset for hold in entry.held if not hold.can_be_accepted}
        found: list[Choice] = []
        if entry.questions or any(hold.dataset not in blocked for hold in entry.held):
            found.append("accept")
        if entry.held:
            found.append("ignore")
        elif entry.published:
            found.append("ignore_rows")
        return found

    def place_of_trouble(self) -> tuple[str | None, str | None]:
        """The member and the tab of the first thing that holds it, as far as they are known."""
        for hold in self.open_holds:
            if hold.table is not None:
                table = self.entry.reading.tables[hold.table]
                return table.member, table.tab
        return None, None


@dataclass(frozen=True)
class Explanation:
    cause: Cause
    message: str
    """The whole message, with the advice. It may quote cells."""

    @property
    def detail(self) -> str:
        """What the cause's summary leaves unsaid."""
        return self.message.removeprefix(self.cause.summary).strip()


@dataclass(frozen=True)
class FolderFiles:
    folder: ListedFolder
    files: list[KnownFile]


def all_files(catalog: Catalog) -> Iterator[KnownFile]:
    for name in catalog.folders:
        yield from files_in(catalog, name)


def files_in(catalog: Catalog, folder: str) -> list[KnownFile]:
    """A folder's files, but for those that count in another folder now."""
    entries = catalog.files_in(folder)
    own = (entry for entry in entries if not (entry.not_counted and entry.not_counted.kind == "moved"))
    return [KnownFile(folder, entry) for entry in own]


def find_file(catalog: Catalog, folder: str, drive_id: str) -> KnownFile:
    for each in files_in(catalog, folder):
        if each.file.drive_id == drive_id:
            return each
    raise NotFoundError(
        "no_such_file", "The tables do not know this file. It has been removed, or has not been read yet."
    )


def search(
    catalog: Catalog, folders: Sequence[ListedFolder], text: str = "", state: str = ""
) -> list[FolderFiles]:
    """The folders, newest first, with their files that have this state and each of these words.

    A word may be in the name of the file, its folder, its uploader or its dataset.
    """
    words, found = name_key(text).split(), []
    for folder in sorted(folders, key=_newness, reverse=True):
        files = [each for each in files_in(catalog, folder.folder) if state in ("", each.state)]
        unmet = [word for word in words if word not in name_key(folder.name)]
        if unmet:
            files = [each for each in files if _has_words(each, unmet)]
        if files or not (state or unmet):
            found.append(FolderFiles(folder, sorted(files, key=_urgency)))
    return found


def _newness(folder: ListedFolder) -> tuple[float, str]:
    """A key that sorts the newest folder last. One without a batch is still arriving, so it is the newest."""
    latest = folder.committed_at.replace(second=0, microsecond=0) if folder.committed_at else None
    return latest.timestamp() if latest else float("inf"), folder.name


def _urgency(each: KnownFile) -> tuple[bool, float, str]:
    """A key that sorts the files that need a person first, and then the newest."""
    needs_nobody = each.state not in ("held", "question")
    return needs_nobody, -each.file.modified_time.timestamp(), each.file.drive_path


def _has_words(each: KnownFile, words: Sequence[str]) -> bool:
    text = name_key(" ".join([each.file.drive_path, each.file.uploader or "", *each.datasets]))
    return all(word in text for word in words)


def standing_decision(catalog: Catalog, known: KnownFile) -> Decision | None:
    """The latest decision that has not been undone, if it still bears on the file."""
    for decision in reversed(in_force(catalog.decisions)):
        outlasts_versions = decision.action == "ignore_rows" or bool(decision.others)
        is_current = decision.md5 == known.file.md5 or outlasts_versions
        if decision.file.drive_id == known.file.drive_id and is_current:
            return decision
    return None


def counterparts(catalog: Catalog, known: KnownFile) -> list[FileVersion]:
    """The versions whose rows count in a file's place, and the files that it repeats or would replace."""
    earlier = catalog.folders[known.folder].predecessors().get(known.file.id, [])
    found = [FileVersion(known.folder, entry.file) for entry in earlier]
    for name in dict.fromkeys(other for hold in known.entry.holds for other in hold.others):
        others = (each for each in files_in(catalog, name.folder) if each.file.drive_id == name.drive_id)
        found += [each.version for each in others if each.file != known.file]
    return found


@dataclass(frozen=True)
class RowOrigin:
    """Where a table's row was read."""

    known: KnownFile
    member: str
    md5: str
    """The MD5 of the version that gave the row, which is an earlier one while a correction is held."""


def origins_of_row(catalog: Catalog, folder: str, path: str) -> list[RowOrigin]:
    """The files whose rows have this `batch` and `_path`. Drive allows several of one name."""
    files = {each.file.id: each for each in files_in(catalog, folder)}
    found = {}
    for entry in catalog.entries_in(folder):
        known = files.get(entry.file.precedes or entry.file.id)
        for table in entry.published:
            if known and table.path_in(entry.file) == path:
                found[entry.file.id] = RowOrigin(known, table.member, entry.file.md5)
    return list(found.values())


def explanations(cloud: Cloud, known: KnownFile) -> list[Explanation]:
    """All that holds a file or has been asked about it, with the cells that its report quotes."""
    entry = known.entry
    report = read_report(cloud.pipeline, known.folder, known.file.path) if entry.holds else None
    reported = report.holds if report else []
    if [each.code for each in reported] != [hold.code for hold in entry.holds]:
        reported = [HoldReport.of(hold, entry.reading) for hold in entry.holds]
    return [
        Explanation(cause_of(hold, entry), f"{told.message} {told.advice}".strip())
        for hold, told in zip(entry.holds, reported, strict=True)
    ]
