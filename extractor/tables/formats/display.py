"""What a sheet shows but calamine does not give: leading zeros, hours past 24, and merged cells."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, MergedCellsNotLoaded, MergedCellsNotSupported

from extractor.tables.formats.extent import column_number
from extractor.tables.formats.grid import GridRow, Spans
from extractor.tables.formats.workbook_parts import WorkbookParts
from extractor.tables.raw_bytes import occurs
from extractor.tables.types.values import kinds_of

Corrections = dict[int, dict[int, str | datetime.timedelta]]
"""By 0-based column and row: a format such as `00000` to apply to the cell, or the hours that replace it."""

_MASK = re.compile(r"00+(?:[- ]0+)*")
# The IDs of the built-in formats that show only a time.
_BUILT_IN_CLOCKS = dict.fromkeys(["18", "19", "20", "21", "45", "47"], "h:mm")
_NOT_A_CODE = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|am/pm|a/p', re.IGNORECASE)
_CELL_WITH_STYLE = rb' r="([A-Z]{1,3})(\d{1,7})"[^<>]{0,40}? s="(%s)"[^<>/]{0,40}>'
# From 1 to 999 days, or below zero. A larger number is a date of which only the time is shown.
_HOURS_OUTSIDE_A_DAY = rb"(?:<f[^<]*(?:</f>)?)?<v>((?:[1-9]\d{0,2}|-\d{1,3})(?:\.\d+)?(?:[eE]-\d+)?)<"
_LONGEST_CODE = 255  # As in Excel.
_MILLISECONDS_OF_A_DAY = 86_400_000
_ISO_DURATION = re.compile(r"(-?)PT(\d{1,6})H(\d\d)M(\d\d(?:\.\d+)?)S")


class CellFormats:
    """The formats of an xlsx that change what a cell means: masks such as `00000`, and clocks."""

    def __init__(self, parts: WorkbookParts) -> None:
        self._parts = parts
        codes = _format_codes(parts.xml("xl/styles.xml"))
        masks = {style: re.sub(r'["\\]', "", code) for style, code in codes.items()}
        self._masks = {style: mask for style, mask in masks.items() if _MASK.fullmatch(mask)}
        self._clocks = [style for style, code in codes.items() if _shows_only_the_time(code)]
        self._masked_cell = re.compile(_CELL_WITH_STYLE % b"|".join(self._masks))
        self._long_hours = re.compile(_CELL_WITH_STYLE % b"|".join(self._clocks) + _HOURS_OUTSIDE_A_DAY)

    def corrections(self, sheet: str) -> Corrections:
        """The cells with such a format in the named part. It is searched only if the workbook has any."""
        if not (self._masks or self._clocks):
            return {}
        found: dict[bytes, dict[int, str | datetime.timedelta]] = defaultdict(dict)
        for block in self._parts.blocks(sheet):
            if self._masks:
                for letters, row, style in self._masked_cell.findall(block):
                    found[letters][int(row) - 1] = self._masks[style]
            if self._clocks and occurs(self._long_hours.pattern.decode(), block):
                for letters, row, _, days in self._long_hours.findall(block):
                    milliseconds = round(float(days) * _MILLISECONDS_OF_A_DAY)
                    found[letters][int(row) - 1] = datetime.timedelta(milliseconds=milliseconds)
        return {column_number(letters) - 1: rows for letters, rows in found.items()}


def _format_codes(styles: ElementTree.Element) -> dict[bytes, str]:
    """How each style shows a positive number, by the style's number."""
    codes = _BUILT_IN_CLOCKS | {
        entry.get("numFmtId", ""): entry.get("formatCode", "")[:_LONGEST_CODE].partition(";")[0]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId", "0")) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: code for number, code in enumerate(used) if code}


def _shows_only_the_time(code: str) -> bool:
    """True of `hh:mm`. calamine itself takes `[hh]:mm` for a duration."""
    letters = set(_NOT_A_CODE.sub("", code).lower())
    return bool(letters & set("hs")) and not letters & set("dy") and not re.search(r"\[[hms]+\]", code)


def corrected(rows: Iterable[GridRow], cells: Corrections, first_column: int) -> Iterator[GridRow]:
    """The rows with these corrections made. They start at the sheet's first row, and at `first_column`."""
    for number, row in enumerate(rows):
        for column, by_row in cells.items():
            at = column - first_column
            if number in by_row and 0 <= at < len(row):
                row[at] = _corrected(row[at], by_row[number])
        yield row


def _corrected(cell: object, correction: str | datetime.timedelta) -> object:
    if isinstance(correction, str):
        return _masked(cell, correction)
    return correction if isinstance(cell, datetime.date | datetime.time) else cell


def _masked(cell: object, mask: str) -> object:
    """A whole number as the mask shows it: 1067 under `00000` is `01067`. Other cells stay as they are."""
    if not isinstance(cell, int | float) or isinstance(cell, bool) or cell < 0 or cell % 1:
        return cell
    digits, shown = list(str(int(cell)).zfill(mask.count("0"))), ""
    for mark in reversed(mask):
        shown = (digits.pop() if mark == "0" else mark) + shown
    return "".join(digits) + shown


def hours_from_dates(cells: list[Any]) -> list[Any]:
    """A column of an xls or xlsb, whose formats cannot be read, with its hours past 24 as durations.

    They come as dates in the first year of the calendar, which starts in 1900 or 1904. A column is taken for
    hours if all its dates lie in that year and it holds a time of day, alone or on one of those dates.
    """
    years = {cell.year for cell in cells if isinstance(cell, datetime.date)}
    if years not in ({1900}, {1904}) or kinds_of(cells).isdisjoint([datetime.datetime, datetime.time]):
        return cells
    return [_as_hours(cell) if isinstance(cell, datetime.date) else cell for cell in cells]


def _as_hours(moment: datetime.date) -> datetime.timedelta:
    """How long after the calendar's day 0 a moment in 1900 or 1904 is. Excel counts a 29 February 1900."""
    days = moment.timetuple().tm_yday
    if moment.year == 1904:  # This calendar's day 0 is 1 January.
        days -= 1
    elif moment.month > 2:
        days += 1
    if not isinstance(moment, datetime.datetime):
        return datetime.timedelta(days)
    return datetime.timedelta(days) + (moment - moment.replace(hour=0, minute=0, second=0, microsecond=0))


def hours_from_text(cells: list[Any]) -> list[Any]:
    """A column of an ods with its hours past 24 as durations. They come as text, such as `PT32H15M00S`."""
    return [_duration(cell) if type(cell) is str and "PT" in cell[:3] else cell for cell in cells]


def _duration(text: str) -> object:
    if not (parts := _ISO_DURATION.fullmatch(text)):
        return text
    span = datetime.timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
    return -span if parts[1] else span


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
