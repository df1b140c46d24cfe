"""Writing an output: an object that is created once, whole, under a name that has never been used."""

from collections.abc import Callable

from extractor.base.errors import PreconditionError
from extractor.cloud.storage import OCTETS, Bucket
from extractor.store.readings import StoredOutput

BUFFER_BYTES = 8 * 2**20

_CONTENT_TYPES = {"parquet": "application/vnd.apache.parquet", "jsonl": "application/x-ndjson"}


class LostOutputError(PreconditionError):
    """An output that a reading names has gone from the bucket, so its files must be read again."""

    def __init__(self, name: str) -> None:
        super().__init__("lost_output", f"The output {name} has gone. Run again.")
        self.name = name


class OutputWriter:
    """Takes bytes as the engine's `Output` does. The object appears only with `commit`."""

    compression = "zstd"

    def __init__(
        self,
        bucket: Bucket | None,
        name: str,
        shared_rows: int = 0,
        on_close: Callable[["OutputWriter"], None] = lambda writer: None,
    ) -> None:
        """With no bucket, as in a dry run, nothing is stored."""
        self.name, self._shared_rows, self._on_close = name, shared_rows, on_close
        self.is_whole = False
        content_type = _CONTENT_TYPES.get(name.rpartition(".")[2], OCTETS)
        self._writer = (
            bucket.writer(name, if_generation=0, content_type=content_type, buffer_bytes=BUFFER_BYTES)
            if bucket
            else None
        )

    def write(self, data: bytes, /) -> None:
        if self._writer is not None:
            self._writer.write(data)

    def close(self) -> None:
        self.is_whole = True
        self._on_close(self)

    def discard(self) -> None:
        """Give it up. One that is whole may be stored already, and a sweep then deletes it."""
        if self._writer is not None and not self.is_whole:
            self._writer.close()
        self.is_whole = False

    def commit(self) -> StoredOutput:
        if self._writer is None:
            return StoredOutput(0, 0, self._shared_rows)
        stored = self._writer.commit()
        return StoredOutput(stored.size, stored.generation, self._shared_rows, stored.md5)
