"""YOLOv4's loss: CIoU for boxes, cross-entropy for objectness and classes.

Every shape is fixed by the batch and unused entries are masked, so that nothing waits for the device.

Two label assignments:
- `darknet`: a box's centre cell, with its best anchor and every anchor of similar shape. Objectness aims at 1.
- `neighbours`: also the two nearest cells. Objectness aims at the box's IoU, under a focal weight. With three times
  the positives, and scores that rank boxes by their quality, it learns much sooner.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from .. import processes
from .protocol import Targets

IGNORE_IOU = 0.7  # Darknet's ignore_thresh
BOX_WEIGHT, CLASS_WEIGHT = 2.0, 0.5
EPSILON = 1e-7


@dataclass(frozen=True)
class Level:
    """One head's output."""

    stride: int
    anchors: Tensor  # (A, 2) width and height in pixels
    boxes: Tensor  # (B, H, W, A, 4) in pixels
    logits: Tensor  # (B, H, W, A, 1 + C): objectness, then the classes


def _sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes (..., 4) that broadcast against each other."""
    overlap = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    shared = _area(overlap.clamp(min=0))
    return shared / (_area(_sizes(first)) + _area(_sizes(second)) - shared + EPSILON)


def ciou_penalty(found: Tensor, truth: Tensor, overlap: Tensor) -> Tensor:
    """What CIoU (Zheng et al., 2020) takes off the IoU, for the centres' distance and for the shapes' difference."""
    hull = torch.maximum(found[..., 2:], truth[..., 2:]) - torch.minimum(found[..., :2], truth[..., :2])
    apart = (found[..., :2] + found[..., 2:] - truth[..., :2] - truth[..., 2:]) / 2
    angles = [torch.atan(size[..., 0] / (size[..., 1] + EPSILON)) for size in (_sizes(found), _sizes(truth))]
    shape = 4 / math.pi**2 * (angles[0] - angles[1]).square()
    alpha = (shape / (1 - overlap + shape + EPSILON)).detach()
    return apart.square().sum(-1) / (hull.square().sum(-1) + EPSILON) + alpha * shape


def _assign(levels: list[Level], targets: Targets, neighbours: bool, shape_iou: float) -> tuple[Tensor, Tensor]:
    """For each box, the K outputs that might answer for it, (B, M, K), and which of them do."""
    sizes = _sizes(targets.boxes).unsqueeze(2)
    anchors = torch.cat([level.anchors for level in levels])
    shared = _area(torch.minimum(sizes, anchors))
    fit = shared / (_area(sizes) + _area(anchors) - shared)
    suits = ((fit > shape_iou) | (fit == fit.amax(-1, keepdim=True))) & targets.objects.unsqueeze(-1)
    counts = [len(level.anchors) for level in levels]

    places, wanted, costs, start = [], [], [], 0
    for level, level_fit, level_suits in zip(levels, fit.split(counts, -1), suits.split(counts, -1), strict=True):
        _, height, width, count, _ = level.boxes.shape
        x, y = ((targets.boxes[..., :2] + targets.boxes[..., 2:]) / (2 * level.stride)).unbind(-1)
        cells = [(x.floor(), y.floor())]
        if neighbours:
            nearer_x, nearer_y = (value.floor() + torch.where(value.frac() < 0.5, -1, 1) for value in (x, y))
            cells += [(nearer_x, y.floor()), (x.floor(), nearer_y)]
        for column, row in cells:
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            first = torch.where(inside, row * width + column, 0).long() * count + start
            places.append(first.unsqueeze(-1) + torch.arange(count, device=first.device))
            wanted.append(level_suits & inside.unsqueeze(-1))
            costs.append(torch.hypot(column + 0.5 - x, row + 0.5 - y).unsqueeze(-1) - level_fit)
        start += height * width * count

    # An output that several boxes want goes to the one that it fits best.
    place, want = torch.cat(places, -1), torch.cat(wanted, -1)
    cost = torch.cat(costs, -1).masked_fill(~want, math.inf).flatten(1)
    best = cost.new_full((len(cost), start), math.inf).scatter_reduce(1, place.flatten(1), cost, "amin")
    return place, want & (cost == best.gather(1, place.flatten(1))).view_as(want)


def _background_weights(level: Level, targets: Targets) -> Tensor:
    """(B, H * W * A): the weight of the image under each output, or 0 where its cell touches an ignored box."""
    _, height, width, count, _ = level.boxes.shape
    edges = targets.boxes / level.stride
    columns, rows = (torch.arange(size, device=edges.device) for size in (width, height))
    across = (columns + 1 > edges[..., 0:1]) & (columns < edges[..., 2:3]) & targets.ignored.unsqueeze(-1)
    down = (rows + 1 > edges[..., 1:2]) & (rows < edges[..., 3:4])
    touched = down.float().transpose(1, 2) @ across.float() > 0
    step = level.stride // 8
    weights = targets.weight_map[:, step // 2 :: step, step // 2 :: step].masked_fill(touched, 0)
    return weights.flatten(1).repeat_interleave(count, 1)


def yolo_loss(levels: list[Level], targets: Targets, assignment: str, shape_iou: float) -> dict[str, Tensor]:
    """Each term is (B,), divided by the batch's number of positives."""
    neighbours = assignment == "neighbours"
    boxes = torch.cat([level.boxes.flatten(1, 3) for level in levels], 1)
    logits = torch.cat([level.logits.flatten(1, 3) for level in levels], 1)
    with torch.no_grad():
        place, positive = _assign(levels, targets, neighbours, shape_iou)
        background = torch.cat([_background_weights(level, targets) for level in levels], 1)
        taken = torch.zeros_like(background).scatter_add(1, place.flatten(1), positive.flatten(1).float()) > 0
        if not neighbours:
            nearest = [
                iou(found.unsqueeze(1), truth).amax(1) for found, truth in zip(boxes, targets.boxes, strict=True)
            ]
            taken |= torch.stack(nearest) > IGNORE_IOU
        background = background.masked_fill(taken, 0)

    def gather(values: Tensor) -> Tensor:
        index = place.flatten(1).unsqueeze(-1).expand(-1, -1, values.shape[-1])
        return values.gather(1, index).view(*place.shape, -1)

    found, found_logits, truth = gather(boxes), gather(logits), targets.boxes.unsqueeze(2)
    overlap = iou(found, truth)
    aim = overlap.detach() if neighbours else torch.ones_like(overlap)
    present = cross_entropy(found_logits[..., 0], aim, reduction="none")
    absent = torch.nn.functional.softplus(logits[..., 0])
    if neighbours:
        present = present * (found_logits[..., 0].sigmoid() - aim).square()
        absent = absent * logits[..., 0].sigmoid().square()
    every_class = torch.arange(logits.shape[-1] - 1, device=logits.device)
    one_hot = (targets.classes[..., None, None] == every_class).float().expand_as(found_logits[..., 1:])
    classes = cross_entropy(found_logits[..., 1:], one_hot, reduction="none").sum(-1)

    weights = positive * targets.box_weights.unsqueeze(-1)
    # The floor keeps a batch with hardly any objects from shouting.
    count = processes.mean(positive.sum().float()).clamp(min=len(boxes))
    objectness_weight = 2.0 if neighbours else 1.0
    return {
        "box": BOX_WEIGHT * ((1 - overlap + ciou_penalty(found, truth, overlap)) * weights).sum((1, 2)) / count,
        "objectness": objectness_weight * ((present * weights).sum((1, 2)) + (absent * background).sum(1)) / count,
        "class": CLASS_WEIGHT * (classes * weights).sum((1, 2)) / count,
    }
