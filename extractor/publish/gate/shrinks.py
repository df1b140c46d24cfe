"""`shrinks`: a version or a snapshot that would take most of a table's rows away."""

from collections.abc import Iterator

from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.reason import Reason, option_to_turn_off
from extractor.publish.gate.timeline import SeriesFile, series_files_of
from extractor.store.holds import Hold

MANY_ROWS = 10
"""With fewer, losing half of them is nothing unusual."""

_ADVICE = (
    "If the rows are meant to go, `accept` it. If the size of these files often varies so much, set "
    f"{option_to_turn_off('shrinks')} in their [[dataset]] rule."
)


class Shrinks(Reason):
    """Compares a newcomer's rows with those that it would replace."""

    code = "shrinks"

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        earlier = newcomer.predecessor
        if earlier and earlier.counts and not newcomer.counts and _shrinks(earlier.rows, newcomer.rows):
            message = (
                f"It has {newcomer.rows:,} row(s) for {newcomer.dataset}, and would replace a version with "
                f"{earlier.rows:,}."
            )
            yield Hold(code=self.code, message=message, advice=_ADVICE)
        elif _shrinks(newcomer.rows_before_leaving, newcomer.rows):
            message = (
                f"It has {newcomer.rows:,} row(s) for {newcomer.dataset}, and had "
                f"{newcomer.rows_before_leaving:,} before it was removed or moved. Those no longer count."
            )
            yield Hold(code=self.code, message=message, advice=_ADVICE)
        elif self.context.rule.mode == "snapshot":
            for file in series_files_of(newcomer):
                if (last := self._snapshot_before(file)) and _shrinks(last.rows, file.rows):
                    name = last.contribution.name
                    message = f"It has {file.rows:,} row(s), and would replace the {last.rows:,} of {name}."
                    yield Hold(code=self.code, message=message, advice=_ADVICE, others=(name,))

    def _snapshot_before(self, file: SeriesFile) -> SeriesFile | None:
        """The snapshot of another file that would be shown if it were not for this one."""
        timeline, series = self.context.timeline, file.table.series
        earlier = file.contribution.predecessor
        if not _shrinks(timeline.most_rows(series), file.rows):  # This spares the search.
            return None
        with timeline.assuming_admitted(file):
            if timeline.has_newer(file):
                return None
            rivals = timeline.other_files(file.contribution, series)
            if earlier and earlier.counts:
                rivals += (each for each in series_files_of(earlier) if each.table.series == series)
            last = max(rivals, key=timeline.newness, default=None)
            return last if last and timeline.newness(last) < timeline.newness(file) else None


def _shrinks(before: int, after: int) -> bool:
    if after == 0:
        return before > 0
    return before >= MANY_ROWS and after < before / 2
