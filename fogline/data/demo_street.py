"""One generated street: its picture, its true depth and its labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from ..images import Image
from . import demo_things as things
from .demo_canvas import FAR, HEIGHT, WIDTH, Canvas, Span, patches, pick, shade
from .demo_things import Thing
from .model import Kind, Labels

CLASSES = ("car", "truck", "person")

_PAINTERS = [things.car, things.truck, things.person]
_LANE, _PAVEMENT = 3.3, 3.0  # metres wide
_NEAREST = 2.5  # metres: the ground enters the picture beyond this
_MOST_HIDDEN = 0.35  # of a box, by other things or by the picture's edge
_SKIES = [(84, 142, 218), (110, 164, 224), (140, 166, 200), (96, 130, 196)]
_WALLS = [(196, 170, 140), (170, 104, 84), (206, 200, 188), (140, 150, 164), (214, 190, 130), (150, 128, 116)]
_WINDOWS = [(58, 76, 98), (96, 124, 150), (48, 54, 66)]


@dataclass(frozen=True, eq=False)
class Scene:
    image: Image
    depth: NDArray[np.float32]  # (HEIGHT, WIDTH), metres
    labels: Labels


def street(rng: np.random.Generator) -> Scene:
    horizon = rng.uniform(88, 104)
    canvas = Canvas(_backdrop(rng, horizon), WIDTH / 2 + rng.uniform(-28, 28), horizon)
    lanes = int(rng.integers(2, 5))
    left = -_LANE * (int(rng.integers(lanes // 2, lanes)) + rng.uniform(0.3, 0.7))
    road = (left, left + lanes * _LANE)
    _skyline(canvas, rng)
    _road(canvas, rng, road, lanes)
    for edge, outwards in zip(road, (-1, 1), strict=True):
        _roadside(canvas, rng, edge + outwards * (_PAVEMENT + 0.4), outwards)
    placed = _without_crowding(canvas, _traffic(rng, road, lanes))
    for thing in sorted([*(thing for thing, _ in placed), *_tall_things(rng, road)], key=lambda it: -it.z[0]):
        thing.paint(canvas, thing, rng)
    image, depth = canvas.finish()
    # Uneven light and grain, so that no surface is one flat value.
    light = rng.uniform(0.85, 1.1) + 0.025 * patches(rng, 10, 6) + 0.012 * patches(rng, WIDTH // 2, HEIGHT // 2)
    rows = [[*box, _PAINTERS.index(thing.paint), Kind.OBJECT] for thing, box in placed if thing.paint in _PAINTERS]
    return Scene(np.asarray(cv2.convertScaleAbs(image * light[..., None]), np.uint8), depth, Labels.of(rows))


def _backdrop(rng: np.random.Generator, horizon: float) -> Image:
    rows = round(horizon)
    low = np.linspace(0, 1, rows, dtype=np.float32)[:, None] ** 2
    clouds = patches(rng, 6, 6, rows) + 0.4 * patches(rng, 20, 16, rows) + rng.uniform(-0.9, 0.2)
    white = np.clip(0.7 * low + 0.55 * np.maximum(clouds, 0), 0, 1)[..., None]
    sky = np.array(pick(rng, _SKIES), np.float32)
    backdrop = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    backdrop[:rows] = sky + white * (244 - sky)
    backdrop[rows:] = pick(rng, [(104, 136, 72), (126, 138, 84)])
    return backdrop


def _skyline(canvas: Canvas, rng: np.random.Generator) -> None:
    for x in range(-200, 200, 16):
        canvas.front((x, x + rng.uniform(12, 22)), (0, rng.uniform(6, 34)), 260, pick(rng, [(164, 178, 198)], 5))


def _road(canvas: Canvas, rng: np.random.Generator, road: Span, lanes: int) -> None:
    whole, paving, marking = (_NEAREST, FAR), pick(rng, [(168, 164, 158), (176, 162, 146)], 5), (226, 226, 218)
    pavements = (road[0] - _PAVEMENT, road[1] + _PAVEMENT)
    asphalt = shade((100, 101, 106), rng.uniform(0.8, 1.2))
    canvas.ground(pavements, whole, paving)
    for z in range(4, 24, 2):
        canvas.ground(pavements, (z, z + 0.03), shade(paving, 0.9))
    canvas.ground((road[0] - 0.2, road[1] + 0.2), whole, shade(paving, 1.18))
    canvas.ground(road, whole, asphalt)
    for _ in range(3):
        x, start = rng.uniform(road[0], road[1] - 1.5), rng.uniform(4, 22)
        canvas.ground((x, x + 1.5), (start, start + rng.uniform(1, 4)), shade(asphalt, rng.uniform(0.88, 1.08)))
    phase = _NEAREST + rng.uniform(0, 4)
    for lane, dash in product(range(1, lanes), range(10)):
        x = road[0] + lane * _LANE
        canvas.ground((x - 0.06, x + 0.06), (phase + 6 * dash, phase + 6 * dash + 2.6), marking)
    if rng.random() < 0.25:
        start = rng.uniform(6, 16)
        for x in np.arange(road[0] + 0.3, road[1] - 0.5, 1.0).tolist():
            canvas.ground((x, x + 0.5), (start, start + 2.2), marking)


def _roadside(canvas: Canvas, rng: np.random.Generator, edge: float, outwards: int) -> None:
    """A row of houses, or a park."""
    if rng.random() < 0.25:
        for z in sorted(rng.uniform(14, 80, 12).tolist(), reverse=True):
            x = edge + outwards * rng.uniform(2, 16)
            things.tree(canvas, Thing(things.tree, (x - 2.4, x + 2.4), rng.uniform(5, 8), (z, z)), rng)
        return
    ends = 4 + np.cumsum(np.append(0, rng.uniform(7, 16, 7)))
    for near, far in zip(ends[-2::-1].tolist(), ends[:0:-1].tolist(), strict=True):
        wall, floors = edge + outwards * rng.uniform(0, 1.5), int(rng.integers(2, 5))
        colour, glass, back = pick(rng, _WALLS), pick(rng, _WINDOWS, 5), wall + outwards * 12
        far -= rng.uniform(0, 2.5)
        canvas.block((min(wall, back), max(wall, back)), (0, 3 * floors + 0.6), (near, far), colour)
        canvas.side(wall, (3 * floors + 0.2, 3 * floors + 0.6), (near, far), shade(colour, 0.58), solid=False)
        for floor in range(floors if near < 55 else 0):
            y = (3 * floor + 1.0, 3 * floor + 2.5)
            canvas.front((wall + outwards * 0.8, wall + outwards * 1.9), y, near, glass, solid=False)
            for z in np.arange(near + 0.8, far - 1.5, 2.6).tolist():
                canvas.side(wall, y, (z, z + 1.3), glass, solid=False)


def _on_pavement(rng: np.random.Generator, road: Span, nearest: float, farthest: float) -> float:
    """An x on either pavement, between those distances from the kerb."""
    offset = rng.uniform(nearest, farthest)
    return road[0] - offset if rng.random() < 0.5 else road[1] + offset


def _traffic(rng: np.random.Generator, road: Span, lanes: int) -> Iterator[Thing]:
    """Candidates of real sizes, at distances that make most of them 14 to 90 pixels."""
    for label in [1] * int(rng.integers(0, 3)) + [0] * int(rng.integers(4, 9)):
        lane, scale = int(rng.integers(lanes)), rng.uniform(0.94, 1.06)
        x = road[0] + (lane + 0.5) * _LANE + rng.uniform(-0.3, 0.3)
        half, height, length, z = (1.2, 3.1, 6.5, rng.uniform(11, 25)) if label else (0.9, 1.5, 4.2, rng.uniform(6, 23))
        extent = (x - half * scale, x + half * scale)
        yield Thing(_PAINTERS[label], extent, height * scale, (z, z + length), oncoming=lane < lanes // 2)
    for _ in range(rng.integers(2, 6)):
        x = rng.uniform(*road) if rng.random() < 0.25 else _on_pavement(rng, road, 0.8, 2.4)
        z = rng.uniform(5.5, 17)
        yield Thing(things.person, (x - 0.33, x + 0.33), rng.uniform(1.6, 1.84), (z, z + 0.05))
    for _ in range(rng.integers(1, 4)):
        x, z, half = _on_pavement(rng, road, 1, 2.4), rng.uniform(7, 24), rng.uniform(0.25, 0.6)
        yield Thing(things.street_box, (x - half, x + half), rng.uniform(0.8, 1.3), (z, z + 0.6))


def _tall_things(rng: np.random.Generator, road: Span) -> Iterator[Thing]:
    """They are thin at the height of the traffic, so they never hide a whole object."""
    for paint, count, half, height, offset in (
        (things.tree, rng.integers(2, 7), 1.5, 6.0, 2.6),
        (things.lamp_post, rng.integers(1, 4), 0.05, 5.5, 0.4),
        (things.road_sign, rng.integers(0, 3), 0.3, 2.7, 0.5),
    ):
        for z in rng.uniform(11, 48, count).tolist():
            x = _on_pavement(rng, road, offset, offset + 0.2)
            yield Thing(paint, (x - half, x + half), height * rng.uniform(0.9, 1.1), (z, z))


def _without_crowding(canvas: Canvas, candidates: Iterator[Thing]) -> list[tuple[Thing, list[float]]]:
    """Those that collide with no earlier one and leave every box mostly in view, each with its box."""
    kept: list[tuple[Thing, list[float]]] = []
    for thing in candidates:
        corners = np.array([canvas.project(*corner) for corner in product(thing.x, (0, thing.height), thing.z)])
        whole = [*corners.min(axis=0), *corners.max(axis=0)]
        box = np.clip(whole, 0, (WIDTH, HEIGHT) * 2).round(1).tolist()
        if _common(box, box) < (1 - _MOST_HIDDEN) * _common(whole, whole):
            continue
        if any(_shared(thing.x, other.x) and _shared(thing.z, other.z) for other, _ in kept):
            continue
        trial = [*kept, (thing, box)]
        if all(
            sum(_common(own, cover) for other, cover in trial if other.z[0] < it.z[0])
            <= _MOST_HIDDEN * _common(own, own)
            for it, own in trial
        ):
            kept = trial
    return kept


def _shared(a: Span, b: Span) -> float:
    return max(0.0, min(a[1], b[1]) - max(a[0], b[0]))


def _common(a: list[float], b: list[float]) -> float:
    return _shared((a[0], a[2]), (b[0], b[2])) * _shared((a[1], a[3]), (b[1], b[3]))
