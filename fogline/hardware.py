"""The tuned path: which device, which precision, which memory layout."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .errors import FoglineError
from .images import Image


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        """`precision` is `auto` (16 bits where the hardware has them, never emulated) or `float32`."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise FoglineError(f"device is {device}, but torch finds no CUDA GPU. Use device auto or cpu.")
        where = torch.device(device)
        if precision == "float32":
            return cls(where, torch.float32)
        if where.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(where, torch.bfloat16 if native else torch.float16)
        native = where.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return cls(where, torch.bfloat16 if native else torch.float32)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def scaler(self) -> torch.amp.GradScaler:
        """Loss scaling, which only float16 needs."""
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)

    def place[Network: nn.Module](self, network: Network) -> Network:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def send(self, array: np.ndarray) -> Tensor:
        """Copy to the device without waiting for it."""
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def send_images(self, images: Image) -> Tensor:
        """uint8 (B, H, W, 3) to float32 (B, 3, H, W) in [0, 1], channels-last."""
        return self.send(images).permute(0, 3, 1, 2).float().div_(255)
