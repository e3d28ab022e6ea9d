"""What real fog has beyond Koschmieder's law: patches, tint, dim light, and lamps that glow."""

import re
from collections.abc import Sequence

import cv2
import numpy as np

from ..data.model import Labels
from ..haze.law import Atmosphere, koschmieder
from ..images import Image

LAMP_SHARE = 0.5  # of vehicles
HEAD_LAMPS = np.array([[255, 225, 170], [255, 190, 120], [240, 245, 255]], np.float32)
TAIL_LAMP = np.array([255, 55, 45], np.float32)
VEHICLE_WORDS = re.compile(r"\b(vehicle|car|van|truck|lorry|bus|suv|pickup|taxi)s?\b", re.IGNORECASE)


def has_lamps(classes: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(classes) if VEHICLE_WORDS.search(name.replace("_", " "))]


def fog(
    image: Image, distance: np.ndarray, atmosphere: Atmosphere, vehicles: Labels, rng: np.random.Generator
) -> Image:
    """`distance` is the map that beta multiplies, and `vehicles` are in the pixels of `image`."""
    height, width = distance.shape
    patches = np.exp(rng.normal(0, rng.uniform(0, 0.35), (3, 4))).astype(np.float32)
    distance = distance * cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC).clip(0.2)
    red, green, blue = np.clip(atmosphere.airlight * np.exp(rng.normal(0, 0.04, 3)), 0, 255)
    # Under fog the scene is lit by the airlight, which is dimmer and flatter than the sun.
    light = np.mean(atmosphere.airlight) / 255 * rng.uniform(0.6, 1.1)
    lit = np.asarray(cv2.convertScaleAbs(image, alpha=light), np.uint8)
    foggy = koschmieder(lit, distance, Atmosphere(atmosphere.beta, (red, green, blue)))
    for box in vehicles.boxes[rng.random(len(vehicles)) < LAMP_SHARE]:
        _light_lamps(foggy, box, rng)
    return foggy


def _light_lamps(image: Image, box: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a pair of head or tail lamps, with their halos, in place."""
    width, height = box[2:] - box[:2]
    face = min(width, 1.3 * height)  # the front or the back; the rest of a wide box is the vehicle's side
    middle = rng.choice([box[0] + face / 2, box[2] - face / 2])
    row = box[3] - height * rng.uniform(0.3, 0.55)
    columns = middle + face * rng.uniform(0.28, 0.38) * np.array([-1, 1])
    is_tail = rng.random() < 0.35
    colour = TAIL_LAMP if is_tail else HEAD_LAMPS[rng.integers(len(HEAD_LAMPS))]
    core = max(0.8, face * rng.uniform(0.03, 0.06 if is_tail else 0.09))
    halo, strength = core * rng.uniform(2, 4.5), rng.uniform(0.3, 0.8)

    left, right = np.clip([columns[0] - 3 * halo, columns[1] + 3 * halo], 0, image.shape[1]).astype(int)
    top, bottom = np.clip([row - 3 * halo, row + 3 * halo], 0, image.shape[0]).astype(int)

    def glow(sigma: float) -> np.ndarray:
        across = np.exp(-(((np.arange(left, right)[:, None] - columns) / sigma) ** 2) / 2).sum(1)
        down = np.exp(-(((np.arange(top, bottom) - row) / sigma) ** 2) / 2)
        return np.outer(down, across).astype(np.float32)[..., None]

    patch = image[top:bottom, left:right].astype(np.float32)
    patch += (colour - patch) * np.minimum(strength * glow(halo), 1)
    patch += (colour + (255 - colour) * (0.2 if is_tail else 0.85) - patch) * np.minimum(1.5 * glow(core), 1)
    image[top:bottom, left:right] = patch
