"""Takes blank rows and footers out of the batches of a sheet or a delimited file."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.inference.leaves import to_text
from extractor.tables.readers.table import RowBlock, Table

_TOTALS_LABEL = re.compile(
    r"(grand |sub ?)?totals?( général| general)?|sum|summe|gesamt|totale|totaal|合計|合计|итого"
)


def data_rows(batches: Iterable[RowBlock], table: Table) -> Iterator[RowBlock]:
    footer_rows = table.rule.footer_rows
    held: deque[RowBlock] = deque()
    for batch in _without_blank_rows(batches, table.notes):
        held.append(batch)
        while sum(each.size + len(each.rejected) for each in list(held)[1:]) >= (footer_rows or 1):
            yield held.popleft()
    if footer_rows:
        yield from _without_footer(held, footer_rows, table.notes)
    elif footer_rows is None and held and _ends_with_totals(held[0]):
        last = held.popleft()
        yield _rows(last, range(last.size - 1))
        yield from held
        yield replace(_rows(last, [last.size - 1]), rejected=[], maybe_totals=True)
    else:
        yield from held


def _rows(batch: RowBlock, indices: Iterable[int]) -> RowBlock:
    kept = list(indices)
    positions = pa.array(kept, pa.int64())

    def lines() -> list[int]:
        every = batch.lines()
        return [every[index] for index in kept]

    return replace(
        batch,
        columns=[to_text(values).take(positions) for values in batch.columns],
        size=len(kept),
        lines=lines,
    )


def _without_blank_rows(batches: Iterable[RowBlock], notes: list[str]) -> Iterator[RowBlock]:
    count = 0
    for batch in batches:
        blank = _blank_rows(batch)
        count += blank.true_count
        yield _rows(batch, pc.indices_nonzero(pc.invert(blank)).to_pylist()) if blank.true_count else batch
    if count:
        notes.append(f"Left out {count:,} row(s) in which every cell is empty.")


def _blank_rows(batch: RowBlock) -> pa.BooleanArray:
    blank = pa.repeat(True, batch.size)
    for values in batch.columns:
        text = to_text(values).array
        blank = pc.and_(blank, pc.or_(pc.ascii_is_space(text), pc.equal(text, "")).fill_null(True))
        if not blank.true_count:
            break
    return blank


def _without_footer(batches: Iterable[RowBlock], count: int, notes: list[str]) -> Iterator[RowBlock]:
    numbered = [(batch, batch.lines()) for batch in batches]
    every = sorted(
        line for batch, lines in numbered for line in (*lines, *(row.line for row in batch.rejected))
    )
    start = every[-count:][0] if every else 0
    notes += [f"Left out the footer, from line {start:,}."] * bool(every)
    for batch, lines in numbered:
        kept = _rows(batch, (index for index, line in enumerate(lines) if line < start))
        yield replace(kept, rejected=[row for row in batch.rejected if row.line < start])


def _ends_with_totals(batch: RowBlock) -> bool:
    if not batch.size:
        return False
    cells = (to_text(values).array[batch.size - 1].as_py() or "" for values in batch.columns)
    label, *figures = [cell.strip() for cell in cells if cell.strip()] or [""]
    is_label = _TOTALS_LABEL.fullmatch(label.lower().rstrip(": "))
    return bool(is_label) and not any(re.search(r"[^\W\d]{4}", figure) for figure in figures)
