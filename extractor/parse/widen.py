"""Brings a dataset's outputs, of all folders, along to its current schema.

It goes by what the outputs' metadata says, so it can stop anywhere and be run again, by several at once.
"""

import random
from dataclasses import dataclass
from typing import cast

from extractor.base.errors import DataError, ExtractorError, PreconditionError
from extractor.base.logs import log
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.cloud.uploads import ObjectWriter
from extractor.config.rules import OutputFormat
from extractor.parse.schemas import SchemaCache, decode, label_of
from extractor.parse.staging import content_type_of
from extractor.store import layout
from extractor.store.parse_jobs import smallest_first
from extractor.tables.failures import ParseError
from extractor.tables.rewrite import needs_rewrite, rewrite
from extractor.tables.schema import Schema


def bring_along(bucket: Bucket, dataset: str) -> None:
    while True:
        # Listed before the schema is read, so that no output is ahead of it.
        outputs = [stored for stored in bucket.list(layout.tables(dataset)) if "schema" in stored.metadata]
        if not outputs or (current := SchemaCache(bucket).get(dataset)[0]) is None:
            return
        behind = _behind(bucket, dataset, outputs, current)
        if not behind:
            return
        log.info("Bringing %d output(s) of %s along to its wider schema", len(behind), dataset)
        random.shuffle(behind)  # Runs that meet here share the work.
        smallest_first(_Rewrite.run, behind, lambda each: each.stored.size)


def _behind(bucket: Bucket, dataset: str, outputs: list[StoredObject], current: Schema) -> list["_Rewrite"]:
    label = label_of(current)
    others = [stored for stored in outputs if stored.metadata["schema"] != label]
    written = _recorded(bucket, dataset, {stored.metadata["schema"] for stored in others})
    if not all(_has_room(current, schema) for schema in written.values()):
        raise _tampered(bucket, dataset)
    return [
        _Rewrite(bucket, stored, written[stored.metadata["schema"]], current)
        for stored in others
        if needs_rewrite(written[stored.metadata["schema"]], current, _format(stored))
    ]


def _recorded(bucket: Bucket, dataset: str, labels: set[str]) -> dict[str, Schema]:
    if not labels:
        return {}
    prefix = layout.schema_record(dataset)
    records = {stored.name.removeprefix(prefix): stored for stored in bucket.list(prefix)}
    if not labels <= records.keys():
        raise _tampered(bucket, dataset)
    distinct = {records[label].md5: records[label] for label in labels}
    schemas = {md5: decode(bucket.download(stored), stored.uri) for md5, stored in distinct.items()}
    return {label: schemas[records[label].md5] for label in labels}


def _has_room(current: Schema, written: Schema) -> bool:
    """A rewrite would drop the values of any column that the schema lacks."""
    now = {column.name: column for column in current}
    return all(
        old.name in now and (not now[old.name].fields or _has_room(now[old.name].fields, old.fields))
        for old in written
        if not old.empty
    )


def _tampered(bucket: Bucket, dataset: str) -> DataError:
    return DataError(
        "schema_changed_by_hand",
        f"{bucket.uri(layout.schema(dataset))} was edited or deleted, and no longer describes the earlier "
        "tables. Restore it, or give the dataset a new name. Types are changed in a [[dataset]] rule.",
    )


def _format(stored: StoredObject) -> OutputFormat:
    return cast(OutputFormat, stored.name.rpartition(".")[2])


@dataclass(frozen=True)
class _Rewrite:
    bucket: Bucket
    stored: StoredObject
    written: Schema
    current: Schema

    def run(self) -> None:
        """In place: the upload appears whole, and only over the generation that was read."""
        stored = self.stored
        writer = self.bucket.writer(
            stored.name,
            if_generation=stored.generation,
            content_type=content_type_of(stored.name),
            metadata=stored.metadata | {"schema": label_of(self.current)},
        )
        try:
            with writer, self.bucket.open(stored) as stream:
                rewrite(stream, _Replacement(writer), self.written, self.current, _format(stored))
        except PreconditionError:
            log.debug("%s changed meanwhile; the next listing will show it", stored.name)
        except ExtractorError:
            raise
        except Exception as error:  # A library's message can quote a cell.
            raise ParseError("rewrite_failed", f"{stored.uri} could not be rewritten: {{}}.", error) from None


@dataclass(frozen=True)
class _Replacement:
    writer: ObjectWriter

    def write(self, data: bytes, /) -> None:
        self.writer.write(data)

    def close(self) -> None:
        self.writer.commit()

    def discard(self) -> None:
        self.writer.close()
