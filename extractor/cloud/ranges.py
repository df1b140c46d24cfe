"""Reading parts of an object, for formats such as Parquet whose readers know which bytes they want."""

import io
from typing import Any
from urllib.parse import quote

from extractor.base.errors import TransientError
from extractor.cloud.objects import explain
from extractor.cloud.storage import Bucket


class RangeReader(io.RawIOBase):
    """An object that never changes, as a seekable stream. Each read is one call, for just those bytes."""

    def __init__(self, bucket: Bucket, name: str, size: int) -> None:
        self._bucket, self._name, self._size = bucket, name, size
        path = f"storage/v1/b/{bucket.name}/o/{quote(name, safe='')}"
        self._url = f"{bucket.api.origin}/{path}?alt=media"
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._size, self._position + size)
        if end <= self._position:
            return b""
        data = self._bucket.api.retry(lambda: self._fetch(self._position, end))
        self._position = end
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, start: int, end: int) -> bytes:
        why, span = explain("read", self._bucket.name, self._name), {"Range": f"bytes={start}-{end - 1}"}
        data = self._bucket.api.attempt("GET", self._url, why, headers=span).data
        if len(data) != end - start:
            uri = self._bucket.uri(self._name)
            raise TransientError("network", f"The download of {uri} ended early. Run again.")
        return data
