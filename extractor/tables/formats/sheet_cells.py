"""A sheet's cells as text, so that each column is typed as it would be in a CSV."""

import datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from extractor.tables.formats.grid import GridTable
from extractor.tables.types.arrays import as_text
from extractor.tables.types.values import Text, kinds_of, spell

_LARGEST_EXACT = 2**53
"""Beyond this, a float cannot hold every whole number."""
_SHOWN_DIGITS = 15
_LARGEST_WRITTEN_OUT = 1e29


class CellTable(GridTable):
    """A grid whose cells are texts, numbers, dates and the like. `GridTable` finds the table among them."""

    def spell(self, cell: object) -> str | None:
        return _spell(cell)

    def column(self, name: str, cells: list[Any]) -> Text:
        kinds = kinds_of(cells)
        if kinds <= {str}:
            array = pa.array(cells, pa.string())
            return Text(pc.if_else(pc.equal(array, ""), None, array))
        if kinds == {datetime.date, datetime.datetime}:  # calamine gives midnight as a date.
            cells = [
                datetime.datetime.combine(c, datetime.time()) if type(c) is datetime.date else c
                for c in cells
            ]
            kinds = {datetime.datetime}
        if kinds in ({bool}, {int}, {datetime.date}, {datetime.datetime}):
            return Text(as_text(pa.array(cells)), has_literals=True)
        numbers = cells if kinds == {float} else [cell if type(cell) is float else None for cell in cells]
        floats = pa.array(numbers, pa.float64())
        fractions = pc.not_equal(floats, pc.floor(floats)).fill_null(False)
        if is_huge := pc.greater(pc.abs(floats), _LARGEST_EXACT).true_count:
            note = f"Column {name} has numbers of 16 digits or more, which a spreadsheet rounds."
            if note not in self.notes:
                self.notes.append(note)
        if kinds != {float} or is_huge:
            array = pa.array([_spell(cell) for cell in cells], pa.string())
        else:
            array = _spell_floats(floats) if fractions.true_count else as_text(floats.cast(pa.int64()))
        return Text(array, fractions if fractions.true_count else None, has_literals=True)


def _spell_floats(floats: pa.Array) -> pa.Array:
    """A column of floats as `_spell_float` gives them. Arrow's quick cast serves for the short ones."""
    text = floats.cast(pa.string())
    odd = pc.or_(pc.greater(pc.binary_length(text), _SHOWN_DIGITS), pc.match_substring(text, "e")).fill_null(
        False
    )
    if not odd.true_count:
        return text
    return pc.replace_with_mask(
        text, odd, pa.array(map(_spell_float, floats.filter(odd).to_pylist()), pa.string())
    )


def _spell(cell: object) -> str | None:
    if isinstance(cell, float):
        return _spell_float(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell < datetime.timedelta() else clock
    return None if cell is None or cell == "" else spell(cell)


def _spell_float(number: float) -> str:
    """The number as text, without the noise of a float: 59.97 may be stored as 59.970000000000006."""
    if number.is_integer():
        return (
            format(Decimal(repr(number)), "f").removesuffix(".0")
            if abs(number) < _LARGEST_WRITTEN_OUT
            else repr(number)
        )
    shown = f"{number:.{_SHOWN_DIGITS}g}"
    is_short = shown == f"{number:.12g}"  # Its last three digits are zeros, so the rest was noise.
    return shown if is_short and "e+" not in shown else repr(number)
