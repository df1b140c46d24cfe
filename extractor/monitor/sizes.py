"""How many folders are examined at once, so that their listings and manifests fit into memory together.

Small folders go many at a time, because they wait on latency. One that proves too large for its class is
dropped, and examined again in the next. So about `MAX_ITEMS` items are held at any moment, however many
large folders are due.
"""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from extractor.base.threads import in_parallel
from extractor.cloud.drive import OnPage
from extractor.cloud.drive_items import DriveItem

T = TypeVar("T")


class OutgrownError(Exception):
    """A folder has more items than its size class allows."""


@dataclass(frozen=True)
class SizeClass:
    """How many folders of up to `most_items` items may be examined at once."""

    most_items: float
    folders_at_once: int
    threads: int
    """How many threads list the subfolders of one folder."""

    def new_counter(self) -> OnPage:
        """Make a callback that counts one folder's items, and raises `OutgrownError` at too many."""
        lock, items = threading.Lock(), 0

        def count(more: int) -> None:
            nonlocal items
            with lock:
                items += more
                if items > self.most_items:
                    raise OutgrownError

        return count


LARGEST = SizeClass(math.inf, folders_at_once=1, threads=64)
CLASSES = (
    SizeClass(1500, folders_at_once=64, threads=4),
    SizeClass(12_500, folders_at_once=8, threads=16),
    LARGEST,
)


def examine_by_size(
    examine: Callable[[DriveItem, SizeClass], T], folders: list[DriveItem], known_items: Mapping[str, int]
) -> list[T]:
    """Examine each folder in the smallest class that holds it. The results are in the order of `folders`."""
    results: dict[str, T] = {}

    def attempt(size: SizeClass, folder: DriveItem) -> None:
        if folder.id not in results and known_items.get(folder.id, 0) <= size.most_items:
            with suppress(OutgrownError):
                results[folder.id] = examine(folder, size)

    for size in CLASSES:
        in_parallel(partial(attempt, size), folders, size.folders_at_once)
    return [results[folder.id] for folder in folders]
