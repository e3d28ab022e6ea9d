"""From the name of a depth estimator to the estimator."""

import re
from pathlib import Path

import numpy as np

from ..data.model import LabelledSet, Labels, Photo
from ..errors import FoglineError
from ..images import Image
from .geometry import Geometry
from .maps import Disparity, Metres, load_depth
from .protocol import DepthEstimator
from .scaling import Scaled
from .stored import StoredDepth

DEFAULT_HUB_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"
METRIC_HUB_MODEL = "depth-anything/Depth-Anything-V2-Metric-Outdoor-Small-hf"  # where nothing could scale the default


def open_estimator(
    spec: str, labelled: LabelledSet | None, *, metric: bool = False, device: str = "auto"
) -> DepthEstimator:
    """`spec` is geometry, ramp, monodepth2, a hub model's name, or a folder of depth maps or of a network's weights.

    `labelled` gives geometry its ground plane. With `metric`, every map is `Metres`, scaled by that plane if need be.
    """
    if spec == "geometry":
        return Geometry(labelled)
    estimator, in_metres = _open(spec, labelled, device)
    if in_metres or not metric:
        return estimator
    try:
        return Scaled(estimator, Geometry(labelled))
    except FoglineError as error:
        raise FoglineError(
            f"A visibility needs metres, but {spec} gives depth without a scale, and there is no calibration or "
            "labelled object of known height to scale it by. Use the paper's beta, depth files in metres, or a "
            f"metric model such as {METRIC_HUB_MODEL}."
        ) from error


def _ramp(photo: Photo, image: Image, labels: Labels | None) -> Disparity:
    """The top is far and the bottom near: all that can be assumed without a cue."""
    height, width = image.shape[:2]
    return Disparity(np.repeat(np.linspace(0, 1, height, dtype=np.float32)[:, None], width, axis=1))


def _open(spec: str, labelled: LabelledSet | None, device: str) -> tuple[DepthEstimator, bool]:
    """The estimator, and whether it gives metres. The networks are imported late, since torch is slow to load."""
    if spec == "ramp":
        return _ramp, False
    folder = Path(spec)
    if spec == "monodepth2" or any((folder / name).is_file() for name in ("encoder.pth", "depth.pth")):
        from .monodepth2 import Monodepth2

        return Monodepth2(folder if folder.is_dir() else None, device), False
    if folder.is_dir() and not (folder / "preprocessor_config.json").is_file():
        stored = StoredDepth(folder, labelled.photos if labelled else ())
        return stored, isinstance(load_depth(stored.sample), Metres)
    # A hub name is owner/model. Where the owner is a folder here, a misspelt path is the likelier reading.
    if folder.is_dir() or (re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", spec) and not folder.parent.exists()):
        from .hub import HubDepth

        network = HubDepth(spec, device)
        return network, network.kind is Metres
    raise FoglineError(
        f"depth is {spec!r}, which is not a folder. Use geometry, monodepth2, a hub model such as "
        f"{DEFAULT_HUB_MODEL}, or a folder of depth maps or of weights."
    )
