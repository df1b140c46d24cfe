"""Asks Drive whether files are still where a refresh would take them from."""

from collections.abc import Collection
from functools import cache

from extractor.base.threads import in_parallel
from extractor.cloud.drive import Drive
from extractor.source.scope import MAX_DEPTH, Scope


def folders_holding(drive: Drive, scope: Scope, drive_ids: Collection[str]) -> dict[str, str]:
    """For each file that is still below PARENT_FOLDER, the ID of its child folder, or else the parent's.

    A file that is trashed, deleted, unshared or moved out of the parent is left out.
    """
    ancestor = cache(drive.item)

    def holder(drive_id: str) -> str | None:
        item = drive.item(drive_id)
        for _ in range(MAX_DEPTH):
            if not item or item.trashed or not item.parents:
                break
            if item.parents[0] in scope.folders or item.parents[0] == scope.parent.id:
                return item.parents[0]
            item = ancestor(item.parents[0])
        return None

    found = zip(drive_ids, in_parallel(holder, drive_ids), strict=True)
    return {drive_id: folder_id for drive_id, folder_id in found if folder_id}
