"""What real fog has beyond Koschmieder's law: patches, tint, dim light, and lamps that glow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Lamps:
    """A pair of head or tail lamps with their halos. Lengths are in pixels."""

    row: float
    columns: np.ndarray
    core: float
    halo: float
    strength: float
    colours: (
        np.ndarray
    )  # (2, 4): of the halo and of the core; RGB, and a 0 for a channel that counts what shows through

    @classmethod
    def draw(cls, box: np.ndarray, rng: np.random.Generator) -> "Lamps":
        width, height = box[2:] - box[:2]
        face = min(width, 1.3 * height)  # the front or the back; the rest of a wide box is the vehicle's side
        middle = rng.choice([box[0] + face / 2, box[2] - face / 2])
        row = box[3] - height * rng.uniform(0.3, 0.55)
        columns = middle + face * rng.uniform(0.28, 0.38) * np.array([-1, 1])
        is_tail = rng.random() < 0.35
        colour = TAIL_LAMP if is_tail else HEAD_LAMPS[rng.integers(len(HEAD_LAMPS))]
        core = max(0.8, face * rng.uniform(0.03, 0.06 if is_tail else 0.09))
        colours = np.pad([colour, colour + (255 - colour) * (0.2 if is_tail else 0.85)], ((0, 0), (0, 1)))
        return cls(row, columns, core, core * rng.uniform(2, 4.5), rng.uniform(0.3, 0.8), colours)

    def light(self, image: np.ndarray) -> None:
        """In place, on uint8 of three or four channels."""
        reach = 3 * self.halo * np.array([-1, 1])
        left, right = np.clip(self.columns + reach, 0, image.shape[1]).astype(int)
        top, bottom = np.clip(self.row + reach, 0, image.shape[0]).astype(int)
        patch = image[top:bottom, left:right].astype(np.float32)
        for colour, sigma, strength in zip(self.colours, (self.halo, self.core), (self.strength, 1.5), strict=True):
            across = np.exp(-(((np.arange(left, right)[:, None] - self.columns) / sigma) ** 2) / 2).sum(1)
            down = np.exp(-(((np.arange(top, bottom) - self.row) / sigma) ** 2) / 2)
            glow = np.outer(down, across).astype(np.float32)[..., None]
            patch += (colour[: image.shape[2]] - patch) * np.minimum(strength * glow, 1)
        image[top:bottom, left:right] = patch


@dataclass(frozen=True)
class Fog:
    """What is drawn for one tile. With the defaults it is Koschmieder's law alone."""

    distance: np.ndarray  # the map that beta multiplies
    atmosphere: Atmosphere
    light: float = 1.0
    lamps: Sequence[Lamps] = ()

    def weathered(self, vehicles: Labels, rng: np.random.Generator) -> "Fog":
        """`vehicles` are in the tile's pixels."""
        patches = np.exp(rng.normal(0, rng.uniform(0, 0.35), (3, 4))).astype(np.float32)
        thickness = cv2.resize(patches, self.distance.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0.2)
        red, green, blue = np.clip(self.atmosphere.airlight * np.exp(rng.normal(0, 0.04, 3)), 0, 255)
        # Under fog the scene is lit by the airlight, which is dimmer and flatter than the sun.
        light = float(np.mean(self.atmosphere.airlight) / 255 * rng.uniform(0.6, 1.1))
        lamps = [Lamps.draw(box, rng) for box in vehicles.boxes[rng.random(len(vehicles)) < LAMP_SHARE]]
        return Fog(self.distance * thickness, Atmosphere(self.atmosphere.beta, (red, green, blue)), light, lamps)

    def __call__(self, image: Image) -> Image:
        lit = np.asarray(cv2.convertScaleAbs(image, alpha=self.light), np.uint8)
        foggy = koschmieder(lit, self.distance, self.atmosphere)
        for pair in self.lamps:
            pair.light(foggy)
        return foggy
