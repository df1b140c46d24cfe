"""The order of a dataset's files, which decides whose rows a snapshot or a merge shows."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from extractor.publish.gate.contribution import Contribution
from extractor.store.readings import ParsedTable
from extractor.store.views import newness
from extractor.tables.datasets.stamp_order import Order, StampOrders


class SeriesFile(NamedTuple):
    """What one file or member gives to one series, from however many tabs."""

    contribution: Contribution
    table: ParsedTable
    """The first of its tables. They all have one series and one stamp."""
    rows: int


def series_files_of(contribution: Contribution) -> list[SeriesFile]:
    members: dict[tuple[str, str], list[ParsedTable]] = defaultdict(list)
    for table in contribution.tables.values():
        members[table.member, table.series].append(table)
    return [
        SeriesFile(contribution, tables[0], sum(table.rows for table in tables))
        for tables in members.values()
    ]


class Timeline:
    """The files of a dataset that count, grouped by series."""

    def __init__(self) -> None:
        self._series: dict[str, list[SeriesFile]] = defaultdict(list)
        self._most_rows: dict[str, int] = defaultdict(int)
        self.orders = StampOrders()

    def add(self, counted: Contribution) -> None:
        for file in series_files_of(counted):
            series = file.table.series
            self._series[series].append(file)
            self._most_rows[series] = max(self._most_rows[series], file.rows)
            self.orders.add(counted.folder, series, file.table.stamp)

    def most_rows(self, series: str) -> int:
        """Return an upper bound on the rows of any one file in the series."""
        return self._most_rows[series]

    def other_files(self, newcomer: Contribution, series: str | None = None) -> list[SeriesFile]:
        """Return the counted files of this series, or of all, but for the newcomer and its predecessor."""
        groups = self._series.values() if series is None else [self._series[series]]
        return [
            file
            for group in groups
            for file in group
            if file.contribution.counts and not newcomer.replaces(file.contribution)
        ]

    def has_newer(self, file: SeriesFile) -> bool:
        """Whether another file that counts is newer in this one's series. The last added is tried first."""
        newness = self.newness(file)
        return any(
            other.contribution.counts
            and not file.contribution.replaces(other.contribution)
            and self.newness(other) > newness
            for other in reversed(self._series[file.table.series])
        )

    def newest_of_each_series(self) -> list[SeriesFile]:
        return [max(files, key=self.newness) for files in self._series.values() if files]

    @contextmanager
    def assuming_admitted(self, file: SeriesFile) -> Iterator[None]:
        """Let a newcomer's date stamp help to settle the date order of its series, until the block ends."""
        folder, table = file.contribution.folder, file.table
        self.orders.add(folder, table.series, table.stamp)
        try:
            yield
        finally:
            self.orders.add(folder, table.series, table.stamp, count=-1)

    def newness(self, file: SeriesFile, order: Order | None = None) -> str:
        """Return a sort key that puts the newest file last. Ambiguous stamps are read in this `order`."""
        folder, version, table = file.contribution.folder, file.contribution.file, file.table
        stamp = self.orders.spelled(folder, table.series, table.stamp, order)
        return newness(stamp, version.modified_time, table.path_in(version), folder, version.drive_id)
