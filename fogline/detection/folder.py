"""Prediction for a folder of images."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import tee
from pathlib import Path

from ..data.drawing import draw_detections
from ..data.model import Detections
from ..data.reading import load_images, read_photos
from ..evaluation.predictions import write_predictions
from ..files import atomic, check_output_file, check_output_folder
from ..images import write_image
from ..progress import track
from .predictor import Predictor


def predict_folder(predictor: Predictor, images: Path, out: Path, draw: Path | None = None) -> None:
    """Write every box that evaluation would score to `out`, and pictures of those above the threshold to `draw`."""
    photos = read_photos(images)
    check_output_file(out, images, *(photo.path for photo in photos))
    if draw:
        check_output_folder(draw, images)

    def predictions() -> Iterator[Detections]:
        if not draw:
            yield from predictor.predict(photos, load_images(photos))
            return
        given, kept = tee(load_images(photos))
        for photo, found, image in zip(photos, predictor.predict(photos, given), kept, strict=True):
            write_image(
                pictures / photo.name, draw_detections(image, found.above(predictor.threshold), predictor.classes)
            )
            yield found

    with atomic(draw) if draw else nullcontext(Path()) as pictures:
        # A file inside the folder of pictures arrives with it.
        inside = draw and out.resolve().is_relative_to(draw.resolve())
        file = pictures / out.resolve().relative_to(draw.resolve()) if draw and inside else out
        places = ({"file": photo.name} for photo in photos)
        write_predictions(file, places, track(predictions(), len(photos), "predict"), predictor.classes)
