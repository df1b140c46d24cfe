"""A connection pool that opens only as many connections as a burst of threads really needs.

A TLS handshake costs as much CPU as a dozen requests. urllib3's own pools open a connection for every thread
that finds none idle, so a burst of threads spends its time on connections that are used once or twice. Here
only a few handshakes run at a time, and a waiting thread takes whichever comes first: its turn, or an idle
connection.
"""

import threading
from collections.abc import Callable

from urllib3.connection import HTTPConnection

HANDSHAKES_AT_ONCE = 3
LONGEST_WAIT_SECONDS = 2


class ConnectionPool:
    """The connections to one origin."""

    def __init__(self, new_connection: Callable[[], HTTPConnection]) -> None:
        self._new_connection = new_connection
        self._changed = threading.Condition(threading.Lock())
        self._idle: list[HTTPConnection] = []
        self._opening = 0

    def take(self, connect_seconds: float) -> HTTPConnection:
        """An open connection, which is the caller's until it is given back or closed."""
        while connection := self._idle_or_turn():
            if connection.is_connected:
                return connection
            connection.close()
        try:
            return self._open(connect_seconds)
        finally:
            with self._changed:
                self._opening -= 1
                self._changed.notify()

    def give_back(self, connection: HTTPConnection) -> None:
        """Offer a connection to the other threads. Its reply must have been read to the end."""
        if not connection.is_closed:
            with self._changed:
                self._idle.append(connection)
                self._changed.notify()

    def _idle_or_turn(self) -> HTTPConnection | None:
        """Wait for an idle connection, or return None once it is the caller's turn to open one."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._idle or self._opening < HANDSHAKES_AT_ONCE, LONGEST_WAIT_SECONDS
            )
            if self._idle:
                return self._idle.pop()
            self._opening += 1
            return None

    def _open(self, seconds: float) -> HTTPConnection:
        connection = self._new_connection()
        connection.timeout = seconds
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection
