"""Unwraps one file into its workspace. What an earlier try stored is kept, so that every try gets further."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

from extractor.base.threads import Pool
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.parse_jobs import DECRYPTED, Contents, Part, delete_all
from extractor.store.reports import SkippedMember
from extractor.unwrap import Member, Options, unwrap

CHUNK_BYTES = 8 * 2**20
UPLOADS_AT_ONCE = 32
UPLOADING_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Workspace:
    bucket: Bucket
    prefix: str
    present: Mapping[str, StoredObject]
    """What was in it when the run began."""

    def finished(self) -> Contents | None:
        """What an earlier run unwrapped, if all of it is still there."""
        if layout.contents(self.prefix) not in self.present:
            return None
        found = self.bucket.read(layout.contents(self.prefix))
        contents = found and Contents.from_bytes(found.data, found.uri)
        if contents and all(self.present.get(part.stored.name) == part.stored for part in contents.parts):
            return contents
        return None

    def fill(self, source: IO[bytes], path: str, options_for: Callable[[str], Options]) -> Contents:
        parts: list[Part] = []
        skipped: list[SkippedMember] = []
        uploads: deque[tuple[Future[Part], int]] = deque()
        with Pool(UPLOADS_AT_ONCE) as pool, closing(unwrap(source, path, options_for, self._spool)) as items:
            for number, item in enumerate(items, 1):
                self.bucket.api.deadline.check()
                if isinstance(item, Member):
                    upload, held_bytes = self._take(item, number)
                    uploads.append((pool.submit(_part, item, upload), held_bytes))
                else:
                    skipped.append(SkippedMember(member=item.member, reason=item.reason))
                while len(uploads) > UPLOADS_AT_ONCE or sum(size for _, size in uploads) > UPLOADING_BYTES:
                    parts.append(uploads.popleft()[0].result())
            parts += (part.result() for part, _ in uploads)
        return self._seal(Contents(parts=parts, skipped=skipped))

    def clear(self) -> None:
        delete_all(self.bucket, self.bucket.list(self.prefix))

    def _take(self, member: Member, number: int) -> tuple[Callable[[], StoredObject], int]:
        """Read the member now. A small one's upload is left to the caller, to overlap with others."""
        name = layout.unwrapped(self.prefix, number, member.path)
        if name in self.present:
            return lambda: self.present[name], 0
        metadata = DECRYPTED if "gpg" in member.steps else {}
        start = member.stream.read(CHUNK_BYTES)
        if len(start) < CHUNK_BYTES:
            return partial(self.bucket.write, name, start, if_generation=0, metadata=metadata), len(start)
        stored = self._store(name, start, member.stream, metadata)
        return lambda: stored, 0

    def _store(self, name: str, chunk: bytes, rest: IO[bytes], metadata: Mapping[str, str]) -> StoredObject:
        """Each chunk is unwrapped while the one before is sent."""
        with self.bucket.writer(name, if_generation=0, metadata=metadata) as writer, Pool(1) as pool:
            while chunk:
                sending = pool.submit(writer.write, chunk)
                chunk = rest.read(2 * CHUNK_BYTES)
                sending.result()
            return writer.commit()

    @contextmanager
    def _spool(self, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        """Scratch is cleared when the file gets its report."""
        stored = self._store(
            layout.scratch(self.prefix, uuid.uuid4().hex), stream.read(CHUNK_BYTES), stream, {}
        )
        with self.bucket.open(stored) as spooled:
            yield spooled

    def _seal(self, contents: Contents) -> Contents:
        name = layout.contents(self.prefix)
        metadata = DECRYPTED if any("gpg" in part.unwrapped for part in contents.parts) else {}
        generation = generation_of(self.present.get(name))
        self.bucket.write(
            name, contents.to_bytes(), if_generation=generation, content_type=JSON, metadata=metadata
        )
        return contents


def _part(member: Member, stored: Callable[[], StoredObject]) -> Part:
    return Part(path=member.path, member=member.member, unwrapped=member.steps, stored=stored())
