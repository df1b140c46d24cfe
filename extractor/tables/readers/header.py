"""Finds the header among the first rows of a sheet or a delimited file, below any titles."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from extractor.config.rules import DatasetRule
from extractor.tables.failures import quoted
from extractor.tables.readers.sample import Line, Sample, usual_width


@dataclass
class Header:
    names: list[str]
    last_line: int
    """Data starts below this line."""
    line: int | None = None
    looks_like_data: bool = False
    may_be_one_column: bool = False
    """The line above it may be the header of a single column whose values hold the delimiter."""
    rival_line: int | None = None
    """This line may be the header instead, and what is above it no table, but details of the export."""
    notes: list[str] = field(default_factory=list)


def no_header(rows: Sequence[Line], rule: DatasetRule) -> Header:
    declared = [column.name for column in rule.columns]
    names = [f"column_{number}" for number in range(1, usual_width(rows) + 1)]
    return Header(declared[: len(names)] + names[len(declared) :], rows[0].first - 1)


def find_header(rows: Sequence[Line], rule: DatasetRule) -> Header:
    if rule.header is False:
        return no_header(rows, rule)
    sample = Sample(rows)
    at = 0 if rule.skip_lines is not None else sample.header_index()
    if (upper := sample.table_above(at)) is not None:
        header = _header(rows[:upper], rows[upper : upper + 1], [])
        header.rival_line = rows[at].first
        header.looks_like_data = rule.header is None and rows[upper].starts_with_value
        return header
    if rule.header_rows:
        at -= rule.skip_lines is None and rule.header_rows > 1 and sample.has_groups_above(at)
        return _header(rows[:at], rows[at : at + rule.header_rows], [])
    start, end = sample.header_span(at, may_look_above=rule.skip_lines is None)
    units = [row for row in rows[end : end + 1] if sample.is_units(row)]
    header = _header(rows[:start], rows[start:end], units)
    header.notes += [
        f"Line {row.first} is read as data. If it holds column names, set `header_rows` or `skip_lines`."
        for row in rows[end : end + 1]
        if sample.names_typed_columns(row)
    ]
    header.looks_like_data = rule.header is None and sample.is_data(rows[at])
    header.may_be_one_column = at == 1 and sample.may_be_one_column()
    return header


def _header(above: Sequence[Line], rows: Sequence[Line], units: Sequence[Line]) -> Header:
    header = Header(_joined(rows), [*rows, *units][-1].last, rows[0].first)
    header.notes += [f"Left out line {row.first}, above the header: {quoted(row.text)}." for row in above]
    if above:
        header.notes[-1] += " `skip_lines` says where the table starts."
    header.notes += [f"Left out the units at line {row.first}: {quoted(row.text)}." for row in units]
    return header


def _joined(rows: Sequence[Line]) -> list[str]:
    """A group's name reaches over the empty cells to its right, as a merged cell does."""
    if len(rows) == 1:
        return list(rows[0].cells)
    names, groups = [], [""] * (len(rows) - 1)
    for *upper, own in zip_longest(*(row.cells for row in rows), fillvalue=""):
        groups = [
            cell.strip() or (group if own.strip() else "") for cell, group in zip(upper, groups, strict=True)
        ]
        names.append(" ".join(filter(None, [*groups, own.strip()])))
    return names
