"""Translate each source image towards the target, and weigh it."""

from functools import partial

from fogline.data.model import Photo
from fogline.data.prepared import store_photos
from fogline.files import store
from fogline.hardware import Hardware
from fogline.images import Image, read_image
from fogline.pipeline import layout
from fogline.pipeline.settings import Params
from fogline.translation.cyclegan import load
from fogline.translation.translate import Translator

from . import sets


def run(params: Params) -> None:
    translator = Translator(load(layout.CYCLEGAN), Hardware.choose(params.compute.device, params.compute.precision))
    photos, weights = sets.photos("source"), {}

    def translated(photo: Photo) -> Image:
        image, weights[photo.name] = translator(read_image(photo.path))
        return image

    # The network is run here, in order; the threads that write the files only pick up its results.
    images = map(translated, photos)
    store_photos(layout.images("translated"), photos, (partial(lambda done: done, image) for image in images))
    store(layout.IMPORTANCE, {"weights": weights})
