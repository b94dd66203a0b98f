"""Percentile intervals from resampling whole groups of rows. The same groups always give the same resamples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from localeval.stats.arrays import Array

_MOST_DRAWS, _FEWEST_DRAWS = 2000, 200
_CELLS = 10_000_000
_CELLS_AT_ONCE = 500_000
_LEAST_DEFINED = 0.5
FEWEST_GROUPS = 6  # With fewer, no exact test at 5% can rule out any value.


@dataclass(frozen=True)
class Estimate:
    point: float
    draws: Array
    plausible: float | None = None  # A value that an exact test does not reject, so the interval must include it.

    def __sub__(self, other: Self) -> "Estimate":
        """A paired difference, if both were resampled from the same groups."""
        return Estimate(self.point - other.point, self.draws - other.draws)

    @property
    def value(self) -> float | None:
        return round(self.point, 12) if np.isfinite(self.point) else None

    @property
    def interval(self) -> list[float | None]:
        if (draws := self._defined()) is None:
            return [None, None]
        low, high = np.percentile(draws, [2.5, 97.5])
        if high - low < 1e-9:  # Resampling cannot measure the uncertainty if every resample gives the same value.
            return [None, None]
        included = [low, high, self.point, *([] if self.plausible is None else [self.plausible])]
        return [round(float(min(included)), 12), round(float(max(included)), 12)]

    @property
    def p_value(self) -> float | None:
        """Two-sided, against 0."""
        if (draws := self._defined()) is None:
            return None
        rarer = min((draws <= 1e-12).sum(), (draws >= -1e-12).sum())
        return min(1.0, float(2 * (rarer + 1) / (len(draws) + 1)))

    def _defined(self) -> Array | None:
        draws = self.draws[np.isfinite(self.draws)]
        return draws if self.value is not None and len(draws) > _LEAST_DEFINED * len(self.draws) else None


def estimate(statistic: Callable[..., Array], *series: Array, groups: Array) -> Estimate:
    """`statistic` takes the series and then a matrix of row weights. `groups` names each row's group."""
    rows = len(groups)
    sizes = batch_sizes(rows)
    names, index = np.unique(groups, return_inverse=True)
    point = float(statistic(*series, np.ones((1, rows)))[0]) if rows else np.nan
    if len(names) < FEWEST_GROUPS or np.isnan(point):
        return Estimate(point, np.full(sum(sizes), np.nan))
    random = np.random.default_rng(0)
    draws = []
    for size in sizes:
        picks = random.integers(len(names), size=(size, len(names)))
        times = np.stack([np.bincount(line, minlength=len(names)) for line in picks])
        draws.append(statistic(*series, times.astype(float)[:, index]))
    return Estimate(point, np.concatenate(draws))


def batch_sizes(rows: int) -> list[int]:
    """How many resamples to compute in each batch, so that time and memory stay bounded."""
    count = min(_MOST_DRAWS, max(_FEWEST_DRAWS, _CELLS // max(rows, 1)))
    step = max(1, _CELLS_AT_ONCE // max(rows, 1))
    return [min(step, count - start) for start in range(0, count, step)]
