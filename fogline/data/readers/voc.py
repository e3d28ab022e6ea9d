"""Pascal VOC XML, which RTTS and DAWN use too. Its pixels count from 1 and include the far edge."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ...images import FileError
from ..model import Kind
from .listing import Entry, Listing, Row, Sheet, from_inclusive
from .pairing import listed_splits, pair, report_unpaired
from .parsing import is_true, numbers, peek, read_xml, shown, stated_size
from .tree import Tree, loose, written_parts

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DAWN_LABELS = re.compile(r"(fog|rain|sand|snow)_pascal_voc")
_DAWN_WEATHERS = ("fog", "rain", "sand", "snow")


def read(tree: Tree) -> Listing | None:
    xml = tree.ending(".xml")
    pairs = pair(tree, tree.photos, xml)
    paired = set(pairs.values())
    files = [file for file in xml if file in paired or re.search(rb"<annotation[\s>]", peek(file))]
    if not files:
        return None
    dawn = any(_DAWN_LABELS.fullmatch(file.parent.name.lower()) for file in files)
    listing = Listing("dawn" if dawn else "voc")
    pairs |= _pair_by_filename(
        [path for path in tree.photos if path not in pairs], [file for file in files if file not in paired]
    )
    report_unpaired(tree, listing, files, pairs)
    splits = listed_splits(tree, listing, tree.photos, ("trainval", "train", "test", "valid", "validation", "val"))
    users = Counter(pairs.values())
    for path in tree.photos:
        entry = Entry(path, split=splits.get(path) or tree.split(path))
        if path in pairs and (users[pairs[path]] == 1 or _stated_name(pairs[path]) == loose(path.name)):
            entry.sheet = partial(_sheet, pairs[path])
        weathers = [name for name in (tree.root.name.lower(), *tree.folders(path)) if name in _DAWN_WEATHERS]
        if dawn and weathers:
            entry.tags = {"weather": weathers[-1]}
        listing.entries.append(entry)
    return listing


def _pair_by_filename(images: list[Path], files: list[Path]) -> dict[Path, Path]:
    """The last resort, as `filename` is often stale."""
    if not images:
        return {}
    stated = [(_stated_name(file), file) for file in files]
    counts = Counter([name for name, _ in stated] + [loose(image.name) for image in images])
    by_name = {name: file for name, file in stated if counts[name] == 2}
    return {image: by_name[loose(image.name)] for image in images if loose(image.name) in by_name}


def _stated_name(file: Path) -> str:
    try:
        return loose("".join(written_parts(read_xml(file).findtext("{*}filename", ""))[-1:]))
    except FileError:  # it is then reported as a label file without an image
        return ""


def _sheet(file: Path) -> Sheet:
    root = read_xml(file)
    if root.tag.rpartition("}")[2] != "annotation":
        raise FileError(file, f"its root element is {shown(root.tag)}, not annotation", "Export Pascal VOC labels.")
    sheet = Sheet(file, size=stated_size(root.findtext("{*}size/{*}width"), root.findtext("{*}size/{*}height")))
    for count, element in enumerate(root.iterfind("{*}object"), 1):
        _add_object(sheet, element, f"object {count}")
    return sheet


def _add_object(sheet: Sheet, element: Element, place: str) -> None:
    written = [element.findtext(f"{{*}}bndbox/{{*}}{corner}") for corner in _CORNERS]
    box = numbers(written)
    if box is None:
        sheet.reject(place, f"its bndbox is {shown(written)}", "Give xmin, ymin, xmax and ymax as numbers.")
        return
    kind = Kind.IGNORED if is_true(element.findtext("{*}difficult")) else Kind.OBJECT
    sheet.rows.append(Row(element.findtext("{*}name", ""), from_inclusive(box, first=1), kind, place))
