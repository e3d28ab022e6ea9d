"""Finding test images among the training images, re-encoded and resized copies too.

A perceptual hash of 64 bits takes frames of one drive, and featureless fog, for copies. So a fingerprint is a whole
grey thumbnail, and a copy must differ from it only as resampling does: a little, evenly, and mostly along edges.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..images import Image, resize

SIDE = 32
NOISE = 3.5  # grey levels that compression may move any cell by
CONTRAST_SHARE = 0.1  # the most for the typical difference, as a share of the image's own spread
PEAK_RATIO = 7.0  # the most for one cell's difference over the typical one; a moving object gives far more
EDGE_SHARE = 0.7  # the most for one cell's difference, as a share of the contrast around it
_CHUNK = 512


def fingerprint(image: Image) -> bytes:
    """1,024 bytes, the same within a few grey levels for any size and encoding of the image."""
    grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
    # One axis at a time: OpenCV stops averaging along both as soon as one of them grows.
    columns = resize(grey, SIDE, grey.shape[0])
    return cv2.resize(columns, (SIDE, SIDE), interpolation=cv2.INTER_AREA).tobytes()


def find_copies(candidates: Sequence[bytes], held_out: Sequence[bytes]) -> dict[int, int]:
    """For each candidate that is a copy of a held-out image: its index, and the index of that image."""
    if not held_out:
        return {}
    originals = _thumbnails(held_out)
    half_norms = np.square(originals).sum(axis=1) / 2
    copies = {}
    for start in range(0, len(candidates), _CHUNK):
        chunk = _thumbnails(candidates[start : start + _CHUNK])
        nearest = (half_norms - chunk @ originals.T).argmin(axis=1)
        alike = (chunk - originals[nearest]).std(axis=1) <= CONTRAST_SHARE * chunk.std(axis=1)
        for index in np.flatnonzero(alike).tolist():
            if _differs_as_a_copy(chunk[index], originals[nearest[index]]):
                copies[start + index] = int(nearest[index])
    return copies


def _thumbnails(fingerprints: Sequence[bytes]) -> NDArray[np.float32]:
    """(N, SIDE * SIDE), centred on mid-grey to keep the sums of squares precise."""
    return np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, SIDE * SIDE).astype(np.float32) - 128


def _differs_as_a_copy(candidate: NDArray[np.float32], original: NDArray[np.float32]) -> bool:
    difference = candidate - original
    contrast = cv2.morphologyEx(original.reshape(SIDE, SIDE), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).ravel()
    allowed = NOISE + np.minimum(PEAK_RATIO * difference.std(), EDGE_SHARE * contrast)
    return bool((np.abs(difference) <= allowed).all())
