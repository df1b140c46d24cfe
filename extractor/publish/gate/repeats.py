"""`repeats`: a file that would count another file's rows a second time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.reason import DatasetContext, Reason, option_to_turn_off
from extractor.publish.gate.shrinks import MANY_ROWS
from extractor.store.files import MirroredFile
from extractor.store.holds import Hold
from extractor.store.readings import ParsedTable
from extractor.tables.datasets.series import undated, without_copy_marks
from extractor.tables.datasets.sketch import SIZE, hashes, share_in
from extractor.tables.evidence import leaves

REPEATED_SHARE = 0.5
"""A table repeats another if more than this share of its rows are in that one."""
MAX_NAMED = 10
"""How many of the repeated files a hold names."""
_MOST_TABLES_FOR_A_ROW = 10
"""How many of a file's tables with the same row are compared with the rest. A zip may have thousands."""
_DATE_TYPES = ("DATE", "DATETIME", "TIMESTAMP")

_IF_A_MISTAKE = "If it is a mistake, `ignore` it. If both are to count, `accept` it."
_IF_A_PART = "If one is a mistake, upload the file again without it. If both are to count, `accept` it."
_IF_A_CORRECTION = "If it corrects that file, take that one out with `ignore --rows`."
_IF_NAMES_RECUR = (
    f"If files of one name and date are usual here, set {option_to_turn_off('repeats')} in their "
    "[[dataset]] rule."
)
_IF_ROWS_RECUR = (
    'If every file is a full export, set mode = "snapshot" in their [[dataset]] rule. If each overlaps the '
    'last, set mode = "merge" and a primary_key.'
)

_NameKey = tuple[str, str | None, str, str]
"""A series, a stamp, a folder and a directory. Only one file is expected to have them."""


@dataclass(eq=False, slots=True)
class _CountedTable:
    """One table of a file that counts. Two that are alike are still two."""

    contribution: Contribution
    table: ParsedTable


class Repeats(Reason):
    """Finds the counted files that have a newcomer's name and date, or that share most rows with it."""

    code = "repeats"

    def __init__(self, context: DatasetContext) -> None:
        super().__init__(context)
        self._mode = context.rule.mode
        self._by_name: dict[_NameKey, list[Contribution]] = defaultdict(list)
        self._by_hash: dict[tuple[int, object], dict[str, list[_CountedTable]]] = defaultdict(dict)
        """By a row's hash and its `_scope`, and then by series."""
        self._is_dated: dict[str | None, bool] = {}
        tables = (table for each in context.to_judge for table in each.tables.values())
        self._wanted_hashes = {row for table in tables for row in hashes(table.sketch)}
        """Only these hashes are indexed, since a dataset can have millions."""

    def note(self, counted: Contribution) -> None:
        for table in self._tables_of(counted):
            if self._mode == "append":
                self._by_name[_name_key(counted, table)].append(counted)
            if shared := self._wanted_hashes.intersection(hashes(table.sketch)):
                scope, noted = self._scope(counted, table), _CountedTable(counted, table)
                for row in shared:
                    self._by_hash[row, scope].setdefault(table.series, []).append(noted)

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        yield from self._among_its_own_tables(newcomer)
        by_name, by_rows = self._with_its_name(newcomer), self._with_its_rows(newcomer)
        contained = self._contained_in(newcomer)
        repeated = [*dict.fromkeys([*by_rows, *contained, *by_name])]
        others = tuple(other.name for other in repeated[:MAX_NAMED])
        if not others:
            return
        if by_rows:
            message = f"Most of its rows are already in {others[0]}."
            is_a_later_export = self._mode == "append" and not by_name
            advice = f"{_IF_A_MISTAKE} {_IF_ROWS_RECUR}" if is_a_later_export else _IF_A_MISTAKE
        elif contained:
            message = f"It has most of the rows of {others[0]}, which already counts."
            advice = f"{_IF_A_CORRECTION} {_IF_A_MISTAKE} {_IF_ROWS_RECUR}"
        else:
            message = f"It has the name and the date of {others[0]}, which already counts."
            advice = f"{_IF_A_CORRECTION} {_IF_A_MISTAKE} {_IF_NAMES_RECUR}"
        has_new_rows = newcomer.file.is_removed and self._may_have_new_rows(newcomer, repeated)
        yield Hold(code=self.code, message=message, advice=advice, others=others, has_new_rows=has_new_rows)

    def _may_have_new_rows(self, newcomer: Contribution, repeated: Sequence[Contribution]) -> bool:
        """Whether it may have a row that no counted file has.

        Only equal bytes rule that out, or a sketch of every row. A correction can lie outside any sample.
        """
        if any(other.file.md5 == newcomer.file.md5 for other in repeated):
            return False
        tables = self._tables_of(newcomer)
        if not all(0 < len(hashes(table.sketch)) < SIZE for table in tables):
            return True
        counted = [table for other in repeated for table in other.tables.values()]
        counted += (theirs.table for table in tables for theirs in self._sharing_a_row(newcomer, table))
        counted_rows = {row for table in counted for row in hashes(table.sketch)}
        return not all(counted_rows.issuperset(hashes(table.sketch)) for table in tables)

    def _among_its_own_tables(self, newcomer: Contribution) -> Iterator[Hold]:
        """A hold for the first tab, or member of a zip or tar, that repeats another of the same file."""
        for table, other in _pairs_sharing_a_row(self._tables_of(newcomer)):
            if self._repeats_within_a_file(table, other):
                message = f"Most of the rows of its {_part(table)} are also in its {_part(other)}."
                is_an_overlap = self._mode == "append" and table.member != other.member
                advice = f"{_IF_A_PART} {_IF_ROWS_RECUR}" if is_an_overlap else _IF_A_PART
                yield Hold(code=self.code, message=message, advice=advice)
                return

    def _repeats_within_a_file(self, table: ParsedTable, other: ParsedTable) -> bool:
        """Whether a table repeats another of its file, in a way that healthy files do not."""
        share = share_in(table.sketch, other.sketch)
        if share <= REPEATED_SHARE:
            return False
        are_tabs = table.member == other.member
        if self._mode == "snapshot" and not are_tabs:  # One member replaces the other.
            return False
        if are_tabs and share < 1 and not self._fills_every_column(table):
            return False  # Tabs made from one form share the rows that no one has filled in yet.
        if are_tabs and _is_named_as_a_copy(table.tab or "", other.tab or ""):
            return True
        return table.rows >= MANY_ROWS and self._has_dates(table)  # Each shop may have the same price list.

    def _fills_every_column(self, table: ParsedTable) -> bool:
        return all(table.fills(column.name) for column in self.own_columns(table))

    def _with_its_name(self, newcomer: Contribution) -> list[Contribution]:
        """Return the counted files that have the newcomer's name and date, but for copy marks."""
        found = []
        for table in self._tables_of(newcomer):
            is_dated = table.stamp is not None and table.stamp.is_in_name
            for other in self._by_name.get(_name_key(newcomer, table), ()):
                is_live = not (other.file.is_removed or _is_earlier_upload(newcomer.file, other.file))
                if is_live or (is_dated and _was_held_under_another_name(newcomer, other)):
                    found.append(other)
        return [other for other in found if self._would_both_count(newcomer, other)]

    def _with_its_rows(self, newcomer: Contribution) -> list[Contribution]:
        """The counted files that have over half of the newcomer's rows, the closest match first."""
        shared_rows: dict[Contribution, float] = defaultdict(float)
        for table in self._tables_of(newcomer):
            shares: dict[Contribution, float] = defaultdict(float)
            for theirs in self._sharing_a_row(newcomer, table):
                shares[theirs.contribution] += share_in(table.sketch, theirs.table.sketch)
            for other, share in shares.items():
                shared_rows[other] += min(share, 1) * table.rows
        repeated = [other for other, rows in shared_rows.items() if rows > REPEATED_SHARE * newcomer.rows]
        return sorted(repeated, key=lambda other: (-shared_rows[other], other.age))

    def _contained_in(self, newcomer: Contribution) -> list[Contribution]:
        """The counted files over half of whose dated rows are in the newcomer, as weeks are in a month."""
        if self._mode != "append":
            return []
        shared_rows: dict[Contribution, float] = defaultdict(float)
        for table in filter(self._has_dates, self._tables_of(newcomer)):
            for theirs in self._sharing_a_row(newcomer, table):
                share = share_in(theirs.table.sketch, table.sketch)
                shared_rows[theirs.contribution] += share * theirs.table.rows
        contained = [
            other
            for other, rows in shared_rows.items()
            if other.rows >= MANY_ROWS and rows > REPEATED_SHARE * other.rows
        ]
        return sorted(contained, key=lambda other: other.age)

    def _sharing_a_row(self, newcomer: Contribution, table: ParsedTable) -> list[_CountedTable]:
        """Return the counted tables whose sketch shares a row with this one's, where that suggests a repeat.

        An inbox may get the same rows without a date every day. So between such files it suggests one only
        while both are in Drive, or if the newcomer was held while they were.
        """
        has_dates, scope = self._has_dates(table), self._scope(newcomer, table)
        if newcomer.file.is_removed and not (has_dates or newcomer.was_held):
            return []
        found: list[_CountedTable] = []
        for row in hashes(table.sketch):
            for series, counted in self._by_hash[row, scope].items():
                if self._mode != "snapshot" or series != table.series:  # A snapshot replaces its own series.
                    found += counted

        def is_suspect(other: Contribution) -> bool:
            are_in_drive = not (newcomer.file.is_removed or other.file.is_removed)
            return has_dates or are_in_drive or _was_held_under_another_name(newcomer, other)

        return [
            each
            for each in dict.fromkeys(found)
            if is_suspect(each.contribution) and self._would_both_count(newcomer, each.contribution)
        ]

    def _would_both_count(self, newcomer: Contribution, other: Contribution) -> bool:
        """Whether both would count, although no person has said that they may."""
        if not other.counts or newcomer.replaces(other):
            return False
        return not self.context.decisions.has_pair("accept", newcomer.name, other.name)

    def _scope(self, contribution: Contribution, table: ParsedTable) -> object:
        """Return a key such that only tables with equal keys are compared.

        Rows with a date should not recur anywhere. Without one, a price list may well be the same each day
        and in each shop, so such tables are compared only within one directory and one date stamp.
        """
        if self._has_dates(table):
            return None
        return contribution.folder, _directory(contribution), table.stamp and table.stamp.text

    def _has_dates(self, table: ParsedTable) -> bool:
        if table.evidence not in self._is_dated:
            self._is_dated[table.evidence] = any(
                each.type in _DATE_TYPES
                for _, column in leaves(tuple(self.own_columns(table)))
                for each in column.interpretations
            )
        return self._is_dated[table.evidence]

    def _tables_of(self, contribution: Contribution) -> list[ParsedTable]:
        """Return the tables that could double a row. In a merge none can, since each key is shown once."""
        if self._mode == "merge":
            return []
        return [table for table in contribution.tables.values() if table.rows]


def _was_held_under_another_name(newcomer: Contribution, other: Contribution) -> bool:
    """Whether the newcomer has been held before, and has another path than the counted file.

    Where a rule keeps the rows of removed files, deleting either of the two must not let both count. With the
    same path, it would just be the next day's file in an inbox.
    """
    return newcomer.was_held and newcomer.file.drive_path != other.file.drive_path


def _is_earlier_upload(file: MirroredFile, live: MirroredFile) -> bool:
    """Whether a kept file had the live one's path before it, as in an inbox that reuses one name."""
    return file.is_removed and file.drive_path == live.drive_path and file.created_time < live.created_time


def _name_key(contribution: Contribution, table: ParsedTable) -> _NameKey:
    stamp = table.stamp
    if stamp and stamp.is_in_name:
        return table.series, stamp.text, undated(contribution.folder), ""
    return table.series, stamp.text if stamp else None, contribution.folder, _directory(contribution)


def _pairs_sharing_a_row(tables: list[ParsedTable]) -> Iterator[tuple[ParsedTable, ParsedTable]]:
    """Each table with each other one that is at least as long, and whose sketch shares a row with its own."""
    if len(tables) < 2:
        return
    longest_first = sorted(tables, key=lambda table: -table.rows)
    indices_by_row: dict[int, list[int]] = defaultdict(list)
    for index, table in enumerate(longest_first):
        rows = hashes(table.sketch)
        for other_index in sorted({each for row in rows for each in indices_by_row[row]}):
            yield table, longest_first[other_index]
        for row in rows:
            if len(indices_by_row[row]) < _MOST_TABLES_FOR_A_ROW:
                indices_by_row[row].append(index)


def _is_named_as_a_copy(tab: str, other_tab: str) -> bool:
    """Whether two tabs are named like `Sheet1` and `Sheet1 (2)`. `Shop (1)` and `Shop (2)` are not."""
    shorter, longer = sorted([tab.lower(), other_tab.lower()], key=len)
    return without_copy_marks(longer) == shorter


def _part(table: ParsedTable) -> str:
    """Which part of its file a table is, for a message."""
    if table.tab is None:
        return f"member {table.member}"
    return f"tab {table.tab} of {table.member}" if table.member else f"tab {table.tab}"


def _directory(contribution: Contribution) -> str:
    return contribution.file.drive_path.rpartition("/")[0]
