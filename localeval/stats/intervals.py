"""Means and their 95% intervals."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_Z = 1.959963984540054


@dataclass(slots=True)
class RunningMean:
    """Takes values one at a time, in constant memory (Welford's method)."""

    count: int = 0
    _mean: float = 0.0
    _squares: float = 0.0
    _binary: bool = True

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self._mean
        self._mean += step / self.count
        self._squares += step * (value - self._mean)
        self._binary = self._binary and value in (0, 1)

    @property
    def mean(self) -> float | None:
        return round(self._mean, 12) if self.count else None

    def interval(
        self, bounds: tuple[float, float] | None = None, clusters: Collection[Sequence[float]] = ()
    ) -> tuple[float, float] | None:
        """Wilson's for values that are all 0 or 1, otherwise Student's, kept within the metric's bounds.

        `clusters` holds the sum and the count of each group of values that are not independent.
        """
        mean, units = self.mean, len(clusters) or self.count
        if mean is None:
            return None
        variance = self._squares / max(self.count - 1, 1) / self.count
        is_clustered = units < self.count
        if is_clustered:
            residuals = sum((total - mean * count) ** 2 for total, count in clusters)
            variance = max(variance, residuals * units / max(units - 1, 1) / self.count**2)
        if self._binary and bounds in (None, (0, 1)):
            size: float = units
            if is_clustered and units > 1 and 0 < mean < 1:  # Korn and Graubard's effective number of rows.
                size = max(units, mean * (1 - mean) / variance * (_Z / _student(units)) ** 2)
            spread = _Z * math.sqrt(mean * (1 - mean) / size + (_Z / size / 2) ** 2)
            centre, scale = mean + _Z**2 / size / 2, 1 + _Z**2 / size
            return max(0.0, min(mean, (centre - spread) / scale)), min(1.0, max(mean, (centre + spread) / scale))
        if units == 1:
            return bounds
        half = _student(units) * math.sqrt(variance)
        low, high = bounds or (-math.inf, math.inf)
        return min(mean, max(low, mean - half)), max(mean, min(high, mean + half))


def _student(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))
