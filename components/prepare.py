"""Read one of the user's sets into the workspace. No other stage reads their folders."""

import sys
from collections.abc import Sequence
from pathlib import Path

from fogline.data.dataset import Dataset, problem_lines
from fogline.data.model import LabelledSet, Photo
from fogline.data.prepared import store_labels, store_photos
from fogline.data.reading import image_loaders, read_dataset, read_photos
from fogline.files import store
from fogline.images import WorkingSize
from fogline.pipeline import inputs, layout
from fogline.pipeline.settings import Params

from . import sets


def run(params: Params, name: str) -> None:
    data = params.data

    def copy(name: str, photos: Sequence[Photo], scored: bool) -> None:
        size = WorkingSize(**data.size.model_dump())
        store_photos(layout.images(name), photos, image_loaders(photos), size, lossless=scored)

    def copy_labelled(name: str, labelled: LabelledSet, scored: bool) -> None:
        copy(name, labelled.photos, scored)
        store_labels(layout.labels(name), labelled)

    if name == "target":
        assert data.target
        photos = read_photos(Path(data.target.path))
        copy(name, [photos[index] for index in inputs.chosen(photos, data.target, "target", data.split_seed)], False)
    elif name == "source":
        dataset = _read(data.source.path)
        class_map = inputs.class_map(data).resolved(dataset.classes)
        train, test = inputs.split_source(class_map.apply(dataset), data)
        copy_labelled("source", train, scored=False)
        copy_labelled("source-test", test, scored=True)
        store(layout.CLASSES, {"classes": class_map.classes, "ignore": class_map.ignore})
    else:
        role, given = inputs.labelled_inputs(data)[name]
        whole = sets.class_map().apply(_read(given.path))
        part = inputs.subset(whole, inputs.chosen(whole.photos, given, role, data.split_seed))
        copy_labelled(name, part, scored=role != "target")


def _read(path: str) -> Dataset:
    dataset = read_dataset(Path(path))
    dataset.require_usable()
    for line in problem_lines(dataset.problems):
        print(line, file=sys.stderr)
    return dataset
