import json
from pathlib import Path

import numpy as np
import pytest

from fogline.data.classes import ClassMap
from fogline.data.model import Detections, Photo
from fogline.errors import FoglineError
from fogline.evaluation.predictions import read_predictions, score_file, write_predictions

CLASSES = ClassMap({"vehicle": ["car", "bus"], "person": ["person"]})
PHOTOS = [Photo(name, Path(name), 99, 99) for name in ("day/a.jpg", "night/a.jpg", "day/b.jpg", "c.jpg")]


def entry(file="c.jpg", name="car", score=0.5, box=(0, 0, 10, 10)):
    return {"file": file, "class": name, "score": score, "box": box}


@pytest.fixture
def file_of(tmp_path):
    def write(content, name="found.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / name

    return write


def test_what_is_written_reads_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    found = [
        Detections(np.sort(rng.random((n, 4))), -np.sort(-rng.random(n)), rng.integers(0, 2, n)) for n in (0, 3, 2, 0)
    ]
    write_predictions(tmp_path / "found.json", ({"file": photo.name} for photo in PHOTOS), iter(found), CLASSES.names)
    assert list(json.loads((tmp_path / "found.json").read_text())[0]) == ["file", "class", "score", "box"]
    for ours, theirs in zip(read_predictions(tmp_path / "found.json", PHOTOS, CLASSES), found, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(ValueError, match="not JSON compliant"):
        broken = Detections(np.full((1, 4), np.nan), np.ones(1), np.zeros(1, int))
        write_predictions(tmp_path / "found.json", [{"file": "a.jpg"}], [broken], CLASSES.names)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file", "photo"),
    [("night/a.jpg", 1), ("b.jpg", 2), ("/data/night/a.jpg", 1), ("D:\\data\\day\\a.jpg", 0), ("./c.jpg", 3)],
)
def test_files_match_by_their_ending(file_of, file, photo):
    found = read_predictions(file_of([entry(file)]), PHOTOS, CLASSES)
    assert [len(each) for each in found] == [int(index == photo) for index in range(4)]


def test_classes_are_joined_by_name_and_others_left_out(file_of):
    entries = [entry(name="BUS", score=0.1), entry(name="kite"), entry(name="person"), entry(name="vehicle", score=1)]
    found = read_predictions(file_of(entries), PHOTOS, CLASSES)[3]
    assert (found.classes.tolist(), found.scores.tolist()) == ([0, 1, 0], [1, 0.5, 0.1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([entry("a.jpg")], "fits several images.*night/a.jpg"),
        ([entry("dusk/a.jpg")], "'dusk/a.jpg' is none of"),
        ([entry("")], "'' is none of"),
        ([entry("train/c.jpg"), entry("val/c.jpg")], "both fit"),
        ([entry(name="kite")], "kite.*--class"),
        ([entry(), entry(box=(50, 50, 10, 10))], "entry 2.*ends before it starts"),
        ([entry(box=(1, 2, 3))], "entry 1: 'box'"),
        ([entry(box=(1, 2, 3, float("inf")))], "entry 1: 'box'"),
        ([entry(score=87)], "entry 1: 'score'"),
        ([entry(score=float("nan"))], "entry 1: 'score'"),
        ([entry(name=3)], "entry 1: 'class'"),
        ([{"image_id": 1}], "entry 1: 'file'"),
        ({"annotations": []}, "JSON list"),
        (b"[{", "Invalid JSON"),
        (b"\xff\xd8\xff", "not UTF-8"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(file_of, content, message):
    with pytest.raises(FoglineError, match=f"found.json.*{message}"):
        read_predictions(file_of(content), PHOTOS, CLASSES)


def test_a_missing_file_is_a_plain_error(tmp_path):
    with pytest.raises(FoglineError, match="cannot be read"):
        read_predictions(tmp_path / "absent.json", PHOTOS, CLASSES)


def test_scoring_a_coco_file_without_its_images(file_of):
    coco = {
        "images": [{"id": 1, "file_name": "c.jpg", "width": 99, "height": 99}],
        "categories": [{"id": 1, "name": "Car"}, {"id": 2, "name": "bus"}],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": i, "bbox": [20 * (i - 1), 0, 10, 10], "iscrowd": 0} for i in (1, 2)
        ],
    }
    truth, found = file_of(coco, "truth.json"), file_of([entry()])
    assert score_file(truth, found, ClassMap({}))["ap50"] == pytest.approx({"Car": 1, "bus": 0})
    assert score_file(truth, found, CLASSES, "voc")["ap50"] == {"vehicle": 0.5, "person": None}
    assert score_file(truth, file_of([], "none.json"), CLASSES)["map50"] == 0
    with pytest.raises(FoglineError, match="matches nothing"):
        score_file(truth, found, ClassMap({"boat": ["boat"]}))
