"""CUDA against the CPU. These tests need neither Prefect, DVC, MLflow nor pydantic."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import CPU, PLAIN, SMALL, batch_of, blocks, small

from fogline import Haze
from fogline.data.model import Kind
from fogline.depth.estimators import open_estimator
from fogline.depth.maps import Metres, save_depth
from fogline.detection.build import build_detector
from fogline.detection.predictor import load_detector
from fogline.detection.protocol import Architecture
from fogline.detection.stored import Model
from fogline.evaluation.matching import match
from fogline.evaluation.metrics import score
from fogline.hardware import Hardware
from fogline.haze.samplers import HazeSampler
from fogline.images import WorkingSize, read_image
from fogline.training.alignment import DomainDiscriminator
from fogline.training.batches import Augmentation
from fogline.training.checkpoint import Checkpoint
from fogline.training.colour import Colour
from fogline.training.loop import Alignment, Recipe, Trainer, losses
from fogline.training.pools import OnlineHaze, Pool
from fogline.training.teacher import Teacher, Teaching
from fogline.translation.cyclegan import CycleGanConfig
from fogline.translation.training import CycleGanTrainer
from fogline.translation.translate import Translator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU here")

DETECTORS = {
    "yolov4": Architecture("yolov4", "cspdarknet53", 3),
    "tiny": Architecture("yolov4-tiny", "cspdarknet53", 3),
    "slim": Architecture("yolov4", "resnet18.a1_in1k", 3, "slim", assignment="neighbours"),
    "vgg": Architecture("faster-rcnn", "vgg16.tv_in1k", 3),
    "fpn": Architecture("faster-rcnn", "resnet50.a1_in1k", 3),
}
ROW = [10, 10, 50, 40, 1, Kind.OBJECT]


@pytest.fixture
def cuda(monkeypatch):
    """Full float32, and the CPU's random samples of anchors."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch, "randperm", lambda count, device, draw=torch.randperm: draw(count).to(device))
    return Hardware.choose("cuda", "float32")


@pytest.fixture
def data(tmp_path):
    return blocks(tmp_path)


def flat(tensors):
    return torch.cat([each.detach().cpu().flatten() for each in tensors if each is not None]).double()


def apart(found, truth):
    """Relative, in the Euclidean norm. `pytest -rP` shows each one."""
    print(distance := float((found - truth).norm() / truth.norm()))
    return distance


@pytest.mark.parametrize("name", DETECTORS)
def test_scores_losses_and_gradients_equal_the_cpus(cuda, name):
    torch.manual_seed(0)
    made, batch = build_detector(DETECTORS[name]).eval(), batch_of([ROW], (1, 0.5))

    def results(hardware):
        detector, images = hardware.place(deepcopy(made)), hardware.send_images(batch.images)
        torch.manual_seed(0)
        terms = losses(detector, images, batch.targets(hardware), None).values()
        sum(terms).backward()
        scores = detector.candidates(images)[1].flatten().topk(50).values
        return flat([scores]), flat(terms), flat(each.grad for each in detector.parameters())

    for found, truth in zip(results(cuda), results(CPU), strict=True):
        assert apart(found, truth) < 0.01


def trainer_for(method, data, hardware):
    detector, depth = small(), data.photos[0].path.with_name("depth.png")
    save_depth(depth, Metres(np.linspace(80, 2, 64, dtype=np.float32).repeat(96).reshape(64, 96)))
    hazy, aligned, taught = method in ("synt", "fogline", "distilled"), method == "progressive", method[0] in "fd"
    haze = OnlineHaze([depth] * 4, HazeSampler((40, 200)), 0.5, weather=taught) if hazy else None
    pool = Pool(data, weights=[0.2, 0.5, 1, 2] if aligned else None, haze=haze)
    alignment = Alignment(data.photos, DomainDiscriminator(detector.aligned_channels)) if aligned else None
    teacher = Teacher(data.photos, Teaching(rounds=2), data.labels if method == "distilled" else None)
    augmentation = Augmentation(colour=Colour(contrast=1.5, blur=0.5))
    recipe = Recipe(8, 4, (96, 64), "sgd", 1e-4, augmentation=augmentation)
    trainer = Trainer(detector, [pool], recipe, hardware, alignment, teacher if taught else None)
    trainer.batches.on_device = True
    return trainer


def change_in(trainer, checkpoint=None):
    before = flat(trainer.parameters)
    trainer.train(lambda *_: None, checkpoint=checkpoint)
    return flat(trainer.parameters) - before


@pytest.mark.parametrize("method", ["baseline", "synt", "progressive", "fogline", "distilled"])
def test_each_kind_of_method_moves_the_weights_as_on_the_cpu(cuda, data, method):
    assert apart(*(change_in(trainer_for(method, data, hardware)) for hardware in (cuda, CPU))) < 0.05


def test_a_training_resumes_from_its_checkpoint(cuda, data, tmp_path, monkeypatch):
    monkeypatch.setattr("fogline.training.loop.STEPS_BETWEEN_LOGS", 4)
    checkpoint = Checkpoint(tmp_path / "checkpoint", 0)

    def stop(step, _):
        if step == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer_for("distilled", data, cuda).train(stop, checkpoint=checkpoint)
    assert apart(*(change_in(trainer_for("distilled", data, cuda), each) for each in (checkpoint, None))) < 0.05


def test_a_step_never_waits_for_the_device(data):
    trainer = trainer_for("synt", data, Hardware.choose())
    batch = trainer.batches.make(trainer.pools, 4, np.random.default_rng(0))
    first, _ = (sum(trainer.step(step, batch).values()) for step in range(2))
    torch.cuda.set_sync_debug_mode("error")
    try:
        later = [sum(trainer.step(2, batch).values()) for _ in range(20)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert later[-1] < first


@pytest.mark.parametrize("family", ["yolov4", "yolov4-tiny", "faster-rcnn"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_detector_learns_in_16_bits_and_predicts_the_same_on_the_cpu(data, tmp_path, family, dtype):
    recipe = Recipe(200, batch=4, crop=(96, 64), learning_rate=2e-3, augmentation=PLAIN)
    trained = Trainer(small(family=family), [Pool(data)], recipe, replace(Hardware.choose(), dtype=dtype))
    architecture = Architecture(family, SMALL, 3, "slim", assignment="neighbours")
    Model(trained.train(lambda *_: None), architecture, tuple(data.classes), WorkingSize(64, 96)).save(tmp_path / "m")
    for device in "cuda", "cpu":
        images = (read_image(photo.path) for photo in data.photos)
        found = list(load_detector(tmp_path / "m", device=device).predict(data.photos, images))
        assert score(match(data.labels, found, 3), data.classes)["map50"] > 0.9


@pytest.mark.parametrize("generator", ["published", "veil"])
def test_cyclegan_trains_and_translates_as_on_the_cpu(cuda, data, generator):
    paths, config = [photo.path for photo in data.photos], CycleGanConfig(8, 2, 48, 2, 6, pool=3, generator=generator)

    def results(hardware):
        trainer = CycleGanTrainer(paths, paths, config, hardware, 0)
        terms = flat([term for step in range(config.steps) for term in trainer.step(step).values()])
        return terms, torch.from_numpy(Translator(trainer.cyclegan, hardware)(read_image(paths[0]))[0]).double()

    for found, truth in zip(results(cuda), results(CPU), strict=True):
        assert apart(found, truth) < 0.02


@pytest.mark.usefixtures("cuda")
def test_monodepth2_and_haze_equal_the_cpus(data, monodepth2_folder):
    photo = replace(data.photos[0], width=96, height=64)
    image = read_image(photo.path)
    found, truth = (
        open_estimator(str(monodepth2_folder), None, device=device)(photo, image, None) for device in ("cuda", "cpu")
    )
    assert apart(torch.from_numpy(found.values), torch.from_numpy(truth.values)) < 1e-3
    tensor = torch.tensor(image).permute(2, 0, 1)
    hazy = Haze(seed=0)(tensor.cuda(), truth)
    assert hazy.is_cuda
    assert (hazy.cpu().int() - Haze(seed=0)(tensor, truth)).abs().max() <= 1
