"""Photometric augmentation."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..images import Image
from .views import log_uniform

LUMA = np.array([0.299, 0.587, 0.114])
TO_YIQ = np.array([LUMA, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
FROM_YIQ = np.linalg.inv(TO_YIQ)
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


def recolour(image: Image, colour: Colour, rng: np.random.Generator) -> Image:
    exposure, saturation, contrast = (
        log_uniform(rng, (1 / factor, factor)) for factor in (colour.exposure, colour.saturation, colour.contrast)
    )
    if rng.random() < colour.grey:
        saturation = 0.0
    turn = rng.uniform(-colour.hue, colour.hue) * 2 * np.pi
    cos, sin = saturation * np.cos(turn), saturation * np.sin(turn)
    mean = float(LUMA @ cv2.mean(image)[:3])
    # Fog is bright and faint: a gain that pushed its mean to white would erase all that is in it.
    exposure = min(exposure, max(1.0, 215 / max(mean, 1)))
    mix = FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ TO_YIQ * exposure * contrast
    result = cv2.transform(image, np.column_stack([mix, np.full(3, mean * exposure * (1 - contrast))]))
    if rng.random() < colour.blur:
        result = cv2.GaussianBlur(result, (0, 0), rng.uniform(0.5, 2.0))
    if rng.random() < colour.noise:
        height, width = result.shape[:2]
        top, left = rng.integers(256, size=2)
        noise = cv2.copyMakeBorder(NOISE, 0, height, 0, width, cv2.BORDER_WRAP)[top : top + height, left : left + width]
        gain = rng.uniform(1, 7) / 24
        result = cv2.addWeighted(result, 1, noise, gain, -128 * gain)
    return np.asarray(result, np.uint8)
