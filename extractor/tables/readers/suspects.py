"""The marks that make a row a suspect, which is a row that may be a total, and the verdict that they allow.

The marks are a label that holds a word such as `total`, a formula that sums its own column, and the lack of
the label that all other rows have. `totals` adds the other half of the evidence: whether the row adds up.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from extractor.tables.readers.cells import FIGURES
from extractor.tables.readers.rows import Profile, TextRow
from extractor.tables.readers.sums import Figures, Match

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
        """Gather a row's marks, by comparing it with the rows `beside` it and with the data's profile."""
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

    def verdict_on_match(self, match: Match, *, has_company: bool) -> Verdict | None:
        """What the row is, given how it matches the sums of a run. None if the match may be chance.

        `has_company` says that other rows look like totals too.
        """
        if self.is_certain or self.is_out_of_place:
            return "total" if match.digits else None
        is_telling = match.digits >= _TELLING_DIGITS and match.rows > 1
        if not is_telling and match.share <= 0.5:
            return None
        if self.label is None:
            if self.is_rolled_up and match.share > 0.5:
                return "total"
            return self._verdict_without_label(match) if min(match.rows, match.addends) > 1 else None
        if not self.has_particulars:
            is_backed = self.is_bare or self.is_sparse or self.is_last or has_company
            return "total" if is_telling or is_backed else None
        if self.is_bare and self.is_sparse:
            return "total"
        if is_telling:
            return "total" if self.is_bare or self.is_sparse else "unclear"
        return None

    def _verdict_without_label(self, match: Match) -> Verdict | None:
        if self.has_particulars:  # A lone text, such as `Carried forward`, may still be a label.
            is_one_text = [kind for kind in self.row.kinds.values() if kind not in FIGURES] == ["words"]
            is_suggestive = self.is_sparse and is_one_text and match.digits > _TELLING_DIGITS
            return "unclear" if is_suggestive else None
        if self.is_sparse:
            return "total" if match.digits >= _TELLING_DIGITS else "unclear" if self.is_last else None
        if self._says_all and match.digits >= _TELLING_DIGITS:
            return "unclear"
        return "unclear" if match.digits > _TELLING_DIGITS and match.rows > 2 else None

    def verdict_without_match(self, *, is_suggestive: bool) -> Verdict:
        """What the row is, given that it is the sum of no run.

        `is_suggestive` says that other rows were totals, or that this one comes close to being one.
        """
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
        """Whether it could be the total of the rows below it, and so is worth waiting for."""
        return self.is_certain or self.is_bare or not self.has_particulars
