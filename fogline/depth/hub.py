"""Depth models from the Hugging Face hub, or saved from it, through transformers."""

from typing import Any

import numpy as np
import torch

from ..data.model import Labels, Photo
from ..errors import FoglineError
from ..hardware import Hardware
from ..hub import load_from_hub
from ..images import Image
from .maps import DepthMap, Disparity, Metres

# Most configs do not say what the network predicts, and a guess could pass disparity off as metres.
KIND_BY_FAMILY: dict[str, type[DepthMap]] = {
    "depth_anything": Disparity,
    "dpt": Disparity,
    "depth_pro": Metres,
    "glpn": Metres,
    "zoedepth": Metres,
}
NEAREST = 0.1  # metres; resampling can overshoot to 0 and below
REMEDY = "Check the name and the connection, or use geometry, a folder of depth maps or a folder with a saved model."


class HubDepth:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.hardware = Hardware.choose(device, "float32")  # 16-bit floats would show as bands in the haze
        self.processor, network = load_from_hub(name, "DepthEstimation", "depth model", REMEDY)
        self.network, self.family = network.to(self.hardware.device), network.config.model_type
        self.kind = kind_of(network.config)

    @torch.inference_mode()
    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> DepthMap:
        inputs = self.processor(images=image, return_tensors="pt", input_data_format="channels_last")
        outputs = self.network(**inputs.to(self.hardware.device))
        sizes = {"source_sizes" if self.family == "zoedepth" else "target_sizes": [image.shape[:2]]}
        depth = self.processor.post_process_depth_estimation(outputs, **sizes)[0]["predicted_depth"]
        values = depth.reshape(image.shape[:2]).cpu().numpy()
        return self.kind(np.maximum(values, NEAREST if self.kind is Metres else 0))


def kind_of(config: Any) -> type[DepthMap]:
    if config.model_type not in KIND_BY_FAMILY:
        raise FoglineError(f"The depth model is a {config.model_type}. Use one of: {', '.join(KIND_BY_FAMILY)}.")
    if getattr(config, "depth_estimation_type", None) == "metric":
        return Metres
    return KIND_BY_FAMILY[config.model_type]
