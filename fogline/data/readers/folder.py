"""A plain folder of images, with no labels."""

from ..dataset import Problem, counted, some
from .listing import Entry, Listing
from .tree import Tree


def read(tree: Tree) -> Listing:
    listing = Listing("images", [Entry(path, split=tree.split(path), withheld=True) for path in tree.photos])
    if skipped := len(tree.images) - len(tree.photos):
        cause = f"folders named for depth or masks hold {counted(skipped, 'image')}, not taken as photos"
        listing.problems.append(Problem(tree.root, None, cause, "If they are photos, rename the folders."))
    if unknown := [file.name for file in tree.ending(".json", ".xml", ".csv", ".txt", ".tfrecord")]:
        cause = f"no labels of a known format were found in {some(unknown)}"
        listing.problems.append(Problem(tree.root, None, cause, "If they are labels, export COCO, YOLO, VOC or KITTI."))
    return listing
