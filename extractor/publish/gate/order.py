"""`unordered`: a date that decides which rows are the newest, and can be read in two ways."""

from collections.abc import Iterator

from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.reason import Reason
from extractor.publish.gate.timeline import SeriesFile, series_files_of
from extractor.store.holds import Hold
from extractor.tables.datasets.borrowing import choices
from extractor.tables.datasets.stamp_order import ORDERS
from extractor.tables.evidence import file_schema_of
from extractor.tables.schema import find_column


class Unordered(Reason):
    """Holds a file if an ambiguous date, in its name or in a merge's `order_by`, decides which rows show."""

    code = "unordered"

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        rule = self.context.rule
        if rule.order_by:
            yield from self._ambiguous_order_by(newcomer, rule.rename.get(rule.order_by, rule.order_by))
        elif rule.mode != "append" and any(map(self._has_ambiguous_position, series_files_of(newcomer))):
            yield Hold(
                code=self.code,
                message="The date in its name can be read in two ways, so it is not clear which file is "
                "the newest.",
                advice="Name these files with the year first, as in 2026-01-31. A file whose date can be "
                "read in only one way settles it too.",
            )

    def _ambiguous_order_by(self, newcomer: Contribution, order_by: str) -> Iterator[Hold]:
        for position, table in newcomer.tables.items():
            columns = self.context.voting.settled(newcomer, position).columns
            if not (found := find_column(file_schema_of(columns, None), order_by)):
                continue
            column = next(column for column in columns if column.name == found.name)
            if column.is_open:
                yield Hold(
                    code=self.code,
                    message=f"{table.where}Column {column.name} says which row is the newest, and its values "
                    "can be read in two ways.",
                    advice=f"Set `locale`, or {choices(column.interpretations)}, in the [[dataset]] rule.",
                    table=position,
                    subjects=(column.name,),
                )

    def _has_ambiguous_position(self, file: SeriesFile) -> bool:
        """Whether it is newer than another file under one reading of the stamps, and older under another."""
        timeline, newcomer, series = self.context.timeline, file.contribution, file.table.series
        with timeline.assuming_admitted(file):
            if not timeline.orders.is_open(newcomer.folder, series):
                return False
            is_snapshot = self.context.rule.mode == "snapshot"
            others = timeline.other_files(newcomer, series if is_snapshot else None)
            outcomes: set[object] = set()
            for order in ORDERS:
                own = timeline.newness(file, order)
                is_older = tuple(own < timeline.newness(other, order) for other in others)
                outcomes.add(any(is_older) if is_snapshot else is_older)  # A snapshot shows only the newest.
        return len(outcomes) > 1
