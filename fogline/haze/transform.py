"""`Haze`: the transform for anyone's training loop. It works on tensors without importing torch."""

import sys
from typing import Any

import numpy as np

from ..depth.maps import DepthMap, Metres, fill_missing
from ..errors import FoglineError
from .law import koschmieder
from .samplers import Control, Curve, HazeSampler, Range


class Haze:
    """Adds haze by Koschmieder's law, drawn afresh for each image.

    Give `visibility` in metres, or the paper's unitless `beta` (the default, 1 to 3). These and `airlight` (0 to 255,
    by default 150 to 255) are each a number or a range to draw from.

    In a DataLoader each worker and epoch draws its own haze, from `seed` and the seed that torch gives the worker: set
    both `seed` and `torch.manual_seed` to repeat a run.
    """

    def __init__(
        self,
        visibility: float | Range | None = None,
        *,
        beta: float | Range | None = None,
        airlight: float | Range | None = None,
        curve: Curve = "linear",
        control: Control = "none",
        seed: int | None = None,
    ) -> None:
        self.sampler = HazeSampler.of(visibility, beta, airlight, curve, control)
        self.seed = seed
        self._rng = np.random.default_rng(seed)
        self._worker_seed: int | None = None

    def __repr__(self) -> str:
        return f"Haze({', '.join(f'{key}={value!r}' for key, value in vars(self.sampler).items())}, seed={self.seed})"

    def __call__[Images](self, image: Images, depth: Any) -> Images:
        """A hazy copy, of the image's own type, layout and device.

        `image` is uint8 RGB, (H, W, 3) or (3, H, W), or a batch of either. `depth` is float metres, (H, W) or
        (B, H, W), or a `DepthMap`. Pixels of 0, NaN or less are missing, and take the nearest measured depth.
        """
        kind = type(depth) if isinstance(depth, DepthMap) else Metres
        pixels: Any = image
        images, depths, channels_first = _as_batch(pixels, depth.values if isinstance(depth, DepthMap) else depth)
        if len(images) == 0:
            return image
        library = np if isinstance(image, np.ndarray) else sys.modules["torch"]
        each = [self._hazy(*pair, kind) for pair in zip(images, depths, strict=True)]
        hazy = each[0] if pixels.ndim == 3 else library.stack(each)
        return library.moveaxis(hazy, -1, -3) if channels_first else hazy

    def _hazy(self, image: Any, depth: Any, kind: type[DepthMap]) -> Any:
        rng = self._generator()
        atmosphere = self.sampler.draw(rng)
        values = np.asarray(depth if isinstance(depth, np.ndarray) else depth.detach().float().cpu(), np.float32)
        distance = self.sampler.distance(kind(fill_missing(values) if kind is Metres else values), rng)
        if isinstance(image, np.ndarray):
            return koschmieder(image, distance, atmosphere)
        torch = sys.modules["torch"]
        if image.is_cpu:
            return torch.from_numpy(koschmieder(image.numpy(), distance, atmosphere))
        return koschmieder(image, torch.tensor(distance, device=image.device), atmosphere)

    def _generator(self) -> np.random.Generator:
        """Workers start as copies of this object, and would all repeat its draws."""
        loading = sys.modules.get("torch.utils.data")
        worker = loading.get_worker_info() if loading else None
        if worker and worker.seed != self._worker_seed:
            self._worker_seed = worker.seed
            self._rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[worker.seed]))
        return self._rng


def _as_batch(image: Any, depth: Any) -> tuple[Any, Any, bool]:
    """Views of shape (B, H, W, 3) and (B, H, W), and whether the image came with its channels first."""
    for name, value in ("image", image), ("depth", depth):
        if not (isinstance(value, np.ndarray) or hasattr(value, "is_cpu")):
            raise FoglineError(f"{name} is a {type(value).__name__}. Give a NumPy array or a tensor.")
    if not str(image.dtype).endswith("uint8"):
        raise FoglineError(f"image is {image.dtype}. Give uint8 RGB, 0 to 255: add haze before normalising.")
    if str(depth.dtype).endswith(("uint8", "uint16", "bool")):
        raise FoglineError(f"depth is {depth.dtype}, as in a picture. Give float metres: divide a 16-bit PNG by 256.")
    if image.ndim in (3, 4):
        batch = tuple(image.shape[:-3])
        images = image if batch else image[None]
        for channels_first, view in (False, images), (True, images.swapaxes(1, 2).swapaxes(2, 3)):
            count, height, width, channels = view.shape
            fitting = (height, width), (1, height, width), (height, width, 1)
            if channels == 3 and height * width and tuple(depth.shape) in [batch + shape for shape in fitting]:
                return view, depth.reshape(count, height, width), channels_first
    raise FoglineError(
        f"image has shape {tuple(image.shape)} and depth {tuple(depth.shape)}. Give an image of (H, W, 3) or (3, H, W) "
        "with depth of (H, W), or a batch of each."
    )
