"""Mish, YOLOv4's activation.

On a CPU it would take a fifth of a training step. bfloat16 has only 65,536 values, so there it is looked up.
"""

from functools import cache
from typing import Any

import cv2
import torch
from torch import Tensor, nn


@cache
def _tables() -> tuple[Tensor, Tensor]:
    """Mish and its slope, by the bits of their argument."""
    every = torch.arange(1 << 16).to(torch.uint16).view(torch.bfloat16)
    return nn.functional.mish(every), torch.ops.aten.mish_backward(torch.ones_like(every), every)


def _look_up(table: Tensor, maps: Tensor) -> Tensor:
    pixels = maps.detach().permute(0, 2, 3, 1)
    keys = pixels.flatten(0, 2).view(torch.uint16)
    found = torch.from_numpy(cv2.LUT(keys.numpy(), table.view(torch.uint16).numpy()))
    return found.view(torch.bfloat16).view(pixels.shape).permute(0, 3, 1, 2)


class _Tabulated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        context.save_for_backward(maps)
        return _look_up(_tables()[0], maps)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _look_up(_tables()[1], *context.saved_tensors).mul_(gradient)


class Mish(nn.Mish):
    def forward(self, maps: Tensor) -> Tensor:
        """Of (B, C, H, W)."""
        return _Tabulated.apply(maps) if maps.is_cpu and maps.dtype == torch.bfloat16 else super().forward(maps)
