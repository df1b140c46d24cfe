"""Does slow work beside the requests, so that a page can show its progress, and keeps the results."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

T = TypeVar("T")
ReportStep = Callable[[str], None]

_FAILURE_SECONDS = 5.0
"""How long a failure is kept: enough for its page to be shown. The work is then tried afresh."""


class BackgroundTask(Generic[T]):
    """One piece of work, on a thread that does not keep the process from ending."""

    def __init__(self, title: str, work: Callable[[ReportStep], T]) -> None:
        self.title, self.step = title, ""
        self._outcome: Future[T] = Future()
        self._ended_at: float | None = None
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Callable[[ReportStep], T]) -> None:
        try:
            self._outcome.set_result(work(self._report))
        except Exception as error:
            self._outcome.set_exception(error)
        self._ended_at = time.monotonic()

    def _report(self, step: str) -> None:
        self.step = step

    @property
    def has_ended(self) -> bool:
        return self._outcome.done()

    def result(self, seconds: float | None) -> T:
        """Return the work's result. Raises `StillWorkingError` if it does not end within these seconds."""
        if not wait([self._outcome], seconds).done:
            raise StillWorkingError(self)
        return self._outcome.result()

    def is_outdated(self, max_age: float) -> bool:
        if self._ended_at is None:
            return False
        kept_for = _FAILURE_SECONDS if self._outcome.exception() else max_age
        return time.monotonic() - self._ended_at > kept_for


class StillWorkingError(Exception):
    def __init__(self, task: BackgroundTask[Any]) -> None:
        self.task = task


class TaskCache:
    """A cache of the tasks that were last asked for. A key must hold all that its result depends on."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._lock = capacity, threading.Lock()
        self._tasks: OrderedDict[Hashable, BackgroundTask[Any]] = OrderedDict()

    def get(
        self, key: Hashable, title: str, work: Callable[[ReportStep], T], max_age: float = float("inf")
    ) -> BackgroundTask[T]:
        """Return the task of this key, and start it first if there is none or its result is too old."""
        with self._lock:
            if key not in self._tasks or self._tasks[key].is_outdated(max_age):
                self._tasks[key] = BackgroundTask(title, work)
            self._tasks.move_to_end(key)
            while len(self._tasks) > self._capacity:
                self._tasks.popitem(last=False)
            return self._tasks[key]

    def clear(self) -> None:
        with self._lock:
            self._tasks.clear()
