"""What labelling tools and other systems write reads the same as a clean file."""

import json
import shutil
import unicodedata

import numpy as np
import PIL.Image
import pytest
import trees
from trees import found, in_order, put, voc_xml

from fogline.data.model import Kind
from fogline.data.reading import read_dataset, read_photos
from fogline.images import write_image

CAR = [("car", (20, 10, 60, 30))]
ROW = "0 0.4 0.4 0.4 0.4\n"


def images(root, *names):
    for name in names:
        write_image(root / name, np.zeros((50, 100, 3), np.uint8))


def coco(names, categories=({"id": 1, "name": "car"},), category=1, **more):
    return {
        "images": [{"id": n, "file_name": name, "width": 100, "height": 50} for n, name in enumerate(names)],
        "annotations": [
            {"image_id": n, "category_id": category, "bbox": [20, 10, 40, 20], **more} for n in range(len(names))
        ],
        "categories": list(categories),
    }


def clean(path):
    dataset = read_dataset(path)
    assert dataset.problems == []
    return dataset


@pytest.mark.parametrize(
    "write", [trees.write_kitti, trees.write_voc, trees.write_coco, trees.write_yolo, trees.write_foggy_driving]
)
def test_windows_text_and_litter(tmp_path, write):
    root = tmp_path / "mes données"
    truth = write(root)
    for file in [file for file in root.rglob("*") if file.is_file()]:
        if file.suffix not in (".jpg", ".png"):
            text = file.read_text().replace(" ", " \t" if file.suffix == ".txt" else " ")
            file.write_bytes(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
        for litter in (f"._{file.name}", ".DS_Store", "Thumbs.db"):
            file.with_name(litter).write_bytes(b"\x00\x05\x16\x07")
    assert found(clean(root)) == in_order(truth)


@pytest.mark.parametrize("parent", ["cars", "car"])
def test_roboflow_coco(tmp_path, parent):
    categories = [{"id": 0, "name": parent, "supercategory": "none"}, {"id": 1, "name": "car", "supercategory": parent}]
    for split in ("train", "valid"):
        images(tmp_path, f"{split}/a.jpg")
        put(tmp_path / split / "_annotations.coco.json", coco(["a.jpg"], categories))
    dataset = clean(tmp_path)
    assert (dataset.classes, [photo.split for photo in dataset.photos]) == (["car"], ["train", "val"])
    assert found(dataset) == {"train/a.jpg": CAR, "valid/a.jpg": CAR}


def test_roboflow_yolo(tmp_path):
    images(tmp_path, "train/images/a.jpg", "valid/images/a.jpg")
    put(tmp_path / "train/labels/a.txt", ROW + ROW)
    put(tmp_path / "valid/labels/a.txt", "0 0.2 0.2 0.6 0.3 0.4 0.6\n1.0 0.4 0.4 0.4 0.4")
    settings = "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['car', no]\ndownload: touch ran\n"
    put(tmp_path / "data.yaml", settings + "test: ../test/images\n")
    for path in (tmp_path, tmp_path / "data.yaml"):
        dataset = read_dataset(path)
        assert found(dataset) == {"train/images/a.jpg": CAR, "valid/images/a.jpg": [*CAR, ("no", CAR[0][1])]}
        assert [(problem.fatal, "its test" in problem.cause) for problem in dataset.problems] == [(False, True)]


def test_cvat_yolo(tmp_path):
    images(tmp_path, "obj_train_data/a.PNG", "obj_train_data/b.PNG")
    put(tmp_path / "obj_train_data/a.txt", ROW)
    put(tmp_path / "obj_train_data/b.txt", "")
    put(tmp_path / "obj.names", "car\n")
    put(tmp_path / "train.txt", "data/obj_train_data/a.PNG\ndata\\obj_train_data\\b.PNG\n")
    put(tmp_path / "obj.data", "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n")
    assert found(clean(tmp_path)) == {"obj_train_data/a.PNG": CAR, "obj_train_data/b.PNG": []}


def test_yolo_settings_far_from_their_images(tmp_path):
    truth = trees.write_yolo(tmp_path / "set")
    put(tmp_path / "cfg/mine.yaml", "path: ../set\ntrain: [images/train]\nval: images/val\n")
    with (tmp_path / "cfg/mine.yaml").open("a") as file:
        file.write("names:\n  0: car\n  1: person\n  2: bus\n")
    dataset = clean(tmp_path / "cfg/mine.yaml")
    assert {f"images/{name}": boxes for name, boxes in found(dataset).items()} == in_order(truth)


def test_a_copied_yolo_set_is_read_where_it_lies(tmp_path):
    trees.write_yolo(tmp_path / "old")
    settings = tmp_path / "old/data.yaml"
    settings.write_text(f"path: {tmp_path}/old\n{settings.read_text()}")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    assert {photo.path.parents[2] for photo in clean(tmp_path / "new").photos} == {tmp_path / "new"}


def test_yolo_keypoints_and_one_folder_for_both_splits(tmp_path):
    images(tmp_path, "images/a.jpg")
    put(tmp_path / "labels/a.txt", "0 0.4 0.4 0.4 0.4 0.9 0.9 2 0.1 0.1 2")
    put(tmp_path / "data.yaml", "train: images\nval: images\nkpt_shape: [2, 3]\nnames: [car]\n")
    dataset = read_dataset(tmp_path)
    assert (found(dataset), dataset.photos[0].split) == ({"images/a.jpg": CAR}, None)


@pytest.mark.parametrize(("image", "label"), [("a.jpg", "a.txt"), ("images/a.jpg", "labels/a.txt")])
def test_labelimg_and_label_studio_yolo(tmp_path, image, label):
    images(tmp_path, image)
    put(tmp_path / label, ROW)
    put(tmp_path / "classes.txt", " car \nperson\n")
    put(tmp_path / "notes.json", {"categories": [{"id": 0, "name": "car"}], "info": {}})
    dataset = clean(tmp_path)
    assert (dataset.format, dataset.classes, found(dataset)) == ("yolo", ["car", "person"], {image: CAR})


def test_captions_beside_images_are_not_labels(tmp_path):
    images(tmp_path, "a.jpg")
    put(tmp_path / "a.txt", "2 cars on a road in thick fog, seen from above")
    assert read_dataset(tmp_path).format == "images"


@pytest.mark.parametrize(
    "written", ["é a.JPG", "images\\é a.JPG", "/data/upload/1/é a.JPG", "C:\\fog\\É A.jpg", "../../images/é a.JPG"]
)
def test_coco_file_names(tmp_path, written):
    name = unicodedata.normalize("NFD", "images/é a.JPG")
    images(tmp_path, name)
    put(tmp_path / "result.json", coco([written], [{"id": "0", "name": " car"}], 0.0, iscrowd=None))
    assert found(clean(tmp_path)) == {name: CAR}


def test_coco_ids_differ_between_files(tmp_path):
    images(tmp_path, "images/a.jpg", "images/b.jpg")
    put(tmp_path / "train.json", coco(["a.jpg"], [{"id": 7, "name": "car"}], 7))
    put(tmp_path / "val.json", coco(["b.jpg"], [{"id": 7, "name": "bus"}, {"id": 2, "name": "CAR"}], 2))
    put(tmp_path / "all.json", coco(["a.jpg", "b.jpg"]))
    dataset = clean(tmp_path)
    assert (dataset.classes, [photo.split for photo in dataset.photos]) == (["car", "bus"], ["train", "val"])
    assert found(dataset) == {"images/a.jpg": CAR, "images/b.jpg": CAR}


def test_coco_polygon_without_a_box(tmp_path):
    images(tmp_path, "a.jpg")
    put(tmp_path / "a.json", coco(["a.jpg"], bbox=[], segmentation=[[20, 10, 60, 10, 30, 30]]))
    assert found(clean(tmp_path)) == {"a.jpg": CAR}


def test_a_missing_image_does_not_borrow_its_namesake(tmp_path):
    images(tmp_path, "one/b/1.jpg", "two/train/2.jpg", "two/val/1.jpg")
    put(tmp_path / "one/labels.json", coco(["a/1.jpg", "b/1.jpg"]))
    put(tmp_path / "two/train.json", coco(["1.jpg", "2.jpg"]))
    for folder, name in (("one", "b/1.jpg"), ("two", "train/2.jpg")):
        dataset = read_dataset(tmp_path / folder)
        assert found(dataset) == {name: CAR}
        assert "1.jpg" in dataset.problems[0].cause


def test_one_name_in_two_folders(tmp_path):
    images(tmp_path, "JPEGImages/x/a.jpg", "JPEGImages/y/a.jpg")
    put(tmp_path / "Annotations/x/a.xml", voc_xml("a.jpg", (100, 50), CAR))
    put(tmp_path / "Annotations/y/a.xml", voc_xml("a.jpg", (100, 50), []))
    put(tmp_path / "ImageSets/Main/train.txt", "x/a\n")
    put(tmp_path / "ImageSets/Main/val.txt", "y\\a.jpg\n")
    dataset = clean(tmp_path)
    assert found(dataset) == {"JPEGImages/x/a.jpg": CAR, "JPEGImages/y/a.jpg": []}
    assert [photo.split for photo in dataset.photos] == ["train", "val"]


def test_voc_oddities(tmp_path):
    images(tmp_path, "a.jpg", "b.jpg", "c.jpg", "SegmentationClass/a.png")
    part = "<part><name>wheel</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    put(tmp_path / "a.xml", voc_xml("b.jpg", (0, 0), CAR).replace("<difficult>0</difficult>", part))
    put(tmp_path / "b.xml", voc_xml("old.jpg", (100, 50), [(" CAR\n", (-1, -1, 9.5, 9))], difficult=[0]))
    put(tmp_path / "renamed.xml", voc_xml("C:\\fog\\c.jpg", (100, 50), CAR))
    dataset = clean(tmp_path)
    assert (dataset.classes, found(dataset)) == (["car"], {"a.jpg": CAR, "b.jpg": [], "c.jpg": CAR})
    assert dataset.labels[1].rows().tolist() == [[0, 0, 9.5, 9, 0, Kind.IGNORED]]


def test_boxes_are_in_the_upright_image(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (50, 100)).save(tmp_path / "a.jpg", exif=exif)
    put(tmp_path / "a.txt", ROW)
    put(tmp_path / "classes.txt", "car")
    assert found(clean(tmp_path)) == {"a.jpg": CAR}


def test_images_that_the_labels_never_mention(tmp_path):
    trees.write_voc(tmp_path / "voc")
    trees.write_yolo(tmp_path / "yolo")
    (tmp_path / "voc/Annotations/0000.xml").unlink()
    (tmp_path / "yolo/labels/train/0000.txt").unlink()
    voc, yolo = read_dataset(tmp_path / "voc"), read_dataset(tmp_path / "yolo")
    assert (voc.labels[0], len(yolo.labels[0])) == (None, 0)
    for dataset in (voc, yolo):
        assert [("1 image (0000.jpg)" in problem.cause, problem.fatal) for problem in dataset.problems] == [
            (True, False)
        ]


def test_hostile_names_stay_below_the_root(tmp_path):
    names = ["../../x.jpg", "/etc/$(y).jpg", "<script>.jpg"]
    (tmp_path / "truth.json").write_text(json.dumps(coco(names, [{"id": 1, "name": "=1+1"}])))
    dataset = read_dataset(tmp_path / "truth.json", need_images=False)
    assert ([photo.name for photo in dataset.photos], dataset.classes) == (
        ["<script>.jpg", "etc/$(y).jpg", "x.jpg"],
        ["=1+1"],
    )


def test_depth_maps_in_a_plain_folder_are_not_photos(tmp_path):
    images(tmp_path, "a.jpg", "depth/a.png")
    assert [photo.name for photo in read_photos(tmp_path)] == ["a.jpg"]
    assert [photo.name for photo in read_photos(tmp_path / "depth")] == ["a.png"]
