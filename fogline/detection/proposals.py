"""Faster R-CNN's first stage, the region proposal network (RPN)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import nms

from .rcnn_boxes import Sample, Truth, best, shares

RATIOS = (0.5, 1.0, 2.0)  # height over width
SAMPLED_ANCHORS = 256
NMS_IOU = 0.7
CODER = BoxCoder((1.0, 1.0, 1.0, 1.0))
MATCHER = Matcher(0.7, 0.3, allow_low_quality_matches=True)


@dataclass(frozen=True)
class ScoredAnchors:
    """The N anchors of one map, in float32."""

    anchors: Tensor  # (N, 4) in pixels
    logits: Tensor  # (B, N)
    deltas: Tensor  # (B, N, 4)


class RegionProposalNetwork(nn.Module):
    """`sizes` gives, for each map, the sides in pixels of its square anchors."""

    halves: Tensor

    def __init__(self, width: int, strides: Sequence[int], sizes: Sequence[Sequence[int]]):
        super().__init__()
        self.strides = strides
        self.head = RPNHead(width, len(sizes[0]) * len(RATIOS))
        shapes = [[(size / ratio**0.5, size * ratio**0.5) for size in level for ratio in RATIOS] for level in sizes]
        self.register_buffer("halves", torch.tensor(shapes) / 2, persistent=False)

    def forward(self, maps: list[Tensor]) -> list[ScoredAnchors]:
        levels = []
        for stride, halves, logits, deltas in zip(self.strides, self.halves, *self.head(maps), strict=True):
            rows, columns = (torch.arange(side, device=halves.device, dtype=halves.dtype) for side in logits.shape[2:])
            centres = (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).unsqueeze(2) + 0.5) * stride
            anchors = torch.cat([centres - halves, centres + halves], -1).flatten(0, 2)
            logits, deltas = (values.float().permute(0, 2, 3, 1) for values in (logits, deltas))
            levels.append(ScoredAnchors(anchors, logits.flatten(1), deltas.reshape(len(deltas), -1, 4)))
        return levels


@torch.no_grad()
def propose(levels: list[ScoredAnchors], image: int, height: int, width: int, before: int, after: int) -> Tensor:
    """(after, 4) proposals from the `before` best anchors of each map. Where too few survive, the last are all zero."""
    kept_boxes, kept_scores = [], []
    for level in levels:
        boxes, scores = best(CODER.decode_single(level.deltas[image], level.anchors), level.logits[image], before)
        boxes = torch.stack([boxes[:, 0::2].clamp(0, width), boxes[:, 1::2].clamp(0, height)], 2).flatten(1)
        real = (boxes[:, 2] - boxes[:, 0] >= 1) & (boxes[:, 3] - boxes[:, 1] >= 1)
        boxes, scores = boxes[real], scores[real]
        kept = nms(boxes, scores, NMS_IOU)
        kept_boxes.append(boxes[kept])
        kept_scores.append(scores[kept])
    return best(torch.cat(kept_boxes), torch.cat(kept_scores), after)[0]


def rpn_loss(levels: list[ScoredAnchors], truths: list[Truth]) -> Tensor:
    """L_rpn, (B,): cross-entropy for objectness, and smooth L1 for the boxes of the positives."""
    anchors = torch.cat([level.anchors for level in levels])
    logits = torch.cat([level.logits for level in levels], 1)
    deltas = torch.cat([level.deltas for level in levels], 1)
    samples = [Sample.draw(anchors, truth, MATCHER, SAMPLED_ANCHORS, 0.5) for truth in truths]
    objectness, box = [], []
    for sample, its_logits, its_deltas in zip(samples, logits, deltas, strict=True):
        positives = sample.index[: len(sample.boxes)]
        present = (torch.arange(len(sample.index), device=anchors.device) < len(positives)).float()
        objectness.append(
            functional.binary_cross_entropy_with_logits(its_logits[sample.index], present, reduction="none")
        )
        aim = CODER.encode_single(sample.boxes, anchors[positives])
        box.append(functional.smooth_l1_loss(its_deltas[positives], aim, reduction="none", beta=1 / 9).sum(1))
    return shares(objectness, samples) + shares(box, samples)
