"""What Drive holds, and how tests change it."""

import base64
import hashlib
import itertools
import mimetypes
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from extractor.sandbox.calls import now
from extractor.sandbox.content import Content
from extractor.sandbox.drive import formats
from extractor.sandbox.drive.items import Item

_TYPES = {".xlsx": formats.XLSX, ".gz": "application/gzip", **mimetypes.types_map}


class SandboxDrive:
    """The items under the parent folder, and switches for the ways in which Drive misbehaves."""

    def __init__(self) -> None:
        self.max_page_size = 1000
        self.awkward_pages = True
        self.seed = 0
        self.or_of_parents_bug = True
        self.incomplete_search = False
        # False: the account was given folders in shared drives, and not the drives themselves.
        self.is_drive_member = True
        self.api_enabled = True
        self.export_limit = 10_000_000
        # What an export over the limit is answered. Drive has been seen to give 500 and 503 as well.
        self.export_limit_status = 403
        self.export_link_sign_in = False
        self.export_link_origin: str | None = None
        # False: the changes feed answers, but tells of nothing. What it covers in Drive is not documented.
        self.reports_changes = True
        self.changed: list[Item] = []
        self.lock = threading.RLock()
        self.items: dict[str, Item] = {}
        self._serial = itertools.count()
        self.root = Item(make_id("root"), "My Drive", formats.FOLDER, None)
        self.items[self.root.id] = self.root
        self.parent = self.add_folder("Deliveries", self.root, granted=True)

    def add_folder(self, name: str, parent: Item | None = None, **attrs: Any) -> Item:
        return self._add(parent or self.parent, name, formats.FOLDER, **attrs)

    def add_file(
        self, folder: Item, name: str, content: bytes | Path, mime_type: str | None = None, **attrs: Any
    ) -> Item:
        mime_type = mime_type or _TYPES.get(Path(name).suffix.lower(), "application/octet-stream")
        return self._add(folder, name, mime_type, content=_hashed(content), **attrs)

    def add_native(
        self,
        folder: Item,
        name: str,
        kind: str = "spreadsheet",
        exports: formats.Exports | None = None,
        **attrs: Any,
    ) -> Item:
        """A Google file. Documented formats missing from `exports` give a line of text."""
        mime_type = formats.NATIVE + kind
        exports = {**formats.placeholder_exports(mime_type, name), **(exports or {})}
        return self._add(folder, name, mime_type, exports=exports, **attrs)

    def add_sheet(self, folder: Item, name: str, tabs: Mapping[str, formats.SheetRows], **attrs: Any) -> Item:
        return self.add_native(folder, name, "spreadsheet", formats.sheet_exports(tabs), **attrs)

    def add_shortcut(self, folder: Item, name: str, target: Item, **attrs: Any) -> Item:
        return self._add(folder, name, formats.SHORTCUT, target=target, **attrs)

    def update(self, item: Item, **changes: Any) -> Item:
        """Change an item. That moves its `version`; new `content`, `tabs` or `exports` also move its time."""
        if "tabs" in changes:
            changes["exports"] = formats.sheet_exports(changes.pop("tabs"))
        if "exports" in changes:
            changes["exports"] = {**item.exports, **changes["exports"]}
        if "content" in changes:
            changes["content"] = _hashed(changes["content"])
        if "content" in changes or "exports" in changes:
            changes = {"modified_time": now(), "revision": item.revision + 1, **changes}
        with self.lock:
            self.changed.append(item)
            if "parent" in changes and item.parent:
                changes["parent"].children[item.id] = item.parent.children.pop(item.id)
            for attribute, value in {"version": item.version + 1, **changes}.items():
                setattr(item, attribute, value)
        return item

    def delete(self, item: Item) -> None:
        """Remove it for good, with all that it holds."""
        with self.lock:
            for child in list(item.children.values()):
                self.delete(child)
            self.changed.append(item)
            if self.items.pop(item.id, None) and item.parent:
                del item.parent.children[item.id]

    def _add(self, folder: Item, name: str, mime_type: str, **attrs: Any) -> Item:
        with self.lock:
            item = Item(
                attrs.pop("id", None) or make_id(str(next(self._serial))), name, mime_type, folder, **attrs
            )
            self.items[item.id] = folder.children[item.id] = item
            self.changed.append(item)
        return item


def make_id(key: str) -> str:
    """An ID that looks like Drive's, and is the same for `key` in every run."""
    return "1" + base64.urlsafe_b64encode(hashlib.sha256(ascii(key).encode()).digest()).decode()[:32]


def _hashed(source: bytes | Path) -> Content:
    """Hashed now, so that no request pays for it."""
    content = Content(source)
    content.digest("md5")
    content.digest("sha256")
    return content
