"""Commands and stages that have no peer: on the demo, and on inputs from tiny to large."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .harness import seconds_text
from .inputs import write_set

FOGLINE, DVC = ([sys.executable, "-P", "-m", name] for name in ("fogline.flows", "dvc"))
STAGE = [sys.executable, "-P", "-m", "fogline.components"]
# Images, width, height, and boxes in each.
SHAPES = ((10, 640, 360, 8), (2000, 96, 64, 1), (20_000, 96, 64, 1), (10, 3840, 2160, 8), (100, 640, 360, 500))
WIDTH_JOBS = ("`check`", "`init`", "prepare", "depth", "`haze`")
# A child's peak memory starts at its parent's, so a small process stands between.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def timed(folder: Path, *words: str) -> str:
    """Seconds, and the peak memory of the largest process."""
    done = subprocess.run([sys.executable, "-c", WATCHER, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return f"{seconds_text(seconds)}, {megabytes:,.0f} MB"


def demo(folder: Path) -> Iterator[list[str]]:
    yield ["`fogline --help`", timed(folder, *FOGLINE, "--help"), "0.5 s"]
    timed(folder, *FOGLINE, "init", "demo")
    yield ["the demo, whole", timed(folder, *FOGLINE, "run", "demo").split(",")[0], "300 s"]
    yield ["`fogline run` with nothing to do", timed(folder, *FOGLINE, "run", "demo"), "5 s"]
    yield ["`dvc repro` with nothing to do", timed(folder / "demo", *DVC, "repro"), "10 s"]


def width(folder: Path) -> Iterator[list[str]]:
    for number, (images, wide, tall, boxes) in enumerate(SHAPES):
        here = folder / str(number)
        write_set(here, images, wide, tall, boxes)
        (here / "set/data.yaml").write_text("train: images\nnames: [car, person]\n")
        size = f"data.size={{short_side: {min(512, tall)}, long_side: 896}}"
        yield [
            f"{images:,} x {wide}x{tall}, boxes: {boxes}",
            timed(here, *FOGLINE, "check", "set"),
            timed(here, *FOGLINE, "init", "ws", "--profile", "cpu", "--source", "set", "--set", size),
            timed(here / "ws", *STAGE, "prepare", "source"),
            timed(here / "ws", *STAGE, "depth"),
            timed(here, *FOGLINE, "haze", "set", "hazy"),
        ]
