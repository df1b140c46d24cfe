"""Workbooks: xlsx, xlsm, xls, xlsb and ods, and the XML spreadsheets of 2003. Each tab is a table."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from python_calamine import (
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from extractor.config.rules import DatasetRule
from extractor.config.sheets import Tab
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.display import (
    corrected,
    hours_from_dates,
    hours_from_text,
    merged_down,
)
from extractor.tables.formats.extent import Extent
from extractor.tables.formats.grid import GridRow, Spans
from extractor.tables.formats.sheet_cells import CellTable
from extractor.tables.formats.sniffing import is_xml_workbook
from extractor.tables.formats.tab_choice import chosen_tabs, loaded
from extractor.tables.formats.workbook import Workbook, opened
from extractor.tables.source import Source
from extractor.tables.table import Table
from extractor.tables.types.values import Text

if TYPE_CHECKING:
    from extractor.tables.formats.xml_workbook import XmlSheet

_HOURS_PAST_24 = {"xls": hours_from_dates, "xlsb": hours_from_dates, "ods": hours_from_text}


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    with source.open() as stream:
        data = stream.read(limits.FILE_BYTES["excel"] + 1)
    if len(data) > limits.FILE_BYTES["excel"]:
        raise limits.too_large("For the excel reader, the file", limits.FILE_BYTES["excel"])
    if is_xml_workbook(data, rule):
        yield from _xml_tables(data, source, rule, notes)
        return
    with opened(data) as workbook:
        sheets = {sheet.name: sheet for sheet in workbook.book.sheets_metadata}
        tabs = [Tab(name, sheet.typ == SheetTypeEnum.WorkSheet) for name, sheet in sheets.items()]
        for name, (own, own_rule) in chosen_tabs(tabs, source, rule, notes).items():
            load = partial(SheetTable, own, own_rule, workbook, sheets[name])
            with closing(loaded(load, own, own_rule, name)) as table:
                yield table


def _xml_tables(data: bytes, source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    from extractor.tables.formats.xml_workbook import read_sheets

    sheets = read_sheets(data, rule)
    chosen = chosen_tabs([Tab(sheet.name) for sheet in sheets], source, rule, notes)
    return (XmlSheetTable(*chosen[sheet.name], sheet) for sheet in sheets if sheet.name in chosen)


def _check_formulas(workbook: Workbook, tab: str, extent: Extent) -> None:
    """Raise if the formulas were never computed. Scripts save them with nothing or 0 as their result."""
    if "formulas" not in extent.signs or "formula results" in extent.signs:
        return
    if workbook.parts and workbook.parts.asks_to_be_computed:
        raise ParseError(
            "uncomputed_formulas",
            f"The formulas of tab {tab} were saved without their results. Open the workbook in a spreadsheet "
            "program and save it, or set require_formula_results = false to read them as null or 0.",
        )


def _remarks(tab: SheetMetadata, extent: Extent) -> list[str]:
    remarks = []
    if tab.visible != SheetVisibleEnum.Visible:
        remarks.append("The tab is hidden in the workbook.")
    if "hidden rows" in extent.signs:
        remarks.append("Some rows are hidden or filtered out in the workbook. They are read like the others.")
    if "formulas without results" in extent.signs:
        remarks.append("Some formulas were saved without a result, and are read as null.")
    return remarks


class SheetTable(CellTable):
    """A tab that calamine has loaded."""

    def __init__(self, source: Source, rule: DatasetRule, workbook: Workbook, tab: SheetMetadata) -> None:
        super().__init__(source, rule, tab.name)
        extent = workbook.measured(tab.name)
        if rule.require_formula_results:
            _check_formulas(workbook, tab.name, extent)
        has_merged_cells = "merged cells" in extent.signs or workbook.extension in ("xls", "xlsb")
        self._sheet = workbook.book.get_sheet_by_name(tab.name, load_merged_cells=has_merged_cells)
        Extent(self._sheet.height, self._sheet.width).check(tab.name)
        self._corrections = workbook.corrections(tab.name)
        self._workbook, self.remarks = workbook, _remarks(tab, extent)
        self.workbook_totals = workbook.totals(tab.name, extent)

    def close(self) -> None:
        """Free the sheet before the next is loaded."""
        del self._sheet

    def rows(self) -> Iterator[GridRow]:
        """The rows from the sheet's first. calamine leaves out the empty columns on the left."""
        if not (start := self._sheet.start):
            return iter(())
        rows = self._sheet.iter_rows(preserve_errors=True, empty_as_none=True)
        rows = self._workbook.long_strings.put_back(rows)
        return corrected(rows, self._corrections, start[1]) if self._corrections else rows

    def merged_down(self, first_row: int) -> Spans:
        return merged_down(self._sheet, first_row)

    def column(self, name: str, cells: list[Any]) -> Text:
        repair = _HOURS_PAST_24.get(self._workbook.extension)
        return super().column(name, repair(cells) if repair else cells)


class XmlSheetTable(CellTable):
    """A tab of an XML spreadsheet."""

    def __init__(self, source: Source, rule: DatasetRule, sheet: "XmlSheet") -> None:
        super().__init__(source, rule, sheet.name)
        self._sheet = sheet

    def rows(self) -> Iterator[GridRow]:
        return (row + [None] * (self._sheet.width - len(row)) for row in self._sheet.rows)

    def merged_down(self, first_row: int) -> Spans:
        return {top: spans for top, spans in self._sheet.spans.items() if top >= first_row}

    def column(self, name: str, cells: list[Any]) -> Text:
        return super().column(name, hours_from_dates(cells))
