"""YOLOv4-tiny's backbone and neck. Convolutions are declared in the order of Darknet's weight files."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import Convolution
from .protocol import Anchors

TINY_ANCHORS: Anchors = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))


class TinyStage(nn.Module):
    """Gives a map of twice the width and half the size, and its inner map, of the input's shape."""

    def __init__(self, width: int):
        super().__init__()
        self.half_width = half = width // 2
        self.enter = Convolution(width, width, 3)
        self.first = Convolution(half, half, 3)
        self.second = Convolution(half, half, 3)
        self.join = Convolution(width, width, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        entered = self.enter(features)
        first = self.first(entered[:, self.half_width :])
        inner = self.join(torch.cat([self.second(first), first], 1))
        return functional.max_pool2d(torch.cat([entered, inner], 1), 2), inner


class TinyBackbone(nn.Module):
    """RGB in [0, 1] to maps of strides 16 and 32: layers 23 and 26 of yolov4-tiny.cfg."""

    def __init__(self) -> None:
        super().__init__()
        self.channels = [256, 512]
        self.stem = nn.Sequential(Convolution(3, 32, 3, 2), Convolution(32, 64, 3, 2))
        self.stages = nn.ModuleList(TinyStage(width) for width in (64, 128, 256))
        self.last = Convolution(512, 512, 3)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.stem(images)
        for stage in self.stages:
            features, inner = stage(features)
        return [inner, self.last(features)]

    def freeze_stem(self) -> None:
        self.stem.requires_grad_(False)


class TinyNeck(nn.Module):
    """Backbone maps of strides 16 and 32 to the inputs of the two heads."""

    def __init__(self, channels: Sequence[int]):
        super().__init__()
        self.channels = [256, 512]
        self.narrow = Convolution(channels[1], 256, 1)
        self.out32 = Convolution(256, 512, 3)
        self.up16 = nn.Sequential(Convolution(256, 128, 1), nn.Upsample(scale_factor=2))
        self.out16 = Convolution(128 + channels[0], 256, 3)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        coarse = self.narrow(features[1])
        return [self.out16(torch.cat([self.up16(coarse), features[0]], 1)), self.out32(coarse)]
