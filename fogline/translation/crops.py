"""Random crops of one domain's images, for CycleGAN's training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..images import Image, read_image, resize
from ..training.cache import BoundedCache

CACHE_BYTES = 1 << 30  # for each domain


def reduce(image: Image, reduction: int) -> Image:
    """The image at the scale that the networks work at."""
    height, width = image.shape[:2]
    return resize(image, max(1, round(width / reduction)), max(1, round(height / reduction)))


class Crops:
    """Endless uint8 batches (batch, side, side, 3), side = crop // reduction; every image comes once an epoch."""

    def __init__(self, paths: Sequence[Path], crop: int, reduction: int, batch: int, random: np.random.Generator):
        self.paths, self.side, self.reduction, self.batch = paths, crop // reduction, reduction, batch
        self.random = random
        self._cache = BoundedCache(self._load, CACHE_BYTES)
        self._waiting: list[int] = []  # the rest of this epoch, last first

    def __next__(self) -> Image:
        return np.stack([self._crop() for _ in range(self.batch)])

    def state_dict(self) -> dict[str, Any]:
        return {"waiting": self._waiting, "random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._waiting, self.random.bit_generator.state = state["waiting"], state["random"]

    def _crop(self) -> Image:
        self._waiting = self._waiting or self.random.permutation(len(self.paths))[::-1].tolist()
        image = self._cache(self.paths[self._waiting.pop()])
        top, left = (self.random.integers(length - self.side + 1) for length in image.shape[:2])
        window = image[top : top + self.side, left : left + self.side]
        return window[:, ::-1] if self.random.random() < 0.5 else window

    def _load(self, path: Path) -> Image:
        image = reduce(read_image(path), self.reduction)
        below, right = (max(0, self.side - length) for length in image.shape[:2])
        # A small image is mirrored, not enlarged, since it will be translated at its own scale.
        return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT), np.uint8)
