"""The rows that the rule says are data, however much they look like totals, notes or headers."""

from collections.abc import Iterable, Sequence

from extractor.config.patterns import name_matches
from extractor.config.rules import FLAG_SPELLINGS, DatasetRule
from extractor.tables.slugs import slug
from extractor.tables.text_rows import TextRow


class ProtectedRows:
    """The rows that match `keep_rows`, and those that delete a key in a merge. Ask with `row in protected`.

    A delete may fill no more than its key and the columns of `delete_when`, and so look like a note.
    """

    def __init__(self, rule: DatasetRule, names: Sequence[str]) -> None:
        """`names` are those of the header."""
        self._rule, self._names = rule, names
        self._flags = self._columns(rule.delete_when)
        self._key_and_flags = self._columns(rule.primary_key) | self._flags
        self._order = self._columns([rule.order_by] if rule.order_by else [])

    def __contains__(self, row: TextRow) -> bool:
        return matches(row, self._rule.keep_rows) or self._is_a_delete(row)

    def others(self, rows: Iterable[TextRow]) -> list[int]:
        """The numbers of those among these rows that are not protected."""
        return [row.number for row in rows if row not in self]

    def is_short_delete(self, cells: list[str]) -> bool:
        """Whether a row that ends early has a key and the values of `delete_when`, and nothing else."""
        row = TextRow(0, cells)
        return self._is_a_delete(row) and all(
            _spells(row.cell(column), value)
            for name, value in self._rule.delete_when.items()
            for column in self._columns([name])
        )

    def _is_a_delete(self, row: TextRow) -> bool:
        """Whether it fills the key and the columns of `delete_when`, and at most `order_by` besides."""
        if not self._flags or row.is_ragged:
            return False
        return self._key_and_flags <= set(row.filled) <= self._key_and_flags | self._order

    def _columns(self, wanted: Iterable[str]) -> set[int]:
        """The columns of these names, as the file spells them or as `rename` does."""
        slugs = set(map(slug, wanted))
        if not slugs:
            return set()
        slugs |= {slug(old) for old, new in self._rule.rename.items() if slug(new) in slugs}
        return {column for column, name in enumerate(self._names) if slug(name) in slugs}


def _spells(cell: str, value: str | bool) -> bool:
    """Whether the cell holds this value of `delete_when`. True and false have several spellings."""
    if isinstance(value, bool):
        return cell.lower() in FLAG_SPELLINGS[value]
    return cell == value


def matches(row: TextRow, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches one of the row's cells, or is its whole text as a message quotes that."""
    if not patterns:
        return False
    cells = map(row.cell, row.filled)
    return row.text in patterns or any(name_matches(cell, each) for cell in cells for each in patterns)
