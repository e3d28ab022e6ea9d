"""Koschmieder's law, Eqs. 1 and 2 of Tran et al.: I = J t + A (1 - t), with transmission t = exp(-beta d)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import cv2
import numpy as np

from ..depth.maps import Values
from ..images import Image

if TYPE_CHECKING:
    from torch import Tensor

STRIP_PIXELS = 1 << 16  # a strip's temporaries stay in the cache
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
    rows = max(1, STRIP_PIXELS // width)
    colour = np.array(atmosphere.airlight, np.float32)
    # OpenCV adds a grey level while it converts. A tint is laid out as a row, as NumPy is slow along an axis of 3.
    grey, tint = (float(colour[0]), None) if np.ptp(colour) == 0 else (0.0, np.tile(colour, (width, 1)))
    hazy = np.empty(image.shape, np.uint8)
    for top in range(0, height, rows):
        strip = slice(top, top + rows)
        exponent = np.multiply(distance[strip], -atmosphere.beta, dtype=np.float32, order="C")
        if exponent.min() < -OPAQUE:
            exponent.clip(-OPAQUE, 0, out=exponent)
        light: Any = cv2.addWeighted(image[strip], 1, image[strip], 0, -grey, dtype=cv2.CV_32F)
        if tint is not None:
            light -= tint
        light *= cv2.cvtColor(cv2.exp(exponent, exponent), cv2.COLOR_GRAY2RGB)
        if tint is not None:
            light += tint
        cv2.convertScaleAbs(light, hazy[strip], 1, grey)
    return hazy


def _on_tensors(image: "Tensor", distance: "Tensor", atmosphere: Atmosphere) -> "Tensor":
    if atmosphere.beta == 0:
        return image.clone()
    transmission = (distance.float() * -atmosphere.beta).exp_().unsqueeze(-1)
    airlight = transmission.new_tensor(atmosphere.airlight, device="cpu").to(image.device, non_blocking=True)
    return airlight.lerp(image.float(), transmission).round_().byte()
