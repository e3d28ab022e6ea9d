"""Detectors and methods in words, for the plan and the report."""

from .settings import Detector, Method

_HAZE = {
    "depth": "depth-based haze",
    "random": "haze of random transmission",
    "ramp": "haze on a vertical ramp",
    "weather": "fog with patches, tint and lamps",
}
_IMAGES = {"source": "source", "translated": "translated images", "target-labels": "the target's true labels"}


def describe_detector(detector: Detector) -> str:
    family = {"yolov4": "YOLOv4", "yolov4-tiny": "YOLOv4-tiny", "faster-rcnn": "Faster R-CNN"}[detector.family]
    slim = " with a slim neck" if detector.neck == "slim" and detector.family != "yolov4-tiny" else ""
    if detector.weights:
        return f"{family}{slim} on {detector.backbone}, from {detector.weights.rpartition('/')[2]}"
    pretrained = detector.pretrained and detector.backbone != "cspdarknet53"
    backbone = "ResNet-18 ({})" if detector.backbone.startswith("resnet18") else "{}"
    return f"{family}{slim} on {'a pretrained' if pretrained else 'an untrained'} {backbone.format(detector.backbone)}"


def describe(method: Method) -> str:
    words = [" and ".join(_IMAGES[name] for name in method.labelled)]
    options = {
        f"{method.weighting} weights": method.weighting != "none",
        "strong augmentation": method.augmentation == "strong",
        _HAZE.get(method.haze, ""): method.haze != "none",
        f"aligned with {_IMAGES.get(method.align or '', 'the target')}": method.align,
        "the target as labelled by its teacher" + " and a hub detector" * method.labeller: method.teacher,
    }
    words += [phrase for phrase, holds in options.items() if holds]
    return (f"from {method.start}: " if method.start else "") + ", ".join(words)
