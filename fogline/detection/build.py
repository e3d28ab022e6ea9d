"""From an architecture to a detector."""

from ..errors import FoglineError
from .backbones import TimmBackbone
from .darknet import CspDarknet53
from .faster_rcnn import FasterRcnn
from .necks import PathAggregation
from .protocol import Architecture, Detector
from .tiny import TINY_ANCHORS, TinyBackbone, TinyNeck
from .yolo import PUBLISHED_ANCHORS, HeadLayout, Yolo

DARKNET = "cspdarknet53"  # with a tag, as in `cspdarknet53.ra_in1k`, it is timm's model of that name
ANCHOR_COUNTS = {"yolov4": 9, "yolov4-tiny": 6}  # Faster R-CNN's anchors are fixed
NEIGHBOUR_REACH = 2.0  # a neighbouring cell must be able to reach the centre


def build_detector(architecture: Architecture, pretrained: bool = False) -> Detector:
    """`pretrained` starts a timm backbone from its ImageNet weights; Darknet's come by `load_darknet_weights`."""
    family, anchors = architecture.family, architecture.anchors
    if family == "faster-rcnn":
        return FasterRcnn(architecture.backbone, architecture.classes, architecture.neck == "slim", pretrained)
    if anchors and len(anchors) != ANCHOR_COUNTS[family]:
        raise FoglineError(
            f"detector.anchors: {family} takes {ANCHOR_COUNTS[family]} anchors, not {len(anchors)}. "
            "Give that many, or use the published ones."
        )
    return {"yolov4": _yolov4, "yolov4-tiny": _tiny}[family](architecture, pretrained)


def _yolov4(architecture: Architecture, pretrained: bool) -> Yolo:
    anchors = architecture.anchors or PUBLISHED_ANCHORS
    reach = (NEIGHBOUR_REACH,) * 3 if architecture.assignment == "neighbours" else (1.2, 1.1, 1.05)
    layouts = [HeadLayout(8 << level, anchors[3 * level : 3 * level + 3], reach[level]) for level in range(3)]
    name = architecture.backbone
    backbone = CspDarknet53() if name == DARKNET else TimmBackbone(name, pretrained)
    neck = PathAggregation(backbone.channels, slim=architecture.neck == "slim")
    return Yolo(backbone, neck, layouts, architecture.classes, architecture.assignment)


def _tiny(architecture: Architecture, pretrained: bool) -> Yolo:
    as_published = architecture.assignment == "darknet"
    anchors = architecture.anchors or TINY_ANCHORS
    # The cfg's masks leave the first anchor out and share the fourth, which would waste a fitted one.
    first = 1 if as_published and not architecture.anchors else 0
    reach = 1.05 if as_published else NEIGHBOUR_REACH
    layouts = [HeadLayout(16, anchors[first : first + 3], reach), HeadLayout(32, anchors[3:], reach)]
    name = architecture.backbone
    backbone = TinyBackbone() if name == DARKNET else TimmBackbone(name, pretrained, (16, 32))
    detector = Yolo(backbone, TinyNeck(backbone.channels), layouts, architecture.classes, architecture.assignment)
    if as_published:
        detector.shape_iou = 1.0  # the cfg sets no iou_thresh: a box gets its best anchor only
    return detector
