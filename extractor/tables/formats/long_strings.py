"""Keeps the long texts of an xlsx out of calamine, which would copy each for every cell that has it.

An xlsx stores each distinct text once, in its shared strings. Where their copies could fill the memory,
calamine is given a short ticket in place of each long one, and the rows get the text back as they are read.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO
from xml.etree import ElementTree

from extractor.tables import limits
from extractor.tables.failures import damaged_as
from extractor.tables.formats.decoding import BLOCK_BYTES
from extractor.tables.formats.grid import GridRow

COPIES_BYTES = 256 * limits.MIB
"""The most that calamine may have to hold in copies before long texts are set aside."""

_SHORTEST_CELL = len('<c t="s"><v>0</v></c>')
_LONG_BYTES = 64
# Outer spaces stay where they are, for calamine to keep or trim.
_SPACE = rb"(?:[ \t\r\n]|&#(?:9|10|13|32|x0*(?:[9aAdD]|20));)"
_LONG_TEXT = re.compile(rb"(<(?:\w+:)?t(?: [^<>]*)?(?<!/)>%s*+)([^<]{%d,})" % (_SPACE, _LONG_BYTES))
_LAST_SPACES = re.compile(_SPACE + rb"*\Z")
_LAST_SPACES_BYTES = 256
_MARK = "\uffff"  # XML cannot hold this character, so no text does.
_TICKET = re.compile(f"{_MARK}([0-9]+){_MARK}")
_EXCEL_ESCAPE = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")


def crowded_part(archive: zipfile.ZipFile) -> str | None:
    """The name of the shared strings' part, if its longest text in every cell would take too much room."""
    name = next((name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")), None)
    if name is None:
        return None
    sheets = [entry.file_size for entry in archive.infolist() if "sheets/" in entry.filename.lower()]
    affordable = max(2 * _LONG_BYTES, COPIES_BYTES * _SHORTEST_CELL // max([1, *sheets]))
    size = archive.getinfo(name).file_size
    if size > COPIES_BYTES:
        return name
    if size < affordable:
        return None
    with archive.open(name) as part:
        longest = (max(map(len, block.split(b"si><"))) for block in _blocks(part))
        return name if any(length > affordable for length in longest) else None


class LongStrings:
    """The texts that have been set aside. A ticket is a text's index between two marks."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def set_aside(self, part: IO[bytes]) -> Iterator[bytes]:
        """The shared strings' XML, with tickets in place of the long texts."""
        return (_LONG_TEXT.sub(self._ticket, block) for block in _blocks(part))

    def _ticket(self, match: re.Match[bytes]) -> bytes:
        """Keep the matched text, and return the match with a ticket in its place."""
        text = match[2].rstrip(b" \t\r\n")
        if text.endswith(b";") and (
            spaces := _LAST_SPACES.search(text, max(0, len(text) - _LAST_SPACES_BYTES))
        ):
            text = text[: spaces.start()]
        self._texts.append(text)
        return match[1] + f"{_MARK}{len(self._texts) - 1}{_MARK}".encode() + match[2][len(text) :]

    def put_back(self, rows: Iterator[GridRow]) -> Iterator[GridRow]:
        return self._with_texts(rows) if self._texts else rows

    def _with_texts(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        for row in rows:
            yield [
                _TICKET.sub(self._text, cell) if type(cell) is str and _MARK in cell else cell for cell in row
            ]

    def _text(self, ticket: re.Match[str]) -> str:
        """The text of a ticket, with the escapes of XML and of Excel undone."""
        stored = self._texts[int(ticket[1])]
        with damaged_as("xlsx"):
            is_plain = b"&" not in stored and b"\r" not in stored
            text = stored.decode() if is_plain else ElementTree.fromstring(b"<t>%s</t>" % stored).text or ""
        return _EXCEL_ESCAPE.sub(_unescaped, text) if "_x" in text else text


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("[_x]", "", escapes[0])).decode("utf-16-be", "replace")


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """The part, cut in front of closing tags, and so never within a text."""
    rest = b""
    while more := part.read(BLOCK_BYTES):
        block = rest + more
        cut = max(block.rfind(b"</"), 0)
        if len(rest := block[cut:]) > limits.ROW_BYTES:
            raise limits.too_large("A cell's text", limits.ROW_BYTES)
        yield block[:cut]
    yield rest
