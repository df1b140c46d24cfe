"""Reads Drive IDs, and the links that people paste in their place."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

_ID = re.compile(r"[\w-]{10,200}", re.ASCII)
_ADDRESS = re.compile(r"(https?://)?(drive|docs|script|drive\.usercontent)\.google\.com/", re.IGNORECASE)


class Reference(NamedTuple):
    """An item's ID, with the resource key that some link-shared items need besides."""

    id: str
    resource_key: str | None = None


def is_link(text: str) -> bool:
    return bool(_ADDRESS.match(text.strip()))


def parse_reference(text: str) -> Reference | None:
    """Read an ID or a link, or return None.

    Many folder names look like IDs, so a result does not show that the text was meant as one.
    """
    text = text.strip()
    if not is_link(text):
        return Reference(text) if _ID.fullmatch(text) else None
    address = urlsplit(text)
    query = {key.lower(): values[0] for key, values in parse_qs(address.query).items()}
    in_path = re.findall(r"/(?:folders|d)/([^/]+)", address.path)
    item_id, key = in_path[-1] if in_path else query.get("id", ""), query.get("resourcekey", "")
    if not _ID.fullmatch(item_id):
        return None
    return Reference(item_id, key if re.fullmatch(r"[\w-]+", key, re.ASCII) else None)
