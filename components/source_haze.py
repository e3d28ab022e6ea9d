"""Haze the source's test images. Their boxes are not read, or the haze would draw the answers into the test."""

from collections.abc import Sequence
from functools import partial

from fogline.data.model import Photo
from fogline.data.prepared import store_photos
from fogline.data.splits import select
from fogline.depth.estimators import open_estimator
from fogline.haze.samplers import HazeSampler
from fogline.images import Image, read_image
from fogline.pipeline import layout
from fogline.pipeline.settings import Params

from . import sets


def run(params: Params) -> None:
    settings, source, photos = params.source_haze, sets.labelled("source"), sets.photos("source-test")

    def write(name: str, photos: Sequence[Photo], sampler: HazeSampler) -> None:
        metric = sampler.visibility is not None
        estimator = open_estimator(params.depth.estimator, source, metric=metric, device=params.compute.device)

        def hazed(photo: Photo) -> Image:
            image = read_image(photo.path)
            return sets.hazed(photo, image, estimator(photo, image, None), sampler, settings.seed)

        store_photos(layout.images(name), photos, (partial(hazed, photo) for photo in photos), lossless=True)

    write("source-haze", photos, sets.sampler(settings))
    few = [photos[index] for index in select(photos, None, {}, settings.visibility_images, settings.seed)]
    for metres in settings.visibilities:
        write(layout.visibility_set(metres), few, HazeSampler((metres, metres), airlight=settings.airlight))
