"""A module for each format, and the choice among them. Each is imported only when a file needs it.

A format's module is named after its reader, and has one function, `tables(source, rule, notes)`. That yields
a `Table` for each table of the file, whose `batches` gives the rows. `text` is a short one to start from.
The other modules serve these:

- `delimited`: `head` reads the first lines, `dialect` the punctuation, and `splitter` and `quoting` the rest.
- `excel`: `workbook` opens one, and `tab_choice` picks its tabs. `extent`, `xls_extent` and `long_strings`
  keep it within memory. `display`, `formulas` and `workbook_parts` read what calamine does not give.
- `excel`, `html` and `fixed_width` are grids of cells, in which `grid` finds the table.
- `json`, `xml` and `avro` have helpers that start with their names, and share `paths`.
- `decoding` turns bytes into text, and `sniffing` sees through a misleading extension.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from extractor.config.extensions import READER_EXTENSIONS
from extractor.config.rules import DatasetRule
from extractor.tables.source import Source

if TYPE_CHECKING:
    from extractor.tables.table import Table

_CONTENT_TYPES = {
    "text/csv": "delimited",
    "text/tab-separated-values": "delimited",
    "application/json": "json",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "excel",
}
_MODULES = {"jsonl": "json"}


def reader_name(path: str, rule: DatasetRule, content_type: str | None = None) -> str | None:
    """The reader that a file's rule or name calls for, or None if it is to be passed through.

    For some extensions, the content has the last word: see `FileTables`.
    """
    if named := _named_by(rule):
        return named
    by_extension = (name for name, extensions in READER_EXTENSIONS.items() if _extension(path) in extensions)
    return next(by_extension, None) or _CONTENT_TYPES.get(content_type or "")


class FileTables:
    """Iterates over a file's tables. Each must be read before the next is asked for."""

    def __init__(self, reader: str, source: Source, rule: DatasetRule, notes: list[str]) -> None:
        """`reader` is what `reader_name` gave. Remarks on the file as a whole are added to `notes`."""
        self._source, self._rule, self._notes = source, rule, notes
        self.reader: str | None = reader
        """Once the tables are read, the reader that was really used. None if the file is passed through."""

    def __iter__(self) -> Iterator["Table"]:
        from extractor.tables.formats import sniffing

        source, rule, named = self._source, self._rule, self.reader
        is_any_text = _extension(source.path) in (".txt", ".dat") and not _named_by(rule)
        with ExitStack() as stack:
            if is_any_text or named in ("excel", "xml"):
                head, source = stack.enter_context(sniffing.peeked(source))
                self.reader = sniffing.reader_for(head, named or "", rule, self._notes)
            if self.reader:
                module = "custom" if ":" in self.reader else _MODULES.get(self.reader, self.reader)
                yield from import_module(f"{__name__}.{module}").tables(source, rule, self._notes)


def _named_by(rule: DatasetRule) -> str | None:
    """The reader that the rule names, or that one of its options implies."""
    if rule.reader:
        return rule.reader
    if rule.widths:
        return "fixed_width"
    return "delimited" if rule.delimiter else None


def _extension(path: str) -> str:
    return PurePosixPath(path).suffix.lower().strip()
