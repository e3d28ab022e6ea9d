"""Koschmieder's law, Eqs. 1 and 2 of Tran et al.: I = J t + A (1 - t), with transmission t = exp(-beta d)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import cv2
import numpy as np

from ..depth.maps import Values
from ..images import Image

if TYPE_CHECKING:
    from torch import Tensor

STRIP_PIXELS = 1 << 16  # a strip's temporaries stay in the cache
WEIGHT = 1024.0  # OpenCV's blend adds 1e-5 to the sum of its weights, which is lost in a sum this large
OPAQUE = 30.0  # an optical depth beyond which nothing shows; deeper ones would give slow subnormal floats


@dataclass(frozen=True)
class Atmosphere:
    beta: float  # scattering coefficient, in one over the unit of distance
    airlight: tuple[float, float, float]  # RGB, 0 to 255


@overload
def koschmieder(image: Image, distance: Values, atmosphere: Atmosphere) -> Image: ...
@overload
def koschmieder(image: "Tensor", distance: "Tensor", atmosphere: Atmosphere) -> "Tensor": ...
def koschmieder(image: Any, distance: Any, atmosphere: Atmosphere) -> Any:
    """A hazy copy of uint8 RGB (H, W, 3), rounded to the nearest level. `distance` is (H, W), from 0 to infinity."""
    if not isinstance(image, np.ndarray):
        return _on_tensors(image, distance, atmosphere)
    if atmosphere.beta == 0:
        return image.copy()
    height, width = image.shape[:2]
    rows = min(height, max(1, STRIP_PIXELS // width))
    # Blending bytes is several times quicker, but needs an airlight of whole levels, as the samplers draw.
    whole = all(level == round(level) for level in atmosphere.airlight)
    airlight = np.tile(np.array(atmosphere.airlight, np.uint8 if whole else np.float32), (rows, width, 1))
    hazy = np.empty(image.shape, np.uint8)
    for top in range(0, height, rows):
        strip = slice(top, top + rows)
        through = np.multiply(distance[strip], atmosphere.beta, dtype=np.float32, order="C")
        cv2.threshold(through, OPAQUE, OPAQUE, cv2.THRESH_TRUNC, through)
        np.subtract(math.log(WEIGHT), through, out=through)
        cv2.exp(through, through)
        weights = through, WEIGHT - through
        if whole:
            cv2.blendLinear(image[strip], airlight[: len(through)], *weights, hazy[strip])
        else:
            blend = cv2.blendLinear(image[strip].astype(np.float32), airlight[: len(through)], *weights)
            cv2.convertScaleAbs(blend, hazy[strip])
    return hazy


def _on_tensors(image: "Tensor", distance: "Tensor", atmosphere: Atmosphere) -> "Tensor":
    if atmosphere.beta == 0:
        return image.clone()
    transmission = (distance.float() * -atmosphere.beta).exp_().unsqueeze(-1)
    airlight = transmission.new_tensor(atmosphere.airlight, device="cpu").to(image.device, non_blocking=True)
    return airlight.lerp(image.float(), transmission).round_().byte()
