"""The methods that fogline ships, and the profiles: what each changes in the defaults of `settings`."""

from typing import Any

from ..depth.estimators import DEFAULT_HUB_MODEL

Tree = dict[str, Any]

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


def merged(base: Tree, change: Tree) -> Tree:
    nested = {
        key: merged(base[key], value)
        for key, value in change.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | change | nested


CPU: Tree = {"compare": ["baseline", "strong", "synt", "progressive", "fogline"], "methods": METHODS, "data": {}}

DEMO_DATA: Tree = {
    "source": "scenes/clear",
    "target": "scenes/fog",
    "test": {"fog": "scenes/fog-test"},
    "scenes": {},
}

DEMO = merged(
    CPU,
    {
        "compare": ["baseline", "synt", "progressive", "fogline"],
        "data": {"size": {"short_side": 192, "long_side": 320}},
        "train": {"epochs": 2, "steps": [120, 400], "crop": [192, 160], "learning_rate": 1.5e-3},
        "augmentation": {"base": {"scale": [0.8, 1.3]}, "strong": {"scale": [0.7, 1.5], "stretch": [0.9, 1.2]}},
        "cyclegan": {"crop": 192, "steps": [400, 400]},
        "teacher": {"rounds": 2},
        "methods": {
            "strong": {"length": 1.5},
            "burn-in": {"length": 1.0},
            "fogline": {"length": 0.5},
            "distilled": {"length": 0.5},
        },
        "source_haze": {"visibility_images": 40},
    },
)

_PUBLISHED_CYCLEGAN: Tree = {
    "generator": "published", "reduction": 1, "width": 64, "blocks": 9, "crop": 256, "batch": 1,
    "epochs": 200, "steps": [1, 2_000_000], "learning_rate": 2e-4, "cycle_weight": 10, "identity_weight": 5,
}  # fmt: skip

GPU = merged(
    CPU,
    {
        "compute": {"cache_gb": 8},
        "data": {"size": {"short_side": 768, "long_side": 1280}},
        "depth": {"estimator": DEFAULT_HUB_MODEL},
        "detector": {"backbone": "cspdarknet53.ra_in1k", "neck": "full"},
        "train": {
            "epochs": 40,
            "steps": [3000, 40_000],
            "batch": 16,
            "crop": [640, 512],
            "learning_rate": 5e-4,
            "freeze_stem": False,
        },
        "adapt": {"batch": 8},
        "teacher": {"rounds": 10},
        "cyclegan": _PUBLISHED_CYCLEGAN | {"epochs": 40, "batch": 4, "steps": [10_000, 50_000]},
        "source_haze": {"visibility_images": 300},
    },
)

_DARKNET_RELEASE = "https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v3_optimal"
_DARKNET_DROPS = {"drops": [0.8, 0.9]}

WAYMO = merged(
    GPU,
    {
        "compare": ["baseline", "synt"],
        "data": {
            "source": {"tags": {"timeofday": ["day"]}, "limit": 10_000},
            "holdout_limit": 100,
            # Waymo counts motorcycles as vehicles, leaves trains out, and boxes a cyclist with the bicycle.
            "classes": {
                "vehicle": ["car", "truck", "bus", "motorcycle"],
                "pedestrian": ["person"],
                "cyclist": ["cyclist"],
            },
            "ignore": ["rider", "bicycle", "train"],
            "size": {"short_side": 608, "long_side": 912},
        },
        "depth": {"estimator": "monodepth2"},
        "haze": {"curve": "released"},
        "detector": {
            "backbone": "cspdarknet53",
            "weights": f"{_DARKNET_RELEASE}/yolov4.conv.137",
            "anchors": "published",
            "assignment": "darknet",
            "nms_iou": 0.45,
        },
        "train": {
            "epochs": 50,
            "steps": [6000, 100_000],
            "crop": [608, 608],
            "optimiser": "sgd",
            "learning_rate": 0.005,
            "momentum": 0.949,
            "weight_decay": 5e-4,
        },
        "augmentation": {"base": {"scale": [0.7, 1.4], "stretch": [0.77, 1.3], "hue": 0.1}},
        "methods": dict.fromkeys(("baseline", "synt", "synt-random", "synt-ramp"), _DARKNET_DROPS),
        "source_haze": {"curve": "released", "visibilities": []},
        "evaluate": {"protocol": "voc"},
        "report": {"paper": "waymo"},
    },
)


def _hsu(paper: str, stage_two: int, data: Tree) -> Tree:
    """70,000 steps with a drop after 50,000; stage two runs `stage_two` steps without one."""
    full: Tree = {"length": 1.0, "rate": 1.0, "drops": [5 / 7]}
    second: Tree = {"length": stage_two / 70_000, "rate": 1.0, "drops": []}
    flips_only = {"mosaic": 0, "scale": 1, "exposure": 1, "saturation": 1, "hue": 0}
    return merged(
        CPU,
        {
            "compare": ["baseline", "direct", "augment", "progressive", "oracle"],
            "compute": {"cache_gb": 8},
            "data": {"size": {"short_side": 500, "long_side": 1000}} | data,
            "cyclegan": _PUBLISHED_CYCLEGAN,
            "detector": {"family": "faster-rcnn", "backbone": "vgg16.tv_in1k", "anchors": "published", "nms_iou": 0.3},
            "train": {
                "steps": [70_000, 70_000],
                "batch": 1,
                "crop": [1024, 512],
                "optimiser": "sgd",
                "learning_rate": 1e-3,
                "weight_decay": 5e-4,
                "freeze_stem": False,
            },
            "augmentation": {"base": flips_only},
            "adapt": {"batch": 1},
            "methods": dict.fromkeys(("baseline", "direct", "augment", "stage1"), full)
            | dict.fromkeys(("progressive", "progressive-unweighted", "progressive-constant"), second)
            | {"oracle": full | {"start": None}},
            "source_haze": {"visibilities": []},
            "evaluate": {"protocol": "voc"},
            "report": {"paper": paper},
        },
    )


_CITYSCAPES_CLASSES = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")

PROFILES: dict[str, Tree] = {
    "demo": DEMO,
    "cpu": CPU,
    "gpu": GPU,
    "waymo": WAYMO,
    "foggy-cityscapes": _hsu("foggy-cityscapes", 60_000, {"classes": {name: [name] for name in _CITYSCAPES_CLASSES}}),
    "kitti-cityscapes": _hsu("kitti-cityscapes", 10_000, {"classes": {"car": ["car"]}, "holdout": 0.02}),
}
# In these the target ships with labels: its train split serves the oracle, and its val split is the test set.
LABELLED_TARGETS = {"foggy-cityscapes": "foggy-cityscapes", "kitti-cityscapes": "cityscapes"}
