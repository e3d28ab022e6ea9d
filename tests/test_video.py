import json

import cv2
import numpy as np
import pytest
from toys import CPU, SMALL, small

from fogline.detection.predictor import Predictor
from fogline.detection.protocol import Architecture
from fogline.detection.stored import Model
from fogline.detection.video import predict_video
from fogline.errors import FoglineError
from fogline.images import WorkingSize


@pytest.fixture(scope="module")
def predictor():
    model = Model(small(), Architecture("yolov4", SMALL, 3, "slim"), ("a", "b", "c"), WorkingSize(64, 96))
    return Predictor(model, CPU, threshold=0)


@pytest.fixture
def clip(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "my clip.MP4"), cv2.VideoWriter.fourcc(*"mp4v"), 12, (192, 128))
    for frame in np.random.default_rng(0).integers(0, 256, (5, 128, 192, 3), np.uint8):
        writer.write(frame)
    writer.release()
    return tmp_path / "my clip.MP4"


def frames(path):
    capture = cv2.VideoCapture(str(path))
    return [capture.read()[1][..., ::-1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))]


def test_each_frame_gets_what_it_would_as_a_photo(predictor, clip, tmp_path):
    predict_video(predictor, clip, tmp_path / "found.json", tmp_path / "drawn")
    found, drawn = json.loads((tmp_path / "found.json").read_text()), frames(tmp_path / "drawn/my clip.mp4")
    assert len(drawn) == 5
    for number, frame in enumerate(frames(clip)):
        assert [row["box"] for row in found if row["frame"] == number] == predictor(frame).boxes.tolist() != []
        assert np.abs(drawn[number].astype(int) - frame).mean() > 20
    assert cv2.VideoCapture(str(tmp_path / "drawn/my clip.mp4")).get(cv2.CAP_PROP_FPS) == 12


def test_the_input_is_never_written_and_a_playlist_is_not_followed(predictor, clip, tmp_path):
    with pytest.raises(FoglineError, match="one of the inputs"):
        predict_video(predictor, clip, tmp_path / "found.json", clip)
    (tmp_path / "other.mp4").write_bytes(clip.read_bytes())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(FoglineError, match="not MP4"):
        predict_video(predictor, tmp_path / "list.mp4", tmp_path / "found.json")
    assert not (tmp_path / "found.json").exists()
