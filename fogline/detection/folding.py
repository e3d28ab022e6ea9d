"""A detector made ready for prediction alone."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

from .protocol import Detector
from .yolo import Head


@torch.no_grad()
def folded(detector: Detector, dtype: torch.dtype) -> Detector:
    """A copy with each batch norm folded into the convolution before it, and kernels in autocast's `dtype`."""
    detector = deepcopy(detector).eval().requires_grad_(False)
    for parent in list(detector.modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            # Order of definition is order of use in a Sequential, and where the names pair the two (conv1, bn1).
            follows = isinstance(parent, nn.Sequential) or second == first.replace("conv", "bn")
            if follows and type(convolution) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
                assert norm.running_mean is not None and norm.running_var is not None
                convolution.weight, convolution.bias = fuse_conv_bn_weights(
                    convolution.weight,
                    convolution.bias,
                    norm.running_mean,
                    norm.running_var,
                    norm.eps,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's norms carry their activation
    # Autocast would otherwise convert every kernel again for each image.
    in_float32 = {module.output for module in detector.modules() if isinstance(module, Head)}
    for module in detector.modules():
        if type(module) is nn.Conv2d and module not in in_float32:
            module.to(dtype)
    return detector
