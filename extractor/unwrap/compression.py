"""Expands compressed data a chunk at a time, so that memory does not depend on how far it expands."""

import bz2
import lzma
import sys
from collections.abc import Callable
from typing import Protocol, cast

from isal import igzip, igzip_lib, isal_zlib

from extractor.unwrap.streams import CHUNK_BYTES, Chunks, chunks_of, damaged, stream_of, truncated

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BAD_DATA = (OSError, cast(type[Exception], isal_zlib.error), lzma.LZMAError, zstd.ZstdError)
"""What the decompressors raise on damage. For data that ends early, `expand` raises EOFError."""

_LZMA_MEMORY_BYTES = 256 << 20


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "deflate": igzip_lib.IgzipDecompressor,
    "bzip2": bz2.BZ2Decompressor,
    "lzma": lambda: lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LZMA_MEMORY_BYTES),
    "xz": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, _LZMA_MEMORY_BYTES),
    "zstd": zstd.ZstdDecompressor,
}


def decompress(chunks: Chunks, kind: str, path: str) -> Chunks:
    """The content of a gzip, bzip2, xz or zstd file."""
    try:
        if kind == "gzip":
            yield from chunks_of(igzip.open(stream_of(chunks)))
        else:
            yield from expand(chunks, kind)
    except EOFError:
        raise truncated(path, kind) from None
    except BAD_DATA:
        raise damaged(path, kind) from None


def expand(chunks: Chunks, kind: str) -> Chunks:
    """The content of one or more streams in a row.

    `bz2.open` and `lzma.open` take a damaged later stream for the end of the file, and drop its data.
    """
    decompressor = _DECOMPRESSORS[kind]()
    for data in chunks:
        while data or not (decompressor.eof or decompressor.needs_input):
            if decompressor.eof:
                decompressor = _DECOMPRESSORS[kind]()
            yield decompressor.decompress(data, CHUNK_BYTES)
            data = decompressor.unused_data if decompressor.eof else b""
    while not decompressor.eof:  # ISA-L can say that it needs input while it still holds output.
        if not (rest := decompressor.decompress(b"", CHUNK_BYTES)) and not decompressor.eof:
            raise EOFError
        yield rest
