"""Uploads: in one request, or through a resumable session."""

import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, parse_json
from extractor.sandbox.content import Content, UploadBuffer
from extractor.sandbox.exchange import Exchange, Handler
from extractor.sandbox.storage.access import check_write, commit
from extractor.sandbox.storage.buckets import Storage
from extractor.sandbox.storage.objects import SandboxObject, encoded_digest, masked_reply, writable_properties

QUANTUM = 256 * 1024
_CONTENT_RANGE = re.compile(r"bytes (?:\*|(\d+)-(\d+|\*))/(\d+|\*)")
_PART_HEADERS = rb"((?:[^\r\n]+\r\n)*)\r\n"


@dataclass
class _ResumableUpload:
    """A resumable upload. `start` is the call that opened it, and `writer` the one now sending bytes."""

    start: Call
    body: Json
    spool: UploadBuffer
    total: int | None
    writer: Call | None = None
    content: Content | None = None
    outcome: SandboxObject | ApiError | None = None


class Uploads:
    def __init__(self, storage: Storage, spool_directory: Path) -> None:
        self._storage, self._spool_directory = storage, spool_directory
        self._sessions: dict[str, _ResumableUpload] = {}

    def route(self, exchange: Exchange) -> Handler | None:
        call = exchange.call
        if "upload_id" in call.query:
            return self._route_session(call)
        if call.method != "POST":
            return None
        is_resumable = call.query.get("uploadType") == "resumable"
        call.operation = "start_upload" if is_resumable else "upload"
        try:
            call.name = _parse_head(exchange)[0].get("name") or call.query.get("name", "")
        except ApiError:
            call.name = call.query.get("name", "")
        return self._start if is_resumable else self._upload

    def forget_sessions(self) -> None:
        self._sessions.clear()

    def _route_session(self, call: Call) -> Handler:
        session = self._sessions.get(call.query["upload_id"])
        call.name = session.start.name if session else call.query.get("name", "")
        is_query = call.headers.get("Content-Range", "").startswith("bytes */")
        if call.method == "DELETE":
            call.operation = "cancel_upload"
        else:
            call.operation = "query_upload" if is_query else "upload_chunk"
        return self._continue

    async def _upload(self, exchange: Exchange) -> HttpReply:
        body, skip, closing = _parse_head(exchange)
        properties, spool = writable_properties(body), UploadBuffer(self._spool_directory)
        pieces = _media_part(exchange.body(), skip, closing) if closing else exchange.body()
        async for data in exchange.payload(pieces):
            spool.write(data)
        content = spool.finish()
        _check_hashes(content, body, exchange.call)
        stored = commit(self._storage, exchange.call, content, properties)
        return masked_reply(exchange.call, stored.resource(exchange.origin))

    async def _start(self, exchange: Exchange) -> HttpReply:
        call, body = exchange.call, _parse_head(exchange)[0]
        writable_properties(body)
        check_write(self._storage, call)
        upload_id, length = (
            f"sandbox-upload-{secrets.token_hex(16)}",
            call.headers.get("X-Upload-Content-Length"),
        )
        self._sessions[upload_id] = _ResumableUpload(
            call, body, UploadBuffer(self._spool_directory), _size(length)
        )
        query = urlencode({**call.query, "name": call.name, "upload_id": upload_id})
        return HttpReply(headers={"Location": f"{exchange.origin}{call.path}?{query}"})

    async def _continue(self, exchange: Exchange) -> HttpReply:
        call = exchange.call
        session = self._sessions.get(call.query["upload_id"])
        if session is None:
            raise ApiError(404, "notFound", "No such upload session.")
        if call.operation == "cancel_upload" and session.outcome is None:
            del self._sessions[call.query["upload_id"]]
            session.writer = None
            return HttpReply(499)
        if session.outcome is None and session.content is None:
            await _receive(session, exchange)
        if session.outcome is None and session.spool.size == session.total:
            self._finish(session, call)
        if isinstance(session.outcome, ApiError):
            raise session.outcome
        if session.outcome:
            return masked_reply(session.start, session.outcome.resource(exchange.origin))
        return _progress(session, call)

    def _finish(self, session: _ResumableUpload, call: Call) -> None:
        session.content = session.content or session.spool.finish()
        try:
            _check_hashes(session.content, session.body, call)
            properties = writable_properties(session.body)
            session.outcome = commit(self._storage, session.start, session.content, properties)
        except ApiError as error:
            if error.status == 429:
                raise
            session.outcome = error


async def _receive(session: _ResumableUpload, exchange: Exchange) -> None:
    """Store a request's bytes in whole multiples of 256 KiB, and the rest only if it ends the object."""
    first, stop = _read_range(session, exchange)
    if first is None:
        return
    session.writer, pending, position = exchange.call, bytearray(), first
    async for data in exchange.payload(exchange.body()):
        if session.writer is not exchange.call:
            raise ApiError(503, "backendError", "Another request has taken over this upload.")
        pending += data[max(0, session.spool.size - position) :]  # Bytes already stored are ignored.
        position += len(data)
        if stop is not None and position > stop:
            raise ApiError(400, "invalid", "The body is longer than its Content-Range.")
        if whole := len(pending) - len(pending) % QUANTUM:
            session.spool.write(bytes(memoryview(pending)[:whole]))
            del pending[:whole]
    if stop not in (None, position):
        raise ApiError(400, "invalid", "The body is shorter than its Content-Range.")
    if session.writer is exchange.call and (stop is None or stop == session.total):
        session.spool.write(bytes(pending))
        session.total = position


def _read_range(session: _ResumableUpload, exchange: Exchange) -> tuple[int | None, int | None]:
    """Where the body starts (None for a status query) and stops (None for the object's end)."""
    match = _CONTENT_RANGE.fullmatch(exchange.call.headers.get("Content-Range", "bytes 0-*/*"))
    if match is None:
        raise ApiError(400, "invalid", "Failed to parse the Content-Range header.")
    first, last, total = map(_size, match.groups())
    if total is not None and (session.total not in (None, total) or total < session.spool.size):
        raise ApiError(400, "invalid", "The total size differs from what was given or sent before.")
    session.total = session.total if total is None else total
    stop = session.total if last is None else last + 1
    if first is not None and first > session.spool.size:
        raise ApiError(
            400, "invalid", f"The upload offset {first} is past the {session.spool.size} bytes stored."
        )
    if first is not None and stop is not None and exchange.content_length not in (None, stop - first):
        raise ApiError(400, "invalid", "Content-Length and Content-Range disagree.")
    if stop is not None and stop != session.total and (stop % QUANTUM or stop > (session.total or stop)):
        raise ApiError(400, "invalid", "A chunk must end the object, or be a multiple of 262144 bytes.")
    return first, stop


def _progress(session: _ResumableUpload, call: Call) -> HttpReply:
    headers = {"Range": f"bytes=0-{session.spool.size - 1}"} if session.spool.size else {}
    if call.headers.get("X-GUploader-No-308") == "yes":
        return HttpReply(200, headers={**headers, "X-Http-Status-Code-Override": "308"})
    return HttpReply(308, headers=headers)


def _size(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


def _parse_head(exchange: Exchange) -> tuple[Json, int, bytes]:
    """An upload's metadata, the offset at which its bytes start, and the delimiter that follows them."""
    call = exchange.call
    content_type, kind = call.headers.get("Content-Type", ""), call.query.get("uploadType", "media")
    if kind == "resumable":
        return {"contentType": call.headers.get("X-Upload-Content-Type"), **parse_json(exchange.head)}, 0, b""
    if kind == "media":
        return {"contentType": content_type, "contentEncoding": call.query.get("contentEncoding")}, 0, b""
    boundary = re.match(r'multipart/related;.*boundary="?([^";]+)', content_type)
    delimiter = b"\r\n--" + (boundary[1].encode() if boundary else b"")
    parts = re.match(
        rb"\s*(--[^\r\n]+)\r\n" + _PART_HEADERS + rb"(.*?)\r\n\1\r\n" + _PART_HEADERS,
        exchange.head,
        re.DOTALL,
    )
    if parts is None or parts[1] != delimiter[2:]:
        raise ApiError(400, "invalid", "A multipart upload needs a metadata part, then a media part.")
    media_type = re.search(rb"(?i)content-type: *([^\r]*)", parts[4])
    defaults = {"contentType": media_type[1].decode()} if media_type else {}
    return {**defaults, **parse_json(parts[3])}, parts.end(), delimiter


async def _media_part(pieces: AsyncIterator[bytes], skip: int, delimiter: bytes) -> AsyncIterator[bytes]:
    """The media part of a multipart body, whose first piece holds the `skip` bytes before it."""
    held, reserve = b"", len(delimiter) + len(b"--\r\n")
    async for data in pieces:
        held, skip = held + data[skip:], 0
        yield held[:-reserve]
        held = held[-reserve:]
    last, found, ending = held.rpartition(delimiter)
    if not found or ending.strip() != b"--":
        raise ApiError(400, "invalid", "The multipart body has no closing boundary.")
    yield last


def _check_hashes(content: Content, body: Json, call: Call) -> None:
    claims = [("md5", body.get("md5Hash")), ("crc32c", body.get("crc32c"))]
    claims += re.findall(r"(md5|crc32c)=([^,\s]+)", call.headers.get("X-Goog-Hash", ""))
    for algorithm, claimed in claims:
        actual, label = encoded_digest(content, algorithm), "MD5 hash" if algorithm == "md5" else "CRC32C"
        if claimed not in (None, actual):
            message = f'Provided {label} "{claimed}" doesn\'t match calculated {label} "{actual}".'
            raise ApiError(400, "invalid", message)
