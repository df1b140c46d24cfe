"""Writing objects. Each carries its MD5 and a precondition, so the server stores exactly it or nothing.

google-cloud-storage sends what is in memory, and opens the resumable sessions. A session's bytes go over
google-auth's session, since the library can neither pass a stream on nor go on with a session that exists.
"""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from extractor.base.errors import ExtractorError, PreconditionError, ServiceError, TransientError
from extractor.cloud.api import RESUME_INCOMPLETE, Api
from extractor.cloud.blobs import Blobs, described, md5_in_base64
from extractor.cloud.objects import ChecksumError, MissingObjectError, StoredObject, explain

QUANTUM = 256 * 2**10
"""Every chunk of a resumable upload but the last is a multiple of this."""


@dataclass(frozen=True)
class _SizedChunks:
    """Chunks whose length is known, so that requests sends that and does not frame them."""

    chunks: Iterable[bytes]
    length: int

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.chunks)

    def __len__(self) -> int:
        return self.length


@dataclass(frozen=True)
class Upload:
    """One object that is about to be written. Each method is one try."""

    blobs: Blobs
    name: str
    if_generation: int
    content_type: str
    metadata: Mapping[str, str]
    stat: Callable[[str], StoredObject | None]

    @property
    def api(self) -> Api:
        return self.blobs.api

    @property
    def bucket(self) -> str:
        return self.blobs.bucket_name

    def send(self, content: bytes, md5: str) -> StoredObject:
        """Upload the whole object."""
        blob = self._blob(md5)
        try:
            with self.api.trying(explain("write", self.bucket, self.name)):
                blob.upload_from_string(
                    content,
                    self.content_type,
                    if_generation_match=self.if_generation,
                    checksum=None,
                    retry=None,
                )
        except PreconditionError as error:
            return self.accept_if_stored(error, md5)
        return _verified(described(blob), md5)

    def start(self, md5: str | None = None) -> str:
        """Open a resumable session, and return its address, which is a credential."""
        with self.api.trying(explain("write", self.bucket, self.name)):
            address: str = self._blob(md5).create_resumable_upload_session(
                self.content_type, if_generation_match=self.if_generation, checksum=None, retry=None
            )
        return address

    def position(self, session: str, size: int | None, md5: str | None) -> int | StoredObject:
        """How many bytes the session holds, or the object if it is finished."""
        return self.append(session, b"", 0, 0, size, md5)

    def append(
        self,
        session: str,
        content: bytes | Iterable[bytes],
        offset: int,
        length: int,
        size: int | None,
        md5: str | None,
    ) -> int | StoredObject:
        """Send `length` bytes from `offset`. `size` and `md5` are the whole object's, once known."""
        span = f"{offset}-{offset + length - 1}" if length else "*"
        headers = {"Content-Range": f"bytes {span}/{'*' if size is None else size}"}
        if md5:
            headers["X-Goog-Hash"] = f"md5={md5_in_base64(md5)}"
        body = content if isinstance(content, bytes) else _SizedChunks(content, length)
        try:
            with self.api.trying(explain("write", self.bucket, self.name)):
                response = self.api.session.request("PUT", session, body, headers)
                if response.status_code != RESUME_INCOMPLETE:
                    return _verified(StoredObject.from_api(response.json()), md5)
        except PreconditionError as error:
            return self.accept_if_stored(error, md5)
        held = response.headers.get("Range")  # `bytes=0-<last byte>`, or absent if it holds none.
        return int(held.rpartition("-")[2]) + 1 if held else 0

    def cancel(self, session: str) -> None:
        with suppress(ExtractorError):  # Success is a 499, and an open session expires by itself.
            self.api.attempt("DELETE", session, explain("cancel", self.bucket, self.name), b"")

    def accept_if_stored(self, error: PreconditionError, md5: str | None) -> StoredObject:
        """Return the stored object if it is exactly this one, or else raise `error`.

        When a reply is lost, the retry fails its precondition because of our own first try.
        """
        stored = self.stat(self.name)
        if stored and stored.equals(md5, self.metadata):
            return stored
        raise error

    def _blob(self, md5: str | None) -> Any:
        blob = self.blobs.blob(self.name)
        blob.content_type, blob.metadata = self.content_type, self.metadata
        if md5:
            blob.md5_hash = md5_in_base64(md5)
        return blob


def _verified(stored: StoredObject, md5: str | None) -> StoredObject:
    if stored.md5 != md5:
        raise ServiceError(
            "checksum", f"{stored.uri} was stored with the wrong MD5. Delete it and run again."
        )
    return stored


class ObjectWriter(io.RawIOBase):
    """A stream of unknown length. Only `commit` makes the object appear; closing without it discards.

    The library's own writer commits whatever it has when it is closed or garbage-collected.
    """

    def __init__(self, upload: Upload, buffer_bytes: int) -> None:
        self._upload, self._buffer_bytes = upload, max(QUANTUM, buffer_bytes - buffer_bytes % QUANTUM)
        self._buffer = bytearray()
        self._sent = 0
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._session: str | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._sent + len(self._buffer)

    def write(self, data: Any) -> int:
        if self.closed:
            raise ValueError("write to a closed object")
        self._md5.update(data)
        before = len(self._buffer)
        self._buffer += data
        written = len(self._buffer) - before
        if len(self._buffer) > self._buffer_bytes:  # Some is always kept back, for the request that commits.
            self._send((len(self._buffer) - 1) // QUANTUM * QUANTUM, None, None)
        return written

    def commit(self) -> StoredObject:
        if self.closed:
            raise ValueError("commit of a closed object")
        size, md5 = self.tell(), self._md5.hexdigest()
        if self._session:
            stored = self._send(len(self._buffer), size, md5)
            self._session = None
        else:
            stored = self._upload.api.retry(lambda: self._upload.send(bytes(self._buffer), md5))
        self.close()
        assert stored
        return stored

    def close(self) -> None:
        if self._session:
            self._upload.cancel(self._session)
        self._session, self._buffer = None, bytearray()
        super().close()

    def _send(self, length: int, size: int | None, md5: str | None) -> StoredObject | None:
        """Send the buffer's first `length` bytes. Given `size` and `md5`, that finishes the object."""
        upload, end, must_ask_position = self._upload, self._sent + length, False
        session = self._session = self._session or upload.api.retry(upload.start)

        def attempt() -> StoredObject | ChecksumError | None:
            nonlocal must_ask_position
            try:
                state = upload.position(session, size, md5) if must_ask_position else self._sent
                must_ask_position = True
                while isinstance(state, int) and self._acknowledge(state) < end:
                    chunk = bytes(memoryview(self._buffer)[: end - state])
                    state = upload.append(session, chunk, state, len(chunk), size, md5)
            except (ChecksumError, MissingObjectError):
                return ChecksumError("checksum", f"The upload of {upload.name} was damaged. Run again.")
            if size is not None and isinstance(state, int):
                raise TransientError("unavailable", f"The upload of {upload.name} did not finish. Run again.")
            return None if isinstance(state, int) else state

        outcome = upload.api.retry(attempt, progress=lambda: self._sent)
        if isinstance(outcome, ChecksumError):  # The earlier bytes are gone: only the caller can start again.
            raise outcome
        return outcome

    def _acknowledge(self, position: int) -> int:
        """Drop the buffered bytes that the server holds, which are those before `position`."""
        del self._buffer[: position - self._sent]
        self._sent = position
        return position


def require_length(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Pass the chunks on, and raise a `ChecksumError` unless they add up to `size`.

    The last chunk is held back until that is known, so that a wrong upload breaks off before it is complete.
    """
    held = b""
    for chunk in chunks:
        size -= len(chunk)
        if size < 0:
            break
        if size:
            yield chunk
        else:
            held += chunk
    if size:
        raise ChecksumError("checksum", "A file's length was not the one that Drive listed. Run again.")
    yield held
