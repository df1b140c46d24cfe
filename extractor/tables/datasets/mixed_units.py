"""Keeps a column as text where the tables that count disagree on its unit. This module needs no pyarrow.

As numbers, `$5` and `€5` would be equal, and `15%` would be a hundredth of `15`. A new file that brings such
a mix is held. The mix can still arise among the tabs of a local file, and among files that were published
while the column was text.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from extractor.tables.currencies import common_currency
from extractor.tables.evidence import ColumnEvidence, Evidence, leaves


def with_mixed_units_as_text(tables: Iterable[tuple[str, Evidence]]) -> Counter[Evidence]:
    """Count the tables that are alike, after making text of each column in which they mix units.

    Each table comes with its captures. Tables whose captures differ may have different currencies.
    """
    counts = Counter[Evidence]()
    by_captures: defaultdict[str, set[Evidence]] = defaultdict(set)
    for captures, evidence in tables:
        counts[evidence] += 1
        by_captures[captures].add(evidence)

    mixed = _with_and_without_percent_signs(counts)
    for alike in set(map(frozenset, by_captures.values())):
        mixed |= _in_several_currencies(alike)
    if not mixed:
        return counts

    as_text = Counter[Evidence]()
    for evidence, count in counts.items():
        as_text[replace(evidence, columns=_as_text(evidence.columns, mixed, ""))] += count
    return as_text


def _with_and_without_percent_signs(tables: Iterable[Evidence]) -> set[str]:
    columns = [leaf for evidence in tables for leaf in leaves(evidence.columns)]
    with_signs = {path for path, column in columns if column.has_percent_signs}
    return {path for path, column in columns if column.has_percent_signs is False} & with_signs


def _in_several_currencies(tables: Iterable[Evidence]) -> set[str]:
    currencies: defaultdict[str, set[str]] = defaultdict(set)
    for evidence in tables:
        for path, column in leaves(evidence.columns):
            if column.currency and not column.is_declared:
                currencies[path].add(column.currency)
    return {path for path, named in currencies.items() if common_currency(named) is None}


def _as_text(
    columns: Iterable[ColumnEvidence], paths: Collection[str], prefix: str
) -> tuple[ColumnEvidence, ...]:
    changed = []
    for column in columns:
        path = prefix + column.name
        if path in paths:
            changed.append(replace(column, interpretations=(), is_presumed=False))
        else:
            changed.append(replace(column, fields=_as_text(column.fields, paths, f"{path}.")))
    return tuple(changed)
