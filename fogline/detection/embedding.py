"""One feature vector for a whole image."""

from collections.abc import Iterable

import numpy as np
import torch

from ..hardware import Hardware
from ..images import Image
from .predictor import pad
from .protocol import Detector


@torch.no_grad()
def embed(detector: Detector, images: Iterable[Image], hardware: Hardware) -> np.ndarray:
    """(N, channels): the mean, over each image at working size, of the map that alignment acts on."""
    hardware.place(detector).eval()
    vectors = []
    for image in images:
        with hardware.autocast():
            maps = detector.aligned(detector.features(hardware.send_images(pad([image]))))
        rows, columns = (-(-side // 16) for side in image.shape[:2])
        vectors.append(maps[0, :, :rows, :columns].float().mean((1, 2)).cpu().numpy())
    return np.stack(vectors)
