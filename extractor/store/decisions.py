"""What people have decided about held files. Each decision is one object in the archive."""

import secrets
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.admissions import Admission
from extractor.store.holds import FileName
from extractor.store.manifest import Versioned

Action = Literal["accept", "ignore", "ignore_rows", "undo"]


def _new_id() -> str:
    """An ID that sorts after those of earlier decisions."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}"


class Decision(Versioned):
    """One decision about one file. An undo is a further decision, and only `erase` ever changes one."""

    if_damaged = "damaged_decision", "Restore it from a backup, or delete it and decide again."

    id: str = Field(default_factory=_new_id)
    action: Action
    file: FileName
    md5: str
    """The MD5 of the version that it is about. For an undo, that of the file then, if it still exists."""
    who: str
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    why: str | None = None
    """The person's reason. The catalog's copy lacks it, so `erase` has only the archive's to destroy."""
    codes: tuple[str, ...] = ()
    """What held the version."""
    subjects: tuple[str, ...] = ()
    """A digest of each column or check that those holds were about."""
    others: tuple[FileName, ...] = ()
    """The files that it repeated. The decision covers later versions of each such pair."""
    counted: tuple[Admission, ...] = ()
    """The file's versions that counted until then, so that an undo can go back to them."""
    undoes: str | None = None
    """For an undo: the ID of the decision that it takes back."""

    def is_about(self, md5: str, counted: Iterable[Admission]) -> bool:
        """Whether it is about the file's version with these bytes, given the versions that count for it now.

        If another version has been admitted since, the same bytes are a new upload, and are judged afresh.
        """
        known = {self.md5, *(each.file.md5 for each in self.counted)}
        return md5 == self.md5 and all(each.file.md5 in known for each in counted)

    def write(self, archive: Bucket) -> None:
        name = layout.decision(self.file.drive_id, self.id)
        archive.write(name, self.to_bytes(), if_generation=0, content_type=JSON)


def list_decisions(archive: Bucket, drive_id: str = "") -> list[StoredObject]:
    """The objects that hold the decisions about one file, or about all."""
    return list(archive.list(layout.decisions(drive_id), need_md5=False))


def id_of_decision(stored: StoredObject) -> str:
    return stored.name.rpartition("/")[2].removesuffix(".json")


def read_decisions(
    archive: Bucket, listed: Iterable[StoredObject], known: Container[str] = ()
) -> list[Decision]:
    """The listed decisions whose IDs are not `known`, oldest first."""
    unknown = [each for each in listed if id_of_decision(each) not in known]
    decisions = in_parallel(lambda each: Decision.from_bytes(archive.download(each), each.uri), unknown)
    return sorted(decisions, key=lambda decision: decision.id)
