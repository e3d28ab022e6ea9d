"""Whole trainings and whole folders of predictions, for the `cpu` profile's detector and for YOLOv8s."""

import contextlib
import json
import os
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from fogline.detection.build import build_detector
from fogline.detection.predictor import load_detector, pad
from fogline.detection.stored import Model
from fogline.detection.suppression import SCORE_FLOOR, suppress
from fogline.hardware import Hardware
from fogline.images import WorkingSize
from fogline.parallel import cores
from fogline.training.batches import Augmentation
from fogline.training.loop import Recipe, Trainer

from .harness import Job, Row, Timed, within
from .inputs import CLASSES, pool_of, write_set
from .steps import DEVICE, SLIM, operations

SIDE, BATCH, EPOCH = 320, 8, 64
PHOTOS, SIZE = 30, WorkingSize(384, 640)


def _gigaflops(forward: Any) -> float:
    with torch.no_grad():
        return operations(partial(forward, torch.zeros(1, 3, SIDE, SIDE, device=DEVICE))) / 1e9


def training(folder: Path, precision: str = "auto", hazy: bool = False) -> Job:
    """An epoch, with mosaic on every crop and no layer frozen, as the peer trains."""
    pool = pool_of(folder, EPOCH, SIDE, SIDE, hazy)
    recipe = Recipe(EPOCH // BATCH, BATCH, (SIDE, SIDE), augmentation=Augmentation(mosaic=1))
    trainer = Trainer(build_detector(SLIM), [pool], recipe, Hardware.choose(DEVICE, precision))
    cost = _gigaflops(trainer.average.detector.candidates)
    return lambda: trainer.train(lambda *_: None) and cost


def _yolov8s(folder: Path) -> Any:
    """With random weights, and nothing to fetch or to report to."""
    from matplotlib import get_data_path

    os.environ["YOLO_CONFIG_DIR"] = str(folder)
    from ultralytics import YOLO, settings
    from ultralytics.utils import USER_CONFIG_DIR

    shutil.copy(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), USER_CONFIG_DIR / "Arial.ttf")
    settings.update({name: False for name, value in settings.items() if value is True})
    model = YOLO("yolov8s.yaml")
    for event in ("on_train_epoch_start", "on_predict_start"):  # it would leave a core unused
        model.add_callback(event, lambda _: torch.set_num_threads(cores()))
    return model


def peer_training(folder: Path) -> Job:
    """Only its epoch is timed, and not its setting up or its validation. It has 16 bits on CUDA alone."""

    class EpochDone(Exception):
        pass

    def stop(_: object) -> None:
        raise EpochDone

    def job() -> Timed:
        model, start = _yolov8s(folder), []
        model.add_callback("on_train_epoch_start", lambda _: start.append(time.perf_counter()))
        model.add_callback("on_train_epoch_end", stop)
        with contextlib.suppress(EpochDone):
            model.train(
                data=folder / "set/data.yaml", imgsz=SIDE, batch=BATCH, cache="ram", device=DEVICE, plots=False,
                project=folder / "runs", deterministic=False, amp="bf16" if DEVICE == "cuda" else False,
            )  # fmt: skip
        return Timed(time.perf_counter() - start[0], _gigaflops(model.trainer.model.eval()))

    return job


def prediction_inputs(folder: Path) -> None:
    write_set(folder, PHOTOS, 1280, 720)
    torch.manual_seed(0)
    detector = build_detector(SLIM)
    with torch.no_grad():  # or batch norm's starting statistics would leave every score the same
        for seed in range(40):
            detector.candidates(torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(seed)))
    Model(detector, SLIM, CLASSES, SIZE).save(folder / "model")


def prediction(folder: Path, precision: str = "auto") -> Job:
    from fogline.detection.folder import predict_folder  # needs pydantic, which the rows of training do not

    predictor = load_detector(folder / "model", device=DEVICE, precision=precision)
    cost = _gigaflops(Model.load(folder / "model").detector.to(DEVICE).candidates)

    def job() -> tuple[float, list[float]]:
        predict_folder(predictor, folder / "set/images", folder / "ours.json")
        return cost, [row["score"] for row in json.loads((folder / "ours.json").read_text()) if row["file"] == "0.jpg"]

    return job


def eager_prediction(folder: Path) -> Job:
    detector = Model.load(folder / "model").detector.to(DEVICE)

    @torch.no_grad()
    def job() -> tuple[float, list[float]]:
        found = {}
        for path in (folder / "set/images").iterdir():
            photo: Any = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            image: Any = cv2.resize(photo, SIZE.of(1280, 720), interpolation=cv2.INTER_AREA)
            batch = torch.from_numpy(pad([image])).permute(0, 3, 1, 2).contiguous().to(DEVICE) / 255
            (boxes,), (scores,) = detector.candidates(batch)
            found[path.name] = [
                each.tolist() for each in suppress(boxes, scores, *SIZE.of(1280, 720), SCORE_FLOOR, 0.5)
            ]
        (folder / "plain.json").write_text(json.dumps(found))
        return 0, found["0.jpg"][1]

    return job


def peer_prediction(folder: Path) -> Job:
    model = _yolov8s(folder)
    cost = _gigaflops(model.model.eval().to(DEVICE))
    options = {
        "imgsz": 640,
        "conf": SCORE_FLOOR,
        "max_det": 100,
        "device": DEVICE,
        "quantize": 16 if DEVICE == "cuda" else None,
    }

    def job() -> tuple[float, list[float]]:
        found = [
            each.boxes.data.tolist()
            for each in model.predict(folder / "set/images", stream=True, verbose=False, **options)
        ]
        (folder / "peer.json").write_text(json.dumps(found))
        return cost, []

    return job


def same_cost(ours: float, theirs: float) -> str:
    within(abs(ours / theirs - 1), 0.3, "relative costs")
    return f"{ours:.1f} and {theirs:.1f} GFLOP at {SIDE} px"


def same_model_cost(ours: tuple[float, list[float]], theirs: tuple[float, list[float]]) -> str:
    return same_cost(ours[0], theirs[0])


def same_scores(ours: tuple[float, list[float]], theirs: tuple[float, list[float]]) -> str:
    return within(float(np.abs(np.divide(ours[1], theirs[1]) - 1).max()), 0.1, "relative scores")


_train, _predict = f"training, {EPOCH} mosaics of {SIDE} px", f"prediction, {PHOTOS} JPEGs of 1280x720 at 640"
_photos = partial(write_set, images=EPOCH, width=SIDE, height=SIDE, depth=True)
_trains = partial(Row, check=same_cost, inputs=_photos, needs=["ultralytics"], turns=2)
_eager = partial(Row, theirs=eager_prediction, check=same_scores, inputs=prediction_inputs, needs=["pydantic"], turns=2)
_predicts = partial(_eager, theirs=peer_prediction, check=same_model_cost, needs=["ultralytics"])
_plain_training, _plain = partial(training, precision="float32"), partial(prediction, precision="float32")
ROWS = [
    _trains(f"{_train}, hazy", "without haze", "0.95", partial(training, hazy=True), training, needs=[], turns=4),
    _trains(_train, "YOLOv8s of Ultralytics", "2", training, peer_training),
    _trains(f"{_train}, float32", "the same", "", _plain_training, peer_training),
    _eager(_predict, "its weights in eager float32", "3", prediction),
    _eager(f"{_predict}, float32", "the same", "", _plain),
    _predicts(_predict, "YOLOv8s of Ultralytics", "2", prediction),
    _predicts(f"{_predict}, float32", "the same", "", _plain),
]
