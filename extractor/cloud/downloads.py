"""Reading objects, always one generation of them."""

import base64
import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from urllib3 import BaseHTTPResponse

from extractor.base.errors import TransientError
from extractor.cloud.api import Api, header_time
from extractor.cloud.objects import Download, StoredObject, damaged_download, explain


def verified(response: BaseHTTPResponse, uri: str) -> Download:
    """The whole object in a reply, checked against the MD5 in the reply's headers."""
    headers = response.headers
    promised = re.search(r"md5=([^,\s]+)", headers.get("X-Goog-Hash", ""))
    # An object stored with `Content-Encoding: gzip` arrives unpacked, but with the hash of its packed bytes:
    # https://cloud.google.com/storage/docs/transcoding
    if promised and headers.get("X-Goog-Stored-Content-Encoding") != "gzip":
        md5 = hashlib.md5(response.data, usedforsecurity=False).digest()
        if md5 != base64.b64decode(promised[1]):
            raise damaged_download(uri)
    updated = header_time(response, "Last-Modified")
    return Download(response.data, int(headers["X-Goog-Generation"]), uri, updated)


class ObjectReader(io.RawIOBase):
    """A seekable stream that resumes after a broken connection.

    Read through from its start, it checks the MD5 before it hands out the last bytes. The stock client's
    reader checks nothing and holds 40 MiB.
    """

    def __init__(self, api: Api, url: str, stored: StoredObject) -> None:
        self._api, self._url, self._stored = api, url, stored
        self._position = self._hashed = 0
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._connection = ExitStack()
        self._chunks: Iterator[bytes] | None = None
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._stored.size)[whence]
        if position < 0:
            raise OSError("seek before the start of an object")
        if position != self._position:
            self._disconnect()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._stored.size:
            return 0
        if not self._pending:
            self._pending = memoryview(self._api.retry(self._next_chunk))
            self._verify()
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        self._position += count
        return count

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _next_chunk(self) -> bytes:
        try:
            if self._chunks is None:
                why = explain("read", self._stored.bucket, self._stored.name)
                headers = {"Range": f"bytes={self._position}-"}
                _, self._chunks = self._connection.enter_context(self._api.download(self._url, why, headers))
            if chunk := next(self._chunks, b""):
                return chunk
            raise TransientError("network", f"The download of {self._stored.uri} ended early. Run again.")
        except BaseException:
            self._disconnect()
            raise

    def _verify(self) -> None:
        """Hash the pending bytes if they continue what has been hashed, and check the MD5 at the end."""
        if self._position <= self._hashed < self._position + len(self._pending):
            self._md5.update(self._pending[self._hashed - self._position :])
            self._hashed = self._position + len(self._pending)
        if self._hashed >= self._stored.size and self._stored.md5 not in (None, self._md5.hexdigest()):
            self._pending = memoryview(b"")
            raise damaged_download(self._stored.uri)

    def _disconnect(self) -> None:
        self._connection.close()
        self._chunks, self._pending = None, memoryview(b"")
