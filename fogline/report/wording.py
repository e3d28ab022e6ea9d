"""Words that the terminal and the page share."""

from collections.abc import Mapping
from typing import Any

from ..data.dataset import counted

_ROLES = {
    "source": "held-out source images",
    "source-haze": "the same images in synthetic haze",
    "val": "target, chooses the model",
    "test": "target, chooses nothing",
}


def set_caption(about: Mapping[str, Any]) -> str:
    """`about` is an entry of a comparison's `sets`."""
    groups = f" in {counted(about['units'], 'group')}" if about["units"] < about["images"] else ""
    sizes = f"{counted(about['images'], 'image')}{groups}, {counted(about['objects'], 'object')}"
    return f"{_ROLES[about['role']]}; {sizes}"
