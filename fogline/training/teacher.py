"""Self-training: the averaged detector labels whole target images, and the student learns from hard views of them.

Labelling whole images now and then, rather than each crop at each step, costs a fraction as much, shows the teacher
uncut objects, and gives ordinary labels, which mosaics can mix with the source's for any detector.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torchvision.ops import batched_nms, box_iou

from ..data.model import ANY_CLASS, Detections, Kind, Labels
from ..detection.predictor import detect
from ..detection.protocol import Detector
from ..hardware import Hardware
from ..images import Image, resize

SAME_OBJECT_IOU = 0.5
VOTE_FLOOR = 0.03


@dataclass(frozen=True)
class Teaching:
    share: float = 0.5  # of the tiles in a batch
    rounds: int = 5  # how often the teacher labels afresh
    scales: tuple[float, ...] = (0.6, 1.0)  # of the teacher's views; every other one is flipped
    confident: float = 0.6  # of a class's best scores: a box above this is taught
    doubtful: float = 0.2  # of a class's best scores: a box between the two is ignored


def vote(views: Sequence[Detections]) -> Detections:
    """Merge several views of one image. A box scores the mean of its best match in each, so lone sightings fade."""
    boxes, scores, classes = (
        torch.from_numpy(np.concatenate([getattr(view, part) for view in views]))
        for part in ("boxes", "scores", "classes")
    )
    if not len(boxes):
        return views[0]
    leaders = batched_nms(boxes, scores, classes, SAME_OBJECT_IOU)
    support = (box_iou(boxes[leaders], boxes) > SAME_OBJECT_IOU) * (classes[leaders, None] == classes) * scores
    best = [part.amax(1) for part in support.split([len(view) for view in views], 1) if part.numel()]
    merged = support.square() @ boxes / support.square().sum(1, keepdim=True)
    voted = Detections(merged.numpy(), (torch.stack(best).sum(0) / len(views)).numpy(), classes[leaders].numpy())
    return voted[np.argsort(-voted.scores, kind="stable")]


def look(teacher: Detector, image: Image, scales: Sequence[float], hardware: Hardware) -> Detections:
    height, width = image.shape[:2]
    views = []
    for turn, scale in enumerate(scales):
        view = resize(image, max(1, round(width * scale)), max(1, round(height * scale)))
        found = next(detect(teacher, [view[:, ::-1] if turn % 2 else view], hardware, SAME_OBJECT_IOU, VOTE_FLOOR))
        found = found.scaled(width / view.shape[1], height / view.shape[0])
        if turn % 2:
            found.boxes[:, [0, 2]] = width - found.boxes[:, [2, 0]]
        views.append(found)
    return vote(views)


def best_scores(found: Sequence[Detections], classes: int) -> np.ndarray:
    """(C,): how sure the teacher is of each class at its best, which falls with the domain gap and rises as it learns.

    A class that the target hardly holds would have its false alarms for a yardstick, so none lies far below the top.
    """
    scores, of = (np.concatenate([getattr(image, part) for image in found]) for part in ("scores", "classes"))
    few = max(1, len(found) // 2)
    best = np.array([np.sort(np.append(scores[of == index], 0))[-few:].mean() for index in range(classes)])
    return np.maximum(best, max(0.8 * best.max(), 0.3))


def pseudo_labels(found: Detections, confident: np.ndarray, doubtful: np.ndarray) -> Labels:
    """Thresholds are by class, (C,). A doubtful box is taught neither as an object nor as background."""
    found = found[found.scores >= doubtful[found.classes]]
    sure = found.scores >= confident[found.classes]
    kinds = np.where(sure, Kind.OBJECT, Kind.REGION).astype(np.uint8)
    return Labels(found.boxes, np.where(sure, found.classes, ANY_CLASS), kinds)


def overrule(ours: Labels, given: Labels) -> Labels:
    """Add to the teacher's labels those of an outside labeller, whose objects win wherever the two overlap."""
    overlap = box_iou(torch.from_numpy(ours.boxes), torch.from_numpy(given.objects().boxes)).numpy()
    return Labels.of(np.concatenate([given.rows(), ours[~(overlap > 0.3).any(1)].rows()]))
