"""Training on a GPU, against the same in eager float32. It needs only torch, torchvision, timm, NumPy and OpenCV."""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import torch

from fogline.detection.build import build_detector
from fogline.detection.protocol import Architecture
from fogline.hardware import Hardware
from fogline.parallel import MOST_THREADS
from fogline.training.batches import Augmentation
from fogline.training.colour import Colour
from fogline.training.loop import Recipe, Trainer
from fogline.training.views import Jitter
from fogline.translation.cyclegan import CycleGanConfig
from fogline.translation.training import CycleGanTrainer

from .harness import ratio_text, seconds_text, within
from .inputs import pool_of, write_set
from .steps import SLIM, YOLOV4, scenes

HEADINGS = ("Step", "fogline", "Eager float32", "Times faster", "GPU busy", "Checked")
TURNS, TURN_SECONDS, PHOTOS = 3, 1.0, 48
STRONG = Augmentation(0.5, Jitter((0.4, 2.2), (0.85, 1.6), 5), Colour(1.6, 1.8, 1.6, 0.1, 0.1, 0.3, 0.3))
GPU_PROFILE = Architecture("yolov4", "cspdarknet53.ra_in1k", 2, assignment="neighbours")

Step = Callable[[], dict[str, torch.Tensor]]


def yolo(_: Path, hardware: Hardware) -> Step:
    return partial(Trainer(build_detector(YOLOV4), [], Recipe(100), hardware).step, 0, scenes(16, 416, 416))


def loaded(shape: Architecture, batch: int, crop: tuple[int, int], folder: Path, hardware: Hardware) -> Step:
    """With the loading, fog and augmentation of `burn-in`."""
    pool = pool_of(folder, PHOTOS, 1280, 720, hazy=True, weather=True)
    trainer = Trainer(build_detector(shape), [pool], Recipe(10_000, batch, crop, augmentation=STRONG), hardware)
    feed = enumerate(trainer.feed(0, lambda *_: None))

    def step() -> dict[str, torch.Tensor]:
        number, batches = next(feed)
        return trainer.step(number, *batches)

    return step


def cyclegan(batch: int, folder: Path, hardware: Hardware) -> Step:
    paths = sorted((folder / "set/images").iterdir())[:4]
    return partial(CycleGanTrainer(paths, paths, CycleGanConfig(batch=batch), hardware, 0).step, 0)


JOBS: dict[str, Callable[[Path, Hardware], Step]] = {
    "YOLOv4, 16 x 416 px": yolo,
    "`gpu` profile with loading and fog, 16 x 640x512": partial(loaded, GPU_PROFILE, 16, (640, 512)),
    "`cpu` profile with loading and fog, 8 x 384x288": partial(loaded, SLIM, 8, (384, 288)),
    "CycleGAN, full size, batch 1": partial(cyclegan, 1),
    "CycleGAN, full size, batch 4": partial(cyclegan, 4),
}


def _turn(step: Step) -> tuple[float, int]:
    """Seconds a step, and the driver's percentage of time in which a kernel ran."""
    for _ in range(2 * MOST_THREADS + 4):  # a loader fills its queue while the other side has its turn
        step()
    gpu = f"GPU-{torch.cuda.get_device_properties().uuid}"
    query = ["nvidia-smi", "-i", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "-lms", "100"]
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as watcher:
        torch.cuda.synchronize()
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < TURN_SECONDS:
            step()
            steps += 1
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        watcher.terminate()
        return seconds / steps, int(watcher.communicate()[0].split()[-2])


def rows(folder: Path) -> Iterator[list[str]]:
    if not torch.cuda.is_available():
        yield ["not run: needs a CUDA GPU"]
        return
    write_set(folder := folder / "gpu", PHOTOS, 1280, 720, depth=True)
    for name, job in JOBS.items():
        sides, first = [], []
        for hardware in Hardware.choose("cuda"), Hardware(torch.device("cuda"), torch.float32):
            torch.manual_seed(0)
            sides.append(job(folder, hardware))
            first.append(sum(term.item() for term in sides[-1]().values()))
        turns = [_turn(side) for side in sides * TURNS]
        (ours, busy), (theirs, _) = (zip(*turns[side::2], strict=True) for side in (0, 1))
        ratios = [their_turn / our_turn for our_turn, their_turn in zip(ours, theirs, strict=True)]
        yield [
            name,
            *(seconds_text(median(side)) for side in (ours, theirs)),
            ratio_text(ratios),
            f"{median(busy)} %",
            within(abs(first[0] / first[1] - 1), 0.05, "relative first losses"),
        ]
