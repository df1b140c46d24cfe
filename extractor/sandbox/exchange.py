"""Reads one request and sends its reply, over the modelled link and with any fault that the call has."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, parse_json
from extractor.sandbox.content import BLOCK_BYTES
from extractor.sandbox.network import Network

_HEAD_BYTES = 1024 * 1024

Handler = Callable[["Exchange"], Awaitable[HttpReply]]


class Exchange:
    """One request. `head` holds the start of its body, and `segments` the parts of its path."""

    def __init__(self, request: web.BaseRequest, instance: str, network: Network) -> None:
        path, _, query = request.raw_path.partition("?")
        parameters = dict(parse_qsl(query, keep_blank_values=True))
        self.call = Call(request.method, path, parameters, request.headers, instance, time.monotonic())
        self.segments = [unquote(segment) for segment in path.split("/")[1:]]
        self.head = b""
        self._request = request
        self._network = network

    @property
    def origin(self) -> str:
        return f"{self._request.scheme}://{self._request.host}"

    @property
    def content_length(self) -> int | None:
        return self._request.content_length

    def parameters(self, name: str) -> list[str]:
        """Every value of a query parameter that may repeat."""
        return self._request.query.getall(name, [])

    async def read_head(self) -> None:
        """Take in a short body whole, so that the call can take effect even if its sender then dies."""
        if self.call.headers.get("Expect") == "100-continue":
            await self._request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while len(self.head) < _HEAD_BYTES and (data := await self._receive()):
            self.head += data

    async def json(self) -> Json:
        return parse_json(b"".join([data async for data in self.body()]))

    async def body(self) -> AsyncIterator[bytes]:
        data = self.head
        while data:
            yield data
            data = await self._receive()

    async def payload(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Pass an upload's bytes on, cut short or with a bit flipped if that is the call's fault."""
        remaining = (self.content_length or len(self.head)) // 2
        must_flip = self.call.fault == "flip_byte"
        async for data in pieces:
            if self.call.fault == "cut_body" and len(data) >= remaining:
                yield data[:remaining]
                break
            remaining -= len(data)
            yield _flipped(data) if must_flip else data
            must_flip = must_flip and not data
        if self.call.fault == "cut_body":
            raise ConnectionResetError

    async def discard_body(self) -> None:
        while await self._receive():
            pass

    async def send(self, reply: HttpReply) -> web.StreamResponse:
        span = range(reply.content.size) if reply.span is None else reply.span
        self.call.status = reply.status
        if len(span) > BLOCK_BYTES or self.call.fault or not reply.has_length:
            return await self._stream(reply, span)
        body = b"".join(reply.content.blocks(span))
        await self._cross_link(body)
        return web.Response(status=reply.status, body=body, headers=reply.headers)

    def drop(self) -> web.StreamResponse:
        """Close the connection; the response returned is never sent."""
        if transport := self._request.transport:
            transport.abort()
        return web.Response()

    async def _stream(self, reply: HttpReply, span: range) -> web.StreamResponse:
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        response.content_length = len(span) if reply.has_length else None
        is_cut = self.call.fault == "cut_body"
        must_flip = self.call.fault == "flip_byte" and self.call.method == "GET" and reply.status < 300
        if is_cut and not span:
            raise ConnectionResetError
        await response.prepare(self._request)
        for block in reply.content.blocks(span[: len(span) // 2] if is_cut else span):
            await self._cross_link(block)
            await response.write(_flipped(block) if must_flip else block)
            must_flip = False
        # A file in a followed directory may also have shrunk meanwhile.
        if self.call.bytes_sent < len(span) and (transport := self._request.transport):
            transport.close()
        return response

    async def _cross_link(self, data: bytes) -> None:
        await self._network.carry(self.call.instance, len(data))
        self.call.bytes_sent += len(data)

    async def _receive(self) -> bytes:
        if self._request.content.at_eof():
            return b""
        try:
            data = await self._request.content.readany()
        except (OSError, web.RequestPayloadError) as error:
            raise ConnectionResetError from error
        self.call.bytes_received += len(data)
        await self._network.carry(self.call.instance, len(data))
        return data


async def no_such_route(exchange: Exchange) -> HttpReply:
    raise ApiError(404, "notFound", f"The sandbox has no {exchange.call.method} {exchange.call.path}.")


def _flipped(data: bytes) -> bytes:
    changed = bytearray(data)
    if changed:
        changed[len(changed) // 2] ^= 0x01
    return bytes(changed)
