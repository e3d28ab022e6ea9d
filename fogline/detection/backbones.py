"""Any timm model as a backbone."""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn

from ..errors import FoglineError


class TimmBackbone(nn.Module):
    """RGB in [0, 1] to one feature map for each of `strides`."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool, strides: Sequence[int] = (8, 16, 32)):
        super().__init__()
        try:
            self.body = timm.create_model(name.removeprefix("timm/"), pretrained=pretrained, features_only=True)
        except (RuntimeError, OSError) as error:
            raise FoglineError(
                f"detector.backbone: cannot load the timm model {name!r}: {error}\n"
                "Check the name, and that huggingface.co can be reached, or set detector.pretrained=false."
            ) from error
        levels = self.body.feature_info.get_dicts()
        at_stride = {level["reduction"]: index for index, level in enumerate(levels)}
        if not set(strides) <= set(at_stride):
            raise FoglineError(
                f"detector.backbone: {name} has maps of strides {sorted(at_stride)}, but {list(strides)} are needed. "
                "Choose a convolutional model, such as resnet18.a1_in1k."
            )
        self.taken = [at_stride[stride] for stride in strides]
        self.channels: list[int] = [levels[index]["num_chs"] for index in self.taken]
        self.stem_end: str | None = levels[at_stride[4]]["module"] if 4 in at_stride else None
        for statistic in ("mean", "std"):
            values = torch.tensor(self.body.pretrained_cfg[statistic])
            self.register_buffer(statistic, values.view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.body((images - self.mean) / self.std)
        return [maps[index] for index in self.taken]

    def freeze_stem(self) -> None:
        # timm flattens some models' nested names with underscores.
        names = [name.replace(".", "_") for name, _ in self.body.named_modules()]
        prefix = (self.stem_end or "").replace(".", "_")
        inside = [index for index, name in enumerate(names) if f"{name}_".startswith(f"{prefix}_")]
        for module in list(self.body.modules())[: max(inside, default=0) + 1]:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
