"""Loopback listeners, all served by one event loop on a background thread."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import web

from extractor.sandbox.content import BLOCK_BYTES

HOST = "127.0.0.1"
RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Returned = TypeVar("Returned")

_BACKLOG = 4096
_TUNNELLED = (
    b"www.googleapis.com:443",
    b"storage.googleapis.com:443",
    b"oauth2.googleapis.com:443",
    b"drive.test:443",
    b"transfer.test:443",
)


class Listeners:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="sandbox", daemon=True)
        self._servers: list[web.Server] = []
        self._sockets: list[asyncio.Server] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread.start()

    def listen(self, handler: RequestHandler, tls: ssl.SSLContext | None, port: int = 0) -> str:
        """Start a listener, and return its origin."""
        port = self._run(self._listen(handler, tls, port))
        return f"{'https' if tls else 'http'}://{HOST}:{port}"

    def listen_with(self, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None = None) -> int:
        """Start a listener for another protocol than HTTP, and return its port."""
        listener = self._run(self.loop.create_server(protocol, HOST, 0, ssl=tls))
        self._sockets.append(listener)
        return int(listener.sockets[0].getsockname()[1])

    def listen_as_proxy(self, handler: RequestHandler, tls: ssl.SSLContext) -> str:
        """Start a proxy that answers for Google's host names itself and never connects onward."""
        listener = socket.create_server((HOST, 0), backlog=_BACKLOG)
        listener.setblocking(False)
        self.loop.call_soon_threadsafe(self._spawn, self._accept_tunnels(listener, handler, tls))
        return f"http://{HOST}:{listener.getsockname()[1]}"

    def cpu_seconds(self) -> float:
        async def read() -> float:
            return time.thread_time()

        return self._run(read())

    def close(self) -> None:
        self._run(self._shut_down())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def _run(self, work: Coroutine[Any, Any, Returned]) -> Returned:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := self.loop.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _server(self, handler: RequestHandler) -> web.Server:
        server = web.Server(
            handler, access_log=None, auto_decompress=False, read_bufsize=BLOCK_BYTES, max_line_size=32 * 1024
        )
        self._servers.append(server)
        return server

    async def _listen(self, handler: RequestHandler, tls: ssl.SSLContext | None, port: int) -> int:
        listener = await self.loop.create_server(self._server(handler), HOST, port, ssl=tls, backlog=_BACKLOG)
        self._sockets.append(listener)
        return int(listener.sockets[0].getsockname()[1])

    async def _accept_tunnels(
        self, listener: socket.socket, handler: RequestHandler, tls: ssl.SSLContext
    ) -> None:
        server = self._server(handler)
        with listener:
            while True:
                connection, _ = await self.loop.sock_accept(listener)
                self._spawn(self._open_tunnel(connection, server, tls))

    async def _open_tunnel(self, connection: socket.socket, server: web.Server, tls: ssl.SSLContext) -> None:
        request = b""
        with suppress(OSError):
            while b"\r\n\r\n" not in request and (data := await self.loop.sock_recv(connection, 4096)):
                request += data
            if any(request.startswith(b"CONNECT %s " % host) for host in _TUNNELLED):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await self.loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\n\r\n")
                await self.loop.connect_accepted_socket(server, connection, ssl=tls)
                return
            await self.loop.sock_sendall(connection, b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        connection.close()

    async def _shut_down(self) -> None:
        for listener in self._sockets:
            listener.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for connection in [each for server in self._servers for each in server.connections]:
                if connection.transport:
                    connection.transport.abort()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.05)
        await asyncio.sleep(0)  # Aborted connections close on the loop's next turn.
