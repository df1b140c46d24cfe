"""Makes one column of keys that differ only in letter case, such as `shopCode` and `ShopCode`.

If two of them ever have values in one record, they mean different things, and each keeps a column.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from extractor.tables.types.values import Values

_KeyFamily = tuple[str, str]
"""The path of a record and one of its keys, both in lower case."""


@dataclass
class KeyCase:
    apart: set[_KeyFamily] = field(default_factory=set)
    """The keys of which two spellings have had values in one record."""
    _first: dict[_KeyFamily, str] = field(default_factory=dict)
    _united: set[_KeyFamily] = field(default_factory=set)

    @property
    def united_wrongly(self) -> bool:
        """Whether keys have met after they were united. The table must then be read afresh."""
        return not self._united.isdisjoint(self.apart)

    def unite(
        self, path: str, keys: Sequence[str], columns: Sequence[Values]
    ) -> tuple[Sequence[str], Sequence[Values]]:
        """A batch's fields, with each under the first spelling of its key."""
        families: defaultdict[_KeyFamily, dict[str, Any]] = defaultdict(dict)
        for key, values in zip(keys, columns, strict=True):
            families[path.lower(), key.lower()][key] = values
        fields: dict[str, Values] = {}
        for family, members in families.items():
            first = self._first.setdefault(family, next(iter(members)))
            united = None if family in self.apart else _united(list(members.values()))
            if united is None:
                self.apart.add(family)
                fields |= members
                continue
            if members.keys() != {first}:
                self._united.add(family)
            fields[first] = united
        return list(fields), list(fields.values())


def _united(columns: list[Any]) -> Values | None:
    """One column with the values of all. None if two have a value in one row."""
    if len(columns) == 1:
        return columns[0]
    rows = [[value for value in row if value is not None] for row in zip(*columns, strict=True)]
    if any(len(row) > 1 for row in rows):
        return None
    return [row[0] if row else None for row in rows]
