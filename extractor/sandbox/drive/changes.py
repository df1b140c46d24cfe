"""The changes feed. A token is a position in the list of changed items."""

from collections.abc import Callable

from extractor.sandbox.calls import ApiError, Call, Json
from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.tree import SandboxDrive


def start_token(drive: SandboxDrive, call: Call) -> str:
    _require_access(drive, call)
    return str(len(drive.changed))


def page_of_changes(drive: SandboxDrive, call: Call, resource: Callable[[Item], Json]) -> Json:
    """One page of the feed.

    As in Drive, an entry gives only an item's latest state, and a folder's change makes none for its
    children.
    """
    _require_access(drive, call)
    token = call.query.get("pageToken", "")
    if not token.isdecimal() or int(token) > len(drive.changed):
        raise ApiError(400, "invalid", "Invalid Value")
    size = min(call.number("pageSize") or 100, 1000, drive.max_page_size)
    end = min(int(token) + size, len(drive.changed))
    items = [
        item for item in dict.fromkeys(drive.changed[int(token) : end]) if _is_in_feed(drive, call, item)
    ]
    return {
        "kind": "drive#changeList",
        "changes": [_entry(drive, item, resource) for item in items],
        "nextPageToken" if end < len(drive.changed) else "newStartPageToken": str(end),
    }


def _entry(drive: SandboxDrive, item: Item, resource: Callable[[Item], Json]) -> Json:
    is_removed = item.id not in drive.items or not item.is_visible
    entry: Json = {"kind": "drive#change", "changeType": "file", "fileId": item.id, "removed": is_removed}
    return entry if is_removed else entry | {"file": resource(item)}


def _is_in_feed(drive: SandboxDrive, call: Call, item: Item) -> bool:
    """A member of a shared drive finds its items in that drive's feed, and anyone else in their own."""
    if not drive.reports_changes or (item.shared_drive and not call.flag("includeItemsFromAllDrives")):
        return False
    return call.query.get("driveId") == (item.shared_drive if drive.is_drive_member else None)


def _require_access(drive: SandboxDrive, call: Call) -> None:
    if "driveId" in call.query and not call.flag("supportsAllDrives"):
        raise ApiError(403, "supportsTeamDrivesRequired", "The supportsAllDrives parameter was not set.")
    if "driveId" in call.query and not drive.is_drive_member:
        raise ApiError(403, "teamDriveMembershipRequired", "The operation requires shared drive membership.")
