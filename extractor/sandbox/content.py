"""Bytes that never change, in memory or on disk, so that copies can share them."""

import hashlib
import io
import uuid
import weakref
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import google_crc32c

BLOCK_BYTES = 256 * 1024
MEMORY_LIMIT = 1024 * 1024

_spiller = ThreadPoolExecutor(2)


class Content:
    """The bytes of a file or an object, with their digests once these are known."""

    def __init__(self, source: bytes | Path, **digests: str) -> None:
        self.source = source
        self.size = len(source) if isinstance(source, bytes) else source.stat().st_size
        self._digests = digests

    def open(self) -> BinaryIO:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()

    def blocks(self, span: range | None = None) -> Iterator[bytes]:
        span = range(self.size) if span is None else span
        with self.open() as stream:
            stream.seek(span.start)
            for offset in span[::BLOCK_BYTES]:
                yield stream.read(min(BLOCK_BYTES, span.stop - offset))

    def digest(self, algorithm: str) -> str:
        """The digest in hex. `algorithm` is one of hashlib's, or "crc32c"."""
        if algorithm not in self._digests:
            state = google_crc32c.Checksum() if algorithm == "crc32c" else hashlib.new(algorithm)
            for block in self.blocks():
                state.update(block)
            self._digests[algorithm] = state.digest().hex()
        return self._digests[algorithm]


class UploadBuffer:
    """Collects an upload and hashes it. A big one goes to a file, which lasts as long as its content."""

    def __init__(self, directory: Path) -> None:
        self.size = 0
        self._directory = directory
        self._held: list[bytes] = []
        self._path: Path | None = None
        self._md5 = hashlib.md5()
        self._crc32c = 0
        self._spilled = 0
        self._spilling: Future[None] | None = None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._crc32c = google_crc32c.extend(self._crc32c, data)
        self._held.append(data)
        if self.size - self._spilled > MEMORY_LIMIT:
            self._spill()

    def finish(self) -> Content:
        if self._path:
            self._spill().result()
        held = b"".join(self._held)
        self._md5.update(held)
        self._held.clear()
        content = Content(self._path or held, md5=self._md5.hexdigest(), crc32c=f"{self._crc32c:08x}")
        if self._path:
            self._removal.detach()
            weakref.finalize(content, self._path.unlink, missing_ok=True)
        return content

    def _spill(self) -> Future[None]:
        """Hash the held bytes and append them to the file, in the background.

        On the server's one thread, MD5 and the disk would be a benchmark's bottleneck.
        """
        if self._path is None:
            self._path = self._directory / uuid.uuid4().hex
            self._removal = weakref.finalize(self, self._path.unlink, missing_ok=True)
        if self._spilling:
            self._spilling.result()
        held, self._held, self._spilled = self._held, [], self.size
        self._spilling = _spiller.submit(self._append, self._path, held)
        return self._spilling

    def _append(self, path: Path, held: list[bytes]) -> None:
        self._md5.update(data := b"".join(held))
        with path.open("ab") as file:
            file.write(data)
