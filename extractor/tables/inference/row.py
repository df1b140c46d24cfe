"""A table's top level: which columns are kept, in what order, and those that we add."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from extractor.tables.failures import ParseError
from extractor.tables.inference.context import Context, Place
from extractor.tables.inference.leaves import Faults
from extractor.tables.inference.nodes import Key, Record, keys_of, walk
from extractor.tables.inference.values import Values
from extractor.tables.names import TOP_LEVEL_RESERVED, clean_name
from extractor.tables.schema import Column, Schema


class Row(Record):
    def __init__(self, context: Context, stored: Schema | None) -> None:
        super().__init__(Place(context, stored=Column("", "RECORD", fields=stored or ())), TOP_LEVEL_RESERVED)
        self._rule = rule = context.rule
        self._ranges = _parse_ranges(rule.select) if isinstance(rule.select, str) else []
        listed = rule.select if isinstance(rule.select, tuple) else [column.name for column in rule.columns]
        self._listed = [(name, clean_name(name, rule)) for name in listed]
        self._filters = rule.select is not None or (bool(rule.columns) and rule.filter_fields)
        self._ranks: dict[Key, tuple[int, int]] = {}
        self._absent: list[Key] = []

    def feed_row(
        self, originals: Sequence[str], columns: Sequence[Values], size: int, faults: Faults
    ) -> dict[str, pa.Array]:
        if new := [key for key in keys_of(originals) if key not in self.names or key in self._absent]:
            self._admit_with_declared(new)
        return self.feed_fields(originals, columns, pa.repeat(False, size), faults)

    def _admit_with_declared(self, new: list[Key]) -> None:
        """A declared column stands in until the file, under whatever spelling, has it."""
        for key in self._absent:
            del self.names[key]
            self.nodes.pop(key, None)
        self.admit(new)
        self._absent = [(column.name, 0) for column in self._rule.columns if not self._find(column.name)]
        self.admit(self._absent)

    def _find(self, name: str) -> Key | None:
        wanted = (name, clean_name(name, self._rule))
        return next((key for key, clean in self.names.items() if key[0] == name or clean in wanted), None)

    def wants(self, key: Key) -> bool:
        rank = self._rank(key)
        if rank is not None:
            self._ranks[key] = rank
        return rank is not None or not self._filters

    def _rank(self, key: Key) -> tuple[int, int] | None:
        if self._ranges:
            position = list(self.names).index(key)
            return next(
                ((rank, position) for rank, span in enumerate(self._ranges) if position in span), None
            )
        hits = (
            rank
            for rank, names in enumerate(self._listed)
            if key == (names[0], 0) or self.names[key] in names
        )
        return next(((rank, 0) for rank in hits), None)

    def schema(self) -> Schema:
        """Columns with neither a name nor a value, such as a trailing separator makes, are left out."""
        fields = self.fields()
        keys = sorted(fields, key=lambda key: self._ranks.get(key, (len(self._listed), 0)))
        kept = [
            key for key in keys if key[0].strip() or fields[key].example is not None or fields[key].fields
        ]
        return tuple(
            replace(fields[key], mode="REQUIRED") if self._is_required(key, fields[key]) else fields[key]
            for key in kept
        )

    def _is_required(self, key: Key, column: Column) -> bool:
        declared = self.nodes[key].place.declared
        return declared is not None and not declared.nullable and column.mode == "NULLABLE"

    def left_out(self) -> list[str]:
        return [key[0] for key in self.names if key not in self.nodes]

    def renamings(self) -> list[tuple[str, str]]:
        kept = {column.name for column in self.schema()}
        records = [part for part in walk(self) if isinstance(part, Record)]
        return [
            (node.place.original_path, f"{record.place.path}.{record.names[key]}".lstrip("."))
            for record in records
            for key, node in record.nodes.items()
            if record is not self or record.names[key] in kept
        ]

    def notes(self) -> list[str]:
        context = self.place.context
        lists = {
            "Columns left out by the rule": self.left_out(),
            "Declared columns that the file lacks, which are null": [name for name, _ in self._absent],
            "Names in `types` that match no column": sorted(
                context.rule.types.keys() - context.declarations_used
            ),
        }
        return [f"{label}: {', '.join(names)}." for label, names in lists.items() if names]

    def finish(self) -> None:
        """A selected column that neither the file nor the dataset has is a slip in the rule."""
        known = {column.name for column in self.place.stored.fields} if self.place.stored else set()
        named = self._listed if isinstance(self._rule.select, tuple) else []
        missing = [name for name, clean in named if not self._find(name) and clean not in known]
        missing += [
            f"number {span[-1]}" for span in self._ranges if max(span[0], span[-1]) >= len(self.names)
        ]
        if missing and self.names:
            raise ParseError(
                "no_such_column",
                f"`select` asks for column {', '.join(missing)}, but the file's {len(self.names)} columns "
                "are {}.",
                ", ".join(self.names.values()),
            )


def _parse_ranges(text: str) -> list[range]:
    ends = [[int(number) for number in part.split("-")] for part in text.split(",")]
    return [range(min(pair), max(pair) + 1) for pair in ends]
