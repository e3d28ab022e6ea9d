"""Foggy Driving: 101 real fog photos, all for testing."""

from functools import partial
from pathlib import Path

from ..model import Kind
from .cityscapes import in_parallel_folder
from .listing import Entry, Listing, Row, Sheet, from_inclusive
from .parsing import numbers, read_lines, shown
from .tree import Tree

CLASSES = ("car", "person", "bicycle", "bus", "truck", "train", "motorcycle", "rider")  # not in Cityscapes' order


def read(tree: Tree) -> Listing | None:
    files = {_scene(file): file for file in tree.ending(".txt") if "bboxgt" in tree.folders(file)}
    listing = Listing("foggy-driving", classes=list(CLASSES))
    for path in tree.photos:
        if path.stem.endswith("_leftImg8bit"):
            file = files.get(_scene(path)) or in_parallel_folder(path, "bboxGt", f"{_scene(path)}.txt")
            quality = "coarse" if path.parent.parent.name == "test_extra" else "fine"
            sheet = partial(_sheet, file) if file else None
            listing.entries.append(Entry(path, sheet, "test", tags={"quality": quality}))
    return listing if files or any(entry.sheet for entry in listing.entries) else None


def _scene(path: Path) -> str:
    return "_".join(path.stem.removesuffix("_leftImg8bit").split("_")[:3])


def _sheet(file: Path) -> Sheet:
    sheet = Sheet(file)
    for line, text in read_lines(file):
        values = numbers(text.split(), 5)
        if values is None or values[0] not in range(len(CLASSES)):
            remedy = "Write a class from 0 to 7, then xmin, ymin, xmax and ymax."
            sheet.reject(line, f"{shown(text)} is not a Foggy Driving row", remedy)
        else:
            sheet.rows.append(Row(CLASSES[int(values[0])], from_inclusive(values[1:], first=1), Kind.OBJECT, line))
    return sheet
