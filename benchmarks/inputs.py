"""Seeded inputs. Pictures have a photo's mix of shapes and grain, so that they decode about as slowly as one."""

import json
from pathlib import Path

import cv2
import numpy as np

from fogline.data.model import LabelledSet, Labels, Photo
from fogline.haze.samplers import HazeSampler
from fogline.training.pools import OnlineHaze, Pool

CLASSES = ("car", "person")


def scene(seed: int, width: int, height: int, count: int = 8) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """uint8 RGB, float32 metres, and `count` rows of x1, y1, x2, y2, class."""
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers(30, 226, (9, 16, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    rows = np.linspace(-0.8, 1, height, dtype=np.float32).clip(0.02)[:, None]
    depth = 4 / rows * cv2.resize(rng.uniform(0.8, 1.2, (9, 16)).astype(np.float32), (width, height))
    bottoms = rng.uniform(0.55, 0.95, count) * height
    tall = (bottoms - 0.45 * height) * 0.8
    classes = np.arange(count) % 2
    wide = tall * np.where(classes, 0.4, 1.3)
    lefts = rng.uniform(0, width - wide)
    boxes = np.column_stack([lefts, bottoms - tall, lefts + wide, bottoms, classes]).round()
    for x1, y1, x2, y2, _ in boxes[np.argsort(bottoms)].astype(int):
        image[y1:y2, x1:x2], depth[y1:y2, x1:x2] = rng.integers(0, 256, 3), depth[y2 - 1, x1]
    return cv2.add(image, rng.integers(0, 10, image.shape, np.uint8)), depth, boxes


def write_set(folder: Path, images: int, width: int, height: int, boxes: int = 8, depth: bool = False) -> None:
    """`set/`, in YOLO's layout, and on request `depth/`."""
    for name in ("set/images", "set/labels", "depth"):
        (folder / name).mkdir(parents=True)
    (folder / "set/data.yaml").write_text(f"train: images\nval: images\nnames: {json.dumps(CLASSES)}\n")
    for number in range(images):
        image, metres, rows = scene(number, width, height, boxes)
        cv2.imwrite(str(folder / f"set/images/{number}.jpg"), image)
        if depth:
            cv2.imwrite(str(folder / f"depth/{number}.png"), (metres * 256).astype(np.uint16))
        shares = np.column_stack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]]) / ((width, height) * 2)
        np.savetxt(folder / f"set/labels/{number}.txt", np.column_stack([rows[:, 4], shares]), "%d %.6f %.6f %.6f %.6f")


def pool_of(folder: Path, images: int, width: int, height: int, hazy: bool, weather: bool = False) -> Pool:
    """What `write_set` wrote, to train on."""
    photos = [Photo(str(number), folder / f"set/images/{number}.jpg", width, height) for number in range(images)]
    labels = [Labels.of(np.pad(scene(number, width, height)[2], ((0, 0), (0, 1)))) for number in range(images)]
    haze = OnlineHaze([folder / f"depth/{photo.name}.png" for photo in photos], HazeSampler.of(), 0.5, weather)
    return Pool(LabelledSet(photos, labels, CLASSES), haze=haze if hazy else None)
