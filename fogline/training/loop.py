"""The one loop that trains every method, for every detector."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ..data.model import LabelledSet, Labels, Photo
from ..detection.predictor import detect
from ..detection.protocol import Detector, Targets
from ..errors import FoglineError
from ..hardware import Hardware
from ..parallel import thread_map
from ..progress import track
from .alignment import DomainDiscriminator
from .batches import Augmentation, Batch, Batches
from .ema import Average
from .pools import Pool
from .teacher import Teaching, best_scores, overrule, pseudo_labels

Log = Callable[[int, dict[str, float]], None]
STEPS_BETWEEN_LOGS = 25
TEACHER_NMS_IOU = 0.45
GRADIENT_LIMIT = 10.0
TILES_PER_LABELLED_IMAGE = 8  # bounds the teacher's work by the student's, however large the target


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


@dataclass(frozen=True)
class Teacher:
    photos: Sequence[Photo]
    teaching: Teaching = field(default_factory=Teaching)
    given: Sequence[Labels] | None = None  # an outside labeller's boxes for each photo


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
        self.batches = Batches(recipe.crop, recipe.augmentation, recipe.cache_bytes)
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

    def train(self, log: Log, name: str = "training") -> Detector:
        """Run every step, and give the averaged detector."""
        torch.manual_seed(self.recipe.seed)
        recent: list[Tensor] = []
        for step, (batch, images) in enumerate(track(self._feed(log), self.recipe.steps, name)):
            terms = self.step(step, batch, images)
            recent.append(torch.stack(list(terms.values())).detach())
            # Reading a loss waits for the device, so it is done only now and then.
            if len(recent) == STEPS_BETWEEN_LOGS or step + 1 == self.recipe.steps:
                means = torch.stack(recent).mean(0).tolist()
                recent.clear()
                if not math.isfinite(sum(means)):
                    raise FoglineError(f"{name}: the loss is not finite by step {step + 1}. Lower train.learning_rate.")
                named = {f"loss/{term}": mean for term, mean in zip(terms, means, strict=True)}
                log(step + 1, {"loss": sum(means), **named, "learning_rate": self.optimiser.param_groups[0]["lr"]})
        return self.average.detector

    def step(self, step: int, batch: Batch, images: np.ndarray) -> dict[str, Tensor]:
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * self.recipe.rate(step)
        with self.hardware.autocast():
            terms = losses(
                self.detector, self.hardware.send_images(images), batch.targets(self.hardware), self.alignment
            )
        self.optimiser.zero_grad()
        self.scaler.scale(torch.stack(list(terms.values())).sum()).backward()
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, GRADIENT_LIMIT, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.average.update(step / 5 if self.recipe.fresh else math.inf)
        return terms

    def _feed(self, log: Log) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each step's batch, and its images followed by the unlabelled ones."""
        recipe, alignment, pools = self.recipe, self.alignment, self.pools
        unlabelled = [Pool.unlabelled(alignment.photos)] if alignment else []

        def make(step: int) -> tuple[Batch, np.ndarray]:
            rng = np.random.default_rng([recipe.seed, recipe.fresh, step])
            batch = self.batches.make(pools, recipe.batch, rng)
            if not alignment:
                return batch, batch.images
            return batch, np.concatenate([batch.images, self.batches.make(unlabelled, alignment.batch, rng).images])

        rounds = min(self.teacher.teaching.rounds, recipe.steps) if self.teacher else 1
        for steps in np.array_split(np.arange(recipe.steps), rounds):
            if self.teacher:
                pools = [*self.pools, self._taught(self.teacher, steps, log)]
            # On a CPU, a loading thread would only take its core from the convolutions.
            mapper = map if self.hardware.device.type == "cpu" else thread_map
            yield from mapper(make, steps.tolist())

    def _taught(self, teacher: Teacher, steps: np.ndarray, log: Log) -> Pool:
        """Target images with the teacher's labels, for one round."""
        teaching, classes = teacher.teaching, self.pools[0].data.classes
        enough = max(64, len(steps) * self.recipe.batch // TILES_PER_LABELLED_IMAGE)
        chosen = np.random.default_rng([self.recipe.seed, steps[0]]).permutation(len(teacher.photos))[:enough]
        photos = [teacher.photos[index] for index in chosen]
        found = []
        for photo in photos:
            image = self.batches.image(photo.path)
            seen = next(detect(self.average.detector, [image], self.hardware, TEACHER_NMS_IOU))
            found.append(seen.scaled(photo.width / image.shape[1], photo.height / image.shape[0]))
        best = best_scores(found, len(classes))
        labels = [pseudo_labels(each, teaching.confident * best, teaching.doubtful * best) for each in found]
        if teacher.given is not None:
            labels = [overrule(ours, teacher.given[index]) for ours, index in zip(labels, chosen, strict=True)]
        taught = float(np.mean([len(each.objects()) for each in labels]))
        log(int(steps[0]), {"teacher/boxes_per_image": taught, "teacher/best_score": float(best.max())})
        share = sum(pool.share for pool in self.pools) * teaching.share / (1 - teaching.share)
        return Pool(LabelledSet(photos, labels, classes), share)
