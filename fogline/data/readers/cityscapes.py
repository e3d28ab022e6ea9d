"""Cityscapes and Foggy Cityscapes. They publish no boxes: a box here is the extent of an instance's visible pixels."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...images import MAX_PIXELS, FileError, read_values
from ..model import Camera, Kind
from .listing import Entry, Listing, Row, Sheet
from .parsing import MAX_SMALL_BYTES, is_true, mapping, numbers, read_json, stated_size
from .tree import Tree

CLASSES = {24: "person", 25: "rider", 26: "car", 27: "truck", 28: "bus", 31: "train", 32: "motorcycle", 33: "bicycle"}
_IDS = {name: number for number, name in CLASSES.items()}
_NAME = re.compile(r"(?P<scene>(?P<city>.+)_\d{6}_\d{6})_leftImg8bit(_foggy_beta_(?P<level>[\d.]+))?")


def read(tree: Tree) -> Listing | None:
    """Only where `gtFine` is found: conversions to other formats keep the images' names."""
    listing = read_unlabelled(tree)
    return listing if listing and any(entry.sheet for entry in listing.entries) else None


def read_unlabelled(tree: Tree) -> Listing | None:
    """Where clear and foggy images share a root, the root means the clear ones."""
    named = [(path, match) for path in tree.photos if (match := _NAME.fullmatch(path.stem))]
    by_name = {file.name: file for file in tree.files} if named else {}
    has_labels = any("_gtFine_" in name for name in by_name)
    if not named or (len(named) < len(tree.photos) / 2 and not has_labels):
        return None
    clear = [(path, match) for path, match in named if not match["level"]]
    first_fog = [(path, match) for path, match in named if "leftimg8bit_foggydbf" not in tree.folders(path)]
    listing = Listing("cityscapes" if clear else "foggy-cityscapes", classes=list(CLASSES.values()))
    read_sheet = cache(_sheet)  # the levels of fog share a scene's labels

    def companion(image: Path, folder: str, name: str) -> Path | None:
        return by_name.get(name) or in_parallel_folder(image, folder, name)

    for path, match in clear or first_fog or named:
        scene, level = match["scene"], match["level"]
        own_split = path.parent.parent.name
        split = own_split if own_split in ("train", "val", "test") else tree.split(path)
        entry = Entry(path, split=split, group=scene if level else match["city"])
        entry.tags = {"level": level} if level else {}
        entry.withheld = split == "test" or own_split == "train_extra"  # the test files exist, but hold no objects
        file = companion(path, "gtFine", f"{scene}_gtFine_instanceIds.png")
        file = file or companion(path, "gtFine", f"{scene}_gtFine_polygons.json")
        if file and not entry.withheld:
            entry.sheet = partial(read_sheet, file)
        if file := companion(path, "camera", f"{scene}_camera.json"):
            with listing.reading(file, fatal=False):
                entry.camera = _camera(file)
        listing.entries.append(entry)
    if not any(entry.sheet for entry in listing.entries):  # photos alone make a good target
        for entry in listing.entries:
            entry.withheld = True
    return listing


def in_parallel_folder(image: Path, folder: str, name: str) -> Path | None:
    """The file `name` at the image's place in `folder`, which lies beside the `leftImg8bit` that holds the image."""
    for above in image.parents:
        if above.name.startswith("leftImg8bit"):
            file = above.with_name(folder) / image.parent.relative_to(above) / name
            return file if file.is_file() else None
    return None


def _camera(file: Path) -> Camera:
    record = mapping(read_json(file, MAX_SMALL_BYTES))
    inner, outer = mapping(record.get("intrinsic")), mapping(record.get("extrinsic"))
    values = numbers([inner.get("fx"), inner.get("u0"), inner.get("v0"), outer.get("z")])
    if values is None or min(values[0], values[3]) <= 0:
        raise FileError(file, "it lacks fx, u0, v0 or z, so the camera is unknown", "Download it again, or remove it.")
    return Camera(values[0], values[1], values[2], values[3])


def _sheet(file: Path) -> Sheet:
    mask = _painted(file) if file.suffix == ".json" else read_values(file)
    if mask.ndim != 2:
        raise FileError(file, "it is a colour picture, not a map of instance ids", "Use the original 16-bit file.")
    sheet = Sheet(file, size=(mask.shape[1], mask.shape[0]))
    for value, (x1, y1, x2, y2) in _extents(mask):
        group = value < 1000  # an instance has its class times 1000 plus its number
        name = CLASSES.get(value if group else value // 1000)
        if name and x2 - x1 > 1 and y2 - y1 > 1:
            sheet.rows.append(Row(name, (x1, y1, x2, y2), Kind.REGION if group else Kind.OBJECT))
    return sheet


def _extents(mask: NDArray[Any]) -> Iterator[tuple[int, list[float]]]:
    """Each value's box. It works on the runs of equal pixels in the rows, which are few."""
    width = mask.shape[1]
    begins = np.ones(mask.shape, bool)
    np.not_equal(mask[:, 1:], mask[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    rows, columns = np.divmod(starts, width)
    lengths = np.diff(starts, append=mask.size)
    values, which = np.unique(mask.ravel()[starts], return_inverse=True)
    near, far = np.full((len(values), 2), mask.size), np.zeros((len(values), 2), np.int64)
    np.minimum.at(near, which, np.column_stack([columns, rows]))
    np.maximum.at(far, which, np.column_stack([columns + lengths, rows + 1]))
    return zip(values.astype(np.int64).tolist(), np.hstack([near, far]).astype(float).tolist(), strict=True)


def _painted(file: Path) -> NDArray[np.int32]:
    """The instance map that the polygons make, later ones covering earlier ones."""
    record = mapping(read_json(file, 16 * MAX_SMALL_BYTES))
    size, objects = stated_size(record.get("imgWidth"), record.get("imgHeight")), record.get("objects")
    remedy = "Download it again."
    if size is None or min(size) < 1 or size[0] * size[1] > MAX_PIXELS or not isinstance(objects, list):
        raise FileError(file, "it lacks a sensible imgWidth, imgHeight or list of objects", remedy)
    mask = np.zeros((int(size[1]), int(size[0])), np.int32)
    counts = dict.fromkeys(CLASSES, 0)
    for position, item in enumerate(map(mapping, objects), 1):
        label, polygon = str(item.get("label")), item.get("polygon")
        if is_true(item.get("deleted")) or label == "license plate":  # a plate does not cover its car
            continue
        points = [numbers(point, 2) for point in polygon] if isinstance(polygon, list) else []
        if not points or None in points:
            raise FileError(file, f"object {position} has no polygon of x, y pairs", remedy)
        value = _IDS.get(label.removesuffix("group"), 0)
        if label in _IDS:
            counts[value] += 1
            value = value * 1000 + (counts[value] - 1) % 1000
        cv2.fillPoly(mask, [np.array(points).clip(-30_000, 30_000).round().astype(np.int32)], (value,))
    return mask
