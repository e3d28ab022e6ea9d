"""KITTI object labels. Only the class and the 2D box are read, so no depth can come from the answers."""

import csv
import io
from functools import partial
from pathlib import Path

from ...images import FileError
from ..classes import fold
from ..model import Camera, Kind
from .listing import Entry, Listing, Row, Sheet
from .pairing import listed_splits, pair, report_unpaired
from .parsing import MAX_LIST_BYTES, number, numbers, peek, read_lines, read_text, shown
from .tree import Tree, folder_split

CAMERA_HEIGHT = 1.65  # metres, on the recording car
_VALUE_COUNTS = (7, 14, 15)  # after the class: up to the box, the whole row, and with a score


def read(tree: Tree) -> Listing | None:
    left_camera = [path for path in tree.photos if "image_2" in tree.folders(path)]
    texts = [file for file in tree.ending(".txt") if not {"calib", "imagesets", "planes"} & set(tree.folders(file))]
    files = [file for file in texts if "label_2" in tree.folders(file)]
    images = left_camera or tree.photos
    # `testing/` repeats the numbers of `training/`, and its labels are not published.
    withheld = {path for path in images if "testing" in tree.folders(path)}
    if any("testing" in tree.folders(file) for file in texts):
        withheld = set()
    labelled = [path for path in images if path not in withheld]
    pairs = pair(tree, labelled, files or texts)
    if not files and not any(map(_looks_like_labels, list(pairs.values())[:20])) and (pairs or not left_camera):
        return None

    listing = Listing("kitti")
    report_unpaired(tree, listing, files, pairs)
    # The usual test.txt lists the numbers of `testing/`, so it overrides no other list.
    splits = listed_splits(tree, listing, labelled, [*([] if withheld else ["test"]), "trainval", "train", "val"])
    drives = _drives(tree, listing)
    calibrations = pair(tree, images, [file for file in tree.ending(".txt") if "calib" in tree.folders(file)])
    for path in images:
        entry = Entry(path, split="test", withheld=True)
        if path not in withheld:
            split = splits.get(path) or folder_split(tuple(name for name in tree.folders(path) if name != "training"))
            sheet = partial(_sheet, pairs[path]) if path in pairs else None
            entry = Entry(path, sheet, split, drives.get(path.stem.lstrip("0")), withheld=not pairs and not files)
        if path in calibrations:
            with listing.reading(calibrations[path], fatal=False):
                entry.camera = _camera(calibrations[path])
        listing.entries.append(entry)
    return listing


def _looks_like_labels(file: Path) -> bool:
    fields = peek(file).decode("utf-8-sig", "replace").lstrip().partition("\n")[0].split()
    return len(fields) >= 8 and number(fields[0]) is None and numbers(fields[-7:]) is not None


def _sheet(file: Path) -> Sheet:
    sheet = Sheet(file)
    for line, text in read_lines(file):
        fields = text.split()
        start = next((i for i in range(1, len(fields)) if number(fields[i]) is not None), len(fields))
        name, box = " ".join(fields[:start]), numbers(fields[start + 3 : start + 7], 4)
        if box is None or len(fields) - start not in _VALUE_COUNTS:
            remedy = "Write 15 fields with spaces between, the 5th to 8th being left, top, right, bottom."
            sheet.reject(line, f"{shown(text)} is not a KITTI row", remedy)
        elif fold(name) == "dontcare":
            sheet.rows.append(Row(None, (box[0], box[1], box[2], box[3]), Kind.REGION, line))
        else:
            sheet.rows.append(Row(name, (box[0], box[1], box[2], box[3]), Kind.OBJECT, line))
    return sheet


def _camera(file: Path) -> Camera:
    for _, text in read_lines(file):
        key, *values = text.replace(":", " ").split() or [""]
        matrix = numbers(values, 12) if key == "P2" else None
        if matrix and matrix[0] > 0:
            return Camera(matrix[0], matrix[2], matrix[6], CAMERA_HEIGHT)
    raise FileError(file, "it has no P2 line of 12 numbers, so the camera is unknown", "Copy it again, or remove it.")


def _drives(tree: Tree, listing: Listing) -> dict[str, str]:
    """The drive by image number, without the leading zeros that a spreadsheet drops."""
    drives: dict[str, str] = {}
    for file in tree.ending(".csv"):
        if file.name.lower() == "drives.csv":
            with listing.reading(file):
                drives |= {Path(image).stem.lstrip("0"): drive for image, drive in _drive_rows(file)}
    return drives


def _drive_rows(file: Path) -> list[tuple[str, str]]:
    text = read_text(file, MAX_LIST_BYTES)
    remedy = "Write the header image,drive and then a row for each image."
    for delimiter in ",;\t":
        try:
            table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            rows = [[cell.strip() for cell in row] for row in table]
        except csv.Error as error:
            raise FileError(file, f"it is not valid CSV ({error})", remedy) from None
        for start, row in enumerate(rows):
            header = [fold(cell) for cell in row]
            if "image" in header and "drive" in header:
                image, drive = header.index("image"), header.index("drive")
                return [(r[image], r[drive]) for r in rows[start + 1 :] if len(r) > max(image, drive) and r[drive]]
    raise FileError(file, "it has no columns called image and drive", remedy)
