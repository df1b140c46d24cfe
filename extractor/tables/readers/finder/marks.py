"""How strongly a row is marked as a total. `totals` adds the other half of the evidence, the sums."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from extractor.tables.readers.cells import FIGURES, kind_of
from extractor.tables.readers.rows import Profile, TextRow

Mark = Literal["misplaced", "certain", "likely", "possible", "result", "blank", "faint", "none"]
"""From the strongest to the weakest:

- `misplaced`: a word for a total where the data has dates or numbers, or with nothing beside it.
- `certain`: a label that no data has (`Subtotal`, `Total:`), a formula, or the word beside an empty cell.
- `likely`: a word for a total, which may also be part of a name, as in `Total Wine`.
- `possible`: the bare word, in a row that is otherwise like the data.
- `result`: the name of a line that accounts work out from others, such as `Gross profit`.
- `blank`: no label where the other rows have one.
- `faint`: a label such as `All`, or a weak mark in a row that is otherwise like the data.
- `none`: a name and figures, as any row of a statement has.
"""

STEMS = ("tota", "sum", "gesamt", "ergebnis", "razem", "celkem", "toplam", "итог", "всего", "計", "计", "계")
"""A quick search for these, in any letter case, finds every cell that holds a word for a total."""

_WORD = (
    r"(?:\b(?:(?:sub|grand)?tota(?:ls?|le|les|li|lt|al|is|ux)|(?:zwischen|end)?summe|sum|summa|suma|insgesamt"
    r"|gesamt(?:summe|betrag|ergebnis)?|ergebnis|razem|celkem|toplam|итого?|всего|합계|소계)\b"
    r"|[合小总總][計计]|(?-i:[a-z]Total\b))"
)
_HAS_WORD = re.compile(_WORD, re.IGNORECASE)
_BARE = re.compile(rf"\W*(?:grand )?{_WORD}\W*", re.IGNORECASE)
_NEVER_A_NAME = re.compile(
    r".*\b(?:(?:sub|sous|grand|zwischen)[- ]?(?:totals?|summe)|total g[eé]n[eé]ral|gesamtergebnis)\b.*"
    rf"|\W*{_WORD} ?:.*|.*{_WORD} ?:",
    re.IGNORECASE | re.DOTALL,
)
_RESULT = re.compile(
    r"(?:net|gross|operating) .*(?:profit|loss|income|margin|earnings|sales|revenue|assets|cash|pay|result).*"
    r"|(?:gross|operating) (?:profit|loss|income|margin)\b.*|(?:profit|loss|income)\b.* (?:before|after) .*"
    r"|ebit(?:da)?|net",
    re.IGNORECASE,
)
_ALL = re.compile(r"\(?(?:all|overall|alle|tous|toutes|todos)\b[\w ]{0,30}\)?", re.IGNORECASE)
# SAP marks a subtotal with stars, and a spreadsheet's Subtotal command can write `East Average`.
_STARRED = re.compile(r"\*+(?: .*)?")
_OF_A_GROUP = re.compile(r".+ (?:Average|Count)")
_LONGEST_LABEL = 100


@dataclass(eq=False)
class Suspect:
    """A row that may be a total."""

    row: TextRow
    mark: Mark
    name: str
    """Its label, or another cell by which `drop_rows` and `keep_rows` can pick it."""
    start: int
    """The column in which its label stands or is lacking. A number to the left of that is an ID."""
    is_derived: bool = False
    """A formula or a label such as `Gross profit` says that it may be a difference, as well as a sum."""

    @property
    def is_certain(self) -> bool:
        return self.mark in ("misplaced", "certain")

    @property
    def is_labelled(self) -> bool:
        return self.is_certain or self.mark == "likely"

    @property
    def is_bare(self) -> bool:
        """Whether its label is the word alone, and it names no group."""
        words = [index for index, kind in self.row.kinds.items() if kind == "words"]
        return len(words) == 1 and bool(_BARE.fullmatch(self.name))


def label_of(row: TextRow) -> int | None:
    """The column of the row's first cell that holds a word for a total."""
    cells = ((index, row.cells[index]) for index in row.filled)
    return next((at for at, cell in cells if len(cell) <= _LONGEST_LABEL and _HAS_WORD.search(cell)), None)


def suspect_of(
    row: TextRow, beside: Sequence[TextRow], profile: Profile, *, has_formula: bool
) -> Suspect | None:
    """The row with its mark, or None if it cannot be a total. It is compared with the rows `beside` it."""
    label = label_of(row)
    lacking = sorted(profile.naming - row.kinds.keys())
    start = min(lacking, default=0) if label is None else label
    # Its particulars are what a row of data has and a total has not: a date, an ID or words of its own.
    particulars = [
        cell
        for index, kind in row.kinds.items()
        if (kind not in FIGURES or index < start) and index != label
        if not _STARRED.fullmatch(cell := row.cell(index))
        if all(other.cell(index) != cell for other in beside)
    ]
    if label is not None:
        is_like_data = bool(particulars) or any(other.text == row.text for other in beside)
        mark = _mark_with_label(row, label, profile, bool(lacking), is_like_data, has_formula)
        return Suspect(row, mark, row.cell(label), start, is_derived=has_formula)
    has_figures = any(kind in FIGURES for kind in row.kinds.values())
    if not has_figures or any(kind_of(cell) != "words" for cell in particulars):
        return None
    name = particulars[0] if particulars else row.first
    if len(particulars) > 1:
        return Suspect(row, "none", name, start)
    if has_formula or (lacking and _OF_A_GROUP.fullmatch(name)):
        return Suspect(row, "certain", name, start, is_derived=has_formula)
    if len(name) <= _LONGEST_LABEL and _RESULT.fullmatch(name):
        return Suspect(row, "result", name, start, is_derived=True)
    if lacking:
        return Suspect(row, "faint" if particulars else "blank", name, start)
    name = next(filter(_ALL.fullmatch, map(row.cell, row.filled)), name)
    if _ALL.fullmatch(name):
        return Suspect(row, "faint", name, start)
    return Suspect(row, "none", name, start) if "words" in row.kinds.values() else None


def _mark_with_label(
    row: TextRow, label: int, profile: Profile, is_sparse: bool, is_like_data: bool, has_formula: bool
) -> Mark:
    is_bare = bool(_BARE.fullmatch(row.cell(label)))
    is_never_a_name = has_formula or bool(_NEVER_A_NAME.fullmatch(row.cell(label)))
    if is_like_data and not (is_bare or is_never_a_name):
        return "likely" if is_sparse else "faint"
    if label in profile.typed or (is_bare and row.is_misfit) or (is_never_a_name and len(row.kinds) == 1):
        return "misplaced"
    if is_like_data:
        return "likely" if is_sparse else "possible"
    return "certain" if is_never_a_name or is_sparse else "likely"
