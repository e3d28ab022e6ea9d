"""Run the hub labeller: on the target, for `distilled` to learn from, or on a labelled set, to be scored itself."""

import time

import numpy as np

from fogline.data.coco_export import write_coco
from fogline.data.found import store_found
from fogline.data.reading import load_images
from fogline.detection.labeller import Labeller
from fogline.hardware import Hardware
from fogline.images import WorkingSize
from fogline.pipeline import layout
from fogline.pipeline.settings import LABELLER, Params
from fogline.progress import track
from fogline.training.teacher import pseudo_labels

from . import sets


def run(params: Params, name: str = "target") -> None:
    settings, class_map, photos = params.labeller, sets.class_map(), sets.photos(name)
    hardware = Hardware.choose(params.compute.device, params.compute.precision)
    labeller = Labeller(settings.model, class_map, WorkingSize(**settings.size.model_dump()), hardware)
    start = time.perf_counter()
    found = list(track(map(labeller, photos, load_images(photos)), len(photos), f"label {name}"))
    if name != "target":
        store_found(layout.found(LABELLER, name), found, 1000 * (time.perf_counter() - start) / len(photos))
        return
    if labeller.lacks:
        print(f"The labeller does not know {', '.join(labeller.lacks)}; the teacher alone labels those.")
    confident, doubtful = (np.full(len(class_map.names), value) for value in (settings.confident, settings.doubtful))
    labels = [pseudo_labels(each, confident, doubtful) for each in found]
    write_coco(layout.MODEL_LABELLED, photos, labels, class_map.names, f"model-labelled by {settings.model}")
