"""The one loop that trains every method, for every detector."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from .. import processes
from ..data.model import Detections, Photo
from ..detection.predictor import detect
from ..detection.protocol import Detector, Targets
from ..errors import FoglineError
from ..hardware import Hardware
from ..parallel import thread_map
from ..progress import track
from .alignment import DomainDiscriminator
from .batches import Augmentation, Batch, Batches
from .checkpoint import Checkpoint, Stateful
from .ema import Average
from .pools import Pool
from .teacher import Teacher

Log = Callable[[int, dict[str, float]], None]
STEPS_BETWEEN_LOGS = 25
TEACHER_NMS_IOU = 0.45
GRADIENT_LIMIT = 10.0


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int = 8
    crop: tuple[int, int] = (384, 288)  # width and height, multiples of 32
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    weight_decay: float = 0.05
    drops: tuple[float, ...] | None = None  # shares of the run at which the rate falls tenfold; None for a cosine
    freeze_stem: bool = False
    fresh: bool = True  # the heads start from random weights
    augmentation: Augmentation = field(default_factory=Augmentation)
    cache_bytes: int = 2 << 30
    seed: int = 0

    def rate(self, step: int) -> float:
        """The share of `learning_rate` that holds at a step."""
        warm = min(1.0, (step + 1) / min(1000, max(1, 0.05 * self.steps)))
        if self.drops is None:
            return warm * (0.51 + 0.49 * math.cos(math.pi * step / self.steps))
        return warm * 0.1 ** sum(step >= share * self.steps for share in self.drops)


@dataclass(frozen=True)
class Alignment:
    photos: Sequence[Photo]
    discriminator: DomainDiscriminator
    weight: float = 0.1  # lambda_disc
    batch: int = 1


def losses(detector: Detector, images: Tensor, targets: Targets, alignment: Alignment | None) -> dict[str, Tensor]:
    """The terms of Hsu et al.'s Eq. 6. `images` holds the labelled ones, and then any unlabelled ones."""
    labelled = len(targets.boxes)
    features = detector.features(images)
    own = [maps[:labelled] for maps in features] if alignment else features
    terms = {name: term.sum() for name, term in detector.loss(own, targets).items()}
    if alignment:
        terms["domain"] = alignment.weight * alignment.discriminator(detector.aligned(features), labelled)
    return terms


def _optimiser(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    groups = [
        {"params": [each for each in parameters if each.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, recipe.learning_rate, recipe.momentum, fused=True)
    return torch.optim.AdamW(groups, recipe.learning_rate, (recipe.momentum, 0.99), fused=True)


class Trainer:
    def __init__(
        self,
        detector: Detector,
        pools: Sequence[Pool],
        recipe: Recipe,
        hardware: Hardware,
        alignment: Alignment | None = None,
        teacher: Teacher | None = None,
    ):
        self.detector, self.pools, self.recipe, self.hardware = hardware.place(detector), pools, recipe, hardware
        self.alignment, self.teacher = alignment, teacher
        self.batches = Batches(recipe.crop, recipe.augmentation, recipe.cache_bytes, hardware.device.type != "cpu")
        self.average = Average(detector, horizon=min(0.1 * recipe.steps, 5000))
        if recipe.freeze_stem:
            detector.freeze_stem()
        networks = nn.ModuleList([detector, *([hardware.place(alignment.discriminator)] if alignment else [])]).train()
        for module in networks.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        self.parameters = [each for each in networks.parameters() if each.requires_grad]
        self.optimiser = _optimiser(self.parameters, recipe)
        self.scaler = hardware.scaler()
        self.state: dict[str, Stateful] = {"networks": networks, "average": self.average.detector}
        self.state |= {"optimiser": self.optimiser, "scaler": self.scaler, **({"teacher": teacher} if teacher else {})}

    def train(self, log: Log, name: str = "training", checkpoint: Checkpoint | None = None) -> Detector:
        """Run every step, and give the averaged detector."""
        done = checkpoint.restore(self.state) if checkpoint else 0
        recent: list[Tensor] = []
        feed = self.feed(done, log)
        shown = feed if processes.rank() else track(feed, self.recipe.steps, name, done)
        for step, batches in enumerate(shown, done):
            terms = self.step(step, *batches)
            recent.append(torch.stack(list(terms.values())).detach())
            # Reading a loss waits for the device, so it is done only now and then.
            if len(recent) == STEPS_BETWEEN_LOGS or step + 1 == self.recipe.steps:
                means = processes.mean(torch.stack(recent).mean(0)).tolist()
                recent.clear()
                if not math.isfinite(sum(means)):
                    raise FoglineError(f"{name}: the loss is not finite by step {step + 1}. Lower train.learning_rate.")
                named = {f"loss/{term}": mean for term, mean in zip(terms, means, strict=True)}
                log(step + 1, {"loss": sum(means), **named, "learning_rate": self.optimiser.param_groups[0]["lr"]})
                if checkpoint and not processes.rank():
                    checkpoint.offer(step + 1, self.state)
        return self.average.detector

    def step(self, step: int, batch: Batch, *unlabelled: Batch) -> dict[str, Tensor]:
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * self.recipe.rate(step)
        # Seeded by the step, so that a resumed training draws what an unbroken one would.
        torch.manual_seed(int(self._generator(step).integers(2**63)))
        images = torch.cat([each.pixels(self.hardware) for each in (batch, *unlabelled)])
        with self.hardware.autocast(), processes.shared_batch_norm():
            terms = losses(self.detector, images, batch.targets(self.hardware), self.alignment)
        self.optimiser.zero_grad()
        self.scaler.scale(torch.stack(list(terms.values())).sum()).backward()
        processes.average_gradients(self.parameters)
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, GRADIENT_LIMIT, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.average.update(step / 5 if self.recipe.fresh else math.inf)
        return terms

    def _generator(self, step: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, self.recipe.fresh, step, processes.rank()])

    def feed(self, done: int, log: Log) -> Iterator[list[Batch]]:
        """This process's part of each remaining step's batch, and then of the unlabelled one."""
        recipe, alignment, teacher, pools = self.recipe, self.alignment, self.teacher, self.pools
        unlabelled = [([Pool.unlabelled(alignment.photos)], alignment.batch)] if alignment else []

        def make(step: int) -> list[Batch]:
            rng, wanted = self._generator(step), [(pools, recipe.batch), *unlabelled]
            return [self.batches.make(each, size // processes.count(), rng) for each, size in wanted]

        rounds = min(teacher.teaching.rounds, recipe.steps) if teacher else 1
        for steps in np.array_split(np.arange(recipe.steps), rounds):
            if teacher:
                classes, first = self.pools[0].data.classes, int(steps[0])
                if first >= done:  # else the checkpoint holds this round's labels
                    rng, tiles = np.random.default_rng([recipe.seed, first]), len(steps) * recipe.batch
                    log(first, teacher.label(self._see, len(classes), tiles, rng))
                pools = [*self.pools, teacher.pool(classes, sum(pool.share for pool in self.pools))]
            # On a CPU, a loading thread would only take its core from the convolutions.
            mapper = map if self.hardware.device.type == "cpu" else thread_map
            yield from mapper(make, steps[steps >= done].tolist())

    def _see(self, photo: Photo) -> Detections:
        """What the averaged detector finds in a whole image, in the photo's pixels."""
        image = self.batches.image(photo.path)
        seen = next(detect(self.average.detector, [image], self.hardware, TEACHER_NMS_IOU))
        return seen.scaled(photo.width / image.shape[1], photo.height / image.shape[0])
