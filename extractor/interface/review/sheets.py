"""One table of a file as a person sees it: the file's own rows, with what the engine has made of each."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from extractor.base.models import Failure
from extractor.interface.review.raw_rows import LONGEST_CELL, RawRow, RowPages
from extractor.tables.bad_cells import BadCell
from extractor.tables.results import LeftOut, LeftOutReason
from extractor.tables.schema import NUMBER_TYPES, ColumnType
from extractor.tables.text_rows import TextRow

MAX_COLUMNS = 200
"""The most columns that a page shows."""
UNDECODABLE = "It has a character that is not of the file's encoding."


@dataclass(frozen=True)
class SheetColumn:
    name: str
    """Its name in the table."""
    type: ColumnType | None = None
    """None if the column is not read, or its table has failed."""
    table_type: ColumnType | None = None
    """The dataset's type for it, if this file's values do not fit that."""

    @property
    def is_number(self) -> bool:
        return (self.table_type or self.type) in NUMBER_TYPES


@dataclass(frozen=True)
class MarkedCell:
    text: str
    why: str | None = None
    """What is wrong with it."""


@dataclass(frozen=True)
class MarkedRow:
    number: int
    line: int
    cells: list[MarkedCell]
    role: Literal["header", "data", "left_out"]
    reason: LeftOutReason | None
    """Why it is left out."""
    faults: list[BadCell]
    text: str
    """What `drop_rows` and `keep_rows` know it by."""

    @property
    def words_for_values(self) -> list[BadCell]:
        """Its bad cells that have no digit, such as `TBD`. Those may just mean that there is no value."""
        single = (each for each in self.faults if each.column and ", " not in each.column and each.value)
        return [each for each in single if not any(map(str.isdigit, each.value or ""))]


@dataclass(frozen=True)
class SheetPage:
    rows: list[MarkedRow]
    columns: list[SheetColumn]
    columns_not_shown: int
    previous: int | None
    following: int | None
    """The first rows of the pages before and after."""


@dataclass
class ReviewedSheet:
    """A tab, or the only table of a file or a member."""

    tab: str | None
    pages: RowPages
    dataset: str | None = None
    rows: int | None = None
    """How many of its rows are data, or None if it has failed."""
    error: Failure | None = None
    """Why it has failed. The message may quote cells."""
    notes: list[str] = field(default_factory=list)
    columns: list[SheetColumn] = field(default_factory=list)
    left_out: LeftOut = field(default_factory=LeftOut)
    bad_cells: list[BadCell] = field(default_factory=list)
    """The bad cells, in the order of the file."""
    bad_cell_count: int = 0
    """How many bad cells there are, which may be more than `bad_cells` lists."""
    has_grid: bool = False

    def page(self, row: int = 1) -> SheetPage:
        """The page on which a row stands."""
        index = self.pages.page_of(row)
        raw = self.pages.page(index)
        width = max([len(self.columns), *(len(each.cells) for each in raw)])
        columns = [*self.columns, *(SheetColumn("") for _ in range(len(self.columns), width))][:MAX_COLUMNS]
        faults = defaultdict(list)
        for cell in self.bad_cells:
            faults[cell.row].append(cell)
        reasons = {each.row: each.reason for each in self.left_out.rows}
        return SheetPage(
            rows=[self._marked(it, columns, reasons.get(it.number), faults[it.number]) for it in raw],
            columns=columns,
            columns_not_shown=width - len(columns),
            previous=self.pages.first_row(index - 1),
            following=self.pages.first_row(index + 1),
        )

    def bad_rows_around(self, row: int) -> tuple[int | None, int | None]:
        """The nearest rows above and below that have a bad cell. Past either end, it starts again."""
        rows = [cell.row for cell in self.bad_cells]
        if not rows:
            return None, None
        above = max((each for each in rows if each < row), default=rows[-1])
        return above, min((each for each in rows if each > row), default=rows[0])

    def bad_cells_near(self, row: int, count: int) -> list[BadCell]:
        """Return the `count` bad cells that lie around a row."""
        position = bisect_left(self.bad_cells, row, key=lambda cell: cell.row)
        start = max(0, min(position - count // 2, len(self.bad_cells) - count))
        return self.bad_cells[start : start + count]

    def _marked(
        self, raw: RawRow, columns: list[SheetColumn], reason: LeftOutReason | None, faults: list[BadCell]
    ) -> MarkedRow:
        row, header_rows = TextRow(raw.number, raw.cells), self.left_out.header_rows
        if faults:  # The engine had set it aside before it came to doubt that.
            reason = None
        elif not row.filled and self.has_grid:
            reason = "blank"
        elif header_rows and raw.number < header_rows[0]:
            reason = "title"
        whys = {name.partition(".")[0]: it.why for it in faults for name in (it.column or "").split(", ")}
        whys.pop("", None)
        texts = [*raw.cells, *("" for _ in range(len(raw.cells), len(columns)))]
        cells = [
            MarkedCell(text[:LONGEST_CELL], whys.get(column.name) or self._undecodable(text))
            for text, column in zip(texts, columns, strict=False)
        ]
        role: Literal["header", "data", "left_out"] = "left_out" if reason else "data"
        if raw.number in header_rows:
            role, reason = "header", None
        return MarkedRow(raw.number, raw.line, cells, role, reason, faults, row.text)

    def _undecodable(self, text: str) -> str | None:
        has_wrong_encoding = self.error is not None and self.error.code == "wrong_encoding"
        return UNDECODABLE if has_wrong_encoding and "\ufffd" in text else None
