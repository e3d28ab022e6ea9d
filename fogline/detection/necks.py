"""YOLOv4's neck: spatial pyramid pooling (SPP) and the path aggregation network (PAN)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import Convolution

FULL_WIDTHS = (128, 256, 512)
SLIM_WIDTHS = (96, 128, 192)


class SpatialPyramidPooling(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        # Pools of 9 and 13 are the pool of 5 applied again, which is cheaper.
        pooled = [features]
        for _ in range(3):
            pooled.insert(0, functional.max_pool2d(pooled[0], 5, 1, 2))
        return torch.cat(pooled, 1)


def _stack(inputs: int, width: int, depth: int, slim: bool) -> nn.Sequential:
    """Darknet's alternation of 1x1 and twice as wide 3x3 convolutions; the slim form has one of each."""
    layers = [Convolution(inputs, width, 1)]
    if slim:
        return nn.Sequential(*layers, Convolution(width, width, 3))
    for _ in range(depth // 2):
        layers += [Convolution(width, 2 * width, 3), Convolution(2 * width, width, 1)]
    return nn.Sequential(*layers)


class PathAggregation(nn.Module):
    """Backbone maps of strides 8, 16 and 32 to the inputs of the three heads. Layers are in Darknet's order."""

    def __init__(self, channels: Sequence[int], slim: bool):
        super().__init__()
        fine, middle, coarse = widths = SLIM_WIDTHS if slim else FULL_WIDTHS
        self.channels = [width if slim else 2 * width for width in widths]
        self.spp = nn.Sequential(
            _stack(channels[2], coarse, 3, slim), SpatialPyramidPooling(), _stack(4 * coarse, coarse, 3, slim)
        )
        self.up16 = nn.Sequential(Convolution(coarse, middle, 1), nn.Upsample(scale_factor=2))
        self.lateral16 = Convolution(channels[1], middle, 1)
        self.top_down16 = _stack(2 * middle, middle, 5, slim)
        self.up8 = nn.Sequential(Convolution(middle, fine, 1), nn.Upsample(scale_factor=2))
        self.lateral8 = Convolution(channels[0], fine, 1)
        self.top_down8 = _stack(2 * fine, fine, 5, slim)
        self.out8 = Convolution(fine, self.channels[0], 3)
        self.down16 = Convolution(fine, middle, 3, 2)
        self.bottom_up16 = _stack(2 * middle, middle, 5, slim)
        self.out16 = Convolution(middle, self.channels[1], 3)
        self.down32 = Convolution(middle, coarse, 3, 2)
        self.bottom_up32 = _stack(2 * coarse, coarse, 5, slim)
        self.out32 = Convolution(coarse, self.channels[2], 3)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        coarse = self.spp(features[2])
        middle = self.top_down16(torch.cat([self.lateral16(features[1]), self.up16(coarse)], 1))
        fine = self.top_down8(torch.cat([self.lateral8(features[0]), self.up8(middle)], 1))
        middle = self.bottom_up16(torch.cat([self.down16(fine), middle], 1))
        coarse = self.bottom_up32(torch.cat([self.down32(middle), coarse], 1))
        return [self.out8(fine), self.out16(middle), self.out32(coarse)]
