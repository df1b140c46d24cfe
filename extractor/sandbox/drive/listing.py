"""files.list: which items match, and how they are cut into pages."""

import random
import re
import zlib
from collections.abc import Callable
from typing import Any

from extractor.sandbox.calls import ApiError, Call
from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.query import parse_query
from extractor.sandbox.drive.tree import SandboxDrive

_ORDERS: dict[str, Callable[[Item], Any]] = {
    "name": lambda item: item.name.lower(),
    "name_natural": lambda item: item.name.lower(),
    "folder": lambda item: not item.is_folder,
    "createdTime": lambda item: item.created_time,
    "modifiedTime": lambda item: item.modified_time,
}


def not_found(file_id: str) -> ApiError:
    return ApiError(404, "notFound", f"File not found: {file_id}.")


def has_resource_key(call: Call, item: Item) -> bool:
    """Whether the call gives the item's resource key, or the item needs none."""
    keys = call.headers.get("X-Goog-Drive-Resource-Keys", "").replace(" ", "").split(",")
    return item.resource_key is None or f"{item.id}/{item.resource_key}" in keys


def search(drive: SandboxDrive, call: Call) -> list[Item]:
    _check_corpus(call)
    query = parse_query(call.query.get("q", ""))
    if query.parents is None:
        # The default corpus leaves out the shared drives that the account is a member of.
        sees_drives = call.query.get("corpora", "user") != "user" or not drive.is_drive_member
        candidates = [
            item for item in drive.items.values() if item.parent and (sees_drives or not item.shared_drive)
        ]
    else:
        # Drive has answered `'A' in parents or 'B' in parents` with only some parents' children:
        # https://github.com/rclone/rclone/issues/9810
        parents = query.parents[:1] if drive.or_of_parents_bug else dict.fromkeys(query.parents)
        candidates = [child for parent in parents for child in _children(drive, call, parent)]
    found = [
        item
        for item in candidates
        if item.listed and item.is_visible and _in_corpus(call, item) and query.matches(item)
    ]
    return _ordered(found, call.query.get("orderBy", ""))


def paginate(drive: SandboxDrive, call: Call, found: list[Item]) -> tuple[list[Item], str | None]:
    """One page and the next one's token. As in Drive, a token is a position and no snapshot."""
    size = call.number("pageSize")
    if size is not None and not 1 <= size <= 1000:
        raise ApiError(400, "invalid", f"Invalid value '{size}'. Values must be within the range: [1, 1000]")
    signature = zlib.crc32(call.query.get("q", "").encode())
    token = re.fullmatch(rf"{signature}~(\d+)~(\d+)", call.query.get("pageToken") or f"{signature}~0~0")
    if token is None:
        raise ApiError(400, "invalid", "Invalid Value")
    number, start = map(int, token.groups())
    page = found[start : start + min(size or 100, drive.max_page_size)]
    advance = len(page)
    if drive.awkward_pages and page:
        page, advance = _awkward(page, random.Random(f"{drive.seed}~{signature}~{number}"))
    return page, f"{signature}~{number + 1}~{start + advance}" if start + advance < len(found) else None


def _awkward(page: list[Item], dice: random.Random) -> tuple[list[Item], int]:
    """Make some pages empty, short or overlapping, as Drive's can be.

    Returns the page to serve, and how far the listing moves on.
    """
    roll = dice.random()
    short = page[: dice.randint((len(page) + 1) // 2, len(page))]
    if roll < 0.15:
        return [], 0
    if roll < 0.3:
        return short, len(short) - 1  # Its last item comes again.
    return (short, len(short)) if roll < 0.45 else (page, len(page))


def _children(drive: SandboxDrive, call: Call, folder_id: str) -> list[Item]:
    if not re.fullmatch(r"[\w-]{10,}", folder_id):
        raise not_found("")
    folder = drive.items.get(folder_id)
    if folder and not has_resource_key(call, folder):
        raise not_found(folder_id)
    return list(folder.children.values()) if folder else []


def _check_corpus(call: Call) -> None:
    if call.flag("includeItemsFromAllDrives") and not call.flag("supportsAllDrives"):
        raise ApiError(
            403, "supportsTeamDrivesRequired", "The supportsAllDrives parameter was not set to true."
        )
    if (call.query.get("corpora") == "drive") != ("driveId" in call.query):
        raise ApiError(400, "invalid", "The driveId parameter goes with corpora=drive, and only with it.")


def _in_corpus(call: Call, item: Item) -> bool:
    shared_drive = item.shared_drive
    if call.query.get("driveId", shared_drive) != shared_drive:
        return False
    return shared_drive is None or call.flag("includeItemsFromAllDrives")


def _ordered(items: list[Item], order_by: str) -> list[Item]:
    items.sort(key=lambda item: item.id)  # IDs are hashes, so this order is arbitrary.
    for clause in reversed(order_by.split(",") if order_by else []):
        key, _, direction = clause.strip().partition(" ")
        if key not in _ORDERS or direction not in ("", "asc", "desc"):
            raise ApiError(400, "invalid", "Invalid Value")
        items.sort(key=_ORDERS[key], reverse=direction == "desc")
    return items
