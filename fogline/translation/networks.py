"""CycleGAN's networks (Zhu et al., 2017). They take RGB images in [-1, 1], (B, 3, H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAK = 0.2


class InstanceNorm(nn.Module):
    """Without affine terms or running statistics."""

    def forward(self, maps: Tensor) -> Tensor:
        # A batch norm of each image alone keeps the maps channels-last. torch's instance norm copies them, and a group
        # norm's backward pass is slow on the CPU.
        return torch.cat([F.batch_norm(image, None, None, training=True) for image in maps.split(1)])


class ReflectedConv(nn.Conv2d):
    """A convolution that keeps the size by reflection padding."""

    def forward(self, maps: Tensor) -> Tensor:
        # Autocast would pad in float32, which doubles the traffic and changes no value.
        with torch.autocast(maps.device.type, enabled=False):
            maps = F.pad(maps, [self.kernel_size[0] // 2] * 4, mode="reflect")
        return super().forward(maps)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, norm: type[nn.Module]) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            ReflectedConv(width, width, 3), norm(), nn.ReLU(inplace=True), ReflectedConv(width, width, 3), norm()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


def activated(conv: nn.Module, norm: type[nn.Module]) -> list[nn.Module]:
    return [conv, norm(), nn.ReLU(inplace=True)]


def trunk(width: int, blocks: int, norm: type[nn.Module]) -> list[nn.Module]:
    """A generator down to stride 4 and through its residual blocks. Sides are at least 8."""
    return [
        *activated(ReflectedConv(3, width, 7), norm),
        *activated(nn.Conv2d(width, 2 * width, 3, 2, 1), norm),
        *activated(nn.Conv2d(2 * width, 4 * width, 3, 2, 1), norm),
        *(ResidualBlock(4 * width, norm) for _ in range(blocks)),
    ]


def initialise(network: nn.Module, normalised: bool) -> None:
    """N(0, 0.02) as published. Without norms the signal would fade under that, so there it is He's."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            if normalised:
                nn.init.normal_(layer.weight, std=0.02)
            else:
                nn.init.kaiming_normal_(layer.weight, a=LEAK)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def pad_to_fit(images: Tensor, multiple: int, least: int) -> Tensor:
    """Repeat the right and bottom edges until each side is a multiple of `multiple`, and at least `least`."""
    below, right = (max(least - side, -side % multiple) for side in images.shape[2:])
    return F.pad(images, [0, right, 0, below], mode="replicate") if below or right else images


def _limit(values: Tensor, bound: float) -> Tensor:
    return bound * (values / bound).tanh()


class Generator(nn.Module):
    """The published generator, which paints every pixel: 11,378,179 parameters at width 64 with 9 blocks."""

    def __init__(self, width: int = 64, blocks: int = 9) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *trunk(width, blocks, InstanceNorm),
            *activated(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, output_padding=1), InstanceNorm),
            *activated(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, output_padding=1), InstanceNorm),
            ReflectedConv(width, 3, 7),
        )
        initialise(self, normalised=True)

    def forward(self, images: Tensor) -> Tensor:
        """Float32 images of the same size, whatever that is."""
        height, width = images.shape[2:]
        return self.body(pad_to_fit(images, 4, 8))[:, :, :height, :width].float().tanh()


class VeilGenerator(nn.Module):
    """The same trunk, choosing how to tone the image in place of painting it, so that no edge can blur or move.

    It gives `veil + gain * (image - veil) + tint`, with a smooth gain for each pixel and two colours for each image.
    A gain below 1 lays fog, and one above 1 lifts it. It starts as the identity. There is no instance norm, which
    would hide the contrast that tells fog from clear air.
    """

    LOG_GAIN_LIMIT = 2.0  # at least 13 % of an object's contrast survives, so its label stays true
    LIMIT_ALONG_ROW = 0.5

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*trunk(width, blocks, nn.Identity), ReflectedConv(4 * width, 7, 3))
        initialise(self, normalised=False)
        branches = [block.branch[3] for block in self.body if isinstance(block, ResidualBlock)]
        for conv in (*branches, self.body[-1]):
            for parameter in conv.parameters():
                nn.init.zeros_(parameter)

    def forward(self, images: Tensor, reduced: Tensor | None = None) -> Tensor:
        """Float32 images of the same size. `reduced` is the same images at the scale of training, if they are not."""
        reduced = images if reduced is None else reduced
        # One gain for 8x8 of the discriminator's pixels: a gain as fine as what is judged could draw or erase objects.
        maps = self.body(pad_to_fit(F.avg_pool2d(reduced, 2, ceil_mode=True), 1, 8)).float()
        # The last convolution has hundreds of inputs and no norm before it: unscaled, one Adam step moves it far.
        maps = maps * 0.25
        gain = F.interpolate(self._log_gain(maps[:, :1]), images.shape[2:], mode="bilinear").exp()
        colours = maps[:, 1:].mean((2, 3), keepdim=True)
        veil, tint = (colours[:, :3] + 0.5).tanh(), 0.25 * colours[:, 3:].tanh()
        return ((images - veil) * gain + (veil + tint)).clamp(-1, 1)

    def _log_gain(self, raw: Tensor) -> Tensor:
        # Left free, the gain learns to punch dark holes in the fog, which pass for the target's vehicles. Distance, and
        # so fog, follows the row above all: along one the gain may vary only a little.
        raw = F.avg_pool2d(raw, 3, 1, 1, count_include_pad=False)
        rows = raw.mean(3, keepdim=True)
        return _limit(rows + _limit(raw - rows, self.LIMIT_ALONG_ROW), self.LOG_GAIN_LIMIT)


class PatchDiscriminator(nn.Module):
    """The 70x70 PatchGAN: 2,764,737 parameters at width 64."""

    LEAST_SIDE = 24  # below this there is no patch left to score

    def __init__(self, width: int = 64, normalised: bool = True) -> None:
        super().__init__()
        norm = InstanceNorm if normalised else nn.Identity
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(LEAK, inplace=True)]
        for inputs, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
            layers += [nn.Conv2d(inputs, 2 * inputs, 4, stride, 1), norm(), nn.LeakyReLU(LEAK, inplace=True)]
        self.body = nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1))
        initialise(self, normalised)

    def forward(self, images: Tensor) -> Tensor:
        """Float32 scores (B, 1, H / 8 - 2, W / 8 - 2), trained towards 1 for real and 0 for translated; unbounded."""
        return self.body(pad_to_fit(images, 1, self.LEAST_SIDE)).float()
