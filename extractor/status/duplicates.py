"""Finds the files that may have been sent twice, so that a sum over their table is too high.

That cannot be told for certain from what someone meant to do, so the tables stay as they are and a person is
asked. A snapshot or a merge counts no row twice, so only tables in `append` mode are checked.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from extractor.status.problems import Problem, file_problem
from extractor.store.catalog import Catalog, File, Table
from extractor.tables.series import DATE_STAMP, original_of, series_of, stamp_of, tab_without_stamps

USUAL_SHARE_OF_REPEATS = 1 / 4
"""If more of the files of one name repeat another, then repeating is what they do."""

_DAY = re.compile(r"\d+|(?<![a-z])(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?(?![a-z])")
_RESENT = (
    "Nothing is wrong if both hold rows of their own. Renaming one in Drive then ends this. "
    'If each such file replaces the last, set mode = "snapshot" in their [[dataset]] rule.'
)
_LEFT_BEHIND = (
    "If its rows should stay, upload it to the new folder too. If they should go, upload an empty file of "
    "its name, and remove that once it is mirrored."
)


@dataclass(frozen=True)
class _Counted:
    """A file with rows in a table in `append` mode."""

    folder: str
    file: File
    tables: list[Table]
    has_left_drive: bool

    def problem(self, code: str, fix: str, other: "_Counted") -> Problem:
        detail = f"The other is {other.folder}/{other.file.drive_path}."
        return file_problem("duplicate", code, self.folder, self.file, fix, detail=detail)


def possible_duplicates(catalog: Catalog, departed: Collection[str]) -> Iterator[Problem]:
    """Find the files that may repeat another. `departed` names the folders that have left the parent."""
    namesakes: dict[str, list[_Counted]] = defaultdict(list)
    for name, folder in catalog.folders.items():
        files = []
        for entry in folder.files:
            tables = [
                each
                for each in entry.published
                if each.rows and catalog.datasets[each.dataset].shape.mode == "append"
            ]
            if tables:
                files.append(
                    _Counted(name, entry.file, tables, name in departed or not entry.file.is_in_drive)
                )
                namesakes[original_of(entry.file.drive_path)].append(files[-1])
        yield from _left_behind(files)
    for path, group in namesakes.items():
        if len(group) > 1:
            yield from _dated_repeats(group) if DATE_STAMP.search(path) else _undated_repeats(group, catalog)


def _left_behind(files: list[_Counted]) -> Iterator[Problem]:
    """Find the files that a folder was made again without, where a new file may hold their rows.

    That is any new file of the same dataset, unless the two are named after different dates.
    """
    if not (old_files := [each for each in files if each.file.left_behind_at]):
        return
    new_files: dict[str, dict[tuple[str, ...], _Counted]] = defaultdict(dict)
    for new in (each for each in files if not each.has_left_drive):
        for table in new.tables:
            new_files[table.dataset].setdefault(_stamps(new.file), new)
    for old in old_files:
        own = _stamps(old.file)
        suspects = (
            new
            for table in old.tables
            for stamps, new in new_files[table.dataset].items()
            if not (own and stamps) or own == stamps
        )
        if suspect := next(suspects, None):
            yield old.problem("left_behind", _LEFT_BEHIND, suspect)


def _stamps(file: File) -> tuple[str, ...]:
    found = DATE_STAMP.findall(file.drive_path.lower())
    return tuple(stamp_of("", stamp) or stamp for stamp in found)


def _dated_repeats(namesakes: list[_Counted]) -> Iterator[Problem]:
    """Find the files of one name and date stamp that count in several folders.

    Folders such as `north` and `south` may well each have their own `sales 2026-03-02.csv`. So the two must
    have equal bytes, or lie in folders whose names differ only by a date.
    """

    def likely_original_first(each: _Counted) -> tuple[bool, bool, str]:
        is_in_its_days_folder = stamp_of("", each.file.drive_path) == stamp_of(each.folder, "")
        return not each.has_left_drive, not is_in_its_days_folder, each.folder

    by_bytes: dict[str, _Counted] = {}
    by_folder_series: dict[str, _Counted] = {}
    for each in sorted(namesakes, key=likely_original_first):
        earlier = (
            by_bytes.setdefault(each.file.md5, each),
            by_folder_series.setdefault(series_of(each.folder), each),
        )
        other = next((it for it in earlier if it.folder != each.folder), None)
        if other and not each.has_left_drive:
            yield each.problem("resent", _RESENT, other)


def _undated_repeats(namesakes: list[_Counted], catalog: Catalog) -> Iterator[Problem]:
    """Find the files of one name and equal bytes in several folders, unless that is usual for this name."""
    repeats = len(namesakes) - len({each.file.md5 for each in namesakes})
    if not repeats or repeats > max(1, USUAL_SHARE_OF_REPEATS * len(namesakes)):
        return
    # A folder without a date, such as `late`, comes after those with one.
    in_order = sorted(namesakes, key=lambda each: (stamp_of(each.folder, "") or "~", each.file.created_time))
    latest: dict[str, _Counted] = {}
    for before, each in zip([None, *in_order], in_order, strict=False):
        other, latest[each.file.md5] = latest.get(each.file.md5), each
        if not other or (other is before and _may_be_unchanged_snapshot(other, each, catalog)):
            continue
        if not each.has_left_drive:
            yield each.problem("resent", _RESENT, other)
        elif not other.has_left_drive:
            yield other.problem("resent", _RESENT, each)


def _may_be_unchanged_snapshot(before: _Counted, after: _Counted, catalog: Catalog) -> bool:
    """Whether a file can be a fresh export of something that has not changed since the one before it.

    Then the folders stand for days or the like, the file was written anew, and its rows bear no dates.
    """
    columns = (column for table in after.tables for column in catalog.typings.get(table.typing or "", ()))
    return (
        _without_days(before.folder) == _without_days(after.folder)
        and before.file.modified_time != after.file.modified_time
        and not any(
            column.type in ("DATE", "DATETIME", "TIMESTAMP") and not column.name.startswith("_")
            for column in columns
        )
    )


def _without_days(folder: str) -> list[str]:
    return re.findall(r"[^\W_]+", _DAY.sub("_", tab_without_stamps(folder)))
