"""Photometric augmentation."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..images import Image
from .views import log_uniform

LUMA = np.array([0.299, 0.587, 0.114])
TO_YIQ = np.array([LUMA, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
FROM_YIQ = np.linalg.inv(TO_YIQ)
# Fog is bright and faint: a gain that pushed its mean to white would erase all that is in it.
BRIGHTEST_MEAN = 215
# Drawing normal noise for each tile would cost more than all the rest of its augmentation.
NOISE = np.random.default_rng(0).normal(128, 24, (512, 512, 3)).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Colour:
    """Factors are drawn between their inverse and themselves; the last three are chances."""

    exposure: float = 1.5
    saturation: float = 1.5
    contrast: float = 1.0
    hue: float = 0.05  # of a full turn, either way
    grey: float = 0.0
    blur: float = 0.0
    noise: float = 0.0


@dataclass(frozen=True)
class Recolouring:
    """What is drawn for one tile."""

    mix: np.ndarray  # (3, 3): the change of saturation and hue
    exposure: float
    contrast: float
    blur: float  # sigma in pixels, or 0
    noise: float  # sigma in grey levels, or 0
    noise_at: tuple[int, int]

    @classmethod
    def draw(cls, colour: Colour, rng: np.random.Generator) -> "Recolouring":
        factors = (colour.exposure, colour.saturation, colour.contrast)
        exposure, saturation, contrast = (log_uniform(rng, (1 / factor, factor)) for factor in factors)
        if rng.random() < colour.grey:
            saturation = 0.0
        turn = rng.uniform(-colour.hue, colour.hue) * 2 * np.pi
        cos, sin = saturation * np.cos(turn), saturation * np.sin(turn)
        mix = FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ TO_YIQ
        blur = rng.uniform(0.5, 2.0) if rng.random() < colour.blur else 0.0
        (top, left), noise = (
            (rng.integers(256, size=2), rng.uniform(1, 7)) if rng.random() < colour.noise else ((0, 0), 0)
        )
        return cls(mix, exposure, contrast, blur, noise, (int(top), int(left)))

    def __call__(self, image: Image) -> Image:
        mean = float(LUMA @ cv2.mean(image)[:3])
        exposure = min(self.exposure, max(1.0, BRIGHTEST_MEAN / max(mean, 1)))
        offset = np.full(3, mean * exposure * (1 - self.contrast))
        result = cv2.transform(image, np.column_stack([self.mix * exposure * self.contrast, offset]))
        if self.blur:
            result = cv2.GaussianBlur(result, (0, 0), self.blur)
        if self.noise:
            (height, width), (top, left), gain = result.shape[:2], self.noise_at, self.noise / 24
            noise = cv2.copyMakeBorder(NOISE, 0, height, 0, width, cv2.BORDER_WRAP)
            result = cv2.addWeighted(result, 1, noise[top : top + height, left : left + width], gain, -128 * gain)
        return np.asarray(result, np.uint8)
