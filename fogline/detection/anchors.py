"""Anchors fitted to a data set: k-means on box shapes, with 1 - IoU as the distance."""

import numpy as np
from numpy.typing import NDArray

from ..errors import FoglineError
from .protocol import Anchors

MOST_BOXES = 20_000  # a sample this large gives the same anchors as a million boxes
RESTARTS = 5
MOST_ROUNDS = 100


def shape_iou(sizes: NDArray[np.float64], anchors: NDArray[np.float64]) -> NDArray[np.float64]:
    """IoU (N, K) of widths and heights (N, 2) and (K, 2), as boxes that share a centre."""
    shared = np.minimum(sizes[:, :1], anchors[:, 0]) * np.minimum(sizes[:, 1:], anchors[:, 1])
    return shared / (sizes.prod(1)[:, None] + anchors.prod(1) - shared)


def fit_anchors(sizes: np.ndarray, count: int, seed: int) -> Anchors:
    """`count` anchors, small to large, for box widths and heights (N, 2) in pixels. Boxes without area are left out."""
    sizes = np.asarray(sizes, np.float64).reshape(-1, 2)
    sizes = sizes[(np.isfinite(sizes) & (sizes > 0)).all(1)]
    if not len(sizes):
        raise FoglineError(
            "There is no box to fit anchors to. Check the source's labels, or use the published anchors."
        )
    random = np.random.default_rng(seed)
    if len(sizes) > MOST_BOXES:
        sizes = random.choice(sizes, MOST_BOXES, replace=False)
    distinct = np.unique(sizes.round(2).clip(0.01), axis=0)
    if len(distinct) <= count:
        anchors = _fill(distinct, count)
    else:
        tries = [_cluster(sizes, count, random) for _ in range(RESTARTS)]
        anchors = max(tries, key=lambda anchors: shape_iou(sizes, anchors).max(1).mean())
    anchors = anchors[np.argsort(anchors.prod(1), kind="stable")].round(2).clip(0.01)
    return tuple((width, height) for width, height in anchors.tolist())


def _fill(shapes: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Too few shapes to cluster: add ever smaller and larger ones, which scale jitter will have use for."""
    ordered = shapes[np.argsort(shapes.prod(1))]
    extra = [
        ordered[-1] * 1.3 ** (index // 2 + 1) if index % 2 else ordered[0] / 1.3 ** (index // 2 + 1)
        for index in range(count - len(shapes))
    ]
    return np.vstack([ordered, *extra])


def _cluster(sizes: NDArray[np.float64], count: int, random: np.random.Generator) -> NDArray[np.float64]:
    anchors = sizes[[random.integers(len(sizes))]]
    while len(anchors) < count:  # k-means++
        odds = (1 - shape_iou(sizes, anchors).max(1)) ** 2
        anchors = np.vstack([anchors, sizes[random.choice(len(sizes), p=odds / odds.sum())]])
    nearest = np.full(len(sizes), -1)
    for _ in range(MOST_ROUNDS):
        before, nearest = nearest, shape_iou(sizes, anchors).argmax(1)
        if (before == nearest).all():
            break
        for index in np.unique(nearest):
            # The median, since a mean is pulled towards the large boxes of a cluster.
            anchors[index] = np.median(sizes[nearest == index], axis=0)
    return anchors
