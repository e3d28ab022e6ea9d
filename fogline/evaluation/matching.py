"""Detections are matched to the truth once; every metric, subset and bootstrap draw then only counts the matches.

A *lane* is one IoU threshold with one range of object sizes. All lanes and many images are matched together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..data.model import ANY_CLASS, Detections, Kind, Labels

Protocol = Literal["coco", "voc"]

IOUS = np.linspace(0.5, 0.95, 10)  # lanes 0 to 9, over all sizes
SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, np.inf)}  # box area, in pixels
SIZE_LANES = {name: len(IOUS) + place for place, name in enumerate(SIZES)}  # at IoU 0.5
COCO_DETECTIONS = 100  # for each image and class

_LANE_IOUS = np.concatenate([IOUS, np.full(len(SIZES), 0.5)])
_LANE_AREAS = np.array([(0.0, np.inf)] * len(IOUS) + list(SIZES.values()))
_PAIRS_AT_ONCE = 500_000  # bounds memory, however crowded the images are


@dataclass(frozen=True, eq=False)
class Matches:
    """Detections, ordered by class and then by falling score. One that is neither `hit` nor `false` is ignored."""

    protocol: Protocol
    starts: NDArray[np.int64]  # (classes + 1,) where each class's detections begin
    images: NDArray[np.int64]  # (D,) index of the image
    scores: NDArray[np.float64]  # (D,)
    hit: NDArray[np.bool_]  # (lanes, D) true positives
    false: NDArray[np.bool_]  # (lanes, D) false positives
    objects: NDArray[np.int32]  # (lanes, images, classes) how many there are to find

    @property
    def image_count(self) -> int:
        return self.objects.shape[1]

    @property
    def class_count(self) -> int:
        return self.objects.shape[2]

    def of_class(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Each detection and true box, of one image and class, that overlap by 0.5 or more."""

    found: NDArray[np.int64]
    true: NDArray[np.int64]
    overlap: NDArray[np.float64]

    def __getitem__(self, index: np.ndarray) -> "_Pairs":
        return _Pairs(self.found[index], self.true[index], self.overlap[index])


def match(truth: Sequence[Labels], found: Sequence[Detections], classes: int, protocol: Protocol = "coco") -> Matches:
    """Match each image's detections, whose classes lie in [0, classes), to its labels.

    `coco` follows pycocotools: by falling score, each of an image's best 100 detections of a class takes the free box
    that it overlaps most, objects before ignored boxes. `voc` ties every detection to the box that it overlaps most,
    free or not, and the overlap must exceed the threshold. In both, a region excuses any number of detections.
    """
    if len(truth) != len(found):
        raise ValueError(f"There are labels for {len(truth)} images and detections for {len(found)}.")
    true, true_groups = _flat_truth(truth, classes)
    guesses, groups = _flat_detections(found, classes, COCO_DETECTIONS if protocol == "coco" else None)
    wanted = _in_lanes(true.boxes) & (true.kinds == Kind.OBJECT)[:, None]

    hit = np.zeros((len(guesses), len(_LANE_IOUS)), bool)
    excused = ~_in_lanes(guesses.boxes)
    taken = np.zeros_like(wanted)
    for pairs in _overlaps(guesses.boxes, groups, true, true_groups):
        region = true.kinds[pairs.true] == Kind.REGION
        inside = pairs[region]
        np.logical_or.at(excused, inside.found, inside.overlap[:, None] >= _LANE_IOUS)
        if protocol == "coco":
            _match_coco(pairs, groups, true.kinds, wanted, taken, hit, excused)
        else:
            _match_voc(pairs[~region], wanted, taken, hit, excused)

    order = np.lexsort((-guesses.scores, guesses.classes))
    objects = [np.bincount(true_groups[lane], minlength=len(truth) * classes) for lane in wanted.T]
    return Matches(
        protocol=protocol,
        starts=np.searchsorted(guesses.classes[order], np.arange(classes + 1)),
        images=groups[order] // classes,
        scores=guesses.scores[order],
        hit=np.ascontiguousarray(hit[order].T),
        false=np.ascontiguousarray(~(hit | excused)[order].T),
        objects=np.array(objects, np.int32).reshape(len(_LANE_IOUS), len(truth), classes),
    )


def box_areas(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _in_lanes(boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(N, lanes): whether each box has a size that the lane scores."""
    areas = np.abs(box_areas(boxes))[:, None]
    return (areas >= _LANE_AREAS[:, 0]) & (areas <= _LANE_AREAS[:, 1])


def _flat_truth(truth: Sequence[Labels], classes: int) -> tuple[Labels, NDArray[np.int64]]:
    """All labels, ordered by group (image x classes + class), with ANY_CLASS boxes repeated for every class."""
    parts = [Labels.of(), *truth]
    every = Labels(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.classes for part in parts]),
        np.concatenate([part.kinds for part in parts]),
    )
    images = np.repeat(np.arange(len(truth)), [len(labels) for labels in truth])
    rows, named = np.nonzero((every.classes[:, None] == np.arange(classes)) | (every.classes == ANY_CLASS)[:, None])
    groups = images[rows] * classes + named
    order = np.argsort(groups, kind="stable")
    return every[rows[order]], groups[order]


def _flat_detections(
    found: Sequence[Detections], classes: int, limit: int | None
) -> tuple[Detections, NDArray[np.int64]]:
    """All detections, ordered by group and then by falling score, at most `limit` of a group."""
    every = Detections(
        np.concatenate([np.zeros((0, 4)), *(part.boxes for part in found)]),
        np.concatenate([np.zeros(0), *(part.scores for part in found)]),
        np.concatenate([np.zeros(0, np.int64), *(part.classes for part in found)]),
    )
    if ((every.classes < 0) | (every.classes >= classes)).any():
        raise ValueError(f"A detection's class lies outside 0 to {classes - 1}.")
    groups = np.repeat(np.arange(len(found)), [len(part) for part in found]) * classes + every.classes
    order = np.lexsort((-every.scores, groups))
    if limit is not None:
        order = order[_ranks(groups[order]) < limit]
    return every[order], groups[order]


def _ranks(ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each value's place among its equals."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _run_starts(ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(np.diff(ordered, prepend=-1))


def _overlaps(
    boxes: NDArray[np.float64], groups: NDArray[np.int64], true: Labels, true_groups: NDArray[np.int64]
) -> Iterator[_Pairs]:
    """Pairs in the order of the detections, a bounded number at a time."""
    first = np.searchsorted(true_groups, groups)
    counts = np.searchsorted(true_groups, groups, "right") - first
    areas, true_areas = box_areas(boxes), box_areas(true.boxes)
    ours, theirs = np.ascontiguousarray(boxes.T), np.ascontiguousarray(true.boxes.T)

    def shared(axis: int, found: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.float64]:
        far = np.minimum(ours[axis + 2][found], theirs[axis + 2][other])
        return far - np.maximum(ours[axis][found], theirs[axis][other])

    for batch in np.split(np.arange(len(boxes)), _run_starts(np.cumsum(counts) // _PAIRS_AT_ONCE)[1:]):
        each = counts[batch]
        found = np.repeat(batch, each)
        other = np.arange(len(found)) + np.repeat(first[batch] - (np.cumsum(each) - each), each)
        width = shared(0, found, other)
        across = np.flatnonzero(width > 0)
        found, other = found[across], other[across]
        common = width[across] * np.maximum(shared(1, found, other), 0)
        whole = np.where(true.kinds[other] == Kind.REGION, areas[found], areas[found] + true_areas[other] - common)
        overlap = np.divide(common, whole, out=np.zeros_like(common), where=common > 0)
        yield _Pairs(found, other, overlap)[overlap >= IOUS[0]]


def _match_coco(
    pairs: _Pairs,
    groups: NDArray[np.int64],
    kinds: NDArray[np.uint8],
    wanted: NDArray[np.bool_],
    taken: NDArray[np.bool_],
    hit: NDArray[np.bool_],
    excused: NDArray[np.bool_],
) -> None:
    """Greedy matching, in rounds: the best detection of every group, then the second best, and so on."""
    starts = _run_starts(pairs.found)
    rounds = np.repeat(_ranks(groups[pairs.found[starts]]), np.diff(starts, append=len(pairs.found)))
    # The order is stable, so of equal overlaps the later box comes last and wins, as in pycocotools.
    order = np.lexsort((pairs.overlap, pairs.found, rounds))
    for chosen in np.split(order, _run_starts(rounds[order])[1:]):
        now, count = pairs[chosen], len(chosen)
        free = ~taken[now.true] | (kinds[now.true] == Kind.REGION)[:, None]
        merit = np.arange(count)[:, None] + count * wanted[now.true]
        best = np.maximum.reduceat(
            np.where(free & (now.overlap[:, None] >= _LANE_IOUS), merit, -1), _run_starts(now.found)
        )
        rows, lanes = np.nonzero(best >= 0)
        is_object, winner = np.divmod(best[rows, lanes], count)
        taken[now.true[winner], lanes] = True
        hit[now.found[winner], lanes] = is_object
        excused[now.found[winner], lanes] = True


def _match_voc(
    pairs: _Pairs,
    wanted: NDArray[np.bool_],
    taken: NDArray[np.bool_],
    hit: NDArray[np.bool_],
    excused: NDArray[np.bool_],
) -> None:
    """The first detection tied to an object is its hit. An ignored box excuses all that are tied to it."""
    pairs = pairs[np.lexsort((-pairs.overlap, pairs.found))]
    best = pairs[_run_starts(pairs.found)]
    close = best.overlap[:, None] > _LANE_IOUS
    excused[best.found] |= close & ~wanted[best.true]
    for lane, claims in enumerate((close & wanted[best.true] & ~taken[best.true]).T):
        won, first = np.unique(best.true[claims], return_index=True)
        taken[won, lane] = True
        hit[best.found[claims][first], lane] = True
