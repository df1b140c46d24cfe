"""Says of each of a table's first rows whether it looks like a title, names, units or data.

A row is compared with the lower rows of the sample, which are taken to be data. `header` then chooses.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median_high
from string import ascii_lowercase, ascii_uppercase, digits

import pyarrow as pa

from extractor.tables.cell_kinds import FIGURES, figures_of, whole_digits
from extractor.tables.text_rows import MANY, DataProfile, TextRow, usual_width

_PROFILED_ROWS = 20
_ROWS_THAT_SHOW_A_PATTERN = 4
_MOST_YEARS_APART = 10
_FEWEST_IN_A_SERIES = 3
"""Two figures always rise or fall, so it takes this many to show an order."""
# Turns `A-1001` into its shape, `A-9999`.
_SHAPES = str.maketrans(
    dict.fromkeys(digits, "9") | dict.fromkeys(ascii_lowercase, "a") | dict.fromkeys(ascii_uppercase, "A")
)
_YEAR = re.compile(r"(?:19|20)\d\d")
# A year, a month or day such as 202601, or the 0 with which pandas names a column.
_NUMBER_FOR_A_NAME = re.compile(rf"{_YEAR.pattern}(?:\d\d){{0,2}}|0")
# An amount is often round, and the year that names a column seldom is.
_ROUND_AMOUNT = re.compile(r"(?:19|20)[05]0")
_USUAL_COLUMN_NAME = re.compile(
    r"(?:\w+[ _])?name|region|country|state|county|district|city|town|area|shop|store|branch|department|team"
    r"|category|item|product|customer|supplier|metric|indicator|description|label|month|quarter",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[(\[]\D.{0,40}[)\]]")
_UNIT = re.compile(
    r"[-–%$€£¥₹#]|°[CF]?|USD|EUR|GBP|CHF|JPY|pcs|[$€£]?(?:m|bn|k|'?000s?)|no\.|units?|count|days?|years?"
    r"|(?:[kMmcµ]?(?:g|m|s|l|L|W|Wh|V|A|Pa|Hz)|t|lbs?|h|min|sec|ft|mph|ppm)[²³23]?(?:/\w{1,3})?"
)


class TopRows:
    """The first rows of a table that are not blank. Methods take a row's index among these."""

    def __init__(self, rows: Sequence[TextRow]) -> None:
        self.rows = rows
        self.width = usual_width(rows[min(len(rows) // 2, _PROFILED_ROWS) :])
        """The number of fields in a row of data."""
        regular = [row for row in rows if len(row.cells) == self.width]
        with_several_cells = [row for row in regular if len(row.filled) > 1]
        if len(with_several_cells) > 1:
            regular = with_several_cells
        self.used = {column for row in regular for column in row.filled}
        """The columns that hold anything."""
        below_the_first = [row for row in regular if row is not rows[0]] or regular
        lower_half = below_the_first[len(below_the_first) // 2 :]
        self.profile = DataProfile(lower_half[-_PROFILED_ROWS:], MANY)

    def is_title(self, index: int) -> bool:
        """Whether the row is a comment, a caption such as `Source:,Billing`, or fills few columns."""
        if self.is_comment(index) or self._fills_few_columns(index):
            return True
        if not self.rows[index].is_caption or len(self.used) == 1 or index + 1 == len(self.rows):
            return False
        if len(self.used) > 2:
            return True
        # Over two columns, `Name:,City` is the header unless something else shows it to be a caption.
        neighbours = (*self.rows[max(index - 1, 0) : index], self.rows[index + 1])
        is_above_the_table = self.follows_blank(index + 1) or self.names_typed_columns(index + 1)
        return is_above_the_table or any(other.is_caption for other in neighbours)

    def _fills_few_columns(self, index: int) -> bool:
        """Whether it fills half of the columns or fewer, unless it names as many as a row of data fills."""
        filled = self.rows[index].filled
        reaches_the_last_column = filled[-1] > 0 and filled[-1] == max(self.used)
        lacks_only_the_first = reaches_the_last_column and len(filled) + 1 >= len(self.used)
        if len(filled) > len(self.used) / 2 or lacks_only_the_first:
            return False
        is_as_full_as_data = len(filled) >= max(2, median_high(len(row.filled) for row in self.profile.rows))
        return not (is_as_full_as_data and self.names_typed_columns(index))

    def is_first_heading(self, index: int) -> bool:
        """Whether it is one cell of words below titles, and more such rows start groups further down."""
        if index == 0 or not self.profile.figures or len(self.used) < 2:
            return False
        shape = [min(self.used)]
        alike = (below for below in range(index + 1, len(self.rows)) if self.rows[below].filled == shape)
        starts_groups = any(self.follows_blank(below) and below + 1 < len(self.rows) for below in alike)
        return self.rows[index].filled == shape and not self.rows[index].has_values and starts_groups

    def is_comment(self, index: int) -> bool:
        """Whether it starts with `#`, and has another number of fields than the data."""
        return self.rows[index].cells[0].startswith("#") and len(self.rows[index].cells) != self.width

    def is_units(self, index: int) -> bool:
        """Whether the row has only well-known units, such as `kg`, `(in EUR)` or `-` for none."""
        row, typed = self.rows[index], set(self.profile.typed)
        if not row.kinds:
            has_only_dashes = all(row.cell(column) == "-" for column in row.filled)
            return has_only_dashes and typed.issuperset(row.filled) and set(row.filled) != self.used
        units = {column for column in row.kinds if column in typed and _UNIT.fullmatch(row.cell(column))}
        units |= {column for column in row.kinds if _BRACKETED.fullmatch(row.cell(column))}
        return units == set(row.kinds) and not typed.isdisjoint(units)

    def describes_columns(self, index: int) -> bool:
        """Whether a row just below the header tells more of its columns, as `,,degC,mm` does.

        It has only words, over columns of values or empty ones, and nothing where data says what it is.
        """
        row, identifying = self.rows[index], self.profile.identifying
        words = self.profile.words_for_values(row)
        if len(row.filled) < 2 or not words or row.has_values or self._recurs(row, words):
            return False
        others = set(row.filled).difference(words)
        if any(below.cell(column) for column in others for below in self.rows[index + 1 :]):
            return False
        return bool(identifying) and min(identifying) not in words and self.touches_row_above(index)

    def is_data(self, index: int) -> bool:
        """Whether the row is like the data below it. One odd cell, such as `unknown`, is allowed."""
        row = self.rows[index]
        compared = self._typed_columns_of(row)
        if not compared:
            spells_null = any(row.cell(column) for column in self.profile.typed)
            return spells_null or self._recurs(row, row.kinds) or self._is_like_a_row_below(index)
        in_place = self.profile.values_in_place(row)
        if compared[0] not in in_place or len(in_place) < len(compared) / 2:
            return False
        return not self._has_numbers_for_names(index, in_place)

    def has_a_date_beside_an_amount(self, index: int) -> bool:
        """Whether it has a date, and an amount for each date. No header does, whatever lies below it."""
        row = self.rows[index]
        amounts = [column for column in row.columns_of("number") if not _YEAR.fullmatch(row.cell(column))]
        return 0 < len(row.columns_of("date")) <= len(amounts)

    def has_years_or_amounts(self, index: int) -> bool:
        """Whether all of the row's values are like 2024, which may be a year or an amount."""
        row = self.rows[index]
        values = [row.cell(column) for column in self._typed_columns_of(row)]
        return bool(values) and all(map(_YEAR.fullmatch, values))

    def values_may_be_names(self, index: int) -> bool:
        """Whether a row that is like the data could still be the header.

        Words could. So could years, dates or unusual whole numbers beside a name, and a series such as sizes.
        """
        row, below = self.rows[index], self.rows[index + 1 :]
        columns = self._typed_columns_of(row)
        if not below or not columns or columns != self.profile.values_in_place(row):
            return True
        if self.has_years_or_amounts(index):
            return not self._are_amounts(index, columns)
        kinds = {row.kinds[column] for column in columns}
        if len(kinds) > 1 or kinds.isdisjoint([*FIGURES, "date"]):
            return False
        if len(columns) == 1:
            return bool(_NUMBER_FOR_A_NAME.fullmatch(row.cell(columns[0])))
        if kinds == {"date"}:
            return row.filled[-len(columns) :] == columns
        starts_with_a_name = row.filled[0] not in columns or len(row.filled) < len(self.used)
        if starts_with_a_name:
            return self._may_name_columns(index, columns)
        if len(below) < _ROWS_THAT_SHOW_A_PATTERN:
            return True
        series = columns[1:]  # The first may be the corner of a matrix, such as 0.
        if len(series) < _FEWEST_IN_A_SERIES:
            return False
        return _rise_or_fall(row, series) and not _rise_or_fall(below[0], series)

    def names_typed_columns(self, index: int) -> bool:
        """Whether the row has words over most columns of values, and nothing that is like their data."""
        row = self.rows[index]
        words = self.profile.words_for_values(row)
        if len(words) <= len(self.profile.typed) / 2:
            return False
        is_like_data = self.profile.values_in_place(row) or self._recurs(row, words)
        return not is_like_data and not self.is_units(index)

    def touches_row_above(self, index: int) -> bool:
        """Whether there is a row above it, with no blank one between them."""
        return index > 0 and self.rows[index - 1].number + 1 == self.rows[index].number

    def follows_blank(self, index: int) -> bool:
        """Whether a blank row is above it, in a file that does not have one after every line."""
        is_double_spaced = len(self.rows) > 2 and not any(map(self.touches_row_above, range(len(self.rows))))
        return not self.touches_row_above(index) and not is_double_spaced

    def _may_name_columns(self, index: int, columns: list[int]) -> bool:
        """Whether the row's figures are periods, a series, or whole numbers unlike those below."""
        row = self.rows[index]
        cells = [row.cell(column) for column in columns]
        if _NUMBER_FOR_A_NAME.fullmatch(cells[0]) and all(map(str.isdigit, cells)):
            return True
        are_two_numbers = len(columns) == 2 and row.kinds[columns[0]] == "number"  # They always rise or fall.
        is_series = not are_two_numbers and _rise_or_fall(row, columns)
        return is_series or (all(map(str.isdigit, cells)) and self._are_unlike_those_below(index, columns))

    def _typed_columns_of(self, row: TextRow) -> list[int]:
        return [column for column in self.profile.typed if column in row.kinds]

    def _has_numbers_for_names(self, index: int, columns: list[int]) -> bool:
        """Whether the row's numbers in these columns are years or a count such as 0, 1, 2, that name them.

        `Rent,2000` may as well be data. So the numbers must stand beside what is plainly a column's name, be
        unlike the values below them, or be a series that is hardly chance.
        """
        row = self.rows[index]
        values = [row.cell(column) for column in columns]
        are_years = all(map(_YEAR.fullmatch, values))
        counts_up = _counts_from(0, values) or _counts_from(1, values)
        is_a_count = counts_up and len(values) >= _FEWEST_IN_A_SERIES
        are_periods = all(map(_NUMBER_FOR_A_NAME.fullmatch, values))
        if (are_periods or is_a_count) and _USUAL_COLUMN_NAME.fullmatch(row.first):
            return True
        if are_years or is_a_count:
            has_words_over_values = len(columns) < len(self._typed_columns_of(row))
            are_round = all(map(_ROUND_AMOUNT.fullmatch, values))
            if has_words_over_values or (not are_round and self._are_unlike_those_below(index, columns)):
                return True
        if len(values) < 2:
            return False
        if are_years:
            steps = [abs(int(left) - int(right)) for left, right in pairwise(values)]
            is_over_years = all(_YEAR.fullmatch(self.profile.rows[-1].cell(at)) for at in self.profile.typed)
            return all(0 < step <= _MOST_YEARS_APART for step in steps) and not is_over_years
        return len(row.filled) == len(values) and _counts_from(0, values)

    def _are_amounts(self, index: int, columns: list[int]) -> bool:
        """Whether numbers that look like years are plainly values, as in `Rent,2000` above `Food,350`.

        They are if they are round and of the size of some below. They are also if the rows below all have
        years too, or repeat a word of this row.
        """
        row, below = self.rows[index], self.rows[index + 1 :]
        words = row.columns_of("words")
        if not words:
            return False
        is_over_years = all(_YEAR.fullmatch(other.cell(column)) for other in below for column in columns)
        if is_over_years or self._recurs(row, words):
            return True
        are_round = all(_ROUND_AMOUNT.fullmatch(row.cell(column)) for column in columns)
        return are_round and all(self._has_its_size_below(index, column) for column in columns)

    def _are_unlike_those_below(self, index: int, columns: list[int]) -> bool:
        """Whether enough rows show that the row's whole numbers are of another sort than their figures."""
        below = self.rows[index + 1 :]
        with_whole_numbers = (
            column for column in columns if any(row.cell(column).isdigit() for row in below)
        )
        are_alike = any(self._has_its_size_below(index, column) for column in with_whole_numbers)
        return len(below) >= _ROWS_THAT_SHOW_A_PATTERN and not are_alike

    def _has_its_size_below(self, index: int, column: int) -> bool:
        """Whether a number below has as many whole digits as the row's own, give or take one."""
        own = whole_digits(self.rows[index].cell(column))
        numbers = (row.cell(column) for row in self.rows[index + 1 :] if row.kinds.get(column) == "number")
        return any(abs(len(whole_digits(number)) - len(own)) <= 1 for number in numbers)

    def _is_like_a_row_below(self, index: int) -> bool:
        """Whether it has a code shaped like one below, as `A-1001` is to `B-2040`, or both repeat a cell."""
        row, below = self.rows[index], self.rows[index + 1 :]
        if not below:
            return False
        if _repeats_one_cell(row) and _repeats_one_cell(below[0]):
            return True
        for other in (below[0], below[-1]):
            for own_cell, other_cell in zip(row.cells, other.cells, strict=False):
                shape = own_cell.translate(_SHAPES)
                if shape.count("9") > 1 and shape == other_cell.translate(_SHAPES):
                    return True
        return False

    def _recurs(self, row: TextRow, columns: Iterable[int]) -> bool:
        """Whether a cell comes again in its column. That shows data, as a column seldom holds its name."""
        return any(self._cell_counts[column, row.cells[column]] > 1 for column in columns)

    @cached_property
    def _cell_counts(self) -> Counter[tuple[int, str]]:
        """How many different rows have each cell. A header that is repeated counts once."""
        rows = {tuple(row.cells) for row in self.rows if len(row.filled) > len(self.used) / 2}
        return Counter(entry for cells in rows for entry in enumerate(cells))


def _repeats_one_cell(row: TextRow) -> bool:
    """Whether the row has several cells, which are all the same."""
    return len(row.cells) > 1 and len(set(row.cells)) == 1


def _counts_from(first: int, values: Sequence[str]) -> bool:
    """Whether the values count up by one, starting at `first`."""
    return all(value == str(number) for number, value in enumerate(values, first))


def _rise_or_fall(row: TextRow, columns: Sequence[int]) -> bool:
    """Whether the figures only rise or only fall, from left to right."""
    cells = pa.array([row.cell(column) for column in columns], pa.string())
    steps = [right - left for left, right in pairwise(figures_of(cells, ".").drop_null().to_pylist())]
    return bool(steps) and (min(steps) > 0 or max(steps) < 0)
