"""Self-training: the averaged detector labels whole target images, and the student learns from hard views of them.

Labelling whole images now and then, rather than each crop at each step, costs a fraction as much, shows the teacher
uncut objects, and gives ordinary labels, which mosaics can mix with the source's for any detector.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torchvision.ops import box_iou

from ..data.model import ANY_CLASS, Detections, Kind, LabelledSet, Labels, Photo
from .pools import Pool

SAME_OBJECT_IOU = 0.3
TILES_PER_LABELLED_IMAGE = 8  # bounds the teacher's work by the student's, however large the target


@dataclass(frozen=True)
class Teaching:
    share: float = 0.5  # of the tiles in a batch
    rounds: int = 5  # how often the teacher labels afresh
    confident: float = 0.55  # of a class's best scores: a box above this is taught
    doubtful: float = 0.3  # of a class's best scores: a box between the two is ignored


@dataclass
class Teacher:
    photos: Sequence[Photo]
    teaching: Teaching = field(default_factory=Teaching)
    given: Sequence[Labels] | None = None  # an outside labeller's boxes for each photo
    labels: dict[int, Labels] = field(default_factory=dict)  # of this round, by photo

    def label(
        self, see: Callable[[Photo], Detections], classes: int, tiles: int, rng: np.random.Generator
    ) -> dict[str, float]:
        """Label enough photos for a round of `tiles` crops, and give figures to log."""
        chosen = rng.permutation(len(self.photos))[: max(64, tiles // TILES_PER_LABELLED_IMAGE)].tolist()
        found = [see(self.photos[index]) for index in chosen]
        best = best_scores(found, classes)
        self.labels = {}
        for index, each in zip(chosen, found, strict=True):
            ours = pseudo_labels(each, self.teaching.confident * best, self.teaching.doubtful * best)
            self.labels[index] = ours if self.given is None else overrule(ours, self.given[index])
        taught = float(np.mean([len(each.objects()) for each in self.labels.values()]))
        return {"teacher/boxes_per_image": taught, "teacher/best_score": float(best.max())}

    def pool(self, classes: Sequence[str], other_shares: float) -> Pool:
        data = LabelledSet([self.photos[index] for index in self.labels], list(self.labels.values()), classes)
        return Pool(data, other_shares * self.teaching.share / (1 - self.teaching.share))

    def state_dict(self) -> dict[int, list[list[float]]]:
        return {index: labels.rows().tolist() for index, labels in self.labels.items()}

    def load_state_dict(self, state: dict[int, list[list[float]]]) -> None:
        self.labels = {index: Labels.of(rows) for index, rows in state.items()}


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
    sure = found.scores >= confident[found.classes]
    # A second, weaker box on a sure object is a duplicate, which the student should learn to drop.
    kept = sure | ((found.scores >= doubtful[found.classes]) & ~_overlapping(found.boxes, found.boxes[sure]).any(1))
    found, sure = found[kept], sure[kept]
    kinds = np.where(sure, Kind.OBJECT, Kind.REGION).astype(np.uint8)
    return Labels(found.boxes, np.where(sure, found.classes, ANY_CLASS), kinds)


def overrule(ours: Labels, given: Labels) -> Labels:
    """Add to the teacher's labels those of an outside labeller, whose box wins where both see one object.

    The labeller's silence takes nothing away, so a class that it lacks is not taught as background.
    """
    theirs = given.objects()
    rivals = (ours.classes[:, None] == theirs.classes) | (ours.kinds != Kind.OBJECT)[:, None]
    beaten = (_overlapping(ours.boxes, theirs.boxes) & rivals).any(1)
    return Labels.of(np.concatenate([given.rows(), ours[~beaten].rows()]))


def _overlapping(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (box_iou(torch.from_numpy(boxes), torch.from_numpy(others)) > SAME_OBJECT_IOU).numpy()
