"""Train one method's detector. `train-...` and `adapt-...` are both this stage."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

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

from . import pools, sets, tracking

DISCRIMINATOR = "discriminator.safetensors"


def run(params: Params, name: str, repeat: str = "0") -> None:
    method, seed, source = params.methods[name], params.seed + int(repeat), sets.labelled("source")
    start = layout.model(layout.repeat_name(method.start, int(repeat))) if method.start else None
    name_with_seed = layout.repeat_name(name, int(repeat))
    folder = layout.model(name_with_seed)
    torch.manual_seed(seed)
    model = Model.load(start) if start else _untrained(params, source)
    alignment = None
    if method.align:
        discriminator = DomainDiscriminator(model.detector.aligned_channels)
        if start and (start / DISCRIMINATOR).is_file():  # stage two carries on with stage one's
            discriminator.load_state_dict(load_file(start / DISCRIMINATOR))
        alignment = Alignment(sets.screened(method.align), discriminator, **params.adapt.model_dump())
    trainer = Trainer(
        model.detector,
        list(pools.labelled_pools(params, method)),
        _recipe(params, method, methods.own_steps(params, name, len(source.photos)), seed),
        Hardware.choose(params.compute.device, params.compute.precision),
        alignment,
        pools.teacher(params, method) if method.teacher else None,
    )
    with tracking.stage_run(name_with_seed, params, method, record=layout.run(name_with_seed)):
        replace(model, detector=trainer.train(tracking.log_step, name_with_seed)).save(folder)
        if alignment:
            state = alignment.discriminator.state_dict()
            save_file({key: value.contiguous() for key, value in state.items()}, folder / DISCRIMINATOR)
        tracking.log_model(folder)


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
