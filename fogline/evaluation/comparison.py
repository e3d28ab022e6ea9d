"""Everything that the terminal and the report say about a run, as one JSON-serialisable record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..data.model import Detections, LabelledSet, Photo
from ..images import WorkingSize
from .bootstrap import CONFIDENCE, DRAWS, Resampled, resample, resampling_units
from .matching import Matches, Protocol, box_areas, match
from .metrics import counts_by_image, defined, map50_by_size, precision_curves, score
from .recommendation import answer, recommend
from .verdict import BASELINE, REFERENCES, judge

Role = Literal["source", "source-haze", "visibility", "val", "test"]

POOLED = "pooled"
SIZE_RATIO = 1.5  # of two sets' median objects, from which the report warns
_CHANGES_KEPT = 5


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # or pytest would collect it

    data: LabelledSet
    role: Role
    visibility: float | None = None  # metres, for the role `visibility`


def compare(
    sets: Mapping[str, TestSet],
    found: Mapping[str, Mapping[str, Sequence[Sequence[Detections]]]],
    *,
    protocol: Protocol,
    threshold: float,
    seed: int,
    default: str,
    candidates: Sequence[str],
    working: WorkingSize,
    draws: int = DRAWS,
) -> dict[str, Any]:
    """Score `found[method][set][seed][image]`; a method may lack sets. Figures are fractions, and means over seeds.

    By method, then set: `metrics` (the keys of `score`), `intervals`, `seeds`, `curves`, `by_size`, `by_level`.
    By set, then method: `differences` (then by reference) and `changes` (the images that gained and lost most).
    By method: `clear_cost` and `by_visibility`. Also `sets`, `warnings`, `recommended` and `answer`.
    """
    by_method = ("metrics", "intervals", "seeds", "curves", "by_size", "by_level")
    result: dict[str, Any] = {key: {method: {} for method in found} for key in by_method}
    result |= {"protocol": protocol, "threshold": threshold, "confidence": CONFIDENCE, "draws": draws}
    result |= {"sets": {}, "differences": {}, "changes": {}, "by_visibility": _by_visibility(sets, found, protocol)}
    for name, test in sets.items():
        if test.role == "visibility":
            continue
        data, units = test.data, resampling_units(test.data.photos)
        resampled, net_hits = {}, {}
        for method, runs in _runs_on(name, found).items():
            seeds = [match(data.labels, run, len(data.classes), protocol) for run in runs]
            resampled[method] = Resampled.mean([resample(matches, units, seed, draws) for matches in seeds])
            hits, false, _ = np.mean([counts_by_image(matches, threshold) for matches in seeds], axis=0)
            net_hits[method] = hits - false
            for key, value in _measure(seeds, resampled[method], data, threshold).items():
                result[key][method][name] = value
        result["sets"][name] = _describe(test, units, working)
        result["differences"][name] = _differences(resampled, data.classes)
        result["changes"][name] = _changes(net_hits, data.photos)

    def named(role: Role) -> list[str]:
        return [name for name, about in result["sets"].items() if about["role"] == role and about["objects"]]

    result["clear_cost"] = {
        method: against[BASELINE]["map50"]
        for name in named("source")[:1]
        for method, against in result["differences"][name].items()
        if BASELINE in against
    }
    result["warnings"] = _size_warnings(result["sets"], named("source") + named("val") + named("test"))
    result["recommended"] = recommend(result["metrics"], named("val"), candidates, default)
    result["answer"] = answer(result["recommended"]["method"], result["differences"], named("val"), named("test"))
    return result


def _runs_on(
    name: str, found: Mapping[str, Mapping[str, Sequence[Sequence[Detections]]]]
) -> dict[str, Sequence[Sequence[Detections]]]:
    return {method: runs for method, by_set in found.items() if (runs := by_set.get(name))}


def _mean(seeds: Sequence[Any]) -> Any:
    """Of numbers, or key by key of dicts of them. None counts for nothing."""
    if isinstance(seeds[0], dict):
        return {key: _mean([each[key] for each in seeds]) for key in seeds[0]}
    known = [value for value in seeds if value is not None]
    return fmean(known) if known else None


def _by_column(values: Sequence[Any], classes: Sequence[str]) -> dict[str, Any]:
    """Names the columns of a `Resampled`."""
    return {"map50": values[0], "ap50": dict(zip(classes, values[1:], strict=True))}


def _measure(seeds: Sequence[Matches], resampled: Resampled, data: LabelledSet, threshold: float) -> dict[str, Any]:
    """One method on one set."""
    scores = [score(matches, data.classes, threshold) for matches in seeds]
    each = [one["map50"] for one in scores]
    curves = np.mean([precision_curves(matches) for matches in seeds], axis=0).round(4)
    measured = {
        "metrics": _mean(scores),
        "intervals": _by_column([interval and list(interval) for interval in resampled.intervals()], data.classes),
        "seeds": {"map50": each, "deviation": stdev(each) if len(each) > 1 and None not in each else None},
        "curves": {name: row.tolist() for name, row in zip(data.classes, curves, strict=True) if not np.isnan(row[0])},
        "by_size": _mean([map50_by_size(matches) for matches in seeds]),
    }
    if levels := _levels(data.photos):
        measured["by_level"] = {
            level: _mean([score(matches, data.classes, threshold, images) for matches in seeds])
            for level, images in levels.items()
        } | {POOLED: _mean(scores)}
    return measured


def _levels(photos: Sequence[Photo]) -> dict[str, list[int]]:
    levels: dict[str, list[int]] = {}
    for index, photo in enumerate(photos):
        if "level" in photo.tags:
            levels.setdefault(photo.tags["level"], []).append(index)
    return dict(sorted(levels.items()))


def _differences(resampled: Mapping[str, Resampled], classes: Sequence[str]) -> dict[str, Any]:
    def judged(change: Resampled) -> dict[str, Any]:
        columns = zip(change.observed, change.intervals(), strict=True)
        return _by_column([judge(defined(value), interval) for value, interval in columns], classes)

    references = [name for name in REFERENCES if name in resampled]
    return {
        method: against
        for method, own in resampled.items()
        if method != BASELINE
        and (against := {name: judged(own - resampled[name]) for name in references if name != method})
    }


def _changes(net_hits: Mapping[str, NDArray[np.float64]], photos: Sequence[Photo]) -> dict[str, Any]:
    """The images on which true positives less false positives rose and fell most, against the baseline."""

    def most(change: NDArray[np.float64], sign: int) -> list[dict[str, Any]]:
        order = np.argsort(-sign * change, kind="stable")[:_CHANGES_KEPT].tolist()
        return [{"image": i, "name": photos[i].name, "change": float(change[i])} for i in order if sign * change[i] > 0]

    return {
        method: {"gained": most(own - net_hits[BASELINE], 1), "lost": most(own - net_hits[BASELINE], -1)}
        for method, own in net_hits.items()
        if BASELINE in net_hits and method != BASELINE
    }


def _by_visibility(
    sets: Mapping[str, TestSet], found: Mapping[str, Mapping[str, Sequence[Sequence[Detections]]]], protocol: Protocol
) -> dict[str, list[dict[str, Any]]]:
    hazed = {name: test for name, test in sets.items() if test.role == "visibility"}
    result: dict[str, list[dict[str, Any]]] = {}
    for name, test in sorted(hazed.items(), key=lambda item: item[1].visibility or 0):
        truth, classes = test.data.labels, test.data.classes
        for method, runs in _runs_on(name, found).items():
            value = _mean([score(match(truth, run, len(classes), protocol), classes)["map50"] for run in runs])
            result.setdefault(method, []).append({"visibility": test.visibility, "map50": value})
    return result


def _describe(test: TestSet, units: NDArray[np.int64], working: WorkingSize) -> dict[str, Any]:
    data = test.data
    sides = [
        np.sqrt(box_areas(labels.objects().boxes)) * working.of(photo.width, photo.height)[0] / photo.width
        for photo, labels in zip(data.photos, data.labels, strict=True)
    ]
    every = np.concatenate([np.zeros(0), *sides])
    return {
        "role": test.role,
        "classes": list(data.classes),
        "images": len(data.photos),
        "objects": len(every),
        "units": len(np.unique(units)),
        "median_size": float(np.median(every)) if len(every) else None,
    }


def _size_warnings(sets: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> list[str]:
    """Each named set against the first."""
    warnings = []
    for name in names[1:]:
        own, usual = sets[name]["median_size"], sets[names[0]]["median_size"]
        if max(own, usual) >= SIZE_RATIO * min(own, usual):
            warnings.append(
                f"At working size the median object is {own:.0f} px across in {name} and {usual:.0f} px in {names[0]}. "
                "Part of any gap between them comes from scale, not from weather."
            )
    return warnings
