"""Class maps, splits and leaks."""

from pathlib import Path

import cv2
import pytest
import trees

from fogline.data.classes import ClassMap
from fogline.data.dataset import Dataset
from fogline.data.leaks import find_copies, fingerprint
from fogline.data.model import ANY_CLASS, Kind, Labels, Photo
from fogline.data.splits import select, train_test
from fogline.errors import FoglineError
from fogline.images import decode_image, find_images, read_image, resize


def photo(name, **more):
    return Photo(name, Path(name), 10, 10, **more)


def test_classes_join_by_name():
    rows = [(0, Kind.OBJECT), (1, Kind.IGNORED), (2, Kind.OBJECT), (3, Kind.OBJECT), (4, Kind.REGION), (-1, 2)]
    labels = [Labels.of([(0, 0, 1, 1, *row) for row in rows]), None]
    names = ["Car", " VAN", "Cyclist", "tram", "Person"]
    classes = ClassMap.parse(["person", "vehicle=car, van,bus"], "cyclist, rider").resolved(names)
    mapped = classes.apply(Dataset("voc", Path(), [photo("a"), photo("b")], labels, names, [], []))
    assert (mapped.classes, len(mapped.photos)) == (["person", "vehicle"], 1)
    assert mapped.labels[0].rows()[:, 4:].tolist() == [[1, 0], [1, 1], [ANY_CLASS, 2], [0, 2], [ANY_CLASS, 2]]
    assert [classes.index(name) for name in ("Vehicle ", "BUS", "rider", "tram")] == [1, 1, None, None]


def test_without_classes_the_source_gives_them():
    assert ClassMap.parse([], "b").resolved(["A", "B", "C"]).names == ["A", "C"]


@pytest.mark.parametrize(
    ("options", "ignore", "message"),
    [
        (["auto=voiture", "bike"], None, r"(?s)auto=voiture matches nothing.*bike.*Car, Van"),
        (["a=car", "b=CAR"], None, "in two classes"),
        (["a=car"], "car", "both in class 'a' and ignored"),
        (["=car"], None, "lacks a name"),
        ([], "car,van", "No class is left"),
    ],
)
def test_class_mistakes(options, ignore, message):
    with pytest.raises(FoglineError, match=message):
        ClassMap.parse(options, ignore).resolved(["Car", "Van"])


def test_select():
    photos = [photo(f"{n}", split="train", tags={"weather": ("clear", "rainy")[n % 2]}) for n in range(40)]
    assert select(photos, "train", {"weather": ["Rainy"]}, None, 0) == list(range(1, 40, 2))
    samples = [select(photos, None, {}, 5, seed) for seed in (0, 0, 1)]
    assert len(samples[0]) == 5 and samples[0] == samples[1] != samples[2]
    with pytest.raises(FoglineError, match=r"weather foggy.*clear, rainy"):
        select(photos, None, {"weather": ["foggy"]}, None, 0)


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        (["train", "test", "val", None], ([0], [2])),
        (["train", "test"], ([0], [1])),
        ([None, "val", None], ([0, 2], [1])),
    ],
)
def test_a_set_keeps_its_own_split(splits, expected):
    assert train_test([photo(f"{n}", split=split) for n, split in enumerate(splits)], 0) == expected


@pytest.mark.parametrize("name", ["clip{0}/{1}.jpg", "clip{0}_{1:04}.jpg", "clip{0}_{1}_png.rf.a{1}b.jpg", None])
def test_a_seeded_split_keeps_a_drive_together(name):
    photos = [
        photo(name.format(n % 20, n)) if name else photo(f"{n}.jpg", group=f"{n % 20}", split="test")
        for n in range(200)
    ]
    train, test = train_test(photos, 0)
    assert (len(test), sorted(train + test)) == (30, list(range(200)))
    assert not {n % 20 for n in train} & {n % 20 for n in test}
    assert test == train_test(photos, 0)[1] != train_test(photos, 1)[1]


@pytest.mark.parametrize(("count", "held_out"), [(2, 1), (3, 1), (100, 15)])
def test_one_or_two_prefixes_are_not_groups(count, held_out):
    assert len(train_test([photo(f"{'ab'[n % 2]}-{n}.jpg") for n in range(count)], 0)[1]) == held_out


def copy_of(image, scale, quality):
    small = resize(image, round(image.shape[1] * scale), round(image.shape[0] * scale))
    return decode_image(cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())


def test_copies_are_found_and_lookalikes_are_not():
    scenes = [trees.scene(f"{n}", ["car"], n, (640, 320))[0] for n in range(6)]
    moved = scenes[0].copy()
    moved[40:70, 300:312] = 0
    held_out = [*scenes[:3], trees.fogged(scenes[3], 0.97)]
    others = [moved, scenes[4], trees.fogged(scenes[5], 0.97), trees.fogged(scenes[1], 0.3), scenes[0][:1, :1]]
    candidates = [*others, copy_of(scenes[2], 0.5, 60), copy_of(scenes[1], 1.7, 40), held_out[3]]
    prints = [fingerprint(image) for image in candidates]
    assert find_copies(prints, [fingerprint(image) for image in held_out]) == {5: 2, 6: 1, 7: 3}
    assert find_copies(prints, []) == find_copies([], prints) == {}


def test_copies_among_real_fog_photos(real_data):
    images = [read_image(path) for path in find_images(real_data / "dawn-fog/train")[:30]]
    prints = [fingerprint(image) for image in images]
    copies = [fingerprint(copy_of(image, 0.5, 60)) for image in images[:10]]
    assert find_copies(copies + prints[15:], prints[:15]) == {n: n for n in range(10)}
