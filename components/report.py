"""Write `reports/index.html`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fogline.data.model import LabelledSet, Photo
from fogline.data.prepared import load_labels
from fogline.depth.maps import load_depth
from fogline.files import recall
from fogline.haze.samplers import PAPER_BETA, HazeSampler
from fogline.haze.sheet import colour_depth
from fogline.images import read_image, write_image
from fogline.pipeline import layout, methods, published
from fogline.pipeline.descriptions import describe, describe_detector
from fogline.pipeline.settings import LABELLER, Params
from fogline.report.context import DataRow, MethodNotes, ReportContext, Strip
from fogline.report.page import write_report

from . import sets
from .results import Results, load_results

STRIPS = 3
SCORED_ROLES = {"source": "test, held out", "source-haze": "test, held out", "val": "chooses the model", "test": "test"}
ROLES = {"source": "training", "target": "training, unlabelled", "target-labels": "oracle only"}


def run(params: Params) -> None:
    results, used, source = load_results(params), methods.sets_in_use(params), sets.photos("source")
    translated = sets.photos("translated") if "translated" in used else []
    trained_on = [name for name in ROLES if name in used]
    leaks = {name: len(recall(layout.leaks(name))["copies"]) for name in trained_on}
    context = ReportContext(
        detector=describe_detector(params.detector),
        generated=params.data.scenes is not None,
        methods=dict(_notes(params, results, len(source))),
        data=[_training_row(name) for name in trained_on]
        + [
            DataRow(name, SCORED_ROLES[test.role], len(test.data.photos), _objects(test.data))
            for name, test in results.sets.items()
            if test.role != "visibility"
        ],
        warnings=[
            f"{count} of the {name}'s images are also test images, and were kept out of training."
            for name, count in leaks.items()
            if count
        ],
        notes=[f"Depth comes from {params.depth.estimator}."],
        paper=params.report.paper and published.paper(params.report.paper, next(iter(params.data.test), None)),
        strips=[_strip(params, source, translated, len(source) * (2 * i + 1) // (2 * STRIPS)) for i in range(STRIPS)],
        sets=results.sets,
        found=results.found,
    )
    if translated:
        context = _with_translations(context, source, translated)
    if methods.aligned(params):
        stored = recall(layout.FEATURES)["features"]
        features = {stage: {name: np.array(rows) for name, rows in each.items()} for stage, each in stored.items()}
        context = replace(context, features=features)
    write_report(layout.REPORT, recall(layout.COMPARISON), context)
    for number, strip in enumerate(context.strips):
        for caption, picture in strip.pictures.items():
            write_image(layout.PICTURES / f"{number}-{caption}.jpg", picture)


def _objects(data: LabelledSet) -> int:
    return sum(len(labels.objects()) for labels in data.labels)


def _training_row(name: str) -> DataRow:
    photos = sets.screened(name)
    boxes = None if name == "target" else _objects(load_labels(layout.labels(name), photos))
    return DataRow(name, ROLES[name], len(photos), boxes)


def _notes(params: Params, results: Results, images: int) -> Iterator[tuple[str, MethodNotes]]:
    for name in params.compare:
        helped = any(method.labeller for method in methods.parts(params, name))
        steps, outside = methods.total_steps(params, name, images), params.labeller.model if helped else None
        yield name, MethodNotes(describe(params.methods[name]), steps, results.milliseconds[name], outside)
    if LABELLER in results.found:
        yield LABELLER, MethodNotes(f"{params.labeller.model}, as it comes", None, results.milliseconds[LABELLER])
    for row in params.evaluate.predictions:
        yield row, MethodNotes("from a predictions file")


def _strip(params: Params, source: Sequence[Photo], translated: Sequence[Photo], index: int) -> Strip:
    photo = source[index]
    pictures = {"clear": read_image(photo.path)}
    kinds = {method.haze for method in methods.in_use(params)} - {"none"}
    if kinds:
        depth = load_depth(sets.depth_file(photo))
        sampler = HazeSampler(beta=PAPER_BETA) if kinds == {"weather"} else sets.sampler(params.haze)
        pictures["depth"] = colour_depth(depth)
        pictures["hazy"] = sets.hazed(photo, pictures["clear"], depth, sampler, params.seed)
    if translated:
        pictures["translated"] = read_image(translated[index].path)
    return Strip(photo.name, pictures)


def _with_translations(context: ReportContext, source: Sequence[Photo], translated: Sequence[Photo]) -> ReportContext:
    by_name = recall(layout.IMPORTANCE)["weights"]
    weights = np.array([by_name[photo.name] for photo in source])

    def pairs(order: np.ndarray) -> list[Strip]:
        return [
            Strip(
                f"{source[index].name}, weight {weights[index]:.2f}",
                {"clear": read_image(source[index].path), "translated": read_image(translated[index].path)},
            )
            for index in order[:STRIPS]
        ]

    order = np.argsort(weights)
    return replace(context, weights=weights, best_translations=pairs(order[::-1]), worst_translations=pairs(order))
