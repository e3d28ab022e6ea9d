"""YOLO's settings: Ultralytics' `data.yaml`, Darknet's `.data`, and files of class names or image paths."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...images import FileError, find_images, is_image
from .listing import Listing
from .parsing import MAX_LIST_BYTES, mapping, number, peek, read_lines, read_text, read_yaml, shown
from .tree import Finder, Tree, absolute, folder_split, written_parts

SUFFIXES = (".yaml", ".yml", ".data")
MAX_CLASSES = 100_000
_SPLIT_KEYS = {"train": "train", "test": "test", "val": "val", "valid": "val", "validation": "val"}


@dataclass
class Config:
    names: dict[int, str] | None = None  # None: no file says
    splits: dict[str, list[Path]] = field(default_factory=dict)
    keypoints: bool = False  # a row's further numbers are then no polygon


def find_configs(tree: Tree) -> list[Path]:
    """At most one for each folder."""
    if tree.named is not None:
        return tree.ending(*SUFFIXES)
    chosen: dict[Path, Path] = {}
    for file in tree.ending(*SUFFIXES):
        usual = file.name.lower() in ("data.yaml", "data.yml", "dataset.yaml")
        key = rb"(?m)^\W*classes\s*=" if file.suffix.lower() == ".data" else rb"(?m)^[^\w\s#]*names\s*:"
        if usual or (file.parent not in chosen and re.search(key, peek(file))):
            chosen[file.parent] = file
    return list(chosen.values())


def is_names_file(file: Path) -> bool:
    return file.name.lower() == "classes.txt" or file.suffix.lower() in (".names", ".labels")


def read_names(file: Path) -> dict[int, str]:
    """One name a line. A blank line between names still takes a number, as it does in Darknet and labelImg."""
    lines = read_text(file).strip().splitlines()
    if not lines:
        raise FileError(file, "it names no class", "Write one class name a line.")
    return {index: line.strip() for index, line in enumerate(lines) if line.strip()}


def read_config(tree: Tree, listing: Listing, file: Path) -> Config:
    """As much of it as can be read; the listing gets the problems."""
    config = Config()
    settings: dict[str, Any] = {}
    with listing.reading(file):
        written = _darknet_settings(file) if file.suffix.lower() == ".data" else mapping(read_yaml(file))
        settings = {str(key).lower(): value for key, value in written.items()}
        config.keypoints = "kpt_shape" in settings
        config.names = _names(listing, file, settings)
    base = settings["path"] if isinstance(settings.get("path"), str) else ""
    finder: Finder | None = None
    for key, split in _SPLIT_KEYS.items():
        values = settings.get(key) or []
        # Exports name a test split that they do not have, and a folder's photos are found without the lists.
        with listing.reading(file, fatal=tree.named is not None and split != "test"):
            for value in values if isinstance(values, list) else [values]:
                if value in ("null", "~", "None"):
                    continue
                place = _locate(file, base, value, key)
                if place.is_dir():
                    images = find_images(place)
                elif is_image(place):
                    images = [place]
                else:
                    finder = finder or Finder(tree.images or find_images(file.parent))
                    images = listed_images(listing, place, finder)
                config.splits.setdefault(split, []).extend(images)
    return config


def listed_images(listing: Listing, file: Path, finder: Finder) -> list[Path]:
    """The images in a file of paths, which were often written on another machine."""
    listing.files.append(file)
    images, absent = [], []
    for _, line in read_lines(file, MAX_LIST_BYTES):
        found, length = finder.find(line)
        literal = absolute(file.parent / line.replace("\\", "/"))
        if literal in found or ((len(found) != 1 or length == 1) and _exists(literal) and is_image(literal)):
            images.append(literal)
        elif len(found) == 1:
            images += found
        else:
            absent.append(line)
    listing.images_absent(file, absent)
    return images


def _darknet_settings(file: Path) -> dict[str, Any]:
    pairs = (line.partition("=") for _, line in read_lines(file) if not line.startswith("#"))
    return {key.strip().replace("classes", "nc"): value.strip() for key, _, value in pairs}


def _names(listing: Listing, file: Path, settings: dict[str, Any]) -> dict[int, str]:
    written, count = settings.get("names"), number(settings.get("nc"))
    if isinstance(written, str) and written:
        names_file = _locate(file, "", written, "names")
        listing.files.append(names_file)
        written = {str(index): name for index, name in read_names(names_file).items()}
    elif not written and count is not None and 0 < count <= MAX_CLASSES:
        written = [str(index) for index in range(int(count))]
    items = list(enumerate(written)) if isinstance(written, list) else list(mapping(written).items())
    names = {
        int(index): name
        for index, name in items
        if re.fullmatch("[0-9]{1,9}", str(index)) and isinstance(name, str) and name.strip()
    }
    if not names or len(names) < len(items):
        raise FileError(file, f"its names are {shown(written)}", "List the classes, as in names: [car, person].")
    if count not in (None, len(names)):
        raise FileError(file, f"it states {count:g} classes but names {len(names)}", "Make the two agree.")
    return dict(sorted(names.items()))


def _locate(file: Path, base: str, value: object, key: str) -> Path:
    """What lies beside the file comes first: Roboflow's `../` is spurious, and a copied set keeps its old paths."""
    if isinstance(value, str):
        literal = absolute(file.parent / base.replace("\\", "/") / value.replace("\\", "/"))
        parts = written_parts(value) if value.startswith("/") else written_parts(f"{base}/{value}")
        split = folder_split(tuple(part.lower() for part in written_parts(value)[-2:]))
        nearby = [
            file.parent.joinpath(*parts[start:])
            for start in range(max(0, len(parts) - 20), len(parts))
            if split in (None, folder_split(tuple(part.lower() for part in parts[start:])))
        ]
        for place in [literal, *nearby] if literal.is_relative_to(file.parent) else [*nearby, literal]:
            if place in file.parent.parents or place == place.parent:  # `/` would have the whole disk searched
                cause = f"its {key} is {shown(value)}, a folder above this file"
                raise FileError(file, cause, "Name the folder of that split's images.")
            if _exists(place):
                return place
    raise FileError(file, f"its {key} is {shown(value)}, which does not exist", "Give a path relative to this file.")


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a name that is too long, or a folder that is closed to this user
        return False
