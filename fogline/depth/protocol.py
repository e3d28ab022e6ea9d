"""What every depth estimator does."""

from typing import Protocol

from ..data.model import Labels, Photo
from ..images import Image
from .maps import DepthMap


class DepthEstimator(Protocol):
    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> DepthMap:
        """Depth at the size of `image`, which may be a resized copy of the photo. Safe to call from several threads.

        The photo's size and camera, and the labels, are in the original's pixels. With `labels=None` no box of this
        image is read, so haze made from the result cannot give the boxes away.
        """
        ...
