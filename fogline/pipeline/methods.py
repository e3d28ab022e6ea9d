"""The methods that fogline ships, and what follows from a method's parts."""

from collections.abc import Iterator
from typing import Any

from .settings import Detector, Method, Params

_ADAPTED = {"start": "baseline", "length": 0.4, "rate": 0.5}
_STAGE_TWO = _ADAPTED | {"start": "stage1", "labelled": ["translated"], "align": "target"}
_TAUGHT = {"start": "burn-in", "length": 1.2, "rate": 0.5, "haze": "weather", "augmentation": "strong", "teacher": True}

METHODS: dict[str, dict[str, Any]] = {
    "baseline": {},
    "synt": {"haze": "depth"},
    "synt-random": {"haze": "random"},
    "synt-ramp": {"haze": "ramp"},
    "direct": _ADAPTED | {"align": "target"},
    "augment": _ADAPTED | {"labelled": ["source", "translated"], "align": "target"},
    "stage1": _ADAPTED | {"length": 0.15, "rate": 0.2, "align": "translated"},
    "progressive": _STAGE_TWO | {"weighting": "discriminator"},
    "progressive-unweighted": _STAGE_TWO,
    "progressive-constant": _STAGE_TWO | {"weighting": "constant"},
    "oracle": _ADAPTED | {"labelled": ["target-labels"]},
    "strong": {"length": 2.8, "augmentation": "strong"},
    "burn-in": {"length": 1.6, "haze": "weather", "augmentation": "strong"},
    "fogline": _TAUGHT,
    "distilled": _TAUGHT | {"labeller": True},
}
BEST_FIRST = ("distilled", "fogline", "burn-in", "synt", "progressive", "strong")

_HAZE = {
    "depth": "depth-based haze",
    "random": "haze of random transmission",
    "ramp": "haze on a vertical ramp",
    "weather": "fog with patches, tint and lamps",
}
_IMAGES = {"source": "source", "translated": "translated images", "target-labels": "the target's true labels"}


def lineage(params: Params, name: str) -> list[str]:
    """The methods that lead to this one, first to last."""
    start = params.methods[name].start
    return [*(lineage(params, start) if start else []), name]


def needed(params: Params) -> list[str]:
    """The compared methods and those that they start from, each after its start."""
    return list(dict.fromkeys(step for name in params.compare for step in lineage(params, name)))


def in_use(params: Params) -> list[Method]:
    return [params.methods[name] for name in needed(params)]


def sets_in_use(params: Params) -> set[str]:
    """The sets of images that some training reads, CycleGAN's included."""
    used = {"source", *(name for method in in_use(params) for name in method.sets())}
    return used | {"target"} if "translated" in used else used


def uses_labeller(params: Params) -> bool:
    return any(method.labeller for method in in_use(params))


def aligned(params: Params) -> str | None:
    """The compared method whose features the report plots, before and after its adaptation."""
    adapted = [name for name in params.compare if params.methods[name].align == "target" and params.methods[name].start]
    return "progressive" if "progressive" in adapted else next(iter(adapted), None)


def parts(params: Params, name: str) -> Iterator[Method]:
    return (params.methods[step] for step in lineage(params, name))


def needs_target(params: Params, name: str) -> bool:
    return any({"target", "translated"} & set(method.sets()) for method in parts(params, name))


def is_oracle(params: Params, name: str) -> bool:
    return any("target-labels" in method.labelled for method in parts(params, name))


def scaled_steps(epochs: float, bounds: tuple[int, int], images: int, batch: int) -> int:
    return min(max(round(epochs * images / batch), bounds[0]), bounds[1])


def own_steps(params: Params, name: str, source_images: int) -> int:
    train, start = params.train, params.methods[name].start
    unit = scaled_steps(train.epochs, train.steps, source_images, train.batch)
    # Rounding the running total keeps two methods of equal total length at equal steps.
    before = sum(method.length for method in parts(params, start)) if start else 0.0
    return max(1, round(unit * (before + params.methods[name].length)) - round(unit * before))


def total_steps(params: Params, name: str, source_images: int) -> int:
    return sum(own_steps(params, step, source_images) for step in lineage(params, name))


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
