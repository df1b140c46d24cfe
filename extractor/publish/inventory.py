"""Looks up objects in the pipeline bucket, and writes and deletes *derived* objects.

Those are the views, schemas, reports and `.parsed` markers, which are all made from a catalog. Each carries
that catalog's version, so that a process which is behind never overwrites or deletes a newer one.
"""

import hashlib
import threading
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from extractor.base.errors import PreconditionError
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.store.manifest import FORMAT_VERSION, require_known_format

WHOLE_LISTING_FROM = 20
"""With this many folders, one listing of a top-level prefix costs less than a request for each."""


class Inventory:
    """Looks objects up: one by one, or for many folders from one listing of each top-level prefix."""

    def __init__(
        self, bucket: Bucket, folders: int, *, are_all: bool = False, is_audit: bool = False
    ) -> None:
        """`are_all` says that the bucket has no other folders, so that a whole listing wastes nothing.

        An audit gets the MD5 of every object in `parsed/`, even where that takes a request for each.
        """
        self.bucket, self.is_whole = bucket, are_all or folders >= WHOLE_LISTING_FROM
        self._is_audit = is_audit
        self._listings: dict[str, tuple[list[str], dict[str, StoredObject]]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def under(self, prefix: str) -> dict[str, StoredObject]:
        """The objects under a prefix, by name."""
        if not self.is_whole:
            return self._list(prefix)
        names, objects = self._top_level_listing(prefix)
        following = (names[at] for at in range(bisect_left(names, prefix), len(names)))
        return {name: objects[name] for name in takewhile(lambda name: name.startswith(prefix), following)}

    def find(self, name: str) -> StoredObject | None:
        return self._top_level_listing(name)[1].get(name) if self.is_whole else self.bucket.stat(name)

    def _top_level_listing(self, name: str) -> tuple[list[str], dict[str, StoredObject]]:
        top = name.partition("/")[0] + "/"
        with self._locks.setdefault(top, threading.Lock()):
            if top not in self._listings:
                objects = self._list(top)
                self._listings[top] = sorted(objects), objects
        return self._listings[top]

    def _list(self, prefix: str) -> dict[str, StoredObject]:
        need_md5 = self._is_audit and prefix.startswith(layout.PARSED)
        return {stored.name: stored for stored in self.bucket.list(prefix, need_md5=need_md5)}


def version_of(stored: StoredObject) -> int:
    """The catalog version that wrote a derived object. Those of format version 1 have none, and give 0."""
    require_known_format(stored.metadata.get("format_version", FORMAT_VERSION), stored.uri)
    return int(stored.metadata.get("version", 0))


def write_derived(
    bucket: Bucket,
    name: str,
    current: StoredObject | None,
    version: int,
    data: bytes = b"",
    metadata: Mapping[str, str] = {},
) -> bool:
    """Write a derived object, unless it has this content or is of a later commit. True if written."""
    md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
    metadata = {"md5": md5, **metadata}  # Under a customer-managed key, a listing gives no MD5 of its own.
    while True:
        if current and (version_of(current) > version or _has_content(current, md5, metadata)):
            return False
        with suppress(PreconditionError):
            bucket.write(
                name,
                data,
                if_generation=generation_of(current),
                content_type=JSON,
                metadata={"version": str(version), "format_version": str(FORMAT_VERSION), **metadata},
            )
            return True
        current = bucket.stat(name)


def _has_content(stored: StoredObject, md5: str, metadata: Mapping[str, str]) -> bool:
    return stored.md5 in (md5, None) and metadata.items() <= stored.metadata.items()


def delete_derived(bucket: Bucket, current: StoredObject | None, version: int) -> None:
    """Delete a derived object, unless a later commit has written it."""
    while current and version_of(current) <= version:
        with suppress(PreconditionError):
            bucket.delete(current.name, if_generation=current.generation)
            return
        current = bucket.stat(current.name)


def discard(bucket: Bucket, stored: StoredObject) -> None:
    """Delete an object, unless someone has just replaced it."""
    with suppress(PreconditionError):
        bucket.delete(stored.name, if_generation=stored.generation)
