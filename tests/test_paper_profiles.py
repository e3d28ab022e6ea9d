"""Each paper's profile, with its own networks and few steps, on a generated tree in its data set's layout."""

import json

import numpy as np
import pytest
import torch
import trees
from running import fogline, sets

from fogline.detection.darknet import CspDarknet53

pytestmark = pytest.mark.slow

FEW = [
    "train.steps=[2, 2]",
    "train.batch=1",
    "train.crop=[128, 64]",
    "data.size={short_side: 64, long_side: 128}",
    "cyclegan.steps=[1, 1]",
    "cyclegan.crop=64",
    "detector.pretrained=false",
]


def run(workspace, *options):
    fogline("init", workspace, *options, *sets(FEW))
    fogline("run", workspace)
    return json.loads((workspace / "reports/metrics.json").read_text()), (workspace / "reports/index.html").read_text()


def darknet_backbone(path):
    """Random weights for the backbone, as Darknet stores them."""
    values = []
    layers = [each for each in CspDarknet53().modules() if isinstance(each, torch.nn.Conv2d)]
    for layer in layers:
        zeros, ones = torch.zeros(layer.out_channels), torch.ones(layer.out_channels)
        values += [zeros, ones, zeros, ones, layer.weight.detach().flatten()]
    path.write_bytes(np.array([0, 2, 5, 0, 0], "<i4").tobytes() + torch.cat(values).numpy().tobytes())
    return path


def test_waymo_to_waymo_haze_and_foggy_driving(tmp_path, monodepth2_folder):
    trees.write_waymo(tmp_path / "waymo")
    trees.write_foggy_driving(tmp_path / "driving")
    weights = [f"depth.estimator={monodepth2_folder}", f"detector.weights={darknet_backbone(tmp_path / 'v4.conv.105')}"]
    options = ["--source", tmp_path / "waymo", "--test", f"foggy-driving={tmp_path / 'driving'}", *sets(weights)]
    metrics, page = run(tmp_path / "ws", "--profile", "waymo", *options)
    assert list(metrics) == ["baseline", "synt"]
    assert list(metrics["synt"]["foggy-driving"]["ap50"]) == ["vehicle", "pedestrian", "cyclist"]
    assert "77.9" in page or "77.88" in page


@pytest.mark.parametrize(
    ("profile", "source", "target", "test_set", "published"),
    [
        ("foggy-cityscapes", trees.write_cityscapes, trees.write_foggy_cityscapes, "foggy-cityscapes", "36.9"),
        ("kitti-cityscapes", trees.write_kitti, trees.write_cityscapes, "cityscapes", "43.9"),
    ],
)
def test_progressive_adaptation(tmp_path, profile, source, target, test_set, published):
    source(tmp_path / "source")
    target(tmp_path / "target")
    options = ["--source", tmp_path / "source", "--target", tmp_path / "target"]
    metrics, page = run(tmp_path / "ws", "--profile", profile, *options)
    assert list(metrics) == ["baseline", "direct", "augment", "progressive", "oracle"]
    assert metrics["oracle"][test_set]["ap50"]["car"] is not None
    assert all(word in page for word in (published, "Faster R-CNN in the wild", "VOC"))
    assert ("0.005" in page) == (profile == "foggy-cityscapes")
