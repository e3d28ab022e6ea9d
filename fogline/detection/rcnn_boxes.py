"""What both stages of Faster R-CNN do with boxes: choose the ones to learn from, and keep the best."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection._utils import BalancedPositiveNegativeSampler, Matcher
from torchvision.ops import box_area, box_iou

from .protocol import Targets


@dataclass(frozen=True)
class Truth:
    """One image's targets, without padding."""

    boxes: Tensor  # (M, 4)
    classes: Tensor  # (M,)
    box_weights: Tensor  # (M,)
    ignored: Tensor  # (K, 4)
    weight_map: Tensor  # (H / 8, W / 8)

    @classmethod
    def of(cls, targets: Targets, image: int) -> "Truth":
        boxes = targets.boxes[image]
        # A box without area overlaps no anchor, and its size has no logarithm.
        objects = targets.objects[image] & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return cls(
            boxes[objects],
            targets.classes[image][objects],
            targets.box_weights[image][objects],
            boxes[targets.ignored[image]],
            targets.weight_map[image],
        )

    def ignores(self, boxes: Tensor) -> Tensor:
        """(N,): whether a box has its centre, or more than half of its area, in one ignored box or region."""
        near, far = self.ignored[:, None, :2], self.ignored[:, None, 2:]
        centres = self._centres(boxes)
        shared = (torch.minimum(boxes[:, 2:], far) - torch.maximum(boxes[:, :2], near)).clamp(min=0).prod(-1)
        return (((centres >= near) & (centres < far)).all(-1) | (shared > box_area(boxes) / 2)).any(0)

    def weight_under(self, boxes: Tensor) -> Tensor:
        """(N,): the importance weight at each box's centre."""
        columns, rows = (self._centres(boxes) / 8).long().unbind(1)
        return self.weight_map[rows, columns]

    def _centres(self, boxes: Tensor) -> Tensor:
        """(N, 2), moved into the image: the coarsest map's last anchors can be centred on its far edge."""
        height, width = (8 * side for side in self.weight_map.shape)
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).unbind(1)
        return torch.stack([x.clamp(0, width - 0.5), y.clamp(0, height - 0.5)], 1)


@dataclass(frozen=True)
class Sample:
    """The anchors or proposals of one image that a step learns from: P positives first, then the negatives."""

    index: Tensor  # (S,) into the boxes that were offered
    weights: Tensor  # (S,) importance weights
    boxes: Tensor  # (P, 4) the objects that the positives answer for
    classes: Tensor  # (P,)

    @classmethod
    def draw(cls, boxes: Tensor, truth: Truth, matcher: Matcher, count: int, positive_share: float) -> "Sample":
        if len(truth.boxes):
            matched = matcher(box_iou(truth.boxes, boxes))
        else:
            matched = torch.full((len(boxes),), Matcher.BELOW_LOW_THRESHOLD, device=boxes.device)
        background = (matched == Matcher.BELOW_LOW_THRESHOLD) & ~truth.ignores(boxes)
        roles = torch.where(matched >= 0, 1, torch.where(background, 0, -1))
        masks = BalancedPositiveNegativeSampler(count, positive_share)([roles])
        positives, negatives = (mask.nonzero()[:, 0] for [mask] in masks)
        objects = matched[positives]
        weights = torch.cat([truth.box_weights[objects], truth.weight_under(boxes[negatives])])
        return cls(torch.cat([positives, negatives]), weights, truth.boxes[objects], truth.classes[objects])


def shares(errors: list[Tensor], samples: list[Sample]) -> Tensor:
    """(B,): each image's weighted errors, of its positives or of its whole sample, over the batch's sample size."""
    sums = [(error * sample.weights[: len(error)]).sum() for error, sample in zip(errors, samples, strict=True)]
    return torch.stack(sums) / max(1, sum(len(sample.index) for sample in samples))


def best(boxes: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Exactly `count` boxes and their scores, best first; if there are too few, empty ones that score -inf follow."""
    scores, index = functional.pad(scores, [0, count], value=-math.inf).topk(count)
    return functional.pad(boxes, [0, 0, 0, count])[index], scores
