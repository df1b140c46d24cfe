"""Workbooks: xlsx, xlsm, xls, xlsb and ods. Cells become text, so that each column is typed as in a CSV."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from extractor.config.patterns import name_key, name_matches
from extractor.config.rules import DatasetRule
from extractor.tables.arrays import as_text
from extractor.tables.failures import ParseError
from extractor.tables.inference.values import Text, kinds_of, spell
from extractor.tables.readers.display import Masks, merged_down, with_zeros, zero_masks
from extractor.tables.readers.extent import Extent, check_before_opening, measure
from extractor.tables.readers.grid import GridTable, Row, Spans
from extractor.tables.readers.table import Table
from extractor.tables.source import Source

_LARGEST_EXACT = 2**53


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    with source.open() as stream:
        data = stream.read()
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            check_before_opening(archive)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            for tab in _chosen(workbook.sheets_metadata, rule.sheet, notes):
                extent = measure(archive, tab.name) if archive else Extent()
                if archive and rule.require_formula_results:
                    _check_formulas(archive, tab.name, extent)
                has_merged_cells = not archive or "merged cells" in extent.signs
                sheet = workbook.get_sheet_by_name(tab.name, load_merged_cells=has_merged_cells)
                Extent(sheet.height, sheet.width).check(tab.name)
                masks = zero_masks(archive, tab.name) if archive else {}
                with closing(SheetTable(source, rule, sheet, masks, _remarks(tab, extent))) as table:
                    del sheet
                    yield table
    except PasswordError:
        raise ParseError("password_protected", "The workbook has a password. Save it without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise ParseError(
            "bad_workbook",
            "The file is not a whole workbook: {}. Save it again from a spreadsheet program or, if it is "
            "really "
            'text, set reader = "delimited".',
            error if data else "it is empty",
        ) from None


def _chosen(tabs: Sequence[SheetMetadata], wanted: int | str | None, notes: list[str]) -> list[SheetMetadata]:
    if wanted is None:
        chosen = [tab for tab in tabs if tab.typ == SheetTypeEnum.WorkSheet]
    elif isinstance(wanted, int):
        chosen = list(tabs[wanted : wanted + 1])
    else:
        named = [tab for tab in tabs if name_key(tab.name.strip()) == name_key(wanted.strip())]
        worksheets = (tab for tab in tabs if tab.typ == SheetTypeEnum.WorkSheet)
        chosen = named[:1] or [tab for tab in worksheets if name_matches(tab.name.strip(), wanted.strip())]
    if wanted is not None and not chosen:
        names = ", ".join(f"{number} {tab.name!r}" for number, tab in enumerate(tabs))
        raise ParseError(
            "no_such_sheet", f"`sheet` asks for {wanted!r}, but the workbook's tabs are: {names}."
        )
    if others := [tab.name for tab in tabs if tab not in chosen]:
        notes.append(f"Tabs left out: {', '.join(others)}.")
    return chosen


def _check_formulas(archive: zipfile.ZipFile, tab: str, extent: Extent) -> None:
    """Scripts save a formula with nothing or 0 as its result, and ask the next program to compute it."""
    if "formulas" not in extent.signs or "formula results" in extent.signs:
        return
    settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    if re.search(b'fullCalcOnLoad="(1|true)"', settings):
        raise ParseError(
            "uncomputed_formulas",
            f"The formulas of tab {tab} were saved without their results. Open the workbook in a spreadsheet "
            "program and save it, or set require_formula_results = false to read them as null or 0.",
        )


def _remarks(tab: SheetMetadata, extent: Extent) -> list[str]:
    remarks = {
        "The tab is hidden in the workbook.": tab.visible != SheetVisibleEnum.Visible,
        "Some formulas were saved without a result, and are read as null.": "formulas without results"
        in extent.signs,
    }
    return [remark for remark, applies in remarks.items() if applies]


class SheetTable(GridTable):
    """A tab's cells, decoded. `GridTable` finds the table among them."""

    def __init__(
        self, source: Source, rule: DatasetRule, sheet: CalamineSheet, masks: Masks, remarks: list[str]
    ) -> None:
        super().__init__(source, rule, sheet.name)
        self._sheet, self._masks, self.remarks = sheet, masks, remarks

    def close(self) -> None:
        """Free the sheet before the next is loaded."""
        del self._sheet

    def rows(self) -> Iterator[Row]:
        """The sheet's rows are counted from its first, but its columns from the first that has a value."""
        if not (start := self._sheet.start):
            return iter(())
        rows = self._sheet.iter_rows(preserve_errors=True, empty_as_none=True)
        return with_zeros(rows, self._masks, start[1]) if self._masks else rows

    def merged_down(self, first_row: int) -> Spans:
        return merged_down(self._sheet, first_row)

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
            self.notes += [note] * (note not in self.notes)
        if kinds != {float} or is_huge:
            array = pa.array([_spell(cell) for cell in cells], pa.string())
        else:
            array = _spell_floats(floats) if fractions.true_count else as_text(floats.cast(pa.int64()))
        return Text(array, fractions if fractions.true_count else None, has_literals=True)


def _spell_floats(floats: pa.Array) -> pa.Array:
    """As `_spell` would give them. Arrow's cast does, for all that are short and have no exponent."""
    text = floats.cast(pa.string())
    odd = pc.or_(pc.greater(pc.binary_length(text), 15), pc.match_substring(text, "e")).fill_null(False)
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
    """A spreadsheet shows 15 digits: what it calls 59.97 may be stored as 59.970000000000006."""
    if number.is_integer():
        return format(Decimal(repr(number)), "f").removesuffix(".0") if abs(number) < 1e29 else repr(number)
    shown = f"{number:.15g}"
    return shown if shown == f"{number:.12g}" and "e+" not in shown else repr(number)
