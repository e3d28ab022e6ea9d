import json
import os

import cv2
import numpy as np
import onnx
import pytest
import torch

from fogline.detection.build import build_detector
from fogline.detection.export import export_onnx
from fogline.detection.export_graphs import OPSET, preparation, selection
from fogline.detection.predictor import load_detector, pad
from fogline.detection.protocol import Architecture
from fogline.detection.stored import Model
from fogline.detection.suppression import SCORE_FLOOR, suppress
from fogline.errors import FoglineError
from fogline.images import WorkingSize, resize

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")
onnxruntime.disable_telemetry_events()

SIZE = WorkingSize(96, 160)
CLASSES = ("car", "person", "Straßenbahn")


def session(model):
    if isinstance(model, onnx.GraphProto):
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        model = onnx.helper.make_model(model, ir_version=10, opset_imports=opsets).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def store(folder, architecture):
    """A random detector, with norms and last layers set so that its scores depend on the image and seldom tie."""
    torch.manual_seed(0)
    detector = build_detector(architecture)
    for name, module in detector.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
        elif name.endswith(("output", "cls_score", "cls_logits")):
            torch.nn.init.normal_(module.weight, std=0.05)
    with torch.no_grad():
        detector.candidates(torch.rand(2, 3, 96, 160))
    Model(detector, architecture, CLASSES, SIZE, threshold=0.004).save(folder)
    return folder


@pytest.mark.parametrize(
    "architecture",
    [Architecture("yolov4", "test_resnet", 3, "slim"), Architecture("faster-rcnn", "test_resnet", 3, "slim")],
    ids=lambda architecture: architecture.family,
)
def test_the_exported_model_finds_what_the_predictor_finds(architecture, tmp_path):
    out = tmp_path / "out" / "model.onnx"
    export_onnx(store(tmp_path / "model", architecture), out)
    assert list(out.parent.iterdir()) == [out]
    assert b"site-packages" not in out.read_bytes()
    onnx.checker.check_model(out)
    exported, predictor = session(out), load_detector(tmp_path / "model", device="cpu", precision="float32")
    assert tuple(json.loads(exported.get_modelmeta().custom_metadata_map["classes"])) == CLASSES
    # Sizes that both resize to the same pixels: one grey level would reorder a random detector's boxes.
    for height, width, times in [(96, 160, 1), (160, 70, 1), (96, 100, 3), (20, 160, 2)]:
        image = cv2.resize(noise(height, width), None, fx=times, fy=times, interpolation=cv2.INTER_NEAREST)
        boxes, scores, classes = exported.run(["boxes", "scores", "classes"], {"image": image})
        found = predictor(image)
        assert len(found) == len(boxes) > 5
        np.testing.assert_allclose(scores, found.scores, atol=1e-4)
        apart = np.abs(boxes[:, None] - found.boxes).max(2) + (classes[:, None] != found.classes)
        assert apart.min(0).max() < 0.05


@pytest.mark.parametrize(
    "shape", [(96, 160), (1080, 1920), (375, 1242), (333, 101), (50, 61), (1, 1), (900, 2), (2, 900)]
)
def test_resizing_and_padding_are_the_predictors_within_a_grey_level(shape):
    image = noise(*shape)
    [padded] = session(preparation(SIZE)).run(["padded"], {"image": image})
    expected = pad([resize(image, *SIZE.of(shape[1], shape[0]))])
    np.testing.assert_allclose(padded.transpose(0, 2, 3, 1) * 255, expected, atol=1.001)


@pytest.mark.parametrize(
    ("count", "threshold", "fewest", "most"), [(900, 0, 100, 100), (40, 0.5, 10, 99), (40, 1, 0, 0)]
)
def test_selection_is_the_predictors(count, threshold, fewest, most):
    torch.manual_seed(0)
    corners = torch.rand(count, 3, 2) * 200 - 40
    boxes, scores = torch.cat([corners, corners + 20 + torch.rand(count, 3, 2) * 40], 2), torch.rand(count, 3)
    inputs = {"all_boxes": boxes.flatten(0, 1).numpy(), "all_scores": scores.flatten().numpy()}
    sizes = {"old_size": np.array([192.0, 480]), "new_size": np.array([96.0, 160])}
    exported = session(selection(3, threshold, 0.4)).run(None, inputs | sizes)
    found, best, classes = suppress(boxes, scores, 160, 96, SCORE_FLOOR, 0.4)
    assert fewest <= len(exported[0]) <= most
    for values, expected in zip(exported, (found * torch.tensor([3, 2, 3, 2]), best, classes), strict=True):
        np.testing.assert_allclose(values, expected[best >= threshold], rtol=1e-6)


def test_mistakes_are_named_and_leave_no_file(tmp_path):
    folder = store(tmp_path / "model", Architecture("yolov4", "test_resnet", 3, "slim"))
    with pytest.raises(FoglineError, match="not a fogline model"):
        export_onnx(tmp_path / "nothing", tmp_path / "model.onnx")
    with pytest.raises(FoglineError, match=r"ends in \.onnx"):
        export_onnx(folder, folder / "model.json")
    with pytest.raises(FoglineError, match="cannot be written"):
        export_onnx(folder, folder / "model.json" / "model.onnx")
    assert list(tmp_path.iterdir()) == [folder]
