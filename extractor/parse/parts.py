"""A file's bytes, and the parts inside its wrappings, as streams that the engine can open more than once.

Files are unwrapped as they are read, so that expanded or decrypted bytes cross no link, and memory does not
depend on how far a file expands.
"""

import io
import itertools
import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, BinaryIO, cast

from extractor.base.errors import DataError
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.store import layout
from extractor.store.files import MirroredFile
from extractor.tables import limits
from extractor.unwrap import HEAD_BYTES, Member, Options, Skipped, Step, is_wrapped, unwrap
from extractor.unwrap.streams import Chunks, chunks_of, stream_of

WHOLE_BYTES = 4 * 2**20
"""A part up to this size is read into memory before it is parsed."""
REPLAYED_BYTES = 64 * 2**20
"""So much of a part is kept for a second pass. Beyond it, the second pass unwraps the file again."""

Opener = Callable[[], BinaryIO]


@dataclass(frozen=True)
class Part:
    """What a reader is given: the file itself, or one member of an archive."""

    path: str
    member: str
    unwrapped: tuple[Step, ...]
    size: int | None
    open: Opener


def stored_copies_of(cloud: Cloud, folder: str, file: MirroredFile) -> Iterator[StoredObject]:
    """Yield the objects that may hold a file's committed bytes, the likeliest first.

    The first is the copy in the pipeline bucket, which is described from the manifest without a request.
    """
    folder, path = file.origin or (folder, file.path)
    raw = layout.raw(folder, path)
    if not file.valid_to:
        yield StoredObject(
            cloud.pipeline.name, raw, file.pipeline_generation, file.size, file.md5, {}, file.modified_time
        )
    superseded = layout.superseded(folder, path, file.archival_generation)
    # A refresh copies the bytes to `superseded/` before it replaces them, so this order cannot miss them.
    for bucket, name in ((cloud.archive, raw), (cloud.archive, superseded), (cloud.pipeline, raw)):
        if (stored := bucket.stat(name)) and stored.md5 == file.md5:
            yield stored


def source_gone(file: MirroredFile) -> DataError:
    return DataError(
        "source_gone",
        f"Neither bucket holds the committed bytes of {file.path}. "
        "Run `drive-extractor extract --refresh` on its folder.",
    )


@dataclass(frozen=True)
class Unwrapper:
    """Takes one file apart."""

    cloud: Cloud
    folder: str
    file: MirroredFile
    open: Opener
    options_for: Callable[[str], Options]
    reader_for: Callable[[str], str | None]

    def parts(self) -> Generator[Part | Skipped, None, None]:
        """Yield the file itself or, if it is wrapped, each member. A part can be read only until the next.

        An archive's checksums come last, so the parts are known to be sound only once the loop has ended.
        """
        path = self.file.drive_path
        stream = self.open()
        head = stream.read(HEAD_BYTES)
        stream.seek(0)
        if not is_wrapped(path, head, self.options_for(path)):
            unused = [stream]  # The first call of `open` gets the stream that is open already.
            with stream:
                yield Part(path, "", (), self.file.size, lambda: unused.pop() if unused else self.open())
            return
        with stream, closing(unwrap(stream, path, self.options_for, self._spool)) as items:
            for position, item in enumerate(items):
                with ExitStack() as resources:
                    yield self._part(item, position, resources) if isinstance(item, Member) else item

    def _part(self, member: Member, position: int, resources: ExitStack) -> Part:
        def part(size: int | None, opener: Opener) -> Part:
            return Part(member.path, member.member, member.steps, size, opener)

        start = member.stream.read(WHOLE_BYTES)
        if len(start) < WHOLE_BYTES:
            return part(len(start), lambda: io.BytesIO(start))
        reader = self.reader_for(member.path)
        chunks = _limited(itertools.chain([start], chunks_of(member.stream)), reader)
        if reader in ("parquet", "excel"):  # These keep their directory at the end.
            return part(*resources.enter_context(self._seekable(chunks)))
        replay = _Replay(chunks, lambda: self._unwrap_again(position))
        return part(None, lambda: cast(BinaryIO, stream_of(replay.chunks())))

    def _unwrap_again(self, position: int) -> Chunks:
        with (
            self.open() as stream,
            closing(unwrap(stream, self.file.drive_path, self.options_for, self._spool)) as items,
        ):
            member = next(itertools.islice(items, position, None))
            assert isinstance(member, Member)
            yield from chunks_of(member.stream)

    @contextmanager
    def _spool(self, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        with self._seekable(chunks_of(stream)) as (_, opener), opener() as spooled:
            yield spooled

    @contextmanager
    def _seekable(self, chunks: Chunks) -> Iterator[tuple[int, Opener]]:
        """Make a stream seekable: in memory or, if it is big, in the bucket. A function's disk is memory."""
        start = io.BytesIO()
        while start.tell() <= REPLAYED_BYTES and (chunk := next(chunks, b"")):
            start.write(chunk)
        if start.tell() <= REPLAYED_BYTES:
            yield start.tell(), partial(io.BytesIO, start.getvalue())
            return
        bucket = self.cloud.pipeline
        with bucket.writer(layout.spool(self.folder, secrets.token_hex(16)), if_generation=0) as writer:
            for chunk in itertools.chain([start.getvalue()], chunks):
                writer.write(chunk)
            stored = writer.commit()
        start.close()
        try:
            yield stored.size, lambda: bucket.open(stored)
        finally:
            self.cloud.closing().pipeline.delete(stored.name, if_generation=stored.generation)


def _limited(chunks: Chunks, reader: str | None) -> Chunks:
    """Refuse a part as soon as it passes its reader's limit, since its size is not known beforehand."""
    limit, size = limits.FILE_BYTES.get(reader or "", limits.OTHER_FILE_BYTES), 0
    for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise limits.too_large("Once unwrapped, the file", limit)
        yield chunk


class _Replay:
    """Lets a stream be read from its start again: from memory if that is little, and otherwise afresh."""

    def __init__(self, chunks: Chunks, afresh: Callable[[], Chunks]) -> None:
        self._chunks, self._afresh = chunks, afresh
        self._seen: list[bytes] = []
        self._size = 0

    def chunks(self) -> Chunks:
        if self._size > REPLAYED_BYTES:
            yield from self._afresh()
            return
        yield from self._seen[:]
        for chunk in self._chunks:
            self._size += len(chunk)
            self._seen.append(chunk)
            if self._size > REPLAYED_BYTES:
                self._seen.clear()
            yield chunk
