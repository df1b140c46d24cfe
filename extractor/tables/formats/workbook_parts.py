"""Says which parts of a zipped workbook belong to which tab."""

import posixpath
import re
import zipfile
from collections.abc import Generator
from functools import cached_property
from xml.etree import ElementTree

from extractor.tables.formats.decoding import BLOCK_BYTES

_WORKBOOK = "xl/workbook.xml"
_SHEET_PART = re.compile(r"sheets/[^/]+\.(xml|bin)$", re.IGNORECASE)
_OVERLAP_BYTES = 256


class WorkbookParts:
    """The files within a workbook's zip. Those that concern all of its tabs are read only once."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self._names = dict.fromkeys(archive.namelist())

    def of_tab(self, tab: str) -> tuple[str, ...]:
        """The tab's own part or, if the workbook does not say which that is, those of all tabs."""
        own = self._part_by_tab.get(tab)
        return (own,) if own else self._of_all_tabs

    def xml(self, name: str) -> ElementTree.Element:
        """A small part, parsed. One that is missing is an empty element."""
        if name not in self._names:
            return ElementTree.Element("missing")
        return ElementTree.fromstring(self.archive.read(name))

    def blocks(self, name: str) -> Generator[bytes, None, None]:
        """A large part, for searching. Each block repeats the end of the last, so that no cell is cut."""
        block = b""
        with self.archive.open(name) as part:
            while more := part.read(BLOCK_BYTES):
                block = block[-_OVERLAP_BYTES:] + more
                yield block

    def linked_from(self, name: str) -> dict[str, str]:
        """The parts that this one refers to, by the ID of each link."""
        folder, file = posixpath.split(name)
        linked = {}
        for link in self.xml(f"{folder}/_rels/{file}.rels"):
            target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/")
            if target in self._names:
                linked[link.get("Id", "")] = target
        return linked

    @cached_property
    def asks_to_be_computed(self) -> bool:
        """Whether the program that saved it has left its formulas to the next one that opens it."""
        settings = self.xml(_WORKBOOK).iterfind("{*}calcPr")
        return any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)

    @cached_property
    def _of_all_tabs(self) -> tuple[str, ...]:
        return tuple(filter(_SHEET_PART.search, self._names))

    @cached_property
    def _part_by_tab(self) -> dict[str, str]:
        linked = self.linked_from(_WORKBOOK)
        return {
            tab.get("name", ""): linked[value]
            for tab in self.xml(_WORKBOOK).iterfind(".//{*}sheet")
            for key, value in tab.items()
            if key.endswith("}id") and value in linked
        }
