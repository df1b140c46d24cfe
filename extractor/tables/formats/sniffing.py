"""Chooses a reader by a file's first bytes, where its extension is known to say little.

Systems export text and web pages under the name `.xls`, tables and prose alike as `.txt`, and anything at all
as `.dat` or `.xml`.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, dropwhile
from typing import BinaryIO, cast

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.formats.decoding import encoding_of
from extractor.tables.formats.dialect import is_plainly_a_table
from extractor.tables.source import Source
from extractor.unwrap.streams import chunks_of, stream_of

HEAD_BYTES = limits.MIB
SPREADSHEET_XML = "urn:schemas-microsoft-com:office:spreadsheet"

_TEXT_BYTES = 2**17
_ROOT_ELEMENT_BYTES = 8192
_TITLE_LINES = 6
_CHARACTERS_FOR_A_STRAY_BYTE = 1000
_ANY_DELIMITER = re.compile(r"[\t,;|]")
_BINARY = re.compile(r"[\x00\x02-\x08\x0e-\x19]")
_XML_WORKBOOK = re.compile(rf"""<(?:\w+:)?Workbook\s[^<>]*["']{SPREADSHEET_XML}["']""")
_WEB_PAGE = re.compile(r"<(?:html|table)[\s>]", re.IGNORECASE)
_WHAT_IT_HOLDS = {"delimited": "a delimited table", "html": "a web page", "excel": "a workbook"}


@contextmanager
def peeked(source: Source) -> Iterator[tuple[bytes, Source]]:
    """The file's first bytes, and a source that goes on with the same stream when it is first opened."""
    with source.open() as stream:
        head = stream.read(HEAD_BYTES)
        unused = [cast(BinaryIO, stream_of(chain([head], chunks_of(stream))))]
        yield head, replace(source, open=lambda: unused.pop() if unused else source.open())


def reader_for(head: bytes, by_name: str, rule: DatasetRule, notes: list[str]) -> str | None:
    """The reader for a file that starts with `head`, or None if it holds no table and is passed through."""
    text = _text(head, rule)
    reader: str | None
    if is_xml_workbook(head, rule):
        reader = "excel"
    elif by_name == "xml":
        reader = "xml" if rule.reader or rule.data_field or _has_xml_table(head, rule, notes) else None
    elif by_name == "excel" and text.lstrip().startswith("<") and _WEB_PAGE.search(text):
        reader = "html"
    elif _is_a_table(text, rule):
        reader = "delimited"
    elif by_name == "delimited":
        notes.append("The file is passed through, as it is not plainly a table. A rule can name a reader.")
        reader = None
    else:
        reader = by_name
    if reader and reader != by_name:
        notes.append(f"The file holds {_WHAT_IT_HOLDS[reader]}, so the {reader} reader has read it.")
    return reader


def _has_xml_table(head: bytes, rule: DatasetRule, notes: list[str]) -> bool:
    from extractor.tables.formats.xml_rows import NoTable, find_rows

    try:
        find_rows(head, rule)
    except NoTable as reason:
        notes.append(f"The file is passed through. {reason.detail}")
        return False
    return True


def is_xml_workbook(head: bytes, rule: DatasetRule) -> bool:
    """Whether this is the "XML Spreadsheet 2003" format."""
    start = _text(head[:_ROOT_ELEMENT_BYTES], rule).lstrip()
    return start.startswith("<") and bool(_XML_WORKBOOK.search(start))


def _is_a_table(text: str, rule: DatasetRule) -> bool:
    """Whether the text is a delimited table. It may have a few titles and notes, or be only a header."""
    is_binary = len(_BINARY.findall(text)) > 1 + len(text) // _CHARACTERS_FOR_A_STRAY_BYTE
    if is_binary or text.lstrip().startswith(("<", "{", '["')):
        return False
    lines = [line for line in io.StringIO(text, newline="").readlines() if _cells(line)]
    if len(lines) == 1:  # A table needs two rows, so a lone header is tried above a copy of itself.
        return _cells(lines[0]) > 2 and is_plainly_a_table(f"{lines[0].rstrip()}\n" * 2, rule)
    if sum(map(_is_laid_out, lines)) > len(lines) / 2:
        return False
    if is_plainly_a_table(text, rule):
        return True
    # Try again without the notes at the end, and from the widest of the first lines on.
    table = list(dropwhile(lambda line: _cells(line) < 2, reversed(lines)))[::-1]
    widths = [_cells(line) for line in table[: _TITLE_LINES + 1]]
    table = table[widths.index(max(widths)) :] if widths else []
    return len(table) >= max(3, len(lines) - 2 * _TITLE_LINES) and is_plainly_a_table("".join(table), rule)


def _is_laid_out(line: str) -> bool:
    """Whether tabs or bars only indent or align a text or two, as in a table of contents."""
    return _cells(line) < 3 and (line.startswith(("\t", "|")) or "\t\t" in line.rstrip())


def _cells(line: str) -> int:
    """How many filled cells the line has, whichever the delimiter."""
    return sum(bool(cell.strip()) for cell in _ANY_DELIMITER.split(line))


def _text(head: bytes, rule: DatasetRule) -> str:
    """The start of the file as text. A wrong encoding passes here, since the reader will report it."""
    encoding = encoding_of(head, rule.encoding)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"  # Names that differ must still differ.
    return head[:_TEXT_BYTES].decode(encoding, errors).removeprefix("\ufeff")
