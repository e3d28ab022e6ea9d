"""Each format, in its makers' layout, gives the boxes that were drawn."""

import shutil
from collections import Counter
from functools import partial

import numpy as np
import pytest
import trees
from trees import found, in_order, put

from fogline.data.model import ANY_CLASS, Camera, Kind
from fogline.data.reading import load_images, read_dataset, read_photos

SPLIT = {"train": 6, "val": 3}
WRITERS = [
    ("kitti", trees.write_kitti, SPLIT | {"test": 1}),
    ("voc", trees.write_voc, SPLIT),
    ("voc", trees.write_rtts, {"test": 6}),
    ("dawn", trees.write_dawn, {None: 8}),
    ("coco", trees.write_coco, SPLIT),
    ("yolo", trees.write_yolo, SPLIT),
    ("cityscapes", trees.write_cityscapes, SPLIT | {"test": 1}),
    ("foggy-cityscapes", trees.write_foggy_cityscapes, {"train": 18, "val": 9, "test": 3}),
    ("foggy-driving", trees.write_foggy_driving, {"test": 6}),
    ("bdd100k", trees.write_bdd, SPLIT),
    ("bdd100k", partial(trees.write_bdd, layout="2018"), SPLIT),
    ("bdd100k", partial(trees.write_bdd, layout="per-image"), SPLIT),
    ("waymo", trees.write_waymo, {"train": 7, "val": 4}),
]


def tag_counts(photos, tag):
    return Counter(photo.tags[tag] for photo in photos)


@pytest.mark.parametrize(("name", "write", "splits"), WRITERS)
def test_format_is_told_and_read(tmp_path, name, write, splits):
    truth = write(tmp_path)
    dataset = read_dataset(tmp_path)
    assert (dataset.format, dataset.problems) == (name, [])
    assert found(dataset) == in_order(truth)
    assert Counter(photo.split for photo in dataset.photos) == splits
    assert read_photos(tmp_path) == dataset.photos
    assert {image.shape for image in load_images(dataset.photos)} == {(96, 192, 3)}
    assert all(file.is_file() for file in dataset.label_files)
    assert not set(dataset.label_files) & {photo.path for photo in dataset.photos}


@pytest.mark.parametrize(("name", "write", "splits"), WRITERS)
def test_broken_labels_do_not_matter_to_the_photos(tmp_path, name, write, splits):
    write(tmp_path)
    dataset = read_dataset(tmp_path)
    for file in dataset.label_files:
        if not {"ImageSets", "stats", "data.yaml"} & set(file.parts):
            file.write_bytes(b"\xff\x00 nonsense")
    assert [(p.name, p.split) for p in read_photos(tmp_path)] == [(p.name, p.split) for p in dataset.photos]


@pytest.mark.parametrize(("name", "write", "splits"), WRITERS)
def test_only_the_listed_files_are_read(tmp_path, name, write, splits):
    write(tmp_path)
    dataset = read_dataset(tmp_path)
    kept = {*dataset.label_files, *(photo.path for photo in dataset.photos)}
    for file in [file for file in tmp_path.rglob("*") if file.is_file() and file not in kept]:
        file.unlink()
    again = read_dataset(tmp_path)
    assert (again.photos, found(again)) == (dataset.photos, found(dataset))


def test_kitti_has_regions_cameras_and_drives(tmp_path):
    trees.write_kitti(tmp_path)
    put(tmp_path / "drives.csv", "Drive;Image\nfirst;0\nsecond;000001.png\n")
    put(tmp_path / "ImageSets/test.txt", "000000\n000001\n")
    trees.write_image(tmp_path / "training/depth/000000.png", np.zeros((4, 4, 3), np.uint8))
    dataset = read_dataset(tmp_path)
    testing, first, second = dataset.photos[:3]
    assert (testing.split, testing.group, dataset.labels[0]) == ("test", None, None)
    assert (first.split, first.group, second.group, len(dataset.photos)) == ("train", "first", "second", 10)
    assert first.camera == Camera(192 * 0.6, 96, 96 * 0.4, 1.65)
    assert dataset.labels[1].rows()[-1].tolist() == [2, 2, 12, 10, ANY_CLASS, Kind.REGION]


def test_a_bare_folder_inside_a_data_set_has_no_labels(tmp_path):
    trees.write_voc(tmp_path)
    dataset = read_dataset(tmp_path / "JPEGImages")
    assert (dataset.format, dataset.label_files, dataset.photos[0].name) == ("images", [], "0000.jpg")
    assert dataset.labels == [None] * 9
    assert [photo.name for photo in read_photos(tmp_path / "JPEGImages/0003.jpg")] == ["0003.jpg"]


def test_cityscapes_polygons_give_the_boxes_of_the_masks(tmp_path):
    truth = trees.write_cityscapes(tmp_path)
    for mask in tmp_path.rglob("*instanceIds.png"):
        mask.unlink()
    dataset = read_dataset(tmp_path)
    assert found(dataset) == in_order(truth)
    assert [2, 2, 12, 10, dataset.classes.index("car"), Kind.REGION] in dataset.labels[-1].rows().tolist()


def test_cityscapes_boxes_hold_only_what_is_visible(tmp_path):
    def square(label, x1, x2, **more):
        return {"label": label, "polygon": [[x1, 10], [x2, 10], [x2, 29], [x1, 29]], **more}

    trees.write_image(tmp_path / "leftImg8bit/val/ulm/ulm_000000_000019_leftImg8bit.png", np.zeros((40, 60, 3), "u1"))
    objects = [square("car", -5, 39, deleted=0), square("wall", 30, 59), square("bus", 0, 59, deleted=1)]
    objects += [square("polegroup", 50, 55), square("person", 45, 45)]
    record = {"imgWidth": 60, "imgHeight": 40, "objects": objects}
    put(tmp_path / "gtFine/val/ulm/ulm_000000_000019_gtFine_polygons.json", record)
    put(
        tmp_path / "camera/val/ulm/ulm_000000_000019_camera.json",
        {"intrinsic": {"fx": 70, "u0": 30, "v0": 20}, "extrinsic": {"z": 1.2}},
    )
    dataset = read_dataset(tmp_path)
    assert list(found(dataset).values()) == [[("car", (0, 10, 30, 30))]]
    assert dataset.photos[0].camera == Camera(70, 30, 20, 1.2)


def test_clear_and_foggy_cityscapes_share_a_root(tmp_path):
    trees.write_cityscapes(tmp_path)
    trees.write_foggy_cityscapes(tmp_path)
    assert read_dataset(tmp_path).format == "cityscapes"
    foggy = read_dataset(tmp_path / "leftImg8bit_foggy/val")
    assert (foggy.format, len(found(foggy)), {photo.split for photo in foggy.photos}) == (
        "foggy-cityscapes",
        9,
        {"val"},
    )
    assert tag_counts(foggy.photos, "level") == dict.fromkeys(trees.LEVELS, 3)
    assert len({photo.group for photo in foggy.photos}) == 3


def test_tags(tmp_path):
    trees.write_dawn(tmp_path / "dawn")
    trees.write_bdd(tmp_path / "bdd")
    trees.write_foggy_driving(tmp_path / "driving")
    assert tag_counts(read_photos(tmp_path / "dawn"), "weather") == {"fog": 2, "rain": 2, "sand": 2, "snow": 2}
    assert tag_counts(read_photos(tmp_path / "dawn/Snow"), "weather") == {"snow": 2}
    assert tag_counts(read_photos(tmp_path / "bdd"), "timeofday") == {"daytime": 6, "night": 3}
    assert tag_counts(read_photos(tmp_path / "bdd/labels/det_20/det_val.json"), "weather") == {"clear": 2, "rainy": 1}
    assert tag_counts(read_photos(tmp_path / "driving"), "quality") == {"fine": 4, "coarse": 2}


def test_bdd_crowds_and_frames_without_labels(tmp_path):
    box = {"x1": 1, "y1": 2, "x2": 9, "y2": 19}
    labels = [{"category": "other vehicle", "box2d": box}, {"category": "van", "box2d": box}]
    labels.append({"category": "car", "box2d": box, "attributes": {"crowd": True}})
    put(tmp_path / "det_val.json", [{"name": "a.jpg", "labels": labels}, {"name": "b.jpg"}])
    dataset = read_dataset(tmp_path / "det_val.json", need_images=False)
    assert dataset.classes == ["car"]
    assert dataset.labels[0].rows().tolist() == [[1, 2, 10, 20, 0, kind] for kind in (2, 0, 2)]
    assert len(dataset.labels[1]) == 0


def test_waymo_gives_the_front_camera_in_any_order(tmp_path):
    trees.write_waymo(tmp_path)
    photos = read_photos(tmp_path / "validation")
    assert tag_counts(photos, "timeofday") == {"day": 3, "night": 1}
    assert (photos[0].split, photos[0].camera.height, len({photo.group for photo in photos})) == ("val", 2.1, 2)
    order = [2, 0, 0, 3, 1]
    for n, image in zip(order, load_images([photos[n] for n in order]), strict=True):
        drawn, _ = trees.scene(f"validation{n}/1", list(trees.WAYMO_TYPES), n)
        assert np.abs(image.astype(int) - drawn).mean() < 4


def test_a_waymo_frame_without_rows_is_background(tmp_path):
    import pyarrow.parquet

    trees.write_waymo(tmp_path, {"val": 3})
    file = min((tmp_path / "validation/camera_box").iterdir())
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(file).slice(6), file)
    assert [len(labels) for labels in read_dataset(tmp_path).labels] == [0, 3, 3, 3]


def test_a_named_label_file_gives_its_own_images(tmp_path):
    truth = trees.write_coco(tmp_path)
    file = tmp_path / "annotations/instances_val2017.json"
    assert found(read_dataset(file)) == in_order({name: boxes for name, boxes in truth.items() if "val" in name})
    shutil.rmtree(tmp_path / "val2017")
    assert any(problem.fatal for problem in read_dataset(file).problems)
    without = read_dataset(file, need_images=False)
    assert (without.problems, found(without)["0006.jpg"]) == ([], sorted(truth["val2017/0006.jpg"]))
    assert len(found(read_dataset(tmp_path, need_images=False))) == 9


def test_the_real_sets(real_data):
    kitti, dawn, bdd = (read_dataset(real_data / name) for name in ("kitti", "dawn-fog/test", "bdd-day/test"))
    assert kitti.problems == dawn.problems == bdd.problems == []
    assert Counter(photo.split for photo in kitti.photos) == {"train": 992, "val": 149}
    counts = [Counter(name for boxes in found(each).values() for name, _ in boxes) for each in (kitti, dawn, bdd)]
    assert counts[0] == {"Car": 4570, "Pedestrian": 1647, "Cyclist": 1627}
    assert [(c["car"] + c["truck"] + c["bus"], c["person"]) for c in counts[1:]] == [(615, 44), (683, 110)]
