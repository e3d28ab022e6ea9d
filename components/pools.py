"""What a method learns from."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from fogline.data.prepared import load_labels, load_photos
from fogline.data.reading import read_dataset
from fogline.depth.maps import Metres, load_depth
from fogline.files import recall
from fogline.haze.samplers import HazeSampler
from fogline.pipeline import layout
from fogline.pipeline.settings import Method, Params
from fogline.training.pools import OnlineHaze, Pool
from fogline.training.teacher import Teacher, Teaching

from . import sets


def labelled_pools(params: Params, method: Method) -> Iterator[Pool]:
    for name in method.labelled:
        pool = Pool(load_labels(layout.labels("source" if name == "translated" else name), sets.screened(name)))
        if name == "source" and method.haze != "none":
            yield from _hazed(pool, params, method)
        elif name == "translated" and method.weighting != "none":
            by_name = recall(layout.IMPORTANCE)["weights"]
            weights = [by_name[photo.name] for photo in pool.data.photos]
            yield replace(pool, weights=[fmean(weights)] * len(weights) if method.weighting == "constant" else weights)
        else:
            yield pool


def _hazed(source: Pool, params: Params, method: Method) -> list[Pool]:
    haze, weather = params.haze, params.weather
    depth = [sets.depth_file(photo) for photo in source.data.photos]
    if method.haze == "weather":
        in_metres = isinstance(load_depth(depth[0]), Metres)
        fog = HazeSampler.of(weather.visibility if in_metres else None, airlight=weather.airlight)
        return [replace(source, haze=OnlineHaze(depth, fog, weather.share, weather=True))]
    if method.haze == "depth" and haze.mode == "offline":
        allowed = {photo.name for photo in source.data.photos}
        copies = [photo for photo in load_photos(layout.HAZE) if photo.name in allowed]
        return [replace(source, share=1 - haze.share), Pool(replace(source.data, photos=copies), haze.share)]
    sampler = sets.sampler(haze, "none" if method.haze == "depth" else method.haze)
    return [replace(source, haze=OnlineHaze(depth, sampler, haze.share))]


def teacher(params: Params, method: Method) -> Teacher:
    photos, given = sets.screened("target"), None
    if method.labeller:
        proposed = sets.class_map().apply(read_dataset(layout.MODEL_LABELLED, need_images=False))
        by_name = {photo.name: labels for photo, labels in zip(proposed.photos, proposed.labels, strict=True)}
        given = [by_name[photo.name] for photo in photos]
    return Teacher(photos, Teaching(**params.teacher.model_dump()), given)
