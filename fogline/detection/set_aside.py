"""Choosing target images that are worth labelling."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..data.coco_export import write_coco
from ..data.model import Kind, Labels
from ..data.reading import load_images, read_photos
from ..data.splits import select
from ..files import atomic, check_output_folder
from ..images import resize, write_image
from ..progress import track
from .embedding import embed
from .predictor import Predictor

MOST_CANDIDATES = 2000


def varied(vectors: np.ndarray, count: int) -> list[int]:
    """The rows nearest to the centres of `count` clusters: varied, but not the oddities that the farthest rows are."""
    if count >= len(vectors):
        return list(range(len(vectors)))
    points = ((vectors - vectors.mean(0)) / (vectors.std(0) + 1e-6)).astype(np.float32)
    cv2.setRNGSeed(0)
    criteria = (cv2.TERM_CRITERIA_MAX_ITER, 30, 0.0)
    _, numbers, centres = cv2.kmeans(points, count, np.empty(0), criteria, 3, cv2.KMEANS_PP_CENTERS)
    clusters = np.asarray(numbers, np.int64).ravel()
    distances = np.linalg.norm(points - centres[clusters], axis=1)
    return sorted(int(np.where(clusters == each, distances, np.inf).argmin()) for each in np.unique(clusters))


def set_aside(predictor: Predictor, images: Path, out: Path, count: int) -> int:
    """Write a COCO set of at most `count` of the images, with the model's boxes. Gives how many it holds."""
    check_output_folder(out, images)
    photos = read_photos(images)
    photos = [photos[index] for index in select(photos, None, {}, max(count, MOST_CANDIDATES), seed=0)]
    model = predictor.model
    working = (resize(image, *model.size.of(image.shape[1], image.shape[0])) for image in load_images(photos))
    vectors = embed(predictor.detector, track(working, len(photos), "choosing"), predictor.hardware)
    photos = [photos[index] for index in varied(vectors, count)]
    with atomic(out) as partial:
        labels = []
        for photo, image in zip(photos, load_images(photos), strict=True):
            found = predictor(image)
            labels.append(Labels(found.boxes, found.classes, np.full(len(found), Kind.OBJECT, np.uint8)))
            copy = partial / "images" / photo.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if photo.row is None:
                shutil.copyfile(photo.path, copy)
            else:
                write_image(copy, image)
        photos = [replace(photo, split=None) for photo in photos]
        write_coco(partial / "annotations.json", photos, labels, predictor.classes, "model-labelled by fogline")
    return len(photos)
