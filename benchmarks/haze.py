"""Haze on one image, and on a folder."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fogline import Haze

from .harness import Job, Row, within
from .inputs import scene, write_set

SIZE, VISIBILITY, BETA, AIRLIGHT = (1900, 1080), 80, 2.0, 200
FOLDER_IMAGES = 60


def formula(image: np.ndarray, optical_depth: np.ndarray) -> np.ndarray:
    transmission = np.exp(-optical_depth)[..., None]
    return (image * transmission + AIRLIGHT * (1 - transmission)).astype(np.uint8)


def ours(_: Path, **density: float) -> Job:
    return partial(Haze(airlight=AIRLIGHT, **density), *scene(0, *SIZE)[:2])  # type: ignore[arg-type]


def plain(_: Path) -> Job:
    image, metres = scene(0, *SIZE)[:2]
    depth = metres.astype(np.float64)
    return lambda: formula(image, 2.996 / VISIBILITY * depth)


def plain_unitless(_: Path) -> Job:
    image, metres = scene(0, *SIZE)[:2]
    depth = metres.astype(np.float64)

    def job() -> np.ndarray:
        disparity = 1 / depth
        far, near = disparity.min(), np.percentile(disparity, 95)
        return formula(image, BETA * (1 - np.minimum((disparity - far) / (near - far), 1)))

    return job


def albumentations_fog(_: Path) -> Job:
    from albumentations import RandomFog

    fog, image = RandomFog(p=1), scene(0, *SIZE)[0]
    fog.set_random_seed(0)
    return lambda: fog(image=image)["image"]


def imagecorruptions_fog(_: Path) -> Job:
    np.float_ = np.float64  # type: ignore[attr-defined]  # it predates NumPy 2
    from imagecorruptions import corrupt

    return partial(corrupt, scene(0, *SIZE)[0], corruption_name="fog", severity=3)


def folder_command(folder: Path) -> Job:
    command = ["haze", "set/images", "ours", f"--visibility={VISIBILITY}", f"--airlight={AIRLIGHT}", "--depth=depth"]

    def job() -> np.ndarray | None:
        shutil.rmtree(folder / "ours", ignore_errors=True)
        subprocess.run([sys.executable, "-P", "-m", "fogline.flows", *command], check=True)
        return cv2.imread("ours/0.jpg")

    return job


def folder_loop(folder: Path) -> Job:
    (folder / "plain").mkdir()

    def job() -> np.ndarray | None:
        for path in Path("set/images").iterdir():
            image, depth = cv2.imread(str(path)), cv2.imread(f"depth/{path.stem}.png", cv2.IMREAD_UNCHANGED)
            assert image is not None and depth is not None
            cv2.imwrite(f"plain/{path.name}", formula(image, 2.996 / VISIBILITY * (depth / 256)))
        return cv2.imread("plain/0.jpg")

    return job


def same(first: np.ndarray, second: np.ndarray) -> str:
    return within(int(cv2.absdiff(first, second).max()), 1, "grey levels")


def same_as_jpeg(first: np.ndarray, second: np.ndarray) -> str:
    return within(float(cv2.absdiff(first, second).mean()), 1, "mean grey levels")


def same_as_formula(first: np.ndarray, _: np.ndarray) -> str:
    return f"another fog; against the formula, {same(first, plain(Path())())}"


metric, one = partial(ours, visibility=VISIBILITY), "`Haze`, 1900x1080"
ROWS = [
    Row(one, "the formula in float64 NumPy", "15", metric, plain, same),
    Row(f"{one}, the paper's beta", "the same, normalising", "15", partial(ours, beta=BETA), plain_unitless, same),
    Row(one, "albumentations", "3", metric, albumentations_fog, same_as_formula, needs=["albumentations"], turns=3),
    Row(one, "imagecorruptions", "3", metric, imagecorruptions_fog, same_as_formula, needs=["imagecorruptions"]),
    Row(
        f"`fogline haze`, {FOLDER_IMAGES} such JPEGs", "a read, formula, write loop", "4", folder_command, folder_loop,
        same_as_jpeg, partial(write_set, images=FOLDER_IMAGES, width=SIZE[0], height=SIZE[1], depth=True), ["typer"], 3,
    ),
]  # fmt: skip
