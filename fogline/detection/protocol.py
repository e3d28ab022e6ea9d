"""What the training loop, the predictor and the exporter need from a detector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

Anchors = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Architecture:
    """All that is needed to rebuild a detector around its stored weights."""

    family: Literal["yolov4", "yolov4-tiny", "faster-rcnn"]
    backbone: str  # `cspdarknet53` for the paper's own, else a timm model
    classes: int
    neck: Literal["full", "slim"] = "full"
    anchors: Anchors | None = None  # width and height in pixels, small to large; None for the published ones
    assignment: Literal["darknet", "neighbours"] = "darknet"
    nms_iou: float = 0.5


@dataclass(frozen=True)
class Targets:
    """The labels of a batch, padded to fixed shapes so that a loss need not wait for the device."""

    boxes: Tensor  # (B, M, 4) float32, in pixels of the batch; padding is all zero
    classes: Tensor  # (B, M) int64; ANY_CLASS on a region that holds for every class
    objects: Tensor  # (B, M) bool: a box to find
    ignored: Tensor  # (B, M) bool: an ignored box or region, inside which background gives no loss
    box_weights: Tensor  # (B, M) float32: the importance weight of the image that each box came from
    weight_map: Tensor  # (B, H / 8, W / 8) float32: the same for each place, since a mosaic mixes images


class Detector(nn.Module, ABC):
    """Images are float RGB in [0, 1], (B, 3, H, W), with sides that are multiples of 32.

    The caller sets up autocast; boxes and losses are float32 whatever it is.
    """

    aligned_channels: int  # of the map that `aligned` gives

    @abstractmethod
    def features(self, images: Tensor) -> list[Tensor]:
        """The backbone's maps, E(I) in Hsu et al., fine to coarse."""

    @abstractmethod
    def aligned(self, features: list[Tensor]) -> Tensor:
        """The map, of stride 16, that the domain discriminator judges."""

    @abstractmethod
    def loss(self, features: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Named terms, each (B,): every image's weighted share, so that the sum of all is the batch's loss."""

    @abstractmethod
    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Before suppression: boxes (B, N, C, 4), or (B, N, 1, 4) where classes share them, and scores (B, N, C)."""

    def freeze_stem(self) -> None:
        """Stop training the backbone up to stride 4, where a backward pass costs most and changes least."""
