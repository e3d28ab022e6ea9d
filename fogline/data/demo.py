"""The demo's data: generated streets, clear and in a fog that the haze stage cannot make."""

from pathlib import Path

import cv2
import numpy as np

from ..files import atomic, check_output_folder
from ..images import Image, write_image
from .coco_export import write_coco
from .demo_canvas import HEIGHT, WIDTH, patches, pick
from .demo_street import CLASSES, Scene, street
from .model import Photo

_VISIBILITY = (32.0, 48.0)  # metres
_TINTS = [(208, 198, 174), (194, 192, 178), (200, 188, 166)]


def write_demo(folder: Path, seed: int, source: int, target: int, test: int) -> None:
    """Write that many different scenes to `clear` (COCO), `fog` (bare images) and `fog-test` (COCO) in a new folder.

    A scene depends only on the seed, its set and its number, so resizing one set changes no other.
    """
    check_output_folder(folder)
    with atomic(folder) as partial:
        for stream, (name, count) in enumerate({"clear": source, "fog": target, "fog-test": test}.items()):
            root, labelled = partial / name, name != "fog"
            root.mkdir(parents=True)
            photos, labels = [], []
            for number in range(count):
                rng = np.random.default_rng([seed, stream, number])
                scene = street(rng)
                file = f"{'images/' if labelled else ''}{number:05d}.jpg"
                write_image(root / file, scene.image if name == "clear" else in_fog(scene, rng))
                photos.append(Photo(file, root / file, WIDTH, HEIGHT))
                labels.append(scene.labels)
            if labelled:
                write_coco(root / "annotations.json", photos, labels, CLASSES, "Generated street scenes")


def in_fog(scene: Scene, rng: np.random.Generator) -> Image:
    """Fog on the scene's true depth, with what Koschmieder's law leaves out: banks, tint, dim light, blur and noise."""
    banks = np.exp(0.2 * patches(rng, 6, 4) + 0.1 * patches(rng, 16, 9))
    transmission = np.exp(-2.996 / rng.uniform(*_VISIBILITY) * banks * scene.depth)[..., None]
    tint = np.array(pick(rng, _TINTS, 3), np.float32) * rng.uniform(0.85, 1.08)
    airlight = tint * (1 + 0.03 * patches(rng, 5, 4))[..., None]
    foggy = airlight + transmission * (scene.image * np.float32(rng.uniform(0.75, 0.95)) - airlight)
    blurred = cv2.GaussianBlur(foggy, (5, 5), rng.uniform(0.5, 0.9))
    noise = rng.standard_normal(foggy.shape, np.float32) * rng.uniform(2.5, 5)
    return np.clip(blurred + noise, 0, 255).astype(np.uint8)
