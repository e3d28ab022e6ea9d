"""COCO JSON: one file, or one for each split."""

import re
from pathlib import Path
from typing import Any

from ...images import FileError
from ..dataset import Problem, counted, some
from ..model import Kind
from .listing import Box, Entry, Listing, Row, Sheet, from_polygon
from .mentions import Mentions, json_start
from .parsing import is_true, mapping, numbers, read_json, shown, stated_size
from .tree import Tree

# Extra keys on a crowd annotation, for the two things that COCO cannot say.
EVERY_CLASS = "every_class"  # one region, repeated for each category
SINGLE_OBJECT = "difficult"  # an ignored instance and no crowd

_KEYS = re.compile(r'"(images|annotations|licenses)"\s*:\s*\[|"(supercategory|image_id|file_name)"\s*:')
_USUAL_NAME = re.compile(r"annotations|coco|^instances|^(train|val|valid|test)$")
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def read(tree: Tree) -> Listing | None:
    certain: dict[Path, bool] = {}
    for file in tree.ending(".json"):
        start = json_start(file)
        if file == tree.named or not start.startswith("["):
            certain[file] = file == tree.named or bool(_KEYS.search(start))
    # A name alone marks a file whose start is damaged, but does not outweigh labels of another format.
    files = [file for file in certain if certain[file] or _USUAL_NAME.search(file.stem.lower())]
    if not files or (not any(certain.values()) and tree.ending(".xml", ".txt")):
        return None
    listing = Listing("coco")
    mentions = Mentions(tree, listing, tree.images)
    for file in [file for file in files if not file.name.startswith(_OTHER_TASKS)] or files:
        with listing.reading(file):
            mentions.add(file, _read_file(file, listing))
    mentions.finish()
    return listing


def _id(value: object) -> str:
    """7, 7.0 and "7" are one id. Whole numbers do not pass through floats, which would merge long ones."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_file(file: Path, listing: Listing) -> list[tuple[str, Entry]]:
    document = mapping(read_json(file))
    if lacking := [key for key in ("images", "categories") if not isinstance(document.get(key), list)]:
        remedy = "A COCO file is an object with the lists images, annotations and categories; export it again."
        raise FileError(file, f"it has no list called {' or '.join(lacking)}", remedy)
    annotations = document.get("annotations")
    if annotations is not None and not isinstance(annotations, list):
        raise FileError(file, "its annotations are not a list", "Export it again.")
    names = _categories(file, document["categories"], annotations or [])
    listing.classes += names.values()

    sheets: dict[str, Sheet] = {}
    mentioned = []
    for count, image in enumerate(map(mapping, document["images"]), 1):
        name, key = image.get("file_name"), _id(image.get("id"))
        if not isinstance(name, str) or image.get("id") is None:
            raise FileError(file, f"image {count} lacks an id or a file_name", "Give every image both.")
        if key in sheets:
            raise FileError(file, f"two images have the id {shown(key)}", "Give each image its own id.")
        sheets[key] = Sheet(file, size=stated_size(image.get("width"), image.get("height")))
        mentioned.append((name, Entry(file, None if annotations is None else sheets[key])))

    strays = []
    regions: set[tuple[str, str]] = set()
    for count, annotation in enumerate(map(mapping, annotations or []), 1):
        key, place = _id(annotation.get("image_id")), f"annotation {shown(annotation.get('id', count))}"
        if key not in sheets:
            strays.append(place)
        elif annotation.get(EVERY_CLASS) is not True:
            _add_annotation(sheets[key], annotation, names, place)
        elif (region := (key, repr(annotation.get("bbox")))) not in regions:
            regions.add(region)
            _add_annotation(sheets[key], annotation, names, place)
    if strays:
        cause = f"the image_id of {counted(len(strays), 'box')} is not among the images ({some(strays)}), left out"
        fatal = len(strays) == len(annotations or [])
        listing.problems.append(Problem(file, None, cause, "Export images and annotations together.", fatal))
    return mentioned


def _categories(file: Path, categories: list[Any], annotations: list[Any]) -> dict[str, str]:
    """Names by id, without the empty parent of all classes that Roboflow adds."""
    used = {_id(mapping(annotation).get("category_id")) for annotation in annotations}
    children: dict[str, set[str]] = {}
    names: dict[str, str] = {}
    for count, category in enumerate(map(mapping, categories), 1):
        key, name = _id(category.get("id")), category.get("name")
        if category.get("id") is None or not isinstance(name, str | int) or not str(name).strip():
            raise FileError(file, f"category {count} lacks an id or a name", "Give every category both.")
        if names.setdefault(key, str(name)) != str(name):
            raise FileError(file, f"two categories have the id {shown(key)}", "Give each category its own id.")
        children.setdefault(str(category.get("supercategory")), set()).add(key)
    roots = children.get("none", set())
    return {
        key: name
        for key, name in names.items()
        if key in used or key not in roots or not children.get(name, set()) - {key}
    }


def _add_annotation(sheet: Sheet, annotation: dict[str, Any], names: dict[str, str], place: str) -> None:
    name, box = names.get(_id(annotation.get("category_id"))), _box(annotation)
    if name is None:
        cause = f"its category_id {shown(annotation.get('category_id'))} is not among the categories"
        sheet.reject(place, cause, f"Add it, or use an id that is there: {some(list(names), 20) or 'none'}.")
    elif box is None:
        sheet.reject(place, f"its bbox is {shown(annotation.get('bbox'))}", "Write [x, y, width, height] in pixels.")
    elif not is_true(annotation.get("iscrowd")):
        sheet.rows.append(Row(name, box, Kind.OBJECT, place))
    else:
        kind = Kind.IGNORED if annotation.get(SINGLE_OBJECT) is True else Kind.REGION
        sheet.rows.append(Row(None if annotation.get(EVERY_CLASS) is True else name, box, kind, place))


def _box(annotation: dict[str, Any]) -> Box | None:
    """The bbox; where a tool wrote only polygons, their extent."""
    if box := numbers(annotation.get("bbox"), 4):
        return box[0], box[1], box[0] + box[2], box[1] + box[3]
    polygons = annotation.get("segmentation")
    if annotation.get("bbox") or not isinstance(polygons, list):
        return None
    points = [value for polygon in polygons for value in numbers(polygon) or []]
    if len(points) < 6 or len(points) % 2:
        return None
    return from_polygon(points)
