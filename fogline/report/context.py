"""What the page shows besides the comparison. Every part is optional, and a missing one leaves out its section."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.model import Detections
from ..evaluation.comparison import TestSet


@dataclass(frozen=True)
class MethodNotes:
    description: str | None = None
    steps: int | None = None  # of training, those of its starting weights included
    milliseconds: float | None = None  # to predict one image
    outside_help: str | None = None  # such as the name of a pretrained labeller


@dataclass(frozen=True)
class DataRow:
    name: str
    role: str
    images: int
    boxes: int | None = None  # None for an unlabelled set


@dataclass(frozen=True)
class Paper:
    """Figures by method and then set, in points as papers print them (36.9). Our mAP50 is put beside them."""

    name: str
    metric: str
    figures: Mapping[str, Mapping[str, float]]
    quoted: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # rows that it takes from other work


@dataclass(frozen=True, eq=False)
class Strip:
    """Pictures in a row, by caption: each uint8 RGB, or a 2D depth map in any unit in which larger is farther."""

    title: str
    pictures: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class ReportContext:
    title: str = "fogline report"
    detector: str | None = None
    generated: bool = False  # the scenes are the demo's, not photos
    methods: Mapping[str, MethodNotes] = field(default_factory=dict)
    data: Sequence[DataRow] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    paper: Paper | None = None
    strips: Sequence[Strip] = ()  # clear, depth, hazy, translated

    # For detections side by side: what `compare` was given. The first seed is drawn.
    sets: Mapping[str, TestSet] = field(default_factory=dict)
    found: Mapping[str, Mapping[str, Sequence[Sequence[Detections]]]] = field(default_factory=dict)
    chosen: Mapping[str, Sequence[int]] = field(default_factory=dict)  # photos by set; else a few, evenly spaced

    weights: Sequence[float] | np.ndarray = ()  # the importance weight of each translated image
    best_translations: Sequence[Strip] = ()
    worst_translations: Sequence[Strip] = ()
    # By stage ("before", "after") and then domain ("source", "translated", "target"): (images, channels).
    features: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
