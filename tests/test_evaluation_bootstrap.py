from pathlib import Path

import numpy as np
import pytest

from fogline.data.model import Detections, Labels, Photo
from fogline.evaluation.bootstrap import CONFIDENCE, resample, resampling_units
from fogline.evaluation.matching import match
from fogline.evaluation.verdict import judge

SLOTS = np.array([[20.0 * place, 0, 20 * place + 10, 10] for place in range(8)])
POPULATION = 6000


def photos(groups):
    return [Photo(f"{i}.jpg", Path(f"{i}.jpg"), 160, 10, group=group) for i, group in enumerate(groups)]


@pytest.fixture(scope="module")
def world():
    """Many images, easy and hard, with two detectors that share some of their luck; and their true AP50 difference."""
    rng = np.random.default_rng(0)
    truth, weak, strong = [], [], []
    for _ in range(POPULATION):
        count, ease, luck = rng.integers(1, 6), rng.normal(0, 0.7), rng.normal(size=8)
        truth.append(Labels.of([[*box, 0, 0] for box in SLOTS[:count]]))
        for found, skill in ((weak, 1.0), (strong, 1.8)):
            logits = 0.7 * luck + 0.7 * rng.normal(size=8) + (np.arange(8) < count) * (skill + ease)
            found.append(Detections(SLOTS, 1 / (1 + np.exp(-logits)), np.zeros(8, np.int64)))
    everything = np.arange(POPULATION)
    return (truth, weak, strong), difference((truth, weak, strong), everything, everything, draws=0).observed[0]


def difference(images, chosen, units, draws=200):
    truth, weak, strong = ([each[i] for i in chosen] for each in images)
    return resample(match(truth, strong, 1), units, 0, draws) - resample(match(truth, weak, 1), units, 0, draws)


def coverage(world, scenes, copies, units, trials):
    images, true_difference = world
    rng = np.random.default_rng(1)
    samples = (np.repeat(rng.integers(POPULATION, size=scenes), copies) for _ in range(trials))
    intervals = [difference(images, chosen, units).intervals()[0] for chosen in samples]
    return np.mean([low <= true_difference <= high for low, high in intervals])


@pytest.mark.parametrize("images", [12, 50])
def test_the_interval_covers_the_truth_about_as_often_as_it_claims(world, images):
    assert coverage(world, images, 1, np.arange(images), trials=200) == pytest.approx(CONFIDENCE, abs=0.04)


def test_copies_of_a_scene_must_be_drawn_together(world):
    grouped = resampling_units(photos([f"scene {i // 3}" for i in range(75)]))
    assert coverage(world, 25, 3, grouped, trials=100) > 0.89
    assert coverage(world, 25, 3, np.arange(75), trials=100) < 0.85


def test_few_groups_fall_back_to_images():
    assert resampling_units(photos([f"drive {i % 19}" for i in range(57)])).tolist() == list(range(57))
    assert resampling_units(photos(["a", "a"] + [None] * 19)).tolist() == [0, *range(20)]


def test_a_class_in_few_images_has_no_interval():
    truth = [Labels.of([[*SLOTS[0], int(i < 3), 0]]) for i in range(30)]
    found = [Detections(labels.boxes, np.ones(1), labels.classes) for labels in truth]
    assert resample(match(truth, found, 3), np.arange(30), 0, 50).intervals() == [(1, 1), (1, 1), None, None]


@pytest.mark.parametrize(
    ("change", "interval", "verdict"),
    [
        (0.1, (0.01, 0.2), "helped"),
        (-0.1, (-0.2, -0.01), "hurt"),
        (0.1, (-0.01, 0.2), "too few images to tell"),
        (0.0, (0.0, 0.0), "too few images to tell"),
        (0.9, None, "too few images to tell"),
        (None, None, "not measured"),
    ],
)
def test_verdicts(change, interval, verdict):
    assert judge(change, interval)["verdict"] == verdict
