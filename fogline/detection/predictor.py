"""Running a detector on whole images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, tee
from pathlib import Path

import numpy as np
import torch

from ..data.model import Detections, Photo
from ..errors import FoglineError
from ..hardware import Hardware
from ..images import Image, resize
from .folding import folded
from .protocol import Detector
from .stored import Model
from .suppression import SCORE_FLOOR, suppress

GREY = 114  # of padding, here and in training
STRIDE = 32


def padded_shape(image: Image) -> tuple[int, int]:
    return -(-image.shape[0] // STRIDE) * STRIDE, -(-image.shape[1] // STRIDE) * STRIDE


def pad(images: Sequence[Image]) -> Image:
    """Stack images of one padded shape, with grey to their right and below."""
    batch = np.full((len(images), *padded_shape(images[0]), 3), GREY, np.uint8)
    for canvas, image in zip(batch, images, strict=True):
        canvas[: image.shape[0], : image.shape[1]] = image
    return batch


def detect(
    detector: Detector, images: Iterable[Image], hardware: Hardware, nms_iou: float, floor: float = SCORE_FLOOR
) -> Iterator[Detections]:
    """Detections in each image as it is, unscaled. Neighbours of one shape share a batch."""
    # On a CPU, a batch gains nothing and pushes the feature maps out of the cache.
    batch_size = 1 if hardware.device.type == "cpu" else 16
    for _, alike in groupby(images, padded_shape):
        while batch := list(islice(alike, batch_size)):
            with torch.no_grad(), hardware.autocast():
                boxes, scores = detector.candidates(hardware.send_images(pad(batch)))
            for image, its_boxes, its_scores in zip(batch, boxes, scores, strict=True):
                kept = suppress(its_boxes, its_scores, image.shape[1], image.shape[0], floor, nms_iou)
                found, best, classes = (values.cpu().numpy() for values in kept)
                yield Detections(found.astype(np.float64), best.astype(np.float64), classes)


class Predictor:
    """A trained model, ready to use. The `classes` of its detections index `self.classes`."""

    def __init__(self, model: Model, hardware: Hardware, threshold: float | None = None):
        self.model, self.hardware = model, hardware
        self.classes = model.classes
        self.threshold = model.threshold if threshold is None else threshold
        self.detector = hardware.place(folded(model.detector, hardware.dtype))

    def __call__(self, image: Image) -> Detections:
        """Boxes above the threshold, in the pixels of `image`: uint8 RGB, (height, width, 3)."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise FoglineError(f"The image must be uint8 RGB, height x width x 3, not {image.dtype} {image.shape}.")
        height, width = image.shape[:2]
        return next(self.predict([Photo("", Path(), width, height)], [image])).above(self.threshold)

    def predict(self, photos: Iterable[Photo], images: Iterable[Image]) -> Iterator[Detections]:
        """Every box that evaluation scores, in each photo's own pixels. An image may be at working size already."""
        ahead, behind = tee((photo, self.model.size.of(photo.width, photo.height)) for photo in photos)
        working = (resize(image, *size) for image, (_, size) in zip(images, ahead, strict=False))
        found = detect(self.detector, working, self.hardware, self.model.architecture.nms_iou)
        for detections, (photo, (width, height)) in zip(found, behind, strict=False):
            yield detections.scaled(photo.width / width, photo.height / height)


def load_detector(
    folder: str | os.PathLike[str], *, threshold: float | None = None, device: str = "auto", precision: str = "auto"
) -> Predictor:
    """Load `WORKSPACE/models/METHOD`."""
    return Predictor(Model.load(Path(folder)), Hardware.choose(device, precision), threshold)
