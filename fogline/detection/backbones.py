"""Any timm model as a backbone."""

from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from ..errors import FoglineError


def _create(name: str, pretrained: bool, **options: Any) -> Any:
    try:
        return timm.create_model(name.removeprefix("timm/"), pretrained=pretrained, **options)
    except (RuntimeError, OSError) as error:
        raise FoglineError(
            f"detector.backbone: cannot load the timm model {name!r}: {error}\n"
            "Check the name, and that huggingface.co can be reached, or set detector.pretrained=false."
        ) from error


class Normalising(nn.Module):
    """A backbone that knows the colour statistics its weights were trained with."""

    mean: Tensor
    std: Tensor

    def __init__(self, pretrained_cfg: Mapping[str, Any]):
        super().__init__()
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(pretrained_cfg[statistic]).view(1, 3, 1, 1))

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class TimmBackbone(Normalising):
    """RGB in [0, 1] to one feature map for each of `strides`."""

    def __init__(self, name: str, pretrained: bool, strides: Sequence[int] = (8, 16, 32)):
        body = _create(name, pretrained, features_only=True)
        super().__init__(body.pretrained_cfg)
        self.body = body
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

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.body(self.normalise(images))
        return [maps[index] for index in self.taken]

    def freeze_stem(self) -> None:
        # timm flattens some models' nested names with underscores.
        names = [name.replace(".", "_") for name, _ in self.body.named_modules()]
        prefix = (self.stem_end or "").replace(".", "_")
        inside = [index for index, name in enumerate(names) if f"{name}_".startswith(f"{prefix}_")]
        for module in list(self.body.modules())[: max(inside, default=0) + 1]:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)


class VggBackbone(Normalising):
    """RGB in [0, 1] to a VGG's last convolution (conv5_3 in VGG16), of stride 16."""

    def __init__(self, vgg: Any):
        super().__init__(vgg.pretrained_cfg)
        self.body = nn.Sequential(*vgg.features[:-1])
        self.channels = [512]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.body(self.normalise(images))]

    def freeze_stem(self) -> None:
        pools = [index for index, layer in enumerate(self.body) if isinstance(layer, nn.MaxPool2d)]
        self.body[: pools[1]].requires_grad_(False)


def load_vgg(name: str, pretrained: bool) -> tuple[VggBackbone, nn.Module]:
    """A VGG's convolutions, and its fc6 and fc7, which take (R, 512, 7, 7) to (R, 4096)."""
    vgg = _create(name, pretrained)
    layers: list[nn.Module] = [nn.Flatten()]
    # timm has them as convolutions; as matrices they run much faster on many small regions.
    for convolution in (vgg.pre_logits.fc1, vgg.pre_logits.fc2):
        weight = convolution.weight.detach().flatten(1)
        linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(weight), convolution.bias
        layers += [linear, nn.ReLU(inplace=True), nn.Dropout(0.5)]
    return VggBackbone(vgg), nn.Sequential(*layers)
