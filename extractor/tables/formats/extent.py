"""Measures how far a tab reaches before it is loaded, and refuses one that is too large.

calamine holds a tab as a full rectangle, so one stray cell far from the others can fill the memory.
"""

import re
import struct
import zipfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate
from posixpath import basename
from typing import IO
from xml.etree import ElementTree

from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.decoding import BLOCK_BYTES, read_ahead
from extractor.tables.formats.workbook_parts import WorkbookParts
from extractor.tables.raw_bytes import occurs

# A cell's address, and what follows it if the cell is more than a style. The first is for RE2.
_FILLED_CELL = r"""\sr=["'](?:{columns})\d+["'](?:[^<>]*[^/<>])?><[^/]"""
_ANY_CELL = re.compile(rb"""\sr=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*+((?<!/)><[^/])?""")
_LAST_BYTES = 4096
_SIGNS = {
    "merged cells": r"<(?:\w+:)?mergeCell ",
    "hidden rows": r'<(?:\w+:)?row [^<>]*hidden="(?:1|true)"',
    "formulas": "</f>",
    "formula results": r'</f><v>(?:[^0<]|0[^<])|t="str"><f',
    "formulas without results": r'<c(?: [rs]="\w+"| t="n")*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>',
}
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_XLSB_DIMENSIONS = b"\x94\x01\x10"
"""The start of the record in which a tab of an xlsb gives its first and last row and column."""
_FOUR_NUMBERS = struct.Struct("<4I")
_XLSB_HEAD_BYTES = 4096
_MOST_DIGITS = 18


@dataclass
class Extent:
    """How far a tab's filled cells reach, and what else was seen while measuring it."""

    rows: int = 0
    columns: int = 0
    signs: set[str] = field(default_factory=set)
    """Which of `_SIGNS` the tab has."""

    def check(self, tab: str, size: int | None = None) -> None:
        """Raise if the tab is too large. `size` is that of the text or the part that holds it, in bytes."""
        if self.rows * self.columns > limits.SHEET_CELLS:
            raise self._too_large(tab, f"{limits.SHEET_CELLS:,} cells")
        if size is None:
            return
        if self.rows > max(limits.SHEET_ROWS, size):
            raise self._too_large(tab, f"{limits.SHEET_ROWS:,} rows")
        if limits.is_too_empty(self.rows, self.columns, size):
            raise limits.too_empty(f"Tab {tab}", self.columns)

    def _too_large(self, tab: str, limit: str) -> ParseError:
        return ParseError(
            "sheet_too_large",
            f"Tab {tab} reaches row {self.rows:,} and column {self.columns:,}, which is over the limit of "
            f"{limit}. Clear any stray cells (Ctrl+End goes to the last), or save it as CSV.",
            position=f"row {self.rows:,}",
        )


class CellAllowance:
    """Limits the cells of all of a workbook's tabs together.

    They may have `empty_cells`, and one more for each byte of `size`, since a filled cell takes at least one.
    """

    def __init__(self, size: int, empty_cells: int) -> None:
        self._empty_cells, self._cells_left = empty_cells, empty_cells + size

    def take(self, extent: Extent, tab: str) -> None:
        """Count a tab's cells, or raise if they are more than are left."""
        cells = extent.rows * extent.columns
        if cells > self._cells_left:
            raise ParseError(
                "sheet_too_large",
                f"Tab {tab} reaches row {extent.rows:,} and column {extent.columns:,}. With the tabs before "
                f"it, that is over the limit of {self._empty_cells:,} empty cells. Clear any stray cells "
                "(Ctrl+End goes to the last).",
                position=f"row {extent.rows:,}",
            )
        self._cells_left -= cells


def check_before_opening(archive: zipfile.ZipFile) -> None:
    """Raise if merely opening this zipped workbook would take too much memory."""
    if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_EXPANDED_BYTES:
        raise limits.too_large("The workbook's expanded size", limits.WORKBOOK_EXPANDED_BYTES)
    if "content.xml" in archive.namelist():  # calamine loads all tabs of an ODS as it opens it.
        with archive.open("content.xml") as part:
            _check_ods(part, archive.getinfo("content.xml").file_size)


def _check_ods(part: IO[bytes], size: int) -> None:
    tab, extent, rows, allowance = "", Extent(), 0, CellAllowance(size, limits.SHEET_CELLS)
    for event, element in ElementTree.iterparse(part, ("start", "end")):
        if event == "start" and element.tag == f"{_ODS}table":
            tab, extent, rows = element.get(f"{_ODS}name", ""), Extent(), 0
        elif event == "end" and element.tag == f"{_ODS}table":
            allowance.take(extent, tab)
        elif event == "end" and element.tag == f"{_ODS}table-row":
            rows += _repeats(element, "rows")
            ends = accumulate(_repeats(cell, "columns") for cell in element)
            filled = [
                end for end, cell in zip(ends, element, strict=True) if len(cell) or _ODS_TYPE in cell.attrib
            ]
            if filled:
                extent = Extent(rows, max(extent.columns, filled[-1]))
                extent.check(tab, size)
            element.clear()


def _repeats(element: ElementTree.Element, what: str) -> int:
    """How many rows or columns this element of an ods stands for."""
    count = element.get(f"{_ODS}number-{what}-repeated", "")
    return int(count[:_MOST_DIGITS]) if count.isdecimal() else 1


def measure(parts: WorkbookParts, names: Sequence[str], tab: str) -> Extent:
    """The extent of a tab that lies in one of the named parts. Raises if it is too large."""
    extent = Extent()
    for name in names:
        if name.endswith(".bin"):
            with parts.archive.open(name) as part:
                _measure_binary(part.read(_XLSB_HEAD_BYTES)).check(basename(name))
        else:
            _measure_xml(parts, name, extent, tab)
    return extent


def _measure_binary(head: bytes) -> Extent:
    at = head.find(_XLSB_DIMENSIONS, 0, len(head) - _FOUR_NUMBERS.size)
    if at < 0:
        return Extent()
    _, last_row, _, last_column = _FOUR_NUMBERS.unpack_from(head, at + len(_XLSB_DIMENSIONS))
    return Extent(last_row + 1, last_column + 1)


def _measure_xml(parts: WorkbookParts, name: str, extent: Extent, tab: str) -> None:
    """Grow `extent` to cover the cells of this part, and raise as soon as it is too large.

    One quick search tells whether a block widens the sheet. Only then is it gone through cell by cell.
    """
    size = parts.archive.getinfo(name).file_size
    with closing(read_ahead(parts.blocks(name)) if size > BLOCK_BYTES else parts.blocks(name)) as blocks:
        for block in blocks:
            wider = _FILLED_CELL.format(columns=_columns_after(extent.columns))
            unseen = {sign: pattern for sign, pattern in _SIGNS.items() if sign not in extent.signs}
            if occurs("|".join([wider, *unseen.values()]), block):
                cells = _filled_cells(block)
                extent.signs |= {sign for sign, pattern in unseen.items() if occurs(pattern, block)}
            else:
                cells = _filled_cells(block[-_LAST_BYTES:]) or _filled_cells(block)
            extent.rows = max([extent.rows, *(int(row) for _, row in cells)])
            extent.columns = max([extent.columns, *map(column_number, {column for column, _ in cells})])
            extent.check(tab, size)


def _filled_cells(block: bytes) -> list[tuple[bytes, bytes]]:
    """The column's letters and the row's number of each."""
    return [(column, row) for column, row, content in _ANY_CELL.findall(block) if content]


def column_number(letters: bytes) -> int:
    """1 for `A`, and 27 for `AA`."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _columns_after(number: int) -> str:
    """A pattern for the letters of every later column."""
    letters = ""
    while number:
        number, digit = divmod(number - 1, 26)
        letters = chr(ord("A") + digit) + letters
    later = [
        f"{letters[:at]}[{chr(ord(letter) + 1)}-Z][A-Z]{{{len(letters) - at - 1}}}"
        for at, letter in enumerate(letters)
        if letter != "Z"
    ]
    return "|".join([f"[A-Z]{{{len(letters) + 1},}}", *later])
