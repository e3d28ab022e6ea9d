"""One training step on part of a fixed batch. Under torchrun, each process takes a half."""

import sys
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import save_file

from fogline import processes
from fogline.components.spreading import joined
from fogline.detection.build import build_detector
from fogline.detection.protocol import Architecture
from fogline.hardware import Hardware
from fogline.pipeline.settings import Compute
from fogline.training.alignment import DomainDiscriminator
from fogline.training.batches import Batch
from fogline.training.loop import Alignment, Recipe, Trainer


def one_step(part):
    """The gradients, and batch norm's running statistics."""
    rng = np.random.default_rng(0)
    images, unlabelled = rng.integers(0, 256, (2, 4, 64, 96, 3), np.uint8)
    boxes = np.array([[[5 + 20 * n, 9, 30 + 20 * n, 50, n, 0, 1] for n in range(3)]] * 4, np.float32)
    boxes[2:, 1:, 5] = -1  # the halves differ in how many objects they hold
    torch.manual_seed(0)
    detector = build_detector(Architecture("yolov4", "test_resnet.r160_in1k", 3, "slim", assignment="neighbours"))
    alignment = Alignment([], DomainDiscriminator(detector.aligned_channels))
    trainer = Trainer(detector, [], Recipe(1), Hardware.choose("cpu", "float32"), alignment)
    batch = Batch(images[part], boxes[part], np.ones((4, 8, 12), np.float32)[part])
    trainer.step(0, batch, replace(batch, images=unlabelled[part]))
    gradients = {str(number): each.grad for number, each in enumerate(trainer.parameters)}
    statistics = {name: value for name, value in detector.state_dict().items() if "running" in name}
    return {name: value.contiguous() for name, value in (gradients | statistics).items()}


if __name__ == "__main__":
    with joined(Compute(device="cpu")):
        rank = processes.rank()
        save_file(one_step(slice(2 * rank, 2 * rank + 2)), f"{sys.argv[1]}/{rank}.safetensors")
