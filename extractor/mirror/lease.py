"""One run at a time for each folder.

Cloud Storage allows an object one write a second (https://cloud.google.com/storage/quotas#objects). So a
lease is written when it is taken and then only by its heartbeat. In between, a run makes sure by reading.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, InProgressError, PreconditionError
from extractor.base.logs import log
from extractor.base.threads import in_background
from extractor.cloud.objects import StoredObject, generation_of
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.leases import is_live, lease_metadata


class Lease:
    """Held inside `with`, and renewed by a heartbeat. Losing it stops `deadline`, and with that the run."""

    def __init__(
        self,
        pipeline: Bucket,
        folder: str,
        holder: dict[str, str],
        seconds: float,
        deadline: Deadline,
        fence: Callable[[dict[str, str]], None],
    ) -> None:
        """`fence` is given an expired lease's holder before that lease is taken over."""
        self._pipeline, self._folder, self._holder = pipeline, folder, holder
        self._seconds, self._deadline, self._fence = seconds, deadline, fence
        self._name = layout.lease(folder)
        self._generation, self._expires = 0, 0.0
        self._lock = threading.RLock()
        self._released = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._write(0)
        except PreconditionError:
            self._take_over()
        in_background(self._renew_until_released)
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        with self._lock:
            try:
                with suppress(PreconditionError):  # It is a successor's by now.
                    self._pipeline.delete(self._name, if_generation=self._generation)
            except ExtractorError as error:
                log.warning("The lease was not released and will expire instead: %s", error)

    def check(self) -> None:
        """Renew the lease if it is overdue, so that a run that wakes from a stall learns of its successor."""
        if time.time() >= self._expires:
            with self._lock:
                self._deadline.check()
                if time.time() >= self._expires:
                    self._renew()

    def confirm(self) -> None:
        """Raise if another run has taken over. It reads the lease, and so depends on nobody's clock."""
        with self._lock:
            if generation_of(self._pipeline.stat(self._name)) != self._generation:
                raise self._lost()

    def _renew(self) -> None:
        with self._lock:
            try:
                if not self._released.is_set():
                    self._write(self._generation)
            except PreconditionError:
                raise self._lost() from None

    def _lost(self) -> InProgressError:
        self._deadline.stop(lost_lease())
        return lost_lease()

    def _take_over(self) -> None:
        """Take a lease that exists. A live one raises, and the holder of an expired one is fenced first."""
        current = self._pipeline.stat(self._name)
        if current and is_live(current):
            raise self._busy(current)
        if current:
            log.warning(
                "Taking over from run %s, whose lease has expired.", current.metadata.get("execution_id")
            )
            self._fence(current.metadata)
        try:
            self._write(current.generation if current else 0)
        except PreconditionError:
            raise self._busy(None) from None

    def _write(self, generation: int) -> None:
        expires = time.time() + self._seconds
        metadata = lease_metadata(self._holder, self._seconds)
        self._generation = self._pipeline.write(
            self._name, if_generation=generation, metadata=metadata
        ).generation
        self._expires = expires

    def _renew_until_released(self) -> None:
        while not self._released.wait(self._seconds / 3):
            try:
                self._renew()
            except ExtractorError as error:
                self._deadline.stop(error)
                return

    def _busy(self, current: StoredObject | None) -> InProgressError:
        holder = f"Run {current.metadata.get('execution_id')}" if current else "Another run"
        return InProgressError(
            "in_progress",
            f'{holder} is working on "{self._folder}". Wait for it; if it has died, '
            f"the folder is free again within {self._seconds:g} seconds.",
        )


def lost_lease() -> InProgressError:
    return InProgressError(
        "lease_lost", "This run stalled past LEASE_SECONDS and another took over. Wait for that one."
    )
