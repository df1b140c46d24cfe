"""A Cloud Storage object, its JSON form, and the rules for names, metadata and preconditions."""

import base64
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, json_reply, now, rfc3339
from extractor.sandbox.content import Content
from extractor.sandbox.fields import parse_mask, select

_WRITABLE = (
    "metadata", "contentType", "contentEncoding", "cacheControl", "contentDisposition", "contentLanguage",
    "customTime",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class SandboxObject:
    """One version of an object. `properties` holds its writable fields, under their names in the API."""

    bucket: str
    name: str
    generation: int
    content: Content = field(repr=False)
    properties: Json
    metageneration: int = 1
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)
    deleted: datetime | None = None
    """When it became noncurrent."""

    @property
    def size(self) -> int:
        return self.content.size

    @property
    def md5(self) -> str:
        return self.content.digest("md5")

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self.properties.get("metadata", {}))

    @property
    def content_type(self) -> str:
        return str(self.properties.get("contentType", "application/octet-stream"))

    @property
    def content_encoding(self) -> str | None:
        return self.properties.get("contentEncoding")

    def resource(self, origin: str) -> Json:
        path = f"storage/v1/b/{self.bucket}/o/{quote(self.name, safe='')}"
        return {
            "kind": "storage#object",
            "id": f"{self.bucket}/{self.name}/{self.generation}",
            "selfLink": f"{origin}/{path}",
            "mediaLink": f"{origin}/download/{path}?generation={self.generation}&alt=media",
            "bucket": self.bucket,
            "name": self.name,
            "generation": str(self.generation),
            "metageneration": str(self.metageneration),
            "size": str(self.size),
            "md5Hash": encoded_digest(self.content, "md5"),
            "crc32c": encoded_digest(self.content, "crc32c"),
            "etag": f"{self.generation:x}.{self.metageneration}",
            "storageClass": "STANDARD",
            "contentType": self.content_type,
            "timeCreated": rfc3339(self.created),
            "updated": rfc3339(self.updated),
            **({"timeDeleted": rfc3339(self.deleted)} if self.deleted else {}),
            **self.properties,
        }


def encoded_digest(content: Content, algorithm: str) -> str:
    return base64.b64encode(bytes.fromhex(content.digest(algorithm))).decode()


def masked_reply(call: Call, body: Json, resource: str = "Object") -> HttpReply:
    fields = call.query.get("fields")
    return json_reply(select(body, parse_mask("storage", resource, fields)) if fields else body)


def writable_properties(body: Json) -> Json:
    properties = {name: body[name] for name in _WRITABLE if body.get(name)}
    metadata = {key: value for key, value in properties.pop("metadata", {}).items() if value is not None}
    if not all(isinstance(value, str) for value in metadata.values()):
        raise ApiError(400, "invalid", "Metadata values must be strings.")
    if sum(len((key + value).encode()) for key, value in metadata.items()) > 8 * 1024:
        raise ApiError(400, "invalid", "The custom metadata is larger than 8 KiB.")
    return {**properties, "metadata": metadata} if metadata else properties


def check_name(name: str) -> None:
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        size = 0
    is_reserved = name in (".", "..") or name.startswith(".well-known/acme-challenge/")
    if not 1 <= size <= 1024 or is_reserved or "\r" in name or "\n" in name:
        raise ApiError(400, "invalid", "The specified object name is not valid.")


def check_preconditions(call: Call, live: SandboxObject | None, subject: str = "") -> None:
    """Raise unless the call's `if...Match` parameters hold. `subject` is "Source" for a copy's source."""
    generation, metageneration = (live.generation, live.metageneration) if live else (0, None)
    for counter, actual in (("Generation", generation), ("Metageneration", metageneration)):
        if call.number(f"if{subject}{counter}Match") not in (None, actual):
            raise ApiError(412, "conditionNotMet", "At least one of the pre-conditions did not hold.")
        if actual is not None and call.number(f"if{subject}{counter}NotMatch") == actual:
            raise ApiError(304 if call.method == "GET" else 412, "conditionNotMet", "Not modified.")
