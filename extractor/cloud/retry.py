"""The one retry policy: what is tried again, how long for, and how all threads share Drive's quota."""

import json
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, TransientError
from extractor.base.logs import log

T = TypeVar("T")

FIRST_PAUSE = 0.2
LONGEST_PAUSE = 16.0


class RateLimitError(TransientError):
    """The quota is used up for now. The pacer, not the single call, does the waiting."""

    refused_for = 0.0
    """Seconds for which every thread's calls have been refused."""


@dataclass(frozen=True)
class Refusal:
    """An error reply from a Google API."""

    status: int
    reason: str
    message: str

    @classmethod
    def parse(cls, status: int, body: bytes) -> Self:
        try:
            error = json.loads(body)["error"]
            reason = (error.get("errors") or [{}])[0].get("reason") or error.get("status", "")
            return cls(status, str(reason), str(error.get("message", ""))[:500])
        except (ValueError, LookupError, TypeError, AttributeError):
            return cls(status, "automatedQueries" if b"automated queries" in body else "", "")

    @property
    def is_rate_limit(self) -> bool:
        # Drive's quota refusal is a 403, like a missing permission; only the reason tells them apart.
        if self.reason in ("userRateLimitExceeded", "rateLimitExceeded"):
            return True
        return self.status == 429 and self.reason != "automatedQueries"

    @property
    def is_transient(self) -> bool:
        # Cloud Storage answers 409 `conflict` when two callers edit an object's metadata at once.
        if (self.status, self.reason) == (409, "conflict"):
            return True
        return self.is_rate_limit or self.status in (408, 500, 502, 503, 504)

    def __str__(self) -> str:
        detail = f"({self.message})" if self.message else ""
        return " ".join(filter(None, [str(self.status), self.reason, detail]))


Explain = Callable[[Refusal], ExtractorError]
"""Makes the error for a refusal that is not worth retrying."""


class Pacer:
    """Spaces out all threads' calls after a rate limit, and closes the gaps again as calls succeed."""

    SHORTEST_GAP = 0.002
    LONGEST_GAP = 0.5

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        self._gap = 0.0
        self._last_call = self._slowed_at = 0.0
        self._refused_since: float | None = None

    def wait(self, deadline: Deadline) -> float:
        """Wait for a turn, and return the time that it came."""
        if not self._gap:
            return time.monotonic()
        with self._turnstile:
            deadline.sleep(self._last_call + self._gap * random.uniform(0.8, 1.2) - time.monotonic())
            self._last_call = time.monotonic()
            return self._last_call

    def refused(self, sent_at: float) -> float:
        """Slow down, and return for how long no call has succeeded."""
        # Calls that were already under way say nothing about the new pace.
        if sent_at > self._slowed_at:
            self._slowed_at = time.monotonic()
            self._gap = min(self.LONGEST_GAP, max(self._gap * 2, self.SHORTEST_GAP * 4))
        since = self._refused_since = self._refused_since or time.monotonic()
        return time.monotonic() - since

    def succeeded(self) -> None:
        self._refused_since = None
        # A wide gap closes fastest: the quota comes back all at once when its minute ends.
        gap = self._gap * max(0.5, 0.9 - 2 * self._gap)
        self._gap = gap if gap >= self.SHORTEST_GAP else 0.0


def retry(
    attempt: Callable[[], T], deadline: Deadline, seconds: float, progress: Callable[[], int] = int
) -> T:
    """Repeat `attempt` until it has failed for `seconds` during which `progress()` stood still."""
    give_up_at, pause, reached = None, FIRST_PAUSE, progress()
    while True:
        try:
            return attempt()
        except RateLimitError as error:
            if error.refused_for >= seconds:
                raise
        except TransientError as error:
            deadline.check()
            if give_up_at is None or progress() != reached:
                give_up_at, pause, reached = deadline.clock() + seconds, FIRST_PAUSE, progress()
            if deadline.clock() >= give_up_at:
                raise
            log.debug("Trying again: %s", error)
            deadline.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, LONGEST_PAUSE)
