"""Train CycleGAN between the source and the target."""

from fogline.hardware import Hardware
from fogline.pipeline import layout
from fogline.pipeline.methods import scaled_steps
from fogline.pipeline.settings import CYCLEGAN, Params
from fogline.translation.cyclegan import CycleGanConfig, save
from fogline.translation.training import CycleGanTrainer

from . import sets
from .resuming import Job


def run(params: Params) -> None:
    settings = params.cyclegan
    source, target = ([photo.path for photo in sets.screened(name)] for name in ("source", "target"))
    steps = scaled_steps(settings.epochs, settings.steps, max(len(source), len(target)), settings.batch)
    config = CycleGanConfig(**settings.model_dump(exclude={"epochs", "steps"}), steps=steps)
    hardware = Hardware.choose(params.compute.device, params.compute.precision)
    trainer, job = CycleGanTrainer(source, target, config, hardware, params.seed), Job(params, CYCLEGAN, "cyclegan")
    with job.running():
        save(trainer.train(job.log, job.checkpoint), layout.CYCLEGAN)
