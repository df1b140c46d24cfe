"""Where outputs wait until their whole file has parsed: small ones in memory, big ones in the workspace."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

from extractor.base.models import Model
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import OCTETS, Bucket
from extractor.cloud.uploads import ObjectWriter
from extractor.store import layout
from extractor.tables.source import Target

HELD_BYTES = 16 * 2**20
"""The most that the outputs of one part keep in memory."""

_CONTENT_TYPES = {".parquet": "application/vnd.apache.parquet", ".jsonl": "application/x-ndjson"}


def content_type_of(name: str) -> str:
    return _CONTENT_TYPES.get(name[name.rfind(".") :], OCTETS)


class Pending(Model):
    """A whole output, and the name that it is to have."""

    name: str
    metadata: dict[str, str]
    data: bytes = b""
    staged: StoredObject | None = None

    def put(self, bucket: Bucket, name: str, if_generation: int) -> StoredObject:
        if self.staged:
            return bucket.copy(self.staged, name, if_generation=if_generation)
        content_type = content_type_of(self.name)
        return bucket.write(
            name, self.data, if_generation=if_generation, content_type=content_type, metadata=self.metadata
        )

    def in_workspace(self, bucket: Bucket, workspace: str) -> "Pending":
        staged = self.staged or self.put(bucket, layout.scratch(workspace, uuid.uuid4().hex), 0)
        return Pending(name=self.name, metadata=self.metadata, staged=staged)


@dataclass
class Staging:
    """The engine's sink for one part."""

    bucket: Bucket
    workspace: str
    key: str
    label: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Stands for the schema in a staged table's metadata, which is fixed before the schema is known."""
    outputs: dict[Target, "_Output"] = field(default_factory=dict)
    held_bytes: int = 0

    def open(self, target: Target, /) -> "_Output":
        self.outputs[target] = _Output(self, target)
        return self.outputs[target]

    def pending(self, target: Target, name: str, schema_label: str | None = None) -> Pending:
        output = self.outputs[target]
        if output.staged:
            return Pending(name=name, metadata=output.staged.metadata, staged=output.staged)
        return Pending(name=name, metadata=self.metadata(target, schema_label), data=bytes(output.buffer))

    def metadata(self, target: Target, schema_label: str | None) -> dict[str, str]:
        labels: Mapping[str, str] = (
            {"schema": schema_label} if schema_label and target.kind == "table" else {}
        )
        return {"key": self.key, **labels}


class _Output:
    def __init__(self, staging: Staging, target: Target) -> None:
        self._staging, self._target = staging, target
        self._writer: ObjectWriter | None = None
        self.buffer = bytearray()
        self.staged: StoredObject | None = None

    def write(self, data: bytes, /) -> None:
        if self._writer is None and self._staging.held_bytes + len(data) > HELD_BYTES:
            self._spill()
        if self._writer is None:
            self.buffer += data
            self._staging.held_bytes += len(data)
        else:
            self._writer.write(data)

    def close(self) -> None:
        if self._writer is not None and not self.staged:
            self.staged = self._writer.commit()

    def discard(self) -> None:
        """What was staged goes with the rest of the workspace's scratch."""
        self._release()
        if self._writer is not None:
            self._writer.close()
        if self._staging.outputs.get(self._target) is self:
            del self._staging.outputs[self._target]

    def _spill(self) -> None:
        staging = self._staging
        self._writer = staging.bucket.writer(
            layout.scratch(staging.workspace, uuid.uuid4().hex),
            if_generation=0,
            content_type=content_type_of(self._target.extension),
            metadata=staging.metadata(self._target, staging.label),
        )
        self._writer.write(self.buffer)
        self._release()

    def _release(self) -> None:
        self._staging.held_bytes -= len(self.buffer)
        self.buffer = bytearray()
