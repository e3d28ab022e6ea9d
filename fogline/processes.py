"""One training over several processes. Each takes an equal part of the batch; together they take one process's step."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total / count()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return mean(gradient)


def mean(values: Tensor) -> Tensor:
    """Over the processes, with gradient."""
    return _Mean.apply(values) if count() > 1 else values


def average_gradients(parameters: Iterable[nn.Parameter]) -> None:
    if count() > 1:
        gradients = [each.grad for each in parameters if each.grad is not None]
        means = mean(torch.cat([each.flatten() for each in gradients])).split([each.numel() for each in gradients])
        for gradient, values in zip(gradients, means, strict=True):
            gradient.copy_(values.view(gradient.shape))


def shared_batch_norm() -> AbstractContextManager[Any]:
    """Inside it, batch norm takes its statistics from the whole batch. Torch's SyncBatchNorm needs a GPU."""
    return _SharedStatistics() if count() > 1 else nullcontext()


class _SharedStatistics(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is nn.functional.batch_norm and options["training"]:
            return _batch_norm(*arguments, **options)
        return function(*arguments, **(options or {}))


def _batch_norm(
    maps: Tensor, running_mean: Tensor, running_var: Tensor, *, weight: Tensor, bias: Tensor, **options: float
) -> Tensor:
    variance, own = torch.var_mean(maps.float(), (0, 2, 3), correction=0)
    centre = mean(own)
    variance = mean(variance + (own - centre).square())
    values = count() * maps[:, 0].numel()
    running_mean.lerp_(centre.detach(), options["momentum"])
    running_var.lerp_(variance.detach() * values / (values - 1), options["momentum"])
    scale = weight * (variance + options["eps"]).rsqrt()
    return torch.addcmul(bias[:, None, None], maps - centre[:, None, None], scale[:, None, None]).to(maps.dtype)
