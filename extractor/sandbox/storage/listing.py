"""objects.list: prefixes, delimiters, globs, versions and pages."""

import base64
import itertools
import random
import re
from collections.abc import Iterator

from extractor.sandbox.calls import ApiError, Call, Json
from extractor.sandbox.storage.buckets import SandboxBucket, Storage

_AFTER_ALL = "\U0010ffff"
_GLOB_TOKEN = re.compile(r"\\.|\*\*/|\*\*|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")", "[": "["}


def list_page(storage: Storage, bucket: SandboxBucket, call: Call, origin: str) -> Json:
    """One page of a listing. With `versions`, it holds every version of each of its names."""
    size = min(call.number("maxResults") or 1000, storage.max_page_size)
    if call.flag("versions"):
        versions = {
            name: list(each)
            for name, each in itertools.groupby(storage.versions(bucket.name), lambda each: each.name)
        }
        bucket = SandboxBucket(bucket.name, sorted_names=list(versions))
    entries = list(itertools.islice(_entries(bucket, call), size + 1))
    size = min(size, len(entries))
    if storage.awkward_pages and size > 1 and random.Random(f"{entries[0]}{size}").random() < 0.25:
        size = (size + 1) // 2
    page = entries[:size]
    body = {
        "kind": "storage#objects",
        "items": [
            _as_listed(storage, stored.resource(origin))
            for name, is_prefix in page
            if not is_prefix
            for stored in (versions[name] if call.flag("versions") else [bucket.objects[name]])
        ],
        "prefixes": [name for name, is_prefix in page if is_prefix],
        "nextPageToken": base64.b64encode(entries[size][0].encode()).decode() if entries[size:] else None,
    }
    return {key: value for key, value in body.items() if value}


def _as_listed(storage: Storage, resource: Json) -> Json:
    """An object's JSON in a listing, which leaves out the checksums under a customer-managed key."""
    hidden = ("md5Hash", "crc32c") if storage.customer_managed_key else ()
    return {key: value for key, value in resource.items() if key not in hidden}


def _entries(bucket: SandboxBucket, call: Call) -> Iterator[tuple[str, bool]]:
    """Each name from the call's position on, and whether it is a prefix standing for many."""
    prefix, delimiter, end = (call.query.get(key, "") for key in ("prefix", "delimiter", "endOffset"))
    glob = _compile_glob(call.query.get("matchGlob") or "**")
    names = bucket.names_from(max(prefix, call.query.get("startOffset", ""), _position(call)))
    while (name := next(names, None)) and name.startswith(prefix) and not (end and name >= end):
        cut = name.find(delimiter, len(prefix)) if delimiter else -1
        if cut >= 0:
            name = name[: cut + len(delimiter)]
            names = bucket.names_from(name + _AFTER_ALL)
        if glob.fullmatch(name):
            yield name, cut >= 0


def _position(call: Call) -> str:
    try:
        return base64.b64decode(call.query.get("pageToken", ""), validate=True).decode()
    except ValueError:
        raise ApiError(400, "invalid", "Invalid page token.") from None


def _compile_glob(glob: str) -> re.Pattern[str]:
    invalid = ApiError(400, "invalid", "The matchGlob pattern is malformed, or longer than 1024 bytes.")
    if len(glob.encode()) > 1024:
        raise invalid
    parts, depth = [], 0
    for token in _GLOB_TOKEN.findall(glob):
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        parts.append("|" if token == "," and depth else _translate(token))
    try:
        return re.compile("".join(parts), re.DOTALL)
    except re.error:
        raise invalid from None


def _translate(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if not token.startswith("["):
        return re.escape(token[-1])
    negation = "^" if token[1] in "!^" else ""
    members = re.escape(token[1 + len(negation) : -1]).replace(r"\-", "-")
    return f"[{negation}{members}]"
