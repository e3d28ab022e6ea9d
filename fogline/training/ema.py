"""The exponential moving average (EMA) of a detector: the model that is kept, and the teacher."""

from copy import deepcopy

import torch

from ..detection.protocol import Detector


class Average:
    def __init__(self, detector: Detector, horizon: float):
        """`horizon` is about how many steps the average remembers."""
        self.detector = deepcopy(detector).requires_grad_(False).eval()
        self.horizon = max(horizon, 1.0)
        # The state holds batch norm's running statistics as well as the parameters.
        self._ours, self._theirs = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self.detector, detector)
        )

    def update(self, steps_behind: float) -> None:
        """Never look back much further than `steps_behind`, before which the weights were random."""
        torch._foreach_lerp_(self._ours, self._theirs, 1 / min(self.horizon, 1 + steps_behind))
