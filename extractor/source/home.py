"""Which `<folder>` in the buckets a Drive folder is stored as."""

from dataclasses import dataclass

from extractor.base.errors import ConflictError
from extractor.base.threads import in_background
from extractor.cloud.drive_items import DriveItem
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import Bucket
from extractor.source.scope import Scope
from extractor.store import layout
from extractor.store.commits import Marker, find_marker, read_marker


@dataclass(frozen=True)
class Home:
    name: str
    marker: Marker | None
    """It may be that of an earlier folder of this name, which has left the scope."""
    binding: StoredObject | None

    def bind(self, archive: Bucket, folder: DriveItem) -> None:
        if not self.binding or self.binding.metadata["folder"] != self.name:
            archive.write(
                layout.binding(folder.id),
                self.name.encode(),
                if_generation=generation_of(self.binding),
                content_type="text/plain; charset=utf-8",
                metadata={"folder": self.name},
            )


def find_home(archive: Bucket, scope: Scope, folder: DriveItem) -> Home:
    by_name = in_background(lambda: find_marker(archive, folder.name))
    binding = archive.stat(layout.binding(folder.id))
    if binding:
        marker = read_marker(archive, binding.metadata["folder"])
        # Another folder may have committed under the name since; then this one starts anew under its own.
        if not marker or marker.folder_id == folder.id:
            return Home(binding.metadata["folder"], marker, binding)
    marker = by_name.result()
    require_heir(scope, folder, marker)
    return Home(marker.folder if marker else layout.folder_name(folder.name), marker, binding)


def require_heir(scope: Scope, folder: DriveItem, marker: Marker | None) -> None:
    """A folder may continue another's batches only once that one is gone."""
    if marker and marker.folder_id != folder.id and (owner := scope.folders.get(marker.folder_id)):
        raise ConflictError(
            "duplicate_folder",
            f'Two folders claim the name "{marker.folder}": {owner.link} is stored under it, '
            f"and {folder.link} is now named so. Rename the second.",
        )
