"""What a column knows besides its values: its rule, its place in the table, and where to leave remarks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from extractor.config.rules import ColumnRule, DatasetRule
from extractor.tables import locales
from extractor.tables.datasets.names import clean_name
from extractor.tables.datasets.objection import Example
from extractor.tables.evidence import Kind
from extractor.tables.types.conventions import Conventions
from extractor.tables.types.key_case import KeyCase

NULL_SPELLINGS = (
    "NA", "N/A", "n/a", "N/a", "na", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "Null", "null",
    "(null)", "None", "none", "nil", "\\N", "-", "--", "–", "—",
)  # fmt: skip
ERROR_CELLS = (
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!", "#CALC!",
)  # fmt: skip
_LONGEST_EXAMPLE = 200


@dataclass
class Context:
    """Shared by all columns of a table."""

    rule: DatasetRule
    typed: bool
    """The format has types of its own, so that its strings are text."""
    year: int | None = None
    """The file's own, near which years of two digits must lie."""
    trim: bool = False
    nulls_read: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """How often this pass has read each null spelling, by column path."""
    paths: set[object] = field(default_factory=set)
    """One for each column, at any depth."""
    reading_changes: int = 0
    """How often a column has come to be read otherwise under the same type. Each calls for a second pass."""
    examples: dict[str, list[Example]] = field(default_factory=dict)
    keys: set[str] = field(default_factory=set)
    """The columns of the primary key that the table has."""
    outside_the_calendar: set[str] = field(default_factory=set)
    """The columns in which a date or a time had to be moved."""
    may_repeat: bool = False
    """A field of one value may be a list in other files."""
    key_case: KeyCase | None = None
    """Set for a format whose records name their own keys."""
    declarations_used: set[str] = field(default_factory=set)

    @cached_property
    def null_spellings(self) -> tuple[str, ...]:
        return (
            "",
            *(NULL_SPELLINGS if self.rule.null_values is None else self.rule.null_values),
            *ERROR_CELLS,
        )

    @cached_property
    def has_null_numbers(self) -> bool:
        """Whether the rule has a spelling of null such as `-999`, which only the text of a number shows."""
        return any(character.isdigit() for spelling in self.rule.null_values or () for character in spelling)

    @cached_property
    def null_values(self) -> pa.Array:
        return pa.array(self.null_spellings, pa.string())

    @cached_property
    def identifying_columns(self) -> list[tuple[str, ...]]:
        """The clean names in each set of columns by which the rule tells rows apart."""
        keys = (self.rule.primary_key, self.rule.unique)
        return [tuple(clean_name(name, self.rule) for name in key) for key in keys if key]

    @cached_property
    def declarations(self) -> dict[str, ColumnRule]:
        return {column.name: column for column in self.rule.columns} | self.rule.types

    @cached_property
    def _spellings(self) -> dict[str, str]:
        cleaned = {clean_name(key, self.rule): key for key in self.declarations}
        nested = {
            ".".join(clean_name(part, self.rule) for part in key.split(".")): key for key in self.declarations
        }
        return cleaned | nested | {key: key for key in self.declarations}

    def declaration_of(self, original_path: str, path: str) -> ColumnRule | None:
        if not self.declarations:
            return None
        names = (original_path, path, clean_name(original_path, self.rule))  # The last is before `rename`.
        key = next((self._spellings[name] for name in names if name in self._spellings), None)
        if key is None:
            return None
        self.declarations_used.add(key)
        return self.declarations[key]


@dataclass(frozen=True)
class ColumnPosition:
    """One column's position in its table."""

    context: Context
    original_path: str = ""
    path: str = ""
    declared: ColumnRule | None = None
    depth: int = 0

    @cached_property
    def conventions(self) -> Conventions:
        rule = self.context.rule
        formats = (self.declared and self.declared.date_format) or rule.date_format or ()
        return Conventions(
            (formats,) if isinstance(formats, str) else formats, rule.locale, self.context.year
        )

    @property
    def decimal_mark(self) -> str | None:
        rule = self.context.rule
        mark = (self.declared and self.declared.decimal_mark) or rule.decimal_mark
        return mark or (locales.decimal_mark(rule.locale) if rule.locale else None)

    def is_among(self, names: tuple[str, ...]) -> bool:
        return self.path in names or clean_name(self.original_path, self.context.rule) in names

    def remember(self, row: int, value: object, kind: Kind) -> None:
        """Keep one of the column's values for an objection to quote."""
        example = Example(row=row, value=str(value)[:_LONGEST_EXAMPLE], type=kind)
        self.context.examples.setdefault(self.path, []).append(example)

    def child(self, original: str, name: str) -> "ColumnPosition":
        paths = (
            (f"{self.original_path}.{original}", f"{self.path}.{name}") if self.depth else (original, name)
        )
        return ColumnPosition(self.context, *paths, self.context.declaration_of(*paths), self.depth + 1)
