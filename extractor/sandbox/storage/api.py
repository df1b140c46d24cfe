"""The Cloud Storage JSON API, but for uploads."""

import gzip
import re
from collections.abc import Callable
from email.utils import format_datetime

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, json_reply, media_reply, parse_json
from extractor.sandbox.content import Content
from extractor.sandbox.exchange import Exchange, Handler
from extractor.sandbox.storage import access
from extractor.sandbox.storage.buckets import Storage
from extractor.sandbox.storage.listing import list_page
from extractor.sandbox.storage.objects import (
    SandboxObject,
    check_preconditions,
    encoded_digest,
    masked_reply,
    writable_properties,
)
from extractor.sandbox.storage.uploads import Uploads


class StorageApi:
    """Answers Cloud Storage's requests. The operation `x` is served by the method `_x`."""

    def __init__(self, storage: Storage, uploads: Uploads) -> None:
        self._storage, self._uploads = storage, uploads

    def route(self, exchange: Exchange) -> Handler | None:
        call = exchange.call
        match exchange.segments:
            case ["upload", "storage", "v1", "b", call_bucket, "o"]:
                call.bucket = call_bucket
                return self._uploads.route(exchange)
            case ["storage", "v1", "b", bucket, *rest] | ["download", "storage", "v1", "b", bucket, *rest]:
                call.operation, call.bucket, call.name = _identify(call, bucket, rest)
        return None if call.operation == "unknown" else self._answer

    async def _answer(self, exchange: Exchange) -> HttpReply:
        operation: Callable[[Exchange], HttpReply] = getattr(self, f"_{exchange.call.operation}")
        with self._storage.lock:
            reply = operation(exchange)
        reply.headers["Date"] = format_datetime(self._storage.now(), usegmt=True)
        return reply

    def _bucket(self, exchange: Exchange) -> HttpReply:
        bucket = access.open_bucket(self._storage, exchange.call.bucket, "storage.buckets.get")
        name = bucket.name
        body: dict[str, object] = {
            "kind": "storage#bucket",
            "id": name,
            "name": name,
            "projectNumber": "1",
            "metageneration": "1",
        }
        body |= {"location": "US-CENTRAL1", "locationType": "region", "storageClass": "STANDARD"}
        body |= {"softDeletePolicy": {"retentionDurationSeconds": str(bucket.soft_delete_seconds)}}
        return masked_reply(exchange.call, body, "Bucket")

    def _permissions(self, exchange: Exchange) -> HttpReply:
        denied = access.open_bucket(self._storage, exchange.call.bucket).denied
        held = [each for each in exchange.parameters("permissions") if each not in denied]
        return json_reply(
            {"kind": "storage#testIamPermissionsResponse", **({"permissions": held} if held else {})}
        )

    def _list(self, exchange: Exchange) -> HttpReply:
        bucket = access.open_bucket(self._storage, exchange.call.bucket, "storage.objects.list")
        page = list_page(self._storage, bucket, exchange.call, exchange.origin)
        return masked_reply(exchange.call, page, "Objects")

    def _stat(self, exchange: Exchange) -> HttpReply:
        stored = access.open_object(self._storage, exchange.call, "storage.objects.get")
        return masked_reply(exchange.call, stored.resource(exchange.origin))

    def _read(self, exchange: Exchange) -> HttpReply:
        stored = access.open_object(self._storage, exchange.call, "storage.objects.get")
        headers = _media_headers(stored)
        if _is_transcoded(stored, exchange.call):
            return HttpReply(200, Content(gzip.decompress(stored.content.read())), headers, has_length=False)
        if stored.content_encoding:
            headers["Content-Encoding"] = stored.content_encoding
        return media_reply(exchange.call, stored.content, headers)

    def _delete(self, exchange: Exchange) -> HttpReply:
        stored = access.open_object(self._storage, exchange.call, "storage.objects.delete")
        self._storage.delete(stored.bucket, stored.name, exchange.call.number("generation"))
        return HttpReply(204)

    def _patch(self, exchange: Exchange) -> HttpReply:
        stored = access.open_object(self._storage, exchange.call, "storage.objects.update")
        access.check_rate(self._storage, stored)
        changes = parse_json(exchange.head)
        if changes.get("metadata") is not None:
            changes["metadata"] = stored.metadata | changes["metadata"]
        patched = self._storage.patch(stored, writable_properties(stored.properties | changes))
        return masked_reply(exchange.call, patched.resource(exchange.origin))

    def _rewrite(self, exchange: Exchange) -> HttpReply:
        call, source = exchange.call, self._source(exchange)
        access.check_write(self._storage, call)
        step = call.number("maxBytesRewrittenPerCall") or self._storage.rewrite_bytes_per_call or source.size
        done = min(source.size, _rewritten_so_far(call, source) + step)
        body: Json = {"kind": "storage#rewriteResponse", "done": done == source.size}
        body |= {"totalBytesRewritten": str(done), "objectSize": str(source.size)}
        if body["done"]:
            body["resource"] = self._store_copy(exchange, source)
        else:
            body["rewriteToken"] = f"{source.generation}-{done}"
        return masked_reply(call, body, "RewriteResponse")

    def _copy(self, exchange: Exchange) -> HttpReply:
        return masked_reply(exchange.call, self._store_copy(exchange, self._source(exchange)))

    def _source(self, exchange: Exchange) -> SandboxObject:
        bucket_name, _, name = exchange.segments[3:6]
        bucket = access.open_bucket(self._storage, bucket_name, "storage.objects.get")
        source = access.find_object(bucket, name, exchange.call.number("sourceGeneration"))
        check_preconditions(exchange.call, source, "Source")
        return source

    def _store_copy(self, exchange: Exchange, source: SandboxObject) -> Json:
        properties = writable_properties(parse_json(exchange.head)) or source.properties
        return access.commit(self._storage, exchange.call, source.content, properties).resource(
            exchange.origin
        )


def _identify(call: Call, bucket: str, rest: list[str]) -> tuple[str, str, str]:
    """The operation, and the bucket and object that it acts on."""
    match call.method, rest:
        case "GET", []:
            return "bucket", bucket, ""
        case "GET", ["iam", "testPermissions"]:
            return "permissions", bucket, ""
        case "GET", ["o"]:
            return "list", bucket, call.query.get("prefix", "")
        case "GET", ["o", name]:
            return "read" if call.query.get("alt") == "media" else "stat", bucket, name
        case "DELETE" | "PATCH", ["o", name]:
            return call.method.lower(), bucket, name
        case "POST", ["o", _, "rewriteTo" | "copyTo" as verb, "b", target_bucket, "o", name]:
            return verb.removesuffix("To"), target_bucket, name
    return "unknown", bucket, ""


def _rewritten_so_far(call: Call, source: SandboxObject) -> int:
    token = re.fullmatch(r"(\d+)-(\d+)", call.query.get("rewriteToken") or f"{source.generation}-0")
    if token is None:
        raise ApiError(400, "invalid", "Invalid rewrite token.")
    if int(token[1]) != source.generation:
        raise ApiError(410, "gone", "The source of the rewrite has changed.")
    return int(token[2])


def _is_transcoded(stored: SandboxObject, call: Call) -> bool:
    """Whether an object stored with `Content-Encoding: gzip` is to be sent unpacked."""
    may_transform = "no-transform" not in stored.properties.get("cacheControl", "")
    accepts_gzip = "gzip" in call.headers.get("Accept-Encoding", "")
    return stored.content_encoding == "gzip" and may_transform and not accepts_gzip


def _media_headers(stored: SandboxObject) -> dict[str, str]:
    hashes = (f"{algorithm}={encoded_digest(stored.content, algorithm)}" for algorithm in ("crc32c", "md5"))
    return {
        "Content-Type": stored.content_type,
        "Last-Modified": format_datetime(stored.created, usegmt=True),
        "X-Goog-Hash": ",".join(hashes),
        "X-Goog-Generation": str(stored.generation),
        "X-Goog-Metageneration": str(stored.metageneration),
        "X-Goog-Stored-Content-Length": str(stored.size),
        "X-Goog-Stored-Content-Encoding": stored.content_encoding or "identity",
    }
