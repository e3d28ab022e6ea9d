"""The ground plane and its horizon, from calibration or from objects of known height.

An object that stands on the plane at image row y is drawn at (y - horizon) / camera height pixels a metre.
Rows and sizes here are in image heights, so that resizing changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.model import Kind, Labels, Photo

Column = NDArray[np.float64]

# Typical heights in metres, under the names that data sets and users give.
_NAMES_BY_HEIGHT = {
    1.55: ("car", "vehicle", "automobile", "auto", "taxi", "sedan", "suv"),
    2.1: ("van", "minivan", "pickup"),
    3.1: ("truck", "lorry", "bus", "coach"),
    3.5: ("tram", "train"),
    1.72: ("person", "pedestrian", "people", "human", "cyclist", "bicyclist", "motorcyclist"),
    1.25: ("person_sitting",),
    1.1: ("bicycle", "bike", "motorcycle", "motorbike", "motor"),
}
HEIGHTS = {name: height for height, names in _NAMES_BY_HEIGHT.items() for name in names}

USUAL_CAMERA_HEIGHT = 1.6  # metres: on a car
SIZE_SPREAD = 0.12  # how far an object's height is from its class's, as a share
ROW_SPREAD = 0.02  # how far slopes and the car's pitch move an object's foot, in image heights


@dataclass(frozen=True)
class Standing:
    """The single objects of one image."""

    boxes: Column  # (N, 4), in image heights
    scales: Column  # (N,) image heights a metre, from the box's height; NaN where the class has no known height
    whole: NDArray[np.bool_]  # (N,) neither the top nor the foot is cut off by the frame

    @classmethod
    def of(cls, photo: Photo, labels: Labels, classes: Sequence[str]) -> "Standing":
        labels = labels[(labels.kinds != Kind.REGION) & (labels.boxes[:, 2:] > labels.boxes[:, :2]).all(axis=1)]
        names = [classes[index] if 0 <= index < len(classes) else "" for index in labels.classes]
        heights = np.array([_height_of(name) for name in names])
        top, foot = labels.boxes[:, 1], labels.boxes[:, 3]
        whole = (top > 1) & (foot < photo.height - 2)
        return cls(labels.boxes / photo.height, (foot - top) / photo.height / heights, whole)

    def cues(self) -> Column:
        """(M, 2): the scale and the foot's row of each object that tells of the plane."""
        return np.column_stack([self.scales, self.boxes[:, 3]])[self.whole & np.isfinite(self.scales)]


def _height_of(name: str) -> float:
    name = name.strip().lower()
    return HEIGHTS.get(name, HEIGHTS.get(name.removesuffix("s"), np.nan))


@dataclass(frozen=True)
class GroundPlane:
    horizon: float  # row, in image heights from the top
    camera_height: float  # metres

    @classmethod
    def fit(cls, cues: Column) -> "GroundPlane":
        """The robust line through `Standing.cues`. A weak pull to the usual height settles what they leave open."""
        scales, feet = cues.T
        design = np.column_stack([np.ones_like(scales), scales])
        prior = np.diag([0.0, 1.0])
        line = np.array([np.median(feet - USUAL_CAMERA_HEIGHT * scales), USUAL_CAMERA_HEIGHT])
        for _ in range(20):
            spread = _foot_spread(line[1] * scales)
            weighted = design.T * (spread / (spread**2 + (feet - design @ line) ** 2 / 9)) ** 2  # Geman-McClure
            line = np.linalg.solve(weighted @ design + prior, weighted @ feet + prior @ (0, USUAL_CAMERA_HEIGHT))
        camera_height = max(float(line[1]), 0.3)
        return cls(float(np.median(feet - camera_height * scales)), camera_height)

    def pitched(self, cues: Column) -> "GroundPlane":
        """With the horizon moved towards where one image's objects put it."""
        scales, feet = cues.T
        misses = feet - self.horizon - self.camera_height * scales
        weights = 1 / (_foot_spread(self.camera_height * scales) ** 2 + misses**2 / 4)
        shift = weights @ misses / (weights.sum() + ROW_SPREAD**-2)
        return GroundPlane(self.horizon + float(shift), self.camera_height)

    def scale_at(self, rows: Column) -> Column:
        """Image heights a metre on the ground at these rows; 0 from the horizon up."""
        return np.maximum(rows - self.horizon, 0) / self.camera_height

    def scales_of(self, standing: Standing) -> Column:
        """Each object's scale: what its height and its foot say, weighted by how sure each is."""
        by_foot = self.scale_at(standing.boxes[:, 3])
        by_size = np.where(np.isfinite(standing.scales), standing.scales, by_foot)
        size_variance = (SIZE_SPREAD * by_size) ** 2
        trust_in_foot = size_variance / (size_variance + (ROW_SPREAD / self.camera_height) ** 2)
        # A box that the frame cuts looks too small and ends too high: both cues then err on the far side.
        return np.where(standing.whole, by_size + trust_in_foot * (by_foot - by_size), np.maximum(by_size, by_foot))


def _foot_spread(drop: Column) -> Column:
    return np.hypot(ROW_SPREAD, SIZE_SPREAD * drop)
