"""CycleGAN's training."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import FoglineError
from ..hardware import Hardware
from ..progress import track
from ..training.checkpoint import Checkpoint, Stateful
from .crops import Crops
from .cyclegan import CycleGan, CycleGanConfig, discriminator_loss
from .pool import ImagePool

STEPS_BETWEEN_LOGS = 50


class CycleGanTrainer:
    """Trains on images at working size."""

    def __init__(
        self, source: Sequence[Path], target: Sequence[Path], config: CycleGanConfig, hardware: Hardware, seed: int
    ):
        for name, paths in (("source", source), ("target", target)):
            if not paths:
                raise FoglineError(f"CycleGAN has no {name} image to learn from. Give a {name} that holds some.")
        self.config, self.hardware, self.scaler = config, hardware, hardware.scaler()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.cyclegan = cyclegan = hardware.place(CycleGan(config))
        random = np.random.default_rng(seed)
        self.crops = [Crops(paths, config.crop, config.reduction, config.batch, random) for paths in (source, target)]
        self.pools = [ImagePool(config.pool, random) for _ in self.crops]
        self.discriminators = nn.ModuleList([cyclegan.source_discriminator, cyclegan.target_discriminator])
        self.optimisers = [
            torch.optim.Adam(networks.parameters(), betas=(0.5, 0.999), fused=True)
            for networks in (nn.ModuleList([cyclegan.to_target, cyclegan.to_source]), self.discriminators)
        ]

    def train(self, log: Callable[[int, dict[str, float]], None], checkpoint: Checkpoint | None = None) -> CycleGan:
        """Now and then `log` gets the steps done and each loss's mean since the last."""
        parts: list[Stateful] = [self.cyclegan, self.scaler, *self.optimisers, *self.crops, *self.pools]
        state = {f"part{number}": part for number, part in enumerate(parts)}
        done, steps = checkpoint.restore(state) if checkpoint else 0, self.config.steps
        recent: list[Tensor] = []
        for step in track(range(done, steps), steps, "cyclegan", done):
            losses = self.step(step)
            recent.append(torch.stack(list(losses.values())).detach())
            if len(recent) == STEPS_BETWEEN_LOGS or step + 1 == steps:
                means = dict(zip(losses, torch.stack(recent).mean(0).tolist(), strict=True))
                recent.clear()
                if not all(map(math.isfinite, means.values())):
                    raise FoglineError(
                        f"CycleGAN's loss is not finite by step {step + 1}. "
                        f"Lower its learning_rate from {self.config.learning_rate}, or set precision to float32."
                    )
                log(step + 1, means)
                if checkpoint:
                    checkpoint.offer(step + 1, state)
        return self.cyclegan.eval()

    def step(self, step: int) -> dict[str, Tensor]:
        real = [self.hardware.send_images(next(crops)) * 2 - 1 for crops in self.crops]
        with self.hardware.autocast():
            self.discriminators.requires_grad_(False)
            losses, *translated = self.cyclegan.generator_losses(*real)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        # An autocast block of its own, so that no copy of the weights made without gradient is used again.
        with self.hardware.autocast():
            self.discriminators.requires_grad_(True)
            shown = [pool(images) for pool, images in zip(self.pools, translated, strict=True)]
            judged = discriminator_loss(self.cyclegan.source_discriminator, real[0], shown[0])
            judged = judged + discriminator_loss(self.cyclegan.target_discriminator, real[1], shown[1])
        self.scaler.scale(judged).backward()
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.config.learning_rate * min(1, 2 * (1 - step / self.config.steps))
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return losses | {"discriminator": judged}
