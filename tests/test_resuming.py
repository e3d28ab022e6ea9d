"""A training that is broken off, or spread over processes, against one that is not."""

import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from shared_step import one_step
from toys import CPU, blocks, small

from fogline.components.spreading import launch
from fogline.training import loop
from fogline.training.alignment import DomainDiscriminator
from fogline.training.checkpoint import Checkpoint
from fogline.training.loop import Alignment, Recipe, Trainer
from fogline.training.pools import Pool
from fogline.training.teacher import Teacher, Teaching
from fogline.translation import training
from fogline.translation.cyclegan import CycleGanConfig


def check_resumes(make_trainer, folder, breaks):
    """Each of `breaks` is a step at which the log fails; the checkpoint is then that of the step before."""
    unbroken = make_trainer().train(lambda *_: None).state_dict()
    for step in breaks:

        def log(done, values, step=step):
            if done == step and "teacher/best_score" not in values:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            make_trainer().train(log, checkpoint=Checkpoint(folder / "state", 0))
    logged = []
    resumed = make_trainer().train(lambda done, _: logged.append(done), checkpoint=Checkpoint(folder / "state", 0))
    assert logged[0] == breaks[-1]
    assert all(torch.equal(value, unbroken[name]) for name, value in resumed.state_dict().items())


@pytest.mark.parametrize("family", ["yolov4", "faster-rcnn"])
def test_a_resumed_detector_has_the_unbroken_ones_weights(tmp_path, monkeypatch, family):
    monkeypatch.setattr(loop, "STEPS_BETWEEN_LOGS", 1)
    data = blocks(tmp_path)

    def trainer():
        detector = small(family=family)
        alignment = Alignment(data.photos, DomainDiscriminator(detector.aligned_channels))
        teacher = Teacher(data.photos, Teaching(rounds=2, confident=0, doubtful=0))
        return Trainer(detector, [Pool(data)], Recipe(4, 2, (96, 64)), CPU, alignment, teacher)

    check_resumes(trainer, tmp_path, breaks=[2, 3, 4])  # within a round, between two, and within the next


def test_a_resumed_cyclegan_has_the_unbroken_ones_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS_BETWEEN_LOGS", 1)
    paths = [photo.path for photo in blocks(tmp_path, count=5).photos]
    config = CycleGanConfig(width=4, blocks=1, crop=32, steps=9, pool=2)
    check_resumes(lambda: training.CycleGanTrainer(paths[:3], paths[3:], config, CPU, 0), tmp_path, breaks=[3, 6])


def test_two_processes_under_torchrun_get_the_gradients_of_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    launch(2, "shared_step", str(tmp_path))
    alone = one_step(slice(0, 4))
    for rank in (0, 1):
        shared = load_file(tmp_path / f"{rank}.safetensors")
        assert shared.keys() == alone.keys()
        for name, value in alone.items():
            assert (shared[name] - value).norm() <= 2e-3 * value.norm() + 1e-7, name
    half = one_step(slice(0, 2))
    assert sum((half[name] - value).norm() > 0.1 * value.norm() for name, value in alone.items()) > len(alone) / 2
