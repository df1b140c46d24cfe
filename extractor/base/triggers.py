"""One decoder for every way in: curl, Cloud Scheduler, a Pub/Sub push and a Pub/Sub CloudEvent."""

import base64
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from extractor.base.errors import BadRequestError

if TYPE_CHECKING:
    from flask import Request

MAX_BODY_BYTES = 16 * 2**20
CLOCK_SKEW = timedelta(seconds=5)


class Parameters(BaseModel):
    """A function's parameters. Others are refused: a misspelt `dry_run` must not start a real run."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


P = TypeVar("P", bound=Parameters)


class BucketEvent(NamedTuple):
    bucket: str
    name: str
    is_new_object: bool


@dataclass(frozen=True)
class Trigger:
    """A request to a function, in one form however it was sent."""

    content: bytes
    """The request's body, or its Pub/Sub message's data."""
    time: datetime
    """When it was first sent; the same on each retry."""
    query: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    from_pubsub: bool = False

    def bucket_event(self) -> BucketEvent | None:
        """The object that a storage notification or CloudEvent is about. None for any other request."""
        if name := self.attributes.get("objectId"):
            is_new = self.attributes.get("eventType") == "OBJECT_FINALIZE"
            return BucketEvent(self.attributes.get("bucketId", ""), name, is_new)
        body = _json_object(self.content)
        resource = _unwrapped(body)
        if not {"bucket", "name"} <= resource.keys():
            return None
        is_new = str(body.get("type", ".finalized")).endswith(".finalized")
        return BucketEvent(str(resource["bucket"]), str(resource["name"]), is_new)

    def parameters(self, kind: type[P]) -> P:
        """The checked parameters. The body wins over a message's attributes, and those over the query."""
        # Other attributes are the publisher's own business.
        attributes = {key: value for key, value in self.attributes.items() if key in kind.model_fields}
        return checked_parameters(kind, self.query | attributes | _json_object(self.content))


def checked_parameters(kind: type[P], values: dict[str, Any]) -> P:
    """Validate parameters, or raise a `BadRequestError` that names the first wrong one."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))[:100]
        if problem["type"] == "extra_forbidden":
            message = f"There is no parameter {name}. Use: {', '.join(kind.model_fields) or 'none'}."
        else:
            message = f"Correct the parameter {name}: {problem['msg']}."
        raise BadRequestError("bad_request", message) from None


def decode(request: "Request") -> Trigger:
    """Read a request, taking a Pub/Sub message out of its envelope."""
    content = request.get_data()
    if len(content) > MAX_BODY_BYTES:
        raise BadRequestError("bad_request", "The request is over 16 MiB. Send only its parameters.")
    body, query = _json_object(content), request.args.to_dict()
    message = _unwrapped(body).get("message")
    try:
        if not isinstance(message, dict):
            return Trigger(content, _time(request.headers.get("X-CloudScheduler-ScheduleTime")), query)
        sent = message.get("publishTime") or body.get("time") or request.headers.get("ce-time")
        data = base64.b64decode(message.get("data") or "", altchars="-_")
        return Trigger(data, _time(sent), query, dict(message.get("attributes") or {}), from_pubsub=True)
    except (ValueError, TypeError):
        raise BadRequestError(
            "bad_request", "The trigger is malformed: give times in RFC 3339 and message data in base64."
        ) from None


def _unwrapped(body: dict[str, Any]) -> dict[str, Any]:
    """A structured CloudEvent's data; any other body as it is."""
    data = body.get("data") if "specversion" in body else body
    return data if isinstance(data, dict) else {}


def _time(text: str | None) -> datetime:
    """The time that a trigger gives, but none after the present.

    Google does not say what time a forced run of a Cloud Scheduler job carries, and the next scheduled one
    would name tomorrow's folder. A few seconds are allowed for clocks that differ, or a job that is due at
    midnight could name yesterday's.
    """
    now = datetime.now(UTC)
    moment = datetime.fromisoformat(text) if text else now
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return moment if moment <= now + CLOCK_SKEW else now


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content) if content.strip() else {}
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise BadRequestError(
            "bad_request", 'Send a JSON object, like {"target_child_folder": "2026-01-31"}.'
        )
    return value
