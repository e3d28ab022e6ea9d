"""Scoring 300,000 detections in 3,000 images."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fogline.data.classes import ClassMap
from fogline.data.reading import read_dataset
from fogline.evaluation.bootstrap import resample
from fogline.evaluation.matching import match
from fogline.evaluation.metrics import score
from fogline.evaluation.predictions import read_predictions

from .harness import Job, Row, within

IMAGES, OBJECTS, DETECTIONS, CLASSES = 3000, 12, 100, ("car", "person", "bus")


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    truth: dict[str, list[Any]] = {"images": [], "annotations": []}
    truth["categories"] = [{"id": number + 1, "name": name} for number, name in enumerate(CLASSES)]
    ours, theirs = [], []
    for image in range(1, IMAGES + 1):
        truth["images"].append({"id": image, "file_name": f"{image}.jpg", "width": 1280, "height": 720})
        boxes = np.hstack([rng.uniform(20, 500, (OBJECTS, 2)), rng.uniform(15, 200, (OBJECTS, 2))])
        classes, seen = rng.integers(len(CLASSES), size=OBJECTS).tolist(), rng.integers(OBJECTS, size=DETECTIONS)
        for box, index in zip(boxes.tolist(), classes, strict=True):
            entry = {"image_id": image, "category_id": index + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            truth["annotations"].append(entry | {"id": len(truth["annotations"]) + 1})
        doubt = rng.random(DETECTIONS) ** 0.3
        found = boxes[seen] * np.exp(rng.normal(0, 0.25, (DETECTIONS, 4)) * doubt[:, None])
        for (x, y, wide, tall), of, sure in zip(found.tolist(), seen, (1 - doubt).tolist(), strict=True):
            index = classes[of]
            ours.append(
                {"file": f"{image}.jpg", "class": CLASSES[index], "score": sure, "box": [x, y, x + wide, y + tall]}
            )
            theirs.append({"image_id": image, "category_id": index + 1, "score": sure, "bbox": [x, y, wide, tall]})
    for name, value in (("truth", truth), ("ours", ours), ("theirs", theirs)):
        (folder / f"{name}.json").write_text(json.dumps(value))


def in_memory(folder: Path, draws: int = 0) -> Job:
    dataset = read_dataset(folder / "truth.json", need_images=False)
    class_map = ClassMap({}, []).resolved(dataset.classes)
    data, found = class_map.apply(dataset), read_predictions(folder / "ours.json", dataset.photos, class_map)

    def job() -> float:
        matches = match(data.labels, found, len(CLASSES))
        if draws:
            resample(matches, np.arange(IMAGES), 0, draws)
        return score(matches, data.classes)["map"]

    return job


def command(_: Path) -> Job:
    words = [sys.executable, "-P", "-m", "fogline.flows", "score", "truth.json", "ours.json", "--json"]
    return lambda: json.loads(subprocess.check_output(words))["map"]


def pycocotools(_: Path, reading: bool = False) -> Job:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def read() -> tuple[Any, Any]:
        return (truth := COCO("truth.json")), truth.loadRes("theirs.json")

    held = None if reading else read()

    def job() -> float:
        evaluation = COCOeval(*(held or read()), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return float(evaluation.stats[0])

    return job


def same(ours: float, theirs: float) -> str:
    return within(abs(ours - theirs), 1e-6, "mAP")


_needs, _with_draws = ["pycocotools"], partial(in_memory, draws=1000)
ROWS = [
    Row("scoring 300,000 detections", "pycocotools", "10", in_memory, pycocotools, same, write_inputs, _needs, 2),
    Row(
        "`fogline score` on them",
        "the same, reading too",
        "4",
        command,
        partial(pycocotools, reading=True),
        same,
        write_inputs,
        _needs,
        2,
    ),
    Row(
        "scoring with 1,000 bootstrap draws",
        "fogline without",
        "seconds",
        _with_draws,
        in_memory,
        same,
        write_inputs,
        turns=2,
    ),
]
