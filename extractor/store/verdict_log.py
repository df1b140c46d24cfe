"""The verdicts of each commit, as the archive keeps them.

Which files count depends on the order in which they came. A pipeline bucket that has been lost is therefore
made again from these records, which are only ever added to.
"""

import gzip
import io
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Self

from pydantic import TypeAdapter

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.admissions import Admission
from extractor.store.holds import Withheld
from extractor.store.manifest import Versioned

RECORDS_AT_ONCE = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class FileVerdict:
    """What a commit has found about one version. For one that has gone, it has only the first two fields."""

    folder: str
    id: str
    """The version's `MirroredFile.id`."""
    admission: Admission | None = None
    """Set if any of its rows count."""
    held: tuple[str, ...] = ()
    """The codes that keep any of its rows out."""
    stored_as: str | None = None
    withheld: Withheld | None = None
    """What `Folder.withheld` has under the key `stored_as`."""


class CommitRecord(Versioned):
    """The first line of a record. A line for each `FileVerdict` follows."""

    if_damaged = (
        "damaged_verdicts",
        "Restore it, or delete it to have its files judged afresh.",
    )

    version: int = 0
    time: datetime | None = None
    fingerprint: str = ""
    has_rules: bool = False
    decisions: tuple[str, ...] = ()
    """The IDs of the decisions that this commit was the first to follow."""

    def write(self, archive: Bucket, verdicts: Iterable[FileVerdict]) -> None:
        """Add the record to the archive, unless another process that exposes this commit has done so."""
        assert self.time
        data = io.BytesIO()
        with gzip.GzipFile(fileobj=data, mode="wb", compresslevel=1, mtime=0) as lines:
            lines.write(self.model_dump_json().encode() + b"\n")
            for verdict in verdicts:
                lines.write(_verdict_line().dump_json(verdict, exclude_defaults=True) + b"\n")
        name = layout.verdicts(self.time, self.version)
        with suppress(PreconditionError):
            archive.write(name, data.getvalue(), if_generation=0, content_type="application/gzip")


@dataclass
class ReplayedVerdicts:
    """The latest verdict on each version, as found by reading all records in order."""

    last: CommitRecord = field(default_factory=CommitRecord)
    admissions: dict[tuple[str, str], Admission] = field(default_factory=dict)
    """By folder and file ID."""
    withheld: dict[str, dict[str, Withheld]] = field(default_factory=dict)
    """For each folder that any record names, its `Folder.withheld`."""
    decisions: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, archive: Bucket) -> Self:
        replay, listed = cls(), list(archive.list(layout.VERDICTS, need_md5=False))
        for start in range(0, len(listed), RECORDS_AT_ONCE):
            records = listed[start : start + RECORDS_AT_ONCE]
            for stored, data in zip(records, in_parallel(archive.download, records), strict=True):
                replay._add_record(stored, data)
        return replay

    def _add_record(self, stored: StoredObject, data: bytes) -> None:
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as lines:
                self.last = CommitRecord.from_bytes(lines.readline(), stored.uri)
                for line in lines:
                    self._add_verdict(_verdict_line().validate_json(line))
        except (ValueError, OSError, EOFError, zlib.error):
            raise CommitRecord.damaged(stored.uri) from None
        self.decisions.update(self.last.decisions)

    def _add_verdict(self, verdict: FileVerdict) -> None:
        if verdict.admission:
            self.admissions[verdict.folder, verdict.id] = verdict.admission
        else:
            self.admissions.pop((verdict.folder, verdict.id), None)
        withheld = self.withheld.setdefault(verdict.folder, {})
        if verdict.stored_as and verdict.withheld:
            withheld[verdict.stored_as] = verdict.withheld
        elif verdict.stored_as:
            withheld.pop(verdict.stored_as, None)


@cache
def _verdict_line() -> TypeAdapter[FileVerdict]:
    return TypeAdapter(FileVerdict)
