"""`dvc.yaml`, built from the params: DVC's templates cannot work out which stages a list of methods needs."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from . import layout, methods
from .params import commented, parse_yaml, write_yaml
from .settings import CYCLEGAN, LABELLER, Input, Params

FILE = "dvc.yaml"
LAUNCHER = layout.STATE / "stage"
PLAN, PUBLISH = "plan", "publish"


@dataclass(frozen=True)
class Stage:
    name: str  # DVC keeps `@` for `foreach`, whose items cannot differ in their lists of dependencies
    command: Sequence[str]  # a module of `components`, then its arguments
    deps: Sequence[Path | str]
    params: Sequence[str]
    outs: Sequence[Path]
    metrics: Sequence[Path] = ()

    def entry(self) -> dict[str, Any]:
        deps = [layout.code(self.command[0]), *self.deps]
        entry = {
            "cmd": shlex.join(["sh", LAUNCHER.as_posix(), *self.command]),
            # DVC would fill in a user's `${...}`.
            "deps": list(dict.fromkeys(Path(dep).as_posix().replace("${", r"\${") for dep in deps)),
            "params": commented(list(dict.fromkeys(self.params))),
            "outs": [out.as_posix() for out in self.outs],
            "metrics": [{path.as_posix(): {"cache": False}} for path in self.metrics],
        }
        return {key: value for key, value in entry.items() if value}


def stages(params: Params) -> list[Stage]:
    """In the order of a run: all that reads the user's files comes before any long work."""
    needed, used = methods.in_use(params), methods.sets_in_use(params)
    trained_on = ["source", *(name for name in ("target", "target-labels") if name in used)]
    found = [*_preparing(params, trained_on), _screen(params, trained_on), _source_haze(params)]
    if any(method.haze != "none" for method in needed):
        command = ["depth", "metres"] if params.haze.visibility and params.depth.estimator != "geometry" else ["depth"]
        found.append(Stage("depth", command, [*_labelled("source"), *_depth_files(params)], ["depth"], [layout.DEPTH]))
    if any(method.haze not in ("none", "weather") for method in needed):
        found.append(Stage("haze", ["haze"], [layout.images("source"), layout.DEPTH], ["seed", "haze"], [layout.HAZE]))
    if methods.uses_labeller(params):
        found += _labelling(params)
    trainings = [_training(params, name, repeat) for repeat in range(params.repeats) for name in methods.needed(params)]
    if "translated" in used:
        # As late as it may be, so that starting weights that cannot be had are met before its long training.
        first = next(index for index, stage in enumerate(trainings) if layout.images("translated") in stage.deps)
        trainings[first:first] = _translating()
    return [*found, *trainings, *_judging(params), _publish(params, trainings)]


def stage_of(params: Params, *command: str) -> Stage | None:
    return next((stage for stage in stages(params) if tuple(stage.command) == command), None)


def components(params: Params) -> list[str]:
    return list(dict.fromkeys(stage.command[0] for stage in stages(params)))


def graph(params: Params) -> dict[str, Any]:
    plan = {
        "cmd": f"sh {LAUNCHER.as_posix()} {PLAN}",
        "always_changed": True,
        "outs": [layout.code(component).as_posix() for component in components(params)],
    }
    losses = {"x": "step", "y": {layout.curve(name).as_posix(): "loss" for name in methods.needed(params)}}
    entries = {PLAN: plan} | {stage.name: stage.entry() for stage in stages(params)}
    return {"stages": entries, "plots": [{"loss": losses}]}


def is_current(workspace: Path, params: Params) -> bool:
    path = workspace / FILE
    return path.is_file() and parse_yaml(path.read_bytes(), path) == graph(params)


def write_graph(workspace: Path, params: Params) -> None:
    if not is_current(workspace, params):
        tree = CommentedMap(graph(params))
        tree.yaml_set_start_comment("Written from params.yaml by `fogline run`. Edit that file, not this one.")
        write_yaml(workspace / FILE, tree)


def _labelled(name: str) -> list[Path]:
    return [layout.images(name), layout.labels(name)]


def _screened(name: str) -> list[Path]:
    return [layout.images(name), layout.leaks(name)]


def _local(name: str | None) -> list[Path]:
    """A setting that may name a model or a URL is a dependency only if it is a path, which is stored absolute."""
    return [Path(name)] if name and Path(name).is_absolute() else []


def _depth_files(params: Params) -> list[Path]:
    return _local(params.depth.estimator)


def _preparing(params: Params, trained_on: Sequence[str]) -> Iterator[Stage]:
    data = params.data

    def prepare(name: str, given: Input | None, keys: list[str], deps: list[Path], outs: list[Path]) -> Stage:
        assert given
        reads = [*map(Path, [given.path, *given.also_reads]), *deps]
        return Stage(f"prepare-{name}", ["prepare", name], reads, [*keys, "data.size", "data.split_seed"], outs)

    if data.scenes:
        yield Stage("scenes", ["scenes"], [], ["data.scenes", "data.split_seed"], [layout.SCENES])
    keys = ["data.source", "data.classes", "data.ignore", "data.holdout", "data.holdout_limit"]
    yield prepare("source", data.source, keys, [], [*_labelled("source"), *_labelled("source-test"), layout.CLASSES])
    if "target" in trained_on:
        yield prepare("target", data.target, ["data.target"], [], [layout.images("target")])
    if "target-labels" in trained_on:
        name = "target-labels"
        yield prepare(name, data.target_labels, ["data.target_labels"], [layout.CLASSES], _labelled(name))
    for role, sets in (("val", data.val), ("test", data.test)):
        for name, given in sets.items():
            yield prepare(name, given, [f"data.{role}.{name}"], [layout.CLASSES], _labelled(name))


def _screen(params: Params, trained_on: Sequence[str]) -> Stage:
    deps = [layout.images(name) for name in (*trained_on, "source-test", *params.data.test)]
    return Stage("screen", ["screen", *trained_on], deps, ["data.test"], [layout.leaks(name) for name in trained_on])


def _source_haze(params: Params) -> Stage:
    deps = [*_labelled("source"), layout.images("source-test"), *_depth_files(params)]
    names = ["source-haze", *map(layout.visibility_set, params.source_haze.visibilities)]
    return Stage("source-haze", ["source_haze"], deps, ["depth", "source_haze"], list(map(layout.images, names)))


def _labelling(params: Params) -> Iterator[Stage]:
    shared = [layout.CLASSES, *_local(params.labeller.model)]
    yield Stage("label", ["label"], [*shared, layout.images("target")], [LABELLER], [layout.MODEL_LABELLED])
    for name in layout.user_sets(params):
        out = layout.found(LABELLER, name)
        keys = ["labeller.model", "labeller.size"]
        yield Stage(f"label-{name}", ["label", name], [*shared, layout.images(name)], keys, [out])


def _translating() -> Iterator[Stage]:
    deps = [*_screened("source"), *_screened("target")]
    yield Stage("cyclegan", ["cyclegan"], deps, ["seed", "cyclegan"], [layout.CYCLEGAN, layout.run(CYCLEGAN)])
    outs = [layout.images("translated"), layout.IMPORTANCE]
    yield Stage("translate", ["translate"], [layout.images("source"), layout.CYCLEGAN], [], outs)


def _training(params: Params, name: str, repeat: int) -> Stage:
    method, model = params.methods[name], layout.repeat_name(name, repeat)
    deps: list[Path | str] = [*_labelled("source"), *(path for each in method.sets() for path in _screened(each))]
    keys = ["seed", "detector", "train", f"methods.{name}", f"augmentation.{method.augmentation}"]
    deps += (
        [layout.model(layout.repeat_name(method.start, repeat))] if method.start else _local(params.detector.weights)
    )
    extras: list[tuple[object, list[Path], list[str]]] = [
        ("target-labels" in method.labelled, [layout.labels("target-labels")], []),
        (method.weighting != "none", [layout.IMPORTANCE], []),
        (method.haze == "weather", [layout.DEPTH], ["weather"]),
        (method.haze not in ("none", "weather"), [layout.DEPTH, layout.HAZE], ["haze"]),
        (method.align, [], ["adapt"]),
        (method.teacher, [], ["teacher"]),
        (method.labeller, [layout.MODEL_LABELLED], []),
    ]
    for holds, more_deps, more_keys in extras:
        if holds:
            deps += more_deps
            keys += more_keys
    verb = "adapt" if method.align or method.teacher else "train"
    command = ["train", name, *([str(repeat)] if repeat else [])]
    return Stage(f"{verb}-{model}", command, deps, keys, [layout.model(model), layout.run(model), layout.curve(model)])


def _judging(params: Params) -> Iterator[Stage]:
    scored = layout.scored_sets(params).values()
    images = [layout.images(name) for name, _ in scored]
    models = [layout.repeat_name(name, repeat) for name in params.compare for repeat in range(params.repeats)]
    for name in models:
        yield Stage(f"predict-{name}", ["predict", name], [layout.model(name), *images], [], [layout.predictions(name)])

    found: list[Path | str] = [*images, *(layout.labels(name) for _, name in scored), layout.CLASSES]
    found += map(layout.predictions, models)
    found += [file for files in params.evaluate.predictions.values() for file in files.values()]
    if methods.uses_labeller(params):
        found += [layout.found(LABELLER, name) for name in layout.user_sets(params)]
    keys = ["compare", "repeats", "evaluate", "data.val", "data.test", "data.size"]
    yield Stage("evaluate", ["evaluate"], found, keys, [layout.COMPARISON], [layout.METRICS])

    shown = [layout.COMPARISON, *found, *_labelled("source"), layout.leaks("source")]
    needed, used = methods.in_use(params), methods.sets_in_use(params)
    domains = [name for name in ("source", "translated", "target") if name in used]
    if adapted := methods.aligned(params):
        before = methods.lineage(params, adapted)[0]
        deps = [layout.model(before), layout.model(adapted), *map(layout.images, domains)]
        yield Stage("features", ["features", before, adapted, *domains], deps, [], [layout.FEATURES])
        shown.append(layout.FEATURES)
    shown += [path for name in used for path in _screened(name)]
    shown += [layout.labels("target-labels")] if "target-labels" in used else []
    shown += [layout.IMPORTANCE] if "translated" in used else []
    shown += [layout.DEPTH] if any(method.haze != "none" for method in needed) else []
    keys = ["compare", "methods", "detector", "train", "depth", "haze", "labeller", "report", "data.scenes"]
    yield Stage("report", ["report"], sorted(shown, key=str), keys, [layout.REPORT, layout.PICTURES])


def _publish(params: Params, trainings: Sequence[Stage]) -> Stage:
    """It has no outputs, so DVC never takes its effects on MLflow for something that a cache could restore."""
    made = [out for stage in trainings if stage.command[0] != "translate" for out in stage.outs]
    return Stage(PUBLISH, [PUBLISH], [layout.COMPARISON, layout.REPORT, layout.PICTURES, *made], ["mlflow"], [])
