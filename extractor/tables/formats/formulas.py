"""Finds the rows that an xlsx itself shows to be totals. calamine gives only a formula's result."""

import re

from extractor.tables.finder.outline import WorkbookTotals
from extractor.tables.formats.workbook_parts import WorkbookParts
from extractor.tables.raw_bytes import occurs

_ANY_SUM = r"SUM\(|SUBTOTAL\("
_CELL = r' r="([A-Z]{1,3})(\d{1,7})"[^<>]{0,200}+><(?:\w+:)?f(?: [^<>]{0,200}+)?>'
# The range lies in the cell's own column. A sum across the row, or a running sum beside the data, is data.
_IN_OWN_COLUMN = r"\$?\1\$?\d{1,7}[:,]\$?\1\$?\d{1,7}"
_SUM = re.compile(rf"{_CELL}[+-]?(?:ROUND\()?(?:SUM\(|SUBTOTAL\(1?0?9, ?){_IN_OWN_COLUMN}".encode())
_SUBTOTAL = re.compile(rf"{_CELL}SUBTOTAL\(\d{{1,3}}, ?{_IN_OWN_COLUMN}\)<".encode())
_LAST_ROW = re.compile(r":[A-Z]{1,3}(\d{1,7})$")


def workbook_totals(parts: WorkbookParts, sheet: str, *, has_formulas: bool) -> WorkbookTotals:
    """The rows of a tab that its tables or formulas show to be totals. `sheet` names the tab's part."""
    declared, summing = _totals_rows_of_tables(parts, sheet), set()
    if has_formulas:
        for block in parts.blocks(sheet):
            if occurs(_ANY_SUM, block):
                declared |= {int(row) for _, row in _SUBTOTAL.findall(block)}
                summing |= {int(row) for _, row in _SUM.findall(block)}
    return WorkbookTotals(declared, summing)


def _totals_rows_of_tables(parts: WorkbookParts, sheet: str) -> set[int]:
    """The last row of each range that is formatted as a table and has its "Total Row" turned on."""
    rows = set()
    for name in set(parts.linked_from(sheet).values()):
        if "/tables/" in name and name.endswith(".xml"):
            table = parts.xml(name)
            last_row = _LAST_ROW.search(table.get("ref", ""))
            if last_row and table.get("totalsRowCount") == "1":
                rows.add(int(last_row[1]))
    return rows
