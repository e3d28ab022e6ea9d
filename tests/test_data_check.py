"""The summary, the drawings and the COCO export."""

import json

import numpy as np
import pytest
import trees
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fogline.data.check import describe, draw_dataset, summarise
from fogline.data.coco_export import write_coco
from fogline.data.drawing import GREY, class_colour, draw_detections, draw_labels
from fogline.data.model import ANY_CLASS, Detections, Kind, Labels, Photo
from fogline.data.reading import read_dataset
from fogline.errors import FoglineError
from fogline.images import find_images, write_image

LABELS = Labels.of(
    [(10, 40, 40.5, 70, 1, Kind.OBJECT), (50, 40, 70, 70, 0, Kind.IGNORED), (100, 30, 190, 90, ANY_CLASS, Kind.REGION)]
)
BLACK = np.zeros((96, 192, 3), np.uint8)


def test_summary(tmp_path):
    trees.write_kitti(tmp_path, {"train": 1, "val": 1})
    summary = json.loads(json.dumps(summarise(read_dataset(tmp_path))))
    assert [summary[key] for key in ("format", "images", "ignored", "problems", "usable")] == ["kitti", 3, 2, [], True]
    assert summary["boxes"] == {"Car": 3, "Cyclist": 1, "Pedestrian": 1, "Van": 1}
    assert "3 (1 unlabelled)" in describe(summary)


def test_damage_inside_an_image_is_found(tmp_path):
    write_image(tmp_path / "\x1b[2J.png", trees.scene("a", ["car"], 0)[0])
    (file,) = tmp_path.iterdir()
    data = file.read_bytes()
    file.write_bytes(data[:200] + bytes(200) + data[400:])
    dataset = read_dataset(tmp_path)
    summary = summarise(dataset)
    assert (dataset.problems, summary["usable"]) == ([], False)
    assert "\\x1b[2J.png: the image is cut off or damaged" in describe(summary)


def test_drawings_overwrite_nothing(tmp_path):
    for name in ("a.png", "a.jpg", "a.png.jpg", "b/a.jpg"):
        write_image(tmp_path / "in" / name, BLACK)
    dataset = read_dataset(tmp_path / "in")
    draw_dataset(dataset, tmp_path / "out")
    assert len(find_images(tmp_path / "out")) == 4
    with pytest.raises(FoglineError, match="inside the input"):
        draw_dataset(dataset, tmp_path / "in/out")


def test_boxes_are_drawn_in_their_colours():
    drawn = draw_labels(BLACK, LABELS, ["a", "vélo\n"])
    assert [tuple(drawn[y, x]) for x, y in ((10, 60), (50, 60), (189, 60), (25, 60))] == [
        class_colour(1),
        GREY,
        GREY,
        (0, 0, 0),
    ]
    found = Detections(LABELS.boxes[:1], np.array([0.9]), np.array([0]))
    assert tuple(draw_detections(BLACK, found, ["a"])[60, 10]) == class_colour(0)
    assert draw_detections(BLACK[:1, :1], found, ["a"]).shape == (1, 1, 3) and not BLACK.any()


def test_export_reads_back_and_pycocotools_ignores_its_regions(tmp_path):
    file = tmp_path / "labels.json"
    photos = [Photo(name, tmp_path / name, 192, 96) for name in ("a.jpg", "b.jpg", "c.jpg")]
    write_coco(file, photos, [LABELS, Labels.of(), None], ["car", "person"])
    again = read_dataset(file, need_images=False)
    assert (again.classes, again.photos) == (["car", "person"], photos[:2])
    assert [labels.rows().tolist() for labels in again.labels] == [LABELS.rows().tolist(), []]

    truth = COCO(str(file))
    boxes = {0.9: [120, 40, 10, 10], 0.5: [10, 40, 30.5, 30]}
    results = [{"image_id": 1, "category_id": 2, "score": score, "bbox": box} for score, box in boxes.items()]
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    assert evaluation.stats[0] == pytest.approx(1)
