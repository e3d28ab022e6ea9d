"""CSPDarknet53, YOLOv4's own backbone. Convolutions are declared in the order of Darknet's weight files."""

import torch
from torch import Tensor, nn

from .blocks import Convolution
from .mish import Mish


def _mish(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Convolution:
    return Convolution(inputs, outputs, kernel, stride, Mish())


class Shortcut(nn.Module):
    def __init__(self, width: int, hidden: int):
        super().__init__()
        self.branch = nn.Sequential(_mish(width, hidden, 1), _mish(hidden, width, 3))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class CrossStagePartial(nn.Module):
    """Halves the size; then one part of the channels goes through `depth` residual blocks, and one around them."""

    def __init__(self, inputs: int, depth: int, part: int):
        super().__init__()
        outputs = 2 * inputs
        self.down = _mish(inputs, outputs, 3, 2)
        self.around = _mish(outputs, part, 1)
        self.through = nn.Sequential(
            _mish(outputs, part, 1), *(Shortcut(part, inputs) for _ in range(depth)), _mish(part, part, 1)
        )
        self.join = _mish(2 * part, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = self.down(features)
        return self.join(torch.cat([self.through(features), self.around(features)], 1))


class CspDarknet53(nn.Module):
    """RGB in [0, 1] to maps of strides 8, 16 and 32: layers 54, 85 and 104 of yolov4.cfg."""

    def __init__(self) -> None:
        super().__init__()
        self.channels = [256, 512, 1024]
        # The first stage alone keeps its full width in both parts.
        self.stem = nn.Sequential(_mish(3, 32, 3), CrossStagePartial(32, 1, 64), CrossStagePartial(64, 2, 64))
        self.stages = nn.ModuleList(
            CrossStagePartial(width, depth, width) for width, depth in ((128, 8), (256, 8), (512, 4))
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def freeze_stem(self) -> None:
        self.stem.requires_grad_(False)
