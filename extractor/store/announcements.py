"""A folder's `.announced`: the last batch that the watches were told of, and what any of them has missed."""

from datetime import datetime

from extractor.base.models import Failure, Model
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.commits import Marker
from extractor.store.manifest import Versioned


class Backlog(Model):
    """The batches of one folder that wait for a watch whose topic has refused them."""

    process: str
    topic: str | None
    batch_ids: list[str]
    """Oldest first."""
    failure: Failure
    since: datetime


class _AnnouncedMarker(Versioned):
    if_damaged = "damaged_announcement", "Delete it. The watches then hear of the folder's batches again."

    backlogs: list[Backlog]


def list_announced(pipeline: Bucket) -> list[StoredObject]:
    """Every folder's `.announced`, from one listing."""
    return list(pipeline.list(layout.STATUS, glob=layout.announced_marker("*"), need_md5=False))


def has_backlogs(announced: StoredObject) -> bool:
    return announced.size > 0


def read_backlogs(pipeline: Bucket, announced: StoredObject) -> list[Backlog]:
    """The backlogs in this object, or in one that has just replaced it. An empty one costs no request."""
    found = pipeline.read(announced.name) if has_backlogs(announced) else None
    return _AnnouncedMarker.from_bytes(found.data, found.uri).backlogs if found and found.data else []


def write_announced(pipeline: Bucket, marker: Marker, backlogs: list[Backlog], *, if_generation: int) -> None:
    """Record that the watches have been told of every batch up to the marker's, except these backlogs."""
    pipeline.write(
        layout.announced_marker(marker.folder),
        _AnnouncedMarker(backlogs=backlogs).to_bytes() if backlogs else b"",
        if_generation=if_generation,
        metadata={"execution_id": marker.execution_id},
    )
