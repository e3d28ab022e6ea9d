"""Faster R-CNN (Ren et al., 2015) from torchvision's parts, with the weighted loss of Hsu et al.

torchvision's assembled model gives one loss for a whole batch, and knows neither weights nor ignored regions.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import FeaturePyramidNetwork, box_area, roi_align
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from .backbones import TimmBackbone, VggBackbone, load_vgg
from .proposals import RegionProposalNetwork, propose, rpn_loss
from .protocol import Detector, Targets
from .rcnn_boxes import Sample, Truth, shares

POOLED = 7  # side of a region of interest (RoI) after pooling
CODER = BoxCoder((10.0, 10.0, 5.0, 5.0))
MATCHER = Matcher(0.5, 0.5)


@dataclass(frozen=True)
class Layout:
    strides: tuple[int, ...]  # of the backbone's maps
    width: int  # of the maps that both stages read
    hidden: int  # of the two fully connected layers
    rois: int  # sampled from each image for the second stage's loss
    training_proposals: tuple[int, int]  # of each map before suppression, and of all after it
    test_proposals: tuple[int, int]
    box_beta: float  # where the second stage's smooth L1 turns linear


VGG = Layout((16,), 512, 4096, 256, (12000, 2000), (6000, 300), 1.0)
FULL_PYRAMID = Layout((4, 8, 16, 32), 256, 1024, 512, (2000, 2000), (1000, 1000), 1 / 9)
SLIM_PYRAMID = Layout((8, 16, 32), 64, 256, 64, (500, 300), (300, 150), 1 / 9)


class FasterRcnn(Detector):
    """A VGG gives one map and its own fc6 and fc7. Any other timm model gets a feature pyramid (FPN)."""

    def __init__(self, backbone: str, classes: int, slim: bool = False, pretrained: bool = False):
        super().__init__()
        self.backbone: VggBackbone | TimmBackbone
        self.pyramid: nn.Module | None
        if backbone.removeprefix("timm/").startswith("vgg"):
            self.layout = layout = VGG
            self.backbone, self.roi_head = load_vgg(backbone, pretrained)
            self.pyramid = None
            self.rpn = RegionProposalNetwork(layout.width, layout.strides, [(64, 128, 256, 512)])
        else:
            self.layout = layout = SLIM_PYRAMID if slim else FULL_PYRAMID
            self.backbone = TimmBackbone(backbone, pretrained, layout.strides)
            self.roi_head = TwoMLPHead(layout.width * POOLED**2, layout.hidden)
            self.pyramid = FeaturePyramidNetwork(self.backbone.channels, layout.width, LastLevelMaxPool())
            strides = (*layout.strides, 64)
            # Anchors start at 32 pixels, whichever the finest map is.
            self.rpn = RegionProposalNetwork(layout.width, strides, [(32 << level,) for level in range(len(strides))])
        self.predictor = FastRCNNPredictor(layout.hidden, 1 + classes)  # class 0 is the background
        for layer, spread in ((self.predictor.cls_score, 0.01), (self.predictor.bbox_pred, 0.001)):
            nn.init.normal_(layer.weight, std=spread)
            nn.init.zeros_(layer.bias)
        self.aligned_channels = self.backbone.channels[layout.strides.index(16)]

    def features(self, images: Tensor) -> list[Tensor]:
        return self.backbone(images)

    def aligned(self, features: list[Tensor]) -> Tensor:
        return features[self.layout.strides.index(16)]

    def freeze_stem(self) -> None:
        self.backbone.freeze_stem()

    def loss(self, features: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        """L_rpn, L_cls and L_reg of Eq. 1."""
        maps = self._maps(features)
        levels = self.rpn(maps)
        truths = [Truth.of(targets, image) for image in range(len(targets.boxes))]
        height, width = (side * self.layout.strides[0] for side in maps[0].shape[2:])
        samples, rois = [], []
        for image, truth in enumerate(truths):
            proposals = propose(levels, image, height, width, *self.layout.training_proposals)
            # The objects themselves give the second stage positives before the first has learnt to propose any.
            offered = torch.cat([proposals[box_area(proposals) > 0], truth.boxes])
            samples.append(Sample.draw(offered, truth, MATCHER, self.layout.rois, 0.25))
            rois.append(offered[samples[-1].index])
        counts = [len(boxes) for boxes in rois]
        logits, deltas = (values.split(counts) for values in self._second_stage(maps, rois))
        class_errors, box_errors = [], []
        for sample, boxes, its_logits, its_deltas in zip(samples, rois, logits, deltas, strict=True):
            positives = len(sample.classes)
            labels = functional.pad(sample.classes + 1, [0, len(boxes) - positives])
            class_errors.append(functional.cross_entropy(its_logits, labels, reduction="none"))
            found = its_deltas.unflatten(1, (-1, 4))[torch.arange(positives, device=boxes.device), labels[:positives]]
            aim = CODER.encode_single(sample.boxes, boxes[:positives])
            box_errors.append(functional.smooth_l1_loss(found, aim, reduction="none", beta=self.layout.box_beta).sum(1))
        return {
            "rpn": rpn_loss(levels, truths),
            "class": shares(class_errors, samples),
            "box": shares(box_errors, samples),
        }

    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self._maps(self.features(images))
        levels = self.rpn(maps)
        batch, _, height, width = images.shape
        rois = [propose(levels, image, height, width, *self.layout.test_proposals) for image in range(batch)]
        logits, deltas = self._second_stage(maps, rois)
        proposals = torch.cat(rois)
        boxes = CODER.decode_single(deltas, proposals).unflatten(1, (-1, 4))
        scores = logits.softmax(1) * (box_area(proposals) > 0).unsqueeze(1)
        return boxes[:, 1:].unflatten(0, (batch, -1)), scores[:, 1:].unflatten(0, (batch, -1))

    def _maps(self, features: list[Tensor]) -> list[Tensor]:
        if self.pyramid is None:
            return features
        return list(self.pyramid({str(level): maps for level, maps in enumerate(features)}).values())

    def _second_stage(self, maps: list[Tensor], rois: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Float32 logits (R, 1 + C) and deltas (R, 4 + 4 C) for the RoIs of all images, one image after another."""
        hidden = self.roi_head(self._pool(maps, rois))
        # bfloat16 has too few digits for boxes, and would tie scores.
        with torch.autocast(hidden.device.type, enabled=False):
            return self.predictor(hidden.float())

    def _pool(self, maps: list[Tensor], rois: list[Tensor]) -> Tensor:
        numbered = torch.cat([functional.pad(boxes, [1, 0], value=image) for image, boxes in enumerate(rois)])
        areas = box_area(numbered[:, 1:])
        # The FPN's rule: a RoI of 224 pixels is read at stride 16, and one of half that side at half the stride.
        level = torch.zeros_like(areas)
        for stride in self.layout.strides[1:]:
            level = level + (areas >= (14 * stride) ** 2)
        pooled = areas.new_zeros(len(areas), self.layout.width, POOLED, POOLED)
        for index, stride in enumerate(self.layout.strides):
            chosen = (level == index).nonzero()[:, 0]
            pooled[chosen] = roi_align(maps[index].float(), numbered[chosen], POOLED, 1 / stride, 2, aligned=True)
        return pooled
