"""The "XML Spreadsheet 2003" format, which is named `.xml` or `.xls` and which calamine does not read."""

import datetime
import io
from dataclasses import dataclass, field

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.formats.extent import CellAllowance, Extent
from extractor.tables.formats.grid import GridRow, Spans
from extractor.tables.formats.sniffing import SPREADSHEET_XML
from extractor.tables.formats.xml_parsing import Element, Path, stream_elements

_SPACE = f"{{{SPREADSHEET_XML}}}"
_DAY_ZERO = datetime.date(1899, 12, 31)
"""A time of day is written as a moment of this day."""
_DIGITS_OF_A_FLOAT = 15
_MOST_DIGITS_OF_A_COUNT = 9


@dataclass
class XmlSheet:
    name: str
    rows: list[GridRow] = field(default_factory=list)
    spans: Spans = field(default_factory=dict)
    width: int = 0


def read_sheets(data: bytes, rule: DatasetRule) -> list[XmlSheet]:
    """Every tab, with its cells as calamine would give them."""
    sheets: list[XmlSheet] = []
    by_element: dict[Element, XmlSheet] = {}
    allowance = CellAllowance(len(data), limits.SHEET_CELLS)

    def sheet_of(worksheet: Element) -> XmlSheet:
        return by_element.setdefault(worksheet, XmlSheet(_setting(worksheet, "Name") or "Sheet1"))

    def pass_over(path: Path, element: Element) -> None:
        if path[1:] == ("Worksheet",):
            sheets.append(sheet := sheet_of(element))
            allowance.take(Extent(len(sheet.rows), max(sheet.width, 1)), sheet.name)

    cells = 0
    for rows in stream_elements(io.BytesIO(data), rule, _is_row, pass_over):
        for row in rows:
            cells += _add_row(sheet_of(row.getparent().getparent()), row, len(data))
        Extent(cells, 1).check("and those before it", len(data))
    return sheets


def _is_row(path: Path) -> bool:
    return path[1:] == ("Worksheet", "Table", "Row")


def _add_row(sheet: XmlSheet, element: Element, size: int) -> int:
    """Add a `Row` element to the sheet, and return how many cells that adds. `size` is the file's."""
    number, before = max(len(sheet.rows), _count(element, "Index") - 1), len(sheet.rows)
    Extent(number + 1, max(sheet.width, 1)).check(sheet.name, size)
    row: GridRow = []
    column = 0
    for cell in element.iterchildren("{*}Cell"):
        column = max(column, _count(cell, "Index") - 1)
        if (value := _value(next(cell.iterchildren("{*}Data"), None))) is not None:
            if column >= limits.COLUMNS:
                raise limits.too_many_columns()
            row += [*[None] * (column - len(row)), value]
            if down := _count(cell, "MergeDown"):
                sheet.spans.setdefault(number, []).append((column, number + down))
        column += 1 + _count(cell, "MergeAcross")
    sheet.width = max(sheet.width, len(row))
    Extent(number + 1 + _count(element, "Span"), max(sheet.width, 1)).check(sheet.name, size)
    blank_above: list[GridRow] = [[]] * (number - before)
    blank_below: list[GridRow] = [[]] * _count(element, "Span")
    sheet.rows += [*blank_above, row, *blank_below]
    return len(sheet.rows) - before + len(row)


def _value(data: Element | None) -> object:
    """A cell's value. Scripts write these files, so one that does not fit its declared type stays text."""
    if data is None or not (text := "".join(data.itertext()) if len(data) else data.text):
        return None
    kind = _setting(data, "Type")
    try:
        if kind == "Number":
            is_a_long_id = text.strip().lstrip("-").isdecimal() and len(text) > _DIGITS_OF_A_FLOAT
            return text.strip() if is_a_long_id else float(text)
        if kind == "DateTime":
            return _moment(datetime.datetime.fromisoformat(text.strip()))
    except ValueError:
        return text
    return {"1": True, "0": False}.get(text, text) if kind == "Boolean" else text


def _moment(moment: datetime.datetime) -> object:
    if moment.date() == _DAY_ZERO:
        return moment.time()
    return moment if moment.tzinfo or moment.time() != datetime.time() else moment.date()


def _setting(element: Element, name: str) -> str:
    text: str = element.get(_SPACE + name) or element.get(name, "")
    return text


def _count(element: Element, name: str) -> int:
    text = _setting(element, name)
    return int(text[:_MOST_DIGITS_OF_A_COUNT]) if text.isdecimal() else 0
