"""Depth models from the Hugging Face hub, or saved from it, through transformers."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from ..data.model import Labels, Photo
from ..errors import FoglineError
from ..hardware import Hardware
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
UNUSED = "fusion_stage.layers.0.residual_layer1"  # never run in DPT, so some published weights leave it out


class HubDepth:
    def __init__(self, name: str, device: str = "auto") -> None:
        if not find_spec("transformers"):
            raise FoglineError(f"The depth model {name} needs transformers. Install fogline with its `hub` extra.")
        from transformers import AutoConfig, AutoImageProcessor, AutoModelForDepthEstimation

        self.hardware = Hardware.choose(device, "float32")  # 16-bit floats would show as bands in the haze
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.kind = kind_of(config)
            self.processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            network, loading = AutoModelForDepthEstimation.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            if lacking := [key for key in loading["missing_keys"] if UNUSED not in key]:
                raise ValueError(f"its weights lack {min(lacking)}")
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise FoglineError(
                f"The depth model {name} could not be loaded: {str(error).strip().splitlines()[0].rstrip('.')}. Check "
                "the name and the connection, or use geometry, a folder of depth maps or a folder with a saved model."
            ) from error
        self.family = config.model_type
        self.network = network.to(self.hardware.device).eval()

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
        raise FoglineError(f"it is a {config.model_type} model, and the known kinds are {', '.join(KIND_BY_FAMILY)}")
    if getattr(config, "depth_estimation_type", None) == "metric":
        return Metres
    return KIND_BY_FAMILY[config.model_type]
