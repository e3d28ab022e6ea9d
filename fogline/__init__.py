"""Object detectors that hold up in fog."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .detection.predictor import load_detector
    from .haze.transform import Haze

__all__ = ["Haze", "load_detector"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {"Haze": ".haze.transform", "load_detector": ".detection.predictor"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `Haze` and the command line start without torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'fogline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
