"""A forward and backward pass, replayed as a CUDA graph.

A pass is thousands of small kernels, and Python launches them more slowly than a modern GPU runs them.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


class Pass:
    """Calls `function`, which gives named tensors and leaves the gradients of `parameters`.

    With `replayed`, the first call for a set of shapes runs as usual, the second is recorded, and later ones launch the
    recording. `function` must then never wait for the device, and nothing else may reset those gradients.
    """

    def __init__(self, function: Callable[..., dict[str, Tensor]], parameters: Iterable[nn.Parameter], replayed: bool):
        self._function, self._parameters, self._replayed = function, list(parameters), replayed
        self._shapes: list[torch.Size] = []
        self._recording: tuple[torch.cuda.CUDAGraph, list[Tensor], dict[str, Tensor]] | None = None

    def __call__(self, *inputs: Tensor) -> dict[str, Tensor]:
        shapes = [each.shape for each in inputs]
        if not self._replayed or shapes != self._shapes:
            self._shapes, self._recording = shapes, None
            return self._run(*inputs)
        with torch.cuda.device(inputs[0].device):
            if not self._recording:
                graph, held = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
                with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
                    self._recording = graph, held, self._run(*held)
            graph, held, outputs = self._recording
            for place, values in zip(held, inputs, strict=True):
                place.copy_(values)
            graph.replay()
        return {name: values.clone() for name, values in outputs.items()}

    def _run(self, *inputs: Tensor) -> dict[str, Tensor]:
        for parameter in self._parameters:
            parameter.grad = None
        return {name: values.detach() for name, values in self._function(*inputs).items()}
