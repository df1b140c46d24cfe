"""Thread pools whose tasks log with their caller's context."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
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
    """Results in order. After a failure, what has not started is dropped and the failure is raised."""
    items = list(items)
    if len(items) <= 1 or threads == 1:
        return [work(item) for item in items]
    with Pool(threads) as pool:
        return list(pool.map(work, items))


def in_background(work: Callable[[], R]) -> Future[R]:
    pool = Pool(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
