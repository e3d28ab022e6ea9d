"""From a reader's listing to a data set. Every format's images and boxes are checked here, by the same rules."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..images import FileError, image_size
from ..parallel import thread_map
from ..progress import track
from .classes import fold
from .dataset import Dataset, Problem, counted, some
from .model import ANY_CLASS, Labels, Photo
from .readers.listing import Entry, Listing, Row, Sheet

MOST_LEFT_OUT = 0.25  # a larger share of bad images or boxes is a mistake in the export, not a few slips
ROUNDING = 2.0  # pixels past the edge that are clipped without a word
_CHUNK = 32  # entries to a task: most take less time than handing a task to a thread


@dataclass
class _Checked:
    entry: Entry
    size: tuple[int, int] | None = None  # None: the image is unreadable
    rows: list[Row] | None = None
    file: Path | None = None
    bad_boxes: int = 0
    failed: bool = False
    problems: list[Problem] = field(default_factory=list)


def assemble(listing: Listing, root: Path, with_labels: bool) -> Dataset:
    """Without `with_labels`, no sheet is read and the only problems are those of the images."""
    entries = sorted(listing.entries, key=lambda entry: str(entry.alias or entry.path))
    chunks = [entries[start : start + _CHUNK] for start in range(0, len(entries), _CHUNK)]
    check = partial(_check, with_labels=with_labels)
    results = (item for chunk in thread_map(lambda chunk: list(map(check, chunk)), chunks) for item in chunk)
    checked = list(track(results, len(entries), f"reading {root.name}"))

    root = _common_root(root, entries)
    classes, indices = _classes(listing.classes, checked)
    photos: list[Photo] = []
    labels: list[Labels | None] = []
    for item in checked:
        if item.size is not None:
            entry, rows = item.entry, item.rows
            name = "/".join((entry.alias or entry.path).parts[len(root.parts) :])
            photos.append(
                Photo(name, entry.path, *item.size, entry.split, entry.group, entry.camera, entry.tags, entry.row)
            )
            labels.append(None if rows is None else Labels.of([(*r.box, indices[r.name], r.kind) for r in rows]))

    problems = [problem for item in checked for problem in item.problems]
    problems += _losses(root, checked)
    if with_labels:
        problems = [*listing.problems, *problems, *_gaps(root, checked)]
    files = {*listing.files, *(item.file for item in checked if item.file)}
    problems = list(dict.fromkeys(problems))  # images may share a label file
    return Dataset(listing.format, root, photos, labels, classes, problems, sorted(files, key=str))


def too_many_lost(root: Path, lost: int, total: int, what: str) -> list[Problem]:
    if lost <= MOST_LEFT_OUT * total:
        return []
    cause = f"{lost:,} of {counted(total, what)} cannot be used, which is too many to leave out"
    return [Problem(root, None, cause, "Put right what the warnings name.", fatal=True)]


def _check(entry: Entry, with_labels: bool) -> _Checked:
    item = _Checked(entry)
    try:
        item.size = entry.size or image_size(entry.path, check_end=True)
        if with_labels and entry.sheet is not None:
            sheet = entry.sheet if isinstance(entry.sheet, Sheet) else entry.sheet()
            item.file = sheet.file if sheet.file != entry.path else None
            _check_size(sheet, entry.path, item.size)
            _check_boxes(sheet, item, *item.size)
    except FileError as error:
        item.failed = True
        item.file = error.file if item.size else None
        item.problems.append(Problem(error.file, error.line, f"{error.cause}; the image is left out", error.remedy))
    return item


def _check_size(sheet: Sheet, image: Path, size: tuple[int, int]) -> None:
    if sheet.size is None or all(abs(stated - real) < 1 for stated, real in zip(sheet.size, size, strict=True)):
        return
    cause = f"it says that {image.name} is {sheet.size[0]:g}x{sheet.size[1]:g}, but it is {size[0]}x{size[1]}"
    if sheet.size == size[::-1]:
        remedy = "If the boxes were drawn without its EXIF rotation, remove that tag; else swap the stated sides."
        raise FileError(sheet.file, f"{cause} when upright", remedy)
    raise FileError(sheet.file, cause, "Use the image that was labelled, or scale the boxes and the stated size.")


def _check_boxes(sheet: Sheet, item: _Checked, width: int, height: int) -> None:
    item.rows = []
    item.problems += sheet.rejected
    item.bad_boxes = len(sheet.rejected)
    for row in sheet.rows:
        x1, y1, x2, y2 = row.box
        if sheet.fractions:
            x1, y1, x2, y2 = x1 * width, y1 * height, x2 * width, y2 * height
        clipped = max(x1, 0.0), max(y1, 0.0), min(x2, width), min(y2, height)
        remedy = "Correct or delete it."
        if row.name is not None and not row.name.strip():
            fault = "has no class name"
        elif x2 < x1 or y2 < y1:
            fault, remedy = "has swapped corners or a negative size", "Give the left and top edges first."
        elif x2 == x1 or y2 == y1:
            fault = "has no area"
        elif clipped[2] <= clipped[0] or clipped[3] <= clipped[1]:
            fault = f"lies outside the {width}x{height} image"
        elif x2 <= 1 and y2 <= 1 and (x2 % 1 or y2 % 1) and min(width, height) > 1 and not sheet.fractions:
            fault, remedy = "seems to be in fractions of the image", "Give pixels."
        else:
            item.rows.append(Row(row.name, clipped, row.kind))
            if max(-x1, -y1, x2 - width, y2 - height) > ROUNDING:
                cause = f"the box {_corners(x1, y1, x2, y2)} reaches outside the {width}x{height} image and is clipped"
                item.problems.append(sheet.problem(row.place, cause, "If many do, check the format's box convention."))
            continue
        item.bad_boxes += 1
        cause = f"the box {_corners(x1, y1, x2, y2)} {fault}, so it is left out"
        item.problems.append(sheet.problem(row.place, cause, remedy))


def _corners(x1: float, y1: float, x2: float, y2: float) -> str:
    return f"from ({x1:g}, {y1:g}) to ({x2:g}, {y2:g})"


def _common_root(root: Path, entries: Sequence[Entry]) -> Path:
    """`root`, unless a list leads outside it: no name may hold `..`, as outputs are named after photos."""
    folders = {entry.path.parent for entry in entries}
    return root if all(folder.is_relative_to(root) for folder in folders) else Path(os.path.commonpath(folders))


def _classes(declared: Sequence[str], checked: Sequence[_Checked]) -> tuple[list[str], dict[str | None, int]]:
    """The class names, each in its declared or else commonest spelling, and the index of every spelling."""
    counts = Counter(row.name for item in checked for row in item.rows or () if row.name is not None)
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in [*declared, *sorted(counts, key=lambda name: (fold(name), -counts[name]))]:
        spellings[fold(name)].append(name)
    indices: dict[str | None, int] = {name: i for i, names in enumerate(spellings.values()) for name in names}
    return [" ".join(names[0].split()) for names in spellings.values()], indices | {None: ANY_CLASS}


def _losses(root: Path, checked: Sequence[_Checked]) -> list[Problem]:
    if not checked:
        return [Problem(root, None, "no images were found", "Name a folder that holds images, or a data set.", True)]
    used = sum(item.failed or item.rows is not None or item.entry.withheld for item in checked)
    if all(item.rows is None for item in checked):
        used = len(checked)
    bad_boxes = sum(item.bad_boxes for item in checked)
    boxes = bad_boxes + sum(len(item.rows or ()) for item in checked)
    failed = sum(item.failed for item in checked)
    return too_many_lost(root, failed, used, "image") + too_many_lost(root, bad_boxes, boxes, "box")


def _gaps(root: Path, checked: Sequence[_Checked]) -> list[Problem]:
    """Images that will take no part though nothing is wrong with them."""
    problems = []
    labelled = [item.entry for item in checked if item.rows is not None]
    if names := [item.entry.path.name for item in checked if item.entry.sheet is None and not item.entry.withheld]:
        cause = f"the labels never mention {counted(len(names), 'image')} ({some(names)}), not taken as background"
        remedy = "Label them; give an empty list of boxes where there is nothing to find."
        problems.append(Problem(root, None, cause, remedy, fatal=not labelled))
    splits = {entry.split for entry in labelled}
    if {"train", None} < splits:
        names = [entry.path.name for entry in labelled if entry.split is None]
        cause = f"no split lists {counted(len(names), 'labelled image')} ({some(names)}), left out of training"
        problems.append(Problem(root, None, cause, "Add them to a split to use them."))
    return problems
