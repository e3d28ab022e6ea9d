"""The history of translated images that a discriminator is trained on (Shrivastava et al., 2017)."""

import numpy as np
import torch
from torch import Tensor


class ImagePool:
    """Once full, it swaps each new image for an old one with probability one half. Size 0 keeps none."""

    def __init__(self, size: int, random: np.random.Generator) -> None:
        self.size = size
        self.random = random
        self.images: list[Tensor] = []

    def __call__(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) to as many images, without gradient."""
        return torch.cat([self._swap(image) for image in images.detach().split(1)])

    def state_dict(self) -> list[Tensor]:
        return self.images

    def load_state_dict(self, images: list[Tensor]) -> None:
        self.images = images

    def _swap(self, image: Tensor) -> Tensor:
        # Stored as copies, since a view would keep its whole batch alive.
        if len(self.images) < self.size:
            self.images.append(image.clone())
        elif self.size and self.random.random() < 0.5:
            index = self.random.integers(self.size)
            image, self.images[index] = self.images[index].to(image.device), image.clone()
        return image
