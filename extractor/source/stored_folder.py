"""Finds a Drive folder's stored name, which is the `<folder>` in its objects' names.

A folder is stored under the name that it had at its first run. A binding, the object `folders/<drive id>`,
records that name, so that the folder keeps it when it is renamed in Drive.
"""

from dataclasses import dataclass

from extractor.base.errors import ConflictError
from extractor.base.threads import in_background
from extractor.cloud.drive_items import DriveItem
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import Bucket
from extractor.config.patterns import name_key
from extractor.source.scope import Scope, duplicate_folder
from extractor.store import layout
from extractor.store.commits import Marker, find_marker, read_marker


@dataclass(frozen=True)
class StoredFolder:
    """A Drive folder's stored name, with the marker and the binding that the archive holds for it."""

    name: str
    marker: Marker | None
    """It may be that of an earlier folder of this name, which has left the scope."""
    binding: StoredObject | None

    def bind(self, archive: Bucket, folder: DriveItem) -> None:
        """Write the binding from the folder's Drive ID to this name, unless it is there already."""
        if not self.binding or self.binding.metadata["folder"] != self.name:
            archive.write(
                layout.binding(folder.id),
                self.name.encode(),
                if_generation=generation_of(self.binding),
                content_type="text/plain; charset=utf-8",
                metadata={"folder": self.name},
            )


def find_stored_folder(archive: Bucket, scope: Scope, folder: DriveItem) -> StoredFolder:
    """Go by the folder's binding, or else by its name in Drive. Raises if another folder has that name."""
    by_name = in_background(lambda: find_marker(archive, folder.name))
    binding = archive.stat(layout.binding(folder.id))
    if binding:
        marker = read_marker(archive, binding.metadata["folder"])
        # Another folder may have committed under the name since; then this one starts anew under its own.
        if not marker or marker.folder_id == folder.id:
            return StoredFolder(binding.metadata["folder"], marker, binding)
    marker = by_name.result()
    require_free_name(scope, folder, marker)
    return StoredFolder(marker.folder if marker else layout.folder_name(folder.name), marker, binding)


def require_free_name(scope: Scope, folder: DriveItem, marker: Marker | None) -> None:
    """Refuse a folder whose stored name belongs to another folder. `marker` is the one under that name.

    A folder may continue the batches of a departed one, as when it was trashed and made again. The loose
    files may not: they are not that folder, and their first batch would remove its files.
    """
    if marker and marker.folder_id == folder.id:
        return
    owner = scope.folders.get(marker.folder_id) if marker else None
    if (loose := scope.folders.get(scope.parent.id)) and name_key(loose.name) == name_key(folder.name):
        rivals = {each.id: each for each in (*scope.named(loose.name), *filter(None, [owner]))}
        if len(rivals) > 1:
            raise duplicate_folder([*rivals.values()])
    if marker and owner:
        raise ConflictError(
            "duplicate_folder",
            f'Two folders claim the name "{marker.folder}": {owner.link} is stored under it, '
            f"and {folder.link} is now named so. Rename the second.",
        )
    if marker and folder.files_only:
        raise ConflictError(
            "duplicate_folder",
            f'LOOSE_FILES_FOLDER clashes with "{marker.folder}", which holds the batches of a folder that '
            "has left PARENT_FOLDER. Set another name.",
        )
