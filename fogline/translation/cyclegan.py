"""CycleGAN between the source and the target domain: its settings, its four networks, their losses and their file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import FoglineError
from ..files import FORMAT_VERSION, atomic, check_version
from .networks import Generator, PatchDiscriminator, VeilGenerator


@dataclass(frozen=True)
class CycleGanConfig:
    """The defaults are the published ones, but for `steps`, which was 200 epochs."""

    width: int = 64  # channels of each network's first layer
    blocks: int = 9  # residual blocks in a generator
    crop: int = 256  # side of a training crop, in pixels of the images as given
    batch: int = 1  # crops of each domain in a step
    steps: int = 200_000
    learning_rate: float = 2e-4  # for the first half of the steps; then it falls linearly to 0
    cycle_weight: float = 10.0
    identity_weight: float = 5.0  # 0 saves a third of the generators' work
    pool: int = 50
    generator: Literal["published", "veil"] = "published"
    reduction: int = 1  # `veil` only: the networks see images this many times smaller

    def __post_init__(self) -> None:
        least = {"width": 1, "blocks": 0, "batch": 1, "steps": 1, "pool": 0, "reduction": 1}
        least |= {"learning_rate": 0, "cycle_weight": 0, "identity_weight": 0}
        least["crop"] = PatchDiscriminator.LEAST_SIDE * self.reduction
        for name, limit in least.items():
            if not getattr(self, name) >= limit:
                raise FoglineError(f"CycleGAN's {name} is {getattr(self, name)}. Set it to at least {limit}.")
        if self.generator not in ("published", "veil"):
            raise FoglineError(f"CycleGAN's generator is {self.generator!r}. Set it to published or veil.")
        if self.generator == "published" and self.reduction != 1:
            raise FoglineError(
                f"CycleGAN's reduction is {self.reduction}, but the published generator works at full size only. "
                "Set reduction to 1, or generator to veil."
            )


class CycleGan(nn.Module):
    """`target_discriminator` is D_cycle of Hsu et al."""

    def __init__(self, config: CycleGanConfig) -> None:
        super().__init__()
        self.config = config
        published = config.generator == "published"
        generator = Generator if published else VeilGenerator
        self.to_target = generator(config.width, config.blocks)
        self.to_source = generator(config.width, config.blocks)
        self.target_discriminator = PatchDiscriminator(config.width, normalised=published)
        self.source_discriminator = PatchDiscriminator(config.width, normalised=published)

    def generator_losses(self, source: Tensor, target: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The weighted terms, then the translations that should pass for source and for target images."""
        config, batch = self.config, len(source)
        # No layer mixes the images of a batch, so passes through one network can be joined: three in place of six.
        keeps = config.identity_weight > 0
        as_target, *same_target = self.to_target(torch.cat([source, target]) if keeps else source).split(batch)
        joined = torch.cat([target, as_target, source] if keeps else [target, as_target])
        as_source, cycled_source, *same_source = self.to_source(joined).split(batch)
        cycled_target = self.to_target(as_source)
        scores = torch.stack([self.target_discriminator(as_target), self.source_discriminator(as_source)])
        losses = {
            "adversarial": 2 * (scores - 1).square().mean(),
            "cycle": config.cycle_weight * (F.l1_loss(cycled_source, source) + F.l1_loss(cycled_target, target)),
        }
        if keeps:
            change = F.l1_loss(same_source[0], source) + F.l1_loss(same_target[0], target)
            losses["identity"] = config.identity_weight * change
        return losses, as_source, as_target


def discriminator_loss(discriminator: PatchDiscriminator, real: Tensor, translated: Tensor) -> Tensor:
    """Least squares for each patch, halved as published."""
    real_scores, translated_scores = discriminator(torch.cat([real, translated])).chunk(2)
    return ((real_scores - 1).square().mean() + translated_scores.square().mean()) / 2


def save(cyclegan: CycleGan, path: Path) -> None:
    """One safetensors file, with the config in its header."""
    from safetensors.torch import save as serialise

    weights = {name: tensor.cpu().contiguous() for name, tensor in cyclegan.state_dict().items()}
    # One entry, since safetensors orders several at random and equal networks should give equal files.
    record = json.dumps({"format_version": FORMAT_VERSION, "config": asdict(cyclegan.config)})
    with atomic(path) as partial:
        partial.write_bytes(serialise(weights, {"cyclegan": record}))


def load(path: Path) -> CycleGan:
    """What `save` wrote, on the CPU."""
    from safetensors import SafetensorError, safe_open
    from safetensors.torch import load_file

    try:
        with safe_open(path, "pt") as stored:
            record = json.loads((stored.metadata() or {})["cyclegan"])
    except (OSError, SafetensorError, KeyError) as error:
        raise FoglineError(f"{path} is not a stored CycleGAN ({error}). Run the cyclegan stage again.") from error
    check_version(record["format_version"], path)
    cyclegan = CycleGan(CycleGanConfig(**record["config"]))
    cyclegan.load_state_dict(load_file(path))
    return cyclegan.eval()
