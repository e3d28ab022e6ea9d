"""The sets of images that training draws from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data.model import LabelledSet, Labels, Photo
from ..haze.samplers import HazeSampler


@dataclass(frozen=True)
class OnlineHaze:
    """Haze for a share of a pool's images, drawn anew each time that one is used."""

    depth: Sequence[Path]  # a map for each photo, at working size
    sampler: HazeSampler
    share: float
    weather: bool = False  # tint, patches, dimming and lamps, on top of Koschmieder's law


@dataclass(frozen=True)
class Pool:
    """Labelled photos at working size. `share` is how often training draws from it, against the other pools."""

    data: LabelledSet
    share: float = 1.0
    weights: Sequence[float] | None = None  # importance weights, w(I) in Hsu et al.
    haze: OnlineHaze | None = None

    @classmethod
    def unlabelled(cls, photos: Sequence[Photo]) -> "Pool":
        return cls(LabelledSet(photos, [Labels.of()] * len(photos), ()))


def choose(pools: Sequence[Pool], rng: np.random.Generator) -> tuple[Pool, int]:
    shares = np.array([pool.share for pool in pools])
    pool = pools[rng.choice(len(pools), p=shares / shares.sum())]
    return pool, int(rng.integers(len(pool.data.photos)))
