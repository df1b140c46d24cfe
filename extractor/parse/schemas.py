"""Each dataset's stored schema, and the records of the other schemas that its outputs were written under.

An output's metadata holds a label: the MD5 of its schema, or the name of a record. A schema is recorded
before it is replaced, so every label can be resolved.
"""

import hashlib
import json
import threading
from contextlib import suppress
from functools import lru_cache

from extractor.base.errors import ExtractorError, PreconditionError
from extractor.cloud.storage import JSON, Bucket
from extractor.store import layout
from extractor.tables.schema import Schema, from_bigquery, to_bigquery

_Stored = tuple[Schema | None, int]
"""A schema and its generation."""


@lru_cache(maxsize=16)
def encode(schema: Schema) -> bytes:
    return json.dumps(to_bigquery(schema), indent=1).encode()


def decode(data: bytes, uri: str) -> Schema:
    try:
        return from_bigquery(json.loads(data))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ExtractorError(
            "damaged_schema", f"{uri} is not a schema in BigQuery's JSON form. Correct or restore it."
        ) from None


def label_of(schema: Schema) -> str:
    return hashlib.md5(encode(schema), usedforsecurity=False).hexdigest()


def record(bucket: Bucket, dataset: str, label: str, schema: Schema) -> None:
    with suppress(PreconditionError):  # A label has one meaning.
        bucket.write(layout.schema_record(dataset, label), encode(schema), if_generation=0, content_type=JSON)


class SchemaCache:
    """Shared by the files of one call. An entry that has aged costs a rewrite or a retry, and never a row."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self._entries: dict[str, _Stored] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, dataset: str) -> _Stored:
        with self._lock(dataset):
            if dataset not in self._entries:
                found = self.bucket.read(layout.schema(dataset))
                self._entries[dataset] = (
                    (decode(found.data, found.uri), found.generation) if found else (None, 0)
                )
            return self._entries[dataset]

    def swap(self, dataset: str, seen: _Stored, schema: Schema) -> None:
        old, generation = seen
        with self._lock(dataset):
            if self._entries.get(dataset, seen)[1] != generation:
                raise PreconditionError("changed_meanwhile", f"The schema of {dataset} has changed.")
            self._entries.pop(dataset, None)
            if old is not None:
                record(self.bucket, dataset, label_of(old), old)
            data = encode(schema)
            stored = self.bucket.write(
                layout.schema(dataset), data, if_generation=generation, content_type=JSON
            )
            self._entries[dataset] = decode(data, stored.uri), stored.generation

    def _lock(self, dataset: str) -> threading.Lock:
        return self._locks.setdefault(dataset, threading.Lock())


class Schemas:
    """One file's view: each schema stays as first seen, and is replaced only if it still is so."""

    def __init__(self, cache: SchemaCache) -> None:
        self._cache = cache
        self._seen: dict[str, _Stored] = {}

    def get(self, dataset: str) -> Schema | None:
        return self._seen.setdefault(dataset, self._cache.get(dataset))[0]

    def replace(self, dataset: str, schema: Schema) -> None:
        """Raises `PreconditionError` if another file has changed it since."""
        old, _ = seen = self._seen[dataset]
        if old is None or encode(old) != encode(schema):
            self._cache.swap(dataset, seen, schema)
