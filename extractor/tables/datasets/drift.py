"""Tells which of a dataset's files have columns that are unrelated to the others'. It needs no pyarrow."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

Names = tuple[str, ...]
"""A *layout*: the names of a table's columns, in order."""


@dataclass
class _Family:
    """Layouts that have most of their columns in common."""

    columns: set[str] = field(default_factory=set)
    layouts: list[Names] = field(default_factory=list)
    files: int = 0

    def is_related_to(self, names: Names) -> bool:
        """Whether at least half of the shorter list of names is in the other. One name is too few to tell."""
        fewer = min(len(self.columns), len(names))
        return fewer < 2 or len(self.columns.intersection(names)) >= fewer / 2


def unrelated(layouts: Mapping[Names, int], published: Collection[str] = ()) -> set[Names]:
    """The layouts that have little in common with the published columns.

    If there are none yet, the dataset is the family with most files, and if two families tie, neither is.
    Unrelated files can share a name such as `export.csv`, and a first row of text can pass for names.
    """
    if published:
        return {names for names in layouts if not _Family(set(published)).is_related_to(names)}
    families: list[_Family] = []
    for names in sorted(filter(None, layouts), key=lambda names: (-layouts[names], -len(names), names)):
        family = next((each for each in families if each.is_related_to(names)), None)
        if family is None:
            families.append(family := _Family())
        family.columns.update(names)
        family.layouts.append(names)
        family.files += layouts[names]
    families.sort(key=lambda family: -family.files)
    has_winner = len(families) < 2 or families[0].files > families[1].files
    losers = families[1:] if has_winner else families
    return {names for family in losers for names in family.layouts}
