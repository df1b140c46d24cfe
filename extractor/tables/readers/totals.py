"""Tells totals from data, by evidence: a total is marked as one, and restates the sums of other rows.

`suspects` finds the marks. The rows that a total restates are a run above it or below it, which ends at
another total, a heading, a blank row or an end of the table.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from extractor.tables.readers.blocks import Cells
from extractor.tables.readers.rows import Profile
from extractor.tables.readers.sums import Figures, Match, RunningSums, Sums, lanes_of
from extractor.tables.readers.suspects import Suspect, Verdict

_SUBTOTALS_OF_A_ROLLUP = 3
_MOST_STARTS, _MOST_WAITING, _MOST_NAMES = 400, 4, 10_000


class _Place(NamedTuple):
    """A place between two rows, as the sums above it."""

    unmarked: Sums
    """Of the rows that are not suspects."""
    counted: Sums
    """Of the rows that are not known to be totals."""


class Totals:
    """Judges the suspects of a table, block by block. One may wait for the rows below it."""

    def __init__(self, profile: Profile, *, is_large: bool) -> None:
        self._sums = RunningSums(lanes_of(Profile(profile.rows, share=0.4), are_few=is_large))
        self._suspects = self._totals = self._sums.zero
        self._starts = [_Place(self._sums.zero, self._sums.zero)]
        """Where a run may begin."""
        self._waiting: dict[Suspect, _Place] = {}
        """Each with the place just below it."""
        self._labels: set[str] = set()
        self._names: set[str] = set()
        """Faint labels that have turned out to be data, and so are names."""

    def judge(
        self, cells: Cells, suspects: Sequence[Suspect], breaks: Iterable[int], *, is_last: bool
    ) -> Iterator[tuple[Suspect, Verdict]]:
        """`breaks` are the numbers of rows at which a run may begin. A verdict may come in a later block."""
        by_number = {suspect.row.number: suspect for suspect in suspects}
        for suspect, figures in zip(
            suspects, self._sums.figures([each.row for each in suspects]), strict=True
        ):
            suspect.figures = figures
        self._find_rollup(cells, suspects)
        self._labels.update(each.name for each in suspects if each.is_marked and len(self._labels) < 2)
        starts = set(breaks)
        numbers = sorted(starts | by_number.keys())
        for number, above in zip(
            numbers, self._sums.add(cells.columns, list(map(cells.position, numbers))), strict=True
        ):
            yield from self._look_down(self._place(above))
            if number in starts:
                self._add_start(self._place(above))
            if number in by_number:
                yield from self._look_up(by_number[number], above)
        if is_last:
            end = self._place(self._sums.total)
            yield from self._look_down(end)
            yield from (self._give_up(suspect, end) for suspect in list(self._waiting))

    def _find_rollup(self, cells: Cells, suspects: Sequence[Suspect]) -> None:
        """Mark the unlabelled suspects if each run of rows between two of them adds up to one of the two."""
        plain = [each for each in suspects if each.is_sparse and not (each.is_marked or each.has_particulars)]
        if len(plain) < _SUBTOTALS_OF_A_ROLLUP:
            return
        positions = [cells.position(each.row.number) for each in plain]
        places = zip(plain, RunningSums(self._sums.lanes).add(cells.columns, positions), strict=True)
        runs = [
            (end - start.plus(self._own(upper)), upper, lower)
            for (upper, start), (lower, end) in pairwise(places)
        ]
        runs = [each for each in runs if each[0].rows > 0]
        adds_up = (
            any(self._sums.match(each.row, each.figures, run, may_round=False).share > 0.5 for each in beside)
            for run, *beside in runs
        )
        if len(runs) > 1 and all(adds_up):
            for each in plain:
                each.is_rolled_up = True

    def _place(self, above: Sums) -> _Place:
        return _Place(above - self._suspects, above - self._totals)

    def _add_start(self, place: _Place) -> None:
        self._starts.append(place)
        if len(self._starts) > _MOST_STARTS:
            del self._starts[_MOST_STARTS // 2]

    def _own(self, suspect: Suspect) -> Sums:
        """What the row adds to the running sums. A misfit is not among the columns."""
        return self._sums.zero if suspect.row.is_misfit else Sums.of_row(suspect.figures)

    def _verdict(self, suspect: Suspect, run: Sums, *, is_below: bool = False) -> Verdict | None:
        """What the suspect is, if its figures are the sums of this run. None if they are not."""
        pairs = zip(self._sums.lanes, suspect.figures, strict=True)
        figures = [figure * (lane.column >= suspect.start) for lane, figure in pairs]
        if suspect.label is not None and not any(figures):
            figures = suspect.figures
        match = self._sums.match(
            suspect.row, figures, run, may_round=suspect.is_marked and not suspect.is_faint
        )
        is_nil = not any(figures) and suspect.row.has_values and all(abs(each) < 1e-6 for each in run.figures)
        if is_nil and figures and (suspect.is_bare or suspect.is_certain):
            match = Match(digits=1, share=1, rows=run.rows)
        has_company = self._totals.rows > 0 or (len(self._labels) > 1 and not is_below)
        return suspect.verdict_on_match(match, has_company=has_company) if run.rows else None

    def _look_up(self, suspect: Suspect, above: Sums) -> Iterator[tuple[Suspect, Verdict]]:
        """Compare it with each run that ends here, from the shortest."""
        place, own = self._place(above), self._own(suspect)
        self._suspects = self._suspects.plus(own)
        if suspect.is_faint and suspect.name in self._names:
            yield suspect, "data"
            return
        last = len(self._starts) - 1
        for at in range(last, -1, -1) if suspect.is_marked and suspect.may_stand_above else sorted({last, 0}):
            start = self._starts[at]
            verdict = self._verdict(suspect, place.unmarked - start.unmarked)
            if not verdict and (verdict := self._verdict(suspect, place.counted - start.counted)):
                # The sum holds the suspects in this run, so they are data, unless no data is marked so.
                inside = [
                    each for each, below in self._waiting.items() if below.counted.rows > start.counted.rows
                ]
                yield from (self._settle(each, "data") for each in inside if not each.is_certain)
            if verdict:
                yield self._settle(suspect, verdict)
                del self._starts[at + 1 :]
                self._add_start(self._place(above.plus(own)))
                return
        below = self._place(above.plus(own))
        follows_totals = not place.unmarked.rows or self._totals.rows > 0
        may_head_a_group = above.rows == 0 or (suspect.is_sparse and follows_totals)
        if not suspect.may_stand_above or not (suspect.is_marked or may_head_a_group):
            yield suspect, suspect.verdict_without_match(is_suggestive=False)
            return
        self._waiting[suspect] = below
        if suspect.is_certain or suspect.is_out_of_place or not any(suspect.figures):
            self._add_start(below)
        if len(self._waiting) > _MOST_WAITING:  # The first may be the total of the whole table.
            yield self._give_up(list(self._waiting)[1], None)

    def _look_down(self, place: _Place) -> Iterator[tuple[Suspect, Verdict]]:
        """Compare each waiting suspect with the run from it down to here."""
        for suspect, below in list(self._waiting.items()):
            runs = (place.unmarked - below.unmarked, place.counted - below.counted)
            if verdict := next(
                filter(None, (self._verdict(suspect, run, is_below=True) for run in runs)), None
            ):
                yield self._settle(suspect, verdict)

    def _give_up(self, suspect: Suspect, end: _Place | None) -> tuple[Suspect, Verdict]:
        """Judge a waiting suspect that no run has matched. `end` is the table's end, if that is reached."""
        is_at_an_end = suspect.is_last or self._waiting[suspect].counted.rows <= 1
        is_close = bool(end and suspect.is_bare and is_at_an_end and _dwarfs(suspect.figures, end.unmarked))
        return self._settle(
            suspect, suspect.verdict_without_match(is_suggestive=is_close or self._totals.rows > 0)
        )

    def _settle(self, suspect: Suspect, verdict: Verdict) -> tuple[Suspect, Verdict]:
        self._waiting.pop(suspect, None)
        if verdict != "data":
            self._totals = self._totals.plus(self._own(suspect))
        elif suspect.is_faint and len(self._names) < _MOST_NAMES:
            self._names.add(suspect.name)
        return suspect, verdict


def _dwarfs(figures: Figures, others: Sums) -> bool:
    """Whether every figure is nearly all other rows together, or more, as that of a stale total is.

    Exactly a half of them counts too: it is the total of rows that have unmarked subtotals among them.
    """
    shares = [
        figure / total for figure, total in zip(figures, others.figures, strict=True) if figure and total
    ]
    return (
        others.rows > 1
        and bool(shares)
        and (min(shares) >= 0.9 or all(abs(share - 0.5) < 1e-9 for share in shares))
    )
