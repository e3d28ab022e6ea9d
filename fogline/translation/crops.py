"""Random crops of one domain's images, for CycleGAN's training."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ..images import Image, read_image, resize
from ..training.cache import BoundedCache

CACHE_BYTES = 1 << 30  # for each domain


def reduce(image: Image, reduction: int) -> Image:
    """The image at the scale that the networks work at."""
    height, width = image.shape[:2]
    return resize(image, max(1, round(width / reduction)), max(1, round(height / reduction)))


def crop_batches(
    paths: Sequence[Path], crop: int, reduction: int, batch: int, random: np.random.Generator
) -> Iterator[Image]:
    """Endless uint8 batches (batch, side, side, 3), side = crop // reduction; every image comes once an epoch."""
    side = crop // reduction

    def load(path: Path) -> Image:
        image = reduce(read_image(path), reduction)
        below, right = (max(0, side - length) for length in image.shape[:2])
        # A small image is mirrored, not enlarged, since it will be translated at its own scale.
        return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT), np.uint8)

    cache = BoundedCache(load, CACHE_BYTES)
    crops: list[Image] = []
    while True:
        for index in random.permutation(len(paths)):
            image = cache(paths[index])
            top, left = (random.integers(length - side + 1) for length in image.shape[:2])
            window = image[top : top + side, left : left + side]
            crops.append(window[:, ::-1] if random.random() < 0.5 else window)
            if len(crops) == batch:
                yield np.stack(crops)
                crops = []
