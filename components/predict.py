"""Run one model on every set that is scored."""

import time

from fogline.data.found import store_found
from fogline.data.reading import load_images
from fogline.detection.predictor import load_detector
from fogline.pipeline import layout
from fogline.pipeline.settings import Params
from fogline.progress import track

from . import sets


def run(params: Params, model: str) -> None:
    predictor = load_detector(layout.model(model), device=params.compute.device, precision=params.compute.precision)
    for name, (images, _) in layout.scored_sets(params).items():
        photos, start = sets.photos(images), time.perf_counter()
        found = list(track(predictor.predict(photos, load_images(photos)), len(photos), f"{model} on {name}"))
        store_found(layout.found(model, name), found, 1000 * (time.perf_counter() - start) / len(photos))
