"""Source images as the synthetic domain, each with its importance weight (Eq. 5 of Hsu et al.)."""

import numpy as np
import torch
from torch import Tensor

from ..hardware import Hardware
from ..images import Image
from .crops import reduce
from .cyclegan import CycleGan


class Translator:
    def __init__(self, cyclegan: CycleGan, hardware: Hardware) -> None:
        self.config = cyclegan.config
        self.generator = hardware.place(cyclegan.to_target).eval()
        self.discriminator = hardware.place(cyclegan.target_discriminator).eval()
        self.hardware = hardware

    @torch.inference_mode()
    def __call__(self, image: Image) -> tuple[Image, float]:
        """The translation, at exactly the image's size, and its weight: finite, at least 0, high if it looks real."""
        with self.hardware.autocast():
            if self.config.generator == "veil":
                output = self.generator(self._send(image), self._send(reduce(image, self.config.reduction)))
            else:
                output = self.generator(self._send(image))
            levels = output[0].permute(1, 2, 0).add(1).mul_(127.5).round_().to(torch.uint8)
            translated = np.ascontiguousarray(levels.cpu().numpy())
            score = self.discriminator(self._send(reduce(translated, self.config.reduction))).mean()
        # Least-squares scores are unbounded, and a negative weight would make the detector climb its loss.
        return translated, float(score.nan_to_num(0, 0, 0).clamp(min=0))

    def _send(self, image: Image) -> Tensor:
        return self.hardware.send_images(np.array(image[None], order="C")).mul_(2).sub_(1)
