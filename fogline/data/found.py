"""A detector's boxes for a whole set, stored compactly between stages."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ..files import FORMAT_VERSION, atomic, check_version
from .model import Detections


def store_found(path: Path, found: Sequence[Detections], milliseconds: float) -> None:
    """`milliseconds` is what one image took."""
    arrays = {part: np.concatenate([getattr(each, part) for each in found]) for part in ("boxes", "scores", "classes")}
    arrays |= {"counts": np.array(list(map(len, found))), "milliseconds": np.array([milliseconds])}
    with atomic(path) as partial:
        partial.write_bytes(save(arrays | {"format_version": np.array([FORMAT_VERSION])}))


def load_found(path: Path) -> tuple[list[Detections], float]:
    arrays = load_file(path)
    check_version(int(arrays["format_version"][0]), path)
    parts = (np.split(arrays[part], arrays["counts"].cumsum()[:-1]) for part in ("boxes", "scores", "classes"))
    return [Detections(*image) for image in zip(*parts, strict=True)], float(arrays["milliseconds"][0])
