"""Depth for every photo of a data set or an image folder."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..data.dataset import Dataset, problem_lines
from ..data.model import LabelledSet, Labels, Photo
from ..data.reading import image_loaders, read_dataset
from ..errors import FoglineError
from ..files import atomic, check_output_folder
from ..images import Image
from ..parallel import thread_map
from ..progress import track
from .estimators import DEFAULT_HUB_MODEL, METRIC_HUB_MODEL, open_estimator
from .geometry import Geometry
from .maps import Metres, save_depth
from .protocol import DepthEstimator
from .stored import depth_names


def write_depth_folder(source: Path, out: Path, spec: str | None = None) -> None:
    """One 16-bit PNG a photo: metres x 256, wherever the estimator or the set's geometry gives a scale."""
    check_output_folder(out, source)
    dataset = read_source(source)
    scalable = False
    with suppress(FoglineError):
        scalable = bool(Geometry(_as_labelled(dataset)))
    estimator = estimator_for(dataset, spec, metric=scalable)
    names = dict(zip((photo.name for photo in dataset.photos), depth_names(dataset.photos), strict=True))
    with atomic(out) as partial:

        def write(photo: Photo, image: Image, labels: Labels | None) -> bool:
            depth = estimator(photo, image, labels)
            save_depth(partial / names[photo.name], depth)
            return isinstance(depth, Metres)

        in_metres = list(for_each_photo(dataset, write, "depth"))
    if not all(in_metres):
        print(
            f"The maps in {out} hold disparity, not metres: nothing in {source} gives a scale. They serve for "
            f"--beta; for --visibility use --depth {METRIC_HUB_MODEL}.",
            file=sys.stderr,
        )


def read_source(source: Path) -> Dataset:
    """A usable data set or image folder. What is left out of it is told on standard error."""
    dataset = read_dataset(source)
    dataset.require_usable()
    for line in problem_lines(dataset.problems):
        print(line, file=sys.stderr)
    return dataset


def estimator_for(dataset: Dataset, spec: str | None, *, metric: bool) -> DepthEstimator:
    """Without `spec`, labelled sets get geometry and bare photos a hub model."""
    if spec is None and any(labels is not None for labels in dataset.labels):
        spec = "geometry"
    elif spec is None:
        spec = METRIC_HUB_MODEL if metric and not all(photo.camera for photo in dataset.photos) else DEFAULT_HUB_MODEL
    return open_estimator(spec, _as_labelled(dataset), metric=metric)


def for_each_photo[T](
    dataset: Dataset, work: Callable[[Photo, Image, Labels | None], T], what: str, chosen: Iterable[int] | None = None
) -> Iterator[T]:
    """Decode the photos (those at the `chosen` indices, or all) and do `work` on them, on threads and in order."""
    indices = list(range(len(dataset.photos)) if chosen is None else chosen)
    jobs = zip(indices, image_loaders(dataset.photos[index] for index in indices), strict=True)
    done = thread_map(lambda job: work(dataset.photos[job[0]], job[1](), dataset.labels[job[0]]), jobs)
    return track(done, len(indices), what)


def _as_labelled(dataset: Dataset) -> LabelledSet:
    # To depth, an unlabelled photo is one that offers no cue; nothing is trained on it as background.
    return LabelledSet(dataset.photos, [labels or Labels.of() for labels in dataset.labels], dataset.classes)
