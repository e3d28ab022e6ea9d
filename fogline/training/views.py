"""Geometric augmentation: which part of an image a tile shows, and where its boxes land."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..data.model import ANY_CLASS, Kind, Labels

OBJECT_CENTRED_SHARE = 0.75  # a crop at random from a street scene is mostly empty
LEAST_VISIBLE, LEAST_SIDE = 0.3, 4.0  # a box cut to less of its area, or to fewer pixels, is ignored


@dataclass(frozen=True)
class Jitter:
    scale: tuple[float, float] = (0.6, 1.6)
    stretch: tuple[float, float] = (1.0, 1.0)  # of height against width: a higher camera sees taller vehicles
    tilt: float = 0.0  # degrees of roll and of shear
    flip: float = 0.5


def log_uniform(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    return float(np.exp(rng.uniform(*np.log(bounds))))


@dataclass(frozen=True)
class View:
    matrix: np.ndarray  # (2, 3): from an image's continuous coordinates to the tile's
    width: int
    height: int

    @classmethod
    def draw(
        cls, size: tuple[int, int], boxes: np.ndarray, tile: tuple[int, int], jitter: Jitter, rng: np.random.Generator
    ) -> "View":
        """A view, of `tile` width and height, into an image of `size` with objects at `boxes`."""
        scale, stretch = log_uniform(rng, jitter.scale), np.sqrt(log_uniform(rng, jitter.stretch))
        zoom = np.array([scale / stretch, scale * stretch])
        reach = np.array(tile) / (2 * zoom)  # half of the tile, in the image's pixels
        low, high = np.minimum(reach, size - reach), np.maximum(reach, size - reach)
        centre = rng.uniform(low, high)
        if len(boxes) and rng.random() < OBJECT_CENTRED_SHARE:
            box = boxes[rng.integers(len(boxes))]
            play = np.abs(reach - (box[2:] - box[:2]) / 2)
            centre = np.clip((box[:2] + box[2:]) / 2 + rng.uniform(-play, play), low, high)
        roll, shear = np.radians(rng.uniform(-jitter.tilt, jitter.tilt, 2))
        linear = np.array([[1, shear - roll], [roll, 1]]) * zoom
        if rng.random() < jitter.flip:
            linear[0] *= -1
        return cls(np.column_stack([linear, np.array(tile) / 2 - linear @ centre]), *tile)

    def warp(self, array: np.ndarray, fill: float | None = None) -> np.ndarray:
        """Beyond the image lies `fill`, or else its edge."""
        # OpenCV counts from the first pixel's centre, and boxes from its corner.
        matrix = self.matrix.copy()
        matrix[:, 2] += (self.matrix[:, :2].sum(1) - 1) / 2
        border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
        return cv2.warpAffine(array, matrix, (self.width, self.height), borderMode=border, borderValue=(fill or 0,) * 3)

    def place(self, labels: Labels) -> Labels:
        """Whole boxes in the tile's pixels, which may reach beyond it."""
        centres = (labels.boxes[:, :2] + labels.boxes[:, 2:]) / 2 @ self.matrix[:, :2].T + self.matrix[:, 2]
        halves = (labels.boxes[:, 2:] - labels.boxes[:, :2]) / 2
        # Objects are nearer to ellipses than to rectangles: the hull of tilted corners would be too loose.
        halves = np.sqrt(halves**2 @ (self.matrix[:, :2] ** 2).T)
        return Labels(np.hstack([centres - halves, centres + halves]), labels.classes, labels.kinds)

    def cut(self, placed: Labels) -> Labels:
        """What is left of placed boxes inside the tile."""
        boxes = placed.boxes.clip(0, (self.width, self.height) * 2)
        sides, whole = boxes[:, 2:] - boxes[:, :2], placed.boxes[:, 2:] - placed.boxes[:, :2]
        slight = (sides.prod(1) < LEAST_VISIBLE * whole.prod(1)) | (sides.min(1) < LEAST_SIDE)
        kinds = np.where(slight, Kind.REGION, placed.kinds).astype(np.uint8)
        return Labels(boxes, np.where(slight, ANY_CLASS, placed.classes), kinds)[sides.min(1) > 0]
