"""Which of the user's photos a set takes."""

from collections.abc import Sequence
from pathlib import Path

from ..data.classes import ClassMap
from ..data.model import LabelledSet, Photo
from ..data.splits import select, train_test
from .settings import Data, Input

# What `split: auto` takes: the first of these that the data set has.
SPLITS = {"target": ("train",), "val": ("val", "train"), "test": ("test", "val")}


def class_map(data: Data) -> ClassMap:
    return ClassMap(data.classes, data.ignore)


def labelled_inputs(data: Data) -> dict[str, tuple[str, Input]]:
    """The labelled sets besides the source, by name, each with its role."""
    oracle = {"target-labels": data.target_labels} if data.target_labels else {}
    by_role = {"target": oracle, "val": data.val, "test": data.test}
    return {name: (role, given) for role, sets in by_role.items() for name, given in sets.items()}


def chosen(photos: Sequence[Photo], given: Input, role: str, seed: int) -> list[int]:
    split: str | None = given.split
    if split in ("auto", "all"):
        present = {photo.split for photo in photos}
        split = next((name for name in SPLITS.get(role, ()) if name in present and split == "auto"), None)
    return select(photos, split, given.tags, given.limit, seed)


def subset(data: LabelledSet, indices: Sequence[int]) -> LabelledSet:
    return LabelledSet([data.photos[i] for i in indices], [data.labels[i] for i in indices], data.classes)


def split_source(source: LabelledSet, data: Data) -> tuple[LabelledSet, LabelledSet]:
    """The part to train on and the part to test on."""
    unlimited = data.source.model_copy(update={"limit": None})
    source = subset(source, chosen(source.photos, unlimited, "source", data.split_seed))
    train, test = (subset(source, part) for part in train_test(source.photos, data.split_seed, data.holdout))
    return (
        subset(train, select(train.photos, None, {}, data.source.limit, data.split_seed)),
        subset(test, select(test.photos, None, {}, data.holdout_limit, data.split_seed)),
    )


def outside(path: Path, photos: Sequence[Photo], label_files: Sequence[Path]) -> list[str]:
    """The fewest folders and files, beyond `path`, that hold what was read."""
    places = {photo.path.parent for photo in photos if not photo.path.is_relative_to(path)}
    files = [file for file in label_files if not file.is_relative_to(path)]
    places |= {file.parent if len(files) > 10 else file for file in files}
    return sorted(str(place) for place in places if not places.intersection(place.parents))
