"""Converts between chunks, which layers hand to each other, and files, which libraries want.

The two errors that every kind of layer can raise are here too.
"""

import io
from collections.abc import Iterator
from typing import IO, Any

from extractor.base.errors import DataError

CHUNK_BYTES = 1 << 20

Chunks = Iterator[bytes]


def chunks_of(stream: IO[bytes] | io.BufferedIOBase) -> Chunks:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


def stream_of(chunks: Chunks) -> IO[bytes]:
    return io.BufferedReader(_ChunkReader(chunks))


def drain(chunks: Chunks) -> None:
    """Read on to the end, where the checksum is."""
    for _ in chunks:
        pass


def truncated(path: str, kind: str) -> DataError:
    return DataError(
        "truncated", f"{path} is cut short: its {kind} data ends early. Upload the whole file again."
    )


def damaged(path: str, kind: str) -> DataError:
    return DataError(
        "damaged", f"{path} is damaged, or is not {kind} data. Upload it again, or correct its extension."
    )


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count
