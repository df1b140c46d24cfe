"""Measures the tabs of an old binary xls before calamine opens it.

calamine loads every tab of an xls as it opens the file, each as a full rectangle. So one stray cell in a few
kilobytes can cost gigabytes. The file is a container whose `Workbook` stream is a list of records: first
those of the whole workbook, which say where each tab starts, and then those of each tab.
"""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise

import olefile
from python_calamine import PasswordError

from extractor.tables import limits
from extractor.tables.formats.extent import CellAllowance, Extent

_STREAM_NAMES = ("Workbook", "Book")
_TWO_NUMBERS = struct.Struct("<HH")
"""A record starts with its type and its length, and a cell's content with its row and its column."""

# The types of record, as the format numbers them.
_START, _END, _PASSWORD, _TAB = 0x809, 0x0A, 0x2F, 0x85
_FORMULA, _RICH_TEXT, _SHARED_TEXT, _TEXT = 0x06, 0xD6, 0xFD, 0x204
_NUMBER, _SHORT_NUMBER, _RUN_OF_NUMBERS, _FLAG_OR_ERROR = 0x203, 0x27E, 0xBD, 0x205
_CELLS = {_FORMULA, _RICH_TEXT, _SHARED_TEXT, _TEXT, _NUMBER, _SHORT_NUMBER, _RUN_OF_NUMBERS, _FLAG_OR_ERROR}

_MOST_TIMES_READ = 4
"""Reading a sound file's parts takes each byte about once."""


class DamagedXls(Exception):
    """The file's structure cannot be followed."""


def check_xls(data: bytes) -> None:
    """Raise if the tabs together have too many empty cells, or the file is damaged or has a password."""
    stream = _workbook_stream(data)
    allowance = CellAllowance(len(data), limits.EMPTY_CELLS_OF_AN_XLS)
    starts = _tab_starts(stream)
    if len(set(starts)) < len(starts):
        raise DamagedXls("two tabs start at one place")
    ends = dict(pairwise([*sorted(starts), len(stream)]))
    for number, start in enumerate(starts, 1):
        tab = f"number {number}"
        extent = _extent(stream, start, ends[start])
        allowance.take(extent, tab)
        extent.check(tab, len(data))


class _ReadFewTimes(io.BytesIO):
    """A damaged container can lead round in a circle, which olefile would follow for gigabytes."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._bytes_left = _MOST_TIMES_READ * len(data)

    def read(self, size: int | None = -1, /) -> bytes:
        self._bytes_left -= size or 0
        if self._bytes_left < 0:
            raise DamagedXls("its parts lead round in a circle")
        return super().read(size)


def _workbook_stream(data: bytes) -> bytes:
    try:
        with olefile.OleFileIO(_ReadFewTimes(data)) as container:
            name = next(filter(container.exists, _STREAM_NAMES), None)
            if name is None:
                raise DamagedXls("it holds another kind of document")
            return bytes(container.openstream(name).read())
    except (ValueError, IndexError, OverflowError, RecursionError) as error:
        raise DamagedXls("its list of parts cannot be read") from error


def _records(stream: bytes, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The type of each record in this range, and where its content starts and ends."""
    while start + _TWO_NUMBERS.size <= end:
        kind, length = _TWO_NUMBERS.unpack_from(stream, start)
        content = start + _TWO_NUMBERS.size
        start = content + length
        yield kind, content, start


def _tab_starts(stream: bytes) -> list[int]:
    """Where in the stream each tab's records start, in the order of the tabs."""
    starts = []
    for kind, content, _ in _records(stream, 0, len(stream)):
        if kind == _PASSWORD:
            raise PasswordError
        if kind == _TAB:
            starts.append(struct.unpack_from("<I", stream, content)[0])
        if kind == _END:
            break
    return starts


def _extent(stream: bytes, start: int, end: int) -> Extent:
    """How far the cells of the tab in this range reach. A chart within it has its own start and end."""
    last_row = last_column = depth = 0
    for kind, content, content_end in _records(stream, start, min(end, len(stream))):
        if kind in _CELLS and depth <= 1:
            row, column = _TWO_NUMBERS.unpack_from(stream, content)
            if kind == _RUN_OF_NUMBERS:  # It ends with the number of its last column.
                column = int.from_bytes(stream[content_end - 2 : content_end], "little")
            last_row, last_column = max(last_row, row), max(last_column, column)
        elif kind == _START:
            depth += 1
        elif kind == _END:
            depth -= 1
            if depth <= 0:
                return Extent(last_row + 1, last_column + 1)
    if end < len(stream):
        raise DamagedXls("a tab runs into the next")
    return Extent(last_row + 1, last_column + 1)
