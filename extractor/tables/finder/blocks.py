"""Picks rows out of a block of text columns, by their numbers, and puts blocks together."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.table import RowBlock
from extractor.tables.text_rows import TextRow
from extractor.tables.types.values import Text

# Up to this many rows are quicker to read cell by cell than through a kernel.
_FEW_ROWS = 4


class TextBlock:
    """A block's columns as Arrow strings, and its rows by number."""

    def __init__(self, block: RowBlock) -> None:
        self.source = block
        self.size = block.size
        self.columns: list[pa.Array] = [
            each.array if isinstance(each, Text) else each for each in block.columns
        ]
        self.ragged_rows = [row.ragged for row in block.rejected if row.ragged]
        self._ragged_numbers = {row.number for row in self.ragged_rows}
        self._numbers: Sequence[int] | None = None

    @property
    def numbers(self) -> Sequence[int]:
        """The number of each row in the file. Ragged rows are not among them, as the columns lack those."""
        if self._numbers is None:
            lines = self.source.lines()
            self._numbers = lines.to_pylist() if isinstance(lines, pa.Array) else lines
        return self._numbers

    @property
    def used_columns(self) -> list[pa.Array]:
        """The columns that hold anything."""
        return [column for column in self.columns if column.null_count < len(column)]

    @property
    def width(self) -> int:
        """How many columns hold anything."""
        return len(self.used_columns)

    def position(self, number: int) -> int:
        """How many of the block's rows lie above the row of this number."""
        return bisect_left(self.numbers, number)

    def where(self, mask: pa.BooleanArray) -> list[int]:
        """The numbers of the rows for which the mask is true."""
        return [self.numbers[at] for at in pc.indices_nonzero(mask).to_pylist()] if mask.true_count else []

    def last(self, count: int) -> list[int]:
        """The numbers of the last rows, ragged ones included."""
        return sorted([*self.numbers[-count:], *(row.number for row in self.ragged_rows)])[-count:]

    def after(self, number: int, count: int) -> list[int]:
        """The numbers of the next rows after this one, ragged ones included."""
        start = self.position(number + 1)
        ragged_rows = (each for each in range(number + 1, number + count + 1) if each in self._ragged_numbers)
        return sorted([*self.numbers[start : start + count], *ragged_rows])[:count]

    def below(self, number: int) -> list[int]:
        """The numbers of the rows below this one, ragged ones included."""
        return [each for each in self.last(self.size + len(self.ragged_rows)) if each > number]

    def above(self, number: int, line: int) -> "TextBlock":
        """The block cut off before the row of this number, which starts on this line."""
        block = self.without(self.below(number - 1)).source
        return TextBlock(replace(block, rejected=[row for row in block.rejected if row.line < line]))

    def rows(self, wanted: Iterable[int]) -> list[TextRow]:
        """Those of the wanted rows that the block has, ragged ones included, in order."""
        numbers = set(wanted)
        positions = self._positions(numbers)
        if len(positions) > _FEW_ROWS:
            indices = pa.array(positions, pa.int64())
            columns = [column.take(indices).to_pylist() for column in self.columns]
        else:
            columns = [[column[at].as_py() for at in positions] for column in self.columns]
        rows = [
            TextRow(self.numbers[at], [cell or "" for cell in cells])
            for at, *cells in zip(positions, *columns, strict=True)
        ]
        return sorted(
            [*rows, *(row for row in self.ragged_rows if row.number in numbers)], key=lambda row: row.number
        )

    def _positions(self, numbers: Iterable[int]) -> list[int]:
        """Where in the columns the rows of these numbers are, for those that the block has."""
        found = ((self.position(number), number) for number in sorted(numbers))
        return [at for at, number in found if at < self.size and self.numbers[at] == number]

    def without(self, numbers: Collection[int]) -> "TextBlock":
        """The block without the rows of these numbers, ragged ones included."""
        if not numbers:
            return self
        unwanted = set(numbers)
        block = self.filtered(pc.invert(pc.is_in(_lines(self.source), pa.array(unwanted, pa.int64())))).source
        rejected = [row for row in block.rejected if not (row.ragged and row.ragged.number in unwanted)]
        return TextBlock(replace(block, rejected=rejected))

    def only(self, numbers: Collection[int]) -> "TextBlock":
        """A copy of these rows, which keeps nothing else of the block alive."""
        block = self.filtered(pc.is_in(_lines(self.source), pa.array(numbers, pa.int64()))).source
        rejected = [row for row in block.rejected if row.ragged and row.ragged.number in numbers]
        return TextBlock(replace(block, rejected=rejected, line_of=int))

    def filtered(self, wanted: pa.BooleanArray) -> "TextBlock":
        """The block with only the rows for which the mask is true. Its rejected rows all stay."""
        indices, lines = pc.indices_nonzero(wanted), _lines(self.source).filter(wanted)
        columns = [values.take(indices) for values in self.source.columns if not isinstance(values, list)]
        return TextBlock(replace(self.source, columns=columns, size=len(lines), lines=lambda: lines))

    def filled_counts(self, most: int) -> pa.Array | None:
        """How many cells each row fills. None if it is plain that every row fills more than `most`."""
        if sum(not column.null_count for column in self.columns) > most:
            return None
        counts = pa.repeat(pa.scalar(0, pa.int16()), self.size)
        for column in self.used_columns:
            counts = pc.add(counts, column.is_valid().cast(pa.int16()))
        return counts

    def blank(self) -> pa.BooleanArray | None:
        """Which rows hold nothing but spaces, if any do."""
        blank = None
        for column in self.columns:
            is_empty = pc.ascii_is_space(column)
            is_empty = is_empty.fill_null(True) if column.null_count else is_empty
            blank = is_empty if blank is None else pc.and_(blank, is_empty)
            if not blank.true_count:
                return None
        return blank


def joined(parts: Sequence[TextBlock]) -> TextBlock:
    """One block of several that follow each other."""
    if len(parts) == 1:
        return parts[0]
    blocks = [part.source for part in parts]
    lines = pa.concat_arrays(list(map(_lines, blocks)))
    columns = [_joined_column(pieces) for pieces in zip(*(block.columns for block in blocks), strict=True)]

    def line_of(number: int) -> int:
        owners = (part for part in parts if number <= max(part.last(1), default=0))
        return next(owners, parts[-1]).source.line_of(number)

    rejected = [row for block in blocks for row in block.rejected]
    return TextBlock(RowBlock(blocks[0].names, columns, len(lines), lambda: lines, rejected, line_of=line_of))


def _joined_column(pieces: Sequence[pa.Array | Text]) -> pa.Array | Text:
    if not isinstance(pieces[0], Text):
        return pa.concat_arrays(pieces)
    fractions = pa.concat_arrays([each.fractions or pa.repeat(False, len(each)) for each in pieces])
    array = pa.concat_arrays([each.array for each in pieces])
    return Text(array, fractions if fractions.true_count else None, any(each.has_literals for each in pieces))


def _lines(block: RowBlock) -> pa.Array:
    """The numbers of the block's rows, as an array."""
    lines = block.lines()
    return pa.arange(lines.start, lines.stop) if isinstance(lines, range) else pa.array(lines, pa.int64())
