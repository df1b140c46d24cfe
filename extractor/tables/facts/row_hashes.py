"""Gives a table's rows the hashes of a sketch, without hashing the text of most of them.

A few sums over a row's numbers, dates and lengths of text give its rank. Only the rows of the lowest ranks
can be in the sketch, so only their text is hashed. A hash is the rank's level in its top 8 bits, and a
checksum of the whole row in the other 24.

A column counts by its name and not by its place, and a number by its value and not by its type.
"""

import hashlib
import zlib
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.datasets.sketch import SIZE, sketch_of
from extractor.tables.types.arrays import as_text

_BILLION = 10**9
"""Numbers are summed in billionths, as NUMERIC keeps them."""
_EXACT_BILLIONTHS = 2.0**53
_MICROSECONDS_IN_A_DAY = 86_400 * 10**6
_WORD_BITS, _RANK_BITS, _CHECKSUM_BITS = 64, 31, 24
_BELOW_RANK = _WORD_BITS - _RANK_BITS
_CHECKSUMS = 2**_CHECKSUM_BITS
_STEP_BITS = 3
"""The levels go up by eighths, so a level's highest rank is little more than its lowest."""
_COUNTS_TOLD_APART = 256
_SKIP_NULLS = pc.JoinOptions(null_handling="skip")


class RowHasher:
    def __init__(self, captures: str) -> None:
        self._seed = zlib.crc32(captures.encode(errors="replace"))
        self._counts: dict[int, int] = {}
        """How many rows have each of the smallest hashes."""
        self._bound = 2**_RANK_BITS
        """No row of this rank or above can be in the sketch."""

    def see(self, columns: Mapping[str, pa.Array]) -> None:
        leaves = sorted(_leaves(columns), key=lambda leaf: leaf[0])
        if not leaves:
            return
        sums = _term(*leaves[0])
        for leaf in leaves[1:]:
            sums = pc.add(sums, _term(*leaf))
        sums = sums.view(pa.uint64())
        chosen = self._lowest(sums)
        if not len(chosen):
            return
        telling = [sums, *(array for _, array in leaves if _has_text(array.type))]
        pieces = pa.RecordBatch.from_arrays(telling, [""] * len(telling)).take(chosen).columns
        rows = pc.binary_join_element_wise(*map(_as_bytes, pieces), b" ", options=_SKIP_NULLS)
        distinct, repeats = pc.value_counts(rows).flatten()
        counts, seed = self._counts, self._seed
        for row, count in zip(distinct.to_pylist(), repeats.to_pylist(), strict=True):
            level = _level(int(row.partition(b" ")[0]) >> _BELOW_RANK)
            row_hash = level * _CHECKSUMS + zlib.crc32(row, seed) % _CHECKSUMS
            counts[row_hash] = counts.get(row_hash, 0) + count
        self._counts = {each: counts[each] for each in sorted(counts)[:SIZE]}
        if len(self._counts) == SIZE:
            self._bound = _lowest_rank((max(self._counts) >> _CHECKSUM_BITS) + 1)

    def sketch(self) -> str:
        """A row that comes three times differs from one that comes twice, as in two shops' lists of sales."""
        return sketch_of(each ^ (count - 1) % _COUNTS_TOLD_APART for each, count in self._counts.items())

    def _lowest(self, sums: pa.Array) -> pa.Array:
        """The positions of the rows that can still be in the sketch."""
        if len(self._counts) < SIZE < len(sums):
            distinct = pc.unique(sums)
            if len(distinct) >= SIZE:
                last = distinct[pc.partition_nth_indices(distinct, pivot=SIZE - 1)[SIZE - 1].as_py()].as_py()
                self._bound = _lowest_rank(_level(last >> _BELOW_RANK) + 1)
        highest = (self._bound << _BELOW_RANK) - 1
        return pc.indices_nonzero(pc.less_equal(sums, pa.scalar(highest, pa.uint64())))


def _level(rank: int) -> int:
    """A logarithm of the rank, which is under 256."""
    shift = max(rank.bit_length() - _STEP_BITS - 1, 0)
    return (shift << _STEP_BITS) + (rank >> shift)


def _lowest_rank(level: int) -> int:
    shift = max((level >> _STEP_BITS) - 1, 0)
    return (level - (shift << _STEP_BITS)) << shift


def _leaves(columns: Mapping[str, pa.Array], prefix: str = "") -> Iterator[tuple[str, pa.Array]]:
    """The columns that have a value, with each record's fields in its place."""
    for name, array in columns.items():
        if array.null_count == len(array):
            continue
        if pa.types.is_struct(array.type):
            yield from _leaves(dict(zip(array.type.names, array.flatten(), strict=True)), f"{prefix}{name}.")
        else:
            yield prefix + name, array


def _term(path: str, array: pa.Array) -> pa.Array:
    """What a column adds to the sum of each row. Sums wrap around, and a null adds nothing."""
    numbers, unit = _as_integers(array)
    term = pc.multiply(numbers, _weight(path, unit))
    return pc.if_else(pc.is_valid(array), term, 0) if array.null_count else term


def _as_integers(array: pa.Array) -> tuple[pa.Array, int]:
    """An integer for each value, and what to multiply those by so that equal values of other types agree."""
    kind = array.type
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return pc.binary_length(array), 1
    if pa.types.is_integer(kind):
        return array, _BILLION
    if pa.types.is_decimal128(kind):
        words = pa.Array.from_buffers(pa.int64(), 2 * (array.offset + len(array)), [None, array.buffers()[1]])
        return pc.take(words, _low_words(array.offset, len(array))), 1
    if pa.types.is_date(kind):
        return array.view(pa.int32()), _MICROSECONDS_IN_A_DAY
    if pa.types.is_temporal(kind):
        return array.view(pa.int64()), 1
    if pa.types.is_boolean(kind):
        return array.cast(pa.int8()), _BILLION
    if pa.types.is_list(kind):
        return pc.list_value_length(array), 1
    return _billionths(array.cast(pa.float64())), 1


def _billionths(floats: pa.Array) -> pa.Array:
    """A float that is no whole number of billionths counts by its bits."""
    billion = pa.scalar(float(_BILLION))
    scaled = pc.floor(pc.add(pc.multiply(floats, billion), pa.scalar(0.5)))
    is_small = pc.less(pc.abs(scaled), pa.scalar(_EXACT_BILLIONTHS))
    is_exact = pc.and_(is_small, pc.equal(pc.divide(scaled, billion), floats))
    return pc.if_else(is_exact, scaled.cast(pa.int64(), safe=False), floats.view(pa.int64()))


def _low_words(offset: int, size: int) -> pa.Array:
    """Where the lower half of each 128-bit decimal lies."""
    return pa.arange(2 * offset, 2 * (offset + size), 2)


def _weight(path: str, unit: int) -> pa.Scalar:
    weight = (int.from_bytes(hashlib.sha256(path.encode()).digest()) | 1) * unit % 2**_WORD_BITS
    return pa.scalar(int.from_bytes(weight.to_bytes(_WORD_BITS // 8), signed=True), pa.int64())


def _has_text(kind: pa.DataType) -> bool:
    """Whether a row's sum leaves out some of such a value."""
    return kind in (pa.string(), pa.binary()) or pa.types.is_list(kind) or pa.types.is_decimal256(kind)


def _as_bytes(array: pa.Array) -> pa.Array:
    if pa.types.is_binary(array.type):
        return array
    return (array if pa.types.is_string(array.type) else as_text(array)).view(pa.binary())
