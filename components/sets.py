"""The prepared sets, as the later stages read them."""

from pathlib import Path

from fogline.data.classes import ClassMap
from fogline.data.model import LabelledSet, Photo
from fogline.data.prepared import load_labels, load_photos
from fogline.depth.maps import DepthMap
from fogline.files import recall
from fogline.haze.folder import photo_generator
from fogline.haze.law import koschmieder
from fogline.haze.samplers import Control, HazeSampler
from fogline.images import Image
from fogline.pipeline import layout
from fogline.pipeline.settings import Sampler


def class_map() -> ClassMap:
    return ClassMap(**recall(layout.CLASSES))


def photos(name: str) -> list[Photo]:
    return load_photos(layout.images(name))


def screened(name: str) -> list[Photo]:
    """What training may see of a set: all but the copies of test images."""
    leaks = recall(layout.leaks(name))["copies"]
    return [photo for photo in photos(name) if photo.name not in leaks]


def labelled(name: str) -> LabelledSet:
    return load_labels(layout.labels(name), photos(name))


def depth_file(photo: Photo) -> Path:
    return layout.DEPTH / f"{photo.path.stem}.png"


def hazed(photo: Photo, image: Image, depth: DepthMap, sampler: HazeSampler, seed: int) -> Image:
    rng = photo_generator(photo, seed)
    atmosphere = sampler.draw(rng)
    return koschmieder(image, sampler.distance(depth, rng), atmosphere)


def sampler(settings: Sampler, control: Control = "none") -> HazeSampler:
    beta = None if settings.visibility else settings.beta
    return HazeSampler(settings.visibility, beta, settings.airlight, settings.curve, control)
