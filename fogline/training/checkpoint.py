"""The state of an unfinished training, from which it carries on as if it had never stopped."""

import json
import time
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..files import atomic


class Stateful(Protocol):
    def state_dict(self) -> Any: ...
    def load_state_dict(self, state: Any, /) -> Any: ...


class Checkpoint:
    """One safetensors file, replaced at most every `seconds`. It suits only the code and settings that made it."""

    def __init__(self, path: Path, seconds: float):
        self.path, self.seconds = path, seconds
        self._saved = time.monotonic()

    def offer(self, step: int, parts: dict[str, Stateful]) -> None:
        """Save, if it is time to, that `step` steps are done."""
        if time.monotonic() - self._saved < self.seconds:
            return
        tensors: dict[str, Tensor] = {}

        def set_apart(tensor: Tensor) -> dict[str, Any]:
            tensors[key := str(len(tensors))] = tensor.detach().cpu().contiguous()
            return {"tensor": key, "strides": tensor.stride()}

        state = json.dumps(
            {"step": step} | {name: part.state_dict() for name, part in parts.items()}, default=set_apart
        )
        with atomic(self.path) as partial:
            save_file(tensors, partial, {"state": state})
        self._saved = time.monotonic()

    def restore(self, parts: dict[str, Stateful]) -> int:
        """The steps that are done; 0 if nothing was saved."""
        if not self.path.is_file():
            return 0
        with safe_open(self.path, "pt") as stored:

            def put_back(entry: dict[str, Any]) -> Any:
                if "tensor" not in entry:
                    return {int(key) if key.isdigit() else key: value for key, value in entry.items()}
                # Fused optimisers walk their state and the channels-last weights in memory order.
                tensor = stored.get_tensor(entry["tensor"])
                return torch.empty_strided(tensor.shape, entry["strides"], dtype=tensor.dtype).copy_(tensor)

            state = json.loads(stored.metadata()["state"], object_hook=put_back)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        return int(state["step"])
