"""Means and their 95% intervals."""

import math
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

    def interval(self, bounds: tuple[float, float] | None = None) -> tuple[float, float] | None:
        """Wilson's for values that are all 0 or 1, otherwise Student's, kept within the metric's bounds."""
        mean = self.mean
        if mean is None:
            return None
        if self._binary and bounds in (None, (0, 1)):
            spread = _Z * math.sqrt(mean * (1 - mean) / self.count + (_Z / self.count / 2) ** 2)
            centre, scale = mean + _Z**2 / self.count / 2, 1 + _Z**2 / self.count
            return max(0.0, min(mean, (centre - spread) / scale)), min(1.0, max(mean, (centre + spread) / scale))
        if self.count == 1:
            return bounds
        from scipy.special import stdtrit

        half = float(stdtrit(self.count - 1, 0.975)) * math.sqrt(self._squares / (self.count - 1) / self.count)
        low, high = bounds or (-math.inf, math.inf)
        return min(mean, max(low, mean - half)), max(mean, min(high, mean + half))
