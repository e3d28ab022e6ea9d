"""Train one method's detector. `train-...` and `adapt-...` are both this stage."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from fogline import processes
from fogline.data.model import LabelledSet
from fogline.detection.anchors import fit_anchors
from fogline.detection.build import ANCHOR_COUNTS, DARKNET, build_detector
from fogline.detection.darknet_weights import load_darknet_weights
from fogline.detection.protocol import Architecture
from fogline.detection.stored import Model
from fogline.downloads import download
from fogline.hardware import Hardware
from fogline.images import WorkingSize
from fogline.pipeline import layout, methods
from fogline.pipeline.settings import Method, Params
from fogline.training.alignment import DomainDiscriminator
from fogline.training.batches import Augmentation
from fogline.training.colour import Colour
from fogline.training.loop import Alignment, Recipe, Trainer
from fogline.training.views import Jitter

from . import pools, sets, spreading
from .resuming import Job

DISCRIMINATOR = "discriminator.safetensors"


def run(params: Params, *arguments: str) -> None:
    """`arguments` are the method and, from the second seed on, the number of the repeat."""
    if params.compute.processes > 1 and not spreading.is_worker():
        return spreading.launch(params.compute.processes, "fogline.components", "train", *arguments)
    name, repeat = arguments[0], int(arguments[1]) if arguments[1:] else 0
    name_with_seed = layout.repeat_name(name, repeat)
    folder = layout.model(name_with_seed)
    with spreading.joined(params.compute) as hardware:
        model, trainer = _prepared(params, name, repeat, hardware)
        job = Job(params, name_with_seed, "train", *arguments)
        if processes.rank():
            trainer.train(lambda *_: None, name_with_seed, job.checkpoint)
            return
        with job.running():
            replace(model, detector=trainer.train(job.log, name_with_seed, job.checkpoint)).save(folder)
            if trainer.alignment:
                state = trainer.alignment.discriminator.state_dict()
                save_file({key: value.contiguous() for key, value in state.items()}, folder / DISCRIMINATOR)


def _prepared(params: Params, name: str, repeat: int, hardware: Hardware) -> tuple[Model, Trainer]:
    method, seed, source = params.methods[name], params.seed + repeat, sets.labelled("source")
    start = layout.model(layout.repeat_name(method.start, repeat)) if method.start else None
    torch.manual_seed(seed)
    model = Model.load(start) if start else _untrained(params, source)
    alignment = None
    if method.align:
        discriminator = DomainDiscriminator(model.detector.aligned_channels)
        if start and (start / DISCRIMINATOR).is_file():  # stage two carries on with stage one's
            discriminator.load_state_dict(load_file(start / DISCRIMINATOR))
        alignment = Alignment(sets.screened(method.align), discriminator, **params.adapt.model_dump())
    return model, Trainer(
        model.detector,
        list(pools.labelled_pools(params, method)),
        _recipe(params, method, methods.own_steps(params, name, len(source.photos)), seed),
        hardware,
        alignment,
        pools.teacher(params, method) if method.teacher else None,
    )


def _untrained(params: Params, source: LabelledSet) -> Model:
    settings, size = params.detector, WorkingSize(**params.data.size.model_dump())
    anchors = None
    if settings.anchors == "fitted" and settings.family in ANCHOR_COUNTS:
        boxes = np.concatenate(
            [
                labels.objects().boxes * size.of(photo.width, photo.height)[0] / photo.width
                for photo, labels in zip(source.photos, source.labels, strict=True)
            ]
        )
        anchors = fit_anchors(boxes[:, 2:] - boxes[:, :2], ANCHOR_COUNTS[settings.family], seed=0)
    shape = settings.model_dump(exclude={"pretrained", "weights", "anchors"})
    architecture = Architecture(**shape, classes=len(source.classes), anchors=anchors)
    detector = build_detector(architecture, settings.pretrained)
    if weights := settings.weights:
        load_darknet_weights(detector, download(weights, None) if "://" in weights else Path(weights))
    return Model(detector, architecture, tuple(source.classes), size)


def _recipe(params: Params, method: Method, steps: int, seed: int) -> Recipe:
    train, detector = params.train, params.detector
    chosen = getattr(params.augmentation, method.augmentation)
    jitter, colour = ({part.name: getattr(chosen, part.name) for part in fields(kind)} for kind in (Jitter, Colour))
    pretrained = detector.weights or (detector.pretrained and detector.backbone != DARKNET)
    return Recipe(
        **train.model_dump(exclude={"epochs", "steps", "learning_rate", "freeze_stem"}),
        steps=steps,
        learning_rate=train.learning_rate * method.rate,
        drops=None if method.drops is None else tuple(method.drops),
        freeze_stem=train.freeze_stem and bool(pretrained),
        fresh=not method.start,
        augmentation=Augmentation(chosen.mosaic, Jitter(**jitter), Colour(**colour)),
        cache_bytes=int(params.compute.cache_gb * 2**30),
        seed=seed,
    )
