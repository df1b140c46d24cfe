"""Thread pools whose tasks log with their caller's context."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class Pool(ThreadPoolExecutor):
    def submit(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        context = copy_context()
        return super().submit(lambda: context.run(fn, *args, **kwargs))


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int = 64) -> list[R]:
    """Call `work` on each item, and return the results in order.

    After a failure, what has not started is dropped and the failure is raised. Each thread takes one item
    after another, because a future for each item would take 2 kB, and a folder can have 100,000 files.
    """
    items = list(items)
    if len(items) <= 1 or threads == 1:
        return [work(item) for item in items]
    waiting = deque(range(len(items)))
    results: dict[int, R] = {}
    failures: dict[int, BaseException] = {}

    def take_items() -> None:
        with suppress(IndexError):  # No item is waiting.
            while True:
                at = waiting.popleft()
                try:
                    results[at] = copy_context().run(work, items[at])
                except BaseException as failure:
                    failures[at] = failure
                    waiting.clear()

    with Pool(threads) as pool:
        try:
            wait([pool.submit(take_items) for _ in range(min(threads, len(items))) if waiting])
        finally:
            waiting.clear()  # After Ctrl-C, too.
    if failures:
        raise failures[min(failures)]
    return [results[at] for at in range(len(items))]


def in_background(work: Callable[[], R]) -> Future[R]:
    """Start `work` on a thread of its own."""
    pool = Pool(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
