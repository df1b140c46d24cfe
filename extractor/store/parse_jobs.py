"""What `preprocess` hands to `parse`: a message for each file, and the file's workspace under `prepared/`."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import Field

from extractor.base.errors import PreconditionError
from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.base.triggers import Parameters
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.manifest import FileEntry, Versioned
from extractor.store.reports import SkippedMember
from extractor.unwrap import Step

T = TypeVar("T")
R = TypeVar("R")

DECRYPTED = {"decrypted": "true"}
CLOSING_SECONDS = 30

# Up to each size, how many files are worked on at once. Small ones wait on requests; big ones fill the link.
_THREADS_BY_SIZE = {2**17: 32, 2**20: 16, 8 * 2**20: 5, 64 * 2**20: 2, math.inf: 1}


class Part(Model):
    """What a reader is given: the file itself, or one member of an archive."""

    path: str
    member: str = ""
    unwrapped: tuple[Step, ...] = ()
    stored: StoredObject
    still_compressed: bool = False
    """`stored` is the delivered file, and `parse` undoes `unwrapped` as it reads."""


class Contents(Versioned):
    """Written last, once every checksum has passed."""

    parts: list[Part]
    skipped: list[SkippedMember] = Field(default_factory=list)


class FileJob(Model):
    """With neither `plain` nor `error`, the file's `Contents` are in the workspace."""

    entry: FileEntry
    workspace: str
    size: int = 0
    """Once unwrapped."""
    plain: Part | None = None
    error: Failure | None = None


class ParseJob(Parameters):
    folder: str
    execution_id: str
    file: FileJob | None = None
    """None asks only whether the batch is complete."""


def is_passing(stored: StoredObject, workspace: str) -> bool:
    """Whether it must leave the workspace once the file has its report."""
    return stored.name.startswith(layout.scratch(workspace)) or DECRYPTED.items() <= stored.metadata.items()


def is_saved_draft(stored: StoredObject, workspace: str) -> bool:
    return stored.name.startswith(layout.scratch(workspace)) and stored.name.endswith(".json")


def closing_view(cloud: Cloud) -> Cloud:
    """With time past the deadline, to say how the work ended."""
    return cloud.until(cloud.deadline.extended(CLOSING_SECONDS))


def too_slow(cloud: Cloud, workspace: str, started_at: datetime) -> Failure | None:
    """For a file that the deadline has cut off: its failure, unless another try stands a better chance."""
    seconds = cloud.settings.deadline_seconds
    if (datetime.now(UTC) - started_at).total_seconds() < seconds / 2:
        return None
    made = (each for each in closing_view(cloud).pipeline.list(workspace) if each.updated > started_at)
    if any(
        is_saved_draft(each, workspace) or not each.name.startswith(layout.scratch(workspace))
        for each in made
    ):
        return None
    return Failure(
        code="too_slow",
        message=f"It was not done within DEADLINE_SECONDS ({seconds:g}). If the next tries fail too, "
        "split it, or run `drive-extractor process` with PARSE_TOPIC and DEADLINE_SECONDS unset.",
    )


def delete_all(bucket: Bucket, objects: Iterable[StoredObject]) -> None:
    def delete(stored: StoredObject) -> None:
        with suppress(PreconditionError):  # Another run has made it anew.
            bucket.delete(stored.name, if_generation=stored.generation)

    in_parallel(delete, objects)


def smallest_first(work: Callable[[T], R], items: Sequence[T], size_of: Callable[[T], int]) -> list[R]:
    """Results in the order of `items`."""
    results: dict[int, R] = {}
    for limit, threads in _THREADS_BY_SIZE.items():
        numbers = [
            number for number, item in enumerate(items) if number not in results and size_of(item) <= limit
        ]
        results |= zip(
            numbers, in_parallel(work, (items[number] for number in numbers), threads), strict=True
        )
    return [results[number] for number in range(len(items))]
