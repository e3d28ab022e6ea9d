"""From a detector's candidates to its detections."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

SCORE_FLOOR = 0.001  # AP needs the weak boxes too
MOST_CANDIDATES = 2000
MOST_DETECTIONS = 100


def suppress(
    boxes: Tensor, scores: Tensor, width: int, height: int, floor: float, iou: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Class-wise non-maximum suppression for one image of `width` x `height` pixels.

    Takes boxes (N, C or 1, 4) and scores (N, C); gives boxes (K, 4), scores (K,) and classes (K,), best first.
    """
    count = scores.shape[1]
    best, index = scores.flatten().topk(min(MOST_CANDIDATES, scores.numel()))
    classes = index % count
    found = boxes.expand(-1, count, -1)[index // count, classes]
    found = torch.minimum(found.clamp(min=0), found.new_tensor([width, height, width, height]))
    real = (best > floor) & (found[:, 2] > found[:, 0]) & (found[:, 3] > found[:, 1])
    found, best, classes = found[real], best[real], classes[real]
    kept = batched_nms(found, best, classes, iou)[:MOST_DETECTIONS]
    return found[kept], best[kept], classes[kept]
