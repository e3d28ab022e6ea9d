"""Inference with Monodepth2 (Godard et al., 2019), the depth network of Tran et al., from its published weights."""

import io
import pickle
import sys
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from ..data.model import Labels, Photo
from ..downloads import download
from ..errors import FoglineError
from ..hardware import Hardware
from ..images import Image
from .maps import RelativeDepth

URL = "https://storage.googleapis.com/niantic-lon-static/research/monodepth2/mono%2Bstereo_640x192.zip"
CHECKSUM = "md5:c024d69012485ed05d7eaa9617a96b81"
NOTICE = (
    "Monodepth2's weights are Niantic's, for non-commercial use only: "
    "https://github.com/nianticlabs/monodepth2/blob/master/LICENSE"
)
WIDTHS = (512, 256, 128, 64, 32, 16)  # the encoder's output, then each level of the decoder
SKIPS = (256, 128, 64, 64, 0)
NEAREST, FARTHEST = 0.1, 100.0  # the depths at which the sigmoid ends, in the network's own unit


class Network(nn.Module):
    """A U-Net on ResNet-18: RGB in [0, 1], (B, 3, H, W) with sides in multiples of 32, to a sigmoid (B, 1, H, W)."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = resnet18()
        del self.encoder.fc
        channels = []
        for (coarse, fine), skip in zip(pairwise(WIDTHS), SKIPS, strict=True):
            channels += [(coarse, fine), (fine + skip, fine)]
        # In the order of the published file: two convolutions a level, then the head at full resolution.
        self.decoder = nn.ModuleList(
            nn.Conv2d(*pair, 3, padding=1, padding_mode="reflect") for pair in [*channels, (WIDTHS[-1], 1)]
        )

    def forward(self, images: Tensor) -> Tensor:
        resnet = self.encoder
        maps = [resnet.bn1(resnet.conv1((images - 0.45) / 0.225)).relu()]
        maps.append(resnet.layer1(resnet.maxpool(maps[0])))
        for stage in resnet.layer2, resnet.layer3, resnet.layer4:
            maps.append(stage(maps[-1]))
        x = maps.pop()
        for level in range(len(SKIPS)):
            x = functional.interpolate(functional.elu(self.decoder[2 * level](x)), scale_factor=2)
            x = functional.elu(self.decoder[2 * level + 1](torch.cat([x, maps.pop()], 1) if maps else x))
        return self.decoder[-1](x).sigmoid()


class Monodepth2:
    """Relative depth: even the stereo-trained weights know metres only for KITTI's camera."""

    def __init__(self, folder: Path | None, device: str = "auto") -> None:
        """`folder` holds encoder.pth and depth.pth; None downloads the model that the paper's code names."""
        print(NOTICE, file=sys.stderr, flush=True)
        self.hardware = Hardware.choose(device, "float32")
        source = folder or zipfile.Path(download(URL, CHECKSUM))
        encoder, decoder = _read(source / "encoder.pth"), _read(source / "depth.pth")
        network = Network()
        stored = encoder | {key.replace(".conv", ""): value for key, value in decoder.items()}
        try:
            self.size = int(encoder["width"]), int(encoder["height"])
            # Left over are the classifier and the coarser heads, which only training uses.
            network.load_state_dict({key: stored[key] for key in network.state_dict() if key in stored})
        except (KeyError, RuntimeError) as error:
            raise FoglineError(
                f"The weights in {source} do not fit Monodepth2 on ResNet-18 ({' '.join(str(error).split())[:200]}). "
                "Use the encoder.pth and depth.pth of one of its published ResNet-18 models."
            ) from error
        self.network = self.hardware.place(network).eval()

    @torch.inference_mode()
    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> RelativeDepth:
        stretched = np.array(PIL.Image.fromarray(image).resize(self.size, PIL.Image.Resampling.LANCZOS))
        sigmoid = self.network(self.hardware.send_images(stretched[None]))
        sigmoid = functional.interpolate(sigmoid, image.shape[:2], mode="bilinear")[0, 0]
        return RelativeDepth((1 / (1 / FARTHEST + (1 / NEAREST - 1 / FARTHEST) * sigmoid)).cpu().numpy())


def _read(path: Path | zipfile.Path) -> dict[str, Any]:
    try:
        return dict(torch.load(io.BytesIO(path.read_bytes()), map_location="cpu", weights_only=True))
    except (OSError, EOFError, LookupError, RuntimeError, TypeError, ValueError, pickle.UnpicklingError) as error:
        raise FoglineError(
            f"{path} is missing, damaged, or holds more than plain weights. Unpack Monodepth2's published zip again."
        ) from error
