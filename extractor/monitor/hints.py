"""Drive's changes feed as a hint of which folders to list now, ahead of their turn.

Google does not say that an account's feed covers all that lies under a folder shared with it. So a hint
only brings a listing forward, and a feed that fails or stays silent costs nothing but time.

The feed tells of everything that the account can see, and not where a moved or deleted file was before.
Each folder's record therefore keeps hashes of its items' IDs to match the feed against. Nothing about any
other item is looked up or stored.
"""

import base64
import hashlib
from datetime import datetime

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.cloud.api import Api
from extractor.cloud.clients import Cloud
from extractor.cloud.drive_changes import ChangesFeed, FeedRefusedError
from extractor.cloud.drive_items import DriveItem
from extractor.monitor.memory import FeedPosition, Memory
from extractor.source.listing import Listing
from extractor.source.scope import Scope

FEED_SECONDS = 30
MAX_PAGES = 20
HASH_BYTES = 4
"""The length of an ID's hash. It is short to keep the memory small, and a false match costs one listing."""
MAX_HASHED_FILES = 2000
"""How many of a folder's files get a hash.

The others are matched by their parent, unless they are moved out or deleted for good.
"""


def hash_items(listing: Listing) -> str:
    """Short hashes of a listing's IDs, joined and in base64, for `FolderRecord.item_hashes`."""
    folders = [each.item.id for each in listing.found if each.item.is_folder]
    files = [each.item.id for each in listing.found if not each.item.is_folder]
    return base64.b64encode(b"".join(map(_hash, folders + files[:MAX_HASHED_FILES]))).decode()


def follow_feed(cloud: Cloud, scope: Scope, memory: Memory, now: datetime) -> None:
    """Read what is new in the feed, and set `hinted_at` on the folders that it concerns."""
    api = cloud.until(Deadline(min(FEED_SECONDS, cloud.deadline.remaining / 4))).drive.api
    touched: set[str] = set()
    try:
        position = memory.feed
        if not (position and position.parent_id == scope.parent.id and _read(api, position, touched)):
            memory.feed = _start(api, scope.parent)
    except ExtractorError as error:
        log.warning("Drive's changes feed cannot be read, so older folders wait their turn: %s", error.code)
    if not touched:
        return
    hashes = set(map(_hash, touched))
    for folder_id, record in memory.folders.items():
        known = base64.b64decode(record.item_hashes)
        held = (known[at : at + HASH_BYTES] for at in range(0, len(known), HASH_BYTES))
        if folder_id in touched or not hashes.isdisjoint(held):
            record.hinted_at = now


def _read(api: Api, position: FeedPosition, touched: set[str]) -> bool:
    """Move `position` on, adding to `touched`. False if it is refused, or too far behind to catch up."""
    feed = ChangesFeed(api, position.shared_drive_id)
    for _ in range(MAX_PAGES):
        try:
            page = feed.page(position.token)
        except FeedRefusedError:
            return False
        touched |= page.touched_ids
        position.token = page.token
        if page.is_last:
            return True
    return False


def _start(api: Api, parent: DriveItem) -> FeedPosition:
    """The end of the feed that covers the parent: a shared drive's for its members, or else the account's."""
    drive_id = parent.shared_drive_id
    try:
        token = ChangesFeed(api, drive_id).start_token()
    except FeedRefusedError:
        if not drive_id:
            raise
        drive_id, token = None, ChangesFeed(api, None).start_token()
    return FeedPosition(parent_id=parent.id, shared_drive_id=drive_id, token=token)


def _hash(item_id: str) -> bytes:
    return hashlib.blake2b(item_id.encode(), digest_size=HASH_BYTES).digest()
