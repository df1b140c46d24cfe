"""A part's bytes and its file's facts, as the engine takes them."""

from typing import BinaryIO, cast

from extractor.cloud.clients import Cloud
from extractor.config.rules import DatasetRule
from extractor.store.manifest import FileEntry
from extractor.store.parse_jobs import Part
from extractor.tables import limits
from extractor.tables.readers import reader_name
from extractor.tables.source import Source
from extractor.unwrap import Member, Options, unwrap
from extractor.unwrap.streams import Chunks, chunks_of, drain, stream_of

_FACTS = {"name", "path", "drive_id", "mime_type", "created_time", "modified_time"}


class PartReader:
    def __init__(self, cloud: Cloud, part: Part, rule: DatasetRule) -> None:
        self._bucket = cloud.archive if part.stored.bucket == cloud.archive.name else cloud.pipeline
        self._part = part
        self._max_bytes = limits.FILE_BYTES.get(reader_name(part.path, rule) or "", limits.OTHER_FILE_BYTES)
        self._checked = not part.still_compressed

    def source(self, folder: str, entry: FileEntry) -> Source:
        metadata = entry.model_dump(mode="json", include=_FACTS) | {"folder": folder}
        size = None if self._part.still_compressed else self._part.stored.size
        return Source(self._part.path, size, self._open, entry.export_mime_type or entry.mime_type, metadata)

    def check_to_end(self) -> None:
        """A reader may stop short of the checksum."""
        if not self._checked:
            drain(self._expanded())

    def _open(self) -> BinaryIO:
        if self._part.still_compressed:
            return cast(BinaryIO, stream_of(self._expanded()))
        return self._bucket.open(self._part.stored)

    def _expanded(self) -> Chunks:
        stored, options, size = self._part.stored, Options(self._part.unwrapped), 0
        with self._bucket.open(stored) as stream:
            for item in unwrap(stream, stored.name.rpartition("/")[2], lambda _: options):
                assert isinstance(item, Member)
                for chunk in chunks_of(item.stream):
                    if (size := size + len(chunk)) > self._max_bytes:
                        raise limits.too_large("Once expanded, the file", self._max_bytes)
                    yield chunk
        self._checked = True
