"""Training batches: tiles from the pools, hazed, recoloured and laid out as mosaics."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from torch import Tensor

from ..data.model import Kind, Labels
from ..depth.maps import load_depth
from ..detection.predictor import GREY
from ..detection.protocol import Targets
from ..hardware import Hardware
from ..haze.samplers import HazeSampler
from ..images import Image, read_image
from .cache import BoundedCache
from .colour import Colour, Recolouring
from .finishing import GRID, Pending
from .pools import Pool, choose
from .views import Jitter, View
from .weather import Fog, has_lamps

CELL = 8  # pixels to a cell of the weight map
SKY = 1e5  # metres: stands for infinity, which cannot be interpolated


@dataclass(frozen=True)
class Augmentation:
    mosaic: float = 0.5  # the chance that a crop is made of four images
    jitter: Jitter = field(default_factory=Jitter)
    colour: Colour = field(default_factory=Colour)


@dataclass(frozen=True)
class Batch:
    images: Image  # (B, H, W, 3)
    boxes: np.ndarray  # (B, M, 7) float32: x1, y1, x2, y2, class, kind, weight; padding has kind -1
    weight_map: np.ndarray  # (B, H / 8, W / 8) float32
    pending: Pending | None = None  # fog and colour, where they are left to the device

    def pixels(self, hardware: Hardware) -> Tensor:
        return self.pending.finish(self.images, hardware) if self.pending else hardware.send_images(self.images)

    def targets(self, hardware: Hardware) -> Targets:
        table = hardware.send(self.boxes)
        kinds = table[..., 5]
        return Targets(
            boxes=table[..., :4],
            classes=table[..., 4].long(),
            objects=kinds == Kind.OBJECT,
            ignored=kinds > Kind.OBJECT,
            box_weights=table[..., 6],
            weight_map=hardware.send(self.weight_map),
        )


def _load(key: tuple[Path, HazeSampler | None]) -> np.ndarray:
    path, sampler = key
    if sampler is None:
        return read_image(path)
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    return np.minimum(sampler.distance(load_depth(path), rng), SKY)


class Batches:
    """A batch depends on its random generator alone, so threads may make them in any order."""

    def __init__(self, crop: tuple[int, int], augmentation: Augmentation, cache_bytes: int, on_device: bool = False):
        self.crop, self.augmentation, self.on_device = crop, augmentation, on_device
        self._cache = BoundedCache(_load, cache_bytes)

    def image(self, path: Path) -> Image:
        return self._cache((path, None))

    def make(self, pools: Sequence[Pool], size: int, rng: np.random.Generator) -> Batch:
        width, height = self.crop
        images = np.empty((size, height, width, 3), np.uint8)
        weight_map = np.empty((size, height // CELL, width // CELL), np.float32)
        pending, tables = Pending.blank(size, height, width) if self.on_device else None, []
        for number, (image, weights) in enumerate(zip(images, weight_map, strict=True)):
            rows = []
            for place, (left, top, right, bottom) in enumerate(self._layout(rng)):
                pool, index = choose(pools, rng)
                tile, labels, fog = self._tile(pool, index, (right - left, bottom - top), rng)
                recolouring = Recolouring.draw(self.augmentation.colour, rng)
                if pending:
                    pending.note(number, place, (left, top, right, bottom), fog, recolouring)
                image[top:bottom, left:right] = tile if pending else recolouring(fog(tile) if fog else tile)
                weight = 1.0 if pool.weights is None else pool.weights[index]
                weights[top // CELL : bottom // CELL, left // CELL : right // CELL] = weight
                moved = labels.rows() + np.array([left, top, left, top, 0, 0])
                rows.append(np.column_stack([moved, np.full(len(labels), weight)]))
            tables.append(np.concatenate(rows))
        boxes = np.zeros((size, max(1, *map(len, tables)), 7), np.float32)
        boxes[..., 5] = -1
        for padded, table in zip(boxes, tables, strict=True):
            padded[: len(table)] = table
        return Batch(images, boxes, weight_map, pending)

    def _layout(self, rng: np.random.Generator) -> list[tuple[int, int, int, int]]:
        width, height = self.crop
        if rng.random() >= self.augmentation.mosaic:
            return [(0, 0, width, height)]
        # Seams lie on the coarsest grid, so that no head's cell belongs to two images.
        x, y = (GRID * max(1, round(side * rng.uniform(0.3, 0.7) / GRID)) for side in self.crop)
        return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]

    def _tile(
        self, pool: Pool, index: int, size: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Image, Labels, Fog | None]:
        photo = pool.data.photos[index]
        image = self.image(photo.path)
        height, width = image.shape[:2]
        labels = pool.data.labels[index].scaled(width / photo.width, height / photo.height)
        view = View.draw((width, height), labels.objects().boxes, size, self.augmentation.jitter, rng)
        tile, placed = view.warp(image, GREY), view.place(labels)
        fog = None
        if (haze := pool.haze) and rng.random() < haze.share:
            # Haze acts pixel by pixel, so hazing the tile equals hazing the image and then cutting the tile from it.
            fog = Fog(view.warp(self._cache((haze.depth[index], haze.sampler))), haze.sampler.draw(rng))
            if haze.weather:
                objects = placed.objects()
                fog = fog.weathered(objects[np.isin(objects.classes, has_lamps(pool.data.classes))], rng)
        return tile, view.cut(placed), fog
