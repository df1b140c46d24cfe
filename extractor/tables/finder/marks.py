"""Says how strongly a row is marked as a total, by its looks alone. `restating` checks the sums."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from extractor.tables.cell_kinds import FIGURES, kind_of
from extractor.tables.finder import labels
from extractor.tables.text_rows import DataProfile, TextRow

Mark = Literal["outright", "strong", "likely", "possible", "result", "no_label", "faint", "none"]
"""From the strongest to the weakest:

- `outright`: the file says so. The row starts with `Total:`, has its label where the data has dates or
  numbers, is a balance among dated rows, or is declared a total by its workbook.
- `strong`: a label that no data has (`Subtotal`), a `SUM` formula, or the word beside an empty cell.
- `likely`: a word for a total, which may also be part of a name, as in `Total Wine`.
- `possible`: the bare word, in a row that is otherwise like the data.
- `result`: the name of a line that accounts work out from others, such as `Gross profit`.
- `no_label`: an empty cell where the other rows have their label.
- `faint`: a label such as `All`, or a weak mark in a row that is otherwise like the data.
- `none`: a name and figures, as any row of a statement has.
"""

_ROUGH_FIGURE = re.compile(r"(?:[~≈<>$€£]|ca\.|approx\.?) ?\d")
# `Average` may be the last grade of a scale, but a scale has few grades.
_MOST_GRADES = 5


@dataclass(eq=False)
class TotalCandidate:
    """A row that may be a total."""

    row: TextRow
    mark: Mark
    label: str
    """Empty if it has none."""
    label_column: int
    """Where its label stands or is lacking. A number to the left of that is an ID."""
    is_sparse: bool = False
    """It leaves a cell empty that says, in every row of data, what the row is about."""
    names_its_group: bool = False
    """It has no label, but shares a cell with its neighbour that other rows lack, as `East,,300` does."""
    is_among_notes: bool = False
    """It would be one of the notes below the table, if it had no figure."""

    @property
    def has_figure(self) -> bool:
        return bool(self.row.columns_of(*FIGURES))

    @property
    def is_strong(self) -> bool:
        return self.mark in ("outright", "strong")

    @property
    def is_labelled(self) -> bool:
        """Whether its label, or its workbook, makes it at least likely to be a total."""
        return self.is_strong or self.mark == "likely"

    @property
    def is_bare(self) -> bool:
        """Whether its label is the word alone, and it names no group."""
        return len(self.row.columns_of("words")) == 1 and labels.BARE_TOTAL.matches(self.label)

    @property
    def is_grand(self) -> bool:
        """Whether its label claims to be the total of the whole table."""
        return self.is_bare and not self.label.lower().startswith(("sub", "zwischen"))


RowVerdict = Literal["total", "data", "unclear"]
RowVerdicts = dict[TotalCandidate, RowVerdict]


class MarkReader:
    """Finds one row's mark, by comparing it with the table's data and with the rows that touch it."""

    def __init__(
        self, row: TextRow, neighbours: Sequence[TextRow], profile: DataProfile, *, has_sum_formula: bool
    ) -> None:
        self._row, self._neighbours, self._profile = row, neighbours, profile
        self._has_sum_formula = has_sum_formula
        self._has_figures = bool(row.columns_of(*FIGURES))
        self._total_column = labels.total_column(row)

        lacking = profile.identifying - row.kinds.keys()
        self._is_sparse = bool(lacking)
        if self._total_column is not None:
            self._label_column = self._total_column
        elif lacking:
            self._label_column = min([*lacking, *row.columns_of("words")])
        else:
            self._label_column = 0

        self._texts = {column: row.cell(column) for column in row.kinds if self._is_text(column)}
        self._own_texts = [
            cell
            for column, cell in self._texts.items()
            if all(other.cell(column) != cell for other in neighbours)
        ]
        """The dates, IDs and words of this row that its neighbours lack. Data has some, a total none."""

    def candidate(self) -> TotalCandidate | None:
        """The row with its mark, or None if it cannot be a total."""
        if self._total_column is not None:
            return self._marked(self._mark_with_total_word(), self._row.cell(self._total_column))
        if self._is_a_balance():
            return self._marked("outright", self._row.first)
        if not self._has_figures or any(kind_of(cell) != "words" for cell in self._own_texts):
            return None
        label = next(filter(labels.ALL.matches, self._texts.values()), None)
        label = label or next(iter(self._own_texts), "")
        mark = self._mark_without_total_word(label)
        return self._marked(mark, label) if mark else None

    def _is_a_balance(self) -> bool:
        """Whether it starts with a label such as `Opening balance`, and lacks the date that data has."""
        dates = {column for column in self._profile.identifying if self._profile.typed.get(column) == "date"}
        is_undated = bool(dates) and not self._row.columns_of("date")
        return is_undated and labels.BALANCE.matches(self._row.first)

    def _marked(self, mark: Mark, label: str) -> TotalCandidate:
        names_its_group = mark == "no_label" and any(
            other.cell(column) != cell for column, cell in self._texts.items() for other in self._profile.rows
        )
        return TotalCandidate(self._row, mark, label, self._label_column, self._is_sparse, names_its_group)

    def _is_text(self, column: int) -> bool:
        """Whether the cell describes the row, and is neither one of its figures nor its mark."""
        if column == self._total_column or labels.STARS.matches(self._row.cell(column)):
            return False
        return self._row.kinds[column] not in FIGURES or column < self._label_column

    @property
    def _is_last(self) -> bool:
        """Whether no row touches it from below, or only one such as `Average`."""
        below = (other for other in self._neighbours if other.number > self._row.number)
        return all(labels.SUMMARY.matches(other.first) for other in below)

    def _mark_with_total_word(self) -> Mark:
        """The mark of a row that has a word for a total. The first test that applies decides."""
        row, label = self._row, self._row.cell(self._label_column)
        is_bare = labels.BARE_TOTAL.matches(label)
        starts_under_amounts = self._label_column in self._profile.amounts and label == row.first
        if labels.TOTAL_WITH_COLON.matches(row.first) or (starts_under_amounts and self._is_sparse):
            return "outright"
        if self._has_only_rough_figures() and (self._is_sparse or is_bare):
            return "outright" if self._is_last and is_bare else "strong"

        is_never_a_name = self._has_sum_formula or labels.NEVER_A_NAME.matches(label)
        is_like_data = bool(self._own_texts) or any(other.text == row.text for other in self._neighbours)
        if is_like_data and not (is_bare or is_never_a_name):
            return "likely" if self._is_sparse else "faint"
        stands_alone = is_never_a_name and len(row.kinds) == 1
        lacks_a_field = row.is_ragged and self._has_figures and not self._profile.values_in_place(row)
        if self._label_column in self._profile.typed or (is_bare and lacks_a_field) or stands_alone:
            return "outright"
        if is_like_data:
            return "likely" if self._is_sparse else "possible"
        if is_never_a_name:
            return "strong"
        if not (self._profile.figures or self._has_figures):
            return "possible"
        is_all_it_holds = is_bare and len(row.kinds) == 1
        return "strong" if self._is_sparse or is_all_it_holds else "likely"

    def _has_only_rough_figures(self) -> bool:
        """Whether all it has beside its label is like `~9300`, which neither adds up nor shows it is data."""
        if self._has_figures or not self._own_texts:
            return False
        return all(map(_ROUGH_FIGURE.match, self._own_texts))

    def _mark_without_total_word(self, label: str) -> Mark | None:
        """The mark of any other row, or None if it cannot be a total."""
        if len(self._own_texts) > 1:
            return "none"
        if labels.SUMMARY.matches(label) and self._row.filled[0] in self._profile.words_for_values(self._row):
            return "outright"
        if self._has_sum_formula or self._is_an_average(label):
            return "strong"
        if labels.RESULT.matches(label):
            return "result"
        if self._is_sparse and not label:
            return "no_label"
        if self._is_sparse or labels.ALL.matches(label):
            return "faint"
        return "none" if self._row.columns_of("words") else None

    def _is_an_average(self, label: str) -> bool:
        """Whether it is the average of the table, of the group just totalled, or of a named one."""
        if self._is_last and len(self._profile.rows) > _MOST_GRADES and labels.AVERAGE.matches(label):
            return True
        above = (other for other in self._neighbours if other.number < self._row.number)
        if labels.AVERAGE_OF.matches(label) and any(map(labels.has_total_word, above)):
            return True
        return self._is_sparse and labels.GROUP_STATISTIC.matches(label)
