"""Checks of new settings against the user's files, before anything is written or any long work starts."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fogline.data.dataset import Dataset
from fogline.data.model import LabelledSet
from fogline.data.reading import read_dataset, read_photos
from fogline.depth.geometry import Geometry
from fogline.errors import FoglineError
from fogline.pipeline import inputs, methods
from fogline.pipeline.params import validated
from fogline.pipeline.settings import Input, Params

MAY_BE_PATHS = (("depth", "estimator"), ("detector", "weights"), ("labeller", "model"))


def settle(tree: Any, workspace: Path, before: Any, may_use_ramp: bool = False) -> Params:
    """Check `tree`, make the paths that it gains over `before` absolute, and note what else each new set reads."""
    params = validated(tree)
    for keys in _path_keys(params):
        _anchor(tree, before, keys, params)
    params = validated(tree)
    changed = not before or any(tree.get(group) != before.get(group) for group in ("data", "depth"))
    problems = list(_missing(params, workspace))
    if changed and not problems and not params.data.scenes:
        problems = list(_unusable(tree, params, workspace, may_use_ramp))
    if problems:
        raise FoglineError("\n".join(dict.fromkeys(problems)))
    return validated(tree)


def _inputs(params: Params) -> dict[tuple[str, ...], Input]:
    data = params.data
    found: dict[tuple[str, ...], Input] = {
        ("data", name): given for name in ("source", "target", "target_labels") if (given := getattr(data, name))
    }
    for role in ("val", "test"):
        found |= {("data", role, name): given for name, given in getattr(data, role).items()}
    return found


def _path_keys(params: Params) -> list[tuple[str, ...]]:
    rows = params.evaluate.predictions
    files = [("evaluate", "predictions", row, name) for row, sets in rows.items() for name in sets]
    return [*_inputs(params), *files, *MAY_BE_PATHS]


def _at(tree: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _anchor(tree: Any, before: Any, keys: tuple[str, ...], params: Params) -> None:
    """A path typed on the command line is relative to the current folder, but stages run in the workspace."""
    if isinstance(_at(tree, keys), dict):
        keys = (*keys, "path")
    value = _at(tree, keys)
    if not value or value == _at(before, keys) or (params.data.scenes and value.startswith("scenes/")):
        return
    path = Path(value).expanduser()
    if keys not in MAY_BE_PATHS or (path.exists() and value not in ("geometry", "ramp", "monodepth2")):
        _at(tree, keys[:-1])[keys[-1]] = os.path.abspath(path)  # noqa: PTH100  (a link keeps its own name)


def _missing(params: Params, workspace: Path) -> Iterator[str]:
    paths = {".".join(keys): given.path for keys, given in _inputs(params).items()}
    for row, files in params.evaluate.predictions.items():
        paths |= {f"evaluate.predictions.{row}.{name}": file for name, file in files.items()}
    if params.detector.weights and "://" not in params.detector.weights:
        paths["detector.weights"] = params.detector.weights
    for key, name in paths.items():
        path = (workspace / name).resolve()
        if workspace.resolve().is_relative_to(path):
            yield f"The workspace {workspace} is inside {key}, {name}, which is only read. Put it outside."
        elif not path.exists() and not (params.data.scenes and name.startswith("scenes/")):
            yield f"{key}: {name} does not exist. Check the path."
    estimator = params.depth.estimator
    from_hub = "/" in estimator and not Path(estimator).is_absolute()
    if (from_hub or methods.uses_labeller(params)) and not find_spec("transformers"):
        yield 'Hub models need transformers. Install fogline with its "hub" extra: pip install ".[hub]" in its folder.'


def _unusable(tree: Any, params: Params, workspace: Path, may_use_ramp: bool) -> Iterator[str]:
    """Reads labels and image headers, as `prepare` will."""
    data, class_map = params.data, inputs.class_map(params.data)
    roles = {id(given): role for role, given in inputs.labelled_inputs(data).values()}

    def note_reads(keys: tuple[str, ...], given: Input, outside: list[str]) -> None:
        if outside != given.also_reads:
            _at(tree, keys[:-1])[keys[-1]] = given.model_dump(exclude_defaults=True) | {"also_reads": outside}

    def check(keys: tuple[str, ...], given: Input) -> None:
        nonlocal class_map
        path = workspace / given.path
        if given is data.target:
            photos = read_photos(path)
            inputs.chosen(photos, given, "target", data.split_seed)
            return note_reads(keys, given, inputs.outside(path, photos, []))
        dataset = read_dataset(path)
        dataset.require_usable()
        if given is data.source:
            class_map = class_map.resolved(dataset.classes)
            train, test = inputs.split_source(class_map.apply(dataset), data)
            if not any(len(labels.objects()) for labels in train.labels):
                raise FoglineError("the images to train on hold no object of the classes. Check --class and the split.")
            if params.depth.estimator == "geometry":
                _check_cues(train, test, tree if may_use_ramp else None)
        elif class_map.names:
            labelled = class_map.apply(dataset)
            chosen = inputs.chosen(labelled.photos, given, roles[id(given)], data.split_seed)
            _check_objects(inputs.subset(labelled, chosen), dataset)
        note_reads(keys, given, inputs.outside(path, dataset.photos, dataset.label_files))

    for keys, given in _inputs(params).items():
        yield from _problem(".".join(keys), partial(check, keys, given))


def _problem(key: str, check: Callable[[], None]) -> Iterator[str]:
    try:
        check()
    except FoglineError as error:
        yield f"{key}: {error}"


def _check_cues(train: LabelledSet, test: LabelledSet, tree: Any) -> None:
    """Without a cue for geometry, a `tree` that is given takes the ramp, and the user is told."""
    try:
        geometry = Geometry(train)
        for photo in test.photos:
            geometry.plane(photo)
    except FoglineError as error:
        if tree is None:
            raise
        tree["depth"]["estimator"], tree["source_haze"]["visibilities"] = "ramp", []
        print(f"{error}\nUntil then depth.estimator is `ramp`: haze just thickens towards the top.", file=sys.stderr)


def _check_objects(labelled: LabelledSet, dataset: Dataset) -> None:
    if dataset.classes and not any(len(labels.objects()) for labels in labelled.labels):
        if not any(len(labels.objects()) for labels in dataset.labels if labels is not None):
            raise FoglineError("its labels hold no boxes, so there is nothing to find in it. Label its objects.")
        raise FoglineError(
            f"it holds no object of the classes {', '.join(labelled.classes)}. "
            f"Join its names to them with --class NAME=A,B; they are: {', '.join(dataset.classes[:100])}."
        )
