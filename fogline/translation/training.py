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
from ..training.replay import Pass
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
        generators = nn.ModuleList([cyclegan.to_target, cyclegan.to_source])
        self.optimisers = [
            torch.optim.Adam(networks.parameters(), betas=(0.5, 0.999), fused=True)
            for networks in (generators, self.discriminators)
        ]
        self._generators_pass = Pass(self._generate, generators.parameters(), hardware.replays)
        self._discriminators_pass = Pass(self._judge, self.discriminators.parameters(), hardware.replays)

    def train(self, log: Callable[[int, dict[str, float]], None], checkpoint: Checkpoint | None = None) -> CycleGan:
        """Now and then `log` gets the steps done and each loss's mean since the last."""
        parts: list[Stateful] = [self.cyclegan, self.scaler, *self.optimisers, *self.crops, *self.pools]
        state = {f"part{number}": part for number, part in enumerate(parts)}
        done, steps = checkpoint.restore(state) if checkpoint else 0, self.config.steps
        recent: list[Tensor] = []
        for step in track(range(done, steps), steps, "cyclegan", done):
            losses = self.step(step)
            recent.append(torch.stack(list(losses.values())))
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
        losses = self._generators_pass(*real)
        shown = [pool(losses.pop(name)) for pool, name in zip(self.pools, ("as_source", "as_target"), strict=True)]
        losses |= self._discriminators_pass(*real, *shown)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.config.learning_rate * min(1, 2 * (1 - step / self.config.steps))
            self.scaler.step(optimiser)
        self.scaler.update()
        return losses

    def _generate(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        self.discriminators.requires_grad_(False)
        with self.hardware.autocast():
            losses, as_source, as_target = self.cyclegan.generator_losses(source, target)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        self.discriminators.requires_grad_(True)
        return losses | {"as_source": as_source, "as_target": as_target}

    def _judge(self, source: Tensor, target: Tensor, as_source: Tensor, as_target: Tensor) -> dict[str, Tensor]:
        with self.hardware.autocast():
            loss = discriminator_loss(self.cyclegan.source_discriminator, source, as_source)
            loss = loss + discriminator_loss(self.cyclegan.target_discriminator, target, as_target)
        self.scaler.scale(loss).backward()
        return {"discriminator": loss}
