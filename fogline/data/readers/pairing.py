"""Which label file belongs to which image, in formats that have one file an image; and `ImageSets` lists."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ...images import is_image
from ..dataset import Problem, counted, some
from .listing import Listing
from .parsing import MAX_LIST_BYTES, read_lines
from .tree import SPLIT_WORDS, Finder, Tree, loose

# Folders that say what a file is, not which image it belongs to.
_CONTAINER = re.compile(
    r"(jpeg|png)?images?|imgs?|labels?|annotations?|annots?|xmls?|image_2|label_2|calib|.*_pascal_voc|.*_yolo_darknet"
)


def pair(tree: Tree, images: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """The file of each image that has one: at the same place in a parallel folder, else the only one of its stem."""

    def place(path: Path) -> str:
        return "/".join(folder for folder in tree.folders(path) if not _CONTAINER.fullmatch(folder))

    keys: list[Callable[[Path], object]] = [
        lambda path: (path.parent, path.stem),
        lambda path: (place(path), path.stem),
        lambda path: (place(path), loose(path.stem)),
        lambda path: loose(path.stem),
    ]
    pairs: dict[Path, Path] = {}
    for key in keys:
        used = set(pairs.values())
        free = _index([file for file in files if file not in used], key)
        waiting = _index([image for image in images if image not in pairs], key) if free else {}
        for value, group in waiting.items():
            # `a.jpg` and `a.png` side by side share `a.txt`; images in different folders never share a file.
            if len(free.get(value, ())) == 1 and len({image.parent for image in group}) == 1:
                pairs.update(dict.fromkeys(group, free[value][0]))
    return pairs


def report_unpaired(tree: Tree, listing: Listing, files: Sequence[Path], pairs: dict[Path, Path]) -> None:
    used = set(pairs.values())
    listing.images_absent(tree.root, [file.name for file in files if file not in used])


def listed_splits(tree: Tree, listing: Listing, images: Sequence[Path], order: Sequence[str]) -> dict[Path, str]:
    """Each image's split, from the `ImageSets` lists named in `order`, where later lists override earlier ones."""
    lists = [
        file
        for file in tree.ending(".txt")
        if file.stem.lower() in order and (tree.folders(file)[-1:] == ("imagesets",) or _in_main(tree, file))
    ]
    by_stem = _index(images, lambda path: path.with_suffix("")) if lists else {}
    finder = Finder(by_stem)
    listed: dict[Path, str] = {}
    for file in sorted(lists, key=lambda file: order.index(file.stem.lower())):
        home = file.parents[2 if _in_main(tree, file) else 1].parts
        name, twice, absent = file.stem.lower(), [], []
        with listing.reading(file):
            for _, line in read_lines(file, MAX_LIST_BYTES):
                stems, _ = finder.find(line.rpartition(".")[0] if is_image(Path(line)) else line)
                named = [image for stem in stems if stem.parts[: len(home)] == home for image in by_stem[stem]]
                twice += [image.name for image in named if listed.get(image) == "train" != name]
                absent += [] if named else [line]
                listed |= dict.fromkeys(named, name)
        if twice:
            cause = f"the train list has {counted(len(twice), 'image')} of this one too ({some(twice)}), now held out"
            listing.problems.append(Problem(file, None, cause, "List each image once."))
        if absent and name != "test":  # test images are often a download of their own
            cause = f"it lists {counted(len(absent), 'image')} not found ({some(absent)})"
            listing.problems.append(Problem(file, None, cause, "Write one image's name a line, zeros included."))
    return {image: SPLIT_WORDS[name] for image, name in listed.items()}


def _in_main(tree: Tree, file: Path) -> bool:
    return tree.folders(file)[-2:] == ("imagesets", "main")


def _index[Key](paths: Sequence[Path], key: Callable[[Path], Key]) -> dict[Key, list[Path]]:
    index = defaultdict(list)
    for path in paths:
        index[key(path)].append(path)
    return index
