"""Haze the source: all of it for the offline mode, and else a few images to look at."""

from functools import partial

from fogline.data.model import Photo
from fogline.data.prepared import store_photos
from fogline.depth.maps import load_depth
from fogline.images import Image, read_image
from fogline.pipeline import layout
from fogline.pipeline.settings import Params

from . import sets

PREVIEWS = 8


def run(params: Params) -> None:
    sampler, photos = sets.sampler(params.haze), sets.photos("source")
    if params.haze.mode == "online":
        photos = photos[:: max(1, len(photos) // PREVIEWS)]

    def hazed(photo: Photo) -> Image:
        depth = load_depth(sets.depth_file(photo))
        return sets.hazed(photo, read_image(photo.path), depth, sampler, params.seed)

    store_photos(layout.HAZE, photos, (partial(hazed, photo) for photo in photos))
