"""The whole file as `body`, in rows of at most `max_partition_size` bytes, each with its `offset`."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from extractor.config.rules import DatasetRule
from extractor.tables.formats.decoding import decode
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table, arrow_batch

_BATCH_BYTES = 2**21
_INSIDE_A_CHARACTER = range(0x80, 0xC0)
"""The bytes with which no UTF-8 character starts."""


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield BlobTable(source, rule)


class BlobTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        is_text = self.rule.body == "string"
        schema = pa.schema({"offset": pa.int64(), "body": pa.string() if is_text else pa.binary()})
        with self.source.open() as stream:
            blocks: Iterator[bytes] = iter(partial(stream.read, _BATCH_BYTES), b"")
            if is_text:
                blocks = (text.encode() for text in decode(blocks, self.rule.encoding))
            line = 1
            for offsets, bodies in _partitions(blocks, self.rule.max_partition_size, is_text):
                yield arrow_batch(pa.record_batch([offsets, bodies], schema=schema), line)
                line += len(bodies)


def _partitions(blocks: Iterator[bytes], size: int, is_text: bool) -> Iterator[tuple[list[int], list[bytes]]]:
    """Cut the bytes into pieces of at most `size`. Yields the offsets and bytes of several at a time."""
    held, offset = bytearray(), 0
    for block in blocks:
        held += block
        offsets, bodies = [], []
        while len(held) > size:
            cut = size
            while is_text and held[cut] in _INSIDE_A_CHARACTER:
                cut -= 1
            offsets.append(offset)
            bodies.append(bytes(held[:cut]))
            del held[:cut]
            offset += cut
        if bodies:
            yield offsets, bodies
    yield [offset], [bytes(held)]
