"""Rows that cannot be read, and the failure of a table that has too many of them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from extractor.tables.bad_cells import BadCells
from extractor.tables.failures import ParseError
from extractor.tables.table import Rejected, RowBlock
from extractor.tables.types.leaves import RowFaults, RowOf, to_text
from extractor.tables.types.values import Values, as_json

_KINDS_SHOWN, _ROWS_SHOWN = 10, 5
# What differs between two rows that have the same problem: a quoted value, or a number.
_PARTICULARS = re.compile(r"""['"].*|\b\d+\b""", re.DOTALL)


def rejected_rows(batch: RowBlock, faults: RowFaults, row_of: RowOf) -> list[Rejected]:
    """Those that the reader could not read and those with a bad value, in the order of the file."""
    indices = list(faults)
    columns = [
        [values[index] for index in indices]
        if isinstance(values, list)
        else to_text(values).array.take(indices).to_pylist()
        for values in (batch.columns if faults else ())
    ]
    rows = (
        {name: column[at] for name, column in zip(batch.names, columns, strict=True)}
        for at in range(len(indices))
    )
    faulty = [
        Rejected(batch.line_of(row_of(index)), [fault.reason for fault in faults[index]], as_json(row))
        for index, row in zip(indices, rows, strict=True)
    ]
    return sorted([*batch.rejected, *faulty], key=lambda row: row.line)


def add_bad_cells(
    found: BadCells,
    tab: str | None,
    batch: RowBlock,
    columns: Mapping[str, Values],
    faults: RowFaults,
    row_of: RowOf,
) -> None:
    """Add a batch's unreadable rows and bad values. `columns` are the batch's, by their clean names."""
    cells: list[tuple[int, str | None, str | None, str]] = [
        (row.number or row.line, None, row.row, row.reason) for row in batch.rejected[: found.room]
    ]
    for index in sorted(faults)[: found.room]:
        for path, reason in faults[index]:
            cells.append((row_of(index), path, _text_at(columns.get(path.partition(".")[0]), index), reason))
    total = found.total + len(batch.rejected) + sum(map(len, faults.values()))
    for cell in sorted(cells, key=lambda cell: cell[0]):
        found.add(tab, *cell)
    found.total = total


def _text_at(values: Values | None, index: int) -> str | None:
    if isinstance(values, list):
        values, index = values[index : index + 1], 0
    return None if values is None else to_text(values).array[index].as_py()


def too_many(
    first: Sequence[Rejected], count: str, tab: str | None, allowed: int, *, is_all: bool
) -> ParseError:
    """Names each kind of problem among the `first` rejected rows, with the rows that have it."""
    rows = f"{count} row(s){f' of tab {tab}' if tab else ''}"
    if is_all:
        start = f"None of the {rows} can be read. Correct the file, or its rule."
    else:
        start = (
            f"{rows[0].upper()}{rows[1:]} cannot be read, and max_rejected_rows is {allowed:,}. Correct the "
            "file, or raise that setting to go on without them."
        )
    position = f"line {first[0].line:,}"
    error = ParseError("rejected_rows", f"{start} The first is at {position}", position=position)
    return error.because(_problems(first))


def _problems(rows: Sequence[Rejected]) -> str:
    kinds: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for row in rows:
        for reason in row.reasons:
            kinds[_PARTICULARS.sub("", reason)].append((row.line, reason))
    sentences: list[str] = []
    for (line, reason), *others in list(kinds.values())[:_KINDS_SHOWN]:
        more = " and others" if len(others) > _ROWS_SHOWN else ""
        lines = ", ".join(f"{other:,}" for other, _ in others[:_ROWS_SHOWN])
        noun = "lines" if len(others) > 1 else "line"
        likewise = f" (likewise {noun} {lines}{more})" if others else ""
        sentences.append(f"{f'Line {line:,}: ' if sentences else ''}{reason}{likewise}")
    return ". ".join(sentences)
