"""From the name of a depth estimator to the estimator."""

from ..data.model import LabelledSet
from .geometry import Geometry
from .protocol import DepthEstimator

DEFAULT_HUB_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"


def open_estimator(
    spec: str, labelled: LabelledSet | None, *, metric: bool = False, device: str = "auto"
) -> DepthEstimator:
    return Geometry(labelled)
