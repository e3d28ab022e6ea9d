"""Darknet's `.weights` and `.conv.N` files.

After a header they hold the float32 values of each convolution in cfg order, without names or shapes. That a file is
used up exactly is therefore the only sign that it belongs to the network.
"""

import re
import struct
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import FoglineError
from .blocks import Convolution
from .darknet import CspDarknet53
from .protocol import Detector
from .tiny import TinyBackbone
from .yolo import Head, Yolo

COCO_CLASSES = 80
Layer = Convolution | Head


def load_darknet_weights(detector: Detector, path: Path) -> None:
    """Load a whole network, or its first layers if the name ends in `.conv.N`. On an error nothing is changed.

    Heads that were made for another number of classes are passed over, and the detector keeps its own.
    """
    if not isinstance(detector, Yolo) or not isinstance(detector.backbone, CspDarknet53 | TinyBackbone):
        raise FoglineError(
            f"{path}: Darknet weights fit only yolov4 and yolov4-tiny with the backbone cspdarknet53. "
            "Choose one of those, or leave the weights out."
        )
    values, layers = _read(path), _layers(detector)
    sizes = _match(layers, len(values), partial=bool(re.search(r"\.conv\.\d+$", path.name)))
    if sizes is None:
        own = sum(tensor.numel() for layer in layers for tensor in _tensors(layer))
        raise FoglineError(
            f"{path} holds {len(values):,} values, which this detector, with {own:,}, does not use up exactly. "
            "Check that the download is complete, that the file is for this family with the full neck, and that a "
            "file of the first layers only is named like yolov4.conv.137."
        )
    with torch.no_grad():
        for layer, stored in zip(layers, torch.from_numpy(values).split(sizes), strict=False):
            tensors = _tensors(layer)
            counts = [tensor.numel() for tensor in tensors]
            if sum(counts) == len(stored):
                for tensor, part in zip(tensors, stored.split(counts), strict=True):
                    tensor.copy_(part.view(tensor.shape))


def _read(path: Path) -> NDArray[np.float32]:
    try:
        with path.open("rb") as file:
            major, minor, _ = struct.unpack("<3i", file.read(12))
        # Then the number of images seen, which grew to 64 bits in version 0.2.
        header = 20 if 10 * major + minor >= 2 else 16
        size = path.stat().st_size - header
        if not (0 <= major < 1000 and 0 <= minor < 1000) or size <= 0 or size % 4:
            raise struct.error("its header or its length is wrong")
        values = np.fromfile(path, "<f4", offset=header)
    except (OSError, struct.error) as error:
        raise FoglineError(
            f"{path} cannot be read as Darknet weights: {error}. Check the path, or download the file again."
        ) from error
    if not np.isfinite(values).all():
        raise FoglineError(
            f"{path} holds values that are not finite. Use weights from a training that did not diverge."
        )
    return values


def _layers(detector: Yolo) -> list[Layer]:
    """In the file's order, where each head follows the convolution that feeds it."""
    heads = [head for head in detector.heads if isinstance(head, Head)]
    fed_by = {detector.neck.get_submodule(f"out{head.layout.stride}"): head for head in heads}
    layers: list[Layer] = []
    for module in (*detector.backbone.modules(), *detector.neck.modules()):
        if isinstance(module, Convolution):
            layers += [module, fed_by[module]] if module in fed_by else [module]
    return layers


def _tensors(layer: Layer) -> list[Tensor]:
    state = layer.state_dict()
    if isinstance(layer, Head):
        return [state["output.bias"], state["output.weight"]]
    return [state[name] for name in ("1.bias", "1.weight", "1.running_mean", "1.running_var", "0.weight")]


def _match(layers: list[Layer], count: int, partial: bool) -> list[int] | None:
    """How many of the file's `count` values each of its layers has; None if no number of classes explains it."""

    def sizes(classes: int) -> list[int]:
        return [
            len(layer.anchors) * (5 + classes) * (layer.output.in_channels + 1)
            if isinstance(layer, Head)
            else sum(tensor.numel() for tensor in _tensors(layer))
            for layer in layers
        ]

    without_classes = sum(sizes(0))
    classes, rest = divmod(count - without_classes, sum(sizes(1)) - without_classes)
    if classes > 0 and not rest:
        return sizes(classes)
    # A part of a network does not tell its classes; the published ones are cut from COCO's.
    ends = list(accumulate(sizes(COCO_CLASSES)))
    return sizes(COCO_CLASSES)[: ends.index(count) + 1] if partial and count in ends else None
