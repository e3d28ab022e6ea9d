"""Words that the terminal and the page share."""

from collections.abc import Mapping
from typing import Any

from ..data.dataset import counted

_ROLES = {
    "source": "held-out source images, in clear weather",
    "source-haze": "held-out source images, in synthetic haze",
    "val": "target images that choose the model",
    "test": "target images for testing alone",
}


def set_caption(about: Mapping[str, Any]) -> str:
    """`about` is an entry of a comparison's `sets`."""
    groups = f" in {counted(about['units'], 'group')}" if about["units"] < about["images"] else ""
    sizes = f"{counted(about['images'], 'image')}{groups}, {counted(about['objects'], 'object')}"
    return f"{_ROLES[about['role']]}; {sizes}"
