"""The paired bootstrap over test images: every method is scored on the same resampled sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ..data.model import Photo
from .matching import Matches
from .metrics import average_precision, mean_defined

CONFIDENCE = 0.95
DRAWS = 1000
FEWEST_GROUPS = 20  # below this, images are resampled one by one
FEWEST_UNITS = 10  # that hold an object; below this there is no interval

Interval = tuple[float, float]

_DRAWS_AT_ONCE = 100


@dataclass(frozen=True, eq=False)
class Resampled:
    """AP50 on a test set and on its bootstrap draws. Column 0 is mAP50 and the classes follow; NaN is undefined."""

    observed: NDArray[np.float64]  # (1 + classes,)
    draws: NDArray[np.float64]  # (draws, 1 + classes)
    support: NDArray[np.int64]  # (1 + classes,) how many units hold such an object

    @classmethod
    def mean(cls, seeds: Sequence["Resampled"]) -> "Resampled":
        observed, draws = [each.observed for each in seeds], [each.draws for each in seeds]
        return cls(np.mean(observed, axis=0), np.mean(draws, axis=0), seeds[0].support)

    def __sub__(self, other: "Resampled") -> "Resampled":
        """The paired difference. Both must come from the same units and seed."""
        return Resampled(self.observed - other.observed, self.draws - other.draws, self.support)

    def intervals(self) -> list[Interval | None]:
        return [_interval(draws, int(units)) for draws, units in zip(self.draws.T, self.support, strict=True)]


def resampling_units(photos: Sequence[Photo]) -> NDArray[np.int64]:
    """For each photo, the number of the unit with which it is drawn: its scene or drive, or else itself."""
    numbers: dict[str | int, int] = {}
    groups = [numbers.setdefault(photo.group or index, len(numbers)) for index, photo in enumerate(photos)]
    return np.array(groups if len(numbers) >= FEWEST_GROUPS else range(len(photos)), np.int64)


def resample(matches: Matches, units: NDArray[np.int64], seed: int, draws: int = DRAWS) -> Resampled:
    """Draw as many units as there are, with replacement. The draws depend on `units` and `seed` alone."""
    rng, count = np.random.default_rng(seed), int(units.max(initial=0)) + 1
    parts = [average_precision(matches, np.ones((1, len(units)), np.int32))]
    for start in range(0, draws, _DRAWS_AT_ONCE):
        drawn = rng.integers(count, size=(min(_DRAWS_AT_ONCE, draws - start), count))
        times = np.array([np.bincount(row, minlength=count) for row in drawn], np.int32)
        parts.append(average_precision(matches, times.take(units, axis=1)))
    by_class = np.concatenate(parts)
    values = np.column_stack([mean_defined(by_class), by_class])
    present = matches.objects[0] > 0
    support = [len(np.unique(units[holds])) for holds in (present.any(axis=1), *present.T)]
    return Resampled(values[0], values[1:], np.array(support, np.int64))


def _interval(draws: NDArray[np.float64], units: int) -> Interval | None:
    """Percentiles, moved outwards as Student's t is from the normal: the plain ones are too narrow on small sets."""
    if units < FEWEST_UNITS:
        return None
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    t = z + (z**3 + z) / (4 * (units - 1))  # the first term of its series is within 2 % from ten units on
    tail = NormalDist().cdf(-t * (units / (units - 1)) ** 0.5)
    low, high = np.nanquantile(draws, [tail, 1 - tail])
    return float(low), float(high)
