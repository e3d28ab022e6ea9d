"""Average precision, precision and recall, counted from matches. All are fractions, or None where undefined."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .matching import IOUS, SIZE_LANES, Matches

RECALLS = np.linspace(0, 1, 101)  # where COCO reads the curve
PROTOCOLS = {
    "coco": "COCO protocol: 101-point AP, at most 100 detections an image and class",
    "voc": "Pascal VOC protocol: all-point AP, IoU strictly above the threshold",
}
_VALUES_AT_ONCE = 2_000_000  # draws x detections


def score(
    matches: Matches, class_names: Sequence[str], threshold: float = 0.25, images: Sequence[int] | None = None
) -> dict[str, Any]:
    """`map50`, `map` (IoU 0.5 to 0.95), `precision`, `recall` and `ap50` by class, on `images` or else on all.

    Precision and recall pool the classes, at IoU 0.5, over detections that score `threshold` or more.
    """
    weights = _weights(matches, images)
    by_iou = np.concatenate([average_precision(matches, weights, lane) for lane in range(len(IOUS))])
    hits, false, objects = counts_by_image(matches, threshold) @ weights[0]
    return {
        "map50": defined(mean_defined(by_iou[0])),
        "map": defined(mean_defined(by_iou.ravel())),
        "precision": float(hits / (hits + false)) if hits + false else None,
        "recall": float(hits / objects) if objects else None,
        "ap50": {name: defined(value) for name, value in zip(class_names, by_iou[0], strict=True)},
    }


def map50_by_size(matches: Matches) -> dict[str, float | None]:
    weights = _weights(matches)
    return {
        size: defined(mean_defined(average_precision(matches, weights, lane)[0])) for size, lane in SIZE_LANES.items()
    }


def precision_curves(matches: Matches) -> NDArray[np.float64]:
    """(classes, 101): the best precision at each of RECALLS or beyond, at IoU 0.5. NaN for a class without objects."""
    weights = _weights(matches)
    curves = np.full((matches.class_count, len(RECALLS)), np.nan)
    for index, objects in enumerate(matches.objects[0].sum(axis=0)):
        if objects:
            hits, precision = _envelope(*_ranked(matches, 0, index), weights)
            curves[index] = np.append(precision[0], 0)[np.searchsorted(hits[0] / objects, RECALLS)]
    return curves


def counts_by_image(matches: Matches, threshold: float) -> NDArray[np.int64]:
    """(3, images): true positives, false positives and objects, at IoU 0.5 and scores of `threshold` or more."""
    shown = matches.scores >= threshold
    hits, false = (
        np.bincount(matches.images[shown & outcome[0]], minlength=matches.image_count)
        for outcome in (matches.hit, matches.false)
    )
    return np.stack([hits, false, matches.objects[0].sum(axis=1)])


def average_precision(matches: Matches, weights: NDArray[np.int32], lane: int = 0) -> NDArray[np.float64]:
    """(draws, classes), where `weights` (draws, images) says how often each image counts. NaN without objects."""
    objects = weights @ matches.objects[lane].astype(np.float64)
    result = np.zeros_like(objects)
    for index in range(matches.class_count):
        ranked = _ranked(matches, lane, index)
        step = max(1, _VALUES_AT_ONCE // (len(ranked[0]) + len(ranked[1]) + 1))
        for start in range(0, len(weights), step):
            draws = slice(start, start + step)
            hits, precision = _envelope(*ranked, weights[draws])
            covered = hits / np.maximum(objects[draws, index, None], 1)
            if matches.protocol == "coco":
                covered = np.searchsorted(RECALLS, covered, "right") / len(RECALLS)
            result[draws, index] = (precision * np.diff(covered, axis=1, prepend=0)).sum(axis=1)
    # Rounded, so that a perfect detector scores exactly 1 and no verdict rests on the order of a sum.
    return np.where(objects > 0, result.round(12), np.nan)


def mean_defined(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean over the last axis of what is not NaN; NaN, without NumPy's warning, where nothing is."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def defined(value: float | NDArray[np.float64]) -> float | None:
    return None if np.isnan(value) else float(value)


def _weights(matches: Matches, images: Sequence[int] | None = None) -> NDArray[np.int32]:
    if images is None:
        return np.ones((1, matches.image_count), np.int32)
    return np.bincount(np.asarray(images, np.int64), minlength=matches.image_count).astype(np.int32)[None]


def _ranked(matches: Matches, lane: int, index: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """For one class: the image of each hit, that of each false positive, and how many of those outrank each hit."""
    rows = matches.of_class(index)
    hits = np.flatnonzero(matches.hit[lane, rows])
    # False positives below the last hit change no AP, and they are most of them.
    false = np.flatnonzero(matches.false[lane, rows][: hits.max(initial=0)])
    return matches.images[rows][hits], matches.images[rows][false], np.searchsorted(false, hits)


def _envelope(
    hit_images: NDArray[np.int64],
    false_images: NDArray[np.int64],
    outranked_by: NDArray[np.int64],
    weights: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Both (draws, hits): the hits so far, and the best precision from there on."""
    hits = np.cumsum(weights.take(hit_images, axis=1), axis=1, dtype=np.int32)
    false = np.zeros((len(weights), len(false_images) + 1), np.int32)
    np.cumsum(weights.take(false_images, axis=1), axis=1, dtype=np.int32, out=false[:, 1:])
    precision = hits / np.maximum(hits + false.take(outranked_by, axis=1), 1)
    return hits, np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
