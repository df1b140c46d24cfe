"""Local copies of files that are passing through this process, so that they need not be downloaded again.

All copies lie in one temporary file that has no name, so none outlives the process, however that ends. A
copy can be read while it is still being written. It counts only once its MD5 has been checked.
"""

import hashlib
import io
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Protocol

from extractor.base.errors import TransientError
from extractor.base.seekable import SeekableReader

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SPOOL_BYTES = 2**30
"""The most that is kept, and never more than half of the free disk. Further files are downloaded as usual."""
UNSIZED_BYTES = 16 * 2**20
"""The most that is kept of an export, whose size nobody knows beforehand."""
READ_BUFFER_BYTES = 2**16


class LocalCopy(Protocol):
    def open(self) -> BinaryIO: ...

    def confirm(self) -> None:
        """Wait until the bytes are known to be the file's. Raises `LostCopyError` if they are not."""


class LostCopyError(TransientError):
    def __init__(self) -> None:
        super().__init__("lost_copy", "A download broke off or was damaged, so its local copy is of no use.")


@dataclass(frozen=True)
class CopyInMemory:
    data: bytes

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data)

    def confirm(self) -> None:
        """There is nothing to wait for, since the bytes were checked before this was made."""


class Spool:
    """The temporary file. Each copy has a stretch of its own in it, and unused stretches take no disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._room = min(SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
        self._end = 0
        self._lock = threading.Lock()

    def new_copy(self, size: int | None, md5: str | None) -> "SpooledCopy | None":
        """Reserve room for a copy of a download. Returns None if there is not enough."""
        length = UNSIZED_BYTES if size is None else size
        with self._lock:
            if length > self._room:
                return None
            start, self._end = self._end, self._end + length
            self._room -= length
        return SpooledCopy(self._file, start, length, size, md5)

    @contextmanager
    def copying(
        self, download: AbstractContextManager[Iterator[bytes]], copy: "SpooledCopy"
    ) -> Iterator[Iterator[bytes]]:
        """Pass a download's chunks on, and write each into the copy. Room that it leaves is taken back."""

        def copied(chunks: Iterator[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                copy.write(chunk)
                yield chunk

        try:
            with download as chunks:
                yield copied(chunks)
        except BaseException:
            copy.lose()
            raise
        finally:
            copy.end()
            with self._lock:
                self._room += copy.capacity - copy.written

    def close(self) -> None:
        self._file.close()


class SpooledCopy:
    """One download's bytes. One thread writes them, and any may read."""

    def __init__(self, file: io.FileIO, start: int, capacity: int, size: int | None, md5: str | None) -> None:
        self._file, self._start, self.capacity = file, start, capacity
        self._expected_size, self._expected_md5 = size, md5
        self._hash = hashlib.md5(usedforsecurity=False)
        self._changed = threading.Condition()
        self._has_ended = self._is_lost = False
        self.written = 0

    @property
    def md5(self) -> str:
        return self._hash.hexdigest()

    @property
    def is_whole(self) -> bool:
        return self._has_ended and not self._is_lost

    def write(self, chunk: bytes) -> None:
        """Add a chunk. Trouble here, such as a full disk, loses the copy and never fails the download."""
        if self._is_lost:
            return
        try:
            fits = self.written + len(chunk) <= self.capacity
            is_kept = fits and os.pwrite(self._file.fileno(), chunk, self._start + self.written) == len(chunk)
        except (OSError, ValueError):  # The second, if an interrupted sync has closed the spool.
            is_kept = False
        self._hash.update(chunk)
        with self._changed:
            if is_kept:
                self.written += len(chunk)
            else:
                self._is_lost = True
            self._changed.notify_all()

    def lose(self) -> None:
        with self._changed:
            self._is_lost = True
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            if self._expected_md5 not in (None, self.md5) or self._expected_size not in (None, self.written):
                self._is_lost = True
            self._has_ended = True
            self._changed.notify_all()

    def confirm(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._has_ended or self._is_lost)
        if self._is_lost:
            raise LostCopyError

    def open(self) -> BinaryIO:
        size = self.written if self._expected_size is None else self._expected_size
        return io.BufferedReader(_CopyReader(self, size), READ_BUFFER_BYTES)

    def read_into(self, buffer: memoryview, position: int) -> int:
        """Fill the buffer from this position on, waiting for the bytes that have yet to come."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_lost or self.written >= position + len(buffer))
        if self._is_lost:
            raise LostCopyError
        return os.preadv(self._file.fileno(), [buffer], self._start + position)


class _CopyReader(SeekableReader):
    def __init__(self, copy: SpooledCopy, size: int) -> None:
        super().__init__(size)
        self._copy = copy

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._position >= self._size:
            return 0
        count = self._copy.read_into(memoryview(buffer)[: self._size - self._position], self._position)
        self._position += count
        return count

    def readall(self) -> bytes:
        data = bytearray(max(0, self._size - self._position))
        self.readinto(data)
        return bytes(data)
