"""The scored sets and what each detector found in them."""

from dataclasses import dataclass, field
from pathlib import Path

from fogline.data.found import load_found
from fogline.data.model import Detections
from fogline.data.prepared import load_labels
from fogline.evaluation.comparison import Role, TestSet
from fogline.evaluation.predictions import read_predictions
from fogline.pipeline import layout, methods
from fogline.pipeline.settings import LABELLER, Params

from . import sets


@dataclass
class Results:
    sets: dict[str, TestSet]
    found: dict[str, dict[str, list[list[Detections]]]] = field(default_factory=dict)  # by row, set, seed and image
    milliseconds: dict[str, float] = field(default_factory=dict)  # an image, on the last set


def load_results(params: Params) -> Results:
    metres = {layout.visibility_set(each): each for each in params.source_haze.visibilities}
    roles: dict[str, Role] = {"source": "source", "source-haze": "source-haze"}
    roles |= dict.fromkeys(params.data.val, "val")
    roles |= dict.fromkeys(params.data.test, "test")
    results = Results({})
    for name, (images, labels) in layout.scored_sets(params).items():
        data = load_labels(layout.labels(labels), sets.photos(images))
        results.sets[name] = TestSet(data, roles.get(name, "visibility"), metres.get(name))

    def add(row: str, models: list[str], names: list[str]) -> None:
        for name in names:
            loaded = [load_found(layout.found(model, name)) for model in models]
            results.found.setdefault(row, {})[name] = [found for found, _ in loaded]
            results.milliseconds[row] = loaded[0][1]

    for method in params.compare:
        add(method, [layout.repeat_name(method, repeat) for repeat in range(params.repeats)], list(results.sets))
    if methods.uses_labeller(params):
        add(LABELLER, [LABELLER], layout.user_sets(params))
    for row, files in params.evaluate.predictions.items():
        results.found[row] = {
            name: [read_predictions(Path(file), results.sets[name].data.photos, sets.class_map())]
            for name, file in files.items()
        }
    return results
