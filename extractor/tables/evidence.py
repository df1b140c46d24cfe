"""What one table says about its own types, and how it is typed when a dataset asks for others.

Evidence depends on the file's bytes and its rule alone. It holds no cell value, row number or count, so files
that are alike have equal evidence. This module needs no pyarrow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from extractor.tables.schema import NUMBER_TYPES, Column, ColumnType, Schema, widenings

Holds = Literal["nothing", "nulls", "values", "codes"]
"""`nulls` are only the likes of `NA`. `codes` is text with values such as `01067` among it."""
Padding = Literal["padded", "bare"]
"""Whether days and months are written `04` or `4`."""
Kind = ColumnType | Literal["LIST"]


@dataclass(frozen=True)
class Interpretation:
    """One way to read all the values of a column, with the narrowest type that it gives."""

    type: ColumnType
    format: str | None = None
    long: bool = False
    """A float would round one of the values."""

    @property
    def setting(self) -> str:
        return "decimal_mark" if self.type in NUMBER_TYPES else "date_format"


@dataclass(frozen=True)
class ColumnEvidence:
    """For a list, all but the name describes its items."""

    name: str = ""
    original: str | None = None
    holds: Holds = "nothing"
    interpretations: tuple[Interpretation, ...] = ()
    """None for text, one for a typed column, and two if its values leave the format open."""
    fields: tuple["ColumnEvidence", ...] = ()
    padding: Padding | None = None
    is_list: bool = False
    is_required: bool = False
    is_declared: bool = False
    """The rule gives its type."""
    is_format_set: bool = False
    """The rule gives its format, which therefore says nothing about other files."""
    is_added: bool = False
    """It is not the file's own, but lineage or a part of the file's name."""
    currency: str | None = None
    """The symbol or code that its amounts carry. Compare two with `currencies.same_currency`."""
    has_percent_signs: bool | None = None
    """Only for numbers that were inferred from text. A workbook stores 15% as 0.15, and so says nothing."""
    may_repeat: bool = False
    """Its format does not say whether it is a list, as XML does not. It is one if another file's is."""
    is_presumed: bool = False
    """Its format is open, but the first is the usual one, and stands unless other columns or files differ."""

    @property
    def is_open(self) -> bool:
        return len(self.interpretations) > 1

    @property
    def abstains(self) -> bool:
        """Whether any type suits it."""
        return self.holds in ("nothing", "nulls") and not self.is_list

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """What it can be besides text, narrowest first."""
        if self.is_list or self.fields:
            return ("LIST",) if self.is_list else ("RECORD",)
        if len(self.interpretations) != 1 and not self.is_presumed:
            return ()
        return widenings(self.interpretations[0].type, long=self.interpretations[0].long)

    def can_be(self, kind: Kind) -> bool:
        return kind == "STRING" or self.abstains or kind in self.kinds

    def item(self) -> "ColumnEvidence":
        return replace(self, is_list=False)

    def as_list(self) -> "ColumnEvidence":
        """The column as lists of one item each, if it may be that."""
        return replace(self, is_list=True) if self.may_repeat and not self.abstains else self

    def read_with(self, format: str | None) -> "ColumnEvidence":
        """The column once its open format is settled. Any other format changes nothing."""
        chosen = tuple(
            interpretation for interpretation in self.interpretations if interpretation.format == format
        )
        return replace(self, interpretations=chosen, is_presumed=False) if self.is_open and chosen else self


@dataclass(frozen=True)
class Evidence:
    columns: tuple[ColumnEvidence, ...] = ()
    delimiter: str | None = None

    def __hash__(self) -> int:
        """Kept after the first call, since a vote looks each ballot up many times."""
        if "_hash" not in self.__dict__:
            self.__dict__["_hash"] = hash((self.columns, self.delimiter))
        return int(self.__dict__["_hash"])

    def __reduce__(self) -> tuple[object, ...]:
        """Without the kept hash, which is wrong in any other process."""
        return Evidence, (self.columns, self.delimiter)


def leaves(columns: tuple[ColumnEvidence, ...], prefix: str = "") -> Iterator[tuple[str, ColumnEvidence]]:
    """The columns that have no fields, at every depth, with their dotted paths."""
    for column in columns:
        if column.fields:
            yield from leaves(column.fields, f"{prefix}{column.name}.")
        else:
            yield prefix + column.name, column


def kind_of(column: Column) -> Kind:
    return "LIST" if column.mode == "REPEATED" else column.type


@lru_cache(maxsize=256)
def file_schema_of(columns: tuple[ColumnEvidence, ...], wanted: Schema | None) -> Schema:
    """A table's own columns, each in the wanted type if it can take that without loss, or else in its own.

    The engine and the vote both call this. So a table that is read in the types which the vote has chosen
    comes out with exactly those.
    """
    by_name = {column.name: column for column in wanted or ()}
    return tuple(_typed(column, by_name.get(column.name)) for column in columns)


def _typed(own: ColumnEvidence, wanted: Column | None) -> Column:
    if wanted and wanted.empty and own.holds != "nothing":
        wanted = None
    if wanted and own.is_open:
        own = own.read_with(wanted.format)
    if wanted and wanted.mode == "REPEATED":
        own = own.as_list()
    if wanted and not own.can_be(kind_of(wanted)):
        wanted = None
    own_kind = own.kinds[0] if own.kinds else "STRING"
    kind = kind_of(wanted) if wanted else own_kind
    if kind == "LIST":
        return replace(_typed(own.item(), wanted and replace(wanted, mode="NULLABLE")), mode="REPEATED")
    fields: Schema = ()
    if kind == "RECORD":
        inner = wanted.fields if wanted else ()
        fields = file_schema_of(own.fields, inner) if own.fields else all_null(inner)
    interpretation = (
        own.interpretations[0] if own.interpretations and kind != "STRING" else Interpretation(kind)
    )
    return Column(
        own.name,
        kind,
        "REQUIRED" if own.is_required else "NULLABLE",
        fields,
        format=interpretation.format,
        original=own.original,
        empty=own.holds == "nothing" and not own.is_list,
        long=interpretation.long,
        codes=own.holds == "codes" and not own.is_list,
        currency=own.currency if kind in NUMBER_TYPES else None,
    )


def all_null(fields: Schema) -> Schema:
    """Parquet has no record without fields, so a column with no values takes the dataset's."""
    return tuple(
        Column(each.name, each.type, each.mode, all_null(each.fields), empty=True) for each in fields
    )
