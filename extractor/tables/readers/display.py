"""What a sheet shows but its cells do not store: leading zeros, and labels that are merged over rows."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from python_calamine import CalamineSheet, MergedCellsNotLoaded, MergedCellsNotSupported

from extractor.tables.readers.extent import column_number, overlapping_blocks, parts_of
from extractor.tables.readers.grid import Row, Spans

Masks = dict[int, dict[int, str]]
"""Formats such as `00000`, by 0-based column and row."""

_MASK = re.compile(r"00+(?:[- ]0+)*")


def zero_masks(archive: zipfile.ZipFile, tab: str) -> Masks:
    """calamine gives no formats. The tab is searched only if the workbook has one of these."""
    styles = _masks_by_style(archive)
    cell = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^<>]*? s="(%s)"[^<>/]*>' % b"|".join(styles))
    masks: dict[bytes, dict[int, str]] = defaultdict(dict)
    for name in parts_of(archive, tab)[:1] if styles else ():
        with archive.open(name) as part:
            for block in overlapping_blocks(part):
                for letters, row, style in cell.findall(block):
                    masks[letters][int(row) - 1] = styles[style]
    return {column_number(letters) - 1: rows for letters, rows in masks.items()}


def _masks_by_style(archive: zipfile.ZipFile) -> dict[bytes, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {
        entry.get("numFmtId"): re.sub(r'["\\]', "", entry.get("formatCode", "").partition(";")[0])
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: code for number, code in enumerate(used) if _MASK.fullmatch(code)}


def with_zeros(rows: Iterable[Row], masks: Masks, first_column: int) -> Iterator[Row]:
    """`rows` start at the sheet's first."""
    for number, row in enumerate(rows):
        for column, by_row in masks.items():
            at = column - first_column
            if number in by_row and 0 <= at < len(row):
                row[at] = _masked(row[at], by_row[number])
        yield row


def _masked(cell: object, mask: str) -> object:
    if not isinstance(cell, int | float) or isinstance(cell, bool) or cell < 0 or cell % 1:
        return cell
    digits, shown = list(str(int(cell)).zfill(mask.count("0"))), ""
    for mark in reversed(mask):
        shown = (digits.pop() if mark == "0" else mark) + shown
    return "".join(digits) + shown


def merged_down(sheet: CalamineSheet, first_row: int) -> Spans:
    """The column and the last row of each cell that is merged over rows, by its own row."""
    try:
        ranges = sheet.merged_cell_ranges
    except (MergedCellsNotLoaded, MergedCellsNotSupported):
        return {}
    spans = defaultdict(list)
    for (top, left), (bottom, _) in ranges:
        if sheet.start and first_row <= top < bottom and 0 <= left - sheet.start[1] < sheet.width:
            spans[top].append((left - sheet.start[1], bottom))
    return spans
