"""Runs one stage in the workspace that is the current folder: `python -m fogline.components train baseline`."""

import os
import sys
import time
from pathlib import Path

import psutil

from fogline.pipeline.environment import WARM_ADDRESS

from . import warm


def _starters() -> list[psutil.Process]:
    """The processes above this one, up to DVC; or just its parent."""
    above = psutil.Process().parents()
    for count, process in enumerate(above[:3], 1):
        if any(Path(word).name == "dvc" for word in process.cmdline()[:4]):
            return above[:count]
    return above[:1]


def main(arguments: list[str]) -> int:
    starters = _starters()

    def until_one_ends() -> None:
        while all(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in starters):
            time.sleep(0.2)

    # A stage that outlived a killed DVC would write its outputs beside the next run's.
    warm.stop_after(until_one_ends)
    try:
        if WARM_ADDRESS in os.environ and (status := warm.delegate(arguments)) is not None:
            return status
        from .stage import run_stage

        return run_stage(*arguments)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
