"""YOLO text labels: a class number, then a box or a polygon in fractions of the image."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..dataset import Problem, counted, some
from ..model import Kind
from .listing import Entry, Listing, Row, Sheet, from_centre, from_polygon
from .pairing import pair, report_unpaired
from .parsing import numbers, peek, read_lines, shown
from .tree import Finder, Tree, file_split
from .yolo_config import Config, find_configs, is_names_file, listed_images, read_config, read_names

LARGEST_FRACTION = 1.5  # a box may reach past the edge; beyond this, the numbers are pixels
_LISTS = ("train", "val", "valid", "test")


def read_configured(tree: Tree) -> Listing | None:
    """A set with a `data.yaml` or a Darknet `.data` file."""
    files = find_configs(tree)
    if not files:
        return None
    listing = Listing("yolo")
    configs = {file.parent: read_config(tree, listing, file) for file in files}
    listed = {path for config in configs.values() for paths in config.splits.values() for path in paths}
    images = sorted(listed if tree.named else listed.union(tree.photos), key=str)
    pairs = _label_files(tree, images)
    if not pairs and tree.named is None and tree.ending(".json", ".xml"):
        return None  # the labels are in another format, and the settings are left over
    return _fill(tree, listing, images, pairs, configs)


def read_bare(tree: Tree) -> Listing | None:
    """Text files with at most a list of names, as labelImg and Label Studio write them."""
    pairs = _label_files(tree, tree.photos) if tree.ending(".txt") else {}
    names_files = [file for file in tree.files if is_names_file(file)]
    starts = (peek(file).decode("utf-8-sig", "replace").split()[:5] for file in pairs.values())
    declared = names_files or any("labels" in tree.folders(file) for file in pairs.values())
    if not pairs or not (declared or any(numbers(start, 5) for start in starts)):
        return None
    listing = Listing("yolo")
    splits: dict[str, list[Path]] = {}
    for file in tree.ending(".txt"):
        if file.parent == tree.root and file.stem.lower() in _LISTS and file not in pairs.values():
            with listing.reading(file):
                splits[file_split(file) or ""] = listed_images(listing, file, Finder(tree.photos))
    configs = {}
    for file in names_files:
        with listing.reading(file):
            configs[file.parent] = Config(read_names(file), splits)
    if not names_files:
        cause = "no file names the classes, so they are called by their numbers"
        listing.problems.append(Problem(tree.root, None, cause, "Add a classes.txt with one name a line."))
    return _fill(tree, listing, tree.photos, pairs, configs or {tree.root: Config(None, splits)})


def _label_files(tree: Tree, images: Sequence[Path]) -> dict[Path, Path]:
    """By YOLO's own rule where that finds a file, which also serves images outside the tree; else by pairing."""
    pairs = {}
    for image in images:
        folders = list(image.parent.parts)
        if "images" in folders:
            folders[-1 - folders[::-1].index("images")] = "labels"
        for file in (Path(*folders, f"{image.stem}.txt"), image.with_suffix(".txt")):
            if file.is_file():
                pairs[image] = file
                break
    used = set(pairs.values())
    rest = [image for image in images if image not in pairs and image.is_relative_to(tree.root)]
    free = [file for file in tree.ending(".txt") if file not in used and not is_names_file(file)]
    return pairs | pair(tree, rest, free)


def _fill(
    tree: Tree, listing: Listing, images: Sequence[Path], pairs: dict[Path, Path], configs: dict[Path, Config]
) -> Listing:
    splits = _splits(tree, listing, images, list(configs.values()))
    labelled_splits = {splits[image] for image in pairs}
    first = next(iter(configs.values()))
    background = []
    for image in images:
        entry = Entry(image, split=splits[image], withheld=splits[image] == "test" and bool(pairs))
        if image in pairs:
            config = next((configs[folder] for folder in pairs[image].parents if folder in configs), first)
            entry.sheet = partial(_sheet, pairs[image], config)
        elif entry.split in labelled_splits:  # a split without any label file is unlabelled, not empty
            entry.sheet = Sheet(image)
            background.append(image.name)
        listing.entries.append(entry)
    listing.classes = [name for config in configs.values() for name in (config.names or {}).values()]
    if background:
        cause = f"there is no label file for {counted(len(background), 'image')} ({some(background)})"
        remedy = "YOLO takes these as background; label them if they hold objects."
        listing.problems.append(Problem(tree.root, None, cause, remedy))
    label_folders = {file.parent for file in pairs.values()} - {tree.root}
    beside = [file for file in tree.ending(".txt") if file.parent in label_folders and not is_names_file(file)]
    report_unpaired(tree, listing, beside, pairs)
    return listing


def _splits(tree: Tree, listing: Listing, images: Sequence[Path], configs: list[Config]) -> dict[Path, str | None]:
    train, val, test = ({path for c in configs for path in c.splits.get(s, ())} for s in ("train", "val", "test"))
    if train & (val | test):
        whole = train <= val | test
        outcome = "that split is not used" if whole else "they are held out"
        cause = f"the train split shares {counted(len(train & (val | test)), 'image')} with val or test, so {outcome}"
        listing.problems.append(Problem(tree.root, None, cause, "Put each image in one split."))
        if whole:
            return dict.fromkeys(images)
    listed = dict.fromkeys(train, "train") | dict.fromkeys(test, "test") | dict.fromkeys(val, "val")
    # Where train is a list, a folder called train may hold images that the list leaves out on purpose.
    by_folder = {image: tree.split(image) for image in images if image not in listed}
    return {image: None if train and split == "train" else split for image, split in by_folder.items()} | listed


def _sheet(file: Path, config: Config) -> Sheet:
    sheet = Sheet(file, fractions=True)
    seen = set()
    for line, text in read_lines(file):
        values = tuple(numbers(text.split()) or ())
        if values and values in seen:  # Ultralytics drops repeated rows too
            continue
        seen.add(values)
        _add_row(sheet, line, text, values[:5] if config.keypoints else values, config.names)
    return sheet


def _add_row(sheet: Sheet, line: int, text: str, values: Sequence[float], names: dict[int, str] | None) -> None:
    if len(values) < 5 or len(values) % 2 == 0:
        remedy = "Write the class number, then centre x, centre y, width and height, or a polygon's x y pairs."
        sheet.reject(line, f"{shown(text)} is not a YOLO row", remedy)
        return
    index, *points = values
    if index < 0 or index % 1 or (names is not None and int(index) not in names):
        remedy = f"Use one of {some(list(names), 20)}, or add its name." if names else "Number the classes from 0."
        sheet.reject(line, f"there is no class {index:g}", remedy)
    elif max(points) > LARGEST_FRACTION:
        cause = f"{max(points):g} looks like pixels, where YOLO wants fractions from 0 to 1"
        sheet.reject(line, cause, "Divide x and width by the image's width, and y and height by its height.")
    else:
        box = from_centre(*points) if len(points) == 4 else from_polygon(points)
        sheet.rows.append(Row(names[int(index)] if names else str(int(index)), box, Kind.OBJECT, line))
