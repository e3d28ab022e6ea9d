"""A painter for the demo's scenes. It takes metres (x right, y up from the road, z ahead) and keeps the true depth."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..images import Image, resize

WIDTH, HEIGHT = 320, 192
FOCAL = 260.0  # pixels
CAMERA_HEIGHT = 1.6  # metres
FAR = 300.0  # metres: the sky

Colour = Sequence[float]  # RGB, 0 to 255
Span = tuple[float, float]
Point = tuple[float, float, float]

_FINE = 2  # painted this much larger, then shrunk, for smooth edges
_SUBPIXEL_BITS = 3


def shade(colour: Colour, factor: float) -> Colour:
    return [channel * factor for channel in colour]


def pick(rng: np.random.Generator, palette: Sequence[Colour], spread: float = 10) -> Colour:
    """One of the palette's colours, a little changed."""
    return (palette[int(rng.integers(len(palette)))] + rng.uniform(-spread, spread, 3)).tolist()


def patches(rng: np.random.Generator, columns: int, rows: int, height: int = HEIGHT) -> NDArray[np.float32]:
    """(height, WIDTH) of smooth noise, with a standard deviation near 1."""
    coarse = rng.standard_normal((rows, columns), np.float32)
    return np.asarray(cv2.resize(coarse, (WIDTH, height), interpolation=cv2.INTER_CUBIC), np.float32)


class Canvas:
    """Later shapes cover earlier ones, so paint from far to near."""

    def __init__(self, backdrop: Image, centre: float, horizon: float) -> None:
        self.centre, self.horizon = centre, horizon
        self._pixels = resize(backdrop, WIDTH * _FINE, HEIGHT * _FINE)
        below = np.maximum(np.arange(HEIGHT, dtype=np.float32) + 0.5 - horizon, 1e-3)
        ground = np.minimum(FOCAL * CAMERA_HEIGHT / below, FAR)
        # Holds z; but for a wall along the road, whose z changes with the column, minus its distance to the side.
        self._depth = np.repeat(np.repeat(ground, _FINE)[:, None], WIDTH * _FINE, axis=1)

    def project(self, x: float, y: float, z: float) -> tuple[float, float]:
        return self.centre + FOCAL * x / z, self.horizon + FOCAL * (CAMERA_HEIGHT - y) / z

    def polygon(self, points: Sequence[Point], colour: Colour, depth: float | None = None) -> None:
        """Without `depth` it is paint on whatever surface is already there."""
        corners = np.array([self._fixed(point) for point in points], np.int32)
        cv2.fillConvexPoly(self._pixels, corners, colour, cv2.LINE_8, _SUBPIXEL_BITS)
        if depth is not None:
            cv2.fillConvexPoly(self._depth, corners, (depth,), cv2.LINE_8, _SUBPIXEL_BITS)

    def ground(self, x: Span, z: Span, colour: Colour) -> None:
        self.polygon([(x[0], 0, z[0]), (x[1], 0, z[0]), (x[1], 0, z[1]), (x[0], 0, z[1])], colour)

    def front(self, x: Span, y: Span, z: float, colour: Colour, solid: bool = True, taper: float = 0) -> None:
        """A face towards the camera; `taper` draws its top corners inwards."""
        corners = [(x[0], y[0], z), (x[1], y[0], z), (x[1] - taper, y[1], z), (x[0] + taper, y[1], z)]
        self.polygon(corners, colour, z if solid else None)

    def side(self, x: float, y: Span, z: Span, colour: Colour, solid: bool = True) -> None:
        """A face along the road."""
        corners = [(x, y[0], z[0]), (x, y[0], z[1]), (x, y[1], z[1]), (x, y[1], z[0])]
        self.polygon(corners, colour, -abs(x) if solid else None)

    def block(self, x: Span, y: Span, z: Span, colour: Colour) -> None:
        """A cuboid: those of its faces that the camera sees."""
        if y[1] < CAMERA_HEIGHT:
            top = [(x[0], y[1], z[0]), (x[1], y[1], z[0]), (x[1], y[1], z[1]), (x[0], y[1], z[1])]
            self.polygon(top, shade(colour, 1.12), sum(z) / 2)
        if (wall := facing_side(x)) is not None:
            self.side(wall, y, z, shade(colour, 0.78))
        self.front(x, y, z[0], colour)

    def oval(self, centre: Point, across: float, up: float, colour: Colour, solid: bool = True) -> None:
        """An upright ellipse, with radii in metres."""
        scale = FOCAL / centre[2] * _FINE * 2**_SUBPIXEL_BITS
        shape = (self._fixed(centre), (round(across * scale), round(up * scale)), 0, 0, 360)
        cv2.ellipse(self._pixels, *shape, colour, cv2.FILLED, cv2.LINE_8, _SUBPIXEL_BITS)
        if solid:
            cv2.ellipse(self._depth, *shape, (centre[2],), cv2.FILLED, cv2.LINE_8, _SUBPIXEL_BITS)

    def finish(self) -> tuple[Image, NDArray[np.float32]]:
        """The picture and its depth, (HEIGHT, WIDTH) in metres."""
        off_centre = np.abs((np.arange(WIDTH * _FINE, dtype=np.float32) + 0.5) / _FINE - self.centre)
        on_walls = self._depth * (-FOCAL / np.maximum(off_centre, 0.5))
        depth = np.clip(np.maximum(self._depth, on_walls), 1, FAR)
        # Averaged as disparity, or the sky would eat the edge of every near object.
        disparity = cv2.resize(1 / depth, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        return resize(self._pixels, WIDTH, HEIGHT), np.asarray(1 / disparity, np.float32)

    def _fixed(self, point: Point) -> tuple[int, int]:
        column, row = self.project(*point)
        return round((column * _FINE - 0.5) * 2**_SUBPIXEL_BITS), round((row * _FINE - 0.5) * 2**_SUBPIXEL_BITS)


def facing_side(x: Span) -> float | None:
    """The x of the side of a cuboid that the camera sees; None for one that is straight ahead."""
    if x[0] > 0.1:
        return x[0]
    return x[1] if x[1] < -0.1 else None
