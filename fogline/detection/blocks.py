"""Darknet's building block."""

from torch import nn


class Convolution(nn.Sequential):
    """Convolution, batch norm and activation (leaky ReLU unless given)."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, activation: nn.Module | None = None):
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(outputs, momentum=0.05),
            activation or nn.LeakyReLU(0.1, inplace=True),
        )
