"""The audit record of an erasure: who erased which files, and when. It holds names, and no content.

It is written before anything is destroyed and again at the end, so it also tells a second run what a
crashed one had found.
"""

import shlex
from datetime import datetime
from typing import Self

from pydantic import Field, PrivateAttr

from extractor.base.models import Model
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.manifest import Versioned


class ErasedFile(Model):
    folder: str
    path: str
    """The file's stored path, below `raw/<folder>/`."""
    drive_id: str


class Erasure(Versioned):
    if_damaged = "damaged_erasure", "Restore it from the bucket's earlier versions."

    erasure_id: str
    folder: str
    path: str | None
    """What was asked for. No path stands for the whole folder."""
    operator: str
    """The login and the machine that the command ran under."""
    started_at: datetime
    finished_at: datetime | None = None
    files: list[ErasedFile] = Field(default_factory=list)
    datasets: list[str] = Field(default_factory=list)
    """The datasets that may have held its rows or its column names."""
    copies: int = 0
    """How many objects held the files themselves, noncurrent versions included."""

    _generation: int = PrivateAttr(0)

    @property
    def command(self) -> str:
        """The command that finishes this erasure."""
        return shlex.join(["drive-extractor", "erase", self.folder, *filter(None, [self.path]), "--yes"])

    @classmethod
    def read(cls, archive: Bucket, stored: StoredObject) -> Self:
        erasure = cls.from_bytes(archive.download(stored), stored.uri)
        erasure._generation = stored.generation
        return erasure

    def write(self, archive: Bucket) -> str:
        """Store the record, and return its URI."""
        stored = archive.write(
            layout.erasure(self.erasure_id),
            self.to_bytes(),
            if_generation=self._generation,
            content_type=JSON,
            metadata={"status": "finished" if self.finished_at else "unfinished"},
        )
        self._generation = stored.generation
        return stored.uri


def read_erasures(archive: Bucket, *, only_unfinished: bool = False) -> list[Erasure]:
    """Return the records of erasures, oldest first. It costs one listing, and a read for each."""
    listed = archive.list(layout.ERASURES, need_md5=False)
    wanted = [each for each in listed if not (only_unfinished and each.metadata.get("status") == "finished")]
    erasures = in_parallel(lambda stored: Erasure.read(archive, stored), wanted)
    return sorted(erasures, key=lambda erasure: erasure.started_at)
