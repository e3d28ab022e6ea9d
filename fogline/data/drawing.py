"""Boxes drawn on a copy of an image. They are in that image's pixels."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from ..images import Image
from .dataset import printable
from .model import ANY_CLASS, Detections, Kind, Labels

Colour = tuple[int, int, int]

# All light enough to carry black text, and far from the greys of fog.
PALETTE: tuple[Colour, ...] = (
    (255, 176, 0),
    (0, 200, 255),
    (255, 105, 180),
    (80, 220, 100),
    (190, 150, 255),
    (255, 110, 80),
    (240, 240, 60),
    (0, 220, 190),
    (130, 170, 255),
    (205, 160, 110),
)
GREY: Colour = (160, 160, 160)
LONGEST_CAPTION = 40


class _Mark(NamedTuple):
    box: list[float]
    caption: str
    colour: Colour


def class_colour(index: int) -> Colour:
    return PALETTE[index % len(PALETTE)]


def draw_labels(image: Image, labels: Labels, classes: Sequence[str]) -> Image:
    """Objects in their class's colour; ignored boxes and regions in grey, beneath them."""
    objects, ignored = [], []
    for box, index, kind in zip(labels.boxes.tolist(), labels.classes.tolist(), labels.kinds.tolist(), strict=True):
        if kind == Kind.OBJECT:
            objects.append(_Mark(box, classes[index], class_colour(index)))
        else:
            ignored.append(_Mark(box, "ignored" if index == ANY_CLASS else f"{classes[index]} (ignored)", GREY))
    return _draw(image, objects + ignored)


def draw_detections(image: Image, detections: Detections, classes: Sequence[str]) -> Image:
    """Every detection given, with its score; the caller applies a threshold."""
    rows = zip(detections.boxes.tolist(), detections.classes.tolist(), detections.scores.tolist(), strict=True)
    return _draw(image, [_Mark(box, f"{classes[i]} {score:.2f}", class_colour(i)) for box, i, score in rows])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Matplotlib's DejaVu, found without the slow import; Pillow's own font lacks accents."""
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _draw(image: Image, marks: Sequence[_Mark]) -> Image:
    """Earlier marks lie on top, and a caption that would cover an earlier one is left off."""
    canvas = PIL.Image.fromarray(image).copy()
    pen = ImageDraw.Draw(canvas)
    scale = (canvas.width * canvas.height) ** 0.5
    line, size = max(1, round(scale / 400)), max(10, round(scale / 60))
    font, tall = _font(size), size + size // 3
    for (x1, y1, x2, y2), _, colour in reversed(marks):
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=line)
    taken: list[tuple[float, float, float, float]] = []
    for (x1, y1, _, _), caption, colour in marks:
        text = printable(caption)[:LONGEST_CAPTION]
        wide = pen.textlength(text, font) + 4
        left, top = max(0.0, min(x1, canvas.width - wide)), y1 - tall if y1 >= tall else max(0.0, y1)
        if not any(left < c and a < left + wide and top < d and b < top + tall for a, b, c, d in taken):
            taken.append((left, top, left + wide, top + tall))
            pen.rectangle(taken[-1], fill=colour)
            pen.text((left + 2, top + 1), text, fill=(0, 0, 0), font=font)
    return np.array(canvas)
