"""Estimate the depth of each source image."""

from fogline.depth.estimators import open_estimator
from fogline.depth.maps import save_depth
from fogline.images import read_image
from fogline.parallel import thread_map
from fogline.pipeline import layout
from fogline.pipeline.settings import Params
from fogline.progress import track

from . import sets


def run(params: Params, unit: str = "any") -> None:
    source = sets.labelled("source")
    estimator = open_estimator(params.depth.estimator, source, metric=unit == "metres", device=params.compute.device)
    layout.DEPTH.mkdir()

    def estimate(index: int) -> None:
        photo = source.photos[index]
        save_depth(sets.depth_file(photo), estimator(photo, read_image(photo.path), source.labels[index]))

    list(track(thread_map(estimate, range(len(source.photos))), len(source.photos), "depth"))
