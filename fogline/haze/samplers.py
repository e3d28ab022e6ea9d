"""What haze to draw: the paper's unitless sampler, a physical one, and the controls that ignore depth."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import cv2
import numpy as np

from ..depth.maps import DepthMap, Metres, Values, disparity_of
from ..errors import FoglineError
from .law import Atmosphere

Range = tuple[float, float]
Curve = Literal["linear", "released"]
Control = Literal["none", "random", "ramp"]

PAPER_BETA = (1.0, 3.0)
PAPER_AIRLIGHT = (150.0, 255.0)
OPTICAL_DEPTH_AT_VISIBILITY = 2.996  # contrast has fallen to 5 %
NEAR_PERCENTILE = 95  # of disparity: everything nearer has depth 0 in the released code
BLOTCHES = 10  # along the longer side, in the random control
CONTROL_METRES = (5.0, 100.0)  # the span of the controls under a visibility


@dataclass(frozen=True)
class HazeSampler:
    """Exactly one of `visibility` (metres) and `beta` (the paper's, unitless) is set. Ranges are drawn uniformly."""

    visibility: Range | None = None
    beta: Range | None = None
    airlight: Range = PAPER_AIRLIGHT
    curve: Curve = "linear"
    control: Control = "none"

    def __post_init__(self) -> None:
        if (self.visibility is None) == (self.beta is None):
            raise FoglineError("haze needs exactly one of visibility (metres) and beta (the paper's, without unit).")
        _check_range("visibility", self.visibility, 1e-3, math.inf, "above 0 metres")
        _check_range("beta", self.beta, 0, math.inf, "0 or more")
        _check_range("airlight", self.airlight, 0, 255, "from 0 to 255")
        for name, value, choices in ("curve", self.curve, Curve), ("control", self.control, Control):
            if value not in get_args(choices):
                raise FoglineError(f"{name} is {value!r}. Use one of: {', '.join(get_args(choices))}.")
        if self.visibility and self.curve != "linear":
            raise FoglineError(
                f"curve {self.curve} bends the paper's unitless depth. Use it with beta, not visibility."
            )

    @classmethod
    def of(
        cls,
        visibility: float | Range | None = None,
        beta: float | Range | None = None,
        airlight: float | Range | None = None,
        curve: Curve | None = None,
        control: Control | None = None,
    ) -> "HazeSampler":
        """From a user's numbers or ranges. What is not given is as in the paper."""
        if visibility is None and beta is None:
            beta = PAPER_BETA
        return cls(
            None if visibility is None else _as_range("visibility", visibility),
            None if beta is None else _as_range("beta", beta),
            PAPER_AIRLIGHT if airlight is None else _as_range("airlight", airlight),
            curve or "linear",
            control or "none",
        )

    def draw(self, rng: np.random.Generator) -> Atmosphere:
        """The airlight is grey, as in the paper."""
        if self.visibility:
            beta = OPTICAL_DEPTH_AT_VISIBILITY / rng.uniform(*self.visibility)
        else:
            assert self.beta
            beta = rng.uniform(*self.beta)
        level = float(rng.uniform(*self.airlight))
        return Atmosphere(float(beta), (level, level, level))

    def distance(self, depth: DepthMap, rng: np.random.Generator) -> Values:
        """The (H, W) map that beta multiplies: metres under a visibility, else 0 (near) to 1 (far).

        The paper's depth is normalised over the image, so take it from the whole image and crop afterwards.
        """
        if self.control != "none":
            return self.control_distance(depth.values.shape, rng)
        if not self.visibility:
            return unitless_depth(depth, self.curve)
        if not isinstance(depth, Metres):
            raise FoglineError(
                f"a visibility needs depth in metres, and this map is {type(depth).__name__}, which has no scale. "
                "Use beta instead, or metric depth: geometry, depth files in metres or a metric model."
            )
        return depth.values

    def control_distance(self, shape: tuple[int, ...], rng: np.random.Generator) -> Values:
        """`distance` under a control, which needs only the image's height and width."""
        near, far = CONTROL_METRES if self.visibility else (0.0, 1.0)
        return _control(self.control, shape, rng) * np.float32(far - near) + np.float32(near)


def unitless_depth(depth: DepthMap, curve: Curve = "linear") -> Values:
    """The paper's d: 1 at the least disparity, falling to 0 (0.04 on the released curve) at its 95th percentile."""
    disparity = disparity_of(depth)
    far = disparity.min()
    span = _percentile(disparity, NEAR_PERCENTILE) - far
    nearness = disparity - far
    # Where nearly all is equally far there is no span; the little that is nearer is then simply near.
    nearness /= max(span, np.float32(1e-12))
    np.minimum(nearness, 1, out=nearness)
    if curve == "linear":
        return np.subtract(1, nearness, out=nearness)
    return _released_curve()[np.minimum(nearness * 256, 255).astype(np.uint8)]


def _percentile(values: Values, percent: float) -> np.float32:
    """As `np.percentile`, which partitions at several ranks at once and so misses NumPy's vectorised selection."""
    rank, fraction = divmod((values.size - 1) * percent / 100, 1)
    upper = np.partition(values, int(rank), axis=None)[int(rank) :]
    return np.float32(upper[0] + fraction * (upper[1:].min() - upper[0]) if fraction else upper[0])


@cache
def _released_curve() -> Values:
    """The released code paints disparity in magma, turns the picture grey and inverts it."""
    from matplotlib import colormaps  # OpenCV's magma is rounded where the released code truncates

    colours = colormaps["magma"](np.arange(256)[None], bytes=True)
    return np.asarray(1 - cv2.cvtColor(colours, cv2.COLOR_RGBA2GRAY)[0] / 255, np.float32)


def _control(control: Control, shape: tuple[int, ...], rng: np.random.Generator) -> Values:
    height, width = shape
    if control == "ramp":
        return np.repeat(np.linspace(1, 0, height, dtype=np.float32)[:, None], width, axis=1)
    # The paper only shows its randomised transmission, in Fig. 3f: smooth blotches, about ten across.
    blotches = rng.uniform(0.2, 0.8, [math.ceil(BLOTCHES * side / max(shape)) for side in shape]).astype(np.float32)
    return np.asarray(cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 1), np.float32)


def _check_range(name: str, span: Range | None, least: float, most: float, allowed: str) -> None:
    if span is not None and not (least <= span[0] <= span[1] <= most and math.isfinite(span[1])):
        shown = f"{span[0]:g}" if span[0] == span[1] else f"({span[0]:g}, {span[1]:g})"
        raise FoglineError(f"{name} is {shown}. It must be finite and {allowed}, and a range goes from low to high.")


def _as_range(name: str, value: float | Range) -> Range:
    """A number is the range that holds only itself."""
    try:
        low, high = np.broadcast_to(np.asarray(value, np.float64), 2)
    except (TypeError, ValueError):
        raise FoglineError(f"{name} is {value!r}. Give a number, or a range (low, high).") from None
    return float(low), float(high)
