"""Single rows as text, and the profile of a table's data that any other row is compared with."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from extractor.tables.cell_kinds import FIGURES, CellKind, kind_of

SAMPLE_ROWS = 120
"""The header and the dialect are found among this many rows that are not blank."""

MOST, MANY = 0.75, 0.4
"""The shares of a column's cells that a `DataProfile` can ask to be values."""

_CELLS_OF_A_FULL_VOTE = 3


@dataclass(eq=False)
class TextRow:
    """One row of a sheet or a delimited file. Columns are counted from 0."""

    number: int
    """As a spreadsheet shows it, from 1."""
    cells: Sequence[str]
    is_ragged: bool = False
    """It has more or fewer fields than the table has columns."""

    def __post_init__(self) -> None:
        self.filled = [column for column, cell in enumerate(self.cells) if cell.strip()]
        """The columns in which it has more than spaces."""

    @cached_property
    def kinds(self) -> dict[int, CellKind]:
        """The kind of each cell that holds something other than a spelling of null, by column."""
        return {column: kind for column in self.filled if (kind := kind_of(self.cells[column]))}

    def columns_of(self, *kinds: CellKind) -> list[int]:
        """The columns in which it has a cell of one of these kinds."""
        return [column for column, kind in self.kinds.items() if kind in kinds]

    @property
    def has_values(self) -> bool:
        """Whether it has a number, a date or any other cell that is not words."""
        return any(kind != "words" for kind in self.kinds.values())

    @property
    def text(self) -> str:
        """The row as messages quote it."""
        return ", ".join(map(self.cell, self.filled))

    @property
    def first(self) -> str:
        """The first cell that is filled."""
        return self.cell(self.filled[0]) if self.filled else ""

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    @property
    def is_caption(self) -> bool:
        """Whether it is a label with a colon and at most one more cell, such as `Source:,Billing`.

        `Name:,City:` is no caption, but the header of a form.
        """
        if len(self.filled) > 2 or not self.first.endswith(":"):
            return False
        return len(self.filled) == 1 or not self.cell(self.filled[1]).endswith((":", "?"))


class DataProfile:
    """What some rows of data have in common."""

    def __init__(self, rows: Sequence[TextRow], share: float) -> None:
        """A column is typed if more than `share` of its cells are values."""
        self.rows = rows
        counts: dict[int, Counter[CellKind]] = defaultdict(Counter)
        for row in rows:
            for column, kind in row.kinds.items():
                counts[column][kind] += 1

        self.typed: dict[int, CellKind] = {}
        """The usual kind of each typed column, from left to right."""
        for column, kinds in sorted(counts.items()):
            words = kinds.pop("words", 0)
            if words * share < kinds.total() * (1 - share):
                self.typed[column] = kinds.most_common(1)[0][0]

        self.figures = {column for column, kind in self.typed.items() if kind in FIGURES}
        """The typed columns that can be summed."""

        always_filled = {column for column in counts if all(row.cell(column) for row in rows)}
        first_column = min(counts, default=0)
        self.identifying = always_filled - (self.figures - {first_column})
        """The columns that say what a row is about, and that every row fills.

        They hold words or dates. Numbers in the first column count too, since they are likely to be IDs.
        """

        self.amounts = self.figures - self.identifying
        """The columns of figures that are no IDs."""

    def values_in_place(self, row: TextRow) -> list[int]:
        """The typed columns in which the row has a value of the usual kind."""
        return [column for column, kind in self.typed.items() if row.kinds.get(column) == kind]

    def words_for_values(self, row: TextRow) -> list[int]:
        """The typed columns in which the row has words."""
        return [column for column in self.typed if row.kinds.get(column) == "words"]

    def holds_above(self, row: TextRow, column: int) -> bool:
        """Whether an earlier row has the same cell in this column."""
        return any(each.cell(column) == row.cell(column) for each in self.rows if each.number < row.number)


def usual_width(rows: Sequence[TextRow]) -> int:
    """The number of fields that most rows have. Titles and notes, which fill a cell or two, count less."""
    votes = Counter[int]()
    for row in reversed(rows):
        votes[len(row.cells)] += min(len(row.filled), _CELLS_OF_A_FULL_VOTE)
    return votes.most_common(1)[0][0]
