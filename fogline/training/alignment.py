"""Adversarial alignment of features (Hsu et al., Eqs. 2 and 3)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus


class GradientReversal(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return -gradient


class DomainDiscriminator(nn.Module):
    """Tells, at each place of a feature map, whether it comes from the unlabelled domain."""

    def __init__(self, channels: int):
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((channels, 64), (64, 64), (64, 64), (64, 1)):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            assert convolution.bias is not None
            nn.init.normal_(convolution.weight, std=0.01)
            nn.init.zeros_(convolution.bias)
            layers += [convolution, nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, features: Tensor, labelled: int) -> Tensor:
        """L_disc, averaged over places and the two domains. The first `labelled` of `features` are domain 0."""
        logits = self.layers(GradientReversal.apply(features)).float()
        return (softplus(logits[:labelled]).mean() + softplus(-logits[labelled:]).mean()) / 2
