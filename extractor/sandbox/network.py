"""The modelled network: a delay per call, a link per instance, and Drive's quota."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Literal

# Timers fire late; this much idle time may be made up, so that the link still reaches its rate.
_CATCH_UP_SECONDS = 0.02
# TCP shares a link fairly, so a short message does not queue behind other connections' bulk data.
_SHORT_MESSAGE_BYTES = 8 * 1024


@dataclass(slots=True)
class Network:
    """Latencies are in seconds, and `drive_quota` in units for each `quota_window`. None is no limit.

    The quota comes back all at once with the model `window`, and steadily with `bucket`.
    """

    drive_latency: float = 0.0
    storage_latency: float = 0.0
    bytes_per_second: float | None = None
    drive_quota: int | None = None
    quota_window: float = 60.0
    quota_model: Literal["window", "bucket"] = "window"
    _link_free_at: dict[str, float] = field(default_factory=dict, init=False)
    _spent: float = field(default=0.0, init=False)
    _spent_since: float | None = field(default=None, init=False)

    def latency(self, service: str) -> float:
        return {"drive": self.drive_latency, "storage": self.storage_latency}.get(service, 0.0)

    async def carry(self, instance: str, size: int) -> None:
        """Wait until `size` bytes have crossed the instance's link, in either direction."""
        if not self.bytes_per_second:
            return
        now = time.monotonic()
        start = max(self._link_free_at.get(instance, 0.0), now - _CATCH_UP_SECONDS)
        self._link_free_at[instance] = done = start + size / self.bytes_per_second
        wait = done - now
        if size <= _SHORT_MESSAGE_BYTES:
            wait = min(wait, size / self.bytes_per_second)
        if wait > 0.001:
            await asyncio.sleep(wait)

    def spend(self, units: int) -> bool:
        """Take `units` from Drive's quota, if it has them."""
        if self.drive_quota is None:
            return True
        self._replenish(self.drive_quota)
        if self._spent + units > self.drive_quota:
            return False
        self._spent += units
        return True

    def reset_quota(self) -> None:
        """Make the quota whole; its window starts with the next call."""
        self._spent, self._spent_since = 0.0, None

    def _replenish(self, quota: int) -> None:
        now = time.monotonic()
        elapsed = 0.0 if self._spent_since is None else now - self._spent_since
        if self.quota_model == "bucket":
            self._spent = max(0.0, self._spent - quota * elapsed / self.quota_window)
            self._spent_since = now
            return
        if elapsed >= self.quota_window:
            self._spent = 0.0
        self._spent_since = now - elapsed % self.quota_window
