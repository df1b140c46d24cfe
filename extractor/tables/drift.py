"""How the columns of a dataset's files differ. This module needs no pyarrow."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from extractor.tables.names import TOP_LEVEL_RESERVED
from extractor.tables.schema import Schema

Names = tuple[str, ...]
_NAMES_SHOWN = 10
_LACKING = "Columns that the file lacks, which are null"


@dataclass
class _Family:
    """Layouts that have most of their columns in common."""

    columns: set[str] = field(default_factory=set)
    layouts: list[Names] = field(default_factory=list)
    files: int = 0

    def takes(self, names: Names) -> bool:
        fewer = min(len(self.columns), len(names))
        return fewer < 2 or 2 * len(self.columns.intersection(names)) >= fewer


def unrelated(layouts: Mapping[Names, int]) -> set[Names]:
    """The layouts outside the family that has most files. If two families tie, neither is the dataset.

    Unrelated files can share a name such as `export.csv`, and a first row of text can pass for names.
    """
    families: list[_Family] = []
    for names in sorted(filter(None, layouts), key=lambda names: (-layouts[names], -len(names), names)):
        family = next((each for each in families if each.takes(names)), None)
        if family is None:
            families.append(family := _Family())
        family.columns.update(names)
        family.layouts.append(names)
        family.files += layouts[names]
    families.sort(key=lambda family: -family.files)
    has_winner = len(families) < 2 or families[0].files > families[1].files
    return {names for family in families[has_winner:] for names in family.layouts}


def changed_columns(schema: Schema, typing: Schema) -> list[str]:
    """Notes on how a table's columns differ from a dataset's. A renamed column shows as one of each kind."""
    others, own = _names(schema), _names(typing)
    changes = {
        "New columns, which are null in other files' rows": [name for name in own if name not in others],
        _LACKING: [name for name in others if name not in own],
    }
    return [f"{label}: {_some(names)}." for label, names in changes.items() if names and others and own]


def lacking_in(note: str) -> list[str]:
    """The other files' columns that a note names, if it is about those that a table lacks."""
    found = re.fullmatch(rf"{_LACKING}: (.*?)( and [\d,]+ more)?\.", note, re.DOTALL)
    return found[1].split(", ") if found else []


def _names(schema: Schema) -> dict[str, None]:
    return dict.fromkeys(column.name for column in schema if column.name not in TOP_LEVEL_RESERVED)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
