"""YOLOv4 (Bochkovskiy et al., 2020): a backbone, a neck and anchor heads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .protocol import Anchors, Detector, Targets
from .yolo_loss import Level, yolo_loss

PUBLISHED_ANCHORS: Anchors = (
    (12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401),
)  # fmt: skip
OBJECTNESS_PRIOR = 0.005


@dataclass(frozen=True)
class HeadLayout:
    stride: int
    anchors: Anchors
    scale_xy: float  # how many cells wide the range of a box's centre is


class Head(nn.Module):
    anchors: Tensor

    def __init__(self, inputs: int, classes: int, layout: HeadLayout):
        super().__init__()
        self.layout = layout
        self.output = nn.Conv2d(inputs, len(layout.anchors) * (5 + classes), 1)
        self.register_buffer("anchors", torch.tensor(layout.anchors, dtype=torch.float32), persistent=False)
        assert self.output.bias is not None
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)
        nn.init.constant_(self.output.bias[4 :: 5 + classes], math.log(OBJECTNESS_PRIOR))

    def forward(self, features: Tensor) -> Level:
        # bfloat16 has too few digits for boxes, and would tie scores.
        with torch.autocast(features.device.type, enabled=False):
            raw = self.output(features.float())
        raw = raw.permute(0, 2, 3, 1).unflatten(3, (len(self.layout.anchors), -1))
        rows, columns = (torch.arange(raw.shape[axis], device=raw.device, dtype=raw.dtype) for axis in (1, 2))
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).unsqueeze(2)
        offsets = (raw[..., :2].sigmoid() - 0.5) * self.layout.scale_xy + 0.5
        centres = (cells + offsets) * self.layout.stride
        halves = raw[..., 2:4].clamp(max=6).exp() * self.anchors / 2
        boxes = torch.cat([centres - halves, centres + halves], -1)
        return Level(self.layout.stride, self.anchors, boxes, raw[..., 4:])


class Yolo(Detector):
    """`backbone` and `neck` each give a list of maps, fine to coarse, and name their widths in `channels`."""

    def __init__(
        self,
        backbone: nn.Module,
        neck: nn.Module,
        layouts: Sequence[HeadLayout],
        classes: int,
        assignment: str,
        shape_iou: float = 0.213,
    ):
        super().__init__()
        self.backbone, self.neck = backbone, neck
        self.assignment, self.shape_iou = assignment, shape_iou
        widths: list[int] = neck.channels  # type: ignore[assignment]
        self.heads = nn.ModuleList(Head(width, classes, layout) for width, layout in zip(widths, layouts, strict=True))
        self.aligned_channels = backbone.channels[-2]  # type: ignore[index, assignment]

    def features(self, images: Tensor) -> list[Tensor]:
        return self.backbone(images)

    def aligned(self, features: list[Tensor]) -> Tensor:
        return features[-2]

    def levels(self, features: list[Tensor]) -> list[Level]:
        return [head(maps) for head, maps in zip(self.heads, self.neck(features), strict=True)]

    def loss(self, features: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        levels = self.levels(features)
        with torch.autocast(features[0].device.type, enabled=False):
            return yolo_loss(levels, targets, self.assignment, self.shape_iou)

    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.levels(self.features(images))
        boxes = torch.cat([level.boxes.flatten(1, 3) for level in levels], 1)
        odds = torch.cat([level.logits.flatten(1, 3) for level in levels], 1).sigmoid()
        return boxes.unsqueeze(2), odds[..., :1] * odds[..., 1:]

    def freeze_stem(self) -> None:
        self.backbone.freeze_stem()  # type: ignore[operator]
