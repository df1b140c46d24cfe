"""What the sandbox's services are asked, and what they answer."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from extractor.sandbox.content import Content

Json = dict[str, Any]

_STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


@dataclass(eq=False, slots=True)
class Call:
    """One request, logged on arrival. `status` stays 0 until a reply starts, and for good if none does."""

    method: str
    path: str
    query: dict[str, str]
    headers: Mapping[str, str] = field(repr=False)
    instance: str
    time: float
    service: str = "unknown"
    operation: str = "unknown"
    name: str = ""
    bucket: str = ""
    status: int = 0
    units: int = 0
    bytes_received: int = 0
    bytes_sent: int = 0
    fault: str | None = None

    def flag(self, parameter: str) -> bool:
        """Whether a query parameter is `true`."""
        return self.query.get(parameter, "").lower() == "true"

    def number(self, parameter: str) -> int | None:
        text = self.query.get(parameter)
        if text is not None and not text.isdecimal():
            raise ApiError(400, "invalid", f"Invalid value for {parameter}: {text!r}")
        return None if text is None else int(text)


@dataclass(slots=True)
class HttpReply:
    """A response before it is sent. `span` picks a part of `content`; without `has_length` it is chunked."""

    status: int = 200
    content: Content = field(default_factory=lambda: Content(b""))
    headers: dict[str, str] = field(default_factory=dict)
    span: range | None = None
    has_length: bool = True


class ApiError(Exception):
    """A refusal, in the shape that Google's APIs share."""

    def __init__(self, status: int, reason: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.reason, self.message, self.headers = status, reason, message, headers or {}

    def reply(self) -> HttpReply:
        is_limit = self.reason.lower().endswith("ratelimitexceeded") or self.reason == "accessNotConfigured"
        domain = "usageLimits" if is_limit else "global"
        error = {
            "code": self.status,
            "message": self.message,
            "errors": [{"domain": domain, "reason": self.reason, "message": self.message}],
            "status": _STATUS_NAMES.get(self.status, "UNKNOWN"),
        }
        reply = json_reply({"error": error}, self.status)
        reply.headers.update(self.headers)
        return reply


def json_reply(body: object, status: int = 200) -> HttpReply:
    headers = {"Content-Type": "application/json; charset=UTF-8"}
    return HttpReply(status, Content(json.dumps(body).encode()), headers)


def media_reply(call: Call, content: Content, headers: dict[str, str]) -> HttpReply:
    """The whole content, or the part that the call's Range header asks for."""
    match = re.fullmatch(r"bytes=(?:(\d+)-(\d*)|-(\d+))", call.headers.get("Range", ""))
    if match is None:
        return HttpReply(200, content, headers)
    first, last, suffix = match.groups()
    whole = range(content.size)
    span = whole[-int(suffix) :] if suffix else whole[int(first) : int(last) + 1 if last else None]
    if not span:
        unsatisfied = {"Content-Range": f"bytes */{content.size}"}
        raise ApiError(416, "requestedRangeNotSatisfiable", "Request range not satisfiable", unsatisfied)
    headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{content.size}"
    return HttpReply(206, content, headers, span)


def parse_json(body: bytes) -> Json:
    if body.strip() in (b"", b"null"):  # Google's Go client sends null for no body.
        return {}
    try:
        value = json.loads(body)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ApiError(400, "parseError", "The body is not a JSON object.")
    return value


def now() -> datetime:
    return datetime.now(UTC)


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
