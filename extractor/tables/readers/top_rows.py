"""Classes each of a table's first rows as a title, names, units or data, for `header` to choose among.

A row is judged against the lower rows of the sample, which are taken to be data.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise
from string import ascii_letters, digits

from extractor.tables.readers.rows import Profile, TextRow, usual_width

_PROFILED_ROWS = 20
_SHAPES = str.maketrans(digits + ascii_letters, "9" * 10 + "a" * 26 + "A" * 26)
_YEAR = re.compile(r"(?:19|20)\d\d")
_BRACKETED = re.compile(r"[(\[]\D.{0,40}[)\]]")
_UNIT = re.compile(
    r"[-–%$€£¥₹#]|°[CF]?|USD|EUR|GBP|CHF|JPY|pcs|units?|count|days?|years?"
    r"|(?:[kMmcµ]?(?:g|m|s|l|L|W|Wh|V|A|Pa|Hz)|t|lbs?|h|min|sec|ft|mph|ppm)[²³23]?(?:/\w{1,3})?"
)


def joined_names(rows: Sequence[TextRow]) -> list[str]:
    """A name for each column, from the rows of a header.

    A group's name reaches over the empty cells to its right, as a merged cell does.
    """
    if len(rows) == 1:
        return list(rows[0].cells)
    names: list[str] = []
    parts = [""] * len(rows)
    for index in range(max(len(row.cells) for row in rows)):
        cells = [row.cell(index) for row in rows]
        inherited = next((level for level, cell in enumerate(cells) if cell), 0)
        parts = parts[:inherited] + cells[inherited:]
        names.append(" ".join(filter(None, parts)))
    return names


class TopRows:
    """The first rows of a table, classed by how they compare with the lower ones."""

    def __init__(self, rows: Sequence[TextRow]) -> None:
        self.rows = rows
        self.width = usual_width(rows[min(len(rows) // 2, _PROFILED_ROWS) :])
        regular = [row for row in rows if len(row.cells) == self.width]
        several = [row for row in regular if len(row.filled) > 1]
        regular = several if len(several) > 1 else regular
        self.used = {index for row in regular for index in row.filled}
        lower = [row for row in regular if row is not rows[0]] or regular
        self.profile = Profile(lower[len(lower) // 2 :][-_PROFILED_ROWS:], share=0.4)

    def header_index(self) -> int:
        """The index of the header, or of the first row of data if no row above that can be the header."""
        best = None
        for index in range(len(self.rows)):
            if self._is_aside(index):
                continue
            if not self.is_data(index):
                best = index if best is None or self._outranks(index, best) else best
            elif best is not None:
                break
            else:
                return self._sparse_header(index)
            if not self.profile.typed and index > best:
                break
        return best or 0

    def _sparse_header(self, index: int) -> int:
        """Go up from the first row of data to a thin row such as `name,,`, for want of a better header."""
        while index and self.is_data(index) and not self._is_comment(self.rows[index - 1]):
            above = self.rows[index - 1]
            if not (self.touches_row_above(index) or len(above.filled) > 1 or len(self.used) == 1):
                break
            index -= 1
        return index

    def _is_aside(self, index: int) -> bool:
        """Whether the row is a comment, a detail of the export, or a title that fills few columns."""
        row = self.rows[index]
        lacks_only_first = row.filled[-1] == max(self.used) > 0 and len(row.filled) + 1 >= len(self.used)
        if self._is_comment(row) or not (2 * len(row.filled) > len(self.used) or lacks_only_first):
            return True
        if not row.is_detail or len(self.used) == 1 or index + 1 == len(self.rows):
            return False
        # Over two columns, `Name:,City` is the header unless something else shows it to be a detail.
        beside = (*self.rows[max(index - 1, 0) : index], self.rows[index + 1])
        is_apart = self._follows_gap(index + 1) or self.names_typed_columns(index + 1)
        return len(self.used) > 2 or is_apart or any(other.is_detail for other in beside)

    def _is_comment(self, row: TextRow) -> bool:
        return row.cells[0].startswith("#") and len(row.cells) != self.width

    def _outranks(self, index: int, best: int) -> bool:
        """Whether this row is a better header than the best one above it.

        The first full row need not be the header: `Source,Billing` is as wide as a narrow table.
        """
        row, upper, typed = self.rows[index], self.rows[best], self.profile.typed
        is_fuller = len(row.filled) > len(upper.filled)
        if len(self.used) == 1 or not typed:
            is_title = self._follows_gap(index) and (is_fuller or self.names_typed_columns(index))
            return is_title and index == best + 1 and not self._recurs(row)
        if not self.names_typed_columns(index):
            return False
        if len(upper.cells) != self.width == len(row.cells) and len(self.profile.named(row)) > 1:
            return True
        if self._follows_gap(index):
            return len(row.filled) >= len(upper.filled) + (index == best + 1)
        has_groups = min(self.used) in upper.filled or len(self.profile.named(upper)) < len(typed)
        return is_fuller and self._is_complete(row) and has_groups

    def is_data(self, index: int) -> bool:
        """Whether the row is like the data below it. One odd cell, such as `unknown`, is allowed."""
        row, typed = self.rows[index], self.profile.typed
        compared = [column for column in typed if column in row.kinds]
        if not compared:
            return any(map(row.cell, typed)) or self._recurs(row) or self._is_like_row_below(index)
        fitting = self.profile.fitting(row)
        if compared[0] not in fitting or 2 * len(fitting) < len(compared):
            return False
        return not self._are_names(row, [row.cell(column) for column in fitting], len(compared))

    def _are_names(self, row: TextRow, values: list[str], compared: int) -> bool:
        """Whether the row's numbers name their columns, as a series of years or 0, 1, 2… does.

        One year with no names beside it is not enough, since 2000 may as well be an amount.
        """
        is_beside_names = len(values) < compared
        if all(map(_YEAR.fullmatch, values)):
            steps = [abs(int(left) - int(right)) for left, right in pairwise(values)]
            above_years = all(_YEAR.fullmatch(self.profile.rows[-1].cell(at)) for at in self.profile.typed)
            is_series = bool(steps) and all(0 < step <= 10 for step in steps)
            return is_beside_names or (is_series and not above_years)
        counting = [str(number) for number in range(len(values) + 1)]
        if is_beside_names:
            return len(values) > 2 and values in (counting[:-1], counting[1:])
        return len(row.filled) == len(values) > 1 and values == counting[:-1]

    def is_surely_data(self, index: int) -> bool:
        """Whether a first row of values cannot be a header.

        Numbers that rise or fall from left to right may be names, as wavelengths or sizes are.
        """
        row, below = self.rows[index], self.rows[index + 1 :]
        compared = [column for column in self.profile.typed if column in row.kinds]
        if len(below) < 4 or len(compared) < 2 or compared != self.profile.fitting(row):
            return False
        if len({row.kinds[column] for column in compared}) > 1:
            return True
        has_corner_name = row.filled[0] not in compared or len(row.filled) < len(self.used)
        return not has_corner_name and (not _is_ordered(row, compared) or _is_ordered(below[0], compared))

    def _is_like_row_below(self, index: int) -> bool:
        """Whether it has a code of the same shape as one below it, as `A-1001` is to `B-2040`."""
        row = self.rows[index]
        shapes = (
            (own.translate(_SHAPES), other.translate(_SHAPES))
            for below in (*self.rows[index + 1 : index + 2], *self.rows[index + 1 :][-1:])
            for own, other in zip(row.cells, below.cells, strict=False)
        )
        return any(own == other and own.count("9") > 1 for own, other in shapes)

    @cached_property
    def _cell_counts(self) -> Counter[tuple[int, str]]:
        """How many different rows have each cell. A header that is repeated counts once."""
        rows = {tuple(row.cells) for row in self.rows if 2 * len(row.filled) > len(self.used)}
        return Counter(entry for cells in rows for entry in enumerate(cells))

    def _recurs(self, row: TextRow) -> bool:
        """Whether a cell comes again in its column. That shows data, as a column seldom holds its name."""
        return any(self._cell_counts[index, row.cells[index]] > 1 for index in row.kinds)

    def names_typed_columns(self, index: int) -> bool:
        """Whether the row has words over most columns of values, and nothing that is like their data."""
        row = self.rows[index]
        named = self.profile.named(row)
        is_like_data = self.profile.fitting(row) or any(
            self._cell_counts[at, row.cells[at]] > 1 for at in named
        )
        return 2 * len(named) > len(self.profile.typed) and not is_like_data and not self.is_units(row)

    def _is_complete(self, row: TextRow) -> bool:
        """Whether it gives each column a name of its own."""
        return len({row.cell(index) for index in self.used} - {""}) == len(self.used)

    def touches_row_above(self, index: int) -> bool:
        return index > 0 and self.rows[index - 1].number + 1 == self.rows[index].number

    def _follows_gap(self, index: int) -> bool:
        """Whether a blank row is above it, in a file that does not have one after every line."""
        is_double_spaced = len(self.rows) > 2 and not any(map(self.touches_row_above, range(len(self.rows))))
        return not self.touches_row_above(index) and not is_double_spaced

    def table_above(self, at: int) -> int | None:
        """Where rows begin that are too much like a table to be left out as titles."""
        for filled, group in groupby(range(at), lambda index: self.rows[index].filled):
            start, *rest = group
            first, below = self.rows[start], [self.rows[index] for index in rest]
            if len(filled) < 2 or any(row.is_detail or row.first[0] == "#" for row in (first, *below[:1])):
                continue
            names_all = set(filled) == self.used and not first.has_values
            has_figures = len(below) > 2 and Profile(below, share=0.99).typed
            if (names_all and at - start > 1 + (len(filled) == 2)) or has_figures:
                return start
            if len(below) > 1 and len(filled) > 2 and len(first.cells) > 1 and not first.has_values:
                return start
        return None

    def header_span(self, at: int) -> tuple[int, int]:
        """The start and end of the header's rows, around the one at `at`.

        Rows beside it belong to it where its names repeat or leave gaps, as merged cells do.
        """
        start, end = at, at + 1
        while self._lacks_names(start, end) and self._has_groups_above(start):
            start -= 1
        for index in range(end, min(end + 3, len(self.rows))):
            if self._completes(start, index):
                end = index + 1
            elif self.rows[index].has_values or min(self.used) in self.rows[index].filled:
                break
        return start, end

    def _lacks_names(self, start: int, end: int) -> set[int]:
        """The columns that these rows do not tell apart."""
        names = dict(enumerate(name.strip() for name in joined_names(self.rows[start:end])))
        counts = Counter(names.get(index) for index in self.used)
        return {index for index in self.used if not names.get(index) or counts[names[index]] > 1}

    def _has_groups_above(self, index: int) -> bool:
        above = self.rows[index - 1]
        is_title = above.filled == [min(self.used)] or above.is_detail or self._is_comment(above)
        return self.touches_row_above(index) and not is_title

    def _completes(self, start: int, index: int) -> bool:
        """Whether the row names a typed column that the header's rows from `start` do not tell apart."""
        row = self.rows[index]
        named = self._lacks_names(start, index) & set(row.filled)
        is_names = not self.is_data(index) and not self.is_units(row) and len(row.filled) > 1
        return is_names and bool(named & self.profile.typed.keys())

    def may_be_second_header(self, index: int) -> bool:
        """Whether words over typed columns are more than one odd value, such as `unknown`."""
        row, above = self.rows[index], self.rows[index - 1]
        names = {row.cell(column) for column in self.profile.named(row)}
        is_apart = self._follows_gap(index) or len(above.cells) != len(row.cells)
        return self._is_complete(row) and (len(names) > 1 or is_apart)

    def is_units(self, row: TextRow) -> bool:
        typed = self.profile.typed.keys()
        if not row.kinds:
            return set(map(row.cell, row.filled)) == {"-"} and typed >= set(row.filled) != self.used
        units = [index for index in row.kinds if index in typed and _UNIT.fullmatch(row.cell(index))]
        units += [index for index in row.kinds if _BRACKETED.fullmatch(row.cell(index))]
        return set(units) == row.kinds.keys() and not typed.isdisjoint(units)

    def may_be_indented_title(self, index: int) -> bool:
        """Whether one cell over two columns of words, as in `,word`, may be a title above their names."""
        if len(self.used) != 2 or self.profile.typed or self.rows[index].filled != [max(self.used)]:
            return False
        below = self.rows[index + 1 : index + 3]
        return len(below) == 2 and self._is_complete(below[0]) and not self.is_data(index + 1)

    def may_be_one_column(self) -> bool:
        """Whether a title may be the header of a single column whose values hold the delimiter."""
        title = self.rows[0]
        is_bare = len(title.cells) == 1 < self.width and not self._is_comment(title)
        return is_bare and not self.profile.typed and self.touches_row_above(1)


def _is_ordered(row: TextRow, columns: Sequence[int]) -> bool:
    """Whether its numbers only rise or only fall. The first may be a corner cell, such as 0."""
    try:
        numbers = [float(row.cell(index)) for index in columns[1:]]
    except ValueError:
        return False
    steps = [right - left for left, right in pairwise(numbers)]
    return len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)
