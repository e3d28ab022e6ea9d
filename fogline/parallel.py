"""Ordered work on threads: OpenCV, Pillow and NumPy release the GIL where the time goes."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

MOST_THREADS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """Like `map`, a bounded number of items ahead. `Executor.map` would hold every item and result at once."""
    threads = threads or min(cores(), MOST_THREADS)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
