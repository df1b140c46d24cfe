"""The batch that takes files out of a folder. It is committed as a refresh's is, under the same lease."""

import uuid
from datetime import UTC, datetime
from functools import partial

from extractor.base.errors import PreconditionError
from extractor.cloud.clients import Cloud
from extractor.erase.subject import Subject
from extractor.mirror.fence import fence
from extractor.mirror.lease import Lease, lost_lease
from extractor.mirror.lost_marker import require_no_batches
from extractor.store.commits import read_manifest, read_marker, write_manifest, write_marker
from extractor.store.manifest import ErasedVersion, Manifest


class ErasingBatch:
    """One folder's batch without the erased files. Hold `lease` while calling `commit`."""

    def __init__(self, cloud: Cloud, folder: str) -> None:
        self._archive, self._folder = cloud.archive, folder
        self._execution_id, self._started_at = str(uuid.uuid4()), datetime.now(UTC)
        marker = read_marker(cloud.archive, folder)
        if not marker:  # If it is lost, `repair` would go on from a batch that still lists the files.
            require_no_batches(cloud, folder)
        holder = {
            "execution_id": self._execution_id,
            "folder_id": marker.folder_id if marker else "",
            "started_at": self._started_at.isoformat(),
        }
        self.lease = Lease(
            cloud.closing().pipeline,
            folder,
            holder,
            cloud.settings.lease_seconds,
            cloud.deadline,
            partial(fence, cloud.archive, folder),
        )

    def commit(self, subject: Subject) -> None:
        """Write the manifest and the marker, unless the folder has no batch or its last one says the same."""
        if not (marker := read_marker(self._archive, self._folder)):
            return
        last = read_manifest(self._archive, self._folder, marker.execution_id)
        manifest = self._after(last, subject)
        if (len(manifest.files), len(manifest.erased)) == (len(last.files), len(last.erased)):
            return
        self.lease.check()
        try:
            write_manifest(self._archive, manifest)
            write_marker(self._archive, manifest, marker)
        except PreconditionError:
            raise lost_lease() from None

    def _after(self, last: Manifest, subject: Subject) -> Manifest:
        """The next manifest. It keeps the format version, on which the meaning of `removed` depends."""
        files = [
            file.model_copy(update={"status": "unchanged", "superseded_uri": None}) if file.arrived else file
            for file in last.files
            if (self._folder, file.drive_id) not in subject.files
        ]
        erased = {(each.path, each.archival_generation): each for each in last.erased}
        for trace in subject.traces:
            if trace.folder == self._folder and trace.archival_generation:
                erased[trace.path, trace.archival_generation] = ErasedVersion(
                    path=trace.path, archival_generation=trace.archival_generation, md5=trace.md5
                )
        return last.model_copy(
            update={
                "execution_id": self._execution_id,
                "previous_execution_id": last.execution_id,
                "started_at": self._started_at,
                "finished_at": datetime.now(UTC),
                "held_at": last.last_held,
                "files": files,
                "watches": [],
                "erased": [*erased.values()],
            }
        )
