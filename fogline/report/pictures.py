"""The page's photos, small and inlined."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..data.drawing import draw_detections, draw_labels
from ..data.reading import load_images
from ..evaluation.verdict import BASELINE
from ..images import Image, WorkingSize, resize
from .context import ReportContext, Strip

_SHOWN_AT = WorkingSize(short_side=360, long_side=480)
_EXAMPLES = 2  # of a set, and of each of its gains and losses
# Colour at full resolution, or the thin lines of boxes turn grey.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class Row:
    title: str
    pictures: list[tuple[str, str]]  # caption, data URI


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def strip_row(strip: Strip) -> Row:
    images = {caption: _depth_colours(each) if each.ndim == 2 else each for caption, each in strip.pictures.items()}
    return Row(strip.title, [(caption, _jpeg(_fitted(image))) for caption, image in images.items()])


def gallery(name: str, comparison: Mapping[str, Any], context: ReportContext) -> dict[str, list[Row]]:
    """One set's labels, the baseline's detections and the recommended model's, in rows under their headings."""
    if name not in context.sets:
        return {}
    test = context.sets[name]
    present = [method for method, by_set in context.found.items() if by_set.get(name)]
    preferred = dict.fromkeys([BASELINE, comparison["recommended"]["method"], *present])
    methods = [method for method in preferred if method in present][:2]
    count = len(test.data.photos)
    spaced = range(0, count, max(1, -(-count // _EXAMPLES)))
    groups = {"Examples": [(index, "") for index in context.chosen.get(name, spaced)]}
    if test.role in ("val", "test") and methods:
        for way, changes in comparison["changes"][name].get(methods[-1], {}).items():
            rows = [(each["image"], f" ({each['change']:+.3g})") for each in changes[:_EXAMPLES]]
            groups[f"Where {methods[-1]} {way} most"] = rows

    def row(index: int, remark: str) -> Row:
        photo, classes = test.data.photos[index], test.data.classes
        image = _fitted(next(load_images([photo])))
        scale = image.shape[1] / photo.width, image.shape[0] / photo.height
        drawn = [("labels", draw_labels(image, test.data.labels[index].scaled(*scale), classes))]
        for method in methods:
            found = context.found[method][name][0][index].above(comparison["threshold"])
            drawn.append((method, draw_detections(image, found.scaled(*scale), classes)))
        return Row(photo.name + remark, [(caption, _jpeg(picture)) for caption, picture in drawn])

    return {title: [row(*each) for each in shown] for title, shown in groups.items() if shown}


def _fitted(image: Image) -> Image:
    return resize(image, *_SHOWN_AT.of(image.shape[1], image.shape[0]))


def _jpeg(image: Image) -> str:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), _JPEG)
    return data_uri("image/jpeg", encoded.tobytes())


def _depth_colours(depth: np.ndarray) -> Image:
    """By rank, which shows near and far alike whatever the unit. Infinite and missing values count as farthest."""
    ordered = np.sort(depth[::4, ::4], axis=None)
    nearness = (255 - 255 * np.searchsorted(ordered, depth) // len(ordered)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(nearness, cv2.COLORMAP_MAGMA)[..., ::-1], np.uint8)
