"""Settling the affairs of a run whose lease has expired, and which may only be asleep.

Checking the lease and writing the marker are two steps, and a run can stall between them. So the manifest,
which is written once, decides: whoever creates it first says whether that run commits.
"""

from contextlib import suppress
from datetime import UTC, datetime

from extractor.base.errors import PreconditionError
from extractor.base.models import Failure
from extractor.cloud.storage import Bucket
from extractor.store.commits import read_manifest, read_marker, write_manifest, write_marker
from extractor.store.manifest import DamagedObjectError, Manifest

ABANDONED = Failure(
    code="abandoned", message="This run died or stalled. A later run has taken the folder over."
)


def fence(archive: Bucket, folder: str, holder: dict[str, str]) -> None:
    """Make sure that the holder of an expired lease can commit nothing later.

    A failed manifest is written in its name. If it has already written its own, that outcome stands.
    """
    tombstone = Manifest(
        execution_id=holder["execution_id"],
        folder=folder,
        folder_id=holder["folder_id"],
        status="failed",
        started_at=datetime.fromisoformat(holder["started_at"]),
        finished_at=datetime.now(UTC),
        error=ABANDONED,
    )
    try:
        write_manifest(archive, tombstone)
    except PreconditionError:
        with suppress(DamagedObjectError):  # Nobody can tell what it said, so it is not committed.
            _finish_commit(archive, read_manifest(archive, folder, tombstone.execution_id))


def _finish_commit(archive: Bucket, manifest: Manifest) -> None:
    """Write the marker for a run that got as far as a successful manifest, so that it cannot later."""
    marker = read_marker(archive, manifest.folder)
    is_next = manifest.previous_execution_id == (marker.execution_id if marker else None)
    if manifest.status == "success" and not manifest.single_file and is_next:
        with suppress(PreconditionError):
            write_marker(archive, manifest, marker)
