"""Loading a transformers model, by its name on the hub or from a folder."""

from importlib.util import find_spec
from typing import Any

import torch
from safetensors import SafetensorError

from .errors import FoglineError

UNUSED = "fusion_stage.layers.0.residual_layer1"  # never run in DPT, so some published weights leave it out


def load_from_hub(name: str, task: str, role: str, remedy: str) -> tuple[Any, Any]:
    """The image processor and the float32 network of `AutoModelFor<task>`. None of the model's own code is run."""
    if not find_spec("transformers"):
        raise FoglineError(f"The {role} {name} needs transformers. Install fogline with its `hub` extra.")
    import transformers

    # Its report of spare weights alarms for nothing; missing ones, which it would leave random, are refused below.
    transformers.logging.set_verbosity_error()
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        network, loading = getattr(transformers, f"AutoModelFor{task}").from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if lacking := [key for key in loading["missing_keys"] if UNUSED not in key]:
            raise ValueError(f"its weights lack {min(lacking)}")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise FoglineError(f"The {role} {name} could not be loaded: {cause}. {remedy}") from error
    return processor, network.eval()
