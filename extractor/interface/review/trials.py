"""Options that someone tries on a file, and the files that a rule with them would be for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from extractor.config.matching import Applied, Rules
from extractor.config.patterns import match_path, name_matches
from extractor.config.rules import DatasetRule
from extractor.config.sheets import Tab
from extractor.interface.review.files import FileVersion, KnownFile, all_files
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.series import DATE_STAMP


@dataclass(frozen=True)
class Trial:
    """Options for one part of a file."""

    version: FileVersion
    path: str
    """The path that rules match: the file's own without its wrappings, or a member's."""
    options: Mapping[str, Any]
    tab: str | None = None
    """The tab, if the options are for only one of a workbook's."""
    is_for_series: bool = False
    """Whether files of the same name and another date are written in the same way."""


@dataclass(frozen=True)
class Selector:
    """The files that a rule is for."""

    pattern: str
    folder: str = "*"

    @classmethod
    def of_file(cls, folder: str, path: str) -> "Selector":
        return cls(literal(path), literal(folder))

    @classmethod
    def of_series(cls, folder: str, path: str) -> "Selector":
        """The files of this name under any date. A name that is only a date says too little by itself."""
        name = path.rpartition("/")[2]
        pieces = DATE_STAMP.split(name.lower())
        if len(pieces) == 1:
            return cls(literal(name))
        stem = layout.split_extensions("".join(pieces))[0]
        has_words = any(letter.isalpha() for letter in stem.partition(".")[0])
        return cls("*".join(map(literal, pieces)), "*" if has_words else literal(folder))

    def matching(self, catalog: Catalog) -> list[KnownFile]:
        def matches(known: KnownFile) -> bool:
            paths = (known.file.drive_path, *known.entry.reading.parts)
            is_named = any(match_path(path, self.pattern) is not None for path in paths)
            return is_named and name_matches(known.folder, self.folder)

        return list(filter(matches, all_files(catalog)))

    def as_options(self) -> dict[str, str]:
        return {"pattern": self.pattern} | ({} if self.folder == "*" else {"folder": self.folder})


def literal(name: str) -> str:
    """A pattern that matches only this name."""
    return re.sub(r"[*?\[{]", r"[\g<0>]", name)


def pattern_of_kind(path: str, catalog: Catalog) -> str:
    """A pattern with which to leave alone a file that no reader takes, and those like it.

    It goes by the extension, unless other files with that extension are read, as other zips may be.
    """
    name = PurePosixPath(path)
    by_extension = f"*{literal(name.suffix.lower())}"
    alike = Selector(by_extension).matching(catalog)
    if name.suffix and not any(known.entry.reading.has_reader for known in alike):
        return by_extension
    return literal(name.name)


def rule_for(rules: Rules, version: FileVersion, path: str, tab: str | None) -> DatasetRule:
    """All the options that apply to one part of a file."""
    return applied_to(rules, version, path, tab).rule


def applied_to(rules: Rules, version: FileVersion, path: str, tab: str | None) -> Applied:
    applied = Rulebook(rules).apply(version.folder, version.file, path)
    return applied.for_tabs([Tab(tab)]).get(Tab(tab), applied) if tab else applied
