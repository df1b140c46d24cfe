"""Streams one file from Drive into one object, verified. Only small files are ever whole in memory."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import TypeVar

from extractor.base.errors import FileChangedError, FileError, PreconditionError, ServiceError, TransientError
from extractor.base.threads import Pool
from extractor.cloud.clients import Cloud
from extractor.cloud.drive_errors import ExportUnavailableError, restricted
from extractor.cloud.objects import ChecksumError, MissingObjectError, StoredObject, generation_of
from extractor.cloud.uploads import QUANTUM, ObjectWriter, Upload, require_length
from extractor.config import formats
from extractor.mirror.inventory import FolderObjects
from extractor.mirror.job import MirrorJob
from extractor.mirror.reply import Tally
from extractor.mirror.tabs import require_one_tab
from extractor.mirror.tap import DownloadStream
from extractor.store import layout

T = TypeVar("T")

BUFFERED_BYTES = 128 * 2**10
RESUMABLE_BYTES = 16 * 2**20
EXPORT_BUFFER_BYTES = 2**20
MAX_MISMATCHES = 5

# An export's size shows only as it arrives. Many may start, but few may fill a buffer.
_large_exports = threading.Semaphore(24)


class Fetch:
    """One file's transfer. Its size picks the way: buffered, or streamed into a resumable session."""

    def __init__(
        self, cloud: Cloud, inventory: FolderObjects, tally: Tally, job: MirrorJob, upload: Upload
    ) -> None:
        self._cloud, self._inventory, self._tally = cloud, inventory, tally
        self._job, self._item, self._upload = job, job.item, upload
        self._mismatches = 0
        self._session: str | None = None
        self._is_large = (job.item.size or 0) > RESUMABLE_BYTES
        """Whether it is worth saving the session, for a later run to go on with."""
        self._persisted = 0
        self.counted = 0
        """The bytes reported to the tally."""

    def run(self) -> StoredObject:
        size, md5 = self._item.size, self._item.md5
        if not self._item.can_download:
            raise restricted(self._item)
        if self._job.export_mime_type in formats.FIRST_TAB_ONLY:
            with _large_exports:
                self._retry(lambda: require_one_tab(self._cloud.drive, self._item))
        if size is None or md5 is None:
            return self._retry(self._without_checksum)
        if size <= BUFFERED_BYTES:
            # Kept between tries, so that trouble with the upload costs no Drive quota.
            content = self._retry(lambda: self._buffered(size, md5))
            return self._upload.api.retry(lambda: self._upload.send(content, md5))
        if self._is_large:
            self._session = self._saved_session()
        return self._retry(lambda: self._resumable(size, md5))

    def _buffered(self, size: int, md5: str) -> bytes:
        with self._download() as chunks:
            content = b"".join(require_length(chunks, size))
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise ChecksumError("checksum", "The download was damaged. Run again.")
        return content

    def _without_checksum(self) -> StoredObject:
        """Fetch an export, or a file that Drive gives no MD5 for. Its checksum is that of what arrived."""
        with (
            self._download() as chunks,
            ObjectWriter(self._upload, EXPORT_BUFFER_BYTES) as writer,
        ):
            chunks = chunks if self._item.size is None else require_length(chunks, self._item.size)
            while writer.tell() <= BUFFERED_BYTES and (chunk := next(chunks, None)) is not None:
                writer.write(chunk)
            with _large_exports if writer.tell() > BUFFERED_BYTES else nullcontext():
                writer.writelines(chunks)
                return writer.commit()

    def _resumable(self, size: int, md5: str) -> StoredObject:
        """One try at a streamed file: ask the session how much it holds, and send the rest in one request.

        If that request breaks off, the server keeps what it got.
        """
        try:
            state = self._upload.position(self._session, size, md5) if self._session else 0
            if isinstance(state, int):
                state = self._send_rest(state, size, md5)
        except (ChecksumError, MissingObjectError):
            self._session = None
            raise ChecksumError("checksum", "The upload was damaged or has expired. Run again.") from None
        except PreconditionError as error:  # Another run may have stored these very bytes.
            return self._upload.accept_if_stored(error, md5)
        if isinstance(state, int):
            raise TransientError("unavailable", f"The upload of {self._job.path} did not finish. Run again.")
        return state

    def _send_rest(self, offset: int, size: int, md5: str) -> int | StoredObject:
        self._persisted = offset
        with Pool(1) as beside:  # The session opens while Drive answers, and is waited for if Drive fails.
            session = beside.submit(self._open_session, md5)
            with self._download(offset) as chunks:
                body = require_length(self._counting(chunks, offset), size - offset)
                return self._upload.append(session.result(), body, offset, size - offset, size, md5)

    def _session_key(self) -> list[object]:
        """What must be the same for a later run to go on with a saved session."""
        upload = self._upload
        return [self._item.id, self._item.md5, upload.bucket, upload.name, upload.if_generation]

    def _saved_session(self) -> str | None:
        """The address of an earlier run's unfinished upload of these very bytes, if it still works."""
        if not (stored := self._inventory.session(self._job.path)):
            return None
        saved = json.loads(self._cloud.pipeline.download(stored))
        if saved["key"] != self._session_key() or not self._upload.api.trusts(saved["address"]):
            return None
        try:
            state = self._upload.position(saved["address"], None, self._item.md5)
        except ChecksumError:
            return None
        except TransientError:
            state = 0
        except ServiceError:  # It has expired, or repeats the refusal that ended it.
            return None
        # A finished session goes on reporting its object even after that has been deleted.
        return str(saved["address"]) if isinstance(state, int) else None

    def _open_session(self, md5: str) -> str:
        if not self._session:
            address = self._upload.start(md5)
            if self._is_large:
                self._save_session(address)
            self._session = address
        return self._session

    def _save_session(self, address: str) -> None:
        path = self._job.path
        # In the body, because accounts that may not read `state/` can still list its metadata.
        record = json.dumps({"key": self._session_key(), "address": address}).encode()
        name, generation = (
            layout.session(self._inventory.folder, path),
            generation_of(self._inventory.session(path)),
        )
        self._inventory.note(self._cloud.pipeline.write(name, record, if_generation=generation))

    def _download(self, offset: int = 0) -> DownloadStream:
        drive, mime_type, tap = self._cloud.drive, self._job.export_mime_type, self._tally.tap
        download = drive.export(self._item, mime_type) if mime_type else drive.download(self._item, offset)
        return tap.passing(self._inventory.folder, self._job, download) if tap and not offset else download

    def _counting(self, chunks: Iterable[bytes], offset: int = 0) -> Iterator[bytes]:
        """Pass the chunks on, and report them to the tally."""
        for chunk in chunks:
            yield chunk
            offset += len(chunk)
            self._tally.advance(offset - self.counted)
            self.counted = offset
            if self._is_large and self._session and offset - self._persisted > QUANTUM:
                self._tally.progressed = True

    def _retry(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt` under the common policy, but fail this file alone if the trouble is its own."""
        started = time.monotonic()

        def checked() -> T:
            try:
                return attempt()
            except ChecksumError:
                self._raise_if_mismatch_lasts()
                raise
            except ExportUnavailableError as error:
                self._cloud.deadline.check()
                # One try can take minutes, so the first counts too. Else the run's deadline would come first.
                if time.monotonic() - started >= self._upload.api.retry_seconds:
                    raise FileError(error.code, error.message) from None
                raise

        return self._upload.api.retry(checked, progress=lambda: self._persisted)

    def _raise_if_mismatch_lasts(self) -> None:
        """After a wrong checksum, raise if another try cannot help: the file changed, or it never matches."""
        self._mismatches += 1
        subject = f'"{self._item.name}" ({self._item.link})'
        current = self._cloud.drive.item(self._item.id, self._item.resource_key)
        if not current or current.md5 != self._item.md5:
            raise FileChangedError(
                "changed_meanwhile", f"{subject} changed while it was being copied. Run again."
            )
        if self._mismatches >= MAX_MISMATCHES:
            raise FileError(
                "checksum",
                f"The bytes of {subject} never match the size and MD5 that Drive lists. Upload it again.",
            )
