"""Prints the tables of `docs/speed.md`. Run nothing else on the machine meanwhile."""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from fogline.pipeline.environment import ALLOCATOR, configure_libraries

from .harness import measure, print_row

WITH_PEERS = ("haze", "steps", "detectors", "scoring")
GROUPS = (*WITH_PEERS, "rates", "gpu", "width", "demo")
HEADINGS = ("Job", "Peer", "fogline", "Peer's", "Times faster", "Target", "Peak MB", "Checked")


def beside_peers(groups: Sequence[str], folder: Path) -> Iterator[list[str]]:
    for group in groups:
        for row in import_module(f".{group}", __package__).ROWS:
            if lacking := [name for name in row.needs if name not in os.environ and not find_spec(name)]:
                yield [row.job, row.peer, f"not run: needs {', '.join(lacking)}"]
                continue
            with tempfile.TemporaryDirectory(dir=folder) as own:
                yield measure(row, Path(own))


def table(headings: Sequence[str], rows: Iterable[list[str]]) -> None:
    print()
    print_row(headings, heading=True)
    for cells in rows:
        print_row(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)}; by default all")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    configure_libraries()
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", NO_ALBUMENTATIONS_UPDATE="1")
    os.environ.update(ALLOCATOR)  # as in a stage, and for the peers too
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if chosen := [group for group in WITH_PEERS if group in groups]:
            table(HEADINGS, beside_peers(chosen, folder))
        if "rates" in groups:
            from .steps import rates

            table(("Job", "Time", "GFLOP/s", "Of the matrix product's"), rates(folder))
        if "gpu" in groups:
            from . import gpu

            table(gpu.HEADINGS, gpu.rows(folder))
        from . import commands

        if "width" in groups:
            table(("Input", *commands.WIDTH_JOBS), commands.width(folder))
        if "demo" in groups:
            table(("Command", "Time", "Target"), commands.demo(folder))


if __name__ == "__main__":
    main()
