"""Prediction for a video."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, repeat, tee
from pathlib import Path

import cv2
import numpy as np

from ..data.drawing import draw_detections
from ..data.model import Detections, Photo
from ..evaluation.predictions import write_predictions
from ..files import atomic, check_output_file
from ..images import MAX_PIXELS, FileError, Image
from ..progress import track
from .predictor import Predictor

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def predict_video(predictor: Predictor, video: Path, out: Path, draw: Path | None = None) -> None:
    """As for a folder, with each entry's `frame`, from 0. `draw` is an .mp4 file, or a folder in which to put one."""
    if draw and draw.suffix.lower() != ".mp4":
        draw = draw / f"{video.stem}.mp4"
    with _opened(video) as capture, ExitStack() as outputs:
        for path in filter(None, (out, draw)):
            check_output_file(path, video)
        width, height, total = (
            int(capture.get(key))
            for key in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT)
        )
        if width * height > MAX_PIXELS:
            raise FileError(video, f"its frames are over the limit of {MAX_PIXELS:,} pixels", "Scale it down.")
        photo = Photo(video.name, video, width, height)
        writer = draw and outputs.enter_context(_writer(draw, capture.get(cv2.CAP_PROP_FPS), width, height))

        def predictions() -> Iterator[Detections]:
            given, kept = tee(_frames(capture, video))
            for frame, found in zip(kept, predictor.predict(repeat(photo), given), strict=True):
                if writer:
                    drawn = draw_detections(frame, found.above(predictor.threshold), predictor.classes)
                    writer.write(cv2.cvtColor(drawn, cv2.COLOR_RGB2BGR))
                yield found

        places = ({"file": video.name, "frame": number} for number in count())
        write_predictions(out, places, track(predictions(), total, "predict"), predictor.classes)


@contextmanager
def _opened(video: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg goes by content, and a playlist named like a video would have it open other files and addresses.
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "protocol_whitelist;file|format_whitelist;mov,avi,matroska"
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise FileError(video, "it is missing, damaged, or not MP4, MOV, AVI, MKV or WebM", "Check or convert it.")
    try:
        yield capture
    finally:
        capture.release()


def _frames(capture: cv2.VideoCapture, video: Path) -> Iterator[Image]:
    while (frame := capture.read()[1]) is not None:
        yield np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)
    if not capture.get(cv2.CAP_PROP_POS_FRAMES):
        raise FileError(video, "none of its frames can be decoded", "Convert it to H.264 in MP4.")


@contextmanager
def _writer(path: Path, rate: float, width: int, height: int) -> Iterator[cv2.VideoWriter]:
    with atomic(path) as partial:
        writer = cv2.VideoWriter(str(partial), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, (width, height))
        if not writer.isOpened():
            raise FileError(path, f"MPEG-4 cannot hold {width}x{height} at {rate:g} frames a second", "Omit --draw.")
        try:
            yield writer
        finally:
            writer.release()
