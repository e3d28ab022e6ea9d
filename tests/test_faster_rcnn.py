from dataclasses import replace

import pytest
import torch
from torchvision.ops import box_iou

from fogline.detection.build import build_detector
from fogline.detection.proposals import MATCHER
from fogline.detection.protocol import Architecture, Targets
from fogline.detection.rcnn_boxes import Sample, Truth
from fogline.detection.suppression import suppress

HEIGHT, WIDTH = 64, 96
BOXES = torch.tensor([[[8.0, 8, 40, 36], [52, 20, 84, 60]], [[44, 6, 90, 34], [6, 24, 32, 60]]])
CLASSES = torch.tensor([[0, 1], [2, 0]])
EVERY = torch.ones(2, 2, dtype=torch.bool)
TARGETS = Targets(BOXES, CLASSES, EVERY, ~EVERY, torch.ones(2, 2), torch.ones(2, HEIGHT // 8, WIDTH // 8))


@pytest.fixture
def detector():
    torch.manual_seed(0)
    return build_detector(Architecture("faster-rcnn", "test_resnet", 3, "slim"))


@pytest.fixture
def images():
    """Each class is a rectangle of its own colour."""
    images = torch.rand(2, 3, HEIGHT, WIDTH, generator=torch.Generator().manual_seed(0)) * 0.2
    for image, boxes, classes in zip(images, BOXES.long(), CLASSES, strict=True):
        for (left, top, right, bottom), colour in zip(boxes, classes, strict=True):
            image[colour, top:bottom, left:right] = 1
    return images


def losses(detector, images, targets):
    """(terms, images), with the same anchors and RoIs sampled each time."""
    torch.manual_seed(0)
    return torch.stack(list(detector.loss(detector.features(images), targets).values()))


def test_vgg16_is_the_papers_detector():
    with torch.device("meta"):
        vgg = build_detector(Architecture("faster-rcnn", "vgg16.tv_in1k", 8))
        aligned = vgg.aligned(vgg.features(torch.zeros(1, 3, 64, 96)))
    assert aligned.shape == (1, vgg.aligned_channels, 4, 6) == (1, 512, 4, 6)
    assert [layer.weight.shape for layer in vgg.roi_head if hasattr(layer, "weight")] == [(4096, 25088), (4096, 4096)]
    assert vgg.rpn.halves.shape == (1, 12, 2)
    vgg.freeze_stem()
    assert sum(not parameter.requires_grad for parameter in vgg.parameters()) == 8


def test_resnet50_fpn_has_the_size_of_torchvisions():
    with torch.device("meta"):
        resnet = build_detector(Architecture("faster-rcnn", "resnet50.a1_in1k", 90))
    # torchvision's 41,755,286 leave out the frozen batch norms.
    norms = [module for module in resnet.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    total = sum(parameter.numel() for parameter in resnet.parameters())
    assert total - sum(2 * norm.num_features for norm in norms) == 41_755_286
    assert resnet.aligned_channels == 1024


def test_it_overfits_a_tiny_set(detector, images):
    optimiser = torch.optim.Adam(detector.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=70)
    for _ in range(70):
        optimiser.zero_grad()
        sum(detector.loss(detector.features(images), TARGETS).values()).sum().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        candidates = detector.eval().candidates(images)
    for boxes, scores, truth, classes in zip(*candidates, BOXES, CLASSES, strict=True):
        found, _, found_classes = suppress(boxes, scores, WIDTH, HEIGHT, 0.5, 0.3)
        overlap, nearest = box_iou(truth, found).max(1)
        assert len(found) == 2 and overlap.min() > 0.7
        assert torch.equal(found_classes[nearest], classes)


def test_a_weight_scales_its_own_images_loss_only(detector, images):
    plain = losses(detector, images, TARGETS)
    assert (plain > 0).all()
    for weights in (torch.tensor([0.0, 1]), torch.tensor([1, 0.25])):
        targets = replace(
            TARGETS, box_weights=weights[:, None].expand(2, 2), weight_map=TARGETS.weight_map * weights[:, None, None]
        )
        torch.testing.assert_close(losses(detector, images, targets), plain * weights)


def test_an_image_without_objects_is_background_and_an_ignored_one_is_nothing(detector, images):
    boxes = torch.zeros(2, 1, 4)
    boxes[1, 0] = torch.tensor([0, 0, WIDTH, HEIGHT])
    ignored = torch.tensor([[False], [True]])
    targets = Targets(boxes, CLASSES[:, :1], ~EVERY[:, :1], ignored, torch.ones(2, 1), TARGETS.weight_map)
    rpn, classes, box = losses(detector, images, targets)
    assert rpn[0] > 0 and classes[0] > 0
    assert rpn[1] == classes[1] == box[0] == box[1] == 0
    # With nothing at all to learn from, a step must still go through.
    nothing = losses(detector, images, replace(targets, boxes=boxes[[1, 1]], ignored=EVERY[:, :1])).sum()
    nothing.backward()
    assert nothing == 0
    assert all(parameter.grad is not None and not parameter.grad.any() for parameter in detector.parameters())


def test_a_sample_keeps_objects_in_ignored_regions_and_weighs_background_by_its_place():
    weight_map = torch.ones(8, 12)
    weight_map[4:] = 0.5
    car = [2.0, 2, 20, 20]
    truth = Truth(
        torch.tensor([car]), torch.tensor([1]), torch.tensor([3.0]), torch.tensor([[0.0, 0, 48, 64]]), weight_map
    )
    boxes = torch.tensor([[24.0, 30, 44, 60], [60, 0, 90, 20], [30, 0, 60, 20], car, [60, 40, 90, 60]])
    sample = Sample.draw(boxes, truth, MATCHER, 16, 0.5)
    assert sample.index.tolist() == [3, 1, 4]
    assert sample.weights.tolist() == [3, 1, 0.5]


def test_boxes_and_losses_are_float32_under_bfloat16(detector, images):
    detector.to(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        terms = detector.loss(detector.features(images), TARGETS)
        boxes, scores = detector.candidates(images)
    sum(terms.values()).sum().backward()
    assert {values.dtype for values in (*terms.values(), boxes, scores)} == {torch.float32}
    assert boxes.shape == (*scores.shape, 4) and scores.shape[::2] == (2, 3)
    assert all(parameter.grad.isfinite().all() for parameter in detector.parameters())
