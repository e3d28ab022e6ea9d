"""Progress with time left, as plain lines that read the same in a terminal, a log file and a flow's log."""

import sys
import time
from collections.abc import Iterable, Iterator

SECONDS_BETWEEN_LINES = 15.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def track[T](items: Iterable[T], total: int, what: str, before: int = 0) -> Iterator[T]:
    """Yield `items`, telling standard error now and then how far the work is. Short jobs stay silent.

    `before` is how many of `total` an earlier run has done.
    """
    if before:
        print(f"{what}: resuming at {before}/{total}", file=sys.stderr, flush=True)
    start = told = time.monotonic()
    for done, item in enumerate(items, before + 1):
        yield item
        now = time.monotonic()
        if now - told >= SECONDS_BETWEEN_LINES and done < total:
            told = now
            left = (now - start) / (done - before) * (total - done)
            print(f"{what}: {done}/{total}, {duration(left)} left", file=sys.stderr, flush=True)
