"""Settles a value such as `1.249` or `4/1/2026`, which can be read in two ways.

A column whose values leave its format open *borrows* one: from the file's other columns, or failing that from
the files of its series that are written alike. Those *lenders* must all agree. This module needs no pyarrow.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from extractor.tables.evidence import ColumnEvidence, Evidence, Interpretation, Padding, leaves

# A lone `2.5` may be a version, and `1,2` a list. Other columns follow one only if the delimiter agrees.
_USUAL_MARK = {",": ".", ";": ","}


@cache
def sense_of(format: str | None) -> str | None:
    """Return the choice that a format makes: its decimal mark, or which part of a date comes first."""
    if format in (None, ".", ","):
        return format
    order = re.findall("%([dmYy])", format or "")
    return {"dm": "day first", "md": "month first", "ym": "year first"}.get("".join(order[:2]))


def choices(interpretations: Iterable[Interpretation]) -> str:
    """The settings that would settle a column, such as `decimal_mark = "." or ","`."""
    first, *others = interpretations
    return f"{first.setting} = " + " or ".join(f'"{each.format}"' for each in (first, *others))


def settled_within(evidence: Evidence) -> Evidence:
    """The evidence, with those open columns settled for which the file's other columns speak."""

    def format_for(path: str, column: ColumnEvidence) -> str | None:
        setting = column.interpretations[0].setting
        if len(_senses(evidence, setting)) != 1:
            return None
        shown = {
            other.interpretations[0].format
            for _, other in leaves(evidence.columns)
            if _shows_format(other) and not other.is_format_set and _pad_alike(column.padding, other.padding)
        }
        if setting == "decimal_mark":
            shown &= {_USUAL_MARK.get(evidence.delimiter or "")}
        return next(
            (
                interpretation.format
                for interpretation in column.interpretations
                if interpretation.format in shown
            ),
            None,
        )

    return with_formats(evidence, format_for)


class _Loan(NamedTuple):
    """The format that one lender shows for a column."""

    format: str | None
    padding: Padding | None
    senses: frozenset[str | None]
    """All that the lender's columns show about the same setting."""
    is_set: bool
    """Whether a rule has set the format, so that the values have not shown it."""


class Lenders:
    """The formats that a dataset's tables show, by series."""

    def __init__(self, tables: Iterable[tuple[str, Evidence]]) -> None:
        by_series: defaultdict[str, set[Evidence]] = defaultdict(set)
        for series, evidence in tables:
            by_series[series].add(evidence)
        self._by_series = {series: frozenset(found) for series, found in by_series.items()}

    def settled(self, series: str, evidence: Evidence) -> Evidence:
        """The evidence, with those open columns settled on which all alike files of the series agree."""
        return _borrowed(evidence, self._by_series.get(series, frozenset()))


@lru_cache(maxsize=256)
def _borrowed(evidence: Evidence, lenders: frozenset[Evidence]) -> Evidence:
    def format_for(path: str, column: ColumnEvidence) -> str | None:
        possible = {interpretation.format for interpretation in column.interpretations}
        senses = _senses(evidence, column.interpretations[0].setting)
        alike = [
            loan
            for loan in _loans(lenders, evidence.delimiter, path)
            if loan.format in possible and _pad_alike(column.padding, loan.padding) and senses <= loan.senses
        ]
        # A format that a rule sets for some files is not lent to others, but it can disagree.
        is_agreed = len({loan.format for loan in alike}) == 1 and not all(loan.is_set for loan in alike)
        return alike[0].format if is_agreed else None

    return with_formats(evidence, format_for)


@lru_cache(maxsize=256)
def _loans(lenders: frozenset[Evidence], delimiter: str | None, path: str) -> set[_Loan]:
    return {
        _Loan(
            interpretation.format,
            column.padding,
            _senses(evidence, interpretation.setting),
            column.is_format_set,
        )
        for evidence in lenders
        if evidence.delimiter == delimiter
        for its_path, column in leaves(evidence.columns)
        if its_path == path and _shows_format(column)
        for interpretation in column.interpretations
    }


def _shows_format(column: ColumnEvidence) -> bool:
    return len(column.interpretations) == 1 and sense_of(column.interpretations[0].format) is not None


def _senses(evidence: Evidence, setting: str) -> frozenset[str | None]:
    shown = (column.interpretations[0] for _, column in leaves(evidence.columns) if _shows_format(column))
    return frozenset(
        sense_of(interpretation.format) for interpretation in shown if interpretation.setting == setting
    )


def _pad_alike(one: Padding | None, other: Padding | None) -> bool:
    """`25/12/2026` does not show its padding, and so goes with either."""
    return one is None or other is None or one == other


def with_formats(evidence: Evidence, format_for: Callable[[str, ColumnEvidence], str | None]) -> Evidence:
    """Return the evidence with each open column in the format that `format_for` gives for it, if any."""

    def settle(column: ColumnEvidence, path: str) -> ColumnEvidence:
        if column.fields:
            return replace(
                column, fields=tuple(settle(each, f"{path}.{each.name}") for each in column.fields)
            )
        return column.read_with(format_for(path, column)) if column.is_open else column

    if not any(column.is_open for _, column in leaves(evidence.columns)):
        return evidence
    return replace(evidence, columns=tuple(settle(column, column.name) for column in evidence.columns))
