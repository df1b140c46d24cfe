"""Shares the network link among downloads, so that they end one after another and not all at once.

Twenty files that are fetched together all arrive late, and no core has work until then. Taken in turn, the
first is being parsed while the others come.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

BYTES_UNDER_WAY = 12 * 2**20
"""Several times what a link carries while a request waits for its answer, so the link stays busy."""
DOWNLOADS_AT_ONCE = 32
"""So many bring small files faster than they are parsed. Each further one would cost a TLS handshake."""


class Link:
    """Limits the bytes that are being downloaded at once."""

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._changed = threading.Condition()
        self._under_way = 0

    @contextmanager
    def carrying(self, size: int) -> Iterator[None]:
        """Wait until the link has room, and take a download's share of it meanwhile."""
        size = max(size, BYTES_UNDER_WAY // DOWNLOADS_AT_ONCE)
        with self._queue, self._changed:
            self._changed.wait_for(lambda: self._under_way < BYTES_UNDER_WAY)
            self._under_way += size
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= size
                self._changed.notify()
