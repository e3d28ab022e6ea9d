"""BDD100K: the 2018 and 2020 files of many frames, and the layout with one file a frame."""

import re
from pathlib import Path
from typing import Any

from ...images import FileError, is_image
from ..classes import fold
from ..model import Kind
from .listing import Entry, Listing, Row, Sheet, from_inclusive
from .mentions import Mentions, json_start
from .parsing import is_true, mapping, numbers, read_json, shown
from .tree import Tree

_KEYS = re.compile(r'"(box2d|poly2d|timeofday|videoName)"\s*:')
_COCO_KEYS = re.compile(r'"(file_name|image_id)"\s*:')  # conversions keep BDD's attributes
# As the makers' own toolkit scores them.
_CROWDS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_RENAMED = {"van": "car", "caravan": "car"}


def read(tree: Tree) -> Listing | None:
    files = [file for file in tree.ending(".json") if _looks_like_bdd(file)]
    if not files:
        return None
    listing = Listing("bdd100k")
    # `10k` repeats some names of `100k`, and the 2020 labels replace those of 2018 under other class names.
    mentions = Mentions(tree, listing, [path for path in tree.images if "10k" not in tree.folders(path)] or tree.images)
    files = [file for file in files if file.name.startswith("det_")] or files
    for file in files:
        with listing.reading(file, fatal=len(files) < 10):  # among many, a file is one frame's
            mentions.add(file, [_frame(file, count, frame) for count, frame in enumerate(_frames(file), 1)])
    mentions.finish(test_withheld=True)
    return listing


def _looks_like_bdd(file: Path) -> bool:
    start = json_start(file)
    usual_name = file.name.startswith(("det_", "bdd100k_labels_images")) and not start.startswith("{")
    return bool(usual_name or _KEYS.search(start)) and not _COCO_KEYS.search(start)


def _frames(file: Path) -> list[Any]:
    document = read_json(file)
    if isinstance(document, list):
        return document
    frames = mapping(document).get("frames")
    if isinstance(frames, list) and frames and "name" in document:
        return [document | {"labels": mapping(frames[0]).get("objects")}]
    return frames if isinstance(frames, list) else [document]


def _frame(file: Path, count: int, frame: object) -> tuple[str, Entry]:
    record = mapping(frame)
    name, labels = record.get("name"), record.get("labels") or []
    if not isinstance(name, str) or not isinstance(labels, list):
        raise FileError(file, f"frame {count} lacks a name or a list of labels", "Download the file again.")
    sheet = Sheet(file)
    for position, label in enumerate(map(mapping, labels), 1):
        if label.get("box2d") is not None:  # lanes and drivable areas have none
            _add_label(sheet, label, f"{name}, label {position}")
    attributes = mapping(record.get("attributes"))
    tags = {tag: fold(attributes[tag]) for tag in ("weather", "timeofday") if isinstance(attributes.get(tag), str)}
    video = record.get("videoName")
    entry = Entry(file, sheet, group=video if isinstance(video, str) else None, tags=tags)
    return name if is_image(Path(name)) else f"{name}.jpg", entry


def _add_label(sheet: Sheet, label: dict[str, Any], place: str) -> None:
    name = label.get("category")
    box = numbers([mapping(label["box2d"]).get(corner) for corner in ("x1", "y1", "x2", "y2")])
    if box is None or not isinstance(name, str):
        cause = f"its category is {shown(name)} and its box2d {shown(label['box2d'])}"
        sheet.reject(place, cause, "Give a class name, and x1, y1, x2 and y2 as numbers.")
        return
    attributes, key = mapping(label.get("attributes")), fold(name)
    crowd = key in _CROWDS or is_true(attributes.get("crowd")) or is_true(attributes.get("ignored"))
    name = _CROWDS.get(key) or _RENAMED.get(key) or name
    sheet.rows.append(Row(name, from_inclusive(box, first=0), Kind.REGION if crowd else Kind.OBJECT, place))
