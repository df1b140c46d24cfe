"""Says which new tables do not fit a dataset. The order of the tables makes no difference.

A column that has a published type keeps it, or takes a wider one that holds the same values. Codes such as
`01067` may also turn numbers into text. For any other column the new tables vote:

1. If a rule declares its type, only the files under such a rule have a say.
2. The type that most files can take wins, the narrowest first, if more than half of them can take it.
3. Otherwise the column is text, which every file can take. So are numbers beside codes.

`fold` then gives the schema of the tables that are left. This module needs no pyarrow.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from extractor.tables.datasets import fold
from extractor.tables.datasets.drift import unrelated
from extractor.tables.datasets.objection import Conflict, Objection, TypeSource
from extractor.tables.evidence import ColumnEvidence, Evidence, Kind
from extractor.tables.schema import NUMBER_TYPES


@dataclass(frozen=True)
class Ballot:
    """What a table brings to the vote. Tables that are alike have equal ballots."""

    evidence: Evidence
    """With the formats that it has borrowed."""
    is_named: bool
    """Its rule names the dataset, so it belongs there whatever its columns."""


def objections(
    votes: Mapping[Ballot, int], published: Mapping[Evidence, int] = {}
) -> dict[Ballot, Objection]:
    """The losers among a dataset's new tables. Both mappings count the tables that are alike."""
    outsiders = _unrelated_tables(votes, published)
    tables = Counter[Evidence]()
    for ballot in votes.keys() - outsiders.keys():
        tables[ballot.evidence] += votes[ballot]
    types = _column_types(_columns(tables), _columns(published))
    conflicts = {evidence: tuple(_conflicts(evidence.columns, types, "")) for evidence in tables}
    losers = {
        ballot: Objection(conflicts[ballot.evidence]) for ballot in votes if conflicts.get(ballot.evidence)
    }
    return losers | outsiders


def _columns(tables: Mapping[Evidence, int]) -> dict[str, fold.Voters]:
    return fold.by_name((evidence.columns, count) for evidence, count in tables.items())


def _unrelated_tables(votes: Mapping[Ballot, int], published: Iterable[Evidence]) -> dict[Ballot, Objection]:
    """Return an objection to each table that has the dataset's name, but few of its columns."""
    if all(ballot.is_named for ballot in votes):
        return {}
    layouts = Counter[tuple[str, ...]]()
    for ballot, count in votes.items():
        layouts[_own_names(ballot.evidence)] += count
    outside = unrelated(layouts, {name for evidence in published for name in _own_names(evidence)})
    return {
        ballot: Objection(unrelated=_own_names(ballot.evidence))
        for ballot in votes
        if not ballot.is_named and _own_names(ballot.evidence) in outside
    }


def _own_names(evidence: Evidence) -> tuple[str, ...]:
    return tuple(column.name for column in evidence.columns if not column.is_added)


@dataclass(frozen=True)
class _ColumnType:
    """What a column is to be. A list has a type for its items too, and a record for its fields."""

    kind: Kind
    source: TypeSource
    item: "_ColumnType | None" = None
    fields: Mapping[str, "_ColumnType"] = field(default_factory=dict)


def _column_types(
    columns: Mapping[str, fold.Voters], published: Mapping[str, fold.Voters]
) -> dict[str, _ColumnType]:
    return {name: _column_type(voters, published.get(name, {})) for name, voters in columns.items()}


def _column_type(voters: fold.Voters, published: fold.Voters) -> _ColumnType:
    voters, published = fold.as_lists_beside(voters, published), fold.as_lists_beside(published, voters)
    kind, source = _kind(fold.deciding_voters(voters), fold.deciding_voters(published))
    if kind == "LIST":
        return _ColumnType(kind, source, item=_column_type(fold.items_of(voters), fold.items_of(published)))
    if kind == "RECORD":
        fields = _column_types(fold.fields_of(voters), fold.fields_of(published))
        return _ColumnType(kind, source, fields=fields)
    return _ColumnType(kind, source)


def _kind(voters: fold.Voters, published: fold.Voters) -> tuple[Kind, TypeSource]:
    """A column's type, and who has chosen it."""
    if declared := {column: count for column, count in (published or voters).items() if column.is_declared}:
        return _winner(declared), "rule"
    if not published:
        return _winner(voters), "vote"
    possible = [kind for kind in fold.KINDS if all(kind in column.kinds for column in published)]
    return max(possible, key=_support(voters).__getitem__, default="STRING"), "table"


def _winner(voters: fold.Voters) -> Kind:
    support = _support(voters)
    best = max(fold.KINDS, key=support.__getitem__)
    has_codes = any(map(_holds_codes, voters))
    has_majority = support[best] > sum(voters.values()) / 2
    return best if has_majority and not (has_codes and best in NUMBER_TYPES) else "STRING"


def _support(voters: fold.Voters) -> Counter[Kind]:
    """How many tables can take each type."""
    support = Counter[Kind]()
    for column, count in voters.items():
        if column.is_open and column.is_declared:  # A declared type stands even while its format is open.
            column = column.read_with(column.interpretations[0].format)
        support.update(dict.fromkeys(column.kinds, count))
    return support


def _holds_codes(column: ColumnEvidence) -> bool:
    return column.holds == "codes" and not column.is_list


def _conflicts(
    columns: Iterable[ColumnEvidence], types: Mapping[str, _ColumnType], prefix: str
) -> Iterator[Conflict]:
    for column in columns:
        wanted, path = types[column.name], prefix + column.name
        if wanted.item and column.as_list().is_list:
            column, wanted = column.item(), wanted.item
        if _holds_codes(column) and wanted.kind in NUMBER_TYPES and wanted.source == "table":
            continue
        if not column.can_be(wanted.kind):
            would_fit = any(
                column.read_with(each.format).can_be(wanted.kind) for each in column.interpretations
            )
            found = column.kinds[0] if column.kinds else "STRING"
            yield Conflict(
                path, found, wanted.kind, column.interpretations if would_fit else (), wanted.source
            )
        elif wanted.fields:
            yield from _conflicts(column.fields, wanted.fields, f"{path}.")
