from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import CPU, PLAIN, batch_of, blocks, small

from fogline.data.model import ANY_CLASS, Detections, Kind, Labels
from fogline.depth.maps import Metres, save_depth
from fogline.detection.predictor import detect
from fogline.errors import FoglineError
from fogline.evaluation.matching import match
from fogline.evaluation.metrics import score
from fogline.hardware import Hardware
from fogline.haze.samplers import HazeSampler
from fogline.images import read_image
from fogline.training.alignment import DomainDiscriminator, GradientReversal
from fogline.training.batches import Augmentation, Batches
from fogline.training.cache import BoundedCache
from fogline.training.colour import Colour
from fogline.training.ema import Average
from fogline.training.loop import Alignment, Recipe, Trainer, losses
from fogline.training.pools import OnlineHaze, Pool
from fogline.training.teacher import Teacher, Teaching, best_scores, overrule, pseudo_labels
from fogline.training.views import Jitter
from fogline.training.weather import has_lamps


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return blocks(tmp_path_factory.mktemp("blocks"))


@pytest.mark.parametrize(("classes", "assignment"), [(1, "neighbours"), (3, "neighbours"), (3, "darknet")])
def test_a_detector_overfits_a_tiny_set_of_non_square_images(tmp_path, classes, assignment):
    data = blocks(tmp_path, classes)
    recipe = Recipe(90, batch=4, crop=(96, 64), learning_rate=4e-3, augmentation=PLAIN)
    trained = Trainer(small(classes, assignment), [Pool(data)], recipe, Hardware.choose("cpu")).train(lambda *_: None)
    found = [each.scaled(2, 2) for each in detect(trained, (read_image(p.path) for p in data.photos), CPU, 0.5)]
    assert score(match(data.labels, found, classes), data.classes)["map50"] > 0.9


@given(seed=st.integers(0, 2**32), mosaic=st.sampled_from([0, 1]), flip=st.sampled_from([0, 1]))
def test_boxes_follow_flips_scaling_and_mosaic(data, seed, mosaic, flip):
    augmentation = replace(PLAIN, mosaic=mosaic, jitter=Jitter((0.5, 2), (0.7, 1.5), flip=flip))
    batch = Batches((160, 128), augmentation, 1 << 20).make([Pool(data)], 1, np.random.default_rng(seed))
    image, explained = batch.images[0].astype(int), np.zeros((128, 160), bool)
    for *box, index, kind, _ in batch.boxes[0][batch.boxes[0, :, 5] >= 0]:
        x1, y1, x2, y2 = np.round(box).astype(int)
        explained[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = True
        if kind == Kind.OBJECT:
            assert (image[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1, int(index)] > 200).all()
    assert not (np.ptp(image, axis=2) > 128)[~explained].any()


@given(seed=st.integers(0, 2**32))
def test_an_images_weight_follows_its_tile_through_mosaic(data, seed):
    pool = Pool(data, weights=[0.0, 0.25, 0.5, 2.0])
    batch = Batches((160, 128), replace(PLAIN, mosaic=1), 0).make([pool], 2, np.random.default_rng(seed))
    for boxes, weight_map in zip(batch.boxes, batch.weight_map, strict=True):
        for x1, y1, x2, y2, _, _, weight in boxes[boxes[:, 5] == Kind.OBJECT]:
            assert weight_map[int(y1 + y2) // 16, int(x1 + x2) // 16] == weight


@pytest.mark.parametrize("weather", [False, True])
def test_online_haze_covers_its_share_of_the_tiles(data, tmp_path, weather):
    save_depth(tmp_path / "far.png", Metres(np.full((64, 96), 200, np.float32)))
    haze = OnlineHaze([tmp_path / "far.png"] * 4, HazeSampler((50, 50), airlight=(200, 200)), 0.25, weather)
    batch = Batches((96, 64), PLAIN, 1 << 20).make([Pool(data, haze=haze)], 200, np.random.default_rng(0))
    brightness = np.median(batch.images, axis=(1, 2, 3))
    assert 0.17 < (brightness > 150).mean() < 0.33
    assert ((brightness > 150) | (brightness == 0)).all()


@given(seed=st.integers(0, 2**32), weather=st.booleans())
def test_fog_and_colour_on_the_device_equal_those_on_the_cpu(data, seed, weather):
    depth = data.photos[0].path.with_name("ramp.depth.png")
    save_depth(depth, Metres(np.linspace(80, 2, 64, dtype=np.float32).repeat(96).reshape(64, 96)))
    pool = Pool(data, haze=OnlineHaze([depth] * 4, HazeSampler((40, 200)), 0.7, weather))
    augmentation = Augmentation(0.7, Jitter(), Colour(1.6, 1.8, 1.6, 0.1, grey=0.1, blur=0.5))
    done, left = (
        Batches((160, 128), augmentation, 1 << 20, on_device).make([pool], 2, np.random.default_rng(seed))
        for on_device in (False, True)
    )
    assert np.array_equal(done.boxes, left.boxes)
    assert np.abs(done.images.astype(int) - left.images).mean() > 2
    # On the device a blur reaches across a seam, and nothing is rounded between the steps.
    inner = torch.from_numpy(np.isin(np.arange(160) % 32, range(6, 26)))
    difference = 255 * (done.pixels(CPU) - left.pixels(CPU))[:, :, inner[:128]][..., inner].abs()
    assert difference.mean() < 1 and difference.max() < 10


def test_noise_is_as_strong_on_the_device(data):
    def spread(on_device):
        grey = Batches(
            (96, 64), replace(PLAIN, jitter=Jitter((0.05, 0.05)), colour=Colour(1, 1, 1, 0, noise=1)), 0, on_device
        )
        return (
            grey.make([Pool(data)], 4, np.random.default_rng(0)).pixels(CPU).diff().abs().flatten(1).quantile(0.75, 1)
        )

    assert spread(True) == pytest.approx(spread(False), rel=0.2)
    assert spread(True).min() > 1 / 255


def test_only_vehicles_get_lamps():
    assert has_lamps(["Car", "person", "fire_truck", "cart", "Vehicles", "bush"]) == [0, 2, 4]


@pytest.mark.parametrize("assignment", ["neighbours", "darknet"])
def test_an_ignored_region_gives_no_loss(assignment):
    detector = small(assignment=assignment)

    def total(row):
        batch = batch_of([row])
        return sum(losses(detector, CPU.send_images(batch.images), batch.targets(CPU), None).values()).item()

    whole, half, none = (total([0, 0, right, 64, ANY_CLASS, kind]) for right, kind in [(96, 2), (32, 2), (0, -1)])
    assert whole == 0 < half < none


def test_gradient_reversal_flips_the_sign():
    features = torch.tensor([1.0, -2.0], requires_grad=True)
    reversed_ = GradientReversal.apply(features)
    (reversed_ * torch.tensor([3.0, 4.0])).sum().backward()
    assert reversed_.tolist() == [1, -2]
    assert features.grad.tolist() == [-3, -4]


def test_the_discriminator_is_the_papers():
    assert sum(each.numel() for each in DomainDiscriminator(512).parameters()) == 369_409


@pytest.mark.parametrize("family", ["yolov4", "faster-rcnn"])
def test_a_weight_of_zero_removes_the_detection_loss_and_not_the_domain_loss(family):
    detector = small(family=family)
    alignment = Alignment([], DomainDiscriminator(detector.aligned_channels))
    domain = []
    for weights in (1, 1), (0, 1):
        batch = batch_of([[10, 10, 50, 40, 1, Kind.OBJECT]], weights)
        images, targets = CPU.send_images(np.concatenate([batch.images, 255 - batch.images])), batch.targets(CPU)
        domain.append(losses(detector, images, targets, alignment)["domain"].item())
        each_image = sum(detector.loss(detector.features(images[:2]), targets).values())
        assert (each_image > 0).tolist() == [bool(weight) for weight in weights]
    assert domain[0] == domain[1] == pytest.approx(0.1 * np.log(2), rel=0.01)


def test_the_average_covers_batch_norm_buffers():
    detector = small()
    average = Average(detector, horizon=4)
    norm = detector.neck.out8[1]
    norm.running_mean += 8
    norm.bias.data += 4
    average.update(steps_behind=100)
    assert average.detector.neck.out8[1].running_mean.unique().tolist() == [2]
    assert average.detector.neck.out8[1].bias.unique().tolist() == [1]


def test_a_frozen_stem_keeps_its_weights_and_statistics(data):
    detector = small()
    before = {name: value.clone() for name, value in detector.backbone.body.state_dict().items()}
    Trainer(detector, [Pool(data)], Recipe(2, 2, (96, 64), freeze_stem=True), CPU).train(lambda *_: None)
    after = detector.backbone.body.state_dict()
    changed = {name.split(".")[0] for name, value in before.items() if not torch.equal(value, after[name])}
    assert changed == {"layer2", "layer3", "layer4"}


def test_a_non_finite_loss_stops_training(data):
    trainer = Trainer(small(), [Pool(data, weights=[np.inf] * 4)], Recipe(2, 2, (96, 64)), CPU)
    with pytest.raises(FoglineError, match="not finite"):
        trainer.train(lambda *_: None)


@pytest.mark.parametrize("family", ["yolov4", "yolov4-tiny", "faster-rcnn"])
def test_every_loss_term_works_with_every_detector_and_repeats_under_a_seed(data, family):
    def train(seed):
        detector, logged = small(family=family), {}
        alignment = Alignment(data.photos, DomainDiscriminator(detector.aligned_channels))
        teacher = Teacher(data.photos, Teaching(rounds=2), given=data.labels)
        trainer = Trainer(detector, [Pool(data)], Recipe(2, 2, (96, 64), seed=seed), CPU, alignment, teacher)
        weights = torch.nn.utils.parameters_to_vector(
            each.contiguous() for each in trainer.train(lambda _, values: logged.update(values)).parameters()
        )
        assert logged["loss/domain"] > 0
        assert logged["teacher/boxes_per_image"] >= 2
        return weights

    first = train(0)
    assert torch.equal(first, train(0))
    assert not torch.equal(first, train(1))


def found(*rows):
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int))


def test_the_teacher_teaches_sure_boxes_ignores_doubtful_ones_and_drops_the_rest():
    seen = found([0, 0, 10, 10, 0.9, 0], [1, 1, 10, 12, 0.4, 0], [20, 0, 30, 10, 0.4, 0], [40, 0, 50, 10, 0.1, 0])
    labels = pseudo_labels(seen, np.array([0.5]), np.array([0.3]))
    assert labels.rows().tolist() == [[0, 0, 10, 10, 0, Kind.OBJECT], [20, 0, 30, 10, ANY_CLASS, Kind.REGION]]


def test_thresholds_follow_the_teachers_scores_but_not_down_to_false_alarms():
    def best(top):
        return best_scores([found([0, 0, 9, 9, top, 0], [0, 0, 9, 9, 0.05, 1]), found()], 3)

    assert best(0.9) == pytest.approx([0.9, 0.72, 0.72])
    assert best(0.5) == pytest.approx([0.5, 0.4, 0.4])
    assert best(0.1) == pytest.approx([0.3] * 3)


def test_a_class_that_the_labeller_lacks_is_not_taught_as_background():
    ours = Labels.of([[0, 0, 10, 10, 0, 0], [0, 1, 10, 12, 1, 0], [20, 0, 30, 10, 1, 0], [40, 0, 50, 9, ANY_CLASS, 2]])
    labellers = Labels.of([[0, 0, 11, 11, 0, 0]])
    assert overrule(ours, labellers).rows().tolist() == [*labellers.rows().tolist(), *ours.rows()[1:].tolist()]


def test_the_cache_decodes_once_and_keeps_to_its_limit():
    loads = []
    cache = BoundedCache(lambda key: loads.append(key) or np.zeros(100, np.uint8), max_bytes=250)
    for key in "abcabc":
        cache(key)
    assert loads == list("abcc")
