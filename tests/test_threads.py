import threading
import tracemalloc

import pytest

from extractor.base.threads import in_parallel


def test_results_come_in_order_and_an_item_costs_little_memory():
    tracemalloc.start()
    try:
        assert in_parallel(abs, range(0, -10_000, -1), 4) == [*range(10_000)]
        assert tracemalloc.get_traced_memory()[1] < 10_000 * 500
    finally:
        tracemalloc.stop()


def test_the_first_items_failure_is_raised_and_the_rest_are_dropped():
    both, started = threading.Barrier(2), []

    def fail(item):
        started.append(item)
        both.wait(30)
        raise IndexError(item)

    with pytest.raises(IndexError, match="0"):
        in_parallel(fail, range(100), 2)
    assert sorted(started) == [0, 1]
