"""A data set, a detector and a batch that are small enough to train in a test."""

import numpy as np
import torch

from fogline.data.model import Kind, LabelledSet, Labels, Photo
from fogline.detection.build import build_detector
from fogline.detection.protocol import Architecture
from fogline.hardware import Hardware
from fogline.images import write_image
from fogline.training.batches import Augmentation, Batch
from fogline.training.colour import Colour
from fogline.training.views import Jitter

CPU = Hardware.choose("cpu", "float32")
COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255]])
PLAIN = Augmentation(0, Jitter((1, 1), flip=0), Colour(1, 1, 1, 0))
SMALL = "test_resnet.r160_in1k"


def blocks(folder, classes=3, count=4):
    """Black 96x64 images, each with two blocks in the colours of their classes."""
    rng = np.random.default_rng(0)
    photos, labels = [], []
    for number in range(count):
        image, rows = np.zeros((64, 96, 3), np.uint8), []
        for half in (0, 1):
            x, y, index = 48 * half + rng.integers(4, 16), rng.integers(4, 28), (number + half) % classes
            width, height = rng.integers(16, 30, 2)
            image[y : y + height, x : x + width] = COLOURS[index]
            rows.append([x, y, x + width, y + height, index, Kind.OBJECT])
        write_image(folder / f"{number}.png", image)
        # The user's photos are twice the size of the workspace's copies.
        photos.append(Photo(f"{number}.png", folder / f"{number}.png", 192, 128))
        labels.append(Labels.of(rows).scaled(2, 2))
    return LabelledSet(photos, labels, ["car", "b", "c"][:classes])


def small(classes=3, assignment="neighbours", family="yolov4"):
    torch.manual_seed(0)
    return build_detector(Architecture(family, SMALL, classes, "slim", assignment=assignment))


def batch_of(rows, weights=(1, 1)):
    images = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    boxes = np.array([[[*row, weight] for row in rows] for weight in weights], np.float32)
    return Batch(images, boxes, np.array(weights, np.float32)[:, None, None] * np.ones((8, 12), np.float32))
