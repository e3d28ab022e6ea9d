"""The three kinds of depth map, which must not be mistaken for each other, and their 16-bit PNG."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from ..errors import FoglineError
from ..files import FORMAT_VERSION, atomic, check_version

Values = NDArray[np.float32]  # (height, width)

STEPS_PER_METRE = 256  # KITTI's convention, in which 0 marks a missing pixel
LAST_STEP = 65535
FARTHEST = LAST_STEP / STEPS_PER_METRE  # metres: the most that a PNG holds, and where estimators put the sky
PNG_KEY = "fogline"
NEAREST = cv2.INTER_NEAREST_EXACT  # a blend of an object and the sky behind it would be a surface that is not there


@dataclass(frozen=True, eq=False)
class _Map:
    values: Values

    def resized(self, width: int, height: int) -> Self:
        if self.values.shape == (height, width):
            return self
        return type(self)(np.asarray(cv2.resize(self.values, (width, height), interpolation=NEAREST), np.float32))


@dataclass(frozen=True, eq=False)
class Metres(_Map):
    """Depth in metres, above 0."""


@dataclass(frozen=True, eq=False)
class RelativeDepth(_Map):
    """Depth up to an unknown factor, above 0: larger is farther."""


@dataclass(frozen=True, eq=False)
class Disparity(_Map):
    """Inverse depth up to an unknown factor and offset: larger is nearer."""


DepthMap = Metres | RelativeDepth | Disparity
KINDS: dict[str, type[DepthMap]] = {kind.__name__: kind for kind in (Metres, RelativeDepth, Disparity)}


def disparity_of(depth: DepthMap) -> Values:
    """Larger is nearer, whatever the kind."""
    return depth.values if isinstance(depth, Disparity) else _inverse(depth.values)


def _inverse(values: Values) -> Values:
    inverse = np.maximum(values, np.float32(1e-6))
    return np.reciprocal(inverse, out=inverse)


def fill_missing(values: Values) -> Values:
    """Give each pixel that is NaN, 0 or negative the depth of the nearest measured one. Infinity is kept: it is sky."""
    if values.min() > 0:
        return values
    measured = values > 0
    if not measured.any():
        raise FoglineError("the depth map has no pixel above 0, so all of it is missing. Give a map that holds depth.")
    # OpenCV numbers the zero pixels of its input from 1, row by row.
    _, nearest = cv2.distanceTransformWithLabels(
        (~measured).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[measured][np.asarray(nearest, np.int32) - 1]


def save_depth(path: Path, depth: DepthMap) -> None:
    """Metres are stored x 256, up to FARTHEST. The other kinds are stored as disparity that fills the 16 bits."""
    if isinstance(depth, Metres):
        values, offset, step = depth.values, 0.0, 1 / STEPS_PER_METRE
    else:
        values = disparity_of(depth)
        low, high = float(values.min()), float(values.max())
        step = (high - low) / (LAST_STEP - 1) or 1.0
        offset = low - step
    steps = np.rint((values.astype(np.float64) - offset) / step).clip(1, LAST_STEP).astype(np.uint16)
    text = PngInfo()
    record = {"format_version": FORMAT_VERSION, "kind": type(depth).__name__, "offset": offset, "step": step}
    text.add_text(PNG_KEY, json.dumps(record))
    with atomic(path) as partial:
        PIL.Image.fromarray(steps).save(partial, "PNG", pnginfo=text, compress_level=1)


def load_depth(path: Path) -> DepthMap:
    """Read what `save_depth` wrote, anyone's 16-bit PNG of metres x 256, or a .npy of metres. Gaps are filled."""
    try:
        return _load_array(path) if path.suffix.lower() == ".npy" else _load_png(path)
    except FoglineError as error:
        raise FoglineError(f"{path}: {error}") from error
    except (OSError, ValueError, EOFError, SyntaxError, KeyError, PIL.Image.DecompressionBombError) as error:
        raise FoglineError(f"{path} cannot be read as a depth map ({error}). Write it again.") from error


def _load_array(path: Path) -> Metres:
    # Mapped, so that a header which overstates the size is refused without allocating it.
    array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    if array.ndim > 2 and sum(side > 1 for side in array.shape) == 2:
        array = array.squeeze()
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "fiu":
        raise FoglineError(f"it holds {array.dtype} of shape {array.shape}. Give metres, of shape (height, width).")
    return Metres(fill_missing(np.array(array, np.float32, order="C")))


def _load_png(path: Path) -> DepthMap:
    with PIL.Image.open(path) as picture:
        if not picture.mode.startswith("I"):
            what = "an 8-bit" if picture.mode in ("1", "L", "LA") else "a colour"
            raise FoglineError(
                f"it is {what} picture, not a depth map. Give a 16-bit grey PNG of metres x 256, or a .npy of metres."
            )
        steps = fill_missing(np.asarray(picture).astype(np.float32))
        if PNG_KEY not in picture.info:
            return Metres(steps / np.float32(STEPS_PER_METRE))
        record = json.loads(picture.info[PNG_KEY])
    check_version(record["format_version"], "it")
    kind = KINDS[record["kind"]]
    values = (steps * np.float64(record["step"]) + record["offset"]).astype(np.float32)
    return kind(_inverse(values) if kind is RelativeDepth else values)
