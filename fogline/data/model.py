"""The one annotation model. Boxes are float x1, y1, x2, y2 in pixels, zero-based, far edge exclusive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ANY_CLASS = -1  # on an ignored box or region that holds for every class


class Kind(IntEnum):
    OBJECT = 0
    IGNORED = 1  # one instance that need not be found (VOC's `difficult`); matched by IoU
    REGION = 2  # a crowd or an unlabelled area; matched by the share of the detection inside it


@dataclass(frozen=True, eq=False)
class Labels:
    """The boxes of one image. None at all means background."""

    boxes: NDArray[np.float64]  # (N, 4)
    classes: NDArray[np.int64]  # (N,) index into the set's class names, or ANY_CLASS
    kinds: NDArray[np.uint8]  # (N,) Kind

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]] | np.ndarray = ()) -> "Labels":
        """From rows of x1, y1, x2, y2, class, kind."""
        table = np.asarray(rows, np.float64).reshape(-1, 6)
        return cls(table[:, :4].copy(), table[:, 4].astype(np.int64), table[:, 5].astype(np.uint8))

    def rows(self) -> NDArray[np.float64]:
        return np.column_stack([self.boxes, self.classes, self.kinds])

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray) -> "Labels":
        return Labels(self.boxes[index], self.classes[index], self.kinds[index])

    def objects(self) -> "Labels":
        return self[self.kinds == Kind.OBJECT]

    def scaled(self, x: float, y: float) -> "Labels":
        return Labels(self.boxes * (x, y, x, y), self.classes, self.kinds)


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found in one image, best first."""

    boxes: NDArray[np.float64]  # (N, 4)
    scores: NDArray[np.float64]  # (N,) in [0, 1]
    classes: NDArray[np.int64]  # (N,) index into the detector's class names

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        return Detections(self.boxes[index], self.scores[index], self.classes[index])

    def above(self, threshold: float) -> "Detections":
        return self[self.scores >= threshold]

    def scaled(self, x: float, y: float) -> "Detections":
        return Detections(self.boxes * (x, y, x, y), self.scores, self.classes)


@dataclass(frozen=True)
class Camera:
    """Pinhole calibration, in pixels of the photo as the user gave it."""

    focal: float
    centre_x: float
    centre_y: float
    height: float | None = None  # metres above the road, where the format says


@dataclass(frozen=True)
class Photo:
    """One image and what is known of it, labels apart: code that is handed photos cannot see a label.

    `width` and `height` are those of the user's upright image. Labels and detections are in those pixels, even
    where `path` is a workspace's copy at working size.
    """

    name: str  # unique in its set: the POSIX path below the set's root, suffix included
    path: Path
    width: int
    height: int
    split: str | None = None  # train, val or test, where the data set says
    group: str | None = None  # the drive or scene, which a split keeps together
    camera: Camera | None = None
    tags: Mapping[str, str] = field(default_factory=dict)  # weather, timeofday, fog level...
    row: int | None = None  # where `path` is a Parquet file of many images


@dataclass(frozen=True)
class LabelledSet:
    photos: Sequence[Photo]
    labels: Sequence[Labels]  # one for each photo
    classes: Sequence[str]
