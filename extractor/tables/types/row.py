"""A table's top level: which columns are kept, under what names and in what order."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from extractor.tables.datasets.names import TOP_LEVEL_RESERVED, clean_name, column_names
from extractor.tables.evidence import ColumnEvidence
from extractor.tables.failures import ParseError
from extractor.tables.schema import Column
from extractor.tables.types.calendar_ends import note_on_moved
from extractor.tables.types.context import ColumnPosition, Context
from extractor.tables.types.leaves import RowOf
from extractor.tables.types.nodes import Key, Record, RenderFields, keys_of, walk
from extractor.tables.types.values import Values
from extractor.tables.types.wide import with_amounts_read


class Row(Record):
    def __init__(self, context: Context, added: Collection[str]) -> None:
        """`added` are the columns that the engine adds. A file's own column of such a name gets a `_`."""
        super().__init__(ColumnPosition(context))
        self._rule = rule = context.rule
        self._added, self._reserved = added, TOP_LEVEL_RESERVED.union(added)
        self._ranges = _parse_ranges(rule.select) if isinstance(rule.select, str) else []
        listed = rule.select if isinstance(rule.select, tuple) else [column.name for column in rule.columns]
        self._listed = [(name, clean_name(name, rule)) for name in listed]
        self._filters = rule.select is not None or (bool(rule.columns) and rule.filter_fields)
        self._ranks: dict[Key, tuple[int, int]] = {}
        self._absent: list[Key] = []
        self._before_renaming: dict[Key, str] = {}

    def observe_row(
        self, originals: Sequence[str], columns: Sequence[Values], size: int, row_of: RowOf
    ) -> RenderFields:
        if new := [key for key in keys_of(originals) if key not in self.names or key in self._absent]:
            self._add_fields_and_declared(new)
            found = (self._find(name) for name in self._rule.primary_key if not self._is_added(name))
            self.position.context.keys = {self.names[key] for key in found if key in self.nodes}
        if not (self.position.context.typed or self._rule.all_text):
            columns = with_amounts_read(columns, size)
        return self.observe_fields(originals, columns, size, row_of)

    def _is_added(self, name: str) -> bool:
        return name in self._added or clean_name(name, self._rule) in self._added

    def clean_names(self, keys: Sequence[Key]) -> list[str]:
        rule = self._rule
        names = column_names([original for original, _ in keys], rule, self._reserved)
        self._before_renaming = dict(zip(keys, names, strict=True))
        if not rule.rename:
            return names
        by_clean_name = {clean_name(old, rule): new for old, new in rule.rename.items()}
        for index, (original, repeat) in enumerate(keys):
            if new := (not repeat and rule.rename.get(original)) or by_clean_name.get(names[index]):
                names[index] = column_names([new], rule, self._reserved)[0]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ParseError(
                "rename_clash",
                f"`rename` gives two of the file's columns the name {', '.join(twice)}. Rename the other one "
                "too, or keep `rename` to the files that need it with a [[file]] rule.",
            )
        return names

    def _add_fields_and_declared(self, new: list[Key]) -> None:
        """Add these columns, and an empty one for each declared column that the file has not shown yet."""
        for key in self._absent:
            del self.names[key]
            self.nodes.pop(key, None)
        self.add_fields(new)
        self._absent = [(column.name, 0) for column in self._rule.columns if not self._find(column.name)]
        self.add_fields(self._absent)

    def _find(self, name: str) -> Key | None:
        """The column that an option names, by its name now or else by its name before `rename`."""
        wanted = (name, clean_name(name, self._rule))
        now = (key for key, clean in self.names.items() if clean in wanted)
        earlier = (key for key in self.names if key[0] == name or self._before_renaming[key] in wanted)
        return next(now, None) or next(earlier, None)

    def name_of(self, name: str) -> str:
        """The clean name of the column that an option names, whether or not the file has it."""
        key = None if self._is_added(name) else self._find(name)
        return self.names[key] if key else clean_name(name, self._rule)

    def values_of(self, originals: Sequence[str], columns: Sequence[Values]) -> dict[str, Values]:
        """A batch's columns by their clean names."""
        return {self.names[key]: values for key, values in zip(keys_of(originals), columns, strict=True)}

    def lacking(self) -> list[str]:
        """The columns that `types` declares not nullable, and that the file does not have."""
        required = (name for name, column in self._rule.types.items() if not column.nullable)
        used = self.position.context.declarations_used
        return [name for name in required if not (name in used or self._is_added(name) or self._find(name))]

    def wants(self, key: Key) -> bool:
        rank = self._rank(key)
        if rank is not None:
            self._ranks[key] = rank
        return rank is not None or not self._filters

    def _rank(self, key: Key) -> tuple[int, int] | None:
        """What orders a column under `select` or `columns`. None if they do not name it."""
        if self._ranges:
            index = list(self.names).index(key)
            return next(((rank, index) for rank, span in enumerate(self._ranges) if index in span), None)
        hits = (
            rank
            for rank, names in enumerate(self._listed)
            if key == (names[0], 0) or self.names[key] in names or self._before_renaming[key] in names
        )
        return next(((rank, 0) for rank in hits), None)

    def columns(self) -> tuple[ColumnEvidence, ...]:
        """The evidence of each column, but for any with no name and no value, as a last separator makes."""
        fields = self.fields()
        keys = sorted(fields, key=lambda key: self._ranks.get(key, (len(self._listed), 0)))
        kept = [key for key in keys if key[0].strip() or fields[key].holds in ("values", "codes")]
        return tuple(self._under_the_rule(key, fields[key]) for key in kept)

    def _under_the_rule(self, key: Key, column: ColumnEvidence) -> ColumnEvidence:
        declared = self.nodes[key].position.declared
        # A delete may leave any column empty but its key.
        if declared and not declared.nullable and not column.is_list and not self._rule.delete_when:
            column = replace(column, is_required=True)
        if column.holds == "nulls" and column.name in self.position.context.keys and not declared:
            column = replace(column, holds="values")  # A key of `NA` alone is Namibia, whatever others hold.
        return column

    def left_out(self) -> list[str]:
        return [key[0] for key in self.names if key not in self.nodes]

    def renamings(self, kept: Collection[str]) -> list[tuple[str, str]]:
        records = [part for part in walk(self) if isinstance(part, Record)]
        return [
            (node.position.original_path, f"{record.position.path}.{record.names[key]}".lstrip("."))
            for record in records
            for key, node in record.nodes.items()
            if record is not self or record.names[key] in kept
        ]

    def notes(self, column: Column) -> list[str]:
        context = self.position.context
        lists = {
            "Columns left out by the rule": self.left_out(),
            "Declared columns that the file lacks, which are null": [name for name, _ in self._absent],
            "Names in `select` that match no column": [
                name for name, _ in self._listed if self._rule.select and not self._find(name)
            ],
            "Names in `types` that match no column": sorted(
                context.rule.types.keys() - context.declarations_used
            ),
        }
        own = [f"{label}: {', '.join(names)}." for label, names in lists.items() if names]
        own += map(note_on_moved, sorted(context.outside_the_calendar))
        return own + super().notes(column)

    def finish(self) -> None:
        """Raise if the rule needs a column that the file lacks.

        A file may lack some of the columns that `select` names, as when one was added later, but not all.
        """
        named = self._listed if isinstance(self._rule.select, tuple) else []
        has_a_named_one = any(self._find(name) for name, _ in named)
        selected = [] if has_a_named_one else [name for name, _ in named]
        selected += [
            f"number {span[-1]}" for span in self._ranges if max(span[0], span[-1]) >= len(self.names)
        ]
        present = self.nodes.keys() - set(self._absent)
        keys = [name for name in self._rule.primary_key if not self._is_added(name)]
        missing = {
            "select": selected,
            "primary_key": [name for name in keys if self._find(name) not in present],
        }
        asked = [
            f"`{option}` asks for column {', '.join(names)}" for option, names in missing.items() if names
        ]
        if asked and self.names:
            raise ParseError(
                "no_such_column",
                f"{' and '.join(asked)}, but the file's {len(self.names)} columns are {{}}. Correct the "
                "file or the rule, or map the name with `rename`.",
                ", ".join(self.names.values()),
            )


def _parse_ranges(text: str) -> list[range]:
    ends = [[int(number) for number in part.split("-")] for part in text.split(",")]
    return [range(min(pair), max(pair) + 1) for pair in ends]
