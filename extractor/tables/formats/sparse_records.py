"""Batches of records that each have a few keys out of many. `types/sparse.py` says why they differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, islice
from typing import Any

from extractor.tables import limits
from extractor.tables.table import RowBlock, RowBlocks, record_batches
from extractor.tables.types.sparse import SparseColumn, Window

RUN_BYTES = 12 * limits.MIB
"""How much text is typed in one go."""

_SAMPLE_RECORDS = 500
_MANY_FIELDS = 200
_SHARE_FILLED = 0.1
_WINDOW_CELLS = 40_000_000


def are_sparse(records: Sequence[Any]) -> bool:
    """Whether the records have many fields between them, of which each fills few."""
    if not all(isinstance(record, dict) for record in records):
        return False
    is_flat = dict not in map(type, chain.from_iterable(map(dict.values, records)))
    if is_flat and len(set(chain.from_iterable(records))) <= _MANY_FIELDS:
        return False
    paths = [path for record in records for path in _paths(record, ())]
    fields = len(set(paths))
    return fields > _MANY_FIELDS and len(paths) < _SHARE_FILLED * fields * len(records)


def _paths(record: dict[Any, Any], path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for key, value in record.items():
        yield (*path, key)
        if isinstance(value, dict) and len(path) < limits.NESTING:
            yield from _paths(value, (*path, key))


def sparse_blocks(records: Sequence[Any], numbers: Sequence[int]) -> Iterator[RowBlock]:
    """Blocks of these records, each with a bounded number of cells. There is at least one."""
    rows = [record if isinstance(record, dict) else {"value": record} for record in records]
    fields = len({path for row in rows for path in _paths(row, ())})
    keys = len(set(chain.from_iterable(rows)))
    if keys > limits.COLUMNS:
        raise limits.too_many_columns()
    limits.check_filling(len(rows) * keys, sum(map(len, rows)))
    size = max(1, _WINDOW_CELLS // min(max(fields, 1), limits.COLUMNS))
    whole = SparseColumn(numbers, size, list(range(len(rows))), rows)
    for start in range(0, max(len(rows), 1), size):
        own = numbers[start : start + size]
        yield RowBlock(*Window(whole, start, len(own)).fields(), len(own), partial(copy, own))


def any_record_batches(records: Iterator[Any], on_sparse: Callable[[], None] = lambda: None) -> RowBlocks:
    """Blocks of any records: ordinary ones or, if the first records are sparse, sparse ones.

    In that case `on_sparse` is called, and from then on `records` must give single records, not batches.
    """
    sample = _take(islice(records, _SAMPLE_RECORDS))
    records = chain(sample, records)
    if not are_sparse(sample):
        yield from record_batches(records)
        return
    on_sparse()
    first = 1
    while run := _take(records):
        yield from sparse_blocks(run, range(first, first + len(run)))
        first += len(run)


def _take(records: Iterable[Any]) -> list[Any]:
    """The next records, up to about `RUN_BYTES` of them."""
    run, size = [], 0
    for record in records:
        run.append(record)
        if (size := size + len(repr(record))) > RUN_BYTES:
            break
    return run
