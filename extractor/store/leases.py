"""Reading the leases that runs hold on their folders."""

from datetime import UTC, datetime

from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout


def is_live(lease: StoredObject) -> bool:
    return datetime.fromisoformat(lease.metadata["expires_at"]) > datetime.now(UTC)


def list_leases(pipeline: Bucket) -> dict[str, StoredObject]:
    """By folder, expired ones too."""
    return {each.name.removeprefix(layout.LEASES): each for each in pipeline.list(layout.LEASES)}
