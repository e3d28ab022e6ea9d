"""Reading, resizing and writing images. In memory they are always upright uint8 RGB."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]  # (height, width, 3), RGB


@dataclass(frozen=True)
class WorkingSize:
    """Images are scaled, keeping their shape, until one side meets its limit in pixels."""

    short_side: int
    long_side: int

    def of(self, width: int, height: int) -> tuple[int, int]:
        scale = min(self.short_side / min(width, height), self.long_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))


def read_image(path: Path) -> Image:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def resize(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    shrinks = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def write_image(path: Path, image: Image) -> None:
    """The suffix picks the format. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
