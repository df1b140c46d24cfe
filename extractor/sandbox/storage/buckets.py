"""What Cloud Storage holds, and how tests look into it and change it."""

import bisect
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from extractor.sandbox.calls import ApiError, Json, now, rfc3339
from extractor.sandbox.content import Content
from extractor.sandbox.pubsub import SandboxPubSub
from extractor.sandbox.storage.objects import SandboxObject, writable_properties


class HistoryEntry(NamedTuple):
    """An entry in `Storage.history`.

    `action` is "write", "patch", "delete" or, when a noncurrent version is deleted, "destroy".
    """

    action: str
    bucket: str
    name: str
    generation: int


@dataclass
class SandboxBucket:
    name: str
    objects: dict[str, SandboxObject] = field(default_factory=dict)
    sorted_names: list[str] = field(default_factory=list)
    denied: set[str] = field(default_factory=set)
    versioned: bool = False
    """Whether an object that is replaced or deleted stays, as a noncurrent version."""
    soft_delete_seconds: int = 0
    """Only reported, as the bucket's policy. Nothing is kept for it."""
    noncurrent: dict[tuple[str, int], SandboxObject] = field(default_factory=dict)
    """By name and generation."""

    def version(self, name: str, generation: int | None) -> SandboxObject | None:
        """That generation, live or not. None asks for the live one."""
        live = self.objects.get(name)
        if generation is None or (live and live.generation == generation):
            return live
        return self.noncurrent.get((name, generation))

    def names_from(self, first: str) -> Iterator[str]:
        start = bisect.bisect_left(self.sorted_names, first)
        return (self.sorted_names[index] for index in range(start, len(self.sorted_names)))

    def require(self, permission: str) -> None:
        if permission in self.denied:
            message = f"The caller does not have {permission} access to the bucket {self.name}."
            raise ApiError(403, "forbidden", message)


class Storage:
    """The buckets, and switches for Cloud Storage's limits and quirks. These methods make no HTTP call."""

    def __init__(self, pubsub: SandboxPubSub) -> None:
        self.rewrite_bytes_per_call: int | None = None
        self.one_write_per_second = False
        self.customer_managed_key = False
        self.max_page_size = 1000
        self.awkward_pages = True
        self.history: list[HistoryEntry] = []
        self.buckets: dict[str, SandboxBucket] = {}
        self.observers: list[Callable[[str, SandboxObject], None]] = []
        """Told of each change, and of "retire" when a version becomes noncurrent."""
        self.clock_offset = 0.0
        """Seconds by which Cloud Storage's clock is ahead of this machine's."""
        self.lock = threading.RLock()
        self._pubsub = pubsub
        self._generation = 0

    def now(self) -> datetime:
        return now() + timedelta(seconds=self.clock_offset)

    def create_bucket(self, bucket: str, versioned: bool = False) -> None:
        self.buckets.setdefault(bucket, SandboxBucket(bucket, versioned=versioned))

    def delete_bucket(self, bucket: str) -> None:
        del self.buckets[bucket]

    def deny(self, bucket: str, *permissions: str) -> None:
        """Refuse these permissions, such as "storage.objects.create", and no others."""
        self.buckets[bucket].denied = set(permissions)

    def names(self, bucket: str, prefix: str = "") -> list[str]:
        with self.lock:
            names = self.buckets[bucket].names_from(prefix)
            return list(itertools.takewhile(lambda name: name.startswith(prefix), names))

    def get(self, bucket: str, name: str) -> SandboxObject | None:
        return self.buckets[bucket].objects.get(name)

    def read(self, bucket: str, name: str) -> bytes:
        return self.buckets[bucket].objects[name].content.read()

    def versions(self, bucket: str, prefix: str = "") -> list[SandboxObject]:
        """Live and noncurrent alike, by name and then oldest first."""
        with self.lock:
            held = (*self.buckets[bucket].objects.values(), *self.buckets[bucket].noncurrent.values())
        found = (each for each in held if each.name.startswith(prefix))
        return sorted(found, key=lambda each: (each.name, each.generation))

    def containing(self, data: bytes) -> list[SandboxObject]:
        """Every version, in any bucket, whose bytes hold `data`. Nothing is unpacked."""
        return [each for name in self.buckets for each in self.versions(name) if data in each.content.read()]

    def put(
        self,
        bucket: str,
        name: str,
        data: bytes | Path,
        metadata: dict[str, str] | None = None,
        content_type: str | None = None,
        content_encoding: str | None = None,
    ) -> SandboxObject:
        body = {"metadata": metadata, "contentType": content_type, "contentEncoding": content_encoding}
        return self.write(bucket, name, Content(data), writable_properties(body))

    def write(self, bucket: str, name: str, content: Content, properties: Json) -> SandboxObject:
        with self.lock:
            self._generation = max(self._generation + 1, time.time_ns() // 1000)
            moment = self.now()
            stored = SandboxObject(bucket, name, self._generation, content, properties, 1, moment, moment)
            if replaced := self.get(bucket, name):
                self._keep_as_noncurrent(replaced)
            self.restore(stored)
            return self._record("write", stored)

    def restore(self, stored: SandboxObject) -> None:
        """Put a version in place, without telling `history` or the observers."""
        with self.lock:
            bucket = self.buckets[stored.bucket]
            if stored.deleted:
                bucket.noncurrent[stored.name, stored.generation] = stored
                return
            if stored.name not in bucket.objects:
                bisect.insort(bucket.sorted_names, stored.name)
            bucket.objects[stored.name] = stored

    def patch(self, old: SandboxObject, properties: Json) -> SandboxObject:
        with self.lock:
            stored = replace(
                old, properties=properties, metageneration=old.metageneration + 1, updated=self.now()
            )
            self.restore(stored)
            return self._record("patch", stored)

    def change_class(self, bucket: str, storage_class: str) -> None:
        """Do what a lifecycle rule does to every live object. It moves `updated`, and not `timeCreated`."""
        with self.lock:
            for stored in list(self.buckets[bucket].objects.values()):
                self.patch(stored, stored.properties | {"storageClass": storage_class})

    def delete(self, bucket: str, name: str, generation: int | None = None) -> None:
        """Delete an object. A versioned bucket keeps it as noncurrent, unless its `generation` is named."""
        with self.lock:
            held = self.buckets[bucket]
            if generation and (name, generation) in held.noncurrent:
                self._record("destroy", held.noncurrent.pop((name, generation)))
                return
            stored = held.objects.pop(name)
            del held.sorted_names[bisect.bisect_left(held.sorted_names, name)]
            if generation is None:
                self._keep_as_noncurrent(stored)
            self._record("delete", stored)

    def notify(self, bucket: str, topic: str, prefix: str = "status/") -> None:
        """Publish an OBJECT_FINALIZE notification for each later write under `prefix`."""

        def publish(action: str, stored: SandboxObject) -> None:
            if action == "write" and stored.bucket == bucket and stored.name.startswith(prefix):
                self._pubsub.publish(topic, json.dumps(stored.resource("")).encode(), _notification(stored))

        self.observers.append(publish)

    def _keep_as_noncurrent(self, stored: SandboxObject) -> None:
        if self.buckets[stored.bucket].versioned:
            self.restore(noncurrent := replace(stored, deleted=self.now()))
            for observer in self.observers:
                observer("retire", noncurrent)

    def _record(self, action: str, stored: SandboxObject) -> SandboxObject:
        self.history.append(HistoryEntry(action, stored.bucket, stored.name, stored.generation))
        for observer in self.observers:
            observer(action, stored)
        return stored


def _notification(stored: SandboxObject) -> dict[str, str]:
    return {
        "eventType": "OBJECT_FINALIZE",
        "eventTime": rfc3339(stored.updated),
        "bucketId": stored.bucket,
        "objectId": stored.name,
        "objectGeneration": str(stored.generation),
        "payloadFormat": "JSON_API_V1",
        "notificationConfig": f"projects/_/buckets/{stored.bucket}/notificationConfigs/1",
    }
