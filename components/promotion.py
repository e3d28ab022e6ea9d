"""The model registry: every compared model is a version, and the alias `champion` goes only to one that is no worse."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import mlflow
import numpy as np

from fogline.data.found import load_found
from fogline.data.model import Detections
from fogline.data.reading import load_images, read_photos
from fogline.detection.predictor import Predictor, load_detector
from fogline.detection.stored import CARD
from fogline.evaluation.matching import match
from fogline.evaluation.metrics import score
from fogline.evaluation.verdict import points
from fogline.images import WorkingSize
from fogline.pipeline import layout
from fogline.pipeline.settings import Params

from . import sets
from .tracking import MODEL, Tracker

CHAMPION = "champion"


def register(tracker: Tracker, method: str, run: Any) -> str:
    """The version that holds this run's model."""
    client, name, uri = tracker.client, tracker.name, run.data.tags[MODEL]
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    known = client.search_model_versions(f"name = '{name}' and run_id = '{run.info.run_id}'")
    if known:
        return str(known[0].version)
    model_id = uri.removeprefix("models:/")
    return str(client.create_model_version(name, uri, run.info.run_id, {"method": method}, model_id=model_id).version)


def promote(params: Params, tracker: Tracker, comparison: Mapping[str, Any], versions: Mapping[str, str]) -> str:
    """Decide on the recommended model, and give the reason, which its version also carries."""
    client, name, chosen = tracker.client, tracker.name, comparison["recommended"]
    version, present = versions[chosen["method"]], client.get_registered_model(name).aliases.get(CHAMPION)
    subject = f"{chosen['method']} (models:/{name}/{version})"
    if str(present) == version:
        return f"{subject} is the {CHAMPION} already."
    val = [each for each in params.data.val if comparison["sets"][each]["objects"]]
    if not chosen["measured"]:
        wins, why = False, "that is left to you, since there is no --val set to judge on"
    elif present is None:
        wins, why = True, "there was none"
    else:
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(mlflow.artifacts.download_artifacts(f"models:/{name}/{present}", dst_path=scratch))
            folder = next((card.parent for card in copy.rglob(CARD)), copy)
            rival = load_detector(folder, device=params.compute.device, precision=params.compute.precision)
        wins, why = _contest(params, rival, chosen["method"], val)
        why = f"version {present} {why}"
    reason = f"{subject} {'is now' if wins else 'is not made'} the {CHAMPION}: {why}."
    client.set_model_version_tag(name, version, "promotion", reason)
    if wins:
        client.set_registered_model_alias(name, CHAMPION, version)
    return reason


def _contest(params: Params, rival: Predictor, method: str, val: list[str]) -> tuple[bool, str]:
    if any(sets.class_map().index(each) is None for each in rival.classes):
        return False, "finds classes that this model lacks, so the choice is left to you"
    # The registered model is the first seed's, so the mean over seeds would not do.
    ours = fmean(_map50(params, name, load_found(layout.found(method, name))[0]) for name in val)
    theirs = fmean(_map50(params, name, _found_by(rival, params, name)) for name in val)
    return ours >= theirs, f"scores mAP50 {points(theirs)} on {', '.join(val)}, and this model {points(ours)}"


def _found_by(rival: Predictor, params: Params, name: str) -> list[Detections]:
    photos = files = sets.photos(name)
    if rival.model.size != WorkingSize(**params.data.size.model_dump()):  # the workspace's copies would handicap it
        originals = {photo.name: photo for photo in read_photos(Path(params.data.val[name].path))}
        files = [originals[photo.name] for photo in photos]
    ours = np.array([sets.class_map().index(each) for each in rival.classes])
    return [
        Detections(each.boxes, each.scores, ours[each.classes]) for each in rival.predict(photos, load_images(files))
    ]


def _map50(params: Params, name: str, found: list[Detections]) -> float:
    truth = sets.labelled(name)
    return score(match(truth.labels, found, len(truth.classes), params.evaluate.protocol), truth.classes)["map50"]
