"""Pictures of depth, and a contact sheet like Figs. 3 and 4 of Tran et al."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..data.model import Labels, Photo
from ..depth.folder import estimator_for, for_each_photo, read_source
from ..depth.maps import DepthMap
from ..errors import FoglineError
from ..images import Image, WorkingSize, resize, write_image
from .folder import photo_generator
from .law import koschmieder
from .samplers import PAPER_AIRLIGHT, HazeSampler, unitless_depth

PANEL = 400  # pixels: the side of the square that each picture fits in
GAP = 4
COLUMNS = {
    "beta 1": HazeSampler.of(beta=1),
    "beta 1.5": HazeSampler.of(beta=1.5),
    "beta 2": HazeSampler.of(beta=2),
    "randomised, beta 1.5": HazeSampler.of(beta=1.5, control="random"),
    "ramp, beta 1.5": HazeSampler.of(beta=1.5, control="ramp"),
}


def colour_depth(depth: DepthMap) -> Image:
    """Near is bright and far is black, in magma, on the scale of the paper's per-image depth."""
    nearness = cv2.convertScaleAbs(1 - unitless_depth(depth), alpha=255)
    return np.asarray(cv2.cvtColor(cv2.applyColorMap(nearness, cv2.COLORMAP_MAGMA), cv2.COLOR_BGR2RGB), np.uint8)


def write_contact_sheet(
    source: Path, out_file: Path, depth_spec: str | None = None, count: int = 6, seed: int = 0
) -> None:
    """A row for each of `count` photos picked at random: clear, depth, three betas and the two controls."""
    if count < 1 or seed < 0:
        raise FoglineError(f"count is {count} and seed is {seed}. Give a count of 1 or more and a seed of 0 or more.")
    if out_file.resolve().is_relative_to(source.resolve()):
        raise FoglineError(f"{out_file} is inside the input {source}, which is only read. Name a file outside it.")
    dataset = read_source(source)
    estimator = estimator_for(dataset, depth_spec, metric=False)

    def row(photo: Photo, image: Image, labels: Labels | None) -> Image:
        width, height = WorkingSize(PANEL, PANEL).of(photo.width, photo.height)
        depth, clear = estimator(photo, image, labels).resized(width, height), resize(image, width, height)
        rng = photo_generator(photo, seed)
        airlight = rng.uniform(*PAPER_AIRLIGHT)  # one for the row, so that only what a column names differs
        panels = [clear, colour_depth(depth)]
        for column in COLUMNS.values():
            sampler = replace(column, airlight=(airlight, airlight))
            panels.append(koschmieder(clear, sampler.distance(depth, rng), sampler.draw(rng)))
        margins = (0, GAP), (0, PANEL + GAP - width), (0, 0)
        return np.hstack([np.pad(panel, margins, constant_values=255) for panel in panels])

    chosen = sorted(np.random.default_rng(seed).permutation(len(dataset.photos))[:count].tolist())
    write_image(out_file, np.vstack([_headings(), *for_each_photo(dataset, row, "contact sheet", chosen)]))


def _headings() -> Image:
    titles = ["clear", "depth", *COLUMNS]
    strip = np.full((30, len(titles) * (PANEL + GAP), 3), 255, np.uint8)
    for index, title in enumerate(titles):
        cv2.putText(
            strip, title, (index * (PANEL + GAP) + 2, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA
        )
    return strip
