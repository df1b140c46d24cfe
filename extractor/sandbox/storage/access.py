"""The checks between a call and the buckets: existence, permission, preconditions, write rate."""

from datetime import timedelta

from extractor.sandbox.calls import ApiError, Call, Json
from extractor.sandbox.content import Content
from extractor.sandbox.storage.buckets import SandboxBucket, Storage
from extractor.sandbox.storage.objects import SandboxObject, check_name, check_preconditions


def open_bucket(storage: Storage, name: str, permission: str = "") -> SandboxBucket:
    bucket = storage.buckets.get(name)
    if bucket is None:
        raise ApiError(404, "notFound", "The specified bucket does not exist.")
    bucket.require(permission)
    return bucket


def find_object(bucket: SandboxBucket, name: str, generation: int | None) -> SandboxObject:
    stored = bucket.version(name, generation)
    if stored is None:
        raise ApiError(404, "notFound", f"No such object: {bucket.name}/{name}")
    return stored


def open_object(storage: Storage, call: Call, permission: str) -> SandboxObject:
    """The object that a call names, once its permission and preconditions have been checked."""
    stored = find_object(open_bucket(storage, call.bucket, permission), call.name, call.number("generation"))
    check_preconditions(call, stored)
    return stored


def check_write(storage: Storage, call: Call) -> SandboxObject | None:
    """Check that the call may write its object, and return the one that it would replace."""
    bucket = open_bucket(storage, call.bucket, "storage.objects.create")
    check_name(call.name)
    live = bucket.objects.get(call.name)
    check_preconditions(call, live)
    if live:
        bucket.require("storage.objects.delete")
    return live


def check_rate(storage: Storage, live: SandboxObject | None) -> None:
    """Refuse a second write to an object within a second, if the sandbox is set to, as Cloud Storage may."""
    if storage.one_write_per_second and live and storage.now() - live.updated < timedelta(seconds=1):
        message = (
            f"The object {live.bucket}/{live.name} exceeded the rate limit for object mutation operations."
        )
        raise ApiError(429, "rateLimitExceeded", message)


def commit(storage: Storage, call: Call, content: Content, properties: Json) -> SandboxObject:
    with storage.lock:
        check_rate(storage, check_write(storage, call))
        return storage.write(call.bucket, call.name, content, properties)
