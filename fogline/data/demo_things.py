"""What stands in the demo's streets: the three classes, and things that are not to be detected."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .demo_canvas import Canvas, Colour, Span, facing_side, pick, shade

_PAINT = [(196, 38, 40), (36, 78, 160), (226, 228, 230), (40, 42, 48), (150, 155, 162), (230, 180, 40), (40, 118, 84)]
_CARGO = [(232, 232, 226), (214, 120, 40), (60, 100, 165), (176, 52, 46), (190, 194, 198), (70, 130, 96)]
_CLOTHES = [(205, 50, 56), (44, 90, 185), (238, 200, 60), (34, 36, 44), (235, 235, 232), (50, 140, 90), (140, 70, 150)]
_TROUSERS = [(36, 48, 84), (32, 32, 36), (96, 76, 56), (70, 74, 82)]
_SKIN = [(240, 200, 170), (205, 155, 115), (150, 100, 70), (100, 66, 48)]
_HAIR = [(30, 26, 24), (84, 56, 34), (196, 166, 96), (170, 170, 170)]
_LEAVES = [(62, 118, 54), (84, 134, 52), (48, 100, 62), (140, 140, 50)]
_TYRE, _GLASS, _METAL, _SHADOW = (22, 22, 24), (44, 60, 76), (78, 82, 88), (44, 45, 50)
_HEADLAMP, _TAIL_LAMP = (255, 246, 206), (236, 40, 30)


@dataclass(frozen=True)
class Thing:
    """Its extent in metres, and how to paint it there."""

    paint: Callable[[Canvas, "Thing", np.random.Generator], None]
    x: Span
    height: float
    z: Span
    oncoming: bool = False

    def across(self, start: float, end: float) -> Span:
        return _part(self.x, start, end)

    def up(self, start: float, end: float) -> Span:
        return start * self.height, end * self.height

    def along(self, start: float, end: float) -> Span:
        return _part(self.z, start, end)

    @property
    def middle(self) -> float:
        return sum(self.x) / 2


def _part(span: Span, start: float, end: float) -> Span:
    return span[0] + start * (span[1] - span[0]), span[0] + end * (span[1] - span[0])


def car(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    colour, near = pick(rng, _PAINT, 18), it.z[0]
    _underside(canvas, it)
    canvas.block(it.x, it.up(0.16, 0.6), it.z, colour)
    cabin = it.along(0.25, 0.9) if it.oncoming else it.along(rng.uniform(0.02, 0.16), 0.72)
    if (wall := facing_side(it.across(0.05, 0.95))) is not None:
        top = wall + (0.17 if wall > 0 else -0.17)
        sill, roof = it.up(0.6, 1)
        flank = [(wall, sill, cabin[0]), (wall, sill, cabin[1]), (top, roof, cabin[1] - 0.5), (top, roof, cabin[0])]
        canvas.polygon(flank, shade(colour, 0.78), cabin[0] + 0.5)
        for start, end in (_part(cabin, 0.06, 0.42), _part(cabin, 0.5, 0.86)):
            low, high = it.up(0.65, 0.92)
            canvas.polygon([(wall, low, start), (wall, low, end), (top, high, end), (top, high, start)], _GLASS)
    canvas.front(it.across(0.05, 0.95), it.up(0.6, 1), cabin[0], shade(colour, 1.05), taper=0.17)
    canvas.front(it.across(0.12, 0.88), it.up(0.66, 0.92), cabin[0], _GLASS, solid=False, taper=0.12)
    canvas.front(it.x, it.up(0.16, 0.25), near, shade(colour, 0.5), solid=False)
    _wheels_and_lamps(canvas, it, radius=0.32, lamps=it.up(0.43, 0.53))


def truck(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    cab, cargo, near = pick(rng, _PAINT), pick(rng, _CARGO, 18), it.z[0]
    _underside(canvas, it)
    if it.oncoming:
        canvas.block(it.x, it.up(0.22, 1), it.along(0.12, 1), cargo)
        canvas.block(it.across(0.02, 0.98), it.up(0.14, 0.8), it.along(0, 0.12), cab)
        canvas.front(it.across(0.1, 0.9), it.up(0.5, 0.74), near, _GLASS, solid=False)
    else:
        canvas.block(it.across(0.02, 0.98), it.up(0.14, 0.78), it.along(0.78, 1), cab)
        canvas.block(it.x, it.up(0.26, 1), it.along(0, 0.76), cargo)
        canvas.front(it.x, it.up(0.14, 0.26), near, _METAL)
        for door in (0.06, 0.52):
            canvas.front(it.across(door, door + 0.42), it.up(0.3, 0.96), near, shade(cargo, 0.88), solid=False)
    if (wall := facing_side(it.x)) is not None:
        canvas.side(wall, it.up(0.58, 0.72), it.along(0.2, 0.7), shade(cab, 0.8), solid=False)
    _wheels_and_lamps(canvas, it, radius=0.46, lamps=it.up(0.18, 0.25))


def _underside(canvas: Canvas, it: Thing) -> None:
    canvas.ground(it.across(-0.02, 1.02), it.z, _SHADOW)
    for left in (0.03, 0.81):
        canvas.front(it.across(left, left + 0.16), (0, 0.55), it.z[0] + 0.1, _TYRE)


def _wheels_and_lamps(canvas: Canvas, it: Thing, radius: float, lamps: Span) -> None:
    if (wall := facing_side(it.x)) is not None:
        for z in it.along(0.2, 0.82):
            canvas.oval((wall, radius, z), radius * abs(wall) / z, radius, _TYRE)
            canvas.oval((wall, radius, z), radius * abs(wall) / z / 2, radius / 2, (150, 152, 156), solid=False)
    lamp, middle = (_HEADLAMP, _TYRE) if it.oncoming else (_TAIL_LAMP, (228, 226, 210))
    for left in (0.05, 0.77):
        canvas.front(it.across(left, left + 0.18), lamps, it.z[0], lamp, solid=False)
    canvas.front(it.across(0.37, 0.63), (lamps[0] - 0.14, lamps[1] - 0.16), it.z[0], middle, solid=False)


def person(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    top, trousers, skin, z = pick(rng, _CLOTHES, 18), pick(rng, _TROUSERS), pick(rng, _SKIN), it.z[0]
    half, stride, tall = (it.x[1] - it.x[0]) / 2, rng.uniform(0.3, 0.75), it.height

    def limb(start: Span, end: Span, width: float, colour: Colour) -> None:
        ends = [(start, -width), (start, width), (end, width * 0.7), (end, -width * 0.7)]
        canvas.polygon([(it.middle + x * half + side, y * tall, z) for (x, y), side in ends], colour, z)

    canvas.oval((it.middle, 0.02, z), half, 0.04, _SHADOW, solid=False)
    for sign in (-1, 1):
        limb((sign * 0.26, 0.5), (sign * stride, 0), 0.085, trousers)
        limb((sign * 0.6, 0.81), (sign * 0.88, 0.5), 0.055, shade(top, 0.82))
        canvas.oval((it.middle + sign * 0.86 * half, 0.48 * tall, z), 0.04, 0.05, skin)
    limb((0, 0.83), (0, 0.47), 0.21, top)
    canvas.oval((it.middle, tall - 0.115, z), 0.11, 0.115, pick(rng, _HAIR))
    canvas.oval((it.middle, tall - 0.17, z), 0.09, 0.11, skin)


def tree(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    leaves, z, radius = pick(rng, _LEAVES), it.z[0], (it.x[1] - it.x[0]) / 2
    canvas.front((it.middle - 0.13, it.middle + 0.13), it.up(0, 0.7), z, (86, 66, 48), taper=0.04)
    for light in np.linspace(0.7, 1.25, 7).tolist():
        dx, dy = rng.uniform(-0.5, 0.5, 2).tolist()
        size = radius * (1.3 - 0.68 * light)
        canvas.oval((it.middle + dx * radius, it.height + (dy - 1) * radius, z), size, size, shade(leaves, light))


def lamp_post(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    tip, z = it.middle - (1.2 if it.middle > 0 else -1.2), it.z[0]
    canvas.front(it.x, it.up(0, 1), z, _METAL, taper=0.02)
    canvas.front((it.middle, tip), it.up(0.99, 1), z, _METAL)
    canvas.oval((tip, it.height - 0.08, z), 0.28, 0.08, (226, 224, 200))


def road_sign(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    centre = (it.middle, it.height - 0.3, it.z[0])
    canvas.front((it.middle - 0.03, it.middle + 0.03), it.up(0, 0.9), it.z[0], (132, 136, 140))
    canvas.oval(centre, 0.3, 0.3, pick(rng, [(205, 40, 40), (36, 90, 190), (240, 196, 40)]))
    canvas.oval(centre, 0.19, 0.19, (240, 240, 236), solid=False)


def street_box(canvas: Canvas, it: Thing, rng: np.random.Generator) -> None:
    """A bin or a cabinet, in the vehicles' colours so that colour alone finds no vehicle."""
    colour = pick(rng, _PAINT)
    canvas.block(it.x, it.up(0, 1), it.z, colour)
    canvas.front(it.x, it.up(0.84, 1), it.z[0], shade(colour, 0.6), solid=False)
