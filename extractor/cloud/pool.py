"""A connection pool that grows no faster than it gains by.

A TLS handshake costs as much CPU as a dozen requests. urllib3 opens a connection for every thread that finds
none idle, so a burst of threads spends its time on connections that are used once or twice. Here only a few
handshakes run at a time, and a waiting thread takes whichever comes first: its turn, or an idle connection.
"""

import threading
import time
from contextlib import suppress
from typing import Any

import urllib3

from extractor.base.deadline import Deadline

HANDSHAKES_AT_ONCE = 3
LONGEST_WAIT_SECONDS = 2
FRESH_SECONDS = 10


class TlsPool(urllib3.HTTPSConnectionPool):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._changed = threading.Condition()
        self._idle: list[Any] = []
        self._unused: list[tuple[float, Any]] = []
        self._opening = 0

    def warm(self, count: int, until: Deadline) -> None:
        """Bring a new pool up to `count` connections, one by one, in time that would be spent waiting."""
        with suppress(OSError, urllib3.exceptions.HTTPError):  # The first real call will say what is wrong.
            while until.is_running and self.num_connections < count:
                connection = self._open()
                with self._changed:
                    self._unused.append((time.monotonic(), connection))
                    self._changed.notify()

    def _get_conn(self, timeout: float | None = None) -> Any:
        with self._changed:
            self._changed.wait_for(self._has_room, LONGEST_WAIT_SECONDS)
            if connection := self._take():
                return connection
            self._opening += 1
        try:
            return self._open()
        finally:
            with self._changed:
                self._opening -= 1
                self._changed.notify()

    def _put_conn(self, conn: Any) -> None:
        if conn and not conn.is_closed:
            with self._changed:
                self._idle.append(conn)
                self._changed.notify()

    def _has_room(self) -> bool:
        return bool(self._idle or self._unused) or self._opening < HANDSHAKES_AT_ONCE

    def _take(self) -> Any:
        while self._idle:
            if (connection := self._idle.pop()).is_connected:
                return connection
            connection.close()
        # An unused one has session tickets waiting to be read, so it cannot be probed; only its age tells.
        while self._unused:
            opened_at, connection = self._unused.pop()
            if time.monotonic() - opened_at < FRESH_SECONDS:
                return connection
            connection.close()
        return None

    def _open(self) -> Any:
        connection = self._new_conn()
        try:
            if self.proxy:
                self._prepare_proxy(connection)  # type: ignore[arg-type]
            else:
                connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection
