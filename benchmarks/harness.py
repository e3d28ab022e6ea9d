"""Timing two contenders by turns, each in a process of its own so that its memory is its own."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

LEAST_TURN_SECONDS = 0.5

Job = Callable[[], Any]
Contender = Callable[[Path], Job]  # sets up, untimed, from the folder of inputs


@dataclass(frozen=True)
class Timed:
    """What a job gives if only part of it counts."""

    seconds: float
    result: Any


@dataclass(frozen=True)
class Row:
    job: str
    peer: str
    target: str
    ours: Contender
    theirs: Contender
    check: Callable[[Any, Any], str]  # of the two results; raises if they disagree
    inputs: Callable[[Path], None] = lambda _: None
    needs: Sequence[str] = ()  # modules, or variables that name a folder
    turns: int = 5


_job: Job


def _set_up(contender: Contender, folder: Path) -> Any:
    global _job
    os.chdir(folder)
    with (folder / "log.txt").open("a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    _job = contender(folder)
    first = _job()  # also fills caches and picks kernels
    return first.result if isinstance(first, Timed) else first


def _turn() -> float:
    seconds: list[float] = []
    while sum(seconds) < LEAST_TURN_SECONDS:
        start = time.perf_counter()
        result = _job()
        seconds.append(result.seconds if isinstance(result, Timed) else time.perf_counter() - start)
    return sum(seconds) / len(seconds)


def _peak_megabytes() -> float:
    # This process's own `ru_maxrss` starts at its parent's.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


def measure(row: Row, folder: Path) -> list[str]:
    """The cells of the row: medians over the turns, and the least and greatest ratio in one turn."""
    row.inputs(folder)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as ours, ProcessPoolExecutor(1, spawn) as theirs:
        pairs = ((ours, row.ours), (theirs, row.theirs))
        agreement = row.check(*(side.submit(_set_up, contender, folder).result() for side, contender in pairs))
        turns = [[side.submit(_turn).result() for side in (ours, theirs)] for _ in range(row.turns)]
        memory = [side.submit(_peak_megabytes).result() for side in (ours, theirs)]
    ratios = [their_turn / our_turn for our_turn, their_turn in turns]
    return [
        row.job,
        row.peer,
        *(seconds_text(median(side)) for side in zip(*turns, strict=True)),
        ratio_text(ratios),
        row.target,
        " / ".join(f"{each:,.0f}" for each in memory),
        agreement,
    ]


def ratio_text(ratios: Sequence[float]) -> str:
    return f"**{median(ratios):.2f}** ({min(ratios):.2f} to {max(ratios):.2f})"


def seconds_text(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def print_row(cells: Sequence[str], heading: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if heading:
        print("|---" * len(cells) + "|")


def within(difference: float, limit: float, what: str) -> str:
    if not difference <= limit:
        raise AssertionError(f"{what} differ by {difference:g}, over the limit of {limit:g}")
    return f"{what} within {difference:.2g}"
