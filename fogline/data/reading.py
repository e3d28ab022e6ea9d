"""Reading a data set, whatever its format, and the pixels of its photos."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from ..errors import FoglineError
from ..images import FileError, Image, decode_image, find_files, is_image, read_image
from ..parallel import thread_map
from .assembly import assemble
from .dataset import Dataset, problem_lines, shortened
from .model import Photo
from .readers import bdd, cityscapes, coco, foggy_driving, folder, kitti, voc, waymo, yolo, yolo_config
from .readers.listing import Listing
from .readers.tree import Tree, absolute

# Each returns None for a tree that is not its own. The most particular layouts come first.
READERS: tuple[Callable[[Tree], Listing | None], ...] = (
    waymo.read,
    foggy_driving.read,
    cityscapes.read,
    yolo.read_configured,
    bdd.read,
    coco.read,
    voc.read,
    kitti.read,
    yolo.read_bare,
    cityscapes.read_unlabelled,
)
_LABEL_FOLDERS = ("annotations", "annotation", "labels", "det_20")


def read_dataset(path: Path, need_images: bool = True) -> Dataset:
    """Read a folder, a COCO or BDD100K JSON file, or a YOLO `data.yaml`. What is wrong is in `problems`.

    Without `need_images`, a JSON file's images may be absent; they then have the names and sizes that it states.
    """
    tree = _tree(path, need_images)
    return assemble(_listing(tree), tree.root, with_labels=True)


def read_photos(path: Path) -> list[Photo]:
    """The photos of a data set, an image folder or one image, sorted by name. The state of labels does not matter.

    A few unreadable images are left out with a logged warning.
    """
    tree = _tree(path, need_images=True)
    listing = _listing(tree)
    if not listing.entries and tree.named is None:
        listing = folder.read(tree)
    dataset = assemble(listing, tree.root, with_labels=False)
    if not listing.entries:  # the label file was the only way to the images, so say what is wrong with it
        dataset = replace(dataset, problems=listing.problems + dataset.problems)
    dataset.require_usable()
    if dataset.problems:
        logging.getLogger(__name__).warning("\n".join(shortened(problem_lines(dataset.problems))))
    return dataset.photos


def load_images(photos: Iterable[Photo]) -> Iterator[Image]:
    """The photos' pixels, in order, decoded on threads."""
    return thread_map(lambda load: load(), image_loaders(photos))


def image_loaders(photos: Iterable[Photo]) -> Iterator[Callable[[], Image]]:
    """For each photo, a call that decodes it. Neighbours in one Parquet file are fetched in one pass."""
    for (path, packed), run in groupby(photos, lambda photo: (photo.path, photo.row is not None)):
        if packed:
            for data in waymo.image_bytes(path, [photo.row or 0 for photo in run]):
                yield partial(decode_image, data, path)
        else:
            yield from (partial(read_image, path) for _ in run)


def _listing(tree: Tree) -> Listing:
    return next((listing for read in READERS if (listing := read(tree))), None) or folder.read(tree)


def _tree(given: Path, need_images: bool) -> Tree:
    path = absolute(given)
    if path.is_dir():
        return Tree(path, find_files(path), need_images=need_images)
    if not path.exists():
        raise FoglineError(f"{given} does not exist. Check the path.")
    if is_image(path):
        return Tree(path.parent, [path])
    if path.suffix.lower() in yolo_config.SUFFIXES:
        return Tree(path.parent, [path], named=path)
    if path.suffix.lower() != ".json":
        remedy = "Name the data set's folder, a COCO or BDD100K .json file, a data.yaml or an image; unpack an archive."
        raise FileError(given, "this kind of file is not a data set", remedy)
    if not need_images:
        return Tree(path.parent, [path], path, need_images)
    root = path.parent
    while root.name.lower() in _LABEL_FOLDERS:
        root = root.parent
    return Tree(root, [path, *filter(is_image, find_files(root))], path)
