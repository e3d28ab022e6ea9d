"""One training step of each full-size network. It needs only torch, torchvision, timm, NumPy and OpenCV."""

import os
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import torch
from torch.nn.functional import l1_loss, mse_loss
from torch.utils.flop_counter import FlopCounterMode

from fogline.detection.build import build_detector
from fogline.detection.protocol import Architecture
from fogline.hardware import Hardware
from fogline.training.batches import Batch
from fogline.training.loop import Recipe, Trainer
from fogline.translation.cyclegan import CycleGanConfig
from fogline.translation.training import CycleGanTrainer

from .harness import Job, Row, seconds_text, within
from .inputs import scene, write_set

YOLO_FOLDER, CYCLEGAN_FOLDER = "PEER_YOLOV4", "PEER_CYCLEGAN"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 16 if DEVICE == "cuda" else 2
YOLOV4 = Architecture("yolov4", "cspdarknet53", 80)
SLIM = Architecture("yolov4", "resnet18.a1_in1k", 2, "slim", assignment="neighbours")


def scenes(size: int, width: int, height: int) -> Batch:
    images, _, rows = zip(*(scene(seed, width, height) for seed in range(size)), strict=True)
    boxes = np.pad(np.stack(rows), ((0, 0), (0, 0), (0, 2))).astype(np.float32)
    boxes[..., 6] = 1
    return Batch(np.stack(images), boxes, np.ones((size, height // 8, width // 8), np.float32))


def _weights(*networks: torch.nn.Module) -> int:
    return sum(each.numel() for network in networks for each in network.parameters())


def yolo(
    _: Path, precision: str = "auto", shape: Architecture = YOLOV4, size: tuple[int, int, int] = (BATCH, 416, 416)
) -> Job:
    torch.manual_seed(0)
    trainer, batch = Trainer(build_detector(shape), [], Recipe(100), Hardware.choose(DEVICE, precision)), scenes(*size)
    return lambda: (
        sum(term.item() for term in trainer.step(0, batch).values()),
        _weights(trainer.detector),
    )


def peer_yolo(_: Path) -> Job:
    """Its own network and loss, and the optimiser that its training sets up."""
    sys.path.insert(0, os.environ[YOLO_FOLDER])
    sys.modules["tool.tv_reference.coco_eval"] = Mock()  # its evaluator imports a module that torch has dropped
    from models import Yolov4
    from train import Yolo_loss

    network, batch = Yolov4(n_classes=80).to(DEVICE).train(), scenes(BATCH, 416, 416)
    criterion = Yolo_loss(n_classes=80, device=DEVICE, batch=BATCH)
    for level, stride in enumerate(criterion.strides):  # it lays out its grids for 608 pixels
        for grids in (criterion.grid_x, criterion.grid_y, criterion.anchor_w, criterion.anchor_h):
            grids[level] = grids[level][..., : 416 // stride, : 416 // stride]
    assign = criterion.build_target  # which takes a view that today's torch refuses
    criterion.build_target = lambda boxes, *rest: assign(boxes.contiguous(), *rest)
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)

    def job() -> tuple[float, int]:
        images = torch.from_numpy(batch.images).permute(0, 3, 1, 2).contiguous().to(DEVICE) / 255
        loss = criterion(network(images), torch.from_numpy(batch.boxes[..., :5]).to(DEVICE))[0]
        loss.backward()
        optimiser.step()
        network.zero_grad()
        return loss.item(), _weights(network)

    return job


def cyclegan(folder: Path, precision: str = "auto") -> Job:
    paths = sorted((folder / "set/images").iterdir())
    trainer = CycleGanTrainer(paths, paths, CycleGanConfig(), Hardware.choose(DEVICE, precision), 0)
    return lambda: (sum(term.item() for term in trainer.step(0).values()), _weights(trainer.cyclegan))


def peer_cyclegan(_: Path) -> Job:
    """Its own networks. Its step is a script, so this makes the same passes, less the pools and the plots."""
    sys.path.insert(0, os.environ[CYCLEGAN_FOLDER])
    from models import Discriminator, Generator

    makers, judges = (
        [kind(*shape).to(DEVICE) for _ in "AB"] for kind, shape in ((Generator, (3, 3)), (Discriminator, (3,)))
    )
    optimisers = [
        torch.optim.Adam(chain(*(each.parameters() for each in group)), 2e-4, (0.5, 0.999))
        for group in (makers, judges[:1], judges[1:])
    ]
    real = (
        torch.from_numpy(scenes(2, 256, 256).images)
        .permute(0, 3, 1, 2)
        .contiguous()
        .to(DEVICE)
        .div(127.5)
        .sub(1)
        .split(1)
    )

    def judged(side: int, image: torch.Tensor, aim: float) -> torch.Tensor:
        return mse_loss(score := judges[side](image), torch.full_like(score, aim))

    def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> float:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    def job() -> tuple[float, int]:
        made = [makers[side](real[1 - side]) for side in (0, 1)]
        terms = [judged(side, made[side], 1) for side in (0, 1)]
        terms += [5 * l1_loss(makers[side](real[side]), real[side]) for side in (0, 1)]
        terms += [10 * l1_loss(makers[side](made[1 - side]), real[side]) for side in (0, 1)]
        total = descend(optimisers[0], torch.stack(terms).sum())
        for side in (0, 1):
            total += descend(
                optimisers[1 + side], (judged(side, real[side], 1) + judged(side, made[side].detach(), 0)) / 2
            )
        return total, _weights(*makers, *judges)

    return job


def same_size(ours: tuple[float, int], theirs: tuple[float, int]) -> str:
    assert np.isfinite([ours[0], theirs[0]]).all()
    return within(abs(ours[1] - theirs[1]), 0, "parameter counts")


def same_loss(ours: tuple[float, int], theirs: tuple[float, int]) -> str:
    return within(abs(ours[0] / theirs[0] - 1), 0.05, "relative first losses")


def operations(job: Job) -> int:
    with FlopCounterMode(display=False) as counter:
        job()
    return counter.get_total_flops()


_photos = partial(write_set, images=2, width=320, height=288)
_yolo, _gan = f"YOLOv4 step, {BATCH} x 416 px", "CycleGAN step, full size"
_plain_yolo, _plain_gan = partial(yolo, precision="float32"), partial(cyclegan, precision="float32")
ROWS = [
    Row(_yolo, "Tianxiaomo/pytorch-YOLOv4", "4", yolo, peer_yolo, same_size, needs=[YOLO_FOLDER], turns=3),
    Row(f"{_yolo}, float32", "the same", "", _plain_yolo, peer_yolo, same_size, needs=[YOLO_FOLDER], turns=3),
    Row(_yolo, "fogline in float32", "", yolo, _plain_yolo, same_loss, turns=3),
    Row(_gan, "aitorzip/PyTorch-CycleGAN", "2.5", cyclegan, peer_cyclegan, same_size, _photos, [CYCLEGAN_FOLDER], 2),
    Row(f"{_gan}, float32", "the same", "", _plain_gan, peer_cyclegan, same_size, _photos, [CYCLEGAN_FOLDER], 2),
]


def rates(folder: Path) -> Iterator[list[str]]:
    """Each step's operations a second, against those of a large matrix product."""
    _photos(folder)
    hardware = Hardware.choose(DEVICE)
    side = 8192 if DEVICE == "cuda" else 2048
    matrix = torch.randn(side, side, device=DEVICE).to(hardware.dtype)
    jobs = {
        "matrix product": lambda: (matrix @ matrix)[0, 0].item(),
        "`cpu` profile's detector, 8 x 384x288": yolo(folder, shape=SLIM, size=(8, 384, 288)),
        _yolo: yolo(folder),
        _gan: cyclegan(folder),
    }
    peak = 0.0
    for name, job in jobs.items():
        count, seconds = operations(job), min(timeit.repeat(job, repeat=2 if peak else 20, number=1))
        peak = peak or count / seconds
        yield [name, seconds_text(seconds), f"{count / seconds / 1e9:,.0f}", f"{count / seconds / peak:.0%}"]
