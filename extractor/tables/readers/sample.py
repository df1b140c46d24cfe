"""A table's first rows, and what each of them looks like: a title, names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise
from string import ascii_letters, digits
from typing import NamedTuple

from extractor.tables.inference.context import ERROR_CELLS, NULL_SPELLINGS

SAMPLE_ROWS = 120
_MOST_TITLE_ROWS = 40

_KINDS = re.compile(
    r"(?P<date>(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4})"
    r"(?:[t ,].*)?)"
    r"|(?P<number>[-+(]?[$€£¥]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?[$€£¥]?[-)]?)|(?P<boolean>true|false)"
    r"|(?P<time>\d\d?:\d\d[\d:.]* ?(?:[ap]m)?)|(?P<percent>[-+]?\d[\d.,]* ?%)"
    r"|(?P<email>[^\s@]+@\S+\.\S+)|(?P<link>https?://\S+)|(?P<hash>[\da-f]{8}[\da-f-]{16,})",
    re.IGNORECASE,
)
_SHAPES = str.maketrans(digits + ascii_letters, "9" * 10 + "a" * 26 + "A" * 26)
_NO_VALUE = {"", *NULL_SPELLINGS, *ERROR_CELLS}
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(
    r"[(\[][^\d]{1,20}[)\]]|[-–%$€£¥₹#]|°[CF]?|USD|EUR|GBP|CHF|JPY|pcs|units?|count|days?|years?"
    r"|(?:[kMmcµ]?(?:g|m|s|l|L|W|Wh|V|A|Pa|Hz)|t|lbs?|h|min|sec|ft|mph|ppm)[²³23]?(?:/\w{1,3})?"
)


class Line(NamedTuple):
    """A row that is not blank."""

    first: int
    last: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.strip()]

    @property
    def text(self) -> str:
        return ", ".join(self.cells[index] for index in self.filled)

    @property
    def starts_with_value(self) -> bool:
        return _kind(self.cells[self.filled[0]]) != "text"


def usual_width(rows: Sequence[Line]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def is_padded(rows: Sequence[Line]) -> bool:
    """Whether spaces are layout: half of the cells, or more, have them."""
    cells = [row.cells[index] for row in rows for index in row.filled]
    return 2 * sum(cell != cell.strip() for cell in cells) >= max(len(cells), 1)


def _kind(cell: str) -> str | None:
    text = cell.strip()
    match = _KINDS.fullmatch(text[:100])
    return None if text in _NO_VALUE else match.lastgroup if match else "text"


class Sample:
    def __init__(self, rows: Sequence[Line]) -> None:
        self.rows = rows
        width = usual_width(rows[len(rows) // 2 :])
        regular = [row for row in rows if len(row.cells) == width]
        self.used = {index for row in regular for index in row.filled}
        self.typed: dict[int, str] = {}
        lower = [row for row in regular if row is not rows[0]] or regular
        for index in self.used:
            kinds = Counter(filter(None, (_kind(row.cells[index]) for row in lower[len(lower) // 2 :][-20:])))
            if kinds and (kind := kinds.most_common(1)[0][0]) != "text":
                self.typed[index] = kind

    def _over_typed(self, row: Line) -> list[tuple[str, str | None, str]]:
        cells = ((row.cells[index], kind) for index, kind in self.typed.items() if index < len(row.cells))
        return [(cell.strip(), _kind(cell), kind) for cell, kind in cells]

    def is_data(self, row: Line) -> bool:
        """One odd cell, such as `unknown`, does not make a header of a row of values."""
        cells = [entry for entry in self._over_typed(row) if entry[1]]
        if not cells:
            spells_null = any(text for text, _, _ in self._over_typed(row))
            return spells_null or self._recurs(row) or self._has_codes(row)
        values = [text for text, found, kind in cells if found == kind]
        if cells[0][1] != cells[0][2] or 2 * len(values) < len(cells):
            return False
        return not self._are_names(values, row, is_beside_names=len(values) < len(cells))

    def _are_names(self, values: list[str], row: Line, *, is_beside_names: bool) -> bool:
        """Years, or the numbers 0, 1, 2…, make a header even over numbers. A lone 2000 may be the rent."""
        if all(map(_YEAR.fullmatch, values)):
            steps = [abs(int(left) - int(right)) for left, right in pairwise(values)]
            above_years = all(_YEAR.fullmatch(text) for text, _, _ in self._over_typed(self.rows[-1]))
            is_series = bool(steps) and all(0 < step <= 10 for step in steps)
            return is_beside_names or (is_series and not above_years)
        counting = [str(number) for number in range(len(values) + 1)]
        if is_beside_names:
            return len(values) > 2 and values in (counting[:-1], counting[1:])
        return len(row.filled) == len(values) > 1 and values == counting[:-1]

    @cached_property
    def _cells(self) -> Counter[tuple[int, str]]:
        """How many different rows have each. A header that is repeated counts once."""
        rows = {tuple(row.cells) for row in self.rows if 2 * len(row.filled) > len(self.used)}
        return Counter(entry for cells in rows for entry in enumerate(cells))

    def _recurs(self, row: Line) -> bool:
        """A column seldom holds its own name."""
        return any(
            self._cells[index, row.cells[index]] > 1 and _kind(row.cells[index]) for index in row.filled
        )

    def _has_codes(self, row: Line) -> bool:
        """Such as `A-1001` above `B-2040`."""
        last = self.rows[-1]
        shapes = (
            (a.translate(_SHAPES), b.translate(_SHAPES)) for a, b in zip(row.cells, last.cells, strict=False)
        )
        return row is not last and any(own == other and own.count("9") > 1 for own, other in shapes)

    def _has_values(self, row: Line) -> bool:
        return any(found == kind for _, found, kind in self._over_typed(row))

    def names_typed_columns(self, row: Line) -> bool:
        named = sum(found == "text" for _, found, _ in self._over_typed(row))
        return 2 * named > len(self.typed) and not self._has_values(row) and not self.is_units(row)

    def _spans_table(self, row: Line) -> bool:
        filled = row.filled
        is_comment = row.cells[0].startswith("# ") and len(row.cells) != len(self.rows[-1].cells)
        lacks_only_first = filled[-1] == max(self.used) > 0 and len(filled) + 1 >= len(self.used)
        return not is_comment and (2 * len(filled) > len(self.used) or lacks_only_first)

    def header_index(self) -> int:
        rows = self.rows[:_MOST_TITLE_ROWS]
        at = next((index for index, row in enumerate(rows) if self._spans_table(row)), 0)
        for index in range(at + 1, len(rows)):
            if self._is_better(rows[index], rows[index - 1], rows[at]):
                at = index
            elif self.is_data(rows[index]) and self._spans_table(rows[index]):
                break
        # Rather a sparse header than a row of data in its place.
        while at and self.is_data(rows[at]):
            at -= 1
        return at

    def table_above(self, at: int) -> int | None:
        """Where rows begin that are too much like a table to be left out as titles."""
        for filled, group in groupby(range(at), lambda index: self.rows[index].filled):
            indices = list(group)
            rows = [self.rows[index] for index in indices]
            if self._heads_rows(indices[0], at):
                return indices[0]
            if len(rows) < 3 or len(filled) < 2 or self._is_label(rows[1]):
                continue
            columns = ({_kind(row.cells[index]) for row in rows[1:]} for index in filled)
            has_figures = len(rows) > 3 and any(len(kinds) == 1 and kinds != {"text"} for kinds in columns)
            if len(filled) > 2 or len(filled) == len(self.used) or has_figures:
                return indices[0]
        return None

    def _heads_rows(self, index: int, end: int) -> bool:
        """Whether it names every column, and rows follow. Details come in pairs, so pairs need two rows."""
        row = self.rows[index]
        names_all = set(row.filled) == self.used and all(_kind(row.cells[at]) == "text" for at in row.filled)
        rows_below = end - index - 1
        return names_all and not self._is_label(row) and rows_below >= (1 if len(self.used) > 2 else 2)

    def _is_better(self, row: Line, previous: Line, best: Line) -> bool:
        """Details such as `Source,Billing` can be as wide as a narrow table."""
        if self.is_data(best) and len(best.filled) >= len(self.used):
            return False
        if self._recurs(row):
            return False
        fuller = len(row.filled) > len(best.filled)
        after_gap = row.first > previous.last + 1 and not self._is_double_spaced
        is_label = self._is_label(best)
        if not self.typed:
            return previous is best and (is_label or (fuller and after_gap))
        names_all = sum(found == "text" for _, found, _ in self._over_typed(best)) == len(self.typed)
        is_rival = (
            is_label
            or (fuller and not names_all)
            or (after_gap and len(row.filled) >= len(best.filled) + (previous is best))
        )
        return is_rival and self.names_typed_columns(row)

    def _is_label(self, row: Line) -> bool:
        """`Source:,Billing` is one. `Name:,City:` is a form's header, and so is `Name:` over one column."""
        label, *rest = (row.cells[index].rstrip() for index in row.filled)
        is_question = any(cell.endswith((":", "?")) for cell in rest[:1])
        return label.endswith(":") and not is_question and len(self.used) > 1

    @cached_property
    def _is_double_spaced(self) -> bool:
        return len(self.rows) > 2 and all(row.first > above.last + 1 for above, row in pairwise(self.rows))

    def has_groups_above(self, at: int) -> bool:
        return at > 0 and self.rows[at - 1].last + 1 == self.rows[at].first

    def header_span(self, at: int, *, may_look_above: bool) -> tuple[int, int]:
        """A row of group names joins the header only if the names below it repeat, or leave gaps."""
        names = [
            self.rows[at].cells[index].strip() for index in self.used if index < len(self.rows[at].cells)
        ]
        unclear = len(set(names)) < len(names) or "" in names
        grouped = may_look_above and unclear and self.has_groups_above(at) and self.rows[at - 1].filled != [0]
        return at - grouped, at + 1 + (not grouped and self._fills_gaps(at))

    def _fills_gaps(self, at: int) -> bool:
        """Whether the next row names typed columns that this one, a row of merged cells, leaves unnamed."""
        if at + 1 == len(self.rows) or not self.has_groups_above(at + 1):
            return False
        upper, lower = self.rows[at : at + 2]
        gaps = self.typed.keys() - upper.filled
        return bool(gaps) and gaps <= set(lower.filled) and self.names_typed_columns(lower)

    def is_units(self, row: Line) -> bool:
        cells = {index: row.cells[index].strip() for index in row.filled}
        units = [index for index, cell in cells.items() if cell not in _NO_VALUE]
        only_dashes = (
            set(cells.values()) == {"-"} and cells.keys() <= self.typed.keys() and len(cells) < len(self.used)
        )
        return (bool(units) or only_dashes) and all(
            index in self.typed and _UNIT.fullmatch(cells[index]) for index in units
        )

    def may_be_one_column(self) -> bool:
        title = self.rows[0].cells
        return (
            len(title) == 1 and not self.typed and self.has_groups_above(1) and not title[0].startswith("#")
        )
