import pytest
import torch

from fogline.detection.build import build_detector
from fogline.detection.folding import folded
from fogline.detection.protocol import Architecture


@pytest.mark.parametrize(
    ("family", "backbone", "norms_left"),
    [
        ("yolov4", "resnet18", False),
        ("yolov4", "cs3darknet_focus_s", False),
        ("yolov4", "test_efficientnet", True),
        ("yolov4-tiny", "cspdarknet53", False),
        ("faster-rcnn", "test_resnet", True),
    ],
)
def test_folding_changes_no_feature(family, backbone, norms_left):
    torch.manual_seed(0)
    detector = build_detector(Architecture(family, backbone, 2, "slim")).eval()
    for norm in (each for each in detector.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.data.uniform_(0.5, 1)
    fast, images = folded(detector, torch.float32), torch.rand(1, 3, 64, 96)
    assert any(isinstance(each, torch.nn.BatchNorm2d) for each in fast.modules()) == norms_left
    with torch.no_grad():
        torch.testing.assert_close(fast.features(images), detector.features(images), rtol=1e-3, atol=1e-3)
        if family != "faster-rcnn":
            torch.testing.assert_close(fast.candidates(images), detector.candidates(images), rtol=1e-3, atol=1e-2)
