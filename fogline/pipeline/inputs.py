"""Which of the user's photos a set takes."""

from collections.abc import Sequence
from pathlib import Path

from ..data.classes import ClassMap
from ..data.model import LabelledSet, Photo
from ..data.splits import select, train_test
from .settings import Data, Input

# What `split: auto` takes: the first of these that the data set has. Photos that no list names are new to a target.
SPLITS: dict[str, list[set[str | None]]] = {
    "target": [{"train", None}],
    "val": [{"val"}, {"train"}],
    "test": [{"test"}, {"val"}],
}


def class_map(data: Data) -> ClassMap:
    return ClassMap(data.classes, data.ignore)


def labelled_inputs(data: Data) -> dict[str, tuple[str, Input]]:
    """The labelled sets besides the source, by name, each with its role."""
    oracle = {"target-labels": data.target_labels} if data.target_labels else {}
    by_role = {"target": oracle, "val": data.val, "test": data.test}
    return {name: (role, given) for role, sets in by_role.items() for name, given in sets.items()}


def chosen(photos: Sequence[Photo], given: Input, role: str, seed: int) -> list[int]:
    """Ascending indices of the photos that a set of this role takes."""
    part = list(range(len(photos)))
    if given.split == "auto":
        choices = ([index for index in part if photos[index].split in splits] for splits in SPLITS.get(role, ()))
        part = next(filter(None, choices), part)
    split = None if given.split in ("auto", "all") else given.split
    return [part[index] for index in select([photos[index] for index in part], split, given.tags, given.limit, seed)]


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
