"""Fog and colour for a whole batch at once, on its device, so that loading has only to cut the tiles.

On a CPU, OpenCV does the same to each tile several times sooner. Both take the same draws.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..hardware import Hardware
from ..images import Image
from .colour import BRIGHTEST_MEAN, LUMA, Recolouring
from .weather import Fog

GRID = 32  # pixels; the seams of a mosaic lie on it
TILES = 4
REACH = 6  # pixels: three times the widest blur's sigma
_WIDTHS = (1, 3, 9, 1, 1, 1, 1)  # of the parts of a tile's row in `Pending.draws`


@dataclass(frozen=True)
class Pending:
    """What is still to be done to a batch."""

    tiles: np.ndarray  # (B, H / 32, W / 32) int64: which of an image's tiles each cell belongs to
    draws: np.ndarray  # (B, 4, 17) float32: light, airlight, mix, exposure, contrast, blur and noise
    optical_depth: np.ndarray  # (B, H, W) float32: beta times distance
    lamps: np.ndarray  # (B, H, W, 4) uint8: the light that they add, and the share of 255 that they let through

    @classmethod
    def blank(cls, size: int, height: int, width: int) -> "Pending":
        lamps = np.zeros((size, height, width, 4), np.uint8)
        lamps[..., 3] = 255
        tiles = np.zeros((size, height // GRID, width // GRID), np.int64)
        return cls(
            tiles, np.zeros((size, TILES, sum(_WIDTHS)), np.float32), np.zeros(lamps.shape[:3], np.float32), lamps
        )

    def note(self, image: int, tile: int, box: tuple[int, ...], fog: Fog | None, colour: Recolouring) -> None:
        left, top, right, bottom = box
        self.tiles[image, top // GRID : bottom // GRID, left // GRID : right // GRID] = tile
        air = (fog.light, *fog.atmosphere.airlight) if fog else (1, 0, 0, 0)
        self.draws[image, tile] = (*air, *colour.mix.flat, colour.exposure, colour.contrast, colour.blur, colour.noise)
        if fog:
            self.optical_depth[image, top:bottom, left:right] = fog.distance * fog.atmosphere.beta
            for pair in fog.lamps:
                pair.light(self.lamps[image, top:bottom, left:right])

    def finish(self, images: Image, hardware: Hardware) -> Tensor:
        """uint8 (B, H, W, 3) to float32 (B, 3, H, W) in [0, 1], channels-last."""
        tiles, (size, rows, columns) = hardware.send(self.tiles), self.tiles.shape
        light, airlight, mix, exposure, contrast, blur, noise = hardware.send(self.draws).split(_WIDTHS, -1)

        def cells(maps: Tensor) -> Tensor:
            return maps.view(size, rows, GRID, columns, GRID, -1)

        def by_cell(values: Tensor) -> Tensor:
            """(B, 4, K), to broadcast against `cells`."""
            return values.take_along_dim(tiles.view(size, -1, 1), 1).view(size, rows, 1, columns, 1, -1)

        lit = (cells(hardware.send(images)) * by_cell(light)).clamp_(max=255)
        lamps = cells(hardware.send(self.lamps))
        pixels = by_cell(airlight).lerp(lit, cells(hardware.send(self.optical_depth)).neg().exp_())
        pixels = pixels * lamps[..., 3:] / 255 + lamps[..., :3]

        luma = (pixels.mean((2, 4)) * hardware.send(LUMA.astype(np.float32))).sum(-1, keepdim=True)
        inside = tiles.unsqueeze(-1) == torch.arange(TILES, device=tiles.device)
        mean = ((luma * inside).sum((1, 2)) / inside.sum((1, 2)).clamp(min=1)).unsqueeze(-1)
        exposure = exposure.minimum((BRIGHTEST_MEAN / mean.clamp(min=1)).clamp(min=1))
        mix, mixed = by_cell(mix * exposure * contrast), by_cell(mean * exposure * (1 - contrast))
        for channel in range(3):
            mixed = mixed.addcmul(pixels[..., channel : channel + 1], mix[..., channel::3])
        pixels = mixed.clamp_(0, 255)

        offsets = torch.arange(-REACH, REACH + 1, device=tiles.device)
        taps = by_cell((-(offsets / blur.clamp(min=0.01)).square() / 2).softmax(-1))
        for axis in (1, 2):
            length, whole = images.shape[axis], pixels.view(images.shape)
            padded = whole.index_select(
                axis, torch.arange(-REACH, length + REACH, device=tiles.device).clamp(0, length - 1)
            )
            pixels = torch.zeros_like(pixels)
            for tap in range(2 * REACH + 1):
                pixels.addcmul_(cells(padded.narrow(axis, tap, length)), taps[..., tap : tap + 1])
        pixels.addcmul_(torch.randn_like(pixels), by_cell(noise))
        return pixels.clamp_(0, 255).div_(255).view(images.shape).permute(0, 3, 1, 2)
