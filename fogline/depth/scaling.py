"""Metres from depth that has no scale, by making its road agree with the ground plane."""

from dataclasses import dataclass

import numpy as np

from ..data.model import Labels, Photo
from ..errors import FoglineError
from ..images import Image
from .geometry import Geometry, grid, lens
from .maps import FARTHEST, Disparity, Metres, disparity_of
from .protocol import DepthEstimator

ROAD_HALF_WIDTH = 2.5  # metres to each side of straight ahead
ROAD_LENGTH = 30.0  # metres; farther on, a small error in the horizon is a large one in depth
NEAREST = 0.5  # metres


@dataclass(frozen=True)
class Scaled:
    """An estimator whose maps are all in metres."""

    estimator: DepthEstimator
    geometry: Geometry

    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> Metres:
        depth = self.estimator(photo, image, labels)
        if isinstance(depth, Metres):
            return depth
        disparity = disparity_of(depth)
        road, inverse_metres = self._road(photo, disparity.shape, labels or Labels.of())
        # Quartiles, so that an unlabelled car on the road does not pull the fit.
        seen, known = (
            np.percentile(values[road], (25, 50, 75)) if road.any() else np.zeros(3)
            for values in (disparity, inverse_metres)
        )
        if not seen[2] > seen[0]:
            raise FoglineError(
                f"The depth of {photo.name} cannot be scaled to metres: it shows no road that recedes ahead. "
                "Use the paper's beta, which needs no metres, or a metric depth model."
            )
        factor = (known[2] - known[0]) / (seen[2] - seen[0]) if isinstance(depth, Disparity) else known[1] / seen[1]
        inverse = np.float32(factor) * (disparity - np.float32(seen[1])) + np.float32(known[1])
        return Metres(np.reciprocal(inverse.clip(1 / FARTHEST, 1 / NEAREST)))

    def _road(self, photo: Photo, shape: tuple[int, ...], labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of open road ahead, and the ground plane's 1 / metres, both (H, W)."""
        rows, columns = grid(photo, shape)
        focal, ahead = lens(photo)
        scale = self.geometry.plane(photo).scale_at(rows)[:, None]
        road = (np.abs(columns - ahead) < ROAD_HALF_WIDTH * scale) & (scale > focal / ROAD_LENGTH)
        uncovered = road.copy()
        for x1, y1, x2, y2 in labels.boxes / photo.height:
            uncovered[slice(*np.searchsorted(rows, (y1, y2))), slice(*np.searchsorted(columns, (x1, x2)))] = False
        # In a queue boxes can hide the whole road; the nearest car then stands in for it.
        return uncovered if uncovered.sum() > 0.1 * road.sum() else road, np.broadcast_to(scale / focal, shape)
