"""Offline haze: a hazy copy of a data set or an image folder."""

import os
import re
import shutil
import zlib
from pathlib import Path

import numpy as np

from ..data.coco_export import write_coco
from ..data.dataset import Dataset
from ..data.model import Labels, Photo
from ..depth.folder import estimator_for, for_each_photo, read_source
from ..errors import FoglineError
from ..files import atomic, check_output_folder
from ..images import Image, write_image
from .law import koschmieder
from .samplers import Control, Curve, HazeSampler, Range

LISTS_OF_PATHS = (".yaml", ".yml", ".txt", ".json")


def write_hazy_copy(
    source: Path,
    out: Path,
    *,
    visibility: float | Range | None = None,
    beta: float | Range | None = None,
    airlight: float | Range | None = None,
    depth: str | None = None,
    seed: int | None = None,
    curve: Curve | None = None,
    control: Control | None = None,
) -> None:
    """The same layout and names as `source`, label files included. What is not given is as in the paper."""
    sampler = HazeSampler.of(visibility, beta, airlight, curve, control)
    check_output_folder(out, source, *([Path(depth)] if depth and Path(depth).is_dir() else []))
    dataset = read_source(source)
    estimator = estimator_for(dataset, depth, metric=bool(sampler.visibility)) if sampler.control == "none" else None
    with atomic(out) as partial:

        def write(photo: Photo, image: Image, labels: Labels | None) -> None:
            rng = photo_generator(photo, seed or 0)
            atmosphere = sampler.draw(rng)
            if estimator:
                distance = sampler.distance(estimator(photo, image, labels), rng)
            else:
                distance = sampler.control_distance(image.shape[:2], rng)
            write_image(partial / photo.name, koschmieder(image, distance, atmosphere))

        for _ in for_each_photo(dataset, write, "haze"):
            pass
        _copy_labels(dataset, partial, out.resolve())


def photo_generator(photo: Photo, seed: int) -> np.random.Generator:
    """A photo's haze depends on the seed and its name alone, so adding photos changes no other's."""
    if seed < 0:
        raise FoglineError(f"seed is {seed}. Give a whole number, 0 or more.")
    return np.random.default_rng([seed, zlib.crc32(os.fsencode(photo.name))])


def _copy_labels(dataset: Dataset, folder: Path, final: Path) -> None:
    """Label files as they are, or one COCO file where they hold the images (Parquet) or lie outside the set."""
    root = dataset.root
    holds_images = any(photo.row is not None for photo in dataset.photos)
    if holds_images or not all(file.is_relative_to(root) for file in dataset.label_files):
        write_coco(folder / "annotations.json", dataset.photos, dataset.labels, dataset.classes)
        return
    # A list of absolute paths would lead a reader of the copy back to the clear images.
    old_root = re.compile(rb"(?<![\w.-])" + re.escape(os.fsencode(root)) + rb"""(?=[/"'\r\n]|\Z)""")
    for file in dataset.label_files:
        copy = folder / file.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix.lower() in LISTS_OF_PATHS:
            copy.write_bytes(os.fsencode(final).join(old_root.split(file.read_bytes())))
        else:
            shutil.copyfile(file, copy)
