"""Tells totals from data, by evidence: a total is marked as one, and restates the sums of other rows.

The marks are a label that holds a word such as `total`, a formula that sums its own column, and the lack of
the label that all other rows have. The rows that it restates are a run above it or below it, which ends at
another total, a heading, a blank row or an end of the table.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from extractor.tables.readers.blocks import Cells
from extractor.tables.readers.cells import FIGURES
from extractor.tables.readers.rows import Profile, TextRow
from extractor.tables.readers.sums import Figures, Match, RunningSums, Sums, lanes_of

Verdict = Literal["total", "data", "unclear"]

STEMS = ("tota", "sum", "gesamt", "ergebnis", "razem", "celkem", "toplam", "итог", "всего", "計", "计", "계")
"""A quick search for these, in any letter case, finds every cell that may be a label."""

ALL = re.compile(r"\(?(?:all|overall|alle|tous|toutes|todos)\b[\w ]{0,30}\)?", re.IGNORECASE)
"""A label that may be a total's, as `All areas` is, or a name, as `All Saints` is."""

_WORD = (
    r"(?:\b(?:(?:sub|grand)?tota(?:ls?|le|les|li|lt|al|is|ux)|(?:zwischen|end)?summe|sum|summa|suma|insgesamt"
    r"|gesamt(?:summe|betrag|ergebnis)?|ergebnis|razem|celkem|toplam|итого?|всего|합계|소계)\b|[合小总總][計计])"
)
_HAS_WORD = re.compile(_WORD, re.IGNORECASE)
_BARE = re.compile(rf"\W*{_WORD}\W*", re.IGNORECASE)
_NO_NAME = re.compile(
    r".*\b(?:(?:sub|sous|grand|zwischen)[- ]?(?:totals?|summe)|total g[eé]n[eé]ral|gesamtergebnis)\b.*"
    rf"|\W*{_WORD} ?:.*|.*{_WORD} ?:",
    re.IGNORECASE | re.DOTALL,
)
# SAP marks a subtotal with stars, and a spreadsheet's Subtotal command writes `East Average`.
_STARRED = re.compile(r"\*+(?: .*)?")
_OF_A_GROUP = re.compile(r".+ (?:Average|Count)")
_LONGEST_LABEL = 100
# Fewer digits than this agree by chance too often, as in 1, 2, 3.
_TELLING_DIGITS = 3
_SUBTOTALS_OF_A_ROLLUP = 3
_MOST_STARTS, _MOST_WAITING, _MOST_NAMES = 400, 4, 10_000


def label_of(row: TextRow) -> int | None:
    """The column of the row's first cell that holds a word for a total."""
    cells = ((index, row.cells[index]) for index in row.filled)
    return next((at for at, cell in cells if len(cell) <= _LONGEST_LABEL and _HAS_WORD.search(cell)), None)


def _may_be_a_label(cell: str) -> bool:
    return bool(_HAS_WORD.search(cell) or ALL.fullmatch(cell) or _STARRED.fullmatch(cell))


@dataclass(eq=False)
class Suspect:
    """A row that may be a total, with all the evidence but the sums."""

    row: TextRow
    label: int | None
    start: int
    """The column in which its label stands or is lacking. A number to the left of it is an ID."""
    is_certain: bool
    """No row of data is marked so: by a formula, or by a label such as `Subtotal` or `Total:`."""
    is_bare: bool
    """The label is the word alone, which could still be the name of a firm."""
    is_out_of_place: bool
    """The label stands where data has dates or numbers."""
    is_sparse: bool
    """It leaves a column empty that the data always fills."""
    has_particulars: bool
    """Beside its label and figures it has a date, an ID or words of its own, as a row of data does."""
    is_last: bool = False
    is_rolled_up: bool = False
    """It is one of a series of unlabelled subtotals, so even the sum of one row is evidence enough."""
    figures: Figures = field(default_factory=list)

    @classmethod
    def of(cls, row: TextRow, beside: Sequence[TextRow], profile: Profile, *, has_formula: bool) -> "Suspect":
        label = label_of(row)
        text = "" if label is None else row.cell(label)
        is_bare = bool(_BARE.fullmatch(text))
        lacking = sorted(profile.always_filled - row.kinds.keys())
        if label is None:
            lacking = [
                index
                for index in lacking
                if index not in profile.figures or index == min(profile.always_filled)
            ]
        is_sparse, start = bool(lacking), min(lacking, default=0) if label is None else label
        others = [
            index
            for index, kind in row.kinds.items()
            if (kind not in FIGURES or index < start) and not _may_be_a_label(row.cell(index))
        ]
        if label is None and not is_sparse and len(others) == 1 and row.kinds[others[0]] == "words":
            others = []  # It may be a label in other words, such as `All areas`.
        is_whole = len(others) > 2 and not is_sparse
        differs = any(all(other.cell(index) != row.cell(index) for other in beside) for index in others)
        is_statistic = is_sparse and len(others) == 1 and _OF_A_GROUP.fullmatch(row.cell(others[0]))
        is_no_name = has_formula or bool(is_statistic or _NO_NAME.fullmatch(text))
        return cls(
            row,
            label,
            start,
            is_certain=is_no_name and not (is_whole and differs),
            is_bare=is_bare,
            is_out_of_place=label in profile.typed or (row.is_misfit and is_bare),
            is_sparse=is_sparse,
            has_particulars=differs or is_whole,
        )

    @property
    def is_marked(self) -> bool:
        return self.is_certain or self.label is not None

    @property
    def name(self) -> str:
        """A cell by which `drop_rows` or `keep_rows` can pick the row."""
        return (self._says_all or self.row.first) if self.label is None else self.row.cell(self.label)

    @property
    def _says_all(self) -> str | None:
        """Its cell such as `All` or `Overall`, if it has one."""
        return next(filter(ALL.fullmatch, map(self.row.cell, self.row.filled)), None)

    def if_it_adds_up(self, match: Match, *, has_company: bool) -> Verdict | None:
        """None if the match may be chance. `has_company` says that other rows look like totals too."""
        if self.is_certain or self.is_out_of_place:
            return "total" if match.digits else None
        is_telling = match.digits >= _TELLING_DIGITS and match.rows > 1
        if not is_telling and match.share <= 0.5:
            return None
        if self.label is None:
            if self.is_rolled_up and match.share > 0.5:
                return "total"
            return self._if_unlabelled(match) if match.rows > 1 else None
        if not self.has_particulars:
            is_backed = self.is_bare or self.is_sparse or self.is_last or has_company
            return "total" if is_telling or is_backed else None
        if self.is_bare and self.is_sparse:
            return "total"
        if is_telling:
            return "total" if self.is_bare or self.is_sparse else "unclear"
        return None

    def _if_unlabelled(self, match: Match) -> Verdict | None:
        if self.has_particulars:  # A lone text, such as `Carried forward`, may still be a label.
            is_one_text = [kind for kind in self.row.kinds.values() if kind not in FIGURES] == ["words"]
            is_suggestive = self.is_sparse and is_one_text and match.digits > _TELLING_DIGITS
            return "unclear" if is_suggestive else None
        if self.is_sparse:
            return "total" if match.digits >= _TELLING_DIGITS else "unclear" if self.is_last else None
        if self._says_all and match.digits >= _TELLING_DIGITS:
            return "unclear"
        return "unclear" if match.digits > _TELLING_DIGITS and match.rows > 2 else None

    def if_it_does_not(self, *, is_suggestive: bool) -> Verdict:
        """`is_suggestive` says that other rows were totals, or that this one comes close to being one."""
        if not self.is_marked:
            return "data"
        if self.is_out_of_place and (self.is_bare or self.is_certain or not self.has_particulars):
            return "total"
        if not self.row.has_values:
            is_no_name = self.is_certain or (self.is_bare and self.is_last)
            return "total" if len(self.row.kinds) == 1 < len(self.row.cells) and is_no_name else "data"
        if self.is_certain or (self.is_sparse and self.is_bare and self.is_last):
            return "unclear"
        return "unclear" if not self.has_particulars and (self.is_sparse or is_suggestive) else "data"

    @property
    def is_faint(self) -> bool:
        """Nothing speaks for a total but a word in a longer label, as in `Total Wine`."""
        return not (self.is_certain or self.is_bare or self.is_out_of_place or self.is_sparse)

    @property
    def is_worth_a_note(self) -> bool:
        """Whether the report should say so if it is kept as data."""
        return self.is_bare or (self.is_marked and self.is_last and not self.has_particulars)

    @property
    def may_stand_above(self) -> bool:
        return self.is_certain or self.is_bare or not self.has_particulars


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
        return self._sums.zero if suspect.row.is_misfit else Sums(1, suspect.figures)

    def _verdict(self, suspect: Suspect, run: Sums, *, is_below: bool = False) -> Verdict | None:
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
        return suspect.if_it_adds_up(match, has_company=has_company) if run.rows else None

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
        may_head_a_group = not place.unmarked.rows or (suspect.is_sparse and self._totals.rows > 0)
        if not suspect.may_stand_above or not (suspect.is_marked or may_head_a_group):
            yield suspect, suspect.if_it_does_not(is_suggestive=False)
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
        is_at_an_end = suspect.is_last or self._waiting[suspect].counted.rows <= 1
        is_close = bool(end and suspect.is_bare and is_at_an_end and _dwarfs(suspect.figures, end.unmarked))
        return self._settle(suspect, suspect.if_it_does_not(is_suggestive=is_close or self._totals.rows > 0))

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
