"""From an architecture to a detector."""

from .backbones import TimmBackbone
from .necks import PathAggregation
from .protocol import Architecture, Detector
from .yolo import PUBLISHED_ANCHORS, HeadLayout, Yolo


def build_detector(architecture: Architecture, pretrained: bool = False) -> Detector:
    """`pretrained` starts a timm backbone from its ImageNet weights."""
    anchors = architecture.anchors or PUBLISHED_ANCHORS
    # A neighbouring cell must be able to reach the centre.
    reach = (2.0, 2.0, 2.0) if architecture.assignment == "neighbours" else (1.2, 1.1, 1.05)
    layouts = [HeadLayout(8 << level, anchors[3 * level : 3 * level + 3], reach[level]) for level in range(3)]
    backbone = TimmBackbone(architecture.backbone, pretrained)
    neck = PathAggregation(backbone.channels, slim=architecture.neck == "slim")
    return Yolo(backbone, neck, layouts, architecture.classes, architecture.assignment)
