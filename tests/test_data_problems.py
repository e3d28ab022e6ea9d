"""What is wrong is named, with its place; nothing that a file holds gives another kind of error."""

import json
import random
import re
import shutil

import pytest
import trees
from trees import found, put, voc_xml

from fogline.data.check import summarise
from fogline.data.reading import read_dataset, read_photos
from fogline.errors import FoglineError

TINY = {"train": 1, "val": 1}


def only_problem(root):
    (problem,) = read_dataset(root).problems
    return problem


def edit_json(file, change):
    document = json.loads(file.read_text())
    change(document)
    put(file, document)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 96 48 20 10", "looks like pixels"),
        ("0 0.5 0.5 -0.2 0.2", "swapped corners"),
        ("0 1.4 0.5 0.2 0.2", "lies outside the 192x96 image"),
        ("0 0.5 0.5 0 0.2", "no area"),
        ("3 0.5 0.5 0.2 0.2", "no class 3"),
        ("0 0.5 0.5 0.2 0.2 0.9", "not a YOLO row"),
        ("0 0,5 0,5 0,2 0,2", "not a YOLO row"),
        ("0 nan 0.5 0.2 0.2", "not a YOLO row"),
    ],
)
def test_one_bad_box_is_named_and_left_out(tmp_path, row, cause):
    truth = trees.write_yolo(tmp_path, TINY)
    file = tmp_path / "labels/val/0001.txt"
    file.write_text(f"{file.read_text()}\n{row}\n")
    problem = only_problem(tmp_path)
    assert (problem.file, problem.line, problem.fatal) == (file, 5, False)
    assert re.fullmatch(rf".*0001\.txt, line 5: .*{cause}.*\. .+\.", str(problem))
    assert found(read_dataset(tmp_path)) == trees.in_order(truth)


def test_many_bad_boxes_stop_a_run_and_are_listed_together(tmp_path):
    trees.write_yolo(tmp_path, TINY)
    for file in (tmp_path / "labels").rglob("*.txt"):
        file.write_text("0 96 48 20 10\n")
    with pytest.raises(FoglineError, match=r"(?s)2 of 2 boxes.*0000\.txt, line 1.*0001\.txt, line 1"):
        read_dataset(tmp_path).require_usable()


@pytest.mark.parametrize(
    ("change", "cause", "fatal"),
    [
        (lambda d: d["images"][0].update(width=384), "is 384x96, but it is 192x96", False),
        (lambda d: d["annotations"][0].update(bbox=[0.1, 0.1, 0.2, 0.2]), "annotation 1: .* fractions", False),
        (lambda d: d["annotations"][0].update(bbox=[150, 10, 100, 20]), "reaches outside .* clipped", False),
        (lambda d: d["annotations"][0].update(bbox=[1, 2, 3]), r"its bbox is \[1, 2, 3\]", False),
        (lambda d: d["annotations"][0].update(category_id=9), "category_id 9", False),
        (lambda d: d["annotations"][0].update(image_id=99), "not among the images", False),
        (lambda d: d["images"][1].update(id=0), "two images have the id", True),
        (lambda d: d.pop("categories"), "no list called categories", True),
    ],
)
def test_coco_mistakes(tmp_path, change, cause, fatal):
    trees.write_coco(tmp_path)
    edit_json(tmp_path / "annotations/instances_train2017.json", change)
    problem = read_dataset(tmp_path).problems[0]
    assert (problem.file.name, problem.fatal) == ("instances_train2017.json", fatal)
    assert re.search(cause, problem.cause)


def test_every_cut_off_json_is_named(tmp_path):
    trees.write_coco(tmp_path, TINY)
    for file in (tmp_path / "annotations").iterdir():
        file.write_text(file.read_text()[:200])
    with pytest.raises(FoglineError, match=r"(?s)train2017\.json, line \d+: the JSON is cut off.*val2017\.json"):
        read_dataset(tmp_path).require_usable()


def test_swapped_voc_corners(tmp_path):
    trees.write_voc(tmp_path)
    put(tmp_path / "Annotations/0000.xml", voc_xml("0000.jpg", trees.SIZE, [("car", (50, 10, 20, 30))]))
    assert "object 1: the box from (51, 11) to (20, 30) has swapped corners" in only_problem(tmp_path).cause


def test_a_cut_off_image_is_left_out_and_never_touched(tmp_path, caplog):
    trees.write_voc(tmp_path)
    file = tmp_path / "JPEGImages/0002.jpg"
    data = file.read_bytes()[:2000]
    file.write_bytes(data)
    assert (only_problem(tmp_path).file, len(read_photos(tmp_path / "JPEGImages"))) == (file, 8)
    assert "0002.jpg: the image is cut off" in caplog.text
    with pytest.raises(FoglineError, match="cut off"):
        read_photos(file)
    assert file.read_bytes() == data


def test_yolo_without_any_labels_is_refused(tmp_path):
    trees.write_yolo(tmp_path, TINY)
    shutil.rmtree(tmp_path / "labels")
    assert only_problem(tmp_path).fatal


def test_paths_that_are_no_data_set(tmp_path):
    (tmp_path / "fog.zip").touch()
    for name, cause in (("absent", "does not exist"), ("fog.zip", "unpack"), (".", "no images")):
        with pytest.raises(FoglineError, match=cause):
            read_photos(tmp_path / name)


@pytest.mark.parametrize(
    ("write", "name", "text", "cause"),
    [
        (trees.write_voc, "Annotations/0000.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "ent"),
        (trees.write_voc, "Annotations/0000.xml", "<annotation>" + " " * (5 << 20), "over the limit of 4 MiB"),
        (trees.write_yolo, "data.yaml", "a: &a [x, x]\nb: &b [*a, *a]\nnames: *b", "aliases"),
        (trees.write_yolo, "data.yaml", "names: " + "[" * 100_000, "nesting"),
        (trees.write_yolo, "data.yaml", "train: /\nnames: [a, b, c]", "a folder above this file"),
        (trees.write_yolo, "data.yaml", "nc: 1000000000000", "its names"),
        (trees.write_yolo, "data.yaml", "nc: 2\nnames: [a, b, c]", "states 2 classes but names 3"),
        (trees.write_coco, "annotations/instances_val2017.json", '{"images":' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_limits(tmp_path, write, name, text, cause):
    write(tmp_path, TINY)
    put(tmp_path / name, text)
    assert any(cause in problem.cause for problem in read_dataset(tmp_path).problems if problem.file == tmp_path / name)


def test_a_yaml_tag_runs_nothing(tmp_path):
    trees.write_yolo(tmp_path, TINY)
    put(tmp_path / "data.yaml", f"names: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert (read_dataset(tmp_path).classes[0], (tmp_path / "ran").exists()) == (f"{tmp_path}/ran", False)


ODD = ["null", "true", "[]", "{}", '""', "-1", "0", "1e308", "1e999", "NaN", "9" * 400, '"../x"', '"\\ud800"', "[[1]]"]
ODD += ['"\\u0000"', "*a", "<", "&", "\n", "/", ":", "x" * 300, "0.5", '{"a": 1}']


def mutated(data, rng):
    """Mostly one word or number replaced, which keeps the syntax and so reaches the reader's own code."""
    start = rng.randrange(len(data))
    words = list(re.finditer(rb'"[^"\n]*"|[\w.+/-]+|\[[^\[\]{}]*\]', data))
    if words and rng.random() < 0.8:
        word = rng.choice(words)
        return data[: word.start()] + rng.choice(ODD).encode() + data[word.end() :]
    return data[:start] + rng.choice([b"", rng.randbytes(1) + data[start + 1 :], data[start + 9 :]])


def fuzz(root, rounds, seed):
    """The number of changes that were reported."""
    rng, reported = random.Random(seed), 0
    files = read_dataset(root).label_files + sorted(root.glob("*/camera_image/*"))
    for _ in range(rounds):
        file = rng.choice(files)
        original = file.read_bytes()
        file.write_bytes(mutated(original, rng))
        dataset = read_dataset(root, need_images=rng.random() < 0.7)
        reported += bool(dataset.problems)
        assert "".join(map(str, dataset.problems)).isprintable()
        for photo, labels in zip(dataset.photos, dataset.labels, strict=True):
            assert ".." not in photo.name.split("/")
            for x1, y1, x2, y2 in [] if labels is None else labels.boxes:
                assert 0 <= x1 < x2 <= photo.width and 0 <= y1 < y2 <= photo.height
        file.write_bytes(original)
    return reported


def write_polygons(root, counts):
    trees.write_cityscapes(root, counts)
    for mask in root.rglob("*instanceIds.png"):
        mask.unlink()


FUZZED = [trees.write_kitti, trees.write_voc, trees.write_coco, trees.write_yolo, trees.write_bdd, trees.write_waymo]
FUZZED += [trees.write_cityscapes, write_polygons, lambda root, _: trees.write_foggy_driving(root, 1, 1)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("write", FUZZED)
def test_fuzzed_labels_give_boxes_inside_the_image_or_a_problem(tmp_path, write):
    write(tmp_path, TINY)
    assert fuzz(tmp_path, rounds=40, seed=0) > 0
    assert summarise(read_dataset(tmp_path))["problems"] == []
